"""The table `setting`: what was last declared under each name, such as a namespace, a task or a tag."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from provgraph.index.rows import lookup_key
from provgraph.index.schema import from_json, insert, to_json
from provgraph.model.current_user import authenticated_user
from provgraph.model.settings import Declaration
from provgraph.records.events import Encoded, decode, encode_declaration, timestamp
from provgraph.records.settings import declaration_job
from provgraph.storage.database import Database
from provgraph.storage.replay import Snapshot

Value = dict[str, Any]


def update(index: Database, declarations: Iterable[Declaration]) -> None:
    latest = {(declaration.kind, declaration.name): declaration for declaration in declarations}
    rows = (
        (kind, lookup_key(name), name, new.number, None if new.value is None else to_json(new.value))
        for (kind, name), new in latest.items()
    )
    insert(
        index, "setting", rows, "ON CONFLICT (kind, key) DO UPDATE SET number = excluded.number, value = excluded.value"
    )


def forget(index: Database, declarations: Iterable[Declaration]) -> None:
    """Remove the names of some erased declarations, which have no others."""
    keys = {(declaration.kind, lookup_key(declaration.name)) for declaration in declarations}
    index.many("DELETE FROM setting WHERE kind = ? AND key = ?", keys)


def declared(index: Database, kind: str) -> dict[str, Value]:
    """Return the values of one kind that are in force, in the order of their names."""
    rows = index.rows("SELECT name, value FROM setting WHERE kind = ? AND value IS NOT NULL", kind)
    return {name: from_json(value) for name, value in sorted(rows)}


def declaration_records(index: Database, kind: str, values: Mapping[str, Value | None]) -> list[Encoded]:
    """Return the records that set some values, or withdraw them with None. Append them under the same lock."""
    time, records = timestamp(), []
    for name, given in values.items():
        value = json.loads(json.dumps(given, sort_keys=True))
        rows = index.rows("SELECT number, value FROM setting WHERE kind = ? AND key = ?", kind, lookup_key(name))
        number, stored = rows[0] if rows else (0, None)
        if value != from_json(stored or "null"):
            declaration = Declaration(kind, name, number + 1, time, authenticated_user.get(), value)
            records.append(encode_declaration(declaration))
    return records


def declaration_history(snapshot: Snapshot, kind: str) -> Iterator[Declaration]:
    """Yield every declaration of one kind from the log, oldest first, withdrawals too."""
    for entry in snapshot.log.entries(snapshot.space, job=declaration_job(kind)[0]):
        if isinstance(event := decode(entry.header, entry.xml).event, Declaration):
            yield event

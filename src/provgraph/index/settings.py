"""The declarations in force: keeping them in the index, reading them, and making new ones."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from provgraph.index import rows
from provgraph.model.current_user import authenticated_user
from provgraph.model.settings import Declaration
from provgraph.records.events import Encoded, decode, encode_declaration, timestamp
from provgraph.records.settings import declaration_job
from provgraph.storage.oxigraph import Graphs
from provgraph.storage.store import Snapshot

Value = dict[str, Any]


def _stored(graphs: Graphs, kind: str) -> dict[str, tuple[Declaration, str]]:
    found = (packed for _, packed in rows.entries(graphs, "declaration", [declaration_job(kind)[0]]))
    return {one.name: (one, packed) for packed in found for one in [Declaration(**json.loads(packed))]}


def changes(graphs: Graphs, records: Sequence[Encoded]) -> tuple[set[str], set[str]]:
    """The N-Quads to remove and to add."""
    latest = {(one.kind, one.name): one for record in records if isinstance(one := record.event, Declaration)}
    stored = {kind: _stored(graphs, kind) for kind in {kind for kind, _ in latest}}
    before, after = set(), set()
    for (kind, name), declaration in latest.items():
        job = declaration_job(kind)[0]
        if name in stored[kind]:
            before.add(rows.index_quad(job, "declaration", stored[kind][name][1]))
        after.add(rows.index_quad(job, "declaration", rows.pack(asdict(declaration))))
    return before - after, after - before


def declared(graphs: Graphs, kind: str) -> dict[str, Value]:
    """What is in force of a kind, in the order of the names."""
    return {name: one.value for name, (one, _) in sorted(_stored(graphs, kind).items()) if one.value is not None}


def declaring(graphs: Graphs, kind: str, values: Mapping[str, Value | None]) -> list[Encoded]:
    """The records that set some values, or withdraw them with None. Append them under the same lock."""
    stored, time, records = _stored(graphs, kind), timestamp(), []
    for name, given in values.items():
        value = json.loads(json.dumps(given, sort_keys=True))
        number, before = (stored[name][0].number, stored[name][0].value) if name in stored else (0, None)
        if value != before:
            records.append(
                encode_declaration(Declaration(kind, name, number + 1, time, authenticated_user.get(), value))
            )
    return records


def declaration_history(snapshot: Snapshot, kind: str) -> Iterator[Declaration]:
    """All of a kind, oldest first, withdrawals too."""
    for entry in snapshot.log.entries(snapshot.space, job=declaration_job(kind)[0]):
        if isinstance(event := decode(entry.header, entry.xml).event, Declaration):
            yield event

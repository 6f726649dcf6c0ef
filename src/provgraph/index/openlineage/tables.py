"""The tables `ol_*`. Rows are read as they are needed, changed in memory, and saved together."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Generic, TypeVar

from provgraph.index.openlineage.states import DatasetState, EventJobState, RunState
from provgraph.index.schema import from_json, insert, select
from provgraph.model.events import EventShape, Ref
from provgraph.readers.openlineage.shapes import read_shape
from provgraph.records.terms import ID, digest
from provgraph.storage.database import Database

_T = TypeVar("_T")
_to_json = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":"), check_circular=False).encode


def _stored_states(index: Database | None, table: str, keys: Iterable[str] | None) -> list[tuple[str, str]]:
    return select(index, f"SELECT key, state FROM {table} WHERE 1 = 1", "key", keys) if index else []


class StateTable(Generic[_T]):
    """One JSON state for each key. Whatever is read may be changed in place."""

    def __init__(self, index: Database | None, table: str) -> None:
        self._index = index
        self._table = table
        self._stored: dict[str, str | None] = {}
        self.values: dict[str, _T] = {}

    def fetch(self, keys: Iterable[str]) -> None:
        if missing := set(keys) - self._stored.keys():
            self._stored |= dict.fromkeys(missing)
            for key, state in _stored_states(self._index, self._table, missing):
                self._stored[key], self.values[key] = state, from_json(state)

    def get(self, key: str) -> _T | None:
        if key not in self._stored:
            self.fetch([key])
        return self.values.get(key)

    def all(self) -> dict[str, _T]:
        """Return every stored state, without changes that have not been saved."""
        return {key: from_json(state) for key, state in _stored_states(self._index, self._table, None)}

    def save(self, index: Database) -> None:
        rows = ((str(key), _to_json(value)) for key, value in self.values.items())
        changed = sorted(row for row in rows if row[1] != self._stored[row[0]])
        insert(index, self._table, changed, "ON CONFLICT (key) DO UPDATE SET state = excluded.state")


class Members:
    """Sets of keys, such as the runs of a job. A set can be changed without being read."""

    def __init__(self, index: Database | None) -> None:
        self._index = index
        self._stored: dict[str, set[str]] = {}
        self._changed: defaultdict[str, dict[str, bool]] = defaultdict(dict)

    def fetch(self, keys: Iterable[str]) -> None:
        if missing := set(keys) - self._stored.keys():
            self._stored |= {key: set() for key in missing}
            query = "SELECT key, member FROM ol_member WHERE 1 = 1"
            for key, member in select(self._index, query, "key", missing) if self._index else ():
                self._stored[key].add(member)

    def of(self, key: str) -> list[str]:
        self.fetch([key])
        changed = self._changed.get(key, {})
        return sorted(member for member in self._stored[key] | changed.keys() if changed.get(member, True))

    def put(self, key: str, member: str, present: bool = True) -> None:
        self._changed[str(key)][str(member)] = present

    def save(self, index: Database) -> None:
        rows = sorted((key, *member) for key, members in self._changed.items() for member in members.items())
        index.many("DELETE FROM ol_member WHERE key = ? AND member = ?", [row[:2] for row in rows if not row[2]])
        insert(index, "ol_member", (row[:2] for row in rows if row[2]), "ON CONFLICT DO NOTHING")


class EventTables:
    """All the tables of events. Without an index they start empty."""

    def __init__(self, index: Database | None) -> None:
        self._index = index
        self.runs: StateTable[RunState] = StateTable(index, "ol_run")
        self.jobs: StateTable[EventJobState] = StateTable(index, "ol_job")
        self.datasets: StateTable[DatasetState] = StateTable(index, "ol_dataset")
        self.members = Members(index)
        self._shapes: dict[str, EventShape] = {}
        self._new_shapes: dict[str, EventShape] = {}

    def add_shape(self, shape: EventShape) -> None:
        self._shapes[shape.id] = self._new_shapes[shape.id] = shape

    def fetch_shapes(self, identifiers: Iterable[str]) -> None:
        for key, text in _stored_states(self._index, "ol_shape", set(identifiers) - self._shapes.keys()):
            self._shapes[key] = read_shape(text)

    def shape(self, identifier: str) -> EventShape:
        if identifier not in self._shapes:
            self.fetch_shapes([identifier])
        return self._shapes[identifier]

    def save(self, index: Database) -> None:
        insert(
            index, "ol_shape", ((key, shape.text) for key, shape in self._new_shapes.items()), "ON CONFLICT DO NOTHING"
        )
        for table in (self.runs, self.jobs, self.datasets, self.members):
            table.save(index)


def key_of(*parts: object) -> str:
    return f"{ID}X{digest('events', *parts)}"


def dataset_key(ref: Ref | list[str]) -> str:
    return key_of("dataset", *ref)

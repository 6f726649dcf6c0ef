"""The index's entries about events, read as they are needed and changed in memory."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from provgraph.index import rows
from provgraph.index.openlineage.states import DatasetState, JobState, RunState
from provgraph.model.events import EventShape, Ref
from provgraph.readers.openlineage.shapes import read_shape
from provgraph.records.terms import ID, digest
from provgraph.storage.oxigraph import Graphs

_T = TypeVar("_T")
_pack = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":"), check_circular=False).encode


class Entries(Generic[_T]):
    """One JSON value for each key. Whatever is read may be changed in place."""

    def __init__(self, graphs: Graphs | None, kind: str) -> None:
        self._graphs = graphs
        self._kind = kind
        self._stored: dict[str, str | None] = {}
        self.values: dict[str, _T] = {}

    def fetch(self, keys: Iterable[str]) -> None:
        if missing := set(keys) - self._stored.keys():
            self._stored |= dict.fromkeys(missing)
            for key, packed in rows.entries(self._graphs, self._kind, missing) if self._graphs else ():
                self._stored[key], self.values[key] = packed, json.loads(packed)

    def get(self, key: str) -> _T | None:
        if key not in self._stored:
            self.fetch([key])
        return self.values.get(key)

    def changes(self, removed: set[str], added: set[str]) -> None:
        for key, value in self.values.items():
            if (packed := _pack(value)) != (stored := self._stored[key]):
                added.add(rows.index_quad(key, _predicate(self._kind), packed))
                removed.update([rows.index_quad(key, _predicate(self._kind), stored)] if stored else ())


class Members:
    """Sets of texts, which can be changed without being read."""

    def __init__(self, graphs: Graphs | None) -> None:
        self._graphs = graphs
        self._stored: dict[str, set[str]] = {}
        self._changed: defaultdict[str, dict[str, bool]] = defaultdict(dict)

    def fetch(self, keys: Iterable[str]) -> None:
        if missing := set(keys) - self._stored.keys():
            self._stored |= {key: set() for key in missing}
            for key, member in rows.entries(self._graphs, "event-member", missing) if self._graphs else ():
                self._stored[key].add(member)

    def of(self, key: str) -> list[str]:
        self.fetch([key])
        changed = self._changed.get(key, {})
        return sorted(member for member in self._stored[key] | changed.keys() if changed.get(member, True))

    def put(self, key: str, member: str, present: bool = True) -> None:
        self._changed[key][member] = present

    def changes(self, removed: set[str], added: set[str]) -> None:
        for key, members in self._changed.items():
            for member, present in members.items():
                (added if present else removed).add(rows.index_quad(key, "eventMember", str(member)))


class Ledger:
    """Without graphs, it starts empty."""

    def __init__(self, graphs: Graphs | None) -> None:
        self._graphs = graphs
        self.runs: Entries[RunState] = Entries(graphs, "event-run")
        self.jobs: Entries[JobState] = Entries(graphs, "event-job")
        self.datasets: Entries[DatasetState] = Entries(graphs, "event-dataset")
        self.members = Members(graphs)
        self._shapes: dict[str, EventShape] = {}
        self._given: dict[str, EventShape] = {}

    def add_shape(self, shape: EventShape) -> None:
        self._shapes[shape.id] = self._given[shape.id] = shape

    def fetch_shapes(self, identifiers: Iterable[str]) -> None:
        if self._graphs and (missing := {f"{ID}S{one}" for one in identifiers if one not in self._shapes}):
            for iri, text in rows.entries(self._graphs, "event-shape", missing):
                self._shapes[iri.removeprefix(f"{ID}S")] = read_shape(text)

    def shape(self, identifier: str) -> EventShape:
        if identifier not in self._shapes:
            self.fetch_shapes([identifier])
        return self._shapes[identifier]

    def changes(self) -> tuple[set[str], set[str]]:
        """The N-Quads to remove and to add."""
        removed: set[str] = set()
        added = {rows.index_quad(f"{ID}S{one.id}", "eventShape", one.text) for one in self._given.values()}
        for part in (self.runs, self.jobs, self.datasets, self.members):
            part.changes(removed, added)
        return removed, added


def _predicate(kind: str) -> str:
    return "event" + kind.removeprefix("event-").title()


def key_of(*parts: object) -> str:
    """The subject of an entry."""
    return f"{ID}X{digest('events', *parts)}"


def dataset_key(ref: Ref | list[str]) -> str:
    return key_of("dataset", *ref)


def all_entries(graphs: Graphs, kind: str) -> dict[str, Any]:
    return {key: json.loads(packed) for key, packed in rows.entries(graphs, kind)}

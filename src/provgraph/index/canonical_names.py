"""From a name as it was written to the one under which the current graph holds the object."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypedDict

from provgraph.index import rows
from provgraph.index.namespaces import KIND, Mapped, Mappings
from provgraph.index.settings import declared
from provgraph.model.names import Name
from provgraph.records.terms import object_iri
from provgraph.storage.oxigraph import Graphs

Named = tuple[str, Sequence[str], Sequence[str], str]  # a dataset's namespace, key, parts and type


class Identities(TypedDict):
    """What one claim says of names."""

    job: str
    claim: str
    symlinks: list[tuple[Named, Named]]
    hidden: list[tuple[str, Sequence[str]]]


class Shown(NamedTuple):
    """The name by which a group of symlinked names is shown. It sorts the fitter first."""

    no_table: bool
    path: bool
    undeclared: bool
    name: Name
    parts: tuple[str, ...]


class Naming:
    """The mappings, and then the symlinks."""

    def __init__(self, namespaces: Mapping[str, Mapping[str, Any]], identities: Iterable[str] = ()) -> None:
        self.mappings = Mappings(namespaces)
        self.identities = frozenset(identities)  # packed

    def canonical(self, name: Name, parts: Sequence[str] = ()) -> Name:
        """For a dataset or a column. Its dataset's `parts`, if known, tell `dbo.t` from `t`."""
        mapped = self.mappings.mapped(name.whole(), parts)
        whole = mapped.name if mapped else name.whole()
        shown = self.groups.get(whole)
        whole = shown.name if shown else whole
        if name.column is None:
            return whole
        return whole.child(name.column.lower() if self.folds(mapped, shown) else name.column)

    def iri(self, name: Name, parts: Sequence[str] = ()) -> str:
        return object_iri(self.canonical(name, parts))

    def folds(self, mapped: Mapped | None, shown: Shown | None) -> bool:
        if shown:
            return not self.mappings.declared.get(shown.name.namespace, {}).get("case_sensitive")
        return bool(mapped and mapped.folds)

    @cached_property
    def _stated(self) -> list[Identities]:
        return [json.loads(packed) for packed in self.identities]

    @cached_property
    def hidden(self) -> frozenset[Name]:
        names = (Name(namespace, tuple(key)) for one in self._stated for namespace, key in one["hidden"])
        return frozenset(map(self.canonical, names))

    @cached_property
    def groups(self) -> dict[Name, Shown]:
        """By mapped name. The choice depends on the set of symlinks, and not on their order."""
        others: defaultdict[Name, set[Name]] = defaultdict(set)
        fittest: dict[Name, Shown] = {}
        for pair in (pair for one in self._stated for pair in one["symlinks"]):
            first, second = map(self._member, pair)
            for one, other in ((first, second), (second, first)) if first.name != second.name else ():
                others[one.name].add(other.name)
                fittest[one.name] = min(one, fittest.get(one.name, one))
        groups: dict[Name, Shown] = {}
        for start in others:
            if start not in groups:
                group, pending = {start}, [start]
                while pending:
                    new = others[pending.pop()] - group
                    group |= new
                    pending += new
                groups.update(dict.fromkeys(group, min(fittest[name] for name in group)))
        return groups

    def _member(self, named: Named) -> Shown:
        namespace, key, parts, kind = named
        name = Name(namespace, tuple(key))
        if mapped := self.mappings.mapped(name, parts):
            name, parts = mapped.name, mapped.parts
        undeclared = name.namespace not in self.mappings.declared
        return Shown(kind not in ("table", "view"), not name.dataset[0], undeclared, name, tuple(parts))


def naming(graphs: Graphs) -> Naming:
    """As it stands. Keep it for as long as the lock is held."""
    return Naming(declared(graphs, KIND), (packed for _, packed in rows.entries(graphs, "identities")))

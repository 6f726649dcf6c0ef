"""What a question is asked of: one space or several, as they are or as they were."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any

from provgraph.index.canonical_names import Naming, naming
from provgraph.index.namespace_declarations import check_namespaces
from provgraph.index.settings import Value, declared
from provgraph.index.update import INDEXER
from provgraph.lineage.objects import Objects
from provgraph.model.errors import UsageError
from provgraph.model.results import Node
from provgraph.model.times import moment
from provgraph.records.documents.names import is_versioned
from provgraph.records.events import timestamp
from provgraph.storage.log import PRUNE
from provgraph.storage.replay import apply_change, copied
from provgraph.storage.store import Snapshot, Store


@dataclass(frozen=True, slots=True)
class View:
    snapshots: Mapping[str, Snapshot]  # by space
    objects: Objects
    as_of: str | None
    pruned: bool  # since then
    cut: frozenset[str]  # datasets, documents or both, if some of their lineage has been pruned by force

    def pruned_for(self, nodes: Sequence[Node]) -> bool:
        """What is erased is not known, so neither is whether it led to these very nodes."""
        kinds = ("documents" if is_versioned(node.id) else "datasets" for node in nodes)
        return self.pruned or (bool(self.cut) and not self.cut.isdisjoint(kinds))

    @property
    def spaces(self) -> list[str]:
        """Nothing, unless there are several."""
        return list(self.objects.spaces)


@contextmanager
def viewing(store: Store, as_of: str | date | None = None, spaces: Sequence[str] | None = None) -> Iterator[View]:
    """The store's own space, with the other `spaces` beside it."""
    when = None if as_of is None else moment(as_of)
    names = sorted({store.space, *_names(spaces)})  # locks are always taken in this order
    if len(names) > 1 and store.folder is None:
        raise UsageError("A store in memory has one space, so a trace cannot span others.")
    with ExitStack() as held:
        snapshots = {}
        for name in names:
            own = (
                store if name == store.space else held.enter_context(closing(Store(store.folder, name, store.indexer)))
            )
            snapshots[name] = held.enter_context(own.reading())
        if len(names) > 1:
            _require_one_environment(snapshots)
        prunings = (said for one in snapshots.values() if one.epoch for said in declared(one.index, PRUNE).values())
        pruned, cut = False, frozenset(kind for said in prunings for kind in said.get("cut", ()))
        if when is not None:
            from provgraph.lineage import as_of as past

            pruned = any(past.pruned_since(one, when) for one in snapshots.values())
            snapshots = {name: past.as_of(one, when) for name, one in snapshots.items()}
        if len(names) > 1:
            snapshots = _under_one_naming(snapshots)
        objects = Objects(snapshots[store.space], snapshots if len(names) > 1 else None)
        yield View(snapshots, objects, timestamp(when) if when else None, pruned, cut)


def _names(spaces: Sequence[str] | None) -> list[str]:
    names = [spaces] if isinstance(spaces, str) else list(spaces or ())
    if not all(isinstance(name, str) for name in names):
        raise UsageError(f"The spaces must be a list of names. They are {spaces!r}.")
    return names


def _require_one_environment(snapshots: Mapping[str, Snapshot]) -> None:
    found = {}
    for name, snapshot in snapshots.items():
        if environment := declared(snapshot.index, "space").get("space", {}).get("environment"):
            found[name] = environment
    if len(set(found.values())) > 1:
        which = ", ".join(f'"{name}" is {environment}' for name, environment in found.items())
        raise UsageError(f"A trace never mixes environments: {which}. Name spaces of one environment.")


def _under_one_naming(snapshots: Mapping[str, Snapshot]) -> dict[str, Snapshot]:
    """Each space's mappings and symlinks hold for all of them."""
    from provgraph.index.past import apply_naming, is_renamed

    namings = {space: naming(snapshot.index) for space, snapshot in snapshots.items()}
    values: dict[str, Value] = {}
    for own in namings.values():
        for name, value in own.mappings.declared.items():
            values[name] = _merged(name, values.get(name, {}), value)
    try:
        check_namespaces(values)
    except UsageError as error:
        raise UsageError(f"The spaces' namespaces disagree. {error}") from None
    shared = Naming(dict(sorted(values.items())), {one for own in namings.values() for one in own.facts})
    found = dict(snapshots)
    for space, snapshot in snapshots.items():
        if is_renamed(snapshot.index, namings[space], shared):
            found[space] = copy = copied(snapshot, INDEXER)
            apply_change(copy.graphs, apply_naming(copy.index, namings[space], shared))
    return found


def _merged(name: str, first: Mapping[str, Any], second: Mapping[str, Any]) -> Value:
    merged = {**first, **second}
    for field in first.keys() & second.keys():
        if field == "connections":
            merged[field] = sorted({*first[field], *second[field]})
        elif field == "links":
            merged[field] = _merged(name, *({k.lower(): v for k, v in one[field].items()} for one in (first, second)))
        elif str(first[field]).lower() != str(second[field]).lower():
            raise UsageError(
                f'The spaces disagree on the namespace "{name}": its {field} is {first[field]} in one and '
                f"{second[field]} in another. Declare it alike in both, or give the two different names."
            )
    return merged

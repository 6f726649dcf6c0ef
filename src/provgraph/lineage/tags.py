"""Tags: which objects were given one, and how far it spreads along data edges."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import NamedTuple

from provgraph.lineage import traces
from provgraph.lineage.declarations import declared
from provgraph.lineage.naming import naming
from provgraph.lineage.objects import Objects
from provgraph.model.answers import Edge
from provgraph.model.curation import Tagged
from provgraph.model.names import Name
from provgraph.model.revisions import DATA, MASKED
from provgraph.records.terms import dataset_iri, is_column

KIND = "tag"


class Marking(NamedTuple):
    key: str  # of its declaration
    tag: str
    iri: str  # under today's mappings
    label: str  # the object's name when it was tagged
    stop: bool  # the object does not take the tag from upstream


def markings(objects: Objects) -> list[Marking]:
    names = naming(objects.graphs)
    return [
        Marking(key, said["tag"], names.iri(name, said["parts"]), said["label"], said["stop"])
        for key, said in declared(objects.graphs, KIND).items()
        for name in [Name(said["namespace"], tuple(said["dataset"]), said["column"])]
    ]


def tagged(objects: Objects, tag: str | None = None) -> list[Tagged]:
    """Every object that has a tag, or that one."""
    given = [one for one in markings(objects) if tag is None or one.tag.casefold() == tag.casefold()]
    objects.fetch(one.iri for one in given)
    origins = {one.iri for one in given if objects.has(one.iri) and not one.stop}
    edges = {edge for iri in origins for edge in traces.trace(objects, iri, False, "none", None, None).edges}
    return sorted(_spread(objects, given, edges), key=lambda one: (one.tag, one.namespace, one.name))


def tags_of(objects: Objects, iri: str) -> list[Tagged]:
    if not (given := markings(objects)):
        return []
    objects.fetch(one.iri for one in given)
    found = _spread(objects, given, traces.trace(objects, iri, True, "none", None, None).edges)
    return sorted((one for one in found if iri in (one.id, dataset_iri(one.id))), key=lambda one: (one.tag, one.name))


def _spread(objects: Objects, given: list[Marking], edges: Iterable[Edge]) -> Iterator[Tagged]:
    leaving: defaultdict[str, set[tuple[str, bool]]] = defaultdict(set)
    for edge in edges:  # the rest only stand beside column edges, or count rows
        if edge.kind == DATA and edge.effect != MASKED and (edge.opaque or edge.source_column is not None):
            leaving[edge.source_id].add((edge.target_id, edge.opaque))
    for tag in sorted({one.tag for one in given}):
        stops = {one.iri for one in given if one.tag == tag and one.stop}
        origins = sorted(one.iri for one in given if one.tag == tag and not one.stop and objects.has(one.iri))
        for iri, (origin, unsure) in _reached(objects, origins, leaving, stops).items():
            inherited = None if origin == iri else objects[origin].name
            yield Tagged(**asdict(objects[iri]), tag=tag, inherited_from=inherited, dataset_level=unsure)


def _reached(
    objects: Objects, origins: list[str], leaving: dict[str, set[tuple[str, bool]]], stops: set[str]
) -> dict[str, tuple[str, bool]]:
    """Each object with its nearest origin. All that is reached for certain comes before what lies past opaque edges."""
    reached: dict[str, tuple[str, bool]] = {}
    queues: list[deque[tuple[str, str]]] = [deque((iri, iri) for iri in origins), deque()]
    for unsure, queue in enumerate(queues):
        while queue:
            iri, origin = queue.popleft()
            if iri in reached or (iri != origin and stops & {iri, dataset_iri(iri)}):
                continue
            reached[iri] = (origin, bool(unsure))
            if not is_column(iri):
                queue.extend((column, origin) for column in objects.cards[iri]["columns"])
            for target, opaque in sorted({*leaving.get(iri, ()), *leaving.get(dataset_iri(iri), ())}):
                queues[unsure or opaque].append((target, origin))
    return reached

"""A trace as a diagram needs it. A wide one describes only the objects that are asked for, and no edge."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from provgraph.lineage import traces
from provgraph.lineage.objects import Objects
from provgraph.lineage.reports import reached_reports
from provgraph.lineage.walk import Link
from provgraph.model.allocating import rarer_collections
from provgraph.model.answers import Node, ReachedReport, Reference, Stop, TraceData
from provgraph.records.terms import dataset_iri


@dataclass(frozen=True, slots=True)
class Outline:
    direction: str
    ids: Collection[str]  # the origin first, then by depth
    node: Callable[[str], Node]
    links: list[Link]
    stops: list[Stop]
    references: list[Reference]
    reports: list[ReachedReport]
    hops: list[tuple[str, str]]
    types: dict[str, str]  # of the datasets, as far as they are known: report, term, file...


def outline_of(trace: TraceData) -> Outline:
    nodes = {node.id: node for node in trace.nodes}
    links = [Link(edge.source_id, edge.target_id, edge.kind, edge.opaque, edge.basis) for edge in trace.edges]
    lists = (
        links,
        trace.stops,
        trace.references,
        trace.reports,
        trace._hops,
        {one.id: "report" for one in trace.reports},
    )
    return Outline(trace.direction, nodes.keys(), nodes.__getitem__, *lists)


@rarer_collections(traces.OBJECTS)
def outline(objects: Objects, origin: str, upstream: bool, control: str, depth: int | None, flow: str) -> Outline:
    reached = traces.reach(objects, origin, upstream, control, None, depth, flow)
    types = {iri: card["type"] for iri, card in objects.cards.items()}
    if not reached.walk.is_wide:
        return replace(outline_of(reached.assembled(None)), types=types)
    keys = {arc.key for arc in reached.arcs if arc.key}
    writings = objects.writings(sorted(set(map(dataset_iri, {target for _, target, _ in keys}))))
    links = [
        tuple.__new__(Link, (source, target, kind, opaque, basis))
        for _, writing in writings
        for source, target, kind, opaque, basis, _, _, _, _ in writing["edges"]
        if (source, target, kind) in keys
    ]
    objects.forget_writings()  # an outline may be kept for long, and its objects with it
    ids = [origin, *sorted(reached.depths.keys() - {origin}, key=reached.depths.__getitem__)]
    reports = set() if upstream else {iri for iri, kind in types.items() if kind == "report"}
    in_reports = [reached.node(iri) for iri in ids if dataset_iri(iri) in reports] if reports else []
    return Outline(
        "upstream" if upstream else "downstream",
        ids,
        reached.node,
        links,
        reached.stops,
        reached.references(ids),
        reached_reports(objects, in_reports),
        [],  # only those within documents are drawn on, and a walk of documents is never wide
        types,
    )

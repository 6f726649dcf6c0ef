"""A trace as a diagram needs it. A wide one describes only the objects that are asked for, and no edge."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

from provgraph.lineage import traces
from provgraph.lineage.edges import Key
from provgraph.lineage.objects import Objects
from provgraph.lineage.reports import reached_reports
from provgraph.lineage.walk import Link
from provgraph.model.allocating import rarer_collections
from provgraph.model.answers import Edge, Node, ReachedReport, Reference, Stop, TraceData
from provgraph.records.terms import dataset_iri


@dataclass(frozen=True, slots=True)
class Outline:
    direction: str
    ids: Collection[str]  # the origin first, then by depth
    node: Callable[[str], Node]
    links: list[Link]  # one for each edge, so several jobs may give the same ends and kind
    stops: list[Stop]
    references: list[Reference]
    reports: list[ReachedReport]
    hops: list[tuple[str, str]]
    types: dict[str, str]  # of the datasets, as far as they are known: report, term, file...
    pruned: bool = False
    spaces: Collection[str] = ()
    goal: str | None = None  # where it holds only the ways that lead there


def outline_of(trace: TraceData) -> Outline:
    nodes = {node.id: node for node in trace.nodes}
    links = [Link(edge.source_id, edge.target_id, edge.kind, edge.opaque, basis_of(edge)) for edge in trace.edges]
    types = {iri: card["type"] for iri, card in trace._setting.get("datasets", {}).items()}
    lists = links, trace.stops, trace.references, trace.reports, trace._hops
    about = types, trace.pruned, trace.spaces, trace._setting.get("goal")
    return Outline(trace.direction, nodes.keys(), nodes.__getitem__, *lists, *about)


def basis_of(edge: Edge) -> str:
    return _basis(edge.basis, edge.model_derived, edge.run_state)


def _basis(basis: str, by_model: bool, run_state: str | None) -> str:
    """With whatever casts doubt on it, after commas."""
    return basis + ", model-derived" * by_model + (f", run {run_state}" if run_state else "")


def _links(objects: Objects, keys: Collection[Key]) -> Iterator[Link]:
    reported = set()  # a job that writes a dataset under two names has two claims on it
    for space, writing in objects.writings(sorted(set(map(dataset_iri, {target for _, target, _ in keys})))):
        claim, run_state = writing["claim"], writing.get("run_state")
        for source, target, kind, opaque, basis, by_model, _, _, _ in writing["edges"]:
            if (source, target, kind) not in keys:
                continue
            if claim:
                if (edge := (space, writing["job"], source, target, kind, basis)) in reported:
                    continue
                reported.add(edge)
            known = _basis(basis, by_model, run_state) if by_model or run_state else basis
            yield tuple.__new__(Link, (source, target, kind, opaque, known))


@rarer_collections(traces.OBJECTS)
def outline(objects: Objects, origin: str, upstream: bool, control: str, depth: int | None, flow: str) -> Outline:
    reached = traces.reach(objects, origin, upstream, control, None, depth, flow)
    types = {iri: card["type"] for iri, card in objects.cards.items()}
    if not reached.walk.is_wide:
        return replace(outline_of(reached.assembled(None)), types=types)
    links = list(_links(objects, {arc.key for arc in reached.arcs if arc.key}))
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

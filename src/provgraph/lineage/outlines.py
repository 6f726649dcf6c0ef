"""A trace as a diagram needs it. A wide one describes only the objects that are asked for, and no edge."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from provgraph.lineage import traces
from provgraph.lineage.legs import Link
from provgraph.lineage.neighbours import UNREAD, basis_in_words, links_in
from provgraph.lineage.objects import Objects
from provgraph.lineage.reports import reached_reports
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
    return basis_in_words(edge.basis, edge.model_derived, edge.run_state)


def _of_each_job(objects: Objects, links: list[Link]) -> list[Link]:
    if not (keys := {link[:3] for link in links if link.basis == UNREAD}):
        return links
    read = links_in(objects.read_writings(sorted({dataset_iri(target) for _, target, _ in keys})), set(), {})
    return [link for link in links if link.basis != UNREAD] + [link for link in read if link[:3] in keys]


@rarer_collections(traces.OBJECTS)
def outline(objects: Objects, origin: str, upstream: bool, control: str, depth: int | None, flow: str) -> Outline:
    reached = traces.reach(objects, origin, upstream, control, None, depth, flow, detailed=False)
    types = {iri: card["type"] for iri, card in objects.cards.items()}
    if not reached.walk.neighbours.is_wide:
        return replace(outline_of(reached.assembled(None)), types=types)
    depths, describe = reached.nodes.depths, reached.nodes.describe
    ids = sorted(depths, key=depths.__getitem__)  # the origin is first, and stays so
    reports = set() if upstream else {iri for iri, kind in types.items() if kind == "report"}
    in_reports = [describe(iri) for iri in ids if reached.walk.neighbours.owner(iri) in reports] if reports else []
    return Outline(
        "upstream" if upstream else "downstream",
        ids,
        describe,
        _of_each_job(objects, list(reached.links())),
        reached.stops,
        reached.references(ids),
        reached_reports(objects, in_reports),
        [],  # only those within documents are drawn on, and a walk of documents is never wide
        types,
    )

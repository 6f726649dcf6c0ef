"""A trace as a diagram needs it. A wide one describes only the objects that are asked for, and no edge."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

from provgraph.lineage import trace as traces
from provgraph.lineage.bi_reports import reached_reports
from provgraph.lineage.neighbours import basis_in_words
from provgraph.lineage.objects import Objects
from provgraph.lineage.unread.lookup import mentioning
from provgraph.lineage.walk_edges import Link
from provgraph.model.allocating import rarer_collections
from provgraph.model.field_paths import with_field
from provgraph.model.results import Edge, Node, ReachedReport, Reference, Stop, TraceData
from provgraph.model.unread import UnreadFile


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
    certain: bool = False
    covered: Mapping[str, list[str]] = field(default_factory=dict)  # as in a trace
    origin: str = ""  # its name, with any field
    unread: Collection[UnreadFile] = ()


def outline_of(trace: TraceData) -> Outline:
    nodes = {node.id: node for node in trace.nodes}
    links = list(map(_link, trace.edges))
    types = {iri: card["type"] for iri, card in trace._setting.get("datasets", {}).items()}
    lists = links, trace.stops, trace.references, trace.reports, trace._hops
    about = types, trace.pruned, trace.spaces, trace._setting.get("goal")
    more = trace.certain, trace._covered, trace.origin, trace.unread_files
    return Outline(trace.direction, nodes.keys(), nodes.__getitem__, *lists, *about, *more)


def basis_of(edge: Edge) -> str:
    return basis_in_words(edge.basis, edge.model_derived, edge.run_state, edge.assumed)


def _link(edge: Edge) -> Link:
    details = edge.assumed, edge.source_field or "", edge.target_field or "", edge.effect or ""
    return Link(edge.source_id, edge.target_id, edge.kind, edge.opaque, basis_of(edge), *details)


@rarer_collections(traces.OBJECTS)
def outline(
    objects: Objects,
    origin: str,
    upstream: bool,
    control: str,
    depth: int | None,
    flow: str,
    path: str = "",
    certain: bool = False,
) -> Outline:
    reached = traces.reach(objects, origin, upstream, control, None, depth, flow, False, field=path, certain=certain)
    types = {iri: card["type"] for iri, card in objects.cards.items()}
    if not reached.walk.neighbours.is_wide:
        whole = outline_of(reached.assembled(None))
        return replace(whole, types=types, unread=mentioning(objects, whole.ids, upstream=upstream))
    depths, describe = reached.nodes.depths, reached.nodes.describe
    ids = sorted(depths, key=depths.__getitem__)  # the origin is first, and stays so
    reports = set() if upstream else {iri for iri, kind in types.items() if kind == "report"}
    in_reports = [describe(iri) for iri in ids if reached.walk.neighbours.owner(iri) in reports] if reports else []
    links = reached.walk.neighbours.detailed(reached.links())
    return Outline(
        "upstream" if upstream else "downstream",
        ids,
        describe,
        [link for link in links if not link.assumed] if certain else links,
        reached.stops,
        reached.references(ids),
        reached_reports(objects, in_reports),
        [],  # only those within documents are drawn on, and a walk of documents is never wide
        types,
        certain=certain,
        covered=reached.covered(),
        origin=with_field(describe(origin).name, path),
        unread=mentioning(objects, ids, upstream=upstream),
    )

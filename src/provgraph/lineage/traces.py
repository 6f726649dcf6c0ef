"""Lineage, impact and paths."""

from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterable
from itertools import product

from provgraph.lineage.documents.walk import DocumentWalk
from provgraph.lineage.edges import by_rank, references_to
from provgraph.lineage.objects import Objects
from provgraph.lineage.reports import reached_reports
from provgraph.lineage.walk import COLUMN, OWNER, Arc, Place, SemanticWalk, Walk, is_goal
from provgraph.model.allocating import maker, rarer_collections
from provgraph.model.answers import Node, Reference, Stop, TraceData
from provgraph.model.errors import UsageError, require_choice
from provgraph.model.revisions import COLUMN_CONTROL, DATA, ROW_CONTROL, SEMANTIC
from provgraph.records.runs.names import is_versioned
from provgraph.records.terms import dataset_iri, is_column

CONTROL_MODES = ("none", "limited", "complete")
CONTROL_KINDS = ("column", "row")
FLOWS = (DATA, SEMANTIC)
OBJECTS = 2_000_000  # between collections, as a trace leaves no cycles


def _walk(
    objects: Objects,
    origin: str,
    upstream: bool,
    control: str,
    kind: str | None,
    depth: int | None,
    goal: str | None = None,
    flow: str = DATA,
) -> Walk:
    require_choice("control mode", control, CONTROL_MODES)
    if kind is not None:
        require_choice("kind of control", kind, CONTROL_KINDS)
        if control == "none":
            raise UsageError("A kind of control narrows a mode. Add --control limited or --control complete.")
    if flow == SEMANTIC and control != "none":
        raise UsageError("Control belongs to the data flow. Leave out --control, or --flow semantic.")
    if depth is not None and not (isinstance(depth, int) and depth >= 0):
        raise UsageError(f"The depth must be a whole number, and not negative. It is {depth!r}.")
    kinds = frozenset([f"{kind}-control"] if kind else [COLUMN_CONTROL, ROW_CONTROL])
    walker = SemanticWalk if flow == SEMANTIC else DocumentWalk if is_versioned(origin) else Walk
    walk = walker(objects, origin, upstream, control, kinds)
    walk.run(depth, goal)
    return walk


@rarer_collections(OBJECTS)
def trace(
    objects: Objects, origin: str, upstream: bool, control: str, kind: str | None, depth: int | None, flow: str = DATA
) -> TraceData:
    return reach(objects, origin, upstream, control, kind, depth, flow).assembled(kind)


def reach(
    objects: Objects, origin: str, upstream: bool, control: str, kind: str | None, depth: int | None, flow: str
) -> "Reached":
    walk = _walk(objects, origin, upstream, control, kind, depth, flow=flow)
    # A column's dataset is worth a node only if an edge leaves from it.
    leading = {arc.start for arc in walk.arcs if arc.key}
    idle = {place for place in walk.depths if place.way == OWNER} - leading
    arcs = [arc for arc in walk.arcs if arc.key or arc.end not in idle] if idle else walk.arcs
    return Reached(walk, arcs, _stops(walk, leading), with_references=not upstream and flow == DATA)


@rarer_collections(OBJECTS)
def path(objects: Objects, start: str, goal: str, control: str | None) -> TraceData:
    """A shortest way from one to the other, or else back. With no mode given, data alone is tried first."""
    # What a step left undescribed is crossed more freely upstream, so documents are tried from both ends.
    ends = [(start, goal), (goal, start)] if is_versioned(start) and is_versioned(goal) else [(start, goal)]
    for mode in [control] if control else ["none", "complete"]:
        for (origin, other), upstream in product(ends, (False, True)):
            walk = _walk(objects, origin, upstream, mode, None, None, other)
            if arcs := _shortest(walk, other):
                walk.depths = {walk.origin: 0}
                for arc in arcs:
                    walk.depths[arc.end] = walk.depths[arc.start] + bool(arc.key)
                return Reached(walk, arcs, []).assembled(None)
    return Reached(_walk(objects, start, False, mode, None, 0), [], []).assembled(None)


def _shortest(walk: Walk, goal: str) -> list[Arc]:
    """Prefers column edges to the dataset-level edges beside them."""
    reached = _reach(walk.origin, walk.arcs, lambda arc: True)
    ends = [place for place in reached if is_goal(place, goal) and walk.depths[place] > 0]
    if not ends and dataset_iri(goal) == dataset_iri(walk.origin.iri):
        return []
    arcs = []
    place = min(ends, key=lambda end: (walk.depths[end], end.way != COLUMN), default=walk.origin)
    while arc := reached[place]:
        arcs.append(arc)
        place = arc.start
    return arcs[::-1]


def _reach(origin: Place, arcs: Iterable[Arc], passes: Callable[[Arc], bool]) -> dict[Place, Arc | None]:
    """The places that the passing arcs lead to, each with the last arc of a shortest way to it."""
    leaving = defaultdict(list)
    for arc in filter(passes, arcs):
        leaving[arc.start].append(arc)
    reached: dict[Place, Arc | None] = {}
    queue: deque[tuple[Place, Arc | None]] = deque([(origin, None)])
    while queue:
        place, last = queue.popleft()
        if place not in reached:
            reached[place] = last
            queue.extendleft((arc.end, arc) for arc in reversed(leaving[place]) if arc.key is None)
            queue.extend((arc.end, arc) for arc in leaving[place] if arc.key)
    return reached


def _stops(walk: Walk, leading: set[Place]) -> list[Stop]:
    cut = set(walk.cut)
    stops = []
    for place in walk.depths if cut or walk.unfollowed else ():
        if place.way == OWNER or place in walk.ends or (not cut and place in leading):
            continue
        own = (place, Place(dataset_iri(place.iri), OWNER)) if place.way == COLUMN else (place,)
        if cut.intersection(own):
            stops.append(Stop(place.iri, "depth"))
        elif place.way == COLUMN and not leading.intersection(own):
            kinds = {kind for one in own for kind in walk.unfollowed.get(one, ())}
            if kinds:
                stops.append(Stop(place.iri, COLUMN_CONTROL if COLUMN_CONTROL in kinds else ROW_CONTROL))
    return list(dict.fromkeys(stops))


class Reached:
    """The objects that some arcs of a walk lead to."""

    def __init__(self, walk: Walk, arcs: list[Arc], stops: list[Stop], with_references: bool = False) -> None:
        self.walk, self.arcs, self._with_references = walk, arcs, with_references
        self.depths: dict[str, int] = {}
        places = {walk.origin, *[arc.end for arc in arcs]}
        for place in places:
            self.depths[place.iri] = min(depth := walk.depths[place], self.depths.get(place.iri, depth))
        self.stops = [stop for stop in stops if stop.id in self.depths]
        self._truncated = bool(walk.cut) and any(stop.reason == "depth" for stop in stops)
        walk.objects.fetch(self.depths)
        by_data: Iterable[Place] = places
        if walk.control != "none":
            by_data = _reach(walk.origin, arcs, lambda arc: arc.key is None or arc.key[2] == walk.flow)
        starts = set()
        if any(place.way == OWNER for place in places):
            starts = {arc.start for arc in arcs if arc.start.way == OWNER and arc.key and arc.key[2] == walk.flow}
        self._via_data = {place.iri for place in by_data if place.way != OWNER or place in starts}
        self._certain: Container[str] = self.depths
        # An entity has no columns to be unsure of.
        if any(arc.opaque for arc in arcs) and walk.objects.cards[dataset_iri(walk.origin.iri)]["type"] != "entity":
            self._certain = {place.iri for place in _reach(walk.origin, arcs, lambda arc: not arc.opaque)}

    def node(self, iri: str) -> Node:
        one, via = self.walk.objects[iri], self.walk.flow if iri in self._via_data else "control"
        named = iri, one.namespace, one.dataset, one.column, one.type, one.version, one.state
        node: Node = maker(Node)(*named, self.depths[iri], via, iri not in self._certain)
        return node

    def references(self, iris: Iterable[str]) -> list[Reference]:
        if not self._with_references:
            return []
        sure = (iri for iri in iris if iri in self._via_data and iri in self._certain)
        return references_to(self.walk.objects, [iri for iri in sure if is_column(iri) and not is_versioned(iri)])

    def assembled(self, kind: str | None) -> TraceData:
        walk, origin = self.walk, self.walk.origin.iri
        nodes = sorted(
            map(self.node, self.depths),
            key=lambda node: (node.id != origin, node.depth, node.dataset, node.column or "", node.id),
        )
        rank = {node.id: position for position, node in enumerate(nodes)}
        return TraceData(
            origin=nodes[0].name,
            direction="upstream" if walk.upstream else "downstream",
            control=walk.control,
            control_kind=kind,
            truncated=self._truncated,
            nodes=nodes,
            edges=by_rank(walk.objects, {arc.key for arc in self.arcs if arc.key}, rank, walk.upstream),
            references=self.references(rank),
            stops=sorted(self.stops, key=lambda stop: rank[stop.id]),
            _hops=list(dict.fromkeys((arc.start.iri, arc.end.iri) for arc in self.arcs if arc.key is None)),
            flow=walk.flow,
            reports=[] if walk.upstream else reached_reports(walk.objects, nodes),
        )

"""Lineage, impact and paths."""

from itertools import filterfalse, product

from provgraph.lineage.documents.walk import DocumentWalk
from provgraph.lineage.legs import COLUMN, OWNER, Arc, Places, each, last_arcs, legs_of, starts_of
from provgraph.lineage.objects import Objects
from provgraph.lineage.reached import Reached
from provgraph.lineage.walk import SemanticWalk, Walk, is_goal
from provgraph.model.allocating import rarer_collections
from provgraph.model.answers import Stop, TraceData
from provgraph.model.errors import UsageError, require_choice
from provgraph.model.revisions import COLUMN_CONTROL, DATA, ROW_CONTROL, SEMANTIC
from provgraph.records.runs.names import is_versioned
from provgraph.records.terms import dataset_iri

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
    detailed: bool = True,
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
    walk = walker(objects, origin, upstream, control, kinds, detailed)
    walk.run(depth, goal)
    return walk


@rarer_collections(OBJECTS)
def trace(
    objects: Objects, origin: str, upstream: bool, control: str, kind: str | None, depth: int | None, flow: str = DATA
) -> TraceData:
    return reach(objects, origin, upstream, control, kind, depth, flow).assembled(kind)


def reach(
    objects: Objects,
    origin: str,
    upstream: bool,
    control: str,
    kind: str | None,
    depth: int | None,
    flow: str,
    detailed: bool = True,
) -> Reached:
    walk = _walk(objects, origin, upstream, control, kind, depth, flow=flow, detailed=detailed)
    # A column's dataset is worth a node only if an edge leaves from it.
    owners = starts_of(leg for leg in walk.legs if leg.kind and leg.start == OWNER)[OWNER]
    legs = [leg.into(owners) if leg.end == OWNER else leg for leg in walk.legs]
    return Reached(walk, legs, _stops(walk), with_references=not upstream and flow == DATA)


@rarer_collections(OBJECTS)
def path(objects: Objects, start: str, goal: str, control: str | None) -> TraceData:
    """A shortest way from one to the other, or else back. With no mode given, data alone is tried first."""
    # What a step left undescribed is crossed more freely upstream, so documents are tried from both ends.
    ends = [(start, goal), (goal, start)] if is_versioned(start) and is_versioned(goal) else [(start, goal)]
    for mode in [control] if control else ["none", "complete"]:
        for (origin, other), upstream in product(ends, (False, True)):
            walk = _walk(objects, origin, upstream, mode, None, None, other)
            if arcs := _shortest(walk, other):
                depth = 0
                for arc in arcs:
                    depth += arc.link is not None
                    walk.depths[arc.end.way][arc.end.iri] = depth
                return Reached(walk, list(legs_of(arcs)), []).assembled(None)
    return Reached(_walk(objects, start, False, mode, None, 0), [], []).assembled(None)


def _shortest(walk: Walk, goal: str) -> list[Arc]:
    """Prefers column edges to the dataset-level edges beside them."""
    reached = last_arcs(walk.origin, walk.legs)
    depths = {place: walk.depths[place.way][place.iri] for place in reached if is_goal(place, goal)}
    ends = [place for place, depth in depths.items() if depth > 0]
    if not ends and dataset_iri(goal) == dataset_iri(walk.origin.iri):
        return []
    arcs = []
    place = min(ends, key=lambda end: (depths[end], end.way != COLUMN), default=walk.origin)
    while arc := reached[place]:
        arcs.append(arc)
        place = arc.start
    return arcs[::-1]


def _stops(walk: Walk) -> list[Stop]:
    """A column is also cut, and also leads on, where its dataset does for its sake."""
    if not walk.cut and not walk.unfollowed:
        return []
    owner, ends = walk.neighbours.owner, set(walk.ends.get(COLUMN, ()))
    cut = {way: walk.cut.get(way, ()) for way in (COLUMN, OWNER)}
    leading = starts_of(leg for leg in walk.legs if leg.kind)
    left = {
        kind: starts_of(leg for leg in walk.unfollowed if leg.kind == kind) for kind in (COLUMN_CONTROL, ROW_CONTROL)
    }

    def holds(places: Places, column: str) -> bool:
        return column in places[COLUMN] or owner(column) in places[OWNER]

    stops = [Stop(iri, "depth") for iri, way in each(walk.cut) if way not in (COLUMN, OWNER)]
    for column in filterfalse(ends.__contains__, walk.depths[COLUMN]):
        if holds(cut, column):
            stops.append(Stop(column, "depth"))
        elif not holds(leading, column) and (kinds := [kind for kind in left if holds(left[kind], column)]):
            stops.append(Stop(column, kinds[0]))
    return list(dict.fromkeys(stops))

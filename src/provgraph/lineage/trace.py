"""Lineage, impact and paths."""

from collections.abc import Iterator
from itertools import chain, product

from provgraph.lineage.documents.walk import DocumentWalk
from provgraph.lineage.objects import Objects
from provgraph.lineage.reached import Reached
from provgraph.lineage.walk import SemanticWalk, Walk, is_goal, place_of
from provgraph.lineage.walk_edges import (
    COLUMN,
    OWNER,
    Arc,
    Leg,
    Place,
    Places,
    base,
    each,
    last_arcs,
    legs_of,
    reached_as,
    starts_of,
)
from provgraph.model.allocating import rarer_collections
from provgraph.model.errors import UsageError, require_choice
from provgraph.model.lineage import COLUMN_CONTROL, DATA, ROW_CONTROL, SEMANTIC
from provgraph.model.results import ASSUMED, Stop, TraceData
from provgraph.records.documents.names import is_versioned
from provgraph.records.terms import dataset_iri

CONTROL_MODES = ("none", "limited", "complete")
CONTROL_KINDS = ("column", "row")
FLOWS = (DATA, SEMANTIC)
OBJECTS = 2_000_000  # between collections, as a trace leaves no cycles


def _walk(
    objects: Objects,
    origin: Place,
    upstream: bool,
    control: str,
    kind: str | None,
    depth: int | None,
    goal: Place | None = None,
    flow: str = DATA,
    detailed: bool = True,
    certain: bool = False,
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
    walker = SemanticWalk if flow == SEMANTIC else DocumentWalk if is_versioned(origin.iri) else Walk
    walk = walker(objects, origin, upstream, control, kinds, detailed, bool(certain))
    walk.run(depth, goal)
    return walk


@rarer_collections(OBJECTS)
def trace(
    objects: Objects,
    origin: str,
    upstream: bool,
    control: str,
    kind: str | None,
    depth: int | None,
    flow: str = DATA,
    *,
    field: str = "",
    certain: bool = False,
) -> TraceData:
    return reach(objects, origin, upstream, control, kind, depth, flow, field=field, certain=certain).assembled(kind)


def reach(
    objects: Objects,
    origin: str,
    upstream: bool,
    control: str,
    kind: str | None,
    depth: int | None,
    flow: str,
    detailed: bool = True,
    *,
    field: str = "",
    certain: bool = False,
) -> Reached:
    walk = _walk(objects, place_of(origin, field), upstream, control, kind, depth, None, flow, detailed, certain)
    # A column's dataset is worth a node only if an edge leaves from it.
    owners = starts_of(leg for leg in walk.legs if leg.kind and base(leg.start) == OWNER)
    legs = [leg.into(owners[leg.end]) if base(leg.end) == OWNER else leg for leg in walk.legs]
    return Reached(walk, legs, _stops(walk), with_references=not upstream and flow == DATA)


@rarer_collections(OBJECTS)
def path(objects: Objects, start: Place, goal: Place, control: str | None, certain: bool = False) -> TraceData:
    """A shortest way from one to the other, or else back. With no mode given, data alone is tried first."""
    # What a step left undescribed is crossed more freely upstream, so documents are tried from both ends.
    ends = [(start, goal), (goal, start)] if is_versioned(start.iri) and is_versioned(goal.iri) else [(start, goal)]
    for mode in [control] if control else ["none", "complete"]:
        for (origin, other), upstream in product(ends, (False, True)):
            walk = _walk(objects, origin, upstream, mode, None, None, other, certain=certain)
            if arcs := _shortest(walk, other):
                depth = 0
                for arc in arcs:
                    depth += arc.link is not None
                    walk.depths[arc.end.way][arc.end.iri] = depth
                return Reached(walk, list(legs_of(arcs)), []).assembled(None)
    return Reached(_walk(objects, start, False, mode, None, 0, certain=certain), [], []).assembled(None)


def _shortest(walk: Walk, goal: Place) -> list[Arc]:
    """Prefers column edges to the dataset-level edges beside them."""
    reached = last_arcs(walk.origin, walk.legs)
    depths = {place: walk.depths[place.way][place.iri] for place in reached if is_goal(place, goal)}
    ends = [place for place, depth in depths.items() if depth > 0]
    if not ends and dataset_iri(goal.iri) == dataset_iri(walk.origin.iri):
        return []
    arcs = []
    place = min(ends, key=lambda end: (depths[end], base(end.way) != COLUMN), default=walk.origin)
    while arc := reached[place]:
        arcs.append(arc)
        place = arc.start
    return arcs[::-1]


def _stops(walk: Walk) -> list[Stop]:
    """A column is also cut, and also leads on, where its dataset does for its sake."""
    if not (walk.cut or walk.unfollowed or walk.doubted):
        return []
    hops = [leg for leg in walk.legs if base(leg.end) == OWNER]

    def columns_in(places: Places) -> set[str]:
        served = (leg.into(places[leg.end]).starts for leg in hops if leg.end in places)
        return set(chain(reached_as(places, COLUMN), *served))

    limits = {"depth": walk.cut, ASSUMED: starts_of(_not_proven(walk))}
    reasons: dict[str, str] = {}
    for reason, places in limits.items():
        datasets = (iri for iri, way in each(places) if base(way) not in (COLUMN, OWNER))
        reasons = dict.fromkeys(chain(datasets, columns_in(places)), reason) | reasons
    leading = columns_in(starts_of(leg for leg in walk.legs if leg.kind))
    for kind in (COLUMN_CONTROL, ROW_CONTROL):
        left = columns_in(starts_of(leg for leg in walk.unfollowed if leg.kind == kind))
        reasons = dict.fromkeys(left - leading, kind) | reasons
    return [Stop(iri, reason) for iri, reason in sorted(reasons.items())]


def _not_proven(walk: Walk) -> Iterator[Leg]:
    """Return the assumed edges that were left out, but for those that another job gives for certain."""
    proven = {link[:3] for leg in walk.legs for link in leg.links} if walk.doubted else set()
    for leg in walk.doubted:
        yield leg._replace(
            starts=[iri for iri, link in zip(leg.starts, leg.links, strict=True) if link[:3] not in proven]
        )

"""Walks the current graph a level at a time, by the rules of the control modes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from provgraph.lineage import index
from provgraph.lineage.datasets import OPAQUE_PREDICATES, PREDICATES
from provgraph.lineage.edges import Key
from provgraph.lineage.objects import Objects
from provgraph.lineage.templates import run
from provgraph.model.revisions import DATA, SEMANTIC
from provgraph.records.runs.names import is_versioned
from provgraph.records.terms import dataset_iri, is_column

# The ways in which an object can be reached. They decide which of its edges lead on.
COLUMN = "column"
OWNER = "owner"  # a dataset, because one of its columns is reached
ROWS = "rows"  # a dataset's rows: behind a COUNT(*), or decided by row control
TABLE = "table"  # a dataset, over an edge that stands beside column edges
WHOLE = "whole"  # a dataset and all its columns: the origin, or what lies beyond an opaque edge

_WIDE = 2000  # places in one level, from which reading every edge may be quicker than asking for theirs

_KINDS = {predicate: kind for kind, predicate in PREDICATES.items()}
_OPAQUE_KINDS = {predicate: kind for kind, predicate in OPAQUE_PREDICATES.items()}


class Place(NamedTuple):
    iri: str
    way: str


class Arc(NamedTuple):
    start: Place
    end: Place
    key: Key | None = None  # None between a dataset and its own column
    opaque: bool = False


class Link(NamedTuple):
    """An edge without its details."""

    source: str
    target: str
    kind: str
    opaque: bool
    basis: str


def is_goal(place: Place, goal: str) -> bool:
    return place.way != OWNER and goal in (place.iri, dataset_iri(place.iri))


class Walk:
    flow = DATA  # the kind of edge that every mode follows
    templates: tuple[tuple[str, ...], ...] = (("impact", "control-downstream"), ("lineage", "control-upstream"))

    def __init__(self, objects: Objects, origin: str, upstream: bool, control: str, kinds: frozenset[str]) -> None:
        self.objects = objects
        self.upstream = upstream
        self.control = control
        self.kinds = kinds  # of control, which the mode may follow
        self.origin = Place(origin, COLUMN if is_column(origin) else WHOLE)
        self.depths = {self.origin: 0}
        self.arcs: list[Arc] = []
        self.ends: set[Place] = set()  # reached only by limited control, which is not followed further
        self.cut: list[Place] = []  # with edges beyond the depth
        self.unfollowed: dict[Place, set[str]] = defaultdict(set)  # the kinds of control that the mode left out
        self.links: list[Link] | None = None  # all the space's, once a level is wide
        self._neighbours: defaultdict[str, dict[tuple[str, str], bool]] = defaultdict(dict)

    def run(self, depth: int | None, goal: str | None = None) -> None:
        """With a `goal`, it ends at the first level that reaches that object or a column of it."""
        frontier = [self.origin]
        ends: list[Place] = []
        level = 0
        while frontier:
            frontier = self._with_implied(frontier, level)
            if level and goal and any(is_goal(place, goal) for place in frontier):
                break
            self._fetch(place.iri for place in frontier)
            arcs = [arc for place in frontier if self._neighbours.get(place.iri) for arc in self._arcs(place, level)]
            if depth is not None and level >= depth:
                known = {arc.key for arc in self.arcs}
                self.cut = list(dict.fromkeys(arc.start for arc in arcs if arc.key not in known))
                break
            self.arcs += arcs
            level += 1
            frontier = []
            for _, end, key, _ in arcs:
                if self.control == "limited" and key and key[2] != DATA:
                    ends.append(end)
                elif end not in self.depths:
                    self.depths[end] = level
                    frontier.append(end)
        for place in ends:
            if place not in self.depths:
                self.ends.add(place)
                self.depths[place] = 1
                if not self.upstream and place.way in (ROWS, WHOLE):  # row control holds for all its columns
                    self.objects.fetch([place.iri])
                    for column in self._columns(place):
                        self.arcs.append(Arc(place, column))
                        if column not in self.depths:
                            self.ends.add(column)
                            self.depths[column] = 1
            self.depths[place] = min(self.depths[place], 1)

    def _with_implied(self, frontier: list[Place], level: int) -> list[Place]:
        """Adds what is reached without an edge."""
        fresh = frontier
        while fresh:
            hops = list(self._hops(fresh))
            self.arcs += hops
            fresh = list(dict.fromkeys(hop.end for hop in hops if hop.end not in self.depths))
            self.depths.update(dict.fromkeys(fresh, level))
            frontier = frontier + fresh
        return frontier

    def _hops(self, frontier: list[Place]) -> Iterator[Arc]:
        """From a dataset to its columns, and from a column to its dataset."""
        spread = [place for place in frontier if place.way == WHOLE or (place.way == ROWS and not self.upstream)]
        self.objects.fetch(place.iri for place in spread)
        yield from (Arc(place, column) for place in spread for column in self._columns(place))
        self._read_all_if_quicker(len(frontier))
        # Downstream, only an opaque edge leads on from a column's dataset.
        if self.upstream or self.links is None or any(link.opaque for link in self.links):
            yield from (Arc(place, Place(dataset_iri(place.iri), OWNER)) for place in frontier if place.way == COLUMN)

    def _columns(self, place: Place) -> Iterator[Place]:
        return (Place(iri, COLUMN) for iri in self.objects.cards[place.iri]["columns"])

    def _read_all_if_quicker(self, places: int) -> None:
        """The packed edges of a dataset cost about as much to read as one object's cost to look up."""
        graphs = self.objects.graphs
        if self.links is not None or places < _WIDE or self.flow != DATA or is_versioned(self.origin.iri):
            return
        if sum(int(count) for (count,) in run(graphs, "index/writing-count")) > places:
            return
        edges = (edge for writing in index.writings(graphs) for edge in writing["edges"])
        self.links = sorted(Link._make(edge[:5]) for edge in edges if edge[2] != SEMANTIC)
        for source, target, kind, opaque, _ in self.links:
            own, other = (self._neighbours[target], source) if self.upstream else (self._neighbours[source], target)
            own[other, kind] = opaque or own.get((other, kind), False)

    def _fetch(self, iris: Iterable[str]) -> None:
        if self.links is not None:
            return
        wanted = {iri for iri in iris if iri not in self._neighbours}
        self._neighbours.update((iri, {}) for iri in wanted)
        for template in self.templates[self.upstream]:
            for iri, predicate, other in sorted(run(self.objects.graphs, template, "node", wanted)):
                if predicate in _KINDS:
                    self._neighbours[iri].setdefault((other, _KINDS[predicate]), False)
                else:
                    self._neighbours[iri][other, _OPAQUE_KINDS[predicate]] = True

    def _arcs(self, place: Place, level: int) -> Iterator[Arc]:
        follows_control = self.control == "complete" or (self.control == "limited" and level == 0)
        for (other, kind), opaque in self._neighbours[place.iri].items():
            way = self._way(place, other, kind, opaque)
            if way is None:
                continue
            if kind == self.flow or (follows_control and kind in self.kinds):
                key = (other, place.iri, kind) if self.upstream else (place.iri, other, kind)
                yield Arc(place, Place(other, way), key, opaque)
            else:
                self.unfollowed[place].add(kind)

    def _way(self, place: Place, other: str, kind: str, opaque: bool) -> str | None:
        """How the other end of an edge is reached from here, or None if the edge does not lead on from here."""
        if opaque:
            return WHOLE
        if kind == DATA and place.way != COLUMN and not is_column(other):
            return TABLE if place.way in (TABLE, WHOLE) else None
        if place.way == OWNER and not self.upstream:
            return None
        return COLUMN if is_column(other) else ROWS


class SemanticWalk(Walk):
    """From a term to what it defines, or back. Only a dataset that is the origin stands for its columns."""

    flow = SEMANTIC
    templates = (("index/semantic-downstream",), ("index/semantic-upstream",))

    def _way(self, place: Place, other: str, kind: str, opaque: bool) -> str | None:
        return None if place.way == OWNER else COLUMN if is_column(other) else TABLE

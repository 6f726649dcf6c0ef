"""Walks the current graph a level at a time, by the rules of the control modes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from provgraph.lineage.datasets import OPAQUE_PREDICATES, PREDICATES
from provgraph.lineage.edges import Key
from provgraph.lineage.index import entries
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

_WIDE = 100  # objects in one level, from which reading their datasets' edges may be quicker than asking for their own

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
        self.is_wide = False  # whether some level's edges were read by dataset
        self._neighbours: defaultdict[str, dict[Key, bool]] = defaultdict(dict)  # and whether each is opaque
        self._fetched: set[str] = set()  # the objects that have all their neighbours
        self._whole: set[str] = set()  # the datasets that have, with all their columns
        self._read: set[str] = set()  # the datasets whose writings are among the neighbours
        self._column_places: dict[str, Place] = {}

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
            if self.control == "limited":
                ends += (arc.end for arc in arcs if arc.key and arc.key[2] != DATA)
                arcs = [arc for arc in arcs if not arc.key or arc.key[2] == DATA]
            frontier = [end for end in dict.fromkeys([arc.end for arc in arcs]) if end not in self.depths]
            self.depths.update(dict.fromkeys(frontier, level))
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
        owners = {place: dataset_iri(place.iri) for place in frontier if place.way == COLUMN}
        leading = set(owners.values())
        if not self.upstream:  # only an opaque edge leads on from a column's dataset
            self._fetch([*(place.iri for place in frontier), *leading])
            leading = {iri for iri in leading if any(self._neighbours[iri].values())}
        yield from (Arc(place, Place(iri, OWNER)) for place, iri in owners.items() if iri in leading)

    def _columns(self, place: Place) -> Iterator[Place]:
        return (Place(iri, COLUMN) for iri in self.objects.cards[place.iri]["columns"])

    def _fetch(self, iris: Iterable[str]) -> None:
        fresh = set(iris) - self._fetched
        self._fetched |= fresh
        owners = {iri: owner for iri in fresh if (owner := dataset_iri(iri)) not in self._whole}
        if not self._read_if_quicker(set(owners.values()), len(owners)):
            self._look_up(list(owners))

    def _look_up(self, iris: list[str]) -> None:
        for template in self.templates[self.upstream]:
            for iri, predicate, other in sorted(run(self.objects.graphs, template, "node", iris)):
                ends = (other, iri) if self.upstream else (iri, other)
                if predicate in _KINDS:
                    self._neighbours[iri].setdefault((*ends, _KINDS[predicate]), False)
                else:
                    self._neighbours[iri][*ends, _OPAQUE_KINDS[predicate]] = True

    def _read_if_quicker(self, datasets: set[str], objects: int) -> bool:
        """A dataset's packed edges cost about as much to read as one object's to look up, and they hold the details."""
        if objects < (1 if self.is_wide else _WIDE) or self.flow != DATA or is_versioned(self.origin.iri):
            return False
        written = datasets if self.upstream else {iri for _, iri in entries(self.objects.graphs, "feeds", datasets)}
        if len(unread := written - self._read) > objects:
            return False
        for _, writing in self.objects.writings(sorted(unread)):
            for source, target, kind, opaque, _, _, _, _, _ in writing["edges"]:
                if kind != SEMANTIC:
                    own, key = self._neighbours[target if self.upstream else source], (source, target, kind)
                    if opaque or key not in own:
                        own[key] = opaque
        self._read |= unread
        self._whole |= datasets
        self.is_wide = True
        return True

    def _arcs(self, place: Place, level: int) -> Iterator[Arc]:
        follows_control = self.control == "complete" or (self.control == "limited" and level == 0)
        far, columns = 0 if self.upstream else 1, self._column_places
        for key, opaque in self._neighbours[place.iri].items():
            other, kind = key[far], key[2]
            # Most edges lead from a column to one that has been seen.
            end = columns.get(other) if place.way == COLUMN and not opaque else None
            if end is None:
                if (way := self._way(place, other, kind, opaque)) is None:
                    continue
                end = Place(other, way)
                if way == COLUMN:
                    columns[other] = end
            if kind == self.flow or (follows_control and kind in self.kinds):
                yield tuple.__new__(Arc, (place, end, key, opaque))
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

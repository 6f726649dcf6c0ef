"""Walks the current graph a level at a time, by the rules of the control modes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter

from provgraph.lineage.legs import COLUMN, OWNER, ROWS, TABLE, WHOLE, Leg, Place, Places, each, ends_of, joined
from provgraph.lineage.neighbours import Neighbours
from provgraph.lineage.objects import Objects
from provgraph.model.revisions import DATA, SEMANTIC
from provgraph.records.terms import COLUMN_STEMS, dataset_iri, is_column


def is_goal(place: Place, goal: str) -> bool:
    return place.way != OWNER and goal in (place.iri, dataset_iri(place.iri))


class Walk:
    """With `detailed`, the edges that it reads stay with `objects`, for an answer that describes them."""

    flow = DATA  # the kind of edge that every mode follows
    templates: tuple[tuple[str, ...], ...] = (("impact", "control-downstream"), ("lineage", "control-upstream"))
    is_packed = True  # whether the index has these edges by dataset

    def __init__(
        self, objects: Objects, origin: str, upstream: bool, control: str, kinds: frozenset[str], detailed: bool
    ) -> None:
        self.objects = objects
        self.upstream = upstream
        self.control = control
        self.kinds = kinds  # of control, which the mode may follow
        read = objects.writings if detailed else objects.read_writings
        self.neighbours = Neighbours(objects, upstream, self.templates[upstream], read if self.is_packed else None)
        self.origin = Place(origin, COLUMN if is_column(origin) else WHOLE)
        self.depths: defaultdict[str, dict[str, int]] = defaultdict(dict, {self.origin.way: {origin: 0}})  # by way
        self.legs: list[Leg] = []
        self.unfollowed: list[Leg] = []  # the control that the mode left out
        self.ends: Places = {}  # reached only by limited control, which is not followed further
        self.cut: Places = {}  # with edges beyond the depth

    def run(self, depth: int | None, goal: str | None = None) -> None:
        """With a `goal`, it ends at the first level that reaches that object or a column of it."""
        frontier: Places = {self.origin.way: [self.origin.iri]}
        limited: list[Leg] = []
        level = 0
        while frontier:
            frontier = self._with_implied(frontier, level)
            if level and goal and any(is_goal(place, goal) for place in each(frontier)):
                break
            legs = self._followed(frontier, level)
            if depth is not None and level >= depth:
                self._cut_before(legs)
                break
            self.legs += legs
            level += 1
            if self.control == "limited":
                limited += (leg for leg in legs if leg.kind != DATA)
                legs = [leg for leg in legs if leg.kind == DATA]
            frontier = self._arrive(legs, level)
        self._end_with(limited)

    def _arrive(self, legs: Iterable[Leg], level: int) -> Places:
        """The places that are reached for the first time."""
        found = {}
        for way, iris in ends_of(legs).items():
            known = self.depths[way]
            if fresh := [iri for iri in iris if iri not in known]:
                known.update(dict.fromkeys(fresh, level))
                found[way] = fresh
        return found

    def _followed(self, frontier: Places, level: int) -> list[Leg]:
        follows_control = self.control == "complete" or (self.control == "limited" and level == 0)
        self.neighbours.fetch(list(chain(*frontier.values())))
        legs: list[Leg] = []
        for leg in self._legs(frontier):
            follows = leg.kind == self.flow or (follows_control and leg.kind in self.kinds)
            (legs if follows else self.unfollowed).append(leg)
        return legs

    def _cut_before(self, legs: list[Leg]) -> None:
        known = {link for leg in self.legs for link in leg.links} if legs else ()
        cut: defaultdict[str, set[str]] = defaultdict(set)
        for leg in legs:
            if starts := {start for start, link in zip(leg.starts, leg.links, strict=True) if link not in known}:
                cut[leg.start] |= starts
        self.cut = dict(cut)

    def _end_with(self, limited: list[Leg]) -> None:
        ends = self._arrive(limited, 1)
        for way, iris in ends_of(limited).items():
            self.depths[way] |= {iri: 1 for iri in iris if self.depths[way][iri] > 1}
        # Row control holds for all of a dataset's columns.
        hops = [] if self.upstream else list(self._spread(ends))
        self.legs += hops
        self.ends = joined(ends, self._arrive(hops, 1))

    def _with_implied(self, frontier: Places, level: int) -> Places:
        """Adds what is reached without an edge."""
        found = [frontier]
        while found[-1]:
            hops = list(self._hops(found[-1]))
            self.legs += hops
            found.append(self._arrive(hops, level))
        return joined(*found)

    def _hops(self, frontier: Places) -> Iterator[Leg]:
        """From a dataset to its columns, and from a column to its dataset."""
        yield from self._spread(frontier)
        columns = list(frontier.get(COLUMN, ()))
        leg = Leg(COLUMN, OWNER, columns, list(map(self.neighbours.owner, columns)))
        if not self.upstream:  # only an opaque edge leads on from a column's dataset
            self.neighbours.fetch([*chain(*frontier.values()), *dict.fromkeys(leg.ends)])
            leg = leg.into({source for source, _, _ in self.neighbours.opaque})
        if leg.ends:
            yield leg

    def _spread(self, places: Places) -> Iterator[Leg]:
        for way in (WHOLE,) if self.upstream else (WHOLE, ROWS):
            starts: list[str] = []
            columns: list[str] = []
            self.objects.fetch(places.get(way, ()))
            for iri in places.get(way, ()):
                columns += self.neighbours.shared(own := self.objects.cards[iri]["columns"])
                starts += [iri] * len(own)
            if columns:
                yield Leg(way, COLUMN, starts, columns)

    def _legs(self, frontier: Places) -> Iterator[Leg]:
        near, far = map(attrgetter, ("target", "source") if self.upstream else ("source", "target"))
        opaque_keys = self.neighbours.opaque
        for way, iris in frontier.items():
            alike = defaultdict(list)  # in all that the rules ask of a link
            for link in self.neighbours.of(iris):
                opaque = link[:3] in opaque_keys if opaque_keys else False
                alike[far(link).startswith(COLUMN_STEMS), link.kind, opaque].append(link)
            for (to_column, kind, opaque), links in alike.items():
                if end := self._way(way, to_column, kind, opaque):
                    yield Leg(way, end, list(map(near, links)), list(map(far, links)), kind, opaque, links)

    def _way(self, way: str, to_column: bool, kind: str, opaque: bool) -> str | None:
        """How the other end of an edge is reached from here, or None if the edge does not lead on from here."""
        if opaque:
            return WHOLE
        if kind == DATA and way != COLUMN and not to_column:
            return TABLE if way in (TABLE, WHOLE) else None
        if way == OWNER and not self.upstream:
            return None
        return COLUMN if to_column else ROWS


class SemanticWalk(Walk):
    """From a term to what it defines, or back. Only a dataset that is the origin stands for its columns."""

    flow = SEMANTIC
    templates = (("index/semantic-downstream",), ("index/semantic-upstream",))
    is_packed = False

    def _way(self, way: str, to_column: bool, kind: str, opaque: bool) -> str | None:
        return None if way == OWNER else COLUMN if to_column else TABLE

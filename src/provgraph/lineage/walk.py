"""Walks the current graph a level at a time, by the rules of the control modes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from operator import attrgetter

from provgraph.lineage.neighbours import Neighbours
from provgraph.lineage.objects import Objects
from provgraph.lineage.walk_edges import (
    COLUMN,
    OWNER,
    ROWS,
    TABLE,
    WHOLE,
    Leg,
    Link,
    Place,
    Places,
    base,
    each,
    ends_of,
    field_of,
    field_way,
    joined,
)
from provgraph.model.field_paths import carried, overlaps
from provgraph.model.lineage import COPY, DATA, SEMANTIC
from provgraph.model.results import edge_name
from provgraph.records.terms import COLUMN_STEMS, dataset_iri, is_column

_DEEPEST = 12  # parts of a field's path. A cycle may nest a field in itself for ever
_MOST_DERIVED = 500  # paths in one column that no edge spells out, after which an edge's own path stands for them


def place_of(iri: str, field: str = "") -> Place:
    """Return the place of an origin or a goal."""
    return Place(iri, field_way(field) if is_column(iri) else WHOLE)


def is_goal(place: Place, goal: Place) -> bool:
    if base(place.way) == OWNER or goal.iri not in (place.iri, dataset_iri(place.iri)):
        return False
    return overlaps(field_of(place.way), field_of(goal.way))


class Walk:
    """With `detailed`, the edges that it reads stay with `objects`, for an answer that describes them."""

    flow = DATA  # the kind of edge that every mode follows
    templates: tuple[tuple[str, ...], ...] = (("impact", "control-downstream"), ("lineage", "control-upstream"))
    is_packed = True  # whether the index has these edges by dataset

    def __init__(
        self,
        objects: Objects,
        origin: Place,
        upstream: bool,
        control: str,
        kinds: frozenset[str],
        detailed: bool,
        certain: bool,
    ) -> None:
        self.objects = objects
        self.upstream = upstream
        self.control = control
        self.kinds = kinds  # of control, which the mode may follow
        self.certain = certain
        read = objects.writings if detailed else objects.read_writings
        self.neighbours = Neighbours(
            objects, upstream, self.templates[upstream], read if self.is_packed else None, certain
        )
        self.origin = origin
        self.depths: defaultdict[str, dict[str, int]] = defaultdict(dict, {origin.way: {origin.iri: 0}})  # by way
        self.legs: list[Leg] = []
        self.unfollowed: list[Leg] = []  # the control that the mode left out
        self.doubted: list[Leg] = []  # the assumed edges that `certain` left out
        self.ends: Places = {}  # reached only by limited control, which is not followed further
        self.cut: Places = {}  # with edges beyond the depth
        self._narrowed: dict[tuple[str, frozenset[str]], str] = {}
        self._left_out: dict[str, frozenset[str]] = {}  # by narrowed way: what it does not lead on to
        self._derived: defaultdict[str, set[str]] = defaultdict(set)  # paths, by column

    def run(self, depth: int | None, goal: Place | None = None) -> None:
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
            (self.unfollowed if not follows else self.doubted if self.certain and leg.assumed else legs).append(leg)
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
        owner = self.neighbours.owner
        ways = {way: list(iris) for way, iris in frontier.items() if base(way) == COLUMN}
        if not (datasets := dict.fromkeys(map(owner, chain(*ways.values())))):
            return
        self.neighbours.fetch([*chain(*frontier.values()), *datasets])
        opaque = self.neighbours.opaque
        crossing = [link for link in self.neighbours.of(datasets) if link[:3] in opaque] if opaque else []
        covering = defaultdict(set)  # by column, the opaque edges that do not stand for it
        self.objects.fetch(iri for link in crossing for iri in link[:2])
        for link in crossing:
            for column in self.neighbours.covered(link[:3]):
                if owner(column) == (link.target if self.upstream else link.source):
                    covering[column].add(_named(link))
        for way, columns in ways.items():
            alike = {OWNER: columns}
            if covering:
                alike = defaultdict(list)
                for column in columns:
                    alike[self._narrow(OWNER, covering.get(column, ()))].append(column)
            for end, starts in alike.items():
                leg = Leg(way, end, starts, list(map(owner, starts)))
                if not self.upstream:  # only an opaque edge leads on from a column's dataset
                    leg = leg.into({link.source for link in crossing})
                if leg.ends:
                    yield leg

    def _narrow(self, way: str, left_out: Iterable[str]) -> str:
        """Return a way that does not lead on to some columns, or over some edges."""
        if not (members := frozenset(left_out)):
            return way
        narrowed = self._narrowed.setdefault((way, members), f"{way} {len(self._narrowed)}")
        self._left_out[narrowed] = members
        return narrowed

    def _spread(self, places: Places) -> Iterator[Leg]:
        ways = [way for name in ((WHOLE,) if self.upstream else (WHOLE, ROWS)) for way in places if base(way) == name]
        self.objects.fetch(iri for way in ways for iri in places[way])
        for way in ways:
            starts: list[str] = []
            columns: list[str] = []
            for iri in places[way]:
                own: Collection[str] = self.objects.cards[iri]["columns"]
                if way in self._left_out:
                    own = [column for column in own if column not in self._left_out[way]]
                columns += self.neighbours.shared(own)
                starts += [iri] * len(own)
            if columns:
                yield Leg(way, COLUMN, starts, columns)

    def _legs(self, frontier: Places) -> Iterator[Leg]:
        near, far = map(attrgetter, ("target", "source") if self.upstream else ("source", "target"))
        far_field = attrgetter("source_field" if self.upstream else "target_field")
        opaque_keys = self.neighbours.opaque
        in_fields = [iri for way, iris in frontier.items() if field_of(way) for iri in iris]
        copying = defaultdict(list)  # a field's path goes on only over a copy, so these links are read in full
        for link in self.neighbours.detailed(self.neighbours.of(dict.fromkeys(in_fields))):
            copying[near(link)].append(link)
        for way, iris in frontier.items():
            alike = defaultdict(list)  # in all that the rules ask of a link
            path = field_of(way)
            for link in chain.from_iterable(copying[iri] for iri in iris) if path else self.neighbours.of(iris):
                opaque = link[:3] in opaque_keys or link.opaque if opaque_keys else link.opaque
                onward = self._carried(path, link) if path else self._beyond(way, link) if opaque else far_field(link)
                if onward is not None:
                    alike[far(link).startswith(COLUMN_STEMS), link.kind, opaque, link.assumed, onward].append(link)
            for (to_column, kind, opaque, assumed, onward), links in alike.items():
                if end := self._way(way, to_column, kind, opaque):
                    end = field_way(onward) if end == COLUMN else onward if end == WHOLE else end
                    yield Leg(way, end, list(map(near, links)), list(map(far, links)), kind, opaque, links, assumed)

    def _carried(self, path: str, link: Link) -> str | None:
        """Return the path that a field has at the other end of an edge, or None if the edge does not touch it."""
        near, far = (link.target_field, link.source_field)[:: 1 if self.upstream else -1]
        onward = carried(path, near, far, link.effect == COPY)
        if onward is None or onward == far:
            return onward
        derived = self._derived[link.source if self.upstream else link.target]
        if onward not in derived and (len(derived) >= _MOST_DERIVED or onward.count(".") >= _DEEPEST):
            return far
        derived.add(onward)
        return onward

    def _beyond(self, way: str, link: Link) -> str | None:
        """Return how the other end of an opaque edge is reached. Columns that are covered are left out at both ends."""
        if _named(link) in self._left_out.get(way, ()):
            return None
        if way.startswith(f"{WHOLE} ") and not self.upstream and self.neighbours.reads_known_columns(link[:3]):
            return None  # those of them that are reached go on by themselves
        if way in (TABLE, WHOLE) or link.kind != DATA:  # the whole of a dataset is traced, not only some columns
            return WHOLE
        far, owner = link.source if self.upstream else link.target, self.neighbours.owner
        return self._narrow(WHOLE, (iri for iri in self.neighbours.covered(link[:3]) if owner(iri) == far))

    def _way(self, way: str, to_column: bool, kind: str, opaque: bool) -> str | None:
        """How the other end of an edge is reached from here, or None if the edge does not lead on from here."""
        if opaque:
            return WHOLE
        if kind == DATA and base(way) != COLUMN and not to_column:
            return TABLE if way in (TABLE, WHOLE) else None
        if base(way) == OWNER and not self.upstream:
            return None
        return COLUMN if to_column else ROWS


def _named(link: Link) -> str:
    return edge_name(*link[:3])


class SemanticWalk(Walk):
    """From a term to what it defines, or back. Only a dataset that is the origin stands for its columns."""

    flow = SEMANTIC
    templates = (("index/semantic-downstream",), ("index/semantic-upstream",))
    is_packed = False

    def _way(self, way: str, to_column: bool, kind: str, opaque: bool) -> str | None:
        return None if base(way) == OWNER else COLUMN if to_column else TABLE

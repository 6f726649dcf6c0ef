"""What a walk leaves behind. Its arcs are kept in bulk, as an object for each would cost more than finding it."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress, repeat
from typing import NamedTuple

# The ways in which an object can be reached. They decide which of its edges lead on.
COLUMN = "column"
OWNER = "owner"  # a dataset, because one of its columns is reached
ROWS = "rows"  # a dataset's rows: behind a COUNT(*), or decided by row control
TABLE = "table"  # a dataset, over an edge that stands beside column edges
WHOLE = "whole"  # a dataset and all its columns: the origin, or what lies beyond an opaque edge
# A way may be narrowed by what follows a blank: a column to a field, and OWNER or WHOLE to what is not covered.

Places = Mapping[str, Collection[str]]  # IRIs, by the way in which they are reached


class Place(NamedTuple):
    iri: str
    way: str


def base(way: str) -> str:
    return way.partition(" ")[0]


def field_way(path: str) -> str:
    return f"{COLUMN} {path}" if path else COLUMN


def field_of(way: str) -> str:
    name, _, path = way.partition(" ")
    return path if name == COLUMN else ""


def reached_as(places: Places, *ways: str) -> dict[str, None]:
    """Return the objects that are reached in one of some ways, narrowed or not."""
    return dict.fromkeys(chain.from_iterable(iris for way, iris in places.items() if base(way) in ways))


class Link(NamedTuple):
    """An edge without its details."""

    source: str
    target: str
    kind: str
    opaque: bool
    basis: str
    assumed: bool = False
    source_field: str = ""
    target_field: str = ""
    effect: str = ""


class Arc(NamedTuple):
    start: Place
    end: Place
    link: Link | None = None  # None between a dataset and its own column
    opaque: bool = False


class Leg(NamedTuple):
    """Arcs that differ only in their objects, as lists of one length."""

    start: str  # a way
    end: str
    starts: Sequence[str]
    ends: Sequence[str]
    kind: str | None = None  # None between datasets and their own columns, where there are no links
    opaque: bool = False
    links: Sequence[Link] = ()
    assumed: bool = False

    def arcs(self) -> Iterator[Arc]:
        for start, end, link in zip(self.starts, self.ends, self.links or repeat(None), strict=False):
            yield Arc(Place(start, self.start), Place(end, self.end), link, self.opaque)

    def into(self, iris: Collection[str]) -> "Leg":
        """The arcs that end at these."""
        kept = list(map(iris.__contains__, self.ends))
        starts, ends = list(compress(self.starts, kept)), list(compress(self.ends, kept))
        return self._replace(starts=starts, ends=ends, links=list(compress(self.links, kept)))

    def reversed(self) -> "Leg":
        return self._replace(start=self.end, end=self.start, starts=self.ends, ends=self.starts)


def legs_of(arcs: Iterable[Arc]) -> Iterator[Leg]:
    alike = defaultdict(list)
    for arc in arcs:
        kind, assumed = (arc.link.kind, arc.link.assumed) if arc.link else (None, False)
        alike[arc.start.way, arc.end.way, kind, arc.opaque, assumed].append(arc)
    for (start, end, kind, opaque, assumed), some in alike.items():
        starts, ends = [arc.start.iri for arc in some], [arc.end.iri for arc in some]
        yield Leg(start, end, starts, ends, kind, opaque, [arc.link for arc in some if arc.link], assumed)


def each(places: Places) -> Iterator[Place]:
    return (Place(iri, way) for way, iris in places.items() for iri in iris)


def joined(*some: Places) -> Places:
    found: defaultdict[str, list[str]] = defaultdict(list)
    for places in some:
        for way, iris in places.items():
            found[way] += iris
    return dict(found)


def ends_of(legs: Iterable[Leg]) -> defaultdict[str, dict[str, None]]:
    """Each place once, in the order of the arcs."""
    found: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for leg in legs:
        found[leg.end].update(dict.fromkeys(leg.ends))
    return found


def starts_of(legs: Iterable[Leg]) -> defaultdict[str, dict[str, None]]:
    return ends_of(map(Leg.reversed, legs))


def reachable(origins: Places, legs: Iterable[Leg]) -> defaultdict[str, set[str]]:
    def stands(way: str, iris: Iterable[str]) -> Iterable[str | tuple[str, str]]:
        """Most places are columns, and their IRIs alone stand for those."""
        return iris if way == COLUMN else zip(iris, repeat(way))

    leaving = defaultdict(list)
    for leg in legs:
        for start, end in zip(stands(leg.start, leg.starts), stands(leg.end, leg.ends), strict=True):
            leaving[start].append(end)
    fresh = {one for way, iris in origins.items() for one in stands(way, iris)}
    seen = set(fresh)
    while fresh := set(chain.from_iterable(map(leaving.pop, fresh, repeat(())))):
        seen |= fresh
    found: defaultdict[str, set[str]] = defaultdict(set)
    found[COLUMN] = {one for one in seen if isinstance(one, str)}
    for iri, way in (one for one in seen - found[COLUMN] if isinstance(one, tuple)):
        found[way].add(iri)
    return found


def last_arcs(origin: Place, legs: Iterable[Leg]) -> dict[Place, Arc | None]:
    """The places that some legs lead to, each with the last arc of a way to it that has the fewest edges."""
    leaving = defaultdict(list)
    for leg in legs:
        for arc in leg.arcs():
            leaving[arc.start].append(arc)
    reached: dict[Place, Arc | None] = {}
    queue: deque[tuple[Place, Arc | None]] = deque([(origin, None)])
    while queue:
        place, last = queue.popleft()
        if place not in reached:
            reached[place] = last
            queue.extendleft((arc.end, arc) for arc in reversed(leaving[place]) if arc.link is None)
            queue.extend((arc.end, arc) for arc in leaving[place] if arc.link)
    return reached

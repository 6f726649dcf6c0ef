"""Walks documents by version. Where a step said nothing of a property, the walk goes on with its document."""

from collections.abc import Iterable, Iterator

from provgraph.index.cards import Card
from provgraph.lineage.walk import Walk
from provgraph.lineage.walk_edges import (
    COLUMN,
    OWNER,
    TABLE,
    WHOLE,
    Arc,
    Leg,
    Place,
    Places,
    each,
    ends_of,
    joined,
    legs_of,
    reachable,
)
from provgraph.model.lineage import DATA
from provgraph.model.property_paths import end_alike, overlap
from provgraph.records.documents.names import document_of, in_version, is_versioned, number_of
from provgraph.records.terms import dataset_iri, is_column

# More ways in which a version is reached, each for the sake of a property.
UNDESCRIBED = "undescribed"  # for those that are read from it, but that its own step said nothing of
KEEPS = "keeps "  # and the property's IRI: for one that a write in place may have left as it was
KEPT = "kept "  # likewise, on the other side of that write


class DocumentWalk(Walk):
    is_packed = False
    _every_version = False  # whether the origin stands for all of its document's versions

    def run(self, depth: int | None, goal: Place | None = None) -> None:
        card = self._card(self.origin.iri)
        pinned = card["version"] != card["latest"] or dataset_iri(self.origin.iri) in self.objects.pinned
        self._every_version = not self.upstream and not pinned
        super().run(depth, goal)
        self.objects.fetch(place.iri for place in each(self.depths))
        legs = [leg for leg in self.legs if (leg.kind and leg.end in (COLUMN, TABLE)) or leg.start.startswith(KEPT)]
        if self._every_version and goal is None:  # an output that has since been written from elsewhere is not reached
            legs = [leg.into(set(filter(self._is_latest, leg.ends))) for leg in legs]
        else:
            legs += (leg for leg in self.legs if leg.start == WHOLE or (self.upstream and leg.end == COLUMN))
        self._keep_ways_to(ends_of(legs))

    def _card(self, iri: str) -> Card:
        return self.objects.cards[dataset_iri(iri)]

    def _is_latest(self, iri: str) -> bool:
        return self._card(iri)["version"] == self._card(iri)["latest"]

    def _keep_ways_to(self, ends: Places) -> None:
        kept = reachable(joined(ends, self.cut), map(Leg.reversed, self.legs))
        self.legs = [part for leg in self.legs if (part := leg.into(kept[leg.end])).ends]

    def _hops(self, frontier: Places) -> Iterator[Leg]:
        return legs_of(self._implied(list(each(frontier))))

    def _implied(self, frontier: list[Place]) -> Iterator[Arc]:
        self.objects.fetch(place.iri for place in frontier if place.way not in (TABLE, OWNER))
        for place in frontier:
            if place == self.origin and self._every_version:
                yield from self._earlier(place)
            if place.way == COLUMN:
                yield from self._from_property(place)
            elif place.way == WHOLE:
                card = self._card(place.iri)
                yield from _to_properties(place, card["written"] if self.upstream else card["columns"])
            elif place.way == UNDESCRIBED and not self.upstream:
                yield from _to_properties(place, self._undescribed(self._card(place.iri)))
            elif place.way.startswith(KEPT):
                yield from _to_properties(place, [self._same_property(place.way.removeprefix(KEPT), place.iri)])

    def _earlier(self, place: Place) -> Iterator[Arc]:
        """An output stays with the version that it came from, so a document's impact is that of them all."""
        versions = [dataset_iri(in_version(place.iri, n)) for n in reversed(range(number_of(place.iri) or 0))]
        self.objects.fetch(versions)
        for version in versions:
            yield Arc(
                place, Place(version if place.way == WHOLE else self._same_property(place.iri, version), place.way)
            )

    def _same_property(self, iri: str, version: str) -> str:
        same = in_version(iri, number_of(version) or 0)
        self._card(version)["columns"].setdefault(same, self._card(iri)["columns"][iri])
        return same

    def _undescribed(self, card: Card) -> list[str]:
        written = [card["columns"][iri] for iri in card["written"]]
        return [iri for iri, name in card["columns"].items() if not any(overlap(name, other) for other in written)]

    def _from_property(self, place: Place) -> Iterator[Arc]:
        """What is read as `/address/city` was written as `address`. What is read as `//name` may be `name`."""
        version, card = dataset_iri(place.iri), self._card(place.iri)
        name, written = card["columns"][place.iri], place.iri in card["written"]
        undescribed = [] if written and self.upstream else self._undescribed(card)
        if place == self.origin or written != self.upstream:
            for iri, other in card["columns"].items():
                if iri != place.iri and (iri in card["written"]) == self.upstream:
                    if overlap(name, other):
                        yield Arc(place, Place(iri, COLUMN))
                    elif (place.iri if self.upstream else iri) in undescribed and end_alike(name, other):
                        yield Arc(place, Place(iri, COLUMN), opaque=True)
        if not self.upstream or place.iri in undescribed:
            yield Arc(place, Place(version, UNDESCRIBED if self.upstream else OWNER))
            if card["latest"] and (self.upstream or card["version"] != card["latest"]):
                yield Arc(place, Place(version, KEEPS + place.iri))

    def _legs(self, frontier: Places) -> Iterator[Leg]:
        return legs_of(arc for place in each(frontier) for arc in self._arcs(place))

    def _arcs(self, place: Place) -> Iterator[Arc]:
        for link in self.neighbours.of([place.iri]):
            other = link.source if self.upstream else link.target
            if is_versioned(other) and (way := self._onward(place, other, link[:3] in self.neighbours.opaque)):
                unsure = place.way not in (COLUMN, TABLE, WHOLE)
                yield Arc(place, Place(other, way), link._replace(kind=DATA), unsure)

    def _onward(self, place: Place, other: str, opaque: bool) -> str | None:
        if place.way.startswith(KEEPS):
            if document_of(other) != document_of(place.iri):
                return None
            iri = place.way.removeprefix(KEEPS)
            self.objects.fetch([other])
            rewritten = not self.upstream and in_version(iri, number_of(other) or 0) in self._card(other)["written"]
            return None if rewritten else KEPT + iri
        if place.way.startswith(KEPT):
            return None
        if not self.upstream and place.way in (OWNER, UNDESCRIBED):
            return TABLE if opaque and place.way == OWNER else None if opaque else UNDESCRIBED
        return COLUMN if is_column(other) else TABLE


def _to_properties(place: Place, iris: Iterable[str]) -> Iterator[Arc]:
    return (Arc(place, Place(iri, COLUMN)) for iri in list(iris))

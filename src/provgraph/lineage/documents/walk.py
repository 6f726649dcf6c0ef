"""Walks documents by version."""

from collections import defaultdict
from collections.abc import Iterator

from provgraph.lineage.walk import COLUMN, OWNER, TABLE, WHOLE, Arc, Place, Walk
from provgraph.model.paths import overlap
from provgraph.model.revisions import DATA
from provgraph.records.runs.names import in_version, is_versioned
from provgraph.records.terms import dataset_iri, is_column

UNDESCRIBED = "undescribed"  # a version, because of a property that its step said nothing of


class DocumentWalk(Walk):
    def run(self, depth: int | None) -> None:
        super().run(depth)
        if self._spans_versions():
            self._keep_what_leads_to_today()

    def _spans_versions(self) -> bool:
        """The impact of a document is that of all its versions: an output stays with the one that it came from."""
        card = self.objects.cards[dataset_iri(self.origin.iri)]
        return not self.upstream and card["version"] == card["latest"]

    def _hops(self, frontier: list[Place]) -> Iterator[Arc]:
        self.objects.fetch(place.iri for place in frontier if place.way in (COLUMN, WHOLE))
        for place in frontier:
            if place == self.origin and self._spans_versions():
                yield from self._earlier(place)
            if place.way == WHOLE:
                written = self.objects.cards[place.iri]["written"]
                yield from (Arc(place, one) for one in self._columns(place) if one.iri in written or not self.upstream)
            elif place.way == COLUMN:
                yield from self._from_property(place)

    def _earlier(self, place: Place) -> Iterator[Arc]:
        card = self.objects.cards[dataset_iri(place.iri)]
        earlier = [in_version(place.iri, number) for number in reversed(range(card["version"] or 0))]
        self.objects.fetch(earlier)
        for iri in earlier:
            if place.way == COLUMN:
                self.objects.cards[dataset_iri(iri)]["columns"].setdefault(iri, card["columns"][place.iri])
            yield Arc(place, Place(iri, place.way))

    def _from_property(self, place: Place) -> Iterator[Arc]:
        """What is read as `/address/city` was written as `address`, or the other way round."""
        version = dataset_iri(place.iri)
        card = self.objects.cards[version]
        written = place.iri in card["written"]
        entered = self.depths[place] == 0 or written != self.upstream
        related = [
            iri
            for iri, name in (card["columns"].items() if entered else ())
            if iri != place.iri
            and (iri in card["written"]) == self.upstream
            and overlap(name, card["columns"][place.iri])
        ]
        yield from (Arc(place, Place(iri, COLUMN)) for iri in related)
        if not self.upstream:
            yield Arc(place, Place(version, OWNER))
        elif not written and not related:
            yield Arc(place, Place(version, UNDESCRIBED))

    def _arcs(self, place: Place, level: int) -> Iterator[Arc]:
        for (other, _), opaque in self._neighbours[place.iri].items():
            if is_versioned(other) and (opaque or place.way != OWNER):
                key = (other, place.iri, DATA) if self.upstream else (place.iri, other, DATA)
                way = COLUMN if is_column(other) else TABLE
                yield Arc(place, Place(other, way), key, opaque=place.way in (OWNER, UNDESCRIBED))

    def _keep_what_leads_to_today(self) -> None:
        """An output that has been written again since, from elsewhere, is no longer reached."""
        self.objects.fetch(place.iri for place in self.depths)
        entering = defaultdict(list)
        for arc in self.arcs:
            entering[arc.end].append(arc)
        ends = {arc.end for arc in self.arcs if arc.key}
        pending = [*self.cut, *(end for end in ends if self._is_latest(end.iri))]
        kept = set(pending)
        while pending:
            new = {arc.start for arc in entering[pending.pop()]} - kept
            kept |= new
            pending += new
        self.arcs = [arc for arc in self.arcs if arc.end in kept]

    def _is_latest(self, iri: str) -> bool:
        card = self.objects.cards[dataset_iri(iri)]
        return card["version"] == card["latest"]

"""Describes objects by IRI, fetching each dataset's card once."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

from provgraph.index.cards import Card, joined
from provgraph.index.namespaces import KIND, Mappings
from provgraph.index.rows import Mention, Writing, column_key, entries, mentions, precedence
from provgraph.index.settings import declared
from provgraph.lineage.documents.cards import version_cards
from provgraph.model.allocating import maker
from provgraph.model.names import Column, Dataset, Name
from provgraph.model.results import Object
from provgraph.records.documents.names import is_versioned
from provgraph.records.terms import dataset_iri
from provgraph.storage.oxigraph import Graphs


def _unpacked(packed: list[tuple[str | None, str]]) -> list[tuple[str | None, Writing]]:
    found = [(space, json.loads(text)) for space, text in packed]
    return sorted(found, key=lambda one: (one[0] or "", "run_state" in one[1], one[1]["claim"], one[1]["job"]))


class Objects:
    def __init__(self, graphs: Graphs, spaces: Mapping[str, Graphs] | None = None) -> None:
        self.graphs = graphs
        self.spaces = spaces or {}  # those that the graphs are the union of
        self.cards: dict[str, Card] = {}
        self.pinned: set[str] = set()  # the versions that the user named by number
        self.assumed: set[str] = set()  # the properties that the user named, and no record does
        self._objects: dict[str, Object] = {}
        self._writings: dict[str, list[tuple[str | None, Writing]]] = {}

    @cached_property
    def mappings(self) -> Mappings:
        return Mappings(declared(self.graphs, KIND))

    def fetch(self, iris: Iterable[str] | None = None) -> None:
        """The cards of some objects, or of all datasets."""
        wanted = None if iris is None else {dataset_iri(iri) for iri in iris} - self.cards.keys()
        if versions := set(filter(is_versioned, wanted or ())):
            self.cards.update(version_cards(self.graphs, versions))
        datasets = None if wanted is None else wanted - versions
        found: dict[str, Card] = {}
        for iri, packed in entries(self.graphs, "card", datasets):
            found[iri] = joined(found[iri], json.loads(packed)) if iri in found else json.loads(packed)
        self.cards.update(found)

    def writings(self, datasets: Collection[str] | None = None) -> list[tuple[str | None, Writing]]:
        """The edges into some datasets, or into all, each lot with its space. Of a dataset's, files' come first."""
        wanted = None if datasets is None else [iri for iri in datasets if iri not in self._writings]
        found = {iri: _unpacked(own) for iri, own in self._packed_writings(wanted).items()}
        self._writings.update(found)
        return [one for iri in (found if datasets is None else datasets) for one in self._writings[iri]]

    def read_writings(self, datasets: Collection[str]) -> Iterator[tuple[str | None, Writing]]:
        """The same for one use. Unpacking takes half the time when each is dropped before the next."""
        return (one for own in self._packed_writings(datasets).values() for one in _unpacked(own))

    def _packed_writings(self, datasets: Collection[str] | None) -> dict[str, list[tuple[str | None, str]]]:
        found: dict[str, list[tuple[str | None, str]]] = {iri: [] for iri in datasets or ()}
        for space, graphs in self.spaces.items() or [(None, self.graphs)]:
            for iri, packed in entries(graphs, "writing", datasets):
                found.setdefault(iri, []).append((space, packed))
        return found

    def forget_writings(self) -> None:
        self._writings.clear()

    def description(self, iri: str) -> str | None:
        return self.cards[dataset_iri(iri)].get("descriptions", {}).get(iri)

    def tags(self, iri: str) -> tuple[str, ...]:
        """Return the tags that files give to an object."""
        return tuple(self.cards[dataset_iri(iri)].get("tags", {}).get(iri, ()))

    def owners(self, iri: str) -> tuple[str, ...]:
        """Return an object's owners. A column without any has those of its dataset."""
        owners = self.cards[dataset_iri(iri)].get("owners", {})
        return tuple(owners.get(iri) or owners.get(dataset_iri(iri), ()))

    def has(self, iri: str) -> bool:
        card = self.cards.get(dataset_iri(iri))
        return card is not None and (iri in self.cards or iri in card["columns"])

    def name_of(self, iri: str) -> Name:
        """The name whose IRI this is, for a dataset or a column of the current graph."""
        mention = self._mention(iri)
        name = Name(mention["namespace"], tuple(mention["key"]))
        return name.child(column_key(mention, iri)) if iri in mention["columns"] else name

    def as_written(self, iri: str) -> Dataset:
        """A dataset, or a column in its dataset, as the job that is trusted most names it.

        A record that names it so follows that job when a mapping changes.
        """
        mention = self._mention(iri)
        written = mention.get("origin") or mention
        columns = (Column(column_key(mention, iri), mention["columns"][iri]),) if iri in mention["columns"] else ()
        return Dataset(Name(written["namespace"], tuple(written["key"])), tuple(written["parts"]), columns=columns)

    def _mention(self, iri: str) -> Mention:
        said = (mention for _, mention in mentions(self.graphs, [dataset_iri(iri)]))
        return min((one for one in said if iri == dataset_iri(iri) or iri in one["columns"]), key=precedence)

    def __getitem__(self, iri: str) -> Object:
        if iri not in self._objects:
            card = self.cards[dataset_iri(iri)]
            column = card["columns"].get(iri)
            if "version" not in card:
                kind, state = "dataset" if column is None else "column", None
            else:
                kind = card["type"] if column is None else "property"
                state = card["removed"] or ("current" if card["version"] == card["latest"] else "superseded")
                state = "unrecorded" if iri in self.assumed else state
            name = ".".join(card["parts"])
            self._objects[iri] = maker(Object)(iri, card["namespace"], name, column, kind, card.get("version"), state)
        return self._objects[iri]

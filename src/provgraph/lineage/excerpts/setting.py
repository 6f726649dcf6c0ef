"""What a trace takes along, so that it can be exported without its store."""

from collections.abc import Iterable, Iterator
from typing import Any

from provgraph.index.settings import declared
from provgraph.lineage.objects import Objects
from provgraph.model.results import Object
from provgraph.records.terms import dataset_iri
from provgraph.storage.database import Database

_OUTLINE = ("namespace", "parts", "type", "version", "latest", "tags", "owners")


def environment(index: Database) -> str | None:
    return declared(index, "space").get("space", {}).get("environment") or None


def setting_of(objects: Objects, nodes: Iterable[Object]) -> dict[str, Any]:
    """What an export needs to know beside some objects' names, as JSON can hold it."""
    cards: Iterator[tuple[str, Any]] = ((iri, objects.cards[iri]) for iri in {dataset_iri(one.id) for one in nodes})
    return {
        "datasets": {iri: {name: card[name] for name in _OUTLINE if name in card} for iri, card in cards},
        "namespaces": objects.mappings.declared,
        "environment": environment(objects.index),
    }

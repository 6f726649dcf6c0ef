"""An excerpt comes a dataset at a time, so that no export holds all of it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from provgraph.model.answers import Edge
from provgraph.model.names import Column, Name
from provgraph.records.terms import dataset_iri, object_iri

TABLES = ("table", "view", "dataset")
_uncached_iri = object_iri.__wrapped__  # a pass over every column would only fill the cache


@dataclass(frozen=True, slots=True)
class Listed:
    """A dataset, or a version of a document, under the name that it is shown by."""

    id: str
    namespace: str
    parts: tuple[str, ...]
    type: str
    key: tuple[str, ...]
    columns: dict[str, Column] = field(default_factory=dict)  # by IRI
    descriptions: Mapping[str, str] = field(default_factory=dict)  # by IRI
    paths: tuple[tuple[str, str], ...] = ()  # the namespaces and names of the files that symlinks join to a table

    @property
    def name(self) -> str:
        return ".".join(self.parts)


class Portion(NamedTuple):
    dataset: Listed
    edges: list[Edge]  # into it and its columns
    sources: Mapping[str, Listed]  # by IRI, and perhaps others too

    def source(self, edge: Edge) -> Listed:
        return self.sources[dataset_iri(edge.source_id)]

    def by_job(self) -> dict[str, list[Edge]]:
        found = defaultdict(list)
        for edge in self.edges:
            found[edge.job].append(edge)
        return found


@dataclass(frozen=True, slots=True)
class Excerpt:
    portions: Callable[[], Iterator[Portion]]  # one for every dataset that it names; it may be called again
    namespaces: Mapping[str, Mapping[str, Any]]  # those that are declared
    environment: str | None  # of the space
    time: str


def listed(iri: str, card: Mapping[str, Any], columns: Mapping[str, str], key: Iterable[str] = ()) -> Listed:
    """Without a `key`, it is the one that gives the IRI, so that the dataset keeps its identity in another store."""
    namespace, parts, version = card["namespace"], tuple(card["parts"]), card.get("version")
    if version is not None and version != card["latest"]:
        parts = (f"{parts[0]}@{version}",)
    folded = tuple(map(str.lower, parts))
    likely = (folded, parts, folded[1:], folded[:-2] + folded[-1:], ("", "file", *parts))
    found = tuple(key) or next((one for one in likely if object_iri(Name(namespace, one)) == iri), ("", "entity", iri))
    name = Name(namespace, found)
    own = {
        column: Column(text.lower() if _uncached_iri(name.child(text.lower())) == column else text, text)
        for column, text in columns.items()
    }
    return Listed(iri, namespace, parts, card["type"], found, own, card.get("descriptions", {}))


def portions_of(datasets: Iterable[Listed], edges: Iterable[Edge], sources: Mapping[str, Listed]) -> Iterator[Portion]:
    into = defaultdict(list)
    for edge in edges:
        into[dataset_iri(edge.target_id)].append(edge)
    return (Portion(dataset, into[dataset.id], sources) for dataset in datasets)

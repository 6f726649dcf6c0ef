"""An excerpt comes a dataset at a time, so that no export holds all of it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product
from typing import Any, NamedTuple

from provgraph.model.names import Column, Name
from provgraph.model.results import Edge
from provgraph.records.terms import dataset_iri, object_iri

TABLES = ("table", "view", "dataset")
_SPELLINGS = 32  # every mix of cases in a name of five parts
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
    cased: frozenset[str] = frozenset()  # the parts, and the IRIs of the columns, whose capitals are not folded
    tags: Mapping[str, list[str]] = field(default_factory=dict)  # by IRI; those that files give
    owners: Mapping[str, list[str]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return ".".join(self.parts)


class JobName(NamedTuple):
    """All that tells jobs apart for a catalog, to which a flow's executions are one job."""

    name: str
    namespace: str | None  # of an OpenLineage job
    space: str | None  # where an answer spans several
    is_flow: bool


def job_of(edge: Edge) -> JobName:
    return JobName(edge.job, edge.job_namespace, edge.space, edge.target_version is not None)


class Portion(NamedTuple):
    dataset: Listed
    edges: list[Edge]  # into it and its columns
    sources: Mapping[str, Listed]  # by IRI, and perhaps others too
    left_out: Sequence[
        Edge
    ] = ()  # where the excerpt is of some jobs, the other jobs' edges into a dataset that they write

    def source(self, edge: Edge) -> Listed:
        return self.sources[dataset_iri(edge.source_id)]

    def by_job(self) -> dict[JobName, list[Edge]]:
        found = defaultdict(list)
        for edge in self.edges:
            found[job_of(edge)].append(edge)
        return found


@dataclass(frozen=True, slots=True)
class Excerpt:
    portions: Callable[[], Iterator[Portion]]  # one for every dataset that it names; it may be called again
    namespaces: Mapping[str, Mapping[str, Any]]  # those that are declared
    environment: str | None  # of the space
    time: str
    whole: "Excerpt | None" = None  # the space, where this is of some of its jobs
    partial: bool = False  # its datasets may have more columns and edges, which it does not know

    def certain(self) -> "Excerpt":
        """Return the same without its assumed edges."""

        def certain(edges: Iterable[Edge]) -> list[Edge]:
            return [edge for edge in edges if not edge.assumed]

        def portions() -> Iterator[Portion]:
            return (one._replace(edges=certain(one.edges), left_out=certain(one.left_out)) for one in self.portions())

        return replace(self, portions=portions, whole=self.whole and self.whole.certain())


def listed(iri: str, card: Mapping[str, Any], columns: Mapping[str, str]) -> Listed:
    """Its key is the one that gives the IRI, so that the dataset keeps its identity in another store."""
    namespace, parts, version = card["namespace"], tuple(card["parts"]), card.get("version")
    if version is not None and version != card["latest"]:
        parts = (f"{parts[0]}@{version}",)
    key = next((one for one in _keys(parts) if _uncached_iri(Name(namespace, one)) == iri), None)
    name = Name(namespace, key or ("", "entity", iri))
    own = {
        column: Column(text.lower() if _uncached_iri(name.child(text.lower())) == column else text, text)
        for column, text in columns.items()
    }
    keys = [(part, part) for part in key] + [(column, one.key) for column, one in own.items()] if key else []
    cased = frozenset(what for what, text in keys if text != text.lower())
    remarks = {kind: card.get(kind, {}) for kind in ("descriptions", "tags", "owners")}
    return Listed(iri, namespace, parts, card["type"], name.dataset, own, cased=cased, **remarks)


def _keys(parts: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Each part may be folded or quoted, and a namespace's own database and schema are left out."""
    for one in islice(product(*(dict.fromkeys((part.lower(), part)) for part in parts)), _SPELLINGS):
        yield from dict.fromkeys((one, one[1:], one[:-2] + one[-1:], one[-1:]))
    yield parts
    yield "", "file", *parts


def portions_of(datasets: Iterable[Listed], edges: Iterable[Edge], sources: Mapping[str, Listed]) -> Iterator[Portion]:
    into = defaultdict(list)
    for edge in edges:
        into[dataset_iri(edge.target_id)].append(edge)
    return (Portion(dataset, into[dataset.id], sources) for dataset in datasets)

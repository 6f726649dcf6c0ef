"""Projects the index's tables onto the current graph, which holds today's lineage in the documented terms."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from provgraph.index.coverage import covered_by_all
from provgraph.index.datasets import dataset_rows, describe, replace_datasets, result_namesakes
from provgraph.index.jobs import current_revisions
from provgraph.index.rows import LABELS, Cover, DatasetRow, DatasetUse, EdgeRow
from provgraph.index.uses import dataset_uses, edges_into, job_datasets, job_names
from provgraph.model.lineage import COLUMN_CONTROL, DATA, ROW_CONTROL, SEMANTIC
from provgraph.records.provo import term
from provgraph.records.terms import CURRENT_GRAPH, PG, RDF, RDFS, dataset_iri
from provgraph.storage.database import Database
from provgraph.storage.replay import GraphChange

PREDICATES = {
    DATA: PG + "dataFrom",
    COLUMN_CONTROL: PG + "columnControlledBy",
    ROW_CONTROL: PG + "rowControlledBy",
    SEMANTIC: PG + "definedBy",
}
OPAQUE_PREDICATES = {DATA: PG + "opaqueDataFrom", ROW_CONTROL: PG + "opaquelyControlledBy"}
ASSUMED_PREDICATES = {
    DATA: PG + "assumedDataFrom",
    COLUMN_CONTROL: PG + "assumedColumnControlledBy",
    ROW_CONTROL: PG + "assumedRowControlledBy",
}
FIELD_PREDICATES = {
    DATA: PG + "fieldDataFrom",
    COLUMN_CONTROL: PG + "fieldColumnControlledBy",
    ROW_CONTROL: PG + "fieldRowControlledBy",
}
KINDS = {
    predicate: kind
    for table in (PREDICATES, OPAQUE_PREDICATES, ASSUMED_PREDICATES, FIELD_PREDICATES)
    for kind, predicate in table.items()
}
_makes_quads = ContextVar("makes_quads", default=True)


@contextmanager
def tables_only() -> Iterator[None]:
    """Make no quads inside the block. It is for changes to a throw-away index whose current graph nobody reads."""
    token = _makes_quads.set(False)
    try:
        yield
    finally:
        _makes_quads.reset(token)


def current_quad(subject: str, predicate: str, value: str) -> str:
    return f"<{subject}> <{predicate}> {value} <{CURRENT_GRAPH}> .\n"


class Projection:
    """Finds what a change of the tables does to the graph, by projecting the parts that it touches twice."""

    def __init__(self, index: Database) -> None:
        self._index = index
        self._datasets: set[str] = set()
        self._jobs: set[str] = set()
        self._old_rows: dict[str, DatasetRow] = {}
        self._before: set[str] = set()

    def touch(self, datasets: Iterable[str] = (), jobs: Iterable[str] = ()) -> None:
        """Note the quads of some datasets and jobs. Call it before changing their uses, assertions or revisions."""
        datasets, jobs = set(datasets) - self._datasets, set(jobs) - self._jobs
        self._datasets |= datasets
        self._jobs |= jobs
        self._old_rows |= (rows := dataset_rows(self._index, datasets))
        if _makes_quads.get():
            self._before.update(self._dataset_quads(rows, self._uses(rows)), self._job_quads(jobs))

    def finish(self) -> GraphChange:
        """Bring the touched datasets' own rows up to date, and return the quads to remove and to add."""
        uses = self._uses(self._datasets)
        all_uses = [use for dataset in uses.values() for use in dataset]
        namesakes = result_namesakes(self._index, self._old_rows.values(), all_uses) - self._datasets
        self.touch(namesakes)
        uses |= self._uses(namesakes)
        replace_datasets(self._index, self._old_rows, rows := describe(uses))
        after = {*self._dataset_quads(rows, uses), *self._job_quads(self._jobs)} if _makes_quads.get() else set()
        return GraphChange(self._before - after, after - self._before)

    def _uses(self, datasets: Iterable[str]) -> defaultdict[str, list[DatasetUse]]:
        uses = defaultdict(list)
        for iri, use in dataset_uses(self._index, datasets):
            uses[iri].append(use)
        return uses

    def _dataset_quads(self, rows: Mapping[str, DatasetRow], uses: Mapping[str, list[DatasetUse]]) -> Iterator[str]:
        edges: defaultdict[str, list[EdgeRow]] = defaultdict(list)
        for group in edges_into(self._index, rows):
            edges[group.dataset] += group.edges
        for iri, row in rows.items():
            yield from _label_quads(iri, row)
            yield from _edge_quads(edges[iri])
            yield from _cover_quads(iri, edges[iri], set(row["columns"]))
            # These lead from the current graph to the history, whose records keep the names as written.
            renamed = (pair for use in uses[iri] if "origin" in use for pair in use["origin"]["iris"].items())
            yield from (current_quad(new, PG + "alsoNamed", f"<{old}>") for old, new in renamed)

    def _job_quads(self, jobs: set[str]) -> Iterator[str]:
        for job, revision in current_revisions(self._index, jobs).items():
            yield current_quad(job, PG + "currentRevision", f"<{revision}>")
        names = {job: name for job, name in job_names(self._index, jobs).items() if name}
        datasets = job_datasets(self._index, names)
        for job, name in names.items():
            yield from job_quads(job, name)
            yield from (current_quad(job, PG + "reads", f"<{iri}>") for iri in datasets[job].reads)
            yield from (current_quad(job, PG + "writes", f"<{iri}>") for iri in datasets[job].writes)


def job_quads(job: str, name: str) -> Iterator[str]:
    yield current_quad(job, RDF + "type", f"<{PG}Job>")
    yield current_quad(job, RDFS + "label", term(name))


def _label_quads(iri: str, row: DatasetRow) -> Iterator[str]:
    label = ".".join(row["parts"])
    yield from (current_quad(iri, RDF + "type", f"<{PG}{kind.title()}>") for kind in ("dataset", row["type"]))
    yield current_quad(iri, RDFS + "label", term(label))
    yield current_quad(iri, PG + "namespace", term(row["namespace"]))
    for labels, predicate in zip(LABELS, (PG + "tag", PG + "owner"), strict=True):
        for subject, texts in row.get(labels, {}).items():
            yield from (current_quad(subject, predicate, term(text)) for text in texts)
    for column, name in row["columns"].items():
        yield current_quad(column, RDF + "type", f"<{PG}Column>")
        yield current_quad(column, RDFS + "label", term(f"{label}.{name}"))
        yield current_quad(column, PG + "columnOf", f"<{iri}>")


def _edge_quads(edges: Sequence[EdgeRow]) -> Iterator[str]:
    """Yield the quads of all jobs' edges into a dataset. An edge is assumed only if no job gives it for certain."""
    assumed_edges = set()
    for source, target, kind, _, _, (opaque, _, _, _, assumed, source_field, target_field, _) in edges:
        yield current_quad(target, PREDICATES[kind], f"<{source}>")
        if opaque:
            yield current_quad(target, OPAQUE_PREDICATES[kind], f"<{source}>")
        if (source_field or target_field) and kind in FIELD_PREDICATES:
            yield current_quad(target, FIELD_PREDICATES[kind], f"<{source}>")
        if assumed and kind in ASSUMED_PREDICATES:
            assumed_edges.add((source, target, kind))
    if assumed_edges:
        assumed_edges -= {edge[:3] for edge in edges if not edge[5].assumed}
        for source, target, kind in assumed_edges:
            yield current_quad(target, ASSUMED_PREDICATES[kind], f"<{source}>")


def _cover_quads(iri: str, edges: Iterable[EdgeRow], targets: set[str]) -> Iterator[str]:
    """Say which columns do not cross the opaque data edges into a dataset, so that SPARQL can follow a trace's rule.

    Where all of a source's columns are covered but a few, the few are listed: the others may not be known yet.
    """
    by_source: defaultdict[str, list[Cover]] = defaultdict(list)
    for source, target, kind, _, _, traits in edges:
        if traits.opaque and kind == DATA and target == iri:
            by_source[source] += traits.covers or ()
    for source, covers in by_source.items():
        named = {column for cover in covers for column in (*cover.certain, *cover.assumed, *(cover.read or ()))}
        sources = {column for column in named if dataset_iri(column) == source}
        covered = covered_by_all(covers, {*sources, source}, targets, False)  # `source` stands for its other columns
        yield from (current_quad(column, PG + "coveredFrom", f"<{source}>") for column in covered & targets)
        if source in covered:
            yield current_quad(source, PG + "coveredInto", f"<{iri}>")
            yield from (current_quad(column, PG + "uncoveredInto", f"<{iri}>") for column in sources - covered)
        else:
            yield from (current_quad(column, PG + "coveredInto", f"<{iri}>") for column in sources & covered)

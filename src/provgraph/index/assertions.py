"""What a file's revision, or any other event, puts into the current graph."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from provgraph.index.canonical_names import Identities, Named
from provgraph.index.coverage import Coverage
from provgraph.index.merge_edges import MergedEdges
from provgraph.index.rows import CONNECTED, MANUAL, PARSED, Mention, PackedEdge, Writing
from provgraph.model.lineage import Reading
from provgraph.model.names import Dataset, Name, is_fact
from provgraph.records.terms import object_iri

AssertionKey = tuple[str, str]  # a job's IRI, and what tells its claims apart
_BY_HAND = ("manual", "link", "sheet", "term")


@dataclass(frozen=True, slots=True)
class Assertion:
    """Lineage that holds until another claim of the same key replaces it."""

    job_name: str  # without one, the current graph gets no job
    reading: Reading
    symlinks: tuple[tuple[Dataset, Dataset], ...] = ()  # two names of one dataset; one of type "table" is shown
    hidden: tuple[Name, ...] = ()  # dropped datasets, which no job's lineage shows
    run_states: tuple[tuple[Name, str], ...] = ()  # the outputs whose lineage comes from a run that did not succeed
    job_namespace: str | None = None  # of an OpenLineage job


class Said(NamedTuple):
    """A claim in the form of the index."""

    job_name: str
    mentions: list[Mention]
    writings: dict[str, Writing]  # by dataset
    reads: list[str]
    writes: list[str]


def said(job: str, key: str, claim: Assertion, reader: str | None = None) -> Said:
    """Under the names as they were written. Only a file's revision has a `reader`."""
    reading = claim.reading
    by_hand = reader in _BY_HAND or any(process.basis == "manual" for process in reading.processes)
    rank = MANUAL if by_hand else CONNECTED if reader is None else PARSED
    writings = _writings(job, key, claim)
    for dataset, state in claim.run_states:
        if object_iri(dataset) in writings:
            writings[object_iri(dataset)]["run_state"] = state
    if claim.job_namespace is not None:
        for writing in writings.values():
            writing["job_namespace"] = claim.job_namespace
    reads, writes = ([str(object_iri(name)) for name in names] for names in (reading.inputs(), reading.outputs()))
    return Said(claim.job_name, list(_mentions(job, key, claim, rank)), writings, reads, writes)


def identities(job: str, key: str, claim: Assertion) -> Identities | None:
    def named(dataset: Dataset) -> Named:
        return dataset.name.namespace, dataset.name.dataset, dataset.parts, dataset.type

    symlinks = [(named(first), named(second)) for first, second in claim.symlinks]
    hidden = [(name.namespace, name.dataset) for name in claim.hidden]
    return Identities(job=job, claim=key, symlinks=symlinks, hidden=[*hidden]) if symlinks or hidden else None


def _real_datasets(claim: Assertion) -> list[Dataset]:
    """Readers also pass facts from file to file as definitions, such as a routine's signature. Those are no objects."""
    reading = claim.reading
    facts = {definition.dataset for definition in reading.definitions if not definition.dataset.dataset[0]}
    if facts:
        facts -= {*reading.inputs(), *reading.outputs()}
        facts -= {name.whole() for process in reading.processes for step in process.steps for name in step.reads}
    found = {one.name: one for one in reading.datasets if one.name not in facts or one.type == "file"}
    found = {name: dataset for name, dataset in found.items() if not is_fact(name)}
    for dataset in (dataset for pair in claim.symlinks for dataset in pair):
        found.setdefault(dataset.name, dataset)
    return list(found.values())


def _mentions(job: str, key: str, claim: Assertion, rank: int) -> Iterator[Mention]:
    references: defaultdict[Name, dict[tuple[str, int, str], None]] = defaultdict(dict)
    for process in claim.reading.processes:
        referrer = "" if process.targets else f"{process.operation} {process.routine}".strip()
        for column, line in process.references:
            references[column.whole()][object_iri(column), line, referrer] = None
    for dataset in _real_datasets(claim):
        name = dataset.name
        columns = {str(object_iri(name.child(column.key))): column for column in dataset.columns}
        mention = Mention(
            job=job,
            claim=key,
            rank=rank,
            namespace=name.namespace,
            key=list(name.dataset),
            parts=list(dataset.parts),
            path="".join(name.dataset[2:]) if dataset.type == "result" else None,
            type=dataset.type,
            aliases=list(dataset.written) if dataset.type in ("entity", "file") else [],
            columns={iri: column.name for iri, column in columns.items()},
            keys={iri: column.key for iri, column in columns.items() if column.key != column.name.lower()},
            descriptions={object_iri(name.child(key) if key else name): text for key, text in dataset.descriptions},
            references=[(iri, line) for iri, line, _ in references[name]],
        )
        if any(referrers := [referrer for _, _, referrer in references[name]]):
            mention["referrers"] = referrers
        if tags := _by_iri(dataset, dataset.tags):
            mention["tags"] = tags
        if owners := _by_iri(dataset, dataset.owners):
            mention["owners"] = owners
        yield mention


def _by_iri(dataset: Dataset, pairs: tuple[tuple[str, str], ...]) -> dict[str, list[str]]:
    name = dataset.name
    return {object_iri(name.child(key) if key else name): texts for key, texts in dataset.by_key(pairs).items()}


def _writings(job: str, claim_key: str, claim: Assertion) -> dict[str, Writing]:
    """One edge for each source, target, kind and pair of fields, however many statements of the job give it."""
    merged: defaultdict[Name, MergedEdges] = defaultdict(MergedEdges)
    for process in claim.reading.processes:
        coverage, steps = Coverage(process, claim.reading.processes if claim_key else ()), process.steps
        for link in process.links:
            source, target, kind, positions, opaque, *details, _ = link
            line = steps[positions[0]].line if positions else process.line
            known = opaque, process.basis, process.model_derived, line
            covers = [coverage.of(link)] if opaque else None
            edge = PackedEdge._make((object_iri(source), object_iri(target), kind, *known, (), *details, covers))
            merged[target.whole()].add(edge, [steps[position].text for position in positions])
    found = {
        str(object_iri(name)): Writing(
            job=job, claim=claim_key, job_name=claim.job_name, texts=list(own.texts), edges=list(own.edges.values())
        )
        for name, own in merged.items()
    }
    return dict(sorted(found.items()))

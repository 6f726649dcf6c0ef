"""What a file's revision, or any other event, puts into the current graph."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from provgraph.lineage.index import CONNECTED, MANUAL, PARSED, Mention, Writing
from provgraph.lineage.naming import Identities, Named
from provgraph.model.names import Dataset, Name
from provgraph.model.revisions import Reading, stands_apart
from provgraph.records.terms import object_iri

ClaimKey = tuple[str, str]  # a job's IRI, and what tells its claims apart
_BY_HAND = ("manual", "link", "sheet", "term")


@dataclass(frozen=True, slots=True)
class Claim:
    """Lineage that holds until another claim of the same key replaces it."""

    job_name: str  # without one, the current graph gets no job
    reading: Reading
    symlinks: tuple[tuple[Dataset, Dataset], ...] = ()  # two names of one dataset; one of type "table" is shown
    hidden: tuple[Name, ...] = ()  # dropped datasets, which no job's lineage shows
    run_states: tuple[tuple[Name, str], ...] = ()  # the outputs whose lineage comes from a run that did not succeed


class Said(NamedTuple):
    """A claim in the form of the index."""

    job_name: str
    mentions: list[Mention]
    writings: dict[str, Writing]  # by dataset
    reads: list[str]
    writes: list[str]


def said(job: str, key: str, claim: Claim, reader: str | None = None) -> Said:
    """Under the names as they were written. Only a file's revision has a `reader`."""
    reading = claim.reading
    by_hand = reader in _BY_HAND or any(process.basis == "manual" for process in reading.processes)
    rank = MANUAL if by_hand else CONNECTED if reader is None else PARSED
    writings = _writings(job, key, claim)
    for dataset, state in claim.run_states:
        if object_iri(dataset) in writings:
            writings[object_iri(dataset)]["run_state"] = state
    reads, writes = ([str(object_iri(name)) for name in names] for names in (reading.inputs(), reading.outputs()))
    return Said(claim.job_name, list(_mentions(job, key, claim, rank)), writings, reads, writes)


def identities(job: str, key: str, claim: Claim) -> Identities | None:
    def named(dataset: Dataset) -> Named:
        return dataset.name.namespace, dataset.name.dataset, dataset.parts, dataset.type

    symlinks = [(named(first), named(second)) for first, second in claim.symlinks]
    hidden = [(name.namespace, name.dataset) for name in claim.hidden]
    return Identities(job=job, claim=key, symlinks=symlinks, hidden=[*hidden]) if symlinks or hidden else None


def _real_datasets(claim: Claim) -> list[Dataset]:
    """Readers also pass facts from file to file as definitions, such as a routine's signature. Those are no objects."""
    reading = claim.reading
    facts = {definition.dataset for definition in reading.definitions if not definition.dataset.dataset[0]}
    if facts:
        facts -= {*reading.inputs(), *reading.outputs()}
        facts -= {name.whole() for process in reading.processes for step in process.steps for name in step.reads}
    found = {one.name: one for one in reading.datasets if one.name not in facts or one.type == "file"}
    for dataset in (dataset for pair in claim.symlinks for dataset in pair):
        found.setdefault(dataset.name, dataset)
    return list(found.values())


def _mentions(job: str, key: str, claim: Claim, rank: int) -> Iterator[Mention]:
    references: defaultdict[Name, dict[tuple[str, int], None]] = defaultdict(dict)
    for process in claim.reading.processes:
        for column, line in process.references:
            references[column.whole()][object_iri(column), line] = None
    for dataset in _real_datasets(claim):
        name = dataset.name
        columns = {str(object_iri(name.child(column.key))): column for column in dataset.columns}
        yield Mention(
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
            references=list(references[name]),
        )


def _writings(job: str, claim_key: str, claim: Claim) -> dict[str, Writing]:
    """One edge for each source, target and kind, however many statements of the job give it."""
    merged: dict[tuple[Name, Name, str, str, bool], tuple[bool, bool, int, dict[str, None]]] = {}
    effects: dict[tuple[Name, Name, str, str, bool], str] = {}
    for process in claim.reading.processes:
        for source, target, kind, steps, opaque, effect, *_ in process.links:
            key = (source, target, kind, process.basis, stands_apart(process.basis, opaque))
            effects[key] = effect if effects.get(key, effect) == effect else ""  # it must hold for every statement
            line = process.steps[steps[0]].line if steps else process.line
            known_opaque, by_model, line, texts = merged.get(key) or (False, True, line, {})
            texts.update((process.steps[step].text, None) for step in steps)
            merged[key] = (opaque or known_opaque, by_model and process.model_derived, line, texts)
    found: dict[str, Writing] = {}
    places: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for key, (opaque, by_model, line, texts) in merged.items():
        source, target, kind, basis, _ = key
        dataset: str = object_iri(target.whole())
        if dataset not in found:
            found[dataset] = Writing(job=job, claim=claim_key, job_name=claim.job_name, texts=[], edges=[])
        numbers = [places[dataset].setdefault(text, len(places[dataset])) for text in texts]
        edge = (
            object_iri(source),
            object_iri(target),
            kind,
            opaque,
            basis,
            by_model,
            line,
            numbers,
            effects[key],
        )
        found[dataset]["edges"].append(edge)
    for dataset, writing in found.items():
        writing["texts"] = list(places[dataset])
    return dict(sorted(found.items()))

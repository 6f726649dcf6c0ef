"""The tables `process_list` and `process`: the statements of each large file, so that one can be read without the rest.

Only the revision in force is kept. A process is stored with its lines counted from its first, so an edit rewrites only
the statements that it changes. Small files and earlier revisions are read from their records.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any, NamedTuple

from provgraph.index.schema import ANY_TEXT, insert, listed, select, to_json
from provgraph.model.lineage import Problem, Process, ProcessEdge, ProcessStep, Reading, Reference, Revision, frozen
from provgraph.model.moved import moved
from provgraph.model.names import Name
from provgraph.records.terms import object_iri
from provgraph.storage.database import Database

LARGE_FROM = 1000  # steps and edges. A record with fewer is decoded in a few hundredths of a second


class ProcessEntry(NamedTuple):
    """Where a process is, and what it writes. Datasets are given by the IRIs of their written names."""

    key: str
    line: int
    targets: list[str]


class ProcessList(NamedTuple):
    """A revision's processes in their order, and the line and message of each report of missing metadata."""

    entries: list[ProcessEntry]
    missing: list[tuple[int, str]]


def missing_metadata(problems: Iterable[Problem]) -> list[tuple[int, str]]:
    return [(problem.line, problem.message) for problem in problems if problem.status == "missing-metadata"]


def entry_of(key: str, process: Process) -> ProcessEntry:
    return ProcessEntry(key, process.line, [str(object_iri(target)) for target in process.targets])


def add_revisions(index: Database, revisions: Mapping[str, tuple[int, str, Revision]]) -> None:
    """Replace the rows of each job with those of its next revision, unless that could not be read at all."""
    usable = {job: (iri, revision.reading) for job, (_, iri, revision) in revisions.items() if revision.reading.usable}
    had_rows = {job for (job,) in select(index, "SELECT job FROM process_list WHERE 1 = 1", "job", usable)}
    for job, (iri, reading) in usable.items():
        if _is_large(reading) or job in had_rows:
            _replace_rows(index, job, iri, reading)


def _is_large(reading: Reading) -> bool:
    size = sum(len(process.steps) + len(process.edges) for process in reading.processes)
    return len(reading.processes) > 1 and size >= LARGE_FROM


def _replace_rows(index: Database, job: str, iri: str, reading: Reading) -> None:
    entries, bodies = [], {}
    for process in reading.processes if _is_large(reading) else ():
        body = to_json(moved(process, -process.line))
        entries.append(entry_of(sha256(body.encode()).hexdigest()[:32], process))
        bodies[entries[-1].key] = body
    stored = {key for (key,) in index.rows("SELECT key FROM process WHERE job = ?", job)}
    index.rows(f"DELETE FROM process WHERE job = ? AND key {ANY_TEXT}", job, listed(stored - bodies.keys()))
    insert(index, "process", ((job, key, body) for key, body in bodies.items() if key not in stored))
    index.rows("DELETE FROM process_list WHERE job = ?", job)
    if entries:
        insert(index, "process_list", [(job, iri, to_json(entries), to_json(missing_metadata(reading.problems)))])


def process_list(index: Database, job: str, revision: str) -> ProcessList | None:
    """Return the list of a revision's processes, or None if the index does not hold them."""
    rows = index.rows("SELECT entries, missing FROM process_list WHERE job = ? AND revision = ?", job, revision)
    if not rows:
        return None
    entries, missing = map(json.loads, rows[0])
    return ProcessList(list(map(ProcessEntry._make, entries)), [(line, message) for line, message in missing])


def processes_at(index: Database, job: str, entries: list[ProcessEntry]) -> list[Process]:
    """Return the processes that some entries of a job's list stand for."""
    query = f"SELECT key, body FROM process WHERE job = ? AND key {ANY_TEXT}"
    bodies = dict(index.rows(query, job, listed({entry.key for entry in entries})))
    return [moved(_process(*json.loads(bodies[entry.key])), entry.line) for entry in entries]


def written_names(index: Database, dataset: str) -> defaultdict[str, set[str]]:
    """Return the IRIs of the names under which each job knows a dataset, and so lists its processes."""
    names = defaultdict(set)
    query = "SELECT job, written_dataset FROM dataset_use WHERE dataset = ? AND until IS NULL"
    for job, written in index.rows(query, dataset):
        names[job].add(written)
    return names


def renamed_iris(index: Database, job: str, written: Iterable[str]) -> dict[str, str]:
    """Return the canonical IRIs of some of a job's datasets and of their columns, where they are not as written."""
    query = "SELECT renamed FROM dataset_use WHERE job = ? AND until IS NULL AND hidden = 0 AND renamed IS NOT NULL"
    uses = (json.loads(use) for (use,) in index.rows(f"{query} AND written_dataset {ANY_TEXT}", job, listed(written)))
    return {old: new for use in uses if "origin" in use for old, new in use["origin"]["iris"].items()}


def _process(operation: str, line: int, targets: Any, steps: Any, edges: Any, references: Any, *rest: Any) -> Process:
    return Process(
        operation,
        line,
        _names(targets),
        tuple(_step(*step) for step in steps),
        tuple(ProcessEdge(_name(*source), _name(*target), *map(frozen, more)) for source, target, *more in edges),
        tuple(Reference(_name(*column), at) for column, at in references),
        *map(frozen, rest),
    )


def _step(role: str, text: str, line: int, scope: str, name: str, reads: Any, after: Any, writes: Any) -> ProcessStep:
    return ProcessStep(role, text, line, scope, name, _names(reads), tuple(after), _names(writes))


def _names(names: Any) -> tuple[Name, ...]:
    return tuple([_name(*name) for name in names])


def _name(namespace: str, dataset: list[str], column: str | None) -> Name:
    return Name(namespace, tuple(dataset), column)

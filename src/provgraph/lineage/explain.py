"""The processes that write an object, opened into their expressions and conditions."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from math import inf

from provgraph.index.coverage import Coverage
from provgraph.index.jobs import job_states, manual_jobs
from provgraph.index.uses import dataset_uses, job_datasets, writers_of
from provgraph.lineage.documents.history import explain_document
from provgraph.lineage.manual_links import revision_in_force
from provgraph.lineage.objects import Objects
from provgraph.model import lineage
from provgraph.model.field_paths import overlaps, with_field
from provgraph.model.lineage import DATA
from provgraph.model.names import Name
from provgraph.model.results import ExplainedStep, Explanation, Process
from provgraph.records.documents.names import is_versioned
from provgraph.records.terms import dataset_iri, object_iri
from provgraph.storage.store import Snapshot

_DRAWN = ("MAPPING", "DATA FLOW", "TRANSFORMATION", "PIPELINE")  # listed from source to target, whatever their lines


def explain(snapshot: Snapshot, objects: Objects, iri: str, field: str = "") -> Explanation:
    if is_versioned(iri):
        return explain_document(snapshot, objects, iri)
    index, dataset = snapshot.index, dataset_iri(iri)
    jobs = writers_of(index, dataset)
    named = {other for datasets in job_datasets(index, jobs).values() for other in datasets.named}
    objects.fetch(named)
    renamed: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for _, mention in dataset_uses(index, named):
        renamed[mention["job"]] |= mention["origin"]["iris"] if "origin" in mention else {}
    states = job_states(index, jobs)
    typed_in = manual_jobs(index, jobs.items())
    processes = []
    for name, job in sorted((name, job) for job, name in jobs.items()):
        current = partial(_current, renamed[job])
        in_file = job in states
        located = in_file and job not in typed_in
        reading = revision_in_force(snapshot, states[job]).reading if in_file else _reported(snapshot, job)
        for process in reading.processes:
            if dataset not in map(current, process.targets):
                continue
            steps = _steps(process, iri, objects, current)
            links = [link for link in process.links if iri in (current(link.target), current(link.target.whole()))]
            own = [link for link in links if overlaps(link.target_field, field)]
            if links and not own:  # it writes other fields
                continue
            if steps or own or iri == dataset or any(current(column) == iri for column, _ in process.references):
                file, line = (name, process.line) if located else (None, None)
                steps = steps if located else [replace(step, line=None) for step in steps]
                assumed = _arrows((link for link in own if link.assumed), objects, current)
                described = Process(
                    *(name, file, line, process.operation, process.basis, steps, process.routine or None),
                    fields=_arrows((link for link in own if link.source_field or link.target_field), objects, current),
                    assumed=assumed,
                    assumptions=_assumptions(reading, process) if assumed else [],
                )
                processes.append(described)
    return Explanation(objects[iri].name, processes)


def _arrows(links: Iterable[lineage.ProcessEdge], objects: Objects, current: Callable[[Name], str]) -> list[str]:
    def named(name: Name, field: str) -> str:
        return with_field(objects[current(name)].name, field)

    shown = (link for link in links if objects.has(current(link.source)) and objects.has(current(link.target)))
    return [
        f"{named(link.source, link.source_field)} -> {named(link.target, link.target_field)}"
        + f" ({link.kind})" * (link.kind != DATA)
        for link in shown
    ]


def _assumptions(reading: lineage.Reading, process: lineage.Process) -> list[str]:
    """Return what the file's report says is missing for this statement, or else for any."""
    end = min((other.line for other in reading.processes if other.line > process.line), default=inf)
    missing = [problem for problem in reading.problems if problem.status == "missing-metadata"]
    own = [problem for problem in missing if process.line <= problem.line < end]
    return list(dict.fromkeys(problem.message for problem in own or missing))


def _current(renamed: Mapping[str, str], name: Name) -> str:
    return renamed.get(object_iri(name), object_iri(name))


def _reported(snapshot: Snapshot, job: str) -> lineage.Reading:
    from provgraph.index.openlineage.lineage import processes_of

    return lineage.Reading("success", processes=tuple(processes_of(snapshot.index, job)))


def _steps(process: lineage.Process, iri: str, objects: Objects, current: Callable[[Name], str]) -> list[ExplainedStep]:
    dataset = dataset_iri(iri)
    opaque = [link for link in process.links if link.opaque and link.kind == DATA and current(link.target) == dataset]
    own = {object_iri(link.target) for link in process.links if current(link.target) == iri}
    covers = map(Coverage(process).of, opaque)
    covered = iri != dataset and all(own.intersection(cover.certain + cover.assumed) for cover in covers)

    def is_unplaced(step: lineage.ProcessStep) -> bool:
        """A step that writes the dataset is a value whose column is not known, or else a condition."""
        return bool(opaque) and step.role == "expression"

    def gives_value(step: lineage.ProcessStep, name: Name) -> bool:
        target = current(name)
        if target == dataset:
            return is_unplaced(step) and not covered
        return target == iri or dataset_iri(target) == iri

    values = _behind(process, gives_value)
    rows = _behind(process, lambda step, name: current(name) == dataset and not is_unplaced(step))
    return [
        ExplainedStep(
            step.role,
            decides,
            step.text,
            step.name or None,
            step.scope or None,
            step.line,
            [objects[read].name for read in dict.fromkeys(map(current, step.reads)) if objects.has(read)],
        )
        for decides, positions in (("value", values), ("rows", rows - values))
        for step in _in_order(process, positions)
    ]


def _in_order(process: lineage.Process, positions: set[int]) -> list[lineage.ProcessStep]:
    steps = [process.steps[position] for position in sorted(positions)]
    return steps if process.operation in _DRAWN else sorted(steps, key=lambda step: step.line)


def _behind(process: lineage.Process, writes: Callable[[lineage.ProcessStep, Name], bool]) -> set[int]:
    pending = [
        position for position, step in enumerate(process.steps) if any(writes(step, target) for target in step.writes)
    ]
    found = set(pending)
    while pending:
        new = set(process.steps[pending.pop()].after) - found
        found |= new
        pending += new
    return found

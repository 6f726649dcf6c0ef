"""The processes that write an object, opened into their expressions and conditions."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from provgraph.lineage import index
from provgraph.lineage.documents.history import explain_document
from provgraph.lineage.objects import Objects
from provgraph.lineage.templates import run
from provgraph.model import revisions
from provgraph.model.answers import Explanation, Process, Step
from provgraph.model.errors import StoreError
from provgraph.model.names import Name
from provgraph.model.revisions import DATA
from provgraph.records.provxml import read_xml
from provgraph.records.revisions import revision_from
from provgraph.records.runs.names import is_versioned
from provgraph.records.terms import dataset_iri, object_iri
from provgraph.storage.store import Snapshot

_DRAWN = ("MAPPING", "DATA FLOW", "TRANSFORMATION", "PIPELINE")  # listed from source to target, whatever their lines


def explain(snapshot: Snapshot, objects: Objects, iri: str) -> Explanation:
    if is_versioned(iri):
        return explain_document(snapshot, objects, iri)
    graphs, dataset = snapshot.graphs, dataset_iri(iri)
    jobs = [job for _, job in run(graphs, "index/writers", "dataset", [dataset])]
    heads = [(job, json.loads(packed)) for job, packed in index.entries(graphs, "claim", jobs)]
    named = {one for _, head in heads for one in head["datasets"]}
    objects.fetch(named)
    renamed: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for _, mention in index.mentions(graphs, named):
        renamed[mention["job"]] |= mention["origin"]["iris"] if "origin" in mention else {}
    states = index.job_states(graphs, jobs)
    processes = []
    for name, job in sorted({(head["job_name"], job) for job, head in heads}):
        current = partial(_current, renamed[job])
        in_file = job in states
        located = in_file and index.has_lines(name)
        for process in _revised(snapshot, states[job]) if in_file else _reported(snapshot, job):
            if dataset in map(current, process.targets):
                steps = _steps(process, iri, objects, current)
                if steps or iri == dataset or any(current(column) == iri for column, _ in process.references):
                    file, line = (name, process.line) if located else (None, None)
                    steps = steps if located else [replace(step, line=None) for step in steps]
                    processes.append(
                        Process(name, file, line, process.operation, process.basis, steps, process.routine or None)
                    )
    return Explanation(objects[iri].name, processes)


def _current(renamed: Mapping[str, str], name: Name) -> str:
    return renamed.get(object_iri(name), object_iri(name))


def _reported(snapshot: Snapshot, job: str) -> Sequence[revisions.Process]:
    from provgraph.lineage.events.deriving import processes_of

    return processes_of(snapshot.graphs, job)


def _revised(snapshot: Snapshot, state: index.JobState) -> Sequence[revisions.Process]:
    entry = snapshot.log.entry(snapshot.space, state.revision)
    if entry is None:
        raise StoreError(f"The record {state.revision} is missing from the log. Try `provgraph rebuild`.")
    return revision_from(read_xml(entry.xml)).reading.processes


def _steps(process: revisions.Process, iri: str, objects: Objects, current: Callable[[Name], str]) -> list[Step]:
    dataset = dataset_iri(iri)
    opaque = any(link.opaque and link.kind == DATA and current(link.target) == dataset for link in process.links)

    def gives_value(step: revisions.Step, name: Name) -> bool:
        target = current(name)
        if target == dataset:  # a value whose column is not known, or else a condition
            return opaque and step.role == "expression"
        return target == iri or dataset_iri(target) == iri

    values = _behind(process, gives_value)
    rows = _behind(process, lambda step, name: current(name) == dataset and not gives_value(step, name))
    return [
        Step(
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


def _in_order(process: revisions.Process, positions: set[int]) -> list[revisions.Step]:
    steps = [process.steps[position] for position in sorted(positions)]
    return steps if process.operation in _DRAWN else sorted(steps, key=lambda step: step.line)


def _behind(process: revisions.Process, writes: Callable[[revisions.Step, Name], bool]) -> set[int]:
    pending = [
        position for position, step in enumerate(process.steps) if any(writes(step, target) for target in step.writes)
    ]
    found = set(pending)
    while pending:
        new = set(process.steps[pending.pop()].after) - found
        found |= new
        pending += new
    return found

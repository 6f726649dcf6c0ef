"""The processes that write an object, opened into their expressions and conditions."""

from collections.abc import Callable

from provgraph.lineage import index
from provgraph.lineage.documents.history import explain_document
from provgraph.lineage.objects import Objects
from provgraph.lineage.templates import run
from provgraph.model import revisions
from provgraph.model.answers import Explanation, Process, Step
from provgraph.model.errors import StoreError
from provgraph.model.revisions import DATA
from provgraph.records.provxml import read_xml
from provgraph.records.revisions import revision_from
from provgraph.records.runs.names import is_versioned
from provgraph.records.terms import dataset_iri, object_iri
from provgraph.storage.store import Snapshot


def explain(snapshot: Snapshot, objects: Objects, iri: str) -> Explanation:
    if is_versioned(iri):
        return explain_document(snapshot, objects, iri)
    dataset = dataset_iri(iri)
    jobs = [job for _, job in run(snapshot.graphs, "index/writers", "dataset", [dataset])]
    processes = []
    for state in sorted(index.job_states(snapshot.graphs, jobs).values(), key=lambda state: state.name):
        entry = snapshot.log.entry(snapshot.space, state.revision)
        if entry is None:
            raise StoreError(f"The record {state.revision} is missing from the log. Try `provgraph rebuild`.")
        reading = revision_from(read_xml(entry.xml)).reading
        objects.fetch(object_iri(one.name) for one in reading.datasets)
        for process in reading.processes:
            if any(object_iri(target) == dataset for target in process.targets):
                steps = _steps(process, iri, objects)
                if steps or iri == dataset or any(object_iri(column) == iri for column, _ in process.references):
                    processes.append(
                        Process(
                            state.name,
                            state.name,
                            process.line,
                            process.operation,
                            process.basis,
                            steps,
                            process.routine or None,
                        )
                    )
    return Explanation(objects[iri].name, processes)


def _steps(process: revisions.Process, iri: str, objects: Objects) -> list[Step]:
    dataset = dataset_iri(iri)
    opaque = any(link.opaque and link.kind == DATA and object_iri(link.target) == dataset for link in process.links)

    def gives_value(step: revisions.Step, target: str) -> bool:
        if target == dataset:  # a value whose column is not known, or else a condition
            return opaque and step.role == "expression"
        return target == iri or dataset_iri(target) == iri

    values = _behind(process, gives_value)
    rows = _behind(process, lambda step, target: target == dataset and not gives_value(step, target))
    return [
        Step(
            step.role,
            decides,
            step.text,
            step.name or None,
            step.scope or None,
            step.line,
            [objects[object_iri(name)].name for name in step.reads],
        )
        for decides, positions in (("value", values), ("rows", rows - values))
        for step in sorted((process.steps[position] for position in sorted(positions)), key=lambda step: step.line)
    ]


def _behind(process: revisions.Process, writes: Callable[[revisions.Step, str], bool]) -> set[int]:
    pending = [
        position
        for position, step in enumerate(process.steps)
        if any(writes(step, object_iri(target)) for target in step.writes)
    ]
    found = set(pending)
    while pending:
        new = set(process.steps[pending.pop()].after) - found
        found |= new
        pending += new
    return found

"""Chooses, for each job and output, the run that current lineage comes from.

A run's time is its ending, or else its last START or RUNNING, and ties break by the run's id. A run inherits no `sql`
or `columnLineage` from an earlier one. A run dated more than a day ahead gives way to the job's next successful run,
whatever the date of that.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from provgraph.index.openlineage.states import EventJobState, RunState, fact, ranked_time, status
from provgraph.index.openlineage.tables import EventTables, dataset_key
from provgraph.model.events import EventShape

NO_OUTPUT = ""  # the output of a run that has SQL, and names none


def shapes_of(tables: EventTables, run: RunState) -> list[tuple[str, EventShape]]:
    """Return a run's event shapes with their stamps, oldest first."""
    return [
        (stamp, tables.shape(shape)) for stamp, shape in sorted((stamp, key) for key, stamp in run["shapes"].items())
    ]


def is_endless(job: EventJobState, shapes: list[tuple[str, EventShape]]) -> bool:
    """Return whether a run is of a streaming job or a service. The run's own `jobType` overrides the job's latest."""
    job_types = (shape.facts["jobType"] for _, shape in reversed(shapes) if "jobType" in shape.facts)
    return bool(next(job_types, fact(job["facts"], "jobType")))


def choose_current_runs(
    tables: EventTables, iri: str, job: EventJobState, changed: list[RunState], from_scratch: bool
) -> None:
    """Update the winning run of each of a job's outputs.

    Older runs are read only if a winner's rank falls, as when a streaming run fails.
    """
    outputs: dict[str, list[str]] = {}
    ranks = {run["id"]: dict(_ranks(tables, job, run, outputs)) for run in changed}
    runs = job["runs"] | {run["id"]: run for run in changed}
    if from_scratch or any(
        rank[-1] in ranks and ranks[rank[-1]].get(output, []) < rank for output, rank in job["winners"].items()
    ):
        runs = {run["id"]: run for run in _all_runs(tables, iri)}
        ranks = {run["id"]: dict(_ranks(tables, job, run, outputs)) for run in runs.values()}
        job["winners"] = {}
    winners = job["winners"]
    for run_ranks in ranks.values():
        winners |= {output: rank for output, rank in run_ranks.items() if rank > winners.get(output, [])}
    job["runs"] = {rank[-1]: runs[rank[-1]] for rank in winners.values()}


def _all_runs(tables: EventTables, job: str) -> Iterable[RunState]:
    tables.runs.fetch(keys := tables.members.of(job))
    runs = [tables.runs.values[key] for key in keys]
    tables.fetch_shapes(shape for run in runs for shape in run["shapes"])
    return runs


def _ranks(
    tables: EventTables, job: EventJobState, run: RunState, outputs: dict[str, list[str]]
) -> Iterator[tuple[str, list[Any]]]:
    """Yield a run's rank for each of its outputs. A successful run wins, then the later one, then the greater id."""
    shapes, state = shapes_of(tables, run), status(run)
    rank = [state == "complete" or (state == "running" and is_endless(job, shapes)), ranked_time(run), run["id"]]
    for _, shape in shapes:
        if shape.id not in outputs:
            # A table that is only altered keeps its lineage.
            written = (
                dataset.ref for dataset in shape.outputs if dataset.change != "ALTER" or shape.inputs or dataset.flows
            )
            outputs[shape.id] = [dataset_key(ref) for ref in (*written, *(shape.entries or ()))]
        yield from ((output, rank) for output in outputs[shape.id])
    if any(shape.query for _, shape in shapes) and not any(shape.outputs or shape.entries for _, shape in shapes):
        yield NO_OUTPUT, rank

"""Runs a task, and removes one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from hashlib import file_digest, sha256
from pathlib import Path

from provgraph.index.settings import declaration_records
from provgraph.ingest.discover import Entry, EventFile
from provgraph.ingest.load import Selection, Settled, check, ingested, reported, settle, without_own_exports
from provgraph.ingest.plan import Progress, quietly
from provgraph.ingest.retire import retirements
from provgraph.ingest.stored_files import Stored
from provgraph.ingest.tasks import definitions, run_history, variables
from provgraph.ingest.tasks.harvest_counts import harvest_counts
from provgraph.ingest.tasks.select_files import chosen, jobs_of, reason
from provgraph.ingest.tasks.sources import entries_of
from provgraph.lineage.tasks import TASK, find_task, tasks_in
from provgraph.model.allocating import rarer_collections
from provgraph.model.errors import ProvgraphError, require_choice
from provgraph.model.lineage import RETIRED
from provgraph.model.load_report import FINE, STORED, FileReport, LoadReport
from provgraph.model.tasks import IMPORT_MODES, Task, TaskReport, TaskRun
from provgraph.records.events import timestamp
from provgraph.storage.store import Store


@rarer_collections()
def run_task(
    store: Store,
    name: str,
    progress: Progress,
    mode: str | None = None,
    source: Path | None = None,
    workers: int | None = None,
) -> TaskReport:
    """`mode` may also be `failed`. `source` stands in for the task's own. One that is not there is reported."""
    with store.reading() as snapshot:
        task = variables.task_to_run(snapshot, name)
        settings, known = definitions.settings_of(task), run_history.known_event_files(snapshot.index, name)
    require_choice("mode", mode := mode or task.mode, (*IMPORT_MODES, "failed"))
    check(settings, workers)
    run, folder = run_history.start_run(store, name, mode), store.root()
    try:
        entries = entries_of(replace(task, source=str(source)) if source else task, settings, folder, progress)
    except ProvgraphError as error:
        run = replace(run, status="failed", ended=timestamp(), error=f"{error} Nothing was changed or retired.")
        run_history.end_run(store, run)
        return TaskReport(**asdict(run))
    entries = without_own_exports(store, entries)
    if mode == "failed":
        entries = [one for one in entries if not isinstance(one, EventFile) or known.get(one.job) == ""]

    def select(stored: Stored) -> Selection:
        return chosen(task, entries, settings, stored, run.mode, folder)

    settled = settle(store, select, progress, workers, f"{name}#{run.number}")
    events, digests = _events(store, entries, known if mode == "incremental" else {}, progress)
    report = summary(run, task, settled, reported(settled, events))
    run_history.end_run(
        store, report, (known if mode == "failed" else {}) | digests if task.kind == "openlineage" else None
    )
    return report


def _events(
    store: Store, entries: Sequence[Entry], known: dict[str, str], progress: Progress
) -> tuple[dict[str, FileReport], dict[str, str]]:
    files = [one for one in entries if isinstance(one, EventFile)]
    digests = {one.job: _digest(one.content) for one in files}
    reports = {one.path: FileReport(one.path, "unchanged") for one in files}
    reports |= ingested(
        store, [one for one in files if not digests[one.job] or known.get(one.job) != digests[one.job]], progress
    )
    return reports, {one.job: digests[one.job] if reports[one.path].status in FINE else "" for one in files}


def _digest(content: Path | bytes) -> str:
    if isinstance(content, bytes):
        return sha256(content).hexdigest()
    try:
        with content.open("rb") as file:
            return file_digest(file, "sha256").hexdigest()
    except OSError:  # taking it in will say why
        return ""


def summary(run: TaskRun, task: Task, settled: Settled, report: LoadReport) -> TaskReport:
    plan, (entries, inputs, unparsed) = settled.plan, settled.selection
    parsed = plan.outcomes.keys() - unparsed.keys()
    causes = {job: reason(plan.stored, inputs[job]) if job in inputs else None for job in sorted(parsed)}
    own = report.files[: len(entries)]  # the rest belong to other tasks, whose runs will report them
    failed = [file.job or file.path for file in own if file.status not in FINE]
    kept = [
        file
        for file in own
        if file.status in STORED and not (task.forced_binding and file.status == "missing-metadata")
    ]
    ended = replace(
        run,
        status="success" if not failed else "partial" if kept else "failed",
        ended=timestamp(),
        counts=dict(Counter(file.status for file in own)),
        parsed=len(parsed),
        reread={job: why or "upstream" for job, why in causes.items() if why != "new" and run.mode == "incremental"},
        failed=failed,
        harvested=harvest_counts(task, plan) if task.kind == "database" else {},
    )
    return TaskReport(**asdict(ended), files=report.files)


def retire_tasks(store: Store, names: Sequence[str]) -> LoadReport:
    """Take away the lineage of some tasks. What used their definitions is read again."""

    def select(stored: Stored) -> Selection:
        jobs = [job for name in names for job in jobs_of(name, stored)]
        return Selection([FileReport(job, RETIRED, job=job) for job in jobs], {}, retirements(jobs, stored))

    return reported(settle(store, select, quietly, None), {})


def remove_task(store: Store, name: str) -> LoadReport:
    """Its lineage goes first, so that an interruption leaves none without a task."""
    with store.reading() as snapshot:
        find_task(tasks_in(snapshot.index), name)
    report = retire_tasks(store, [name])
    with store.writing() as snapshot:
        store.append(snapshot, declaration_records(snapshot.index, TASK, {name: None}), {})
    return report

"""Tries a task on a few of its files, and stores nothing."""

from collections.abc import Mapping, Sequence
from typing import Any

from provgraph.index import namespaces as mappings
from provgraph.index.revisions import revision_records
from provgraph.index.settings import declaration_records
from provgraph.ingest.discover import Entry, EventFile, Found, job_of
from provgraph.ingest.load import Selection, ingested, reported, settle
from provgraph.ingest.plan import Progress, survey
from provgraph.ingest.read_file import Input
from provgraph.ingest.stored_files import Stored
from provgraph.ingest.tasks import definitions, variables
from provgraph.ingest.tasks.select_files import chosen
from provgraph.ingest.tasks.sources import entries_of
from provgraph.lineage.tasks import find_task, tasks_in
from provgraph.model.errors import UsageError
from provgraph.model.load_report import FileReport
from provgraph.model.tasks import Task
from provgraph.storage.store import Store

_DEFINERS_PER_FILE = 20


def try_task(
    store: Store, scratch: Store, name: str, changes: Mapping[str, Any], size: int, progress: Progress
) -> tuple[list[FileReport], int]:
    """The reports of a sample, whose lineage goes into `scratch`, and the number of files that it is taken from."""
    if size < 1:
        raise UsageError(f"A sample must have at least 1 file, not {size}.")
    root = store.root()
    with (store if store.exists() else scratch).reading() as snapshot:
        if not changes.get("source"):
            find_task(tasks_in(snapshot.index), name)
        value = variables.true_values(snapshot).get(name, {})
        task = Task(name, **definitions.changed_task(name, value, changes, root))
    settings = definitions.settings_of(task)
    entries = [one for one in entries_of(task, settings, root, progress) if not _is_skipped(one)]
    count = min(size, len(entries))
    sample = [entries[n * len(entries) // count] for n in range(count)]  # spread out, to meet every folder's habits
    read = [*sample, *_definers(sample, entries)]

    def select(stored: Stored) -> Selection:
        return chosen(task, read, settings, stored, "trial", root)

    settled = settle(store, select, progress, None, keep=False)
    outcomes = settled.plan.outcomes
    readings = {job: (outcomes[job].reading, b"") for job in map(job_of, sample) if job in outcomes}
    with scratch.writing() as snapshot:
        namespaces = {name: dict(value) for name, value in settled.plan.stored.namespaces.items()}
        scratch.append(snapshot, declaration_records(snapshot.index, mappings.KIND, namespaces), {})
        scratch.append(snapshot, *revision_records(snapshot, readings, "trial"))
    events = ingested(scratch, [one for one in sample if isinstance(one, EventFile)], progress)
    return reported(settled, events).files[:count], len(entries)


def _is_skipped(entry: Entry) -> bool:
    return isinstance(entry, FileReport) and entry.status == "skipped"


def _definers(sample: Sequence[Entry], entries: Sequence[Entry]) -> list[Entry]:
    """Other files that seem to define what the sample uses. Without them it would only lack DDL."""
    surveys = {one.source.job: survey(Input(one.reader, one.source)) for one in entries if isinstance(one, Found)}
    jobs = {job_of(one) for one in sample}
    used = {name for job in jobs if job in surveys for name in surveys[job][1]}
    others = (one for one in entries if isinstance(one, Found) and one.source.job not in jobs)
    definers: list[Entry] = [one for one in others if not used.isdisjoint(surveys[one.source.job][0])]
    return definers[: _DEFINERS_PER_FILE * len(sample)]

"""Imports a working folder in place of the one that a space was read from. It is meant for a throw-away copy."""

from pathlib import Path

from provgraph.model.errors import ProvgraphError
from provgraph.model.reports import FileReport, LoadReport
from provgraph.model.revisions import RETIRED, Settings
from provgraph.readers.registry import readers
from provgraph.spaces.discovery import EventFile, Found, discover_under
from provgraph.spaces.loading import Selection, check, defaulted, job_of, reported, settle, unread
from provgraph.spaces.outcomes import Input
from provgraph.spaces.planning import quietly
from provgraph.spaces.retiring import retirements
from provgraph.spaces.stored import Stored
from provgraph.spaces.tasks.choosing import gone
from provgraph.spaces.tasks.running import run_task
from provgraph.storage.store import Store


def as_task(store: Store, folder: Path, task: str) -> LoadReport:
    """Run a task with the folder as its source."""
    run = run_task(store, task, quietly, "incremental", source=folder.absolute())
    if run.error:
        raise ProvgraphError(run.error)
    return LoadReport(run.files)


def as_loaded(store: Store, folder: Path, prefix: str, settings: Settings) -> LoadReport:
    """Load the folder as if its path from the root were `prefix`, and retire the stored files that it lacks.

    A stored file keeps its settings, and a new one gets those given. Files of events are left out.
    """
    check(settings, None)
    prefix = "" if prefix == "." else prefix.removesuffix("/")

    def select(stored: Stored) -> Selection:
        states = (stored.live(job) for job in stored.jobs() if not prefix or f"{job}/".startswith(f"{prefix}/"))
        under = (one for one in states if one and one.task is None and one.reader in readers())
        known = {one.name: one.settings for one in under if prefix or not one.name.startswith(("/", "../"))}
        found = discover_under(folder, prefix, settings, lambda _: True, known)
        if not any(isinstance(entry, Found) for entry in found):
            raise ProvgraphError(f"{folder} is not there, or has no file that provgraph reads.")
        entries = [
            one if job_of(one) in known else defaulted(one, stored) for one in found if not isinstance(one, EventFile)
        ]
        files = {one.source.job: Input(one.reader, one.source) for one in entries if isinstance(one, Found)}
        missing, listed = gone(known, entries), {job_of(entry) for entry in entries}
        return Selection(
            [*entries, *(FileReport(job, RETIRED, job=job) for job in missing if job not in listed)],
            {job: given for job, given in files.items() if not stored.is_settled(job, given)},
            unread(entries, stored, settings) | retirements(missing, stored),
        )

    return reported(settle(store, select, quietly, None), {})

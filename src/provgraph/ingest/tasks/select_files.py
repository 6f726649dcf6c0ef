"""Compares a task's source with what is stored: what to read, what to leave, and what to retire."""

from collections.abc import Collection, Sequence
from pathlib import Path

from provgraph.index.jobs import JobState
from provgraph.ingest.discover import Entry, Found, job_of
from provgraph.ingest.load import Selection, defaulted, unread
from provgraph.ingest.projects import job_name
from provgraph.ingest.read_file import Input
from provgraph.ingest.retire import gone, retired, vetted
from provgraph.ingest.stored_files import Stored, difference
from provgraph.model.lineage import Problem, Settings
from provgraph.model.load_report import FileReport
from provgraph.model.tasks import Task


def chosen(task: Task, found: Sequence[Entry], settings: Settings, stored: Stored, mode: str, root: Path) -> Selection:
    """`mode` is full, incremental, failed or trial. Only the first two retire anything."""
    loaded = _loaded_by_hand(task, stored, root)
    entries = [_vetted(defaulted(entry, stored), task, stored, loaded) for entry in found]
    if mode == "failed":
        entries = [one for one in entries if _has_failed(stored.live(job_of(one) or "")) or _is_unstored(one, stored)]
    files = {one.source.job: Input(one.reader, one.source, task.name) for one in entries if isinstance(one, Found)}
    outcomes = unread(entries, stored, settings, task.name)
    wanted = {job: given for job, given in files.items() if mode != "incremental" or reason(stored, given)}
    if mode in ("full", "incremental"):
        causes = dict.fromkeys(
            gone(jobs_of(task.name, stored), entries, stored), "It is no longer among the task's files."
        )
        for job, own in loaded.items():
            if job != own and own in files:
                causes[job] = f"The task has taken the file over, as {own}."
        entries, retirements = retired(entries, causes, stored)
        outcomes |= retirements
    return Selection(entries, wanted, outcomes)


def reason(stored: Stored, given: Input) -> str | None:
    """Why an incremental import reads a file. One with problems is left alone, unless they may have passed."""
    state = stored.live(given.source.job)
    if state is None:
        return "new"
    outside = any(rule.type in ("model", "javascript") for rule in state.settings.rules)
    passing = state.status == "other-error" or (state.status != "success" and outside)
    return difference(state, given) or ("failure" if passing else None)


def jobs_of(task: str, stored: Stored) -> list[str]:
    return sorted(job for job in stored.jobs() if (state := stored.live(job)) and state.task == task)


def _has_failed(state: JobState | None) -> bool:
    return state is not None and state.status != "success"


def _is_unstored(entry: Entry, stored: Stored) -> bool:
    """A failure that left no revision."""
    return isinstance(entry, FileReport) and bool(entry.problems) and not stored.live(entry.job or "")


def _loaded_by_hand(task: Task, stored: Stored, root: Path) -> dict[str, str]:
    """The jobs that `load` made of files in the source, each with the job that the task has for that file."""
    if task.is_live:
        return {}
    source = job_name(root / task.source, root)
    prefix = "" if source == "." else source + "/"
    jobs = (job for job in stored.jobs() if job.startswith(prefix) or job == source)
    found = {}
    for job in jobs:
        if (state := stored.live(job)) and state.task is None:
            own = f"{task.name}/{job.rpartition('/')[2] if job == source else job.removeprefix(prefix)}"
            if own == job or state.settings.namespace == task.namespace:
                found[job] = own
    return found


def _vetted(entry: Entry, task: Task, stored: Stored, loaded: Collection[str]) -> Entry:
    job = job_of(entry) or ""
    state = stored.live(job)
    if state is None:
        return entry
    if state.task != task.name and job not in loaded:
        message = "another file has been loaded under this name. Give the task another name."
        return FileReport(entry.path, "other-error", [Problem(1, message)])
    return vetted(entry, stored)

"""Finds the jobs whose files are gone, and retires their lineage. Loads and tasks share it."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256

from provgraph.ingest.discover import NO_FORMAT, Entry, SourceFile, is_walked, job_of
from provgraph.ingest.projects import Projects, Scope, is_under
from provgraph.ingest.read_file import Input, Outcome
from provgraph.ingest.stored_files import StoredFiles
from provgraph.model.lineage import RETIRED, Problem, Reading
from provgraph.model.load_report import FileReport
from provgraph.readers.projects.dbt.checkout import NOT_JOBS
from provgraph.readers.projects.dbt.jobs import listing_of, project_among
from provgraph.readers.projects.dbt.packages import PROJECT_FILE
from provgraph.readers.registry import Source
from provgraph.readers.sql.preprocess.rules import claims

_UNRECOGNISED = "the file is no longer in a format that provgraph reads. Fix it, or remove it to retire its lineage."
_BLANK = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"  # in any encoding, with its byte-order mark
_EMPTY = "It is empty now."
NOT_IN_FOLDER = "It is no longer in its folder."


def retirements(jobs: Collection[str], stored: StoredFiles) -> dict[str, Outcome]:
    """Return the outcomes that retire some jobs."""
    states = filter(None, map(stored.live, jobs))
    return {
        state.name: Outcome(
            Input(state.reader, Source(state.name, b"", state.settings), state.task), Reading(RETIRED), {}
        )
        for state in states
    }


def with_retirements(
    entries: Sequence[Entry], causes: Mapping[str, str], stored: StoredFiles
) -> tuple[list[Entry], dict[str, Outcome]]:
    """Return the entries, plus a report for each retiring job that they lack, and the outcomes that retire."""
    listed = set(map(job_of, entries))
    reports = (FileReport(job, RETIRED, notes=[why], job=job) for job, why in causes.items() if job not in listed)
    return [*entries, *reports], retirements(causes, stored)


def reclassify(entry: Entry, stored: StoredFiles) -> Entry:
    """Reclassify the file of a stored job. An emptied script is skipped, and an unrecognised file is damaged."""
    job = job_of(entry) or ""
    is_empty = isinstance(entry, SourceFile) and entry.reader == "sql" and not entry.source.content.strip(_BLANK)
    if is_empty and job in stored.in_force:
        return FileReport(entry.path, "skipped", notes=[_EMPTY], job=job)
    if (state := stored.live(job)) is None:
        return entry
    if isinstance(entry, FileReport) and entry.status == "skipped" and entry.notes[0].startswith(NO_FORMAT):
        by_rule = any(claims(rule, state.name) for rule in state.settings.rules)  # which has been taken away
        return entry if by_rule else FileReport(entry.path, "other-error", [Problem(1, _UNRECOGNISED)], job=state.name)
    return entry


def missing_jobs(jobs: Collection[str], entries: Sequence[Entry], stored: StoredFiles | None = None) -> list[str]:
    """Return the jobs that have no file among the entries.

    A file in an unreadable folder, behind a broken link or in a damaged manifest is not known to be gone.
    """
    there = {job_of(entry) or "" for entry in entries if not isinstance(entry, FileReport) or entry.status != "skipped"}
    doubtful = [
        entry.job.removesuffix("/")
        for entry in entries
        if isinstance(entry, FileReport) and entry.job and entry.problems
    ]
    if stored and (damaged := {_project_of(job, stored) for job in doubtful if job.endswith(".json")} - {None}):
        jobs = [job for job in jobs if _project_of(job, stored) not in damaged]
    return [job for job in jobs if job not in there and not any(is_under(job, folder) for folder in doubtful)]


def retirement_causes(
    entries: Sequence[Entry], folders: Sequence[Scope], stored: StoredFiles, remote: bool
) -> dict[str, str]:
    """Return the cause for each job that a load retires. The entries must be all that the folders hold."""
    states = {state.name: state for state in stored.loaded()}
    projects = {_dbt_project(entry, stored) for entry in entries} - {None}
    causes = {}
    for scope in folders:
        contents = {states[job].content for entry in entries if (job := job_of(entry)) in states} if remote else set()
        for job, state in states.items():
            project = _project_of(job, stored)
            if (
                is_under(job, scope.name)
                and is_walked(posixpath.relpath(job, scope.name))
                and (project is None or project in projects or is_under(project, scope.name))  # a manifest may name it
                and (state.time >= scope.since or state.content in contents or not remote)
            ):
                causes[job] = NOT_IN_FOLDER
    for entry in entries:
        if isinstance(entry, FileReport) and entry.job in states and set(entry.notes) & {*NOT_JOBS, _EMPTY}:
            causes[entry.job] = entry.notes[0]
    members: dict[str | None, set[str]] = {}
    for listing in (
        listing_of(entry.source) for entry in entries if isinstance(entry, SourceFile) and entry.reader == "dbt"
    ):
        if listing and listing["members"] is not None:
            members.setdefault(project_among(listing["shared"]), set()).update(listing["members"])
    for job in (job for job in states if members and job not in members.get(_project_of(job, stored), [job])):
        causes[job] = "Its dbt project no longer has it."
    return {job: causes[job] for job in missing_jobs(sorted(causes), entries, stored)}


def moved_jobs(
    entries: Sequence[Entry], projects: Projects, stored: StoredFiles, namespace: str | None
) -> dict[str, str]:
    """Return the new name of each job whose file has moved into this load.

    A file has moved if it is gone and a new one has its content. If its whole folder is gone, all of that has moved. A
    load into another `namespace` is about another database, so nothing moves.
    """
    arrivals: defaultdict[str, list[str]] = defaultdict(list)
    for source in (
        entry.source for entry in entries if isinstance(entry, SourceFile) and not stored.live(entry.source.job)
    ):
        arrivals[sha256(source.content).hexdigest()].append(source.job)
    listed = set(map(job_of, entries))

    def is_gone(name: str) -> bool:
        return projects.is_local(name) and not os.path.lexists(projects.root / name)

    states = [state for state in stored.loaded() if state.name not in listed] if arrivals else []
    moved, folders = {}, {}
    for state in states:
        # The files that a manifest names need never have been there.
        was_there = state.reader != "dbt" or state.name.endswith((PROJECT_FILE, ".json"))
        news = arrivals.get(state.content) if was_there and namespace in (None, state.settings.namespace) else None
        if news and is_gone(old := state.name):
            moved[old] = new = max(news, key=lambda job: len(posixpath.commonprefix([job[::-1], state.name[::-1]])))
            while posixpath.basename(old) == posixpath.basename(new) and is_gone(posixpath.dirname(old) or "."):
                old, new = posixpath.dirname(old), posixpath.dirname(new)
                folders[old] = new
    along = ((state.name, old) for state in states for old in sorted(folders) if is_under(state.name, old))
    return {job: posixpath.join(folders[old], posixpath.relpath(job, old)) for job, old in along} | moved


def _project_of(job: str, stored: StoredFiles) -> str | None:
    state = stored.in_force.get(job) or stored.failed.get(job)
    return project_among(pattern for pattern, _ in state.companions) if state else None


def _dbt_project(entry: Entry, stored: StoredFiles) -> str | None:
    listing = listing_of(entry.source) if isinstance(entry, SourceFile) and entry.reader == "dbt" else None
    return project_among(listing["shared"]) if listing else _project_of(job_of(entry) or "", stored)

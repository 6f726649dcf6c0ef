"""Takes away the lineage of jobs whose files no longer give any."""

from collections.abc import Collection, Sequence

from provgraph.model.reports import FileReport
from provgraph.model.revisions import RETIRED, Reading, Settings
from provgraph.readers.projects.dbt.checkout import NOT_JOBS
from provgraph.readers.projects.dbt.jobs import listing_of, project_among
from provgraph.readers.registry import Source
from provgraph.spaces.discovery import Entry, Found
from provgraph.spaces.outcomes import Input, Outcome
from provgraph.spaces.stored import Stored


def retirements(jobs: Collection[str], stored: Stored) -> dict[str, Outcome]:
    states = filter(None, map(stored.live, jobs))
    return {
        state.name: Outcome(Input(state.reader, Source(state.name, b"", Settings()), state.task), Reading(RETIRED), {})
        for state in states
    }


def dbt_retirements(entries: Sequence[Entry], stored: Stored) -> tuple[list[Entry], dict[str, Outcome]]:
    """The entries, with one more for each job that its dbt project no longer has, and the outcomes of those jobs."""
    members: dict[str | None, set[str]] = {}
    for entry in entries:
        listing = listing_of(entry.source) if isinstance(entry, Found) and entry.reader == "dbt" else None
        if listing and listing["members"] is not None:
            members.setdefault(project_among(listing["shared"]), set()).update(listing["members"])
    skipped = {one.job for one in entries if isinstance(one, FileReport) and set(one.notes) & set(NOT_JOBS)}
    failed = {one.job for one in entries if isinstance(one, FileReport) and one.problems}
    gone = []
    for job in sorted(stored.jobs() - failed) if members or skipped else ():
        if (state := stored.live(job)) and state.task is None:
            project = project_among(pattern for pattern, _ in stored.in_force.get(job, state).companions)
            gone += [job] if job in skipped or job not in members.get(project, [job]) else []
    listed = {one.source.job if isinstance(one, Found) else one.job for one in entries}
    gone = [job for job in gone if job in skipped or job not in listed]
    note = "Its dbt project no longer has it."
    reports = (FileReport(job, RETIRED, notes=[note], job=job) for job in gone if job not in listed)
    return [*entries, *reports], retirements(gone, stored)

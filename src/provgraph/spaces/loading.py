"""Loads files: reads them without the lock, then stores every new revision in one commit."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from provgraph.lineage.declarations import declaring
from provgraph.model.allocating import rarer_collections
from provgraph.model.errors import UsageError
from provgraph.model.names import Name
from provgraph.model.reports import FileReport, LoadReport
from provgraph.model.revisions import RETIRED, Problem, Reading, Settings
from provgraph.readers.projects.scripts.paths import check_target
from provgraph.readers.registry import Source, kind_of, reader_for, readers
from provgraph.readers.sql.dialects import rules_for
from provgraph.records.backlog import Backlog
from provgraph.spaces.discovery import Entry, EventFile, Found, discover, discover_contents
from provgraph.spaces.findings import findings_in
from provgraph.spaces.outcomes import Input, Outcome
from provgraph.spaces.planning import Plan, Progress, quietly
from provgraph.spaces.record_folders import gathered
from provgraph.spaces.retiring import dbt_retirements
from provgraph.spaces.revising import planned_records
from provgraph.spaces.stored import READ_UNDER, Stored, stored_in
from provgraph.storage.log import Head
from provgraph.storage.store import Store

_STAYS = "Its previous revision stays in force."
_READ_AGAIN = "Read again from its stored copy, because a table that it uses has other columns now."


class Selection(NamedTuple):
    """What to do with some entries, given what is stored."""

    entries: Sequence[Entry]  # to report
    inputs: Mapping[str, Input]  # to read
    outcomes: Mapping[str, Outcome]  # known without reading


class Settled(NamedTuple):
    selection: Selection
    plan: Plan
    records: Backlog


def load(
    store: Store,
    paths: Sequence[Path],
    settings: Settings,
    progress: Progress,
    root: Path | None = None,
    workers: int | None = None,
    confined: bool = False,
) -> LoadReport:
    """Jobs are named by their paths from `root`. With `confined`, no reader sees a file outside it."""
    check(settings, workers)
    return _load(store, discover(paths, root or store.root(), settings, confined), settings, progress, workers)


def load_contents(
    store: Store,
    files: Mapping[str, bytes],
    settings: Settings,
    progress: Progress,
    named: Collection[str] = (),
    workers: int | None = None,
    beside: Mapping[str, bytes] | None = None,
) -> LoadReport:
    """The same for files in memory, by their jobs' names. Those not `named` count as found in a folder.

    Those `beside` them are only seen as companions.
    """
    check(settings, workers)
    return _load(store, discover_contents(files, settings, named, beside or {}), settings, progress, workers)


def _load(
    store: Store, found: Sequence[Entry], settings: Settings, progress: Progress, workers: int | None
) -> LoadReport:
    found = gathered(found)

    def select(stored: Stored) -> Selection:
        entries = [_unless_a_tasks(_with_kept_options(defaulted(entry, stored), stored), stored) for entry in found]
        entries, retired = dbt_retirements(entries, stored)
        wanted = {job: given for job, given in inputs_of(entries).items() if not stored.is_settled(job, given)}
        return Selection(entries, wanted, unread(entries, stored, settings) | retired)

    settled = settle(store, select, progress, workers)
    return reported(settled, ingested(store, [one for one in found if isinstance(one, EventFile)], progress))


def inputs_of(entries: Sequence[Entry]) -> dict[str, Input]:
    return {one.source.job: Input(one.reader, one.source) for one in entries if isinstance(one, Found)}


def defaulted(entry: Entry, stored: Stored) -> Entry:
    """A script that is given no dialect has that of its namespace, or else of its space. Other formats know theirs."""
    if not isinstance(entry, Found) or entry.reader != "sql" or entry.source.settings.dialect:
        return entry
    kind = stored.namespaces.get(entry.source.settings.namespace, {}).get("type")
    dialect = (kind and _dialect_of(kind)) or stored.dialect
    return _with_settings(entry, dialect=dialect) if dialect else entry


@cache
def _dialect_of(kind: str) -> str | None:
    try:
        return rules_for(kind).name
    except UsageError:
        return None


def _with_kept_options(entry: Entry, stored: Stored) -> Entry:
    """A sheet means nothing without its column map, so loading its folder again does not take that away."""
    if not isinstance(entry, Found) or entry.source.settings.options or kind_of(entry.reader) != "sheets":
        return entry
    state = stored.live(entry.source.job)
    return _with_settings(entry, options=state.settings.options) if state else entry


def _with_settings(entry: Found, **changes: Any) -> Found:
    return replace(entry, source=replace(entry.source, settings=replace(entry.source.settings, **changes)))


def _unless_a_tasks(entry: Entry, stored: Stored) -> Entry:
    state = stored.live(job_of(entry) or "")
    if state is None or state.task is None or isinstance(entry, EventFile):
        return entry
    message = f'it belongs to the task "{state.task}", and changes only when that is run.'
    return FileReport(entry.path, "other-error", [Problem(1, message)])


def job_of(entry: Entry) -> str | None:
    return entry.source.job if isinstance(entry, Found) else entry.job


def settle(
    store: Store,
    select: Callable[[Stored], Selection],
    progress: Progress,
    workers: int | None,
    run: str | None = None,
    keep: bool = True,
) -> Settled:
    """Read what is selected and all that this makes stale, and store it unless `keep` is false."""
    head, stored = Head(), Stored()
    if store.exists():
        with store.reading() as snapshot, rarer_collections():
            head, stored = snapshot.head, stored_in(snapshot.graphs)

    def planned(stored: Stored, earlier: Mapping[str, Outcome]) -> tuple[Settled, dict[str, bytes]]:
        selection = _, inputs, outcomes = select(stored)
        plan = Plan(stored, lambda digest: store.log().original(store.space_id(), digest), progress, workers)
        plan.settle({**inputs, **{job: outcome.input for job, outcome in outcomes.items()}}, {**earlier, **outcomes})
        records, originals = planned_records(plan, progress, run)
        return Settled(selection, plan, records), originals

    with rarer_collections():
        settled, originals = planned(stored, {})
        if keep and (settled.records or stored.namespaces != stored.read_under):
            progress(0, 0, f"Storing {len(settled.records)} records")
            with store.writing() as snapshot:
                if snapshot.head != head and (latest := stored_in(snapshot.graphs)) != stored:  # a load came between
                    settled, originals = planned(latest, settled.plan.outcomes)
                used = settled.plan.stored
                values = dict.fromkeys(used.read_under) | {name: dict(one) for name, one in used.namespaces.items()}
                settled.records.extend(declaring(snapshot.graphs, READ_UNDER, values))
                store.append(snapshot, settled.records, originals)
    return settled


def read_again(store: Store) -> LoadReport:
    """After a change to the namespaces, read from their stored copies the files that now find other columns.

    If this is left out or cut short, the next load or task run does it.
    """
    return reported(settle(store, lambda _: Selection((), {}, {}), quietly, None), {})


def ingested(store: Store, files: Sequence[EventFile], progress: Progress) -> dict[str, FileReport]:
    """The report of each file of events, by its path."""
    if not files:
        return {}
    from provgraph.spaces.event_files import load_event_files

    reports = load_event_files(store, [(one.content, one.path) for one in files], progress)
    return {one.path: report for one, report in zip(files, reports, strict=True)}


def check(settings: Settings, workers: int | None) -> None:
    if not settings.namespace.strip():
        raise UsageError("A namespace needs a name.")
    if workers is not None and workers < 1:
        raise UsageError(f"There must be at least 1 worker, not {workers}.")
    for text in (
        settings.namespace,
        settings.default_schema or "",
        settings.target or "",
        *map("=".join, settings.variables),
    ):
        if text.encode(errors="replace").decode() != text:
            raise UsageError(f"{text.partition('=')[0]!a} holds bytes that are not valid text.")
    if settings.target:
        check_target(settings.target)
    for reader in readers().values():
        reader.check(settings)


def unread(entries: Sequence[Entry], stored: Stored, settings: Settings, task: str | None = None) -> dict[str, Outcome]:
    """Failed attempts for files that are there but cannot be taken in, if their name or their past gives a reader."""
    found = {}
    for entry in entries:
        if isinstance(entry, FileReport) and entry.job and entry.problems and not entry.job.endswith("/"):
            source, state = Source(entry.job, b"", settings), stored.live(entry.job)
            if reader := state.reader if state and state.reader in readers() else reader_for(source):
                reading = Reading(entry.status, problems=tuple(entry.problems))
                found[entry.job] = Outcome(Input(reader, source, task), reading, {})
    return found


def reported(settled: Settled, events: Mapping[str, FileReport]) -> LoadReport:
    plan = settled.plan
    revised = {header.job_name for header in settled.records.headers() if header.type != "declaration"}
    defined: defaultdict[tuple[str, str], list[Name]] = defaultdict(list)
    for name in plan.catalog.defined() if plan.outcomes else ():
        if name.dataset[0]:  # a table, and no file, result or fact about a routine
            defined[name.namespace, name.dataset[-1]].append(name)
    in_force = {job for job, state in plan.stored.in_force.items() if state.status != RETIRED}

    def report(path: str, job: str, notes: list[str]) -> FileReport:
        if job not in plan.outcomes:
            state = plan.stored.failed.get(job) or plan.stored.in_force[job]
            status = "unchanged" if state.status == "success" else state.status
            notes += [_STAYS] if job in in_force and job in plan.stored.failed else []
            return FileReport(path, status, list(plan.stored.problems.get(job, ())), notes, job, state.dialect)
        reading = plan.outcomes[job].reading
        if reading.status == RETIRED:
            return FileReport(path, RETIRED, notes=list(reading.notes), job=job)
        notes += [*reading.notes, *_doubts(reading, defined, plan.catalog.key)]
        notes += [_STAYS] if job in in_force and not reading.usable else []
        status = "unchanged" if job not in revised and reading.status == "success" else reading.status
        findings = findings_in(reading, lambda name: plan.catalog.shape(name, "").complete)
        return FileReport(path, status, list(reading.problems), notes, job, reading.dialect, findings)

    def of_entry(entry: Entry) -> FileReport:
        if isinstance(entry, Found):
            return report(entry.path, entry.source.job, [])
        if isinstance(entry, EventFile):
            return events[entry.path]
        if entry.job in plan.outcomes and plan.outcomes[entry.job].reading.status == RETIRED:
            return replace(entry, status=RETIRED)
        if entry.job in in_force:
            return replace(entry, notes=[*entry.notes, _STAYS])
        return entry if entry.job in plan.outcomes else replace(entry, job=None)

    reports = [of_entry(entry) for entry in settled.selection.entries]
    dependants = sorted(revised - {one.job for one in reports if one.status != "skipped"})
    return LoadReport(reports + [report(job, job, [_READ_AGAIN]) for job in dependants])


def _doubts(
    reading: Reading, defined: Mapping[tuple[str, str], list[Name]], key_of: Callable[[Name], Name]
) -> list[str]:
    """`orders` is never taken for `sales.orders` by guess, but the user should hear that they are apart."""
    notes = []
    for dataset in reading.datasets:
        name = namespace, key, _ = key_of(dataset.name)
        namesakes = defined.get((namespace, key[-1]), [])
        if key[0] and name not in namesakes:
            alike = [other.dataset for other in namesakes if all(map(str.__eq__, key[::-1], other.dataset[::-1]))]
            if names := " or ".join(sorted(".".join(parts) for parts in alike)):
                notes.append(
                    f"{dataset.label} is not defined, and is kept apart from {names}. "
                    "If they are one table, load with --default-schema."
                )
    return notes

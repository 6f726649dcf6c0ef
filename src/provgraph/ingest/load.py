"""Loads files: reads them without the lock, then stores every new revision in one commit."""

import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from provgraph.index.settings import declaration_records
from provgraph.ingest.commit import confirmed, planned_records
from provgraph.ingest.discover import NO_FILES, Entry, EventFile, Found, discover, discover_contents, job_of
from provgraph.ingest.kept_options import Asked, Kept
from provgraph.ingest.load_counts import findings_in
from provgraph.ingest.load_state import CONFIRMED, FOLDERS, PROJECTS, remember
from provgraph.ingest.own_exports import is_own_export
from provgraph.ingest.plan import Plan, Progress, quietly
from provgraph.ingest.projects import Projects, Scope, is_under, job_name, places_of
from provgraph.ingest.read_file import Input, Outcome
from provgraph.ingest.record_folders import gathered
from provgraph.ingest.retire import departures, moves, retired, vetted
from provgraph.ingest.stored_files import DEMO, READ_UNDER, Stored, stored_in
from provgraph.model.allocating import rarer_collections
from provgraph.model.errors import UsageError
from provgraph.model.lineage import RETIRED, Problem, Reading, Settings
from provgraph.model.load_report import FileReport, LoadReport
from provgraph.model.names import DEFAULT_NAMESPACE, Name
from provgraph.readers.projects.scripts.paths import check_target
from provgraph.readers.registry import Source, reader_for, readers
from provgraph.readers.sql.dialects import rules_for
from provgraph.records.backlog import Backlog
from provgraph.storage.log import Head
from provgraph.storage.store import Store

SENT = "sent"  # in place of a status, from a client: the file is there, and another request is about it
_STAYS = "Its previous revision stays in force."
_READ_AGAIN = "Read again from its stored copy, because a table that it uses has other columns now."


class Selection(NamedTuple):
    """What to do with some entries, given what is stored."""

    entries: Sequence[Entry]  # to report
    inputs: Mapping[str, Input]  # to read
    outcomes: Mapping[str, Outcome]  # known without reading


class Before(NamedTuple):
    head: Head
    stored: Stored


class Settled(NamedTuple):
    selection: Selection
    plan: Plan
    records: Backlog


def load(
    store: Store, paths: Sequence[Path], asked: Asked, progress: Progress, workers: int | None = None
) -> LoadReport:
    """Bring the space up to date with some files and folders."""
    check(asked.settings, workers)
    before, root = snapshot_of(store), store.root()
    projects = projects_of(before.stored, root)
    scopes = [projects.scope_of(place, remote=False) for place in places_of(paths, root)]
    folders = [scope for scope, path in zip(scopes, paths, strict=True) if os.path.isdir(path)]  # noqa: PTH112
    kept = Kept.of(before.stored, [scope.name for scope in folders])

    def files(kept: Kept) -> list[Entry]:
        return discover(paths, root, lambda job: asked.over(kept.settings(job)), [scope.name for scope in scopes])

    found = files(kept)
    moved = moves(found, projects, before.stored, asked.settings.namespace if asked.has_namespace else None)
    after = kept.after(moved)
    if any(asked.over(after.settings(job)) != asked.over(kept.settings(job)) for job in moved.values()):
        found = files(after)
    found = without_own_exports(store, found, {scope.name for scope in scopes})
    report = _load(store, found, asked.settings, folders, progress, workers, before, projects, moved)
    return with_notes(report, [scope.note for scope in scopes])


def load_demo(store: Store, data: Path) -> LoadReport:
    settings = Settings(DEMO, "postgres")
    return _load(store, discover([data / DEMO], data, settings), settings, (), quietly, None)


def load_contents(
    store: Store,
    files: Mapping[str, bytes],
    asked: Asked,
    progress: Progress,
    named: Collection[str] = (),
    workers: int | None = None,
    beside: Mapping[str, bytes] | None = None,
    folders: Sequence[Scope] = (),
    others: Sequence[FileReport] | None = None,
) -> LoadReport:
    """The same for files in memory, by their jobs' names. Those not `named` count as found in a folder.

    Those `beside` them are only seen as companions. Given the `others`, which are all else that the folders hold,
    it retires what has left those.
    """
    check(asked.settings, workers)
    before = snapshot_of(store)
    kept = Kept.of(before.stored, [scope.name for scope in folders])
    found = discover_contents(files, lambda job: asked.over(kept.settings(job)), named, beside or {})
    found = without_own_exports(store, found, named)
    folders = () if others is None else folders
    return _load(store, [*found, *(others or ())], asked.settings, folders, progress, workers, before)


def without_own_exports(store: Store, entries: Sequence[Entry], named: Collection[str] = ()) -> list[Entry]:
    """An export that lies among the sources would bring old edges back. One that is all that is loaded is meant."""
    found = [one for one in entries if not isinstance(one, FileReport)]
    contents = ((one, one.source.content if isinstance(one, Found) else one.content) for one in found)
    own = {id(one) for one, content in contents if job_of(one) not in named and is_own_export(store, one.path, content)}
    if len(own) == len(entries) > 1:  # a folder of records
        return list(entries)
    note = "It is an export of this space."
    return [
        FileReport(one.path, "skipped", notes=[note], job=job_of(one)) if id(one) in own else one for one in entries
    ]


def projects_of(stored: Stored, root: Path) -> Projects:
    sources = (job_name(root / task.source, root) for task in stored.tasks.values() if not task.is_live)
    jobs = {state.name: state.content for state in stored.loaded()}
    return Projects(dict(stored.projects), jobs | dict.fromkeys(sources, ""), root)


def with_notes(report: LoadReport, notes: Iterable[str]) -> LoadReport:
    """What is said of a whole load goes with its first file that was read."""
    first = next((file for file in report.files if file.status not in ("skipped", RETIRED)), None)
    notes = list(dict.fromkeys(filter(None, notes)))
    return LoadReport([replace(one, notes=[*one.notes, *notes]) if one is first else one for one in report.files])


def _load(
    store: Store,
    found: Sequence[Entry],
    settings: Settings,
    folders: Sequence[Scope],
    progress: Progress,
    workers: int | None,
    before: Before | None = None,
    projects: Projects | None = None,
    moved: Mapping[str, str] | None = None,
) -> LoadReport:
    """Without `projects`, the files are not on this machine."""
    found, root = gathered(found), store.root()

    def select(stored: Stored) -> Selection:
        owned = _tasks_jobs(stored, root)
        entries = [vetted(_unless_a_tasks(defaulted(entry, stored), stored, owned), stored) for entry in found]
        causes = departures(entries, folders, stored, remote=projects is None)
        there = set(map(job_of, entries))
        for old, new in (move for move in (moved or {}).items() if stored.live(move[0])):
            causes[old] = f"It has moved to {new}." if new in there else "Its folder has moved."
        entries = [one for one in entries if not (causes and is_empty_folder(one))]
        entries = [one for one in entries if not (isinstance(one, FileReport) and one.status == SENT)]
        return selection(entries, causes, stored, settings)

    given = (
        one.source for one in found if isinstance(one, Found) and replace(one.source.settings, rules=()) != Settings()
    )
    with_options = {posixpath.dirname(one.job) or "." for one in given}
    with_options |= {scope.name for scope in folders if settings.rules}
    settled = settle(store, select, progress, workers, before=before)
    if settled.records or any(settled.plan.stored.live(job_of(entry) or "") for entry in found):
        having = (scope.name for scope in folders if any(is_under(one, scope.name) for one in with_options))
        for_all, earlier = bool(settings.options or settings.target), settled.plan.stored.folders
        remember(store.log(), store.space_id(), FOLDERS, {name: for_all or earlier.get(name, False) for name in having})
        remember(store.log(), store.space_id(), PROJECTS, projects.changed if projects else {})
    report = reported(settled, ingested(store, [one for one in found if isinstance(one, EventFile)], progress))
    return with_notes(report, _namespace_moves(settled))


def selection(entries: Sequence[Entry], causes: Mapping[str, str], stored: Stored, settings: Settings) -> Selection:
    """Read the entries that are not stored as they are, and retire the jobs that have `causes`."""
    entries, retirements = retired(entries, causes, stored)
    wanted = {job: given for job, given in inputs_of(entries).items() if not stored.is_settled(job, given)}
    return Selection(entries, wanted, unread(entries, stored, settings) | retirements)


def is_empty_folder(entry: Entry) -> bool:
    return isinstance(entry, FileReport) and [problem.message for problem in entry.problems] == [NO_FILES]


def _namespace_moves(settled: Settled) -> Iterator[str]:
    states = ((settled.plan.stored.live(job), given) for job, given in settled.selection.inputs.items())
    moved = Counter((state.settings.namespace, given.source.settings.namespace) for state, given in states if state)
    for (old, new), count in moved.items():
        if old != new:
            yield (
                f'{count:,} job{"s" * (count > 1)} moved from the namespace "{old}" to "{new}". '
                "To keep both, add a task for each namespace with `provgraph task add`, or use another space."
            )


def inputs_of(entries: Sequence[Entry]) -> dict[str, Input]:
    return {one.source.job: Input(one.reader, one.source) for one in entries if isinstance(one, Found)}


def defaulted(entry: Entry, stored: Stored) -> Entry:
    """A script that is given no dialect has that of its namespace, or else of its space. Other formats know theirs."""
    if not isinstance(entry, Found) or entry.reader != "sql" or entry.source.settings.dialect:
        return entry
    kind = stored.namespaces.get(entry.source.settings.namespace, {}).get("type")
    dialect = (kind and _dialect_of(kind)) or stored.dialect
    return _with_settings(entry, dialect=dialect, dialect_is_default=True) if dialect else entry


@cache
def _dialect_of(kind: str) -> str | None:
    try:
        return rules_for(kind).name
    except UsageError:
        return None


def _with_settings(entry: Found, **changes: Any) -> Found:
    return replace(entry, source=replace(entry.source, settings=replace(entry.source.settings, **changes)))


def _tasks_jobs(stored: Stored, root: Path) -> dict[tuple[str, str], str]:
    """The task that has each file, by the name that a load would give it and by its namespace."""
    sources = {name: job_name(root / task.source, root) for name, task in stored.tasks.items() if not task.is_live}
    found = {}
    for state in (state for state in stored.live_states() if state.task in sources):
        source, inside = sources[str(state.task)], state.name.removeprefix(f"{state.task}/")
        job = source if posixpath.basename(source) == inside else posixpath.normpath(posixpath.join(source, inside))
        found[job, state.settings.namespace] = found[job, DEFAULT_NAMESPACE] = str(state.task)
    return found


def _unless_a_tasks(entry: Entry, stored: Stored, owned: Mapping[tuple[str, str], str]) -> Entry:
    """A file is not loaded beside its task's job. In a namespace of its own it stands for another database."""
    state = stored.live(job_of(entry) or "")
    task = state.task if state else None
    if state is None and isinstance(entry, Found):
        task = owned.get((entry.source.job, entry.source.settings.namespace))
    if task is None or isinstance(entry, EventFile):
        return entry
    message = f'it belongs to the task "{task}", and changes only when that is run.'
    return FileReport(entry.path, "other-error", [Problem(1, message)])


def snapshot_of(store: Store) -> Before:
    if not store.exists():
        return Before(Head(), Stored())
    with store.reading() as snapshot, rarer_collections():
        return Before(snapshot.head, stored_in(snapshot))


def settle(
    store: Store,
    select: Callable[[Stored], Selection],
    progress: Progress,
    workers: int | None,
    run: str | None = None,
    keep: bool = True,
    before: Before | None = None,
) -> Settled:
    """Read what is selected and all that this makes stale, and store it unless `keep` is false."""
    head, stored = before or snapshot_of(store)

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
                if snapshot.head != head and (latest := stored_in(snapshot)) != stored:  # a load came between
                    settled, originals = planned(latest, settled.plan.outcomes)
                used = settled.plan.stored
                values = dict.fromkeys(used.read_under) | {name: dict(one) for name, one in used.namespaces.items()}
                settled.records.extend(declaration_records(snapshot.index, READ_UNDER, values))
                store.append(snapshot, settled.records, originals)
    if keep and (alike := confirmed(settled.plan, settled.records)):
        remember(store.log(), store.space_id(), CONFIRMED, alike)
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
    from provgraph.ingest.event_files import load_event_files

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
            state = stored.live(entry.job)
            source = Source(entry.job, b"", state.settings if state and task is None else settings)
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

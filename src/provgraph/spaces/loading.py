"""Loads files: reads them without the lock, then stores every new revision in one commit."""

import gc
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from provgraph.model.errors import UsageError
from provgraph.model.names import Name
from provgraph.model.reports import FileReport, LoadReport
from provgraph.model.revisions import Reading, Revision, Settings
from provgraph.readers.registry import Source, reader_for, readers
from provgraph.records.events import Encoded, encode_revision, timestamp
from provgraph.records.revisions import fingerprint
from provgraph.spaces.discovery import Found, discover
from provgraph.spaces.outcomes import Input, Outcome
from provgraph.spaces.planning import Plan, Progress
from provgraph.spaces.stored import Stored, same_input, stored_in
from provgraph.spaces.workers import COLLECTION_THRESHOLD
from provgraph.storage.log import Head
from provgraph.storage.store import Store

_STAYS = "Its previous revision stays in force."
_READ_AGAIN = "Read again from its stored copy, because a table that it uses has other columns now."


def load(
    store: Store,
    paths: Sequence[Path],
    settings: Settings,
    progress: Progress,
    root: Path | None = None,
    workers: int | None = None,
) -> LoadReport:
    _check(settings, workers)
    entries = discover(paths, root or store.root(), settings)
    head, stored = Head(), Stored()
    if store.exists():
        with store.reading() as snapshot:
            head, stored = snapshot.head, stored_in(snapshot.graphs)
    files = {entry.source.job: Input(entry.reader, entry.source) for entry in entries if isinstance(entry, Found)}
    unread = _unread(entries, stored, settings)

    def planned(stored: Stored, earlier: Mapping[str, Outcome]) -> Plan:
        plan = Plan(stored, lambda digest: store.log().original(store.space_id(), digest), progress, workers)
        wanted = {job: given for job, given in files.items() if not stored.is_settled(job, given)}
        plan.settle(wanted | {job: outcome.input for job, outcome in unread.items()}, {**earlier, **unread})
        return plan

    with _rarer_collections():
        plan = planned(stored, {})
        records, originals = _records(plan, progress)
        if records:
            progress(0, 0, f"Storing {len(records)} records")
            with store.writing() as snapshot:
                if snapshot.head != head and (latest := stored_in(snapshot.graphs)) != stored:  # a load came between
                    plan = planned(latest, plan.outcomes)
                    records, originals = _records(plan, progress)
                store.append(snapshot, records, originals)
    return _report(entries, plan, {record.header.job_name for record in records})


def _check(settings: Settings, workers: int | None) -> None:
    if not settings.namespace.strip():
        raise UsageError("A namespace needs a name.")
    if workers is not None and workers < 1:
        raise UsageError(f"There must be at least 1 worker, not {workers}.")
    for text in (settings.namespace, settings.default_schema or "", *map("=".join, settings.variables)):
        if text.encode(errors="replace").decode() != text:
            raise UsageError(f"{text.partition('=')[0]!a} holds bytes that are not valid text.")
    for reader in readers().values():
        reader.check(settings)


@contextmanager
def _rarer_collections() -> Iterator[None]:
    """Syntax trees are many small objects, and at the usual pace Python spends a third of a load scanning them."""
    usual = gc.get_threshold()
    gc.set_threshold(max(usual[0], COLLECTION_THRESHOLD) if usual[0] else 0, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _unread(entries: Sequence[Found | FileReport], stored: Stored, settings: Settings) -> dict[str, Outcome]:
    """Failed attempts for files that are there but cannot be taken in, if their name or their past gives a reader."""
    found = {}
    for entry in entries:
        if isinstance(entry, FileReport) and entry.job and entry.problems:
            source, state = Source(entry.job, b"", settings), stored.latest(entry.job)
            if reader := state.reader if state and state.reader in readers() else reader_for(source):
                reading = Reading(entry.status, problems=tuple(entry.problems))
                found[entry.job] = Outcome(Input(reader, source), reading, {})
    return found


def _records(plan: Plan, progress: Progress) -> tuple[list[Encoded], dict[str, bytes]]:
    """A job's revisions, failed ones too, make one chain. A failure comes last, so that it still shows."""
    time = timestamp()
    records: list[Encoded] = []
    originals = {}
    for done, job in enumerate(sorted(plan.outcomes)):
        progress(done, len(plan.outcomes), "Writing records")
        latest = plan.stored.latest(job)
        number, previous = (latest.number, latest.revision) if latest else (0, None)
        for outcome in filter(None, (plan.fallbacks.get(job), plan.outcomes[job])):
            (reader, source), consulted = outcome.input, tuple(outcome.told)
            repeats = latest and job not in plan.fallbacks and same_input(latest, outcome.input)
            if latest and repeats and latest.fingerprint == fingerprint(outcome.reading, consulted):
                continue
            revision = Revision(
                job=job,
                number=(number := number + 1),
                previous=previous,
                time=time,
                content=sha256(source.content).hexdigest(),
                reader=reader,
                edition=readers()[reader].EDITION,
                settings=source.settings,
                reading=outcome.reading,
                consulted=consulted,
            )
            encoded = encode_revision(revision)
            previous = encoded[0].header.id
            records += encoded
            originals[revision.content] = source.content
    return records, originals


def _report(entries: Sequence[Found | FileReport], plan: Plan, revised: set[str]) -> LoadReport:
    defined: defaultdict[tuple[str, str], list[Name]] = defaultdict(list)
    for name in plan.catalog.defined():
        if name.dataset[0]:  # a table, and no file, result or fact about a routine
            defined[name.namespace, name.dataset[-1]].append(name)
    in_force = plan.stored.in_force

    def report(path: str, job: str, notes: list[str]) -> FileReport:
        if job not in plan.outcomes:
            return FileReport(path, "unchanged", job=job, dialect=in_force[job].dialect)
        reading = plan.outcomes[job].reading
        notes += [*reading.notes, *_doubts(reading, defined)]
        notes += [_STAYS] if job in in_force and not reading.usable else []
        status = "unchanged" if job not in revised and reading.status == "success" else reading.status
        return FileReport(path, status, list(reading.problems), notes, job, reading.dialect)

    def unread(entry: FileReport) -> FileReport:
        if entry.job in in_force:
            return replace(entry, notes=[*entry.notes, _STAYS])
        return entry if entry.job in plan.outcomes else replace(entry, job=None)

    reports = [report(one.path, one.source.job, []) if isinstance(one, Found) else unread(one) for one in entries]
    dependants = sorted(revised - {one.job for one in reports if one.status != "skipped"})
    return LoadReport(reports + [report(job, job, [_READ_AGAIN]) for job in dependants])


def _doubts(reading: Reading, defined: Mapping[tuple[str, str], list[Name]]) -> list[str]:
    """`orders` is never taken for `sales.orders` by guess, but the user should hear that they are apart."""
    notes = []
    for dataset in reading.datasets:
        key = dataset.name.dataset
        namesakes = defined.get((dataset.name.namespace, key[-1]), [])
        if key[0] and dataset.name not in namesakes:
            alike = [other.dataset for other in namesakes if all(map(str.__eq__, key[::-1], other.dataset[::-1]))]
            if names := " or ".join(sorted(".".join(parts) for parts in alike)):
                notes.append(
                    f"{dataset.label} is not defined, and is kept apart from {names}. "
                    "If they are one table, load with --default-schema."
                )
    return notes

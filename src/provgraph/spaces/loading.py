"""Loads files: reads them without the lock, then stores every new revision in one commit."""

import gc
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from provgraph.lineage.index import JobState, job_states
from provgraph.model.errors import UsageError
from provgraph.model.names import Name
from provgraph.model.reports import FileReport, LoadReport
from provgraph.model.revisions import Reading, Revision, Settings
from provgraph.readers.registry import readers
from provgraph.records.events import Encoded, encode_revision, timestamp
from provgraph.records.revisions import fingerprint
from provgraph.spaces.discovery import Found, discover
from provgraph.spaces.planning import Outcome, Plan, Progress
from provgraph.storage.log import Head
from provgraph.storage.store import Snapshot, Store


def load(
    store: Store, paths: Sequence[Path], settings: Settings, progress: Progress, root: Path | None = None
) -> LoadReport:
    if not settings.namespace.strip():
        raise UsageError("A namespace needs a name.")
    for reader in readers().values():
        reader.check(settings)
    entries = discover(paths, root or store.root(), settings)
    files = {entry.source.job: entry for entry in entries if isinstance(entry, Found)}
    if not files:
        return LoadReport([entry for entry in entries if isinstance(entry, FileReport)])
    with _rarer_collections():
        head, states = Head(), {}
        if store.exists():
            with store.reading() as snapshot:
                head, states = snapshot.head, _states(snapshot)
        plan = _plan(store, files, states, {}, progress)
        records = _records(plan)
        if records or not store.exists():
            progress(0, 0, f"Storing {len(records)} records")
            with store.writing() as snapshot:
                if snapshot.head != head and (latest := _states(snapshot)) != states:  # another load came between
                    plan = _plan(store, files, latest, plan.outcomes, progress)
                    records = _records(plan)
                originals = {
                    sha256(c).hexdigest(): c for r in records for c in [plan.outcomes[r.header.job_name].source.content]
                }
                store.append(snapshot, records, originals)
    return _report(entries, plan, {record.header.job_name for record in records})


@contextmanager
def _rarer_collections() -> Iterator[None]:
    """Syntax trees are many small objects, and at the usual pace Python spends a third of a load scanning them."""
    usual = gc.get_threshold()
    gc.set_threshold(max(usual[0], 200_000) if usual[0] else 0, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _states(snapshot: Snapshot) -> dict[str, JobState]:
    return {state.name: state for state in job_states(snapshot.graphs).values()}


def _plan(
    store: Store,
    files: Mapping[str, Found],
    states: Mapping[str, JobState],
    earlier: Mapping[str, Outcome],
    progress: Progress,
) -> Plan:
    plan = Plan(states, lambda digest: store.log().original(store.space_id(), digest), progress)
    # A file with problems is read again, so that they are reported again.
    wanted = {
        job: (file.reader, file.source)
        for job, file in files.items()
        if not (job in states and states[job].status == "success" and _same_input(states[job], file))
    }
    plan.settle(wanted, earlier)
    return plan


def _same_input(state: JobState, file: Found | Outcome) -> bool:
    content, edition = sha256(file.source.content).hexdigest(), readers()[file.reader].EDITION
    return (state.content, state.settings, state.edition) == (content, file.source.settings, edition)


def _records(plan: Plan) -> list[Encoded]:
    time = timestamp()
    records = []
    for job, outcome in sorted(plan.outcomes.items()):
        state = plan.states.get(job)
        consulted = tuple(outcome.told)
        if state and _same_input(state, outcome) and state.fingerprint == fingerprint(outcome.reading, consulted):
            continue
        revision = Revision(
            job=job,
            number=state.number + 1 if state else 1,
            previous=state.revision if state else None,
            time=time,
            content=sha256(outcome.source.content).hexdigest(),
            reader=outcome.reader,
            edition=readers()[outcome.reader].EDITION,
            settings=outcome.source.settings,
            reading=outcome.reading,
            consulted=consulted,
        )
        records += encode_revision(revision)
    return records


def _report(entries: Sequence[Found | FileReport], plan: Plan, stored: set[str]) -> LoadReport:
    defined: defaultdict[tuple[str, str], list[Name]] = defaultdict(list)
    for name in plan.catalog.defined():
        defined[name.namespace, name.dataset[-1]].append(name)

    def report(path: str, job: str, notes: list[str]) -> FileReport:
        if failure := plan.failures.get(job):
            notes += ["Its previous revision stays in force."] if job in plan.states else []
            return FileReport(path, failure.status, list(failure.problems), notes, job, failure.dialect)
        if job not in plan.outcomes:
            return FileReport(path, "unchanged", job=job, dialect=plan.states[job].dialect)
        reading = plan.outcomes[job].reading
        status = "unchanged" if job not in stored and reading.status == "success" else reading.status
        return FileReport(path, status, list(reading.problems), notes + _doubts(reading, defined), job, reading.dialect)

    reports = [report(one.path, one.source.job, []) if isinstance(one, Found) else one for one in entries]
    dependants = sorted((stored | plan.failures.keys()) - {one.job for one in reports})
    note = "Read again from its stored copy, because a table that it uses has other columns now."
    return LoadReport(reports + [report(job, job, [note]) for job in dependants])


def _doubts(reading: Reading, defined: Mapping[tuple[str, str], list[Name]]) -> list[str]:
    """`orders` is never taken for `sales.orders` by guess, but the user should hear that they are apart."""
    notes = []
    for dataset in reading.datasets:
        key = dataset.name.dataset
        namesakes = defined.get((dataset.name.namespace, key[-1]), [])
        if dataset.name not in namesakes:
            alike = [other.dataset for other in namesakes if all(map(str.__eq__, key[::-1], other.dataset[::-1]))]
            if names := " or ".join(sorted(".".join(parts) for parts in alike)):
                notes.append(
                    f"{dataset.label} is not defined, and is kept apart from {names}. "
                    "If they are one table, load with --default-schema."
                )
    return notes

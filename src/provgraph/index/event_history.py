"""The tables `event` and `event_mention`, which find the few OpenLineage events that decide a job's state.

States only take minima and maxima, so an event cannot be subtracted from them. But most runs repeat an earlier one, and
of those only the latest counts.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from operator import itemgetter

from provgraph.index.openlineage.states import described_in
from provgraph.index.openlineage.tables import dataset_key
from provgraph.index.periods import microseconds
from provgraph.index.schema import ANY_TEXT, insert, listed, select
from provgraph.model.events import EventShape, LineageEvent
from provgraph.model.prov import instant
from provgraph.records.events import Encoded
from provgraph.records.terms import digest
from provgraph.storage.database import Database

_OUT_OF_ORDER = ""  # the form of an event that was dated ahead, which makes the order of all its job's events matter
_DIGITS = 16
_form = itemgetter(1)
_Event = tuple[int, str, int, str]  # its time, form, position and run


def add(index: Database, records: Iterable[tuple[int, Encoded]]) -> None:
    """Add those of some records that are events, each with its position."""
    rows, shapes = [], set()
    forms: dict[object, str] = {}
    for sequence, (header, event, *_) in records:
        if isinstance(event, LineageEvent):
            if (key := (event.kind, event.type, event.shape.id, event.producer, event.user)) not in forms:
                forms[key] = digest(*key)[:_DIGITS]
            form = _OUT_OF_ORDER if event.received or event.is_misdated else forms[key]
            time = microseconds(instant(header.time))
            rows.append((str(header.job), sequence, time, event.run or "", form))
            shapes.add((str(header.job), event.shape))
    insert(index, "event", rows)
    _add_mentions(index, shapes)


def remove(index: Database, job: str, sequence: int) -> None:
    """Remove an event. What its job mentions stays until `replace_mentions`."""
    index.rows("DELETE FROM event WHERE job = ? AND sequence = ?", job, sequence)


def replace_mentions(index: Database, jobs: Collection[str], records: Iterable[Encoded]) -> None:
    """Replace what some jobs mention with what their deciding events do."""
    index.rows(f"DELETE FROM event_mention WHERE job {ANY_TEXT}", listed(jobs))
    events = ((str(header.job), event) for header, event, *_ in records if header.job in jobs)
    _add_mentions(index, {(job, event.shape) for job, event in events if isinstance(event, LineageEvent)})


def _add_mentions(index: Database, shapes: Iterable[tuple[str, EventShape]]) -> None:
    rows = {
        (key, job)
        for job, shape in shapes
        for key in (shape.id, *(dataset_key(dataset.ref) for dataset in described_in(shape)))
    }
    insert(index, "event_mention", sorted(rows), "ON CONFLICT DO NOTHING")


def mentioned_by(index: Database, jobs: Iterable[str]) -> set[str]:
    """Return the keys of the shapes and datasets that any event of some jobs has."""
    return {key for (key,) in select(index, "SELECT key FROM event_mention WHERE 1 = 1", "job", jobs)}


def mentioning(index: Database, keys: Iterable[str]) -> set[str]:
    """Return the jobs with an event that has one of some shapes or datasets."""
    return {job for (job,) in select(index, "SELECT DISTINCT job FROM event_mention WHERE 1 = 1", "key", keys)}


def still_mentioned(index: Database, keys: Iterable[str]) -> set[str]:
    """Return those of some shapes and datasets that any event has."""
    return {key for (key,) in select(index, "SELECT DISTINCT key FROM event_mention WHERE 1 = 1", "key", keys)}


def jobs_after(index: Database, when: datetime) -> set[str]:
    """Return the jobs that have an event later than a time."""
    return {job for (job,) in index.rows("SELECT DISTINCT job FROM event WHERE time > ?", microseconds(when))}


def deciding(
    index: Database, jobs: Iterable[str], until: datetime | int | None = None, runs: Collection[str] = ()
) -> list[int]:
    """Return the positions of events that give some jobs the state that all their events do, and those of some `runs`.

    Only the events up to a time or a position count, if one is given.
    """
    query, bound, sequences = "SELECT time, form, sequence, run FROM event WHERE job = ?", [], list[int]()
    if until is not None:
        query += " AND sequence <= ?" if isinstance(until, int) else " AND time <= ?"
        bound = [until if isinstance(until, int) else microseconds(until)]
    for job in jobs:
        by_run: defaultdict[str | int, list[_Event]] = defaultdict(list)
        for event in sorted(index.rows(query, job, *bound)):
            by_run[event[3] or event[2]].append(event)  # an event without a run stands alone
        chosen = chain(_deciding_runs(by_run.values()), (by_run[run] for run in runs))
        sequences += {event[2] for events in chosen for event in events}
    return sequences


def _deciding_runs(runs: Collection[list[_Event]]) -> Iterator[list[_Event]]:
    """Of the runs whose events have the same forms in the same order, yield those in which one of them is latest.

    All that tie are yielded, as it is for the states to choose between them.
    """
    alike: defaultdict[Sequence[str], list[list[_Event]]] = defaultdict(list)
    for events in runs:
        alike[tuple(map(_form, events))].append(events)
    if any(_OUT_OF_ORDER in forms for forms in alike):
        yield from runs
        return
    for group in alike.values():
        for column in zip(*group, strict=True):
            latest = max(column)[0]
            yield from (events for events, event in zip(group, column, strict=True) if event[0] == latest)

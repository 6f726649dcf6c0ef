"""The tables `event` and `event_mention`, which find the few OpenLineage events that decide a job's state.

States only take minima and maxima, so an event cannot be subtracted from them. But most runs repeat an earlier one, and
of those only the latest counts.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from provgraph.index.openlineage.states import described_in, stamp_of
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


class _Event(NamedTuple):
    stamp: str
    form: str
    sequence: int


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
            rows.append((str(header.job), sequence, time, event.run or "", form, stamp_of(event)))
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


def deciding(
    index: Database, jobs: Iterable[str], until: datetime | int | None = None, runs: Collection[str] = ()
) -> list[int]:
    """Return the positions of events that give some jobs the state that all their events do, and those of some `runs`.

    Only the events up to a time or a position count, if one is given.
    """
    query, bound = f"SELECT job, run, stamp, form, sequence FROM event WHERE job {ANY_TEXT}", []
    if until is not None:
        query += " AND sequence <= ?" if isinstance(until, int) else " AND time <= ?"
        bound = [until if isinstance(until, int) else microseconds(until)]
    by_job: defaultdict[str, defaultdict[str, list[_Event]]] = defaultdict(lambda: defaultdict(list))
    new = tuple.__new__  # twice as quick as _Event(...)
    for row in index.rows(query, listed(jobs), *bound):
        by_job[row[0]][row[1] or f" {row[2]}"].append(new(_Event, row[2:]))  # an event without a run stands alone
    return [
        event.sequence
        for by_run in by_job.values()
        for run in {*_deciding_runs(by_run), *(run for run in runs if run in by_run)}
        for event in by_run[run]
    ]


def _deciding_runs(by_run: dict[str, list[_Event]]) -> Iterator[str]:
    """Of the runs whose events have the same forms in the same order, yield those in which one of them is latest."""
    alike: defaultdict[Sequence[str], list[tuple[str, ...]]] = defaultdict(list)
    for run, events in by_run.items():
        stamps, forms, _ = zip(*sorted(events), strict=True)
        alike[forms].append((*stamps, run))
    if any(_OUT_OF_ORDER in forms for forms in alike):
        yield from by_run
        return
    for runs in alike.values():
        *columns, names = zip(*runs, strict=True)
        for stamps in columns:
            latest = max(stamps)
            yield names[stamps.index(latest)]
            moment = latest.partition(" ")[0]  # at one instant, facts go by the stamp, but runs rank by their ids
            yield max(name for stamp, name in zip(stamps, names, strict=True) if stamp >= moment)

"""Takes what a remote pipeline has recorded. Its client has checked it, but need not be provgraph's."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import Response

from provgraph.api.client.recorder import KINDS
from provgraph.api.client.wire import hints
from provgraph.ingest import document_checks
from provgraph.ingest.recorder import numbered_records
from provgraph.model.errors import UsageError
from provgraph.model.pipeline_events import GRANULARITIES, STEP_TYPES, Json, Match, Milestone, Removal, RunEvent, Write
from provgraph.model.property_paths import segments
from provgraph.model.users import AccessError
from provgraph.records.documents.names import document_iri
from provgraph.records.events import Encoded, decode, encode_run, timestamp
from provgraph.records.terms import ID, mint
from provgraph.server.responses import json_response
from provgraph.server.routing import Caller, InSpace, Route, Serving
from provgraph.storage.job_liveness import renew
from provgraph.storage.log import Latest, Log

_COUNTED = re.compile(r"written|deleted|archived|matched|error|merge|mergedSource|unmerged")
_STATUSES = ("finished", "finished-with-errors", "failed")


class Recorded(BaseModel):
    """The form of the events is private to provgraph's own client."""

    model_config = ConfigDict(extra="forbid")

    events: list[tuple[str, list[Any]]]
    again: bool = False
    running: list[str] = Field([], max_length=100)  # the jobs whose leases are renewed


def record(recorded: Recorded, space: InSpace, user: Caller, service: Serving) -> Response:
    """Store a batch of what `space.job` recorded elsewhere: all of it, or none."""
    try:
        events = [_checked(_unpacked(KINDS[kind], fields), user.name) for kind, fields in recorded.events]
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise UsageError(f"A recorded event is not valid: {error}") from None
    store = space._store
    number, log = store.space_id(create=True), store.log()

    def make(latest: Latest) -> list[Encoded]:
        if not events or (recorded.again and _is_held(log, number, events[0])):
            return []
        _require_own_jobs(log, number, events)
        records = list(numbered_records(events, latest))
        identifiers = [one.header.id for one in records]
        if len(set(identifiers)) < len(identifiers) or log.held(number, identifiers):
            raise UsageError("A recorded event is in the store already.")
        for one in records:  # a record that cannot be replayed must never enter the log
            decode(one.header, one.xml)
        return records

    starts = (one for one in events if isinstance(one, Milestone) and not (one.step or one.ending))
    known = (job for job in recorded.running if next(log.entries(number, job=job or ID), None))
    if running := {*(start.execution.id for start in starts), *known}:
        renew(log, running)
    commit = store.commit(make)
    if commit.records:
        service.intake.indexing.add(store, commit)
    return json_response({"records": len(commit.records)})


def _unpacked(hint: Any, value: Any) -> Any:
    inner = get_args(hint)
    if isinstance(hint, UnionType):
        wanted = {"json": Json, "float": float}[next(iter(value), "")] if isinstance(value, dict) else type(value)
        kinds = (
            one for one in inner if one is wanted or (wanted is list and issubclass(get_origin(one) or one, tuple))
        )
        return _unpacked(next(kinds, inner[0]), value)
    if isinstance(value, list) and hasattr(hint, "_fields"):
        return hint(*(_unpacked(*pair) for pair in zip(hints(hint).values(), value, strict=True)))
    if isinstance(value, list) and get_origin(hint) is tuple:
        return tuple(
            _unpacked(*pair) for pair in zip(inner[:1] * len(value) if ... in inner else inner, value, strict=True)
        )
    if hint is Json and isinstance(value, dict):
        json.loads(value["json"])
        return Json(document_checks.storable(value["json"]))
    if hint is float and isinstance(value, dict):
        return float(value["float"])
    if type(value) is not hint or hint not in (str, int, bool, NoneType) or (hint is int and abs(value) >= 2**63):
        raise TypeError(f"{str(value)[:80]!r} is of the wrong type.")
    return document_checks.storable(value) if isinstance(value, str) else value


def _checked(event: RunEvent, user: str) -> RunEvent:
    """Ids, times and the names of counts go into IRIs and XML as they are."""
    job, step = event.execution, event.step
    texts, times = [job.flow], [job.started, event.time]
    sound = bool(re.fullmatch(f"{ID}j[0-9a-f]{{32}}", job.id))
    if step:
        texts.append(step.name)
        times.append(step.started)
        sound &= step.id == mint("t", job.id, step.position)
        sound &= step.type in STEP_TYPES and step.granularity in GRANULARITIES
    if isinstance(event, Write):
        texts += [text for one in (event.version, *event.sources) for text in (one.namespace, one.uri)]
        paths = [pair for one in event.properties for pair in one.sources or ()]
        texts += [one.name for one in event.properties] + [path for _, path in paths]
        texts += [name for one in event.properties for name, _ in one.attributes]
        sound &= all(0 <= position < len(event.sources) for position, _ in paths) and not event.version.file
        sound &= len({segments(one.name) for one in event.properties}) == len(event.properties)
        sound &= all(one.number == 0 for one in event.sources) and len(set(event.sources)) == len(event.sources)
    elif isinstance(event, Milestone):
        if ending := event.ending:
            sound &= ending.status in _STATUSES
            sound &= all(_COUNTED.fullmatch(name) for name, _ in (*ending.counts, *ending.summary))
        else:
            sound &= event.time == (step or job).started
    else:
        versions = event.versions if isinstance(event, Match) else (event.version,)
        texts += [text for one in versions for text in (one.namespace, one.uri)]
        sound &= len(set(versions)) == (2 if isinstance(event, Match) else 1) and not any(one.file for one in versions)
        event = event._replace(id=mint("k" if isinstance(event, Match) else "z", event.step.id, event.id))
    for text in texts:
        document_checks.text(text, "A name")
    if not sound or any(timestamp(datetime.fromisoformat(time)) != time for time in times):
        raise ValueError("its ids, times or parts do not agree.")
    return event._replace(execution=job._replace(user=user))


def _is_held(log: Log, space: int, event: RunEvent) -> bool:
    """A batch is stored whole, so its first event speaks for it."""
    if not isinstance(event, Write):
        return bool(log.held(space, [event.id if isinstance(event, Removal | Match) else encode_run(event).header.id]))
    versions = log.about(space, document_iri(event.version.namespace, event.version.uri))
    return any((one.header.job, one.header.time) == (event.execution.id, event.time) for one in versions)


def _require_own_jobs(log: Log, space: int, events: Sequence[RunEvent]) -> None:
    """To add to another's job would be to amend it."""
    for execution in {event.execution for event in events}:
        start = Milestone(execution, None, execution.started)
        entry = log.entry(space, encode_run(start).header.id)
        if entry is None and start in events and next(log.entries(space, job=execution.id), None) is None:
            continue
        if entry is None or decode(entry.header, entry.xml).event != start:
            raise AccessError(f"The job {execution.flow} was not started here by {execution.user}.")


ROUTES = [Route("POST", "/api/v1/recordings", "writer", record, creates=True)]

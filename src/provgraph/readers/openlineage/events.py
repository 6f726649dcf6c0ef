"""Validates and reads one OpenLineage event."""

import json
import re
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from provgraph.model.errors import InputError
from provgraph.model.events import EVENT_TYPES, LineageEvent, Parent, Ref
from provgraph.readers.openlineage.json_parts import Part, parts_of
from provgraph.readers.openlineage.secrets import masked_part
from provgraph.readers.openlineage.shapes import shape_of
from provgraph.readers.openlineage.values import JsonObject, excerpt

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 100
TOO_DEEP = f"the event is nested more than {MAX_DEPTH} deep."
_TIME = re.compile(
    r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d)?)(?:[.,](\d+))? ?(Z|[+-]\d\d(?::?\d\d)?)?(?:\[[^\]]+\])?", re.ASCII
)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_ERROR_LENGTH = 500
_CONTAINERS = (dict, list, tuple)


def read_event(value: object) -> LineageEvent:
    """Validate an event that was parsed from JSON, whole or in parts, and mask its secrets.

    Raises `InputError` with the path of the part that is wrong.
    """
    event = value if isinstance(value, Part) else _whole(value)
    encoded = _encoded(event.text)
    if event.brackets > MAX_DEPTH:
        _check_depth(event.value)
    if event.is_hinted:
        if event is not value:
            event.value = json.loads(event.text)  # a caller's tuples become lists, and its keys text
        event = masked_part(event)
        encoded = _encoded(event.text)
    return _read(event, encoded)


def stored_event(text: str) -> LineageEvent:
    """Read an event from the log, where it is already validated and masked."""
    event = parts_of(text) or _whole(json.loads(text))
    return _read(event, text.encode())._replace(text=text)


def is_uuid(run: str) -> bool:
    return _UUID.fullmatch(run) is not None


def _check_depth(value: dict[str, Any]) -> None:
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        level = [
            part
            for container in level
            for part in (container.values() if isinstance(container, dict) else container)
            if isinstance(part, _CONTAINERS)
        ]
        if not level:
            return
    raise InputError(TOO_DEEP)


def _whole(value: object) -> Part:
    """Return an event as one part. Raises `InputError` if it cannot be serialised."""
    if not isinstance(value, dict):
        raise InputError(f"an event must be a JSON object, not {type(value).__name__}.")
    try:
        return Part(None, value)
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except (TypeError, ValueError) as error:
        raise InputError(f"the event cannot be written as JSON: {error}.") from None


def _encoded(text: str) -> bytes:
    """Return an event's JSON in UTF-8. Raises `InputError` if it is too large or is not text."""
    try:
        encoded = text.encode()
    except UnicodeEncodeError:
        raise InputError("the event holds half of a surrogate pair, which is not text.") from None
    if len(encoded) > MAX_BYTES:
        raise InputError(f"the event is larger than {MAX_BYTES >> 20} MiB.")
    return encoded


def _read(whole: Part, encoded: bytes) -> LineageEvent:
    event = JsonObject(whole.value)
    kind = "run" if event.has("run") else "job" if event.has("job") else "dataset"
    if not event.has(kind):
        raise InputError('this is not an OpenLineage event: it has no "job" and no "dataset".')
    instant = _instant(event)
    subject = event.child("dataset" if kind == "dataset" else "job")
    job = subject.ref()
    run, event_type, parent, root, error = None, "OTHER", None, None, ""
    if kind == "run":
        about_run = event.child("run")
        run, facets = _run_id(about_run.required("runId")), about_run.child("facets")
        event_type = event.text("eventType").upper() or event_type
        if event_type not in EVENT_TYPES:
            event.refuse("eventType", f"must be one of {', '.join(EVENT_TYPES)}, not {excerpt(event_type)}")
        if facets.value and (named := facets.child("parent" if facets.has("parent") else "parentRun")).value:
            parent, root = _parent(named), _parent(named.child("root"))
        if isinstance(facets.value.get("errorMessage"), dict):
            error = facets.child("errorMessage").optional_text("message")[:_ERROR_LENGTH]
    if parent is None and kind != "dataset":
        parent = _parent(subject.child("facets").child("parent"))
    digest, shape = sha256(encoded).hexdigest()[:32], shape_of(whole, job, kind)
    producer = event.optional_text("producer")
    return LineageEvent(digest, kind, job, run, event_type, instant, producer, parent, root, error, shape, whole.text)


def _run_id(text: str) -> str:
    return text.lower() if is_uuid(text) else text


def _parent(facet: JsonObject) -> Parent | None:
    """Return the parent that a facet names, or None."""
    if not facet.value:
        return None
    job = facet.child("job") if facet.has("job") else facet
    run = _run_id(facet.child("run").text("runId")) or None
    ref = Ref(job.text("namespace"), job.text("name")) if job.text("name") else None
    return Parent(ref, run) if ref or run else None


def _instant(event: JsonObject) -> str:
    """Return `eventTime` in UTC with nine decimals, so that it sorts as text. A time without an offset is in UTC."""
    text = event.required("eventTime")
    if match := _TIME.fullmatch(text.strip().upper()):
        try:
            moment = datetime.fromisoformat(match[1] + (match[3] or "Z")).astimezone(UTC)
            return f"{moment.isoformat()[:19]}.{(match[2] or '')[:9]:0<9}"
        except (ValueError, OverflowError):
            pass
    advice = "is a placeholder that has not been filled in" if "{{" in text or "${" in text else "is not a time"
    raise InputError(f"eventTime {excerpt(text)} {advice}. Give a time such as 2024-05-01T10:00:00Z.")

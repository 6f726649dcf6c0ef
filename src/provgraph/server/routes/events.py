"""The routes of OpenLineage's HTTP transport."""

from collections.abc import Callable
from typing import TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from provgraph.ingest.events import Prepared, prepare
from provgraph.model.errors import InputError
from provgraph.readers.openlineage.files import parse_json
from provgraph.server import metrics
from provgraph.server.responses import json_response
from provgraph.server.routing import Route
from provgraph.server.service import Service

_T = TypeVar("_T")
_SMALL_BYTES = 20_000  # handing these to a thread costs more than reading them does


async def event(request: Request) -> Response:
    """Take one OpenLineage event. A 200 means that it is durable, and that the next query sees it."""
    prepared = await _read(request, lambda body: prepare(parse_json(body)), "The event")
    (new,) = await _store(request, [prepared])
    status = "stored" if new else "repeated"
    metrics.EVENTS.labels(status).inc()
    return json_response({"id": prepared.header.id, "status": status})


async def batch(request: Request) -> Response:
    """Take an array of OpenLineage events. The valid ones are stored, and the others listed with their reasons."""
    checked = await _read(request, _checked, "The batch")
    good = [one for one in checked if not isinstance(one, InputError)]
    failed = [
        {"index": index, "reason": str(one), "retriable": False}
        for index, one in enumerate(checked)
        if isinstance(one, InputError)
    ]
    new = await _store(request, good) if good else []
    for outcome, count in {"stored": sum(new), "repeated": len(new) - sum(new), "refused": len(failed)}.items():
        metrics.EVENTS.labels(outcome).inc(count)
    counts = {"received": len(checked), "successful": len(good), "failed": len(failed)}
    answer = {
        "status": "partial_success" if failed else "success",
        "summary": {**counts, "retriable": 0, "non_retriable": len(failed)},
        "failed_events": failed,
    }
    if failed and not good:
        error = f"Every event is refused. The first: {failed[0]['reason']}"
        return json_response({**answer, "status": "failed", "error": error, "type": "InputError"}, 400)
    return json_response(answer)


async def _store(request: Request, events: list[Prepared]) -> list[bool]:
    service: Service = request.app.state.service
    return await service.intake.store(request.state.space._store, events)


async def _read(request: Request, read: Callable[[bytes], _T], what: str) -> _T:
    body = await request.body()
    try:
        return read(body) if len(body) < _SMALL_BYTES else await run_in_threadpool(read, body)
    except InputError as error:
        metrics.EVENTS.labels("refused").inc()
        raise InputError(f"{what} is refused: {error}") from None


def _checked(body: bytes) -> list[Prepared | InputError]:
    events = parse_json(body)
    if isinstance(events, dict) and list(events) == ["events"]:  # as OpenMetadata's clients send it
        events = events["events"]
    if not isinstance(events, list):
        raise InputError("it must be a JSON array of events.")
    checked: list[Prepared | InputError] = []
    for one in events:
        try:
            checked.append(prepare(one))
        except InputError as error:
            checked.append(error.with_traceback(None))
    return checked


def _body(schema: object) -> dict[str, object]:
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


_EVENT = {"type": "object", "description": "An OpenLineage RunEvent, JobEvent or DatasetEvent."}
_EVENTS = {"type": "array", "items": _EVENT}
ROUTES = [
    Route("POST", "/api/v1/lineage", "writer", event, creates=True, direct=True, openapi=_body(_EVENT)),
    Route("POST", "/api/v1/lineage/batch", "writer", batch, creates=True, direct=True, openapi=_body(_EVENTS)),
]

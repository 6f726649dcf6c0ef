"""The routes of OpenLineage's HTTP transport."""

from collections.abc import Callable
from typing import TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from provgraph.api.hosting.requests import PreparedEvent, prepare_batch, prepare_event
from provgraph.model.errors import InputError
from provgraph.server import metrics
from provgraph.server.responses import json_response
from provgraph.server.routing import Route
from provgraph.server.service import Service

_T = TypeVar("_T")
_SMALL_BYTES = 20_000  # parsing a body this small costs less than handing it to a thread


async def event(request: Request) -> Response:
    """Store one OpenLineage event. Status 200 means that it is durable, and that the next query sees it."""
    prepared = await _read(request, prepare_event, "The event")
    (new,) = await _store(request, [prepared])
    status = "stored" if new else "repeated"
    metrics.EVENTS.labels(status).inc()
    return json_response({"id": prepared.header.id, "status": status})


async def batch(request: Request) -> Response:
    """Store an array of OpenLineage events. Valid events are stored, and invalid ones are listed with the reason."""
    outcomes = await _read(request, prepare_batch, "The batch")
    valid = [item for item in outcomes if not isinstance(item, InputError)]
    failed = [
        {"index": index, "reason": str(item), "retriable": False}
        for index, item in enumerate(outcomes)
        if isinstance(item, InputError)
    ]
    new = await _store(request, valid) if valid else []
    for outcome, count in {"stored": sum(new), "repeated": len(new) - sum(new), "refused": len(failed)}.items():
        metrics.EVENTS.labels(outcome).inc(count)
    counts = {"received": len(outcomes), "successful": len(valid), "failed": len(failed)}
    answer = {
        "status": "partial_success" if failed else "success",
        "summary": {**counts, "retriable": 0, "non_retriable": len(failed)},
        "failed_events": failed,
    }
    if failed and not valid:
        error = f"Every event is refused. The first: {failed[0]['reason']}"
        return json_response({**answer, "status": "failed", "error": error, "type": "InputError"}, 400)
    return json_response(answer)


async def _store(request: Request, events: list[PreparedEvent]) -> list[bool]:
    service: Service = request.app.state.service
    return await service.intake.store(request.state.space, events)


async def _read(request: Request, read: Callable[[bytes], _T], what: str) -> _T:
    body = await request.body()
    try:
        return read(body) if len(body) < _SMALL_BYTES else await run_in_threadpool(read, body)
    except InputError as error:
        metrics.EVENTS.labels("refused").inc()
        raise InputError(f"{what} is refused: {error}") from None


def _body(schema: object) -> dict[str, object]:
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


_EVENT = {"type": "object", "description": "An OpenLineage RunEvent, JobEvent or DatasetEvent."}
_EVENTS = {"type": "array", "items": _EVENT}
ROUTES = [
    Route("POST", "/api/v1/lineage", "writer", event, creates=True, direct=True, openapi=_body(_EVENT)),
    Route("POST", "/api/v1/lineage/batch", "writer", batch, creates=True, direct=True, openapi=_body(_EVENTS)),
]

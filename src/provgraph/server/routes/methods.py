"""A JSON route for each method in the table of calls."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import Body, Query
from starlette.requests import Request
from starlette.responses import Response

from provgraph.api.client import wire
from provgraph.api.client.calls import CALLS, Call
from provgraph.api.space import Space
from provgraph.model.errors import UsageError
from provgraph.server import child_jobs, permissions
from provgraph.server.arguments import arguments_model
from provgraph.server.routing import Caller, InSpace, Route, Serving


def _endpoint(call: Call) -> Callable[..., Any]:
    method = getattr(Space, call.name)

    async def endpoint(request: Request, space: InSpace, user: Caller, service: Serving, given: Any) -> Response:
        arguments = given.model_dump(exclude_unset=True, by_alias=True) if given else {}
        await permissions.require_for_call(service, user, space, call.name, arguments)
        whole = request.headers.get("accept") == wire.WHOLE
        work = partial(child_jobs.answer, call.name, *_as_python_takes(method, arguments), whole)
        if call.parses:
            return await service.chore(space, user, work)
        if (surveys := call.surveys or arguments.get("as_of") is not None) or call.walks:
            return await service.question(space, user, work, surveys, arguments.get("spaces") or ())
        return await service.method_turns.run(user.name, partial(work, space))

    model = arguments_model(call.name, in_query=call.verb != "POST", open_ended=call.fields)
    optional = not any(field.is_required() for field in model.model_fields.values())
    *shared, last = inspect.signature(endpoint).parameters.values()
    last = last.replace(
        annotation=Annotated[model, Body() if call.verb == "POST" else Query()],
        default=None if optional and call.verb == "POST" else last.empty,
    )
    endpoint.__signature__ = inspect.Signature([*shared, last])  # type: ignore[attr-defined]
    endpoint.__name__, endpoint.__doc__ = call.name, method.__doc__
    return endpoint


def _as_python_takes(method: Callable[..., Any], given: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if own := {"self", *wire.SERVERS_OWN} & given.keys():
        raise UsageError(f"{own.pop()} cannot be given to a server.")
    parameters = list(inspect.signature(method).parameters.values())[1:]
    last = next((number for number, one in enumerate(parameters) if one.kind is one.VAR_POSITIONAL), None)
    if last is None:
        return (), given
    rest = dict(given)
    first = [rest.pop(one.name, one.default) for one in parameters[:last]]
    return (*first, *rest.pop(parameters[last].name, ())), rest


ROUTES = [
    Route(
        call.verb,
        f"/api/v1/{call.path}",
        call.role,
        _endpoint(call),
        "store" if call.everywhere else "space",
        call.creates,
    )
    for call in CALLS
]

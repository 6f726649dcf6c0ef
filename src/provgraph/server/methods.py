"""A JSON route for each method in the table of calls."""

import inspect
from collections.abc import Callable
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from fastapi import Body, Query
from pydantic import BaseModel, ConfigDict, Field, create_model
from starlette.requests import Request
from starlette.responses import Response

from provgraph.api.remote import wire
from provgraph.api.remote.calls import CALLS, Call
from provgraph.api.space import Space
from provgraph.server import admission
from provgraph.server.responses import json_response
from provgraph.server.routing import Caller, InSpace, Route, Serving


def _endpoint(call: Call) -> Callable[..., Response]:
    method = getattr(Space, call.name)

    def endpoint(request: Request, space: InSpace, user: Caller, service: Serving, given: Any = None) -> Response:
        arguments = given.model_dump(exclude_unset=True) if given else {}
        others = arguments.get("spaces") or ()
        for other in [others] if isinstance(others, str) else others:
            admission.require_on_space(service, user, call.role, other)
        bound = inspect.BoundArguments(inspect.signature(method), {"self": space, **arguments})
        answer = method(*bound.args, **bound.kwargs)
        return json_response(wire.flattened(answer, private=request.headers.get("accept") == wire.WHOLE))

    model = _arguments(call)
    optional = not any(field.is_required() for field in model.model_fields.values())
    *shared, last = inspect.signature(endpoint).parameters.values()
    last = last.replace(
        annotation=Annotated[model, Body() if call.verb == "POST" else Query()],
        default=None if optional and call.verb == "POST" else last.empty,
    )
    endpoint.__signature__ = inspect.Signature([*shared, last])  # type: ignore[attr-defined]
    endpoint.__name__, endpoint.__doc__ = call.name, method.__doc__
    return endpoint


def _arguments(call: Call) -> type[BaseModel]:
    """An argument that is not known is refused: to ignore a misspelt one would give another question's answer."""
    fields: dict[str, Any] = {
        name: (kind if call.verb == "POST" else _in_query(kind), default)
        for name, (kind, default) in wire.remote_arguments(getattr(Space, call.name)).items()
    }
    return create_model(call.name.title().replace("_", ""), __config__=ConfigDict(extra="forbid"), **fields)


def _in_query(kind: Any) -> Any:
    """A query string has no types: one of several is a list of one, and what can be a number is one."""
    members = get_args(kind) if get_origin(kind) in (Union, UnionType) else ()
    if listed := next((one for one in members if get_origin(one) is list), None):
        return listed
    return Annotated[kind, Field(union_mode="left_to_right")] if int in members and str in members else kind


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

"""The OpenAPI description: FastAPI's, with the answers, the errors and the token added."""

from functools import cache
from typing import Any

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import Response

from provgraph.api.client import wire
from provgraph.api.client.calls import CALLS
from provgraph.api.space import Space
from provgraph.server.responses import json_response
from provgraph.server.routing import Route
from provgraph.server.schemas import OWNER, schema_of

_TEXT = {"type": "string"}
_ERROR = {
    "type": "object",
    "required": ["error", "type"],
    "properties": {"error": _TEXT, "type": _TEXT, "candidates": {"type": "array", "items": _TEXT}},
}


def openapi(request: Request) -> Response:
    """This description. `x-role` is the least role that a route needs, and `x-scope` says on which spaces."""
    return json_response(_described(request.app))


@cache
def _described(app: FastAPI) -> dict[str, Any]:
    document = app.openapi()
    schemas = document["components"]["schemas"]
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    schemas["Error"] = _ERROR
    failed = {"description": "An error", "content": _json({"$ref": "#/components/schemas/Error"})}
    for operation in (one for verbs in document["paths"].values() for one in verbs.values()):
        operation["responses"] = {"200": {"description": "Done"}, "default": failed}
    for call in CALLS:
        answer = wire.hints(getattr(Space, call.name))["return"]
        content = {"application/octet-stream": {}} if answer is bytes else _json(schema_of(answer, schemas))
        for prefix in ("", "/spaces/{space}"):
            document["paths"][f"{prefix}/api/v1/{call.path}"][call.verb.lower()]["responses"]["200"]["content"] = (
                content
            )
    for schema in schemas.values():
        schema.pop(OWNER, None)
    return document


def _json(schema: object) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}


ROUTES = [Route("GET", "/openapi.json", "reader", openapi, "anywhere")]

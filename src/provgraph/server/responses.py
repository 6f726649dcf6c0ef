"""Answers as HTTP responses."""

import json
from collections.abc import Mapping

from starlette.responses import Response

from provgraph.api.remote import wire


def json_response(
    value: object, status: int = 200, headers: Mapping[str, str] | None = None, whole: bool = False
) -> Response:
    """The JSON that the command line prints, without its indentation."""
    return Response(
        json.dumps(wire.flattened(value, whole), separators=(",", ":")), status, headers, "application/json"
    )

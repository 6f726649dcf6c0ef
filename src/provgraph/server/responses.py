"""Answers as HTTP responses."""

import json
from collections.abc import Mapping

from starlette.responses import Response

from provgraph.exports import plain


def json_response(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """The JSON that the command line prints, without its indentation."""
    return Response(json.dumps(plain.as_plain(value), separators=(",", ":")), status, headers, "application/json")

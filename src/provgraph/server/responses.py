"""Turns results into HTTP responses."""

import json
from collections.abc import Iterator, Mapping

from starlette.responses import Response

from provgraph.api.client import wire
from provgraph.model.errors import ProvgraphError
from provgraph.server.limits import MB, RESULT_BYTES

_encode = json.JSONEncoder(separators=(",", ":")).encode


def json_response(
    value: object, status: int = 200, headers: Mapping[str, str] | None = None, whole: bool = False
) -> Response:
    """Return a value as the JSON that the command line prints, without indentation."""
    text = _bounded_array(value, whole) if isinstance(value, Iterator) else _encode(wire.flattened(value, whole))
    return Response(text, status, headers, "application/json")


def result_response(result: object, whole: bool) -> Response:
    """Return the result of a space's method: bytes as a download, and anything else as JSON."""
    if isinstance(result, bytes):
        return Response(result, media_type="application/octet-stream", headers={"Content-Disposition": "attachment"})
    return json_response(result, whole=whole)


def _bounded_array(items: Iterator[object], whole: bool) -> str:
    """Serialise an iterator up to the size limit. All of it, as with records, may not fit in memory."""
    texts, size = [], 0
    for item in items:
        texts.append(_encode(wire.flattened(item, whole)))
        if (size := size + len(texts[-1])) > RESULT_BYTES:
            raise ProvgraphError(
                f"The list is larger than {RESULT_BYTES // MB} MB, which is the limit. Name a job, or use export."
            )
    return f"[{','.join(texts)}]"

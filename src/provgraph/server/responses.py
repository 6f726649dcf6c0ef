"""Answers as HTTP responses."""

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
    """The JSON that the command line prints, without its indentation."""
    text = _listed(value, whole) if isinstance(value, Iterator) else _encode(wire.flattened(value, whole))
    return Response(text, status, headers, "application/json")


def answer_response(answer: object, whole: bool) -> Response:
    """What a method of a space has returned."""
    if isinstance(answer, bytes):
        return Response(answer, media_type="application/octet-stream", headers={"Content-Disposition": "attachment"})
    return json_response(answer, whole=whole)


def _listed(items: Iterator[object], whole: bool) -> str:
    """What comes an item at a time, as records do, may be larger than memory."""
    texts, size = [], 0
    for item in items:
        texts.append(_encode(wire.flattened(item, whole)))
        if (size := size + len(texts[-1])) > RESULT_BYTES:
            raise ProvgraphError(
                f"The list is larger than {RESULT_BYTES // MB} MB, which is the limit. Ask for one job's, or export it."
            )
    return f"[{','.join(texts)}]"

"""Reads and decompresses request bodies, and refuses one as soon as it exceeds a limit."""

import gzip
import io
import re
import zlib
from typing import Any

from starlette.requests import Request

from provgraph.api.hosting.requests import parse_json
from provgraph.model.errors import InputError
from provgraph.server.errors import Refusal
from provgraph.server.limits import JSON_NESTING, MB

_STRINGS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


class BoundedRequest(Request):
    """A request whose body may have at most `limit` bytes, before and after decompression."""

    limit: int

    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            encoding = self.headers.get("content-encoding", "identity").strip().lower()
            if encoding not in ("identity", "gzip", "x-gzip"):
                raise Refusal(415, InputError(f"The Content-Encoding {encoding!r} is not supported. Use gzip or none."))
            _require_within(int(self.headers.get("content-length", 0)), self.limit)
            received = bytearray()
            async for chunk in self.stream():
                received += chunk
                _require_within(len(received), self.limit)
            self._body = bytes(received) if encoding == "identity" else _unzipped(bytes(received), self.limit)
        return self._body

    async def json(self) -> Any:
        body = await self.body()
        _require_shallow(body)
        try:
            return parse_json(body)
        except InputError as error:
            raise Refusal(400, InputError(f"The body is refused: {error}")) from None


def _require_shallow(text: bytes) -> None:
    depth = 0
    for bracket in _STRINGS.sub(b"", text).translate(None, _NOT_BRACKETS):
        depth += 1 if bracket in b"[{" else -1
        if depth > JSON_NESTING:
            raise Refusal(400, InputError(f"The JSON is nested more than {JSON_NESTING} deep, which is the limit."))


def _require_within(size: int, limit: int) -> None:
    if size > limit:
        raise Refusal(413, InputError(f"The body is larger than {limit // MB} MB, which is this server's limit."))


def _unzipped(packed: bytes, limit: int) -> bytes:
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Refusal(400, InputError(f"The body is not valid gzip: {error}.")) from None
    _require_within(len(content), limit)
    return content

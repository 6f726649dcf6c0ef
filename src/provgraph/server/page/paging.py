"""Sends long lists to the web page one page at a time."""

from collections.abc import Callable, Sequence
from typing import Annotated, TypeVar

from fastapi import Query
from starlette.responses import Response

from provgraph.server.responses import json_response

PAGE = 100
Offset = Annotated[int, Query(ge=0)]
_T = TypeVar("_T")


def page_response(
    items: Sequence[_T], offset: int, as_json: Callable[[_T], object] = lambda item: item, size: int = PAGE
) -> Response:
    """Return one page of a list, with the length of the whole list."""
    return json_response({"total": len(items), "items": [as_json(item) for item in items[offset : offset + size]]})

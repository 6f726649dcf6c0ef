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
    items: Sequence[_T],
    offset: int,
    as_json: Callable[[_T], object] = lambda item: item,
    size: int = PAGE,
    total: int | None = None,
) -> Response:
    """Return one page of a list, with the length of the whole list, which is `total` if only its start is given."""
    page = [as_json(item) for item in items[offset : offset + size]]
    return json_response({"total": len(items) if total is None else total, "items": page})

"""Long lists reach the page a part at a time, with their total."""

from collections.abc import Callable, Sequence
from typing import Annotated, TypeVar

from fastapi import Query
from starlette.responses import Response

from provgraph.server.responses import json_response

PAGE = 100
Offset = Annotated[int, Query(ge=0)]
_T = TypeVar("_T")


def page_response(
    items: Sequence[_T], offset: int, shown: Callable[[_T], object] = lambda item: item, size: int = PAGE
) -> Response:
    return json_response({"total": len(items), "items": [shown(item) for item in items[offset : offset + size]]})

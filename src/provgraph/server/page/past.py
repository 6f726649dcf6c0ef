"""The page's looks at the past replay records, so they run where the time is limited."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from provgraph.server.routing import Caller, InSpace, Serving


def limited(endpoint: Callable[..., Response]) -> Callable[..., Any]:
    """For an endpoint that takes the space first, and `as_of` by itself or in a model."""

    async def route(user: Caller, service: Serving, space: InSpace, **given: Any) -> Response:
        work = partial(endpoint, **given)
        if given.get("as_of") or any(getattr(one, "as_of", None) for one in given.values()):
            return await service.question(space, user, work, surveys=True)
        return await run_in_threadpool(work, space)

    user, service, *_ = inspect.signature(route).parameters.values()
    route.__signature__ = inspect.Signature([user, service, *inspect.signature(endpoint).parameters.values()])  # type: ignore[attr-defined]
    route.__name__, route.__doc__ = endpoint.__name__, endpoint.__doc__
    return route

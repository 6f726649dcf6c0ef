"""Bounds how much of one kind of slow work runs at once."""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

import anyio

_T = TypeVar("_T")


class Turns:
    """No user gets more than half of the places. The threads are not those that other requests need."""

    def __init__(self, places: int) -> None:
        self._all = anyio.CapacityLimiter(places)
        self._own: defaultdict[str, anyio.Semaphore] = defaultdict(lambda: anyio.Semaphore(places // 2))

    async def run(self, user: str, work: Callable[[], _T]) -> _T:
        async with self._own[user]:
            return await anyio.to_thread.run_sync(work, limiter=self._all, abandon_on_cancel=True)

"""Keeps the latest answers until their space changes, so that opening a box does not trace again."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Generic, TypeVar

from provgraph.api.space import Space

_T = TypeVar("_T")


class Memory(Generic[_T]):
    """It holds answers of at most `room` objects in all, or else the last alone."""

    def __init__(self, size: Callable[[_T], int], room: int) -> None:
        self._size, self._room = size, room
        self._kept: OrderedDict[Hashable, _T] = OrderedDict()
        self._lock = Lock()

    def get(self, space: Space, question: Hashable, answer: Callable[[], _T]) -> _T:
        with space._reading() as snapshot:
            key = (space.folder, space.name, snapshot.head, snapshot.epoch, question)
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
        found = answer()
        with self._lock:
            self._kept[key] = found
            while len(self._kept) > 1 and sum(self._size(one) + 1000 for one in self._kept.values()) > self._room:
                self._kept.popitem(last=False)
        return found

"""Frozen copies of the graphs, so that a query holds no lock and blocks no writer."""

import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

from provgraph.api.space import Space
from provgraph.storage.files import CHECKPOINTS
from provgraph.storage.log import Head, Log
from provgraph.storage.oxigraph import Graphs
from provgraph.storage.store import Store

_REUSED_SECONDS = 600


class _Checkpoint:
    """One copy. Its files are hard links, so it is cheap. They are deleted when the last holder releases it."""

    def __init__(self, store: Store) -> None:
        self._made = time.monotonic()
        self._holders, self._lock = 1, Lock()
        space = store.space_id()
        self.opener, self._folder, self._head = store.copy_graphs()
        self._place = (space, self._folder.exists())  # a remote engine makes no folder

    def has_reached(self, log: Log, space: int, head: Head) -> bool:
        is_fresh = time.monotonic() - self._made < _REUSED_SECONDS and self._place == (space, self._folder.exists())
        return is_fresh and self._head.sequence >= head.sequence and log.holds(space, self._head)

    def hold(self, change: int) -> None:
        with self._lock:
            self._holders += change
            if not self._holders:
                shutil.rmtree(self._folder, ignore_errors=True)


class Checkpoints:
    def __init__(self, folder: Path, longest_use: float) -> None:
        self._folder = folder / CHECKPOINTS
        self._longest_life = 2 * (_REUSED_SECONDS + longest_use)
        self._latest: dict[str, _Checkpoint] = {}
        self._locks: defaultdict[str, Lock] = defaultdict(Lock)

    @contextmanager
    def current(self, space: Space) -> Iterator[Callable[[], Graphs]]:
        """Yield a function that opens an up-to-date copy of a space's graphs, and can be sent to another process."""
        store = space._store
        head = store.log().head(space_id := store.space_id())  # before the wait, so that those who wait share a copy
        with self._locks[store.space]:
            latest = self._latest.get(store.space)
            if latest is None or not latest.has_reached(store.log(), space_id, head):
                self._drop(store.space)
                self._sweep()
                latest = self._latest[store.space] = _Checkpoint(store)
            latest.hold(1)
        try:
            yield latest.opener
        finally:
            latest.hold(-1)

    def close(self) -> None:
        for space in list(self._latest):
            self._drop(space)

    def _drop(self, space: str) -> None:
        if checkpoint := self._latest.pop(space, None):
            checkpoint.hold(-1)

    def _sweep(self) -> None:
        """Delete the old copies that a killed server left behind. Newer ones may belong to another server."""
        with suppress(OSError):
            for path in self._folder.iterdir():
                if time.time() - path.stat().st_mtime > self._longest_life:
                    shutil.rmtree(path, ignore_errors=True)

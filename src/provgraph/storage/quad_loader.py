"""Loads the quads of many records into the graphs on other threads, while Python goes on."""

from collections import deque
from functools import partial
from types import TracebackType

from provgraph.storage.background import Task
from provgraph.storage.oxigraph import Graphs, Oxigraph

# Each load into the embedded engine adds a set of files, which it must then merge, so few and large loads are quickest.
# One takes about four times its size in memory.
_CHUNK_BYTES = 150_000_000
_REMOTE_CHUNK_BYTES = 16_000_000


class QuadLoader:
    """Leaving the `with` block waits until all that was added is loaded, and raises what a load raised."""

    def __init__(self, graphs: Graphs, saves_memory: bool = False) -> None:
        self._graphs = graphs
        is_embedded = isinstance(graphs, Oxigraph)
        self._chunk_bytes = _CHUNK_BYTES if is_embedded else _REMOTE_CHUNK_BYTES
        self._chunk_bytes //= 2 if saves_memory else 1
        self._side_by_side = 2 if is_embedded and not saves_memory else 0
        self._started = 0
        self._texts: list[str] = []
        self._bytes = 0
        self._running: deque[Task] = deque()

    def add(self, quads: str) -> None:
        self._texts.append(quads)
        self._bytes += len(quads)
        if self._bytes >= self._chunk_bytes:
            self.start()

    def start(self) -> None:
        """Start to load what has been added so far."""
        if self._bytes:
            # Only the first two run side by side. After those the engine's merging needs the other core, and memory.
            if self._started >= self._side_by_side:
                self.wait()
            self._started += 1
            quads, self._texts, self._bytes = "".join(self._texts), [], 0
            self._running.append(Task(partial(self._graphs.add, quads)))

    def start_if_idle(self) -> None:
        """Start unless the engine has work already, in which case more can join what is left."""
        if not self._running:
            self.start()

    def wait(self) -> None:
        """Wait for every load that has started, even if one has failed, as they rely on the caller's lock."""
        if self._running:
            try:
                self._running.popleft().result()
            finally:
                self.wait()

    def __enter__(self) -> "QuadLoader":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if error is None:
                self.start()
        finally:
            self.wait()

"""Keeps a space's embedded graphs open between one process's operations, until another process waits for them.

Opening and closing Oxigraph costs more than a trace. Each close also writes files, and abandons the merging of earlier
ones. So the process keeps the exclusive file lock, and its threads share one handle under a lock of their own.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Condition, Lock, Thread

import pyoxigraph as ox

from provgraph.model.errors import StoreError
from provgraph.storage.locks import LOCK_TIMEOUT, is_awaited, locked
from provgraph.storage.oxigraph import Oxigraph

_POLL_SECONDS = 0.02
_IDLE_SECONDS = 3.0  # without a write, after which the lease ends
_UNFLUSHED_BYTES = 32_000_000  # this bounds memory, and the time that closing takes


class HeldGraphs(Oxigraph):
    """Writable graphs that stay open."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.folder = folder

    def flush_above(self, size: int) -> None:
        """Flush if the engine's newest write-ahead log is larger than a number of bytes."""
        if (newest := max(self.folder.glob("*.log"), default=None)) and newest.stat().st_size > size:
            self._run(ox.Store.flush)


class _ThreadLock:
    """A readers-and-writer lock between threads. A waiting writer holds the turnstile, so readers cannot starve it."""

    def __init__(self) -> None:
        self._turnstile = Lock()
        self._changed = Condition()
        self._holders = 0  # -1 for a writer

    @contextmanager
    def locked(self, exclusive: bool) -> Iterator[None]:
        with self._turnstile, self._changed:
            if not self._changed.wait_for(
                lambda: self._holders == 0 or (self._holders > 0 and not exclusive), LOCK_TIMEOUT
            ):
                raise StoreError("The store is busy: another request has not released it. Try again later.")
            self._holders += -1 if exclusive else 1
        try:
            yield
        finally:
            with self._changed:
                self._holders -= -1 if exclusive else 1
                self._changed.notify()


class Lease:
    """A space's lock and open graphs. A writer that calls `renew` leaves both to the process when it is done."""

    def __init__(self, lock_file: Path) -> None:
        self.graphs: HeldGraphs | None = None
        self._lock_file = lock_file
        self._threads = _ThreadLock()
        self._file: ExitStack | None = None  # the exclusive file lock
        self._watched: ExitStack | None = None  # the last such lock for which a thread was started
        self._closing = Lock()  # a flush needs no other lock, but must end before the graphs close
        self._is_renewed = False
        self._ends = 0.0

    @contextmanager
    def locked(self, exclusive: bool, reopen: bool = False) -> Iterator[None]:
        """Hold the space's lock against threads and processes. With `reopen`, a writer finds the graphs closed."""
        with self._threads.locked(exclusive), ExitStack() as stack:
            if exclusive:
                if reopen:
                    self.close_graphs()
                if self._file is None:
                    file = ExitStack()
                    file.enter_context(locked(self._lock_file, True))
                    self._file = file
                self._is_renewed = False
                stack.callback(self._keep_or_end)
            elif self._file is None:
                stack.enter_context(locked(self._lock_file, False))
            yield

    def renew(self) -> None:
        """Keep the lock and the graphs for a while. The caller holds the exclusive lock."""
        self._is_renewed, self._ends = True, time.monotonic() + _IDLE_SECONDS

    def flush_above(self, size: int) -> None:
        """Flush the graphs if that many bytes wait for it. Readers and writers go on meanwhile."""
        with self._closing, suppress(StoreError, OSError):  # the next write meets the same error
            if self.graphs:
                self.graphs.flush_above(size)

    def close_graphs(self) -> None:
        """Close the graphs. The caller holds the exclusive lock."""
        with self._closing:
            graphs, self.graphs = self.graphs, None
            if graphs:
                graphs.close()

    def end(self) -> None:
        """Wait for this process's readers and writers, then close the graphs and release the lock."""
        if self._file:
            # Whoever opens the graphs next recovers what could not be flushed.
            with suppress(StoreError, OSError), self._threads.locked(exclusive=True):
                self._release()

    def _keep_or_end(self) -> None:
        if not (self._is_renewed and self.graphs and self._file):
            self._release()
        elif self._watched is not self._file:
            self._watched = self._file
            try:
                Thread(target=self._watch, args=[self._file], name="provgraph-lease", daemon=True).start()
            except RuntimeError:  # Python is shutting down, or has no thread to spare
                self._release()

    def _release(self) -> None:
        with self._file or ExitStack():
            self._file = None
            self.close_graphs()

    def _watch(self, file: ExitStack) -> None:
        while self._file is file:
            if time.monotonic() > self._ends or self._is_wanted():
                self.end()
            else:
                self.flush_above(_UNFLUSHED_BYTES)
                time.sleep(_POLL_SECONDS)

    def _is_wanted(self) -> bool:
        try:
            return is_awaited(self._lock_file)
        except sqlite3.Error:  # the lock's folder has gone, so nobody could ask for it
            return True

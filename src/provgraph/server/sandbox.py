"""Child processes for work that cannot be cancelled and may crash: users' queries, and reading their files."""

import faulthandler
import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from threading import Lock
from typing import TypeVar

from provgraph.model.allocating import rarer_collections
from provgraph.model.errors import ProvgraphError
from provgraph.server.limits import MB

_T = TypeVar("_T")
_START_SECONDS = 60
_GRACE_SECONDS = 2


class Ended(Exception):
    """The child was ended, by its `time` or `memory` limit or by a `crash`."""

    def __init__(self, cause: str) -> None:
        self.cause = cause


class Sandbox:
    """Threads may share it. Each piece of work has a child to itself."""

    def __init__(self, memory_mb: int | None, idle: int) -> None:
        self._memory_mb = memory_mb
        self._kept = idle  # a child takes a third of a second to start
        self._idle: list[_Child] = []
        self._busy: set[_Child] = set()
        self._lock = Lock()

    def run(self, work: Callable[[], _T], seconds: float) -> _T:
        with self._lock:
            self._idle = [one for one in self._idle if one.process.is_alive()]
            idle = self._idle.pop() if self._idle else None
        child = idle or _Child(self._memory_mb)
        self._busy.add(child)
        try:
            outcome = child.run(work, seconds)
        except BaseException:
            child.end()
            raise
        finally:
            self._busy.discard(child)
        with self._lock:
            self._idle.append(child)
            spare = self._idle.pop(0) if len(self._idle) > self._kept else None
        if spare:
            spare.end()
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def close(self) -> None:
        for child in (*self._idle, *self._busy):
            child.process.kill()


class _Child:
    def __init__(self, memory_mb: int | None) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would hang in the graph engine
        self._pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, memory_mb), daemon=True)
        self.process.start()
        theirs.close()

    def run(self, work: Callable[[], _T], seconds: float) -> _T | BaseException:
        try:
            self._pipe.send((work, seconds))
            for patience in (_START_SECONDS, seconds):  # its imports do not count against the work
                if not self._pipe.poll(patience):
                    raise Ended("time")
                outcome: _T | BaseException = self._pipe.recv()
        except (EOFError, OSError):
            self.process.join(_GRACE_SECONDS)
            # Rust aborts when it is refused memory.
            raise Ended("memory" if self.process.exitcode == -signal.SIGABRT else "crash") from None
        if isinstance(outcome, MemoryError):
            raise Ended("memory")
        return outcome

    def end(self) -> None:
        self.process.kill()
        self.process.join()
        self._pipe.close()


def _serve(pipe: Connection, memory_mb: int | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    multiprocessing.current_process().daemon = False  # so that a large load may start workers
    _restrain(memory_mb)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    with suppress(EOFError, OSError):  # the server has gone
        while True:
            work, seconds = pipe.recv()
            pipe.send(None)
            # If the server is killed meanwhile, this still ends the work. It needs no turn at Python's lock.
            faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True, file=nowhere)
            outcome = _outcome(work)
            faulthandler.cancel_dump_traceback_later()
            pipe.send(outcome)
            del work, outcome


def _outcome(work: Callable[[], object]) -> object:
    try:
        with rarer_collections():
            return work()
    except (ProvgraphError, MemoryError) as error:
        return error.with_traceback(None)
    except Exception:
        return RuntimeError(traceback.format_exc())


def _restrain(memory_mb: int | None) -> None:
    if sys.platform != "win32":
        import resource

        os.nice(5)  # a runaway yields to the server
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if memory_mb:
            with suppress(ValueError, OSError):  # the limit that it has is lower
                resource.setrlimit(resource.RLIMIT_DATA, (memory_mb * MB, memory_mb * MB))

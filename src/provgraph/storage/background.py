"""Threads for work that overlaps with Python, such as loading graphs, and timers for delayed work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from inspect import ismethod
from threading import Event, RLock, Thread, Timer
from weakref import WeakMethod, WeakSet

from provgraph.model.errors import ProvgraphError

_running: set["Task"] = set()


class Task:
    """Runs a function on a new thread, which starts at once."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._done = Event()
        self._error: BaseException | None = None
        _running.add(self)
        try:
            Thread(target=self._run, args=[work], name="provgraph").start()
        except RuntimeError:  # Python is shutting down, or has no thread to spare
            self._run(work)

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException as error:
            self._error = error
        finally:
            _running.discard(self)
            self._done.set()

    def result(self) -> None:
        """Wait for the work, and raise what it raised. Ctrl-C waits too, as the work may rely on its caller's lock."""
        try:
            self._done.wait()
        finally:
            self._done.wait()
        if self._error is not None:
            raise self._error


class Alarm:
    """Runs a function after a delay, on a timer thread. If it fails, it is tried again after the same delay."""

    def __init__(self, work: Callable[[], None]) -> None:
        # A weak reference avoids a cycle with the alarm's owner, whose files then close as soon as it is dropped.
        self._work: Callable[[], Callable[[], None] | None] = WeakMethod(work) if ismethod(work) else lambda: work
        self._working = RLock()
        self._timer: Timer | None = None
        self._repeats = False
        _alarms.add(self)

    def set(self, seconds: float) -> None:
        self.cancel()
        self._timer = timer = Timer(seconds, self._ring, [seconds])
        timer.daemon = True
        with suppress(RuntimeError):  # Python is shutting down, or has no thread to spare
            timer.start()

    def cancel(self) -> None:
        if timer := self._timer:
            timer.cancel()

    @contextmanager
    def repeating(self, seconds: float) -> Iterator[None]:
        self._repeats = True
        self.set(seconds)
        try:
            yield
        finally:
            with self._working:
                self._repeats = False
                self._work = lambda: None  # it may have rung already
                self.cancel()

    def _ring(self, seconds: float) -> None:
        with self._working:
            try:
                if work := self._work():
                    work()
            except ProvgraphError:  # its owner meets the same error when it next does the work itself
                self.set(seconds)
            else:
                if self._repeats:
                    self.set(seconds)


_alarms: WeakSet[Alarm] = WeakSet()
_paused: list[Alarm] = []


def pause_all() -> None:
    """Wait for all background work before a fork, or the child would inherit locks that nothing will release."""
    for alarm in list(_alarms):
        alarm._working.acquire()
        _paused.append(alarm)
    for task in list(_running):
        task._done.wait()


def resume_all() -> None:
    while _paused:
        _paused.pop()._working.release()

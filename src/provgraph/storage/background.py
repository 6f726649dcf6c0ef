"""Work that the graph engine does beside Python's own."""

from collections.abc import Callable
from threading import Event, Thread

_running: set["Task"] = set()


class Task:
    """Starts at once."""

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


def await_all() -> None:
    for task in list(_running):
        task._done.wait()

"""Indexes commits on a thread, while their writer makes the next. The engine loads without Python's lock."""

from threading import Condition

from provgraph.storage.background import Task
from provgraph.storage.log import Commit
from provgraph.storage.store import Snapshot, Store


class Relay:
    """For one writer at a time. A commit that is there before the last one is indexed finds the graphs still open."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._turn = Condition()
        self._offered: Commit | None = None
        self._running = False
        self._task: Task | None = None

    def index(self, commit: Commit) -> None:
        """Returns once the commit before it is indexed, and raises what that raised."""
        with self._turn:
            self._offered = commit
            try:
                self._turn.wait_for(lambda: self._offered is None or not (self._task and self._running))
                if self._offered is None:
                    return
            finally:
                self._offered = None
        self.finish()
        self._running = True
        self._task = Task(lambda: self._run(commit))

    def finish(self) -> None:
        task, self._task = self._task, None
        if task is not None:
            task.result()

    def _run(self, commit: Commit) -> None:
        try:
            self._store.index(commit, self._following)
        finally:
            with self._turn:
                self._running = False
                self._turn.notify()

    def _following(self, snapshot: Snapshot) -> Commit | None:
        with self._turn:
            commit = self._offered
            if commit is None or (commit.space, commit.epoch) != (snapshot.space, snapshot.epoch):
                return None
            self._offered = None
            self._turn.notify()
            return commit

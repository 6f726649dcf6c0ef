"""Indexes commits on a thread while their writer prepares the next. The engine loads without holding the GIL."""

from threading import Condition

from provgraph.storage.background import Task
from provgraph.storage.log import Commit
from provgraph.storage.store import Snapshot, Store


class BackgroundIndexer:
    """Indexes one writer's commits. A commit that arrives before the last is indexed reuses the open graphs."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._condition = Condition()
        self._pending: Commit | None = None
        self._running = False
        self._task: Task | None = None

    def index(self, commit: Commit) -> None:
        """Hand over a commit. This returns once the previous commit is indexed, and raises any error from that."""
        with self._condition:
            self._pending = commit
            try:
                self._condition.wait_for(lambda: self._pending is None or not (self._task and self._running))
                if self._pending is None:
                    return
            finally:
                self._pending = None
        self.finish()
        self._running = True
        self._task = Task(lambda: self._run(commit))

    def finish(self) -> None:
        """Wait until the last commit is indexed, and raise any error from that."""
        task, self._task = self._task, None
        if task is not None:
            task.result()

    def _run(self, commit: Commit) -> None:
        try:
            self._store.index(commit, self._take_pending)
        finally:
            with self._condition:
                self._running = False
                self._condition.notify()

    def _take_pending(self, snapshot: Snapshot) -> Commit | None:
        with self._condition:
            commit = self._pending
            if commit is None or (commit.space, commit.epoch) != (snapshot.space, snapshot.epoch):
                return None
            self._pending = None
            self._condition.notify()
            return commit

"""Commits the events of many requests together, and indexes them afterwards."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Sequence
from threading import Condition, Lock, Thread
from time import monotonic

from provgraph.ingest.events import Prepared, commit_events
from provgraph.storage.log import Commit
from provgraph.storage.store import Store

# Opening and closing the graphs costs as much as a hundred events do, so indexing waits a while for a pause.
_PAUSE_SECONDS, _LONGEST_SECONDS = 1.0, 10.0
_BATCH = 2000  # records that are worth indexing at once
_GROUP = 64  # requests that are worth a commit of their own
_MOST_HELD = 20_000  # beyond that they are read back from the log
_log = logging.getLogger("provgraph.server")


class Indexing:
    """It only saves readers the work: whoever finds the graphs behind the log brings them level."""

    def __init__(self) -> None:
        self._waiting: dict[Store, list[Commit]] = {}
        self._size = 0
        self._first = self._last = 0.0  # when those that wait came
        self._closed = False
        self._changed = Condition()
        self._working: defaultdict[str, Lock] = defaultdict(Lock)  # by space, so that commits are taken in order
        self._thread = Thread(target=self._run, name="provgraph-indexing", daemon=True)
        self._thread.start()

    def add(self, store: Store, commit: Commit) -> None:
        with self._changed:
            if self._size > _MOST_HELD:
                self._waiting = {one: commits[-1:] for one, commits in self._waiting.items()}
                self._size = sum(len(last.records) for (last,) in self._waiting.values())
            self._last = monotonic()
            if is_first := not self._waiting:
                self._first = self._last
            self._waiting.setdefault(store, []).append(commit)
            self._size += len(commit.records)
            if is_first or self._size >= _BATCH:
                self._changed.notify()

    def awaits(self, store: Store) -> bool:
        return store in self._waiting

    def finish(self, store: Store) -> None:
        """Index those of one space now. A reader would have to read them back, which takes twice as long."""
        with self._working[store.space]:
            with self._changed:
                commits = self._waiting.pop(store, [])
                self._size -= sum(len(commit.records) for commit in commits)
            try:
                if commits:
                    store.index(_joined(commits))
            except Exception as error:
                _log.warning("Events of the space %s are stored, but not yet indexed: %s", store.space, error)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while not self._closed or self._waiting:
            with self._changed:
                while not self._closed and (seconds := self._until_due()) != 0:
                    self._changed.wait(seconds)
                stores = list(self._waiting)
            for store in stores:
                self.finish(store)

    def _until_due(self) -> float | None:
        if not self._waiting:
            return None
        due = min(self._last + _PAUSE_SECONDS, self._first + _LONGEST_SECONDS)
        return 0 if self._size >= _BATCH else max(due - monotonic(), 0)


def _joined(commits: list[Commit]) -> Commit:
    """The last unbroken run of them. Indexing reads what lies before that from the log."""
    start = len(commits) - 1
    while start and _follows(commits[start], commits[start - 1]):
        start -= 1
    records = [record for commit in commits[start:] for record in commit.records]
    return commits[start]._replace(after=commits[-1].after, records=records)


def _follows(later: Commit, earlier: Commit) -> bool:
    return (later.space, later.epoch, later.before) == (earlier.space, earlier.epoch, earlier.after)


class Intake:
    """While one commit waits for the disk, the next gathers. It lives on the event loop."""

    def __init__(self) -> None:
        self.indexing = Indexing()
        self._waiting: dict[Store, list[tuple[Sequence[Prepared], asyncio.Future[list[bool]]]]] = {}
        self._committing: dict[Store, asyncio.Task[None]] = {}

    async def store(self, store: Store, events: Sequence[Prepared]) -> list[bool]:
        """Returns once they are durable, and says of each whether it is new."""
        done: asyncio.Future[list[bool]] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(store, []).append((events, done))
        if store not in self._committing:
            self._committing[store] = asyncio.create_task(self._commit(store))
        return await asyncio.shield(done)

    async def _gather(self, store: Store) -> None:
        """Let in the requests that have arrived already. Each takes a few turns of the loop to get here."""
        size = 0
        while size < len(self._waiting[store]) < _GROUP:
            size = len(self._waiting[store])
            for _ in range(3):
                await asyncio.sleep(0)

    async def _commit(self, store: Store) -> None:
        while store in self._waiting:
            await self._gather(store)
            group = self._waiting.pop(store)
            try:
                commit, new = await asyncio.to_thread(commit_events, store, [one for some, _ in group for one in some])
            except Exception as error:
                for _, done in group:
                    done.set_exception(error)
                continue
            if commit.records:
                self.indexing.add(store, commit)
            outcomes = iter(new)
            for some, done in group:
                done.set_result([next(outcomes) for _ in some])
        del self._committing[store]

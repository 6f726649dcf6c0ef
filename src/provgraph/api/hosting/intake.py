"""Commits the events of many requests together, and indexes them afterwards.

An event is acknowledged as soon as the log has it, so a sender does not wait for indexing.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Sequence
from threading import Condition, Lock, Thread
from time import monotonic

from provgraph.api.space import Space
from provgraph.ingest.events import PreparedEvent, commit_events
from provgraph.storage.held import HeldStore
from provgraph.storage.log import Commit, Head
from provgraph.storage.store import Store

# Opening and closing the graphs costs as much as indexing a hundred events, so indexing waits for a pause.
_PAUSE_SECONDS, _LONGEST_SECONDS = 1.0, 10.0
_HELD_SECONDS = 0.2  # the wait while the graphs are open anyway, which leaves a reader little to index
_BATCH = 2000  # records that are worth indexing at once
_GROUP = 64  # requests that are worth committing without waiting for more
_MOST_HELD = 20_000  # records held in memory; beyond that, they are read back from the log
_log = logging.getLogger("provgraph.server")


class BackgroundIndexer:
    """Indexes commits in a thread. It only saves readers work: a reader that finds the index behind updates it."""

    def __init__(self) -> None:
        self._waiting: dict[Store, list[Commit]] = {}
        self._size = 0
        self._first = self._last = 0.0  # when the first and the last waiting commit arrived
        self._closed = False
        self._changed = Condition()
        self._working: defaultdict[str, Lock] = defaultdict(Lock)  # by space, so that commits are taken in order
        self._thread = Thread(target=self._run, name="provgraph-indexing", daemon=True)
        self._thread.start()

    def add(self, store: Store, commit: Commit) -> None:
        """Queue a commit for indexing."""
        with self._changed:
            if self._size > _MOST_HELD:
                self._waiting = {other: commits[-1:] for other, commits in self._waiting.items()}
                self._size = sum(len(last.records) for (last,) in self._waiting.values())
            self._last = monotonic()
            if is_first := not self._waiting:
                self._first = self._last
            self._waiting.setdefault(store, []).append(commit)
            self._size += len(commit.records)
            if is_first or self._size >= _BATCH:
                self._changed.notify()

    def is_pending(self, space: Space) -> bool:
        """Return whether any of a space's commits wait to be indexed, or are being indexed."""
        return space._store in self._waiting or self._working[space.name].locked()

    def flush(self, space: Space) -> Head:
        """Index a space's waiting commits now, and return the log's head from before.

        A reader would have to read them back, which takes twice as long.
        """
        store = space._store
        head = store.log().head(store.space_id())
        self._index(store)
        return head

    def _index(self, store: Store) -> None:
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
        """Index what is waiting, and stop the thread."""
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
                self._index(store)

    def _until_due(self) -> float | None:
        if not self._waiting:
            return None
        due = min(self._last + _PAUSE_SECONDS, self._first + _LONGEST_SECONDS)
        if any(isinstance(store, HeldStore) and store.is_held() for store in self._waiting):
            due = min(due, self._first + _HELD_SECONDS)
        return 0 if self._size >= _BATCH else max(due - monotonic(), 0)


def _joined(commits: list[Commit]) -> Commit:
    """Join the last unbroken run of commits into one. Indexing reads any earlier records from the log."""
    start = len(commits) - 1
    while start and _follows(commits[start], commits[start - 1]):
        start -= 1
    records = [record for commit in commits[start:] for record in commit.records]
    return commits[start]._replace(after=commits[-1].after, records=records)


def _follows(later: Commit, earlier: Commit) -> bool:
    return (later.space, later.epoch, later.before) == (earlier.space, earlier.epoch, earlier.after)


class EventIntake:
    """Commits events in groups: while one commit waits for the disk, the next gathers. It runs on the event loop."""

    def __init__(self) -> None:
        self.indexer = BackgroundIndexer()
        self._waiting: dict[Store, list[tuple[Sequence[PreparedEvent], asyncio.Future[list[bool]]]]] = {}
        self._committing: dict[Store, asyncio.Task[None]] = {}

    async def store(self, space: Space, events: Sequence[PreparedEvent]) -> list[bool]:
        """Store events durably, and return for each whether it is new."""
        store = space._store
        done: asyncio.Future[list[bool]] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(store, []).append((events, done))
        if store not in self._committing:
            self._committing[store] = asyncio.create_task(self._commit(store))
        return await asyncio.shield(done)

    async def _gather(self, store: Store) -> None:
        """Wait for the requests that have already arrived. Each takes a few turns of the loop to get here."""
        size = 0
        while size < len(self._waiting[store]) < _GROUP:
            size = len(self._waiting[store])
            for _ in range(3):
                await asyncio.sleep(0)

    async def _commit(self, store: Store) -> None:
        while store in self._waiting:
            await self._gather(store)
            group = self._waiting.pop(store)
            events = [event for batch, _ in group for event in batch]
            try:
                commit, new = await asyncio.to_thread(commit_events, store, events)
            except Exception as error:
                for _, done in group:
                    done.set_exception(error)
                continue
            if commit.records:
                self.indexer.add(store, commit)
            outcomes = iter(new)
            for batch, done in group:
                done.set_result([next(outcomes) for _ in batch])
        del self._committing[store]

"""A store for a server, whose graphs stay open while events keep coming, and whose readers do not chase the log."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from provgraph.storage.backends import Backends, lock_file
from provgraph.storage.checkpoints import link_files
from provgraph.storage.config import Configuration
from provgraph.storage.database import Damaged, Database
from provgraph.storage.graph_backends import FolderBackend, GraphBackend
from provgraph.storage.lease import HeldGraphs, Lease
from provgraph.storage.log import Commit, Head
from provgraph.storage.oxigraph import Graphs, Oxigraph
from provgraph.storage.replay import watermark
from provgraph.storage.store import Indexer, Snapshot, Store

_COPIED_BYTES = 4_000_000  # of the engine's write-ahead log, which every query on a copy reads again


class _LeasedFolder(FolderBackend):
    """Hands out the graphs that a space's lease keeps open."""

    def __init__(self, store: Path, lease: Callable[[int], Lease]) -> None:
        super().__init__(store)
        self._lease = lease

    def open_graphs(self, space: int, writable: bool) -> Graphs:
        lease = self._lease(space)
        if writable and lease.graphs is None:
            lease.graphs = HeldGraphs(self._space_folder(space, writable))
        return lease.graphs or super().open_graphs(space, writable)

    def release(self, handle: Graphs | Database) -> None:
        if not isinstance(handle, HeldGraphs):
            handle.close()

    def discard(self, space: int) -> None:
        self._lease(space).close_graphs()
        super().discard(space)


class _LeasedBackends(Backends):
    """Backends whose file locks are leases. Remote and read-only graphs are never opened through them."""

    def __init__(self, folder: Path | None) -> None:
        self.leases: dict[int, Lease] = {}
        super().__init__(folder)

    def lease(self, space: int) -> Lease:
        return self.leases.get(space) or self.leases.setdefault(space, Lease(lock_file(self.scratch(), space)))

    def close(self) -> None:
        for lease in list(self.leases.values()):
            lease.end()
        super().close()

    def may_keep_lock(self, space: int) -> bool:
        return False  # a waiting thread cannot be seen, and the graphs stay open anyway

    def _file_locked(self, space: int, exclusive: bool, everywhere: bool) -> AbstractContextManager[None]:
        if self._read_only:
            return super()._file_locked(space, exclusive, everywhere)
        return self.lease(space).locked(exclusive, reopen=everywhere)

    def _graph_backend(self, configuration: Configuration) -> GraphBackend:
        if self.folder is None or self._read_only or configuration.graphs:
            return super()._graph_backend(configuration)
        return _LeasedFolder(self.folder, self.lease)


class HeldStore(Store):
    """A store whose threads share one handle on the embedded graphs, and give it up when another process waits."""

    def __init__(self, folder: Path | None, space: str, indexer: Indexer) -> None:
        super().__init__(folder, space, indexer)
        self.backends.close()
        self.backends: _LeasedBackends = _LeasedBackends(folder)
        self._epoch = 0

    def is_held(self) -> bool:
        """Return whether the graphs are open now."""
        return any(lease.graphs for lease in list(self.backends.leases.values()))

    @contextmanager
    def reading_from(self, head: Head) -> Iterator[Snapshot]:
        """Yield a snapshot that holds the log at least up to a head."""
        space = self.space_id()
        with self._open_from(space, head) as snapshot:
            if snapshot:
                yield snapshot
                return
        with self._open_caught_up(space) as snapshot:
            yield snapshot

    def copy_graphs(self) -> tuple[Callable[[], Graphs], Path, Head]:
        if self.is_held():
            space = self.space_id()
            head, folder = self.log().head(space), self.backends.new_checkpoint()
            self.backends.lease(space).flush_above(_COPIED_BYTES)
            with self.reading_from(head) as snapshot:
                if isinstance(graphs := snapshot.graphs, HeldGraphs):
                    try:
                        is_linked = link_files(graphs.folder, folder)
                        opener = partial(Oxigraph, folder, False) if is_linked else graphs.detached(folder)
                    except BaseException:
                        shutil.rmtree(folder, ignore_errors=True)
                        raise
                    return opener, folder, snapshot.head
        return super().copy_graphs()

    @contextmanager
    def _open_if_current(self, space: int) -> Iterator[Snapshot | None]:
        with self._open_from(space, self.log().head(space)) as snapshot:
            yield snapshot

    @contextmanager
    def _open_from(self, space: int, head: Head) -> Iterator[Snapshot | None]:
        """Yield a snapshot under the shared lock, after catching up if it is behind a head. None if that fails.

        Under a stream of events the index is seldom level with the log, so that is not waited for.
        """
        for is_first in (True, False):
            with self.backends.locked(space, exclusive=False), self._explaining_outage(space), ExitStack() as stack:
                try:
                    snapshot = self._open(stack, space, self.log().epoch(space), writable=False)
                    reached = watermark(snapshot, self.indexer)
                except Damaged:
                    reached = None
                if reached and reached.sequence >= head.sequence and self.log().holds(space, reached):
                    yield replace(snapshot, head=reached)
                    return
            if is_first:
                with self._open_caught_up(space):
                    pass
        yield None

    @contextmanager
    def _open_caught_up(
        self, space: int, from_scratch: bool = False, commit: Commit | None = None, everywhere: bool = False
    ) -> Iterator[Snapshot]:
        with super()._open_caught_up(space, from_scratch, commit, everywhere) as snapshot:
            yield snapshot
            # Only plain indexing keeps the graphs open. After a pruning, their files must be final at once.
            if not (from_scratch or everywhere) and snapshot.epoch == self._epoch and self.is_held():
                self.backends.lease(space).renew()
            self._epoch = snapshot.epoch

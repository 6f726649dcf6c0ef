"""One space of a store: its records, and the index and graphs that are kept up to date with them."""

import os
import shutil
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from provgraph.model.current_user import authenticated_user
from provgraph.model.errors import StoreError
from provgraph.model.lineage import Revision
from provgraph.records.events import Encoded, encode_revision
from provgraph.storage.backends import Backends
from provgraph.storage.checkpoints import remove_copies
from provgraph.storage.database import Damaged, Unavailable
from provgraph.storage.files import CHECKPOINTS, LOG_FILE
from provgraph.storage.log import Commit, Head, Latest, Log
from provgraph.storage.oxigraph import EngineDown, Graphs, Oxigraph, can_write
from provgraph.storage.replay import Indexer, Snapshot, begin, catch_up, finish_batch, graphs_head, watermark

__all__ = ["LOG_FILE", "Indexer", "Snapshot", "Store"]

_SCRUB_TIMEOUT = 2.0  # seconds for which a rebuild waits to scrub the log
_BACKOFF = 10.0  # seconds for which writers leave an engine alone after it has not answered


class Store:
    """A space's log, index and graphs. It holds no lock between operations, and creates nothing until written to."""

    def __init__(self, folder: Path | None, space: str, indexer: Indexer) -> None:
        self.folder = folder
        self.space = space
        self.indexer = indexer
        self.backends = Backends(folder)
        self._cwd = Path.cwd()
        self._backoff_until = 0.0
        self._unnoted_losses: set[Head] = set()  # losses that could not be noted, as the log is read-only

    def close(self) -> None:
        self.backends.close()

    def log(self, create: bool = False) -> Log:
        return self.backends.log(create)

    def store_exists(self) -> bool:
        """Return whether the store exists, with or without this space."""
        return self.backends.exists()

    def exists(self) -> bool:
        """Return whether the store has this space."""
        return self.store_exists() and self.space in self.log().spaces()

    def space_id(self, create: bool = False) -> int:
        """Return the space's number in the log. A missing space is created if asked for, and is otherwise an error."""
        spaces = self.log(create).spaces()
        if self.space in spaces:
            return spaces[self.space]
        if create or self.folder is None:
            return self.log().add_space(self.space)
        advice = f"Its spaces are: {', '.join(spaces)}." if spaces else "Nothing has been loaded into it."
        advice = "" if authenticated_user.get() else advice  # a server's user may not know of them
        raise StoreError(f'The store at {self.folder} has no space "{self.space}". {advice}'.strip())

    def root(self) -> Path:
        """Return the folder that the paths of loaded files are relative to."""
        if self.folder is None:
            return self._cwd
        return Path(os.path.normpath(self.folder / (self.log().setting("root") if self.exists() else "..")))

    @contextmanager
    def reading(self) -> Iterator[Snapshot]:
        """Yield an up-to-date snapshot of the space, catching up or rebuilding first if that is needed."""
        space = self.space_id()
        with ExitStack() as stack:
            snapshot = stack.enter_context(self._open_if_current(space))
            if snapshot is None:
                stack.close()
                snapshot = stack.enter_context(self._open_caught_up(space))

            def rebuilt() -> Snapshot:
                stack.close()
                return stack.enter_context(self._open_caught_up(space, from_scratch=True))

            with self._noting_damage(space):
                yield snapshot if self.folder is None else _self_repairing(snapshot, rebuilt)

    @contextmanager
    def writing(self, commit: Commit | None = None) -> Iterator[Snapshot]:
        """Yield a snapshot for writing.

        Other writers wait, on every machine, though `commit` may still add to the log.
        """
        # With a commit the log is not consulted, as it may be busy with the next batch by now.
        space = commit.space if commit else self.space_id(create=True)
        with self._open_caught_up(space, commit=commit, everywhere=commit is None) as snapshot:
            yield snapshot

    def encode_revision(self, revision: Revision, held: Set[str] = frozenset()) -> list[Encoded]:
        """Return the records that this store keeps of a revision. Its graphs have the `held` processes already."""
        return encode_revision(revision, held)

    def append(self, snapshot: Snapshot, records: Collection[Encoded], originals: Mapping[str, bytes]) -> None:
        """Commit records to the log, then index them. If indexing is interrupted, the next operation finishes it."""
        if records:
            catch_up(snapshot, self.indexer, self.log().append(snapshot.space, lambda _: records, originals))

    def commit(self, make: Callable[[Latest], Sequence[Encoded]]) -> Commit:
        """Commit records to the log alone, which needs no lock on the graphs."""
        space = self.space_id(create=True)
        return self.log().append(space, make, {})

    def index(self, commit: Commit, next_commit: Callable[[Snapshot], Commit | None] = lambda _: None) -> None:
        """Index a commit now, so that the next reader need not. If that is impossible, it is left to the reader.

        Closing the embedded engine abandons its running compaction. So while nobody waits for the lock, the commits
        that `next_commit` returns are indexed too.
        """
        if (self.folder is None or self.backends.is_remote or can_write()) and time.monotonic() >= self._backoff_until:
            try:
                with self.writing(commit=commit) as snapshot:
                    while self.backends.may_keep_lock(commit.space) and (later := next_commit(snapshot)):
                        catch_up(snapshot, self.indexer, later)
            except Unavailable:
                self._backoff_until = time.monotonic() + _BACKOFF
        self.log().database.flush_wal()

    def rebuild(self, accept_loss: bool = False) -> int:
        """Rebuild the index and the graphs from the log, and return the number of records."""
        self.backends.require_writable()
        space = self.space_id()
        for entry in self.log().entries(space):
            _ = entry.xml  # a damaged record must stop this while the old graphs are still there
        with self._open_caught_up(space, from_scratch=True):
            count = self.log().count(space)
            for head in self.log().losses(space) if accept_loss else ():
                self.log().accept_loss(space, head)
        self.log().scrub()
        return count

    def scrub_derived(self, snapshot: Snapshot) -> None:
        """Remove from the disk what has been deleted from the index and the graphs. The graphs lose their watermark."""
        if self.folder:
            remove_copies(self.backends.scratch() / CHECKPOINTS, snapshot.space)
            snapshot.index.scrub(_SCRUB_TIMEOUT)
            if isinstance(snapshot.graphs, Oxigraph):
                with self.backends.file_errors():
                    snapshot.graphs.rewrite()

    def graphs_head(self) -> Head | None:
        """Return the graphs' watermark without catching up, or None if it cannot be read."""
        space = self.space_id()
        with self.backends.locked(space, exclusive=False), suppress(EngineDown):
            return self._graphs_watermark(space)
        return None

    def losses(self) -> list[Head]:
        """Return the log positions that the graphs have reached and the log lacks, except for accepted losses."""
        space, reached = self.space_id(), self.graphs_head()
        heads = {*self.log().losses(space), *self._unnoted_losses, reached or Head()}
        return sorted(head for head in heads if not self.log().holds(space, head))

    def copy_graphs(self) -> tuple[Callable[[], Graphs], Path, Head]:
        """Checkpoint the graphs. Return a function that opens the copy in any process, its folder, and its head."""
        with self._open_caught_up(self.space_id(), everywhere=True) as snapshot:
            folder = self.backends.new_checkpoint()
            try:
                return snapshot.graphs.detached(folder), folder, snapshot.head
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise

    def delete_space(self) -> None:
        """Delete the space's records, files and graphs. The graphs go first, as nothing would find them afterwards."""
        self.backends.require_writable()
        space = self.space_id()
        with self.backends.locked(space, exclusive=True, everywhere=True):
            self._discard(space)
            self.log().delete_space(space)
        self.log().scrub()

    @contextmanager
    def _open_if_current(self, space: int) -> Iterator[Snapshot | None]:
        """Yield a read-only snapshot under the shared lock, or None unless the index and the graphs are up to date."""
        log = self.log()
        with self.backends.locked(space, exclusive=False), self._explaining_outage(space), ExitStack() as stack:
            head, epoch = log.head(space), log.epoch(space)  # pipelines may add to the log now, but not to the graphs
            try:
                snapshot = self._open(stack, space, epoch, writable=False)
                is_current = watermark(snapshot, self.indexer) == head
            except Damaged:
                is_current = False
            yield replace(snapshot, head=head) if is_current else None

    @contextmanager
    def _open_caught_up(
        self, space: int, from_scratch: bool = False, commit: Commit | None = None, everywhere: bool = False
    ) -> Iterator[Snapshot]:
        """Yield a writable snapshot under the exclusive lock, after catching up with the log or rebuilding."""
        with self.backends.locked(space, True, everywhere), self._explaining_outage(space), ExitStack() as stack:
            try:
                snapshot = None if from_scratch else self._resume(stack, space, commit)
            except Damaged:
                snapshot = None
            if snapshot is None:
                stack.close()
                snapshot = self._start_empty(stack, space)
                catch_up(snapshot, self.indexer, commit)
            with self._noting_damage(space):
                yield snapshot
        if commit is None:
            self.log().database.flush_wal()

    @contextmanager
    def _noting_damage(self, space: int) -> Iterator[None]:
        """Have the space rebuilt by the next operation, if this one meets damage that it cannot repair."""
        try:
            yield
        except Damaged as error:
            self.backends.derived.mark_damaged(space)
            raise StoreError(f"{error} Try again: it will be rebuilt from the log, and nothing is lost.") from None

    def _resume(self, stack: ExitStack, space: int, commit: Commit | None) -> Snapshot | None:
        """Catch up from the stored watermarks, or return None if the space must be rebuilt."""
        snapshot = self._open(stack, space, commit.epoch if commit else 0, writable=True)
        if commit and watermark(snapshot, self.indexer) == commit.before:
            snapshot.head = commit.before
        else:
            snapshot.epoch = self.log().epoch(space)
            snapshot.log = self._amended_log(space, snapshot.epoch)
            if (head := watermark(snapshot, self.indexer)) and self.log().holds(space, head):
                snapshot.head = head
            elif not finish_batch(snapshot, self.indexer):
                return None
        catch_up(snapshot, self.indexer, commit)
        return snapshot

    def _start_empty(self, stack: ExitStack, space: int) -> Snapshot:
        """Discard the index and the graphs, and return a snapshot of empty ones."""
        log = self.log()
        if space not in log.spaces().values():
            self._discard(space)  # opening has made its files again, and nothing would find them later
            raise StoreError(f'The space "{self.space}" has just been deleted.')
        if (reached := self._graphs_watermark(space)) and not log.holds(
            space, reached
        ):  # the graphs are the only evidence
            if self.backends.is_read_only:
                self._unnoted_losses.add(reached)
            else:
                log.note_loss(space, reached)
        self._discard(space)
        epoch = log.epoch(space)
        with suppress(StoreError):  # a full disk or a running backup must not stop a read; `verify` reports it
            log.scrub(_SCRUB_TIMEOUT)
        snapshot = self._open(stack, space, epoch, writable=True)
        begin(snapshot, self.indexer)
        return snapshot

    def _graphs_watermark(self, space: int) -> Head | None:
        """Return the graphs' watermark, whichever version of provgraph wrote it."""
        with ExitStack() as stack, suppress(Damaged):
            graphs = self.backends.derived.open_graphs(space, writable=False)
            stack.callback(self.backends.derived.release, graphs)
            return graphs_head(graphs)
        return None

    def _amended_log(self, space: int, epoch: int) -> Log:
        return self.indexer.amended_log(self.log(), space) if epoch else self.log()

    def _discard(self, space: int) -> None:
        if self.folder:
            remove_copies(self.backends.scratch() / CHECKPOINTS, space)
        self.backends.derived.discard(space)

    def _open(self, stack: ExitStack, space: int, epoch: int, writable: bool) -> Snapshot:
        """Open the graphs and the index. The caller sets the snapshot's head."""
        backend = self.backends.derived
        stack.callback(backend.release, graphs := backend.open_graphs(space, writable))
        stack.callback(backend.release, index := backend.open_index(space, writable))
        return Snapshot(graphs, index, self._amended_log(space, epoch), space, Head(), epoch)

    @contextmanager
    def _explaining_outage(self, space: int) -> Iterator[None]:
        """Turn an engine's outage into an error that says what still works."""
        try:
            yield
        except EngineDown as error:
            raise Unavailable(
                f"{error} The graphs may be behind the log, which is at record {self.log().head(space).sequence}. "
                "Loads must wait for the engine. Events that are sent are still accepted, and the graphs will catch up."
            ) from None


def _self_repairing(snapshot: Snapshot, rebuild: Callable[[], Snapshot]) -> Snapshot:
    """Return a snapshot that rebuilds the space and repeats the call when its graphs or index turn out damaged.

    Damage deep in a file shows only when a query reaches it, which may be in the middle of a read.
    """
    current = snapshot

    def call(backend: str, method: str, *arguments: Any, **options: Any) -> Any:
        nonlocal current
        try:
            return getattr(getattr(current, backend), method)(*arguments, **options)
        except Damaged:
            current = rebuild()
            view.log, view.head, view.epoch = current.log, current.head, current.epoch
        return getattr(getattr(current, backend), method)(*arguments, **options)

    view = replace(snapshot, graphs=cast(Any, _Proxy("graphs", call)), index=cast(Any, _Proxy("index", call)))
    return view


class _Proxy:
    """Passes each method call on a snapshot's graphs or index to a function."""

    def __init__(self, backend: str, call: Callable[..., Any]) -> None:
        self._backend, self._call = backend, call

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return lambda *arguments, **options: self._call(self._backend, method, *arguments, **options)

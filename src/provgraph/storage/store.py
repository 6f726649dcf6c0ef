"""One space of a store: its records, and the graphs that are kept level with them."""

import os
import shutil
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from provgraph.model.current_user import authenticated_user
from provgraph.model.errors import StoreError
from provgraph.records.events import Encoded
from provgraph.storage.backends import Parts
from provgraph.storage.checkpoints import remove_copies
from provgraph.storage.database import Damaged, Unavailable
from provgraph.storage.files import COPIES, LOG_FILE
from provgraph.storage.log import Commit, Head, Latest, Log
from provgraph.storage.oxigraph import EngineDown, Graphs, can_write
from provgraph.storage.recovery import self_repairing
from provgraph.storage.replay import Indexer, Snapshot, begin, catch_up, finish_batch, graphs_head, watermark

__all__ = ["LOG_FILE", "Indexer", "Snapshot", "Store"]

_BRIEFLY = 2.0  # seconds
_REST = 10.0  # seconds for which writers leave an engine alone after it has not answered


class Store:
    """Holds no lock between operations, and creates nothing until it is written to."""

    def __init__(self, folder: Path | None, space: str, indexer: Indexer) -> None:
        self.folder = folder
        self.space = space
        self.indexer = indexer
        self.parts = Parts(folder)
        self._cwd = Path.cwd()
        self._resting_until = 0.0
        self._unnoted: set[Head] = set()  # losses that a read-only log could not take

    def close(self) -> None:
        self.parts.close()

    def log(self, create: bool = False) -> Log:
        return self.parts.log(create)

    def is_there(self) -> bool:
        """Whether the store exists, with this space or without."""
        return self.parts.is_there()

    def exists(self) -> bool:
        return self.is_there() and self.space in self.log().spaces()

    def space_id(self, create: bool = False) -> int:
        spaces = self.log(create).spaces()
        if self.space in spaces:
            return spaces[self.space]
        if create or self.folder is None:
            return self.log().add_space(self.space)
        others = f"Its spaces are: {', '.join(spaces)}." if spaces else "Nothing has been loaded into it."
        others = "" if authenticated_user.get() else others  # a server's user may not know of them
        raise StoreError(f'The store at {self.folder} has no space "{self.space}". {others}'.strip())

    def root(self) -> Path:
        """The folder from which the paths of scripts are counted."""
        if self.folder is None:
            return self._cwd
        return Path(os.path.normpath(self.folder / (self.log().setting("root") if self.exists() else "..")))

    @contextmanager
    def reading(self) -> Iterator[Snapshot]:
        space = self.space_id()
        with ExitStack() as held:
            snapshot = held.enter_context(self._as_it_is(space))
            if snapshot is None:
                held.close()
                snapshot = held.enter_context(self._levelled(space))

            def rebuilt() -> Snapshot:
                held.close()
                return held.enter_context(self._levelled(space, afresh=True))

            yield snapshot if self.folder is None else self_repairing(snapshot, rebuilt)

    @contextmanager
    def writing(self, afresh: bool = False, commit: Commit | None = None) -> Iterator[Snapshot]:
        """Other writers wait, on every machine. Only what `commit` adds to the log can come between."""
        # A commit says all that is needed of the log, which may be busy with the next batch by now.
        space = commit.space if commit else self.space_id(create=True)
        with self._levelled(space, afresh, commit, everywhere=commit is None) as snapshot:
            yield snapshot

    def append(self, snapshot: Snapshot, records: Collection[Encoded], originals: Mapping[str, bytes]) -> None:
        """Commit to the log, then index. If indexing is cut short, the next operation finishes it."""
        if records:
            catch_up(snapshot, self.indexer, self.log().append(snapshot.space, lambda _: records, originals))

    def commit(self, make: Callable[[Latest], Sequence[Encoded]]) -> Commit:
        """Commit to the log alone, which needs no lock on the graphs."""
        space = self.space_id(create=True)
        return self.log().append(space, make, {})

    def index(self, commit: Commit, following: Callable[[Snapshot], Commit | None] = lambda _: None) -> None:
        """Index now, so that the next reader need not. If this process or the engine cannot, it is left to them.

        Closing the embedded engine wastes the merge that it is at, so while no one waits it takes `following` too.
        """
        if (self.folder is None or self.parts.is_remote or can_write()) and time.monotonic() >= self._resting_until:
            try:
                with self.writing(commit=commit) as snapshot:
                    while self.parts.may_keep_lock(commit.space) and (later := following(snapshot)):
                        catch_up(snapshot, self.indexer, later)
            except Unavailable:
                self._resting_until = time.monotonic() + _REST
        self.log().database.settle()

    def rebuild(self, accept_loss: bool = False) -> int:
        """Make the graphs again from the records, and give their number."""
        self.parts.require_writable()
        space = self.space_id()
        for entry in self.log().entries(space):
            _ = entry.xml  # a damaged record must stop this while the old graphs are still there
        with self._levelled(space, afresh=True):
            count = self.log().count(space)
            for head in self.log().losses(space) if accept_loss else ():
                self.log().accept_loss(space, head)
        self.log().scrub()
        return count

    def graphs_head(self) -> Head | None:
        """How far the graphs say that they are, if they can be read, without catching up."""
        space = self.space_id()
        with self.parts.locked(space, exclusive=False), suppress(EngineDown):
            return self._reached(space)
        return None

    def losses(self) -> list[Head]:
        """The places that the graphs have reached and the log lacks, but for those whose loss was accepted."""
        space, reached = self.space_id(), self.graphs_head()
        heads = {*self.log().losses(space), *self._unnoted, reached or Head()}
        return sorted(head for head in heads if not self.log().holds(space, head))

    def copy_graphs(self) -> tuple[Callable[[], Graphs], Path, Head]:
        """Return what opens a frozen copy of the graphs in any process, its folder, and how far it goes."""
        with self._levelled(self.space_id(), everywhere=True) as snapshot:
            folder = self.parts.new_copy()
            try:
                return snapshot.graphs.detached(folder), folder, snapshot.head
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise

    def delete_space(self) -> None:
        """With its records, files and graphs. The graphs go first, as nothing would find them afterwards."""
        self.parts.require_writable()
        space = self.space_id()
        with self.parts.locked(space, exclusive=True, everywhere=True):
            self._discard(space)
            self.log().delete_space(space)
        self.log().scrub()

    @contextmanager
    def _as_it_is(self, space: int) -> Iterator[Snapshot | None]:
        """None unless the graphs are level."""
        log = self.log()
        with self.parts.locked(space, exclusive=False), self._saying_behind(space), ExitStack() as held:
            head, epoch = log.head(space), log.epoch(space)  # pipelines may add to the log now, but not to the graphs
            try:
                snapshot = self._open(held, space, epoch, writable=False)
                is_current = watermark(snapshot, self.indexer) == head
            except Damaged:
                is_current = False
            yield replace(snapshot, head=head) if is_current else None

    @contextmanager
    def _levelled(
        self, space: int, afresh: bool = False, commit: Commit | None = None, everywhere: bool = False
    ) -> Iterator[Snapshot]:
        with self.parts.locked(space, True, everywhere), self._saying_behind(space), ExitStack() as held:
            try:
                snapshot = None if afresh else self._continued(held, space, commit)
            except Damaged:
                snapshot = None
            if snapshot is None:
                held.close()
                snapshot = self._begun(held, space)
                catch_up(snapshot, self.indexer, commit)
            try:
                yield snapshot
            except Damaged:
                self.parts.derived.mark_damaged(space)
                raise
        if commit is None:
            self.log().database.settle()

    def _continued(self, held: ExitStack, space: int, commit: Commit | None) -> Snapshot | None:
        """None if the graphs are of no use."""
        snapshot = self._open(held, space, commit.epoch if commit else 0, writable=True)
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

    def _begun(self, held: ExitStack, space: int) -> Snapshot:
        log = self.log()
        if space not in log.spaces().values():
            raise StoreError(f'The space "{self.space}" has just been deleted.')
        if (reached := self._reached(space)) and not log.holds(space, reached):  # the only evidence is about to go
            if self.parts.is_read_only:
                self._unnoted.add(reached)
            else:
                log.note_loss(space, reached)
        self._discard(space)
        epoch = log.epoch(space)
        with suppress(StoreError):  # lack of room, or a backup under way, must not stop the reading. `verify` tells
            log.scrub(_BRIEFLY)
        snapshot = self._open(held, space, epoch, writable=True)
        begin(snapshot, self.indexer)
        return snapshot

    def _reached(self, space: int) -> Head | None:
        """How far the graphs say that they are, whichever version made them."""
        with ExitStack() as held, suppress(Damaged):
            graphs = self.parts.derived.open_graphs(space, writable=False)
            held.callback(self.parts.derived.release, graphs)
            return graphs_head(graphs)
        return None

    def _amended_log(self, space: int, epoch: int) -> Log:
        return self.indexer.amended_log(self.log(), space) if epoch else self.log()

    def _discard(self, space: int) -> None:
        if self.folder:
            remove_copies(self.parts.scratch() / COPIES, space)
        self.parts.derived.discard(space)

    def _open(self, held: ExitStack, space: int, epoch: int, writable: bool) -> Snapshot:
        """Open the graphs and the index. The caller finds out how far they are."""
        backend = self.parts.derived
        held.callback(backend.release, graphs := backend.open_graphs(space, writable))
        held.callback(backend.release, index := backend.open_index(space, writable))
        return Snapshot(graphs, index, self._amended_log(space, epoch), space, Head(), epoch)

    @contextmanager
    def _saying_behind(self, space: int) -> Iterator[None]:
        try:
            yield
        except EngineDown as error:
            raise Unavailable(
                f"{error} The graphs may be behind the log, which is at record {self.log().head(space).sequence}. "
                "Loads must wait for the engine. Events that are sent are still accepted, and the graphs will catch up."
            ) from None

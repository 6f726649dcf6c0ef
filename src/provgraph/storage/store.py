"""One space of a store: its records, and the graphs that are kept level with them."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import RLock
from typing import NamedTuple

from provgraph.model.errors import StoreError
from provgraph.records.events import Encoded, decode
from provgraph.records.quads import term
from provgraph.records.terms import INDEX, INDEX_GRAPH
from provgraph.storage.background import Task
from provgraph.storage.engine import Damaged, Graphs, Oxigraph, can_write
from provgraph.storage.locks import locked
from provgraph.storage.log import Commit, Head, Latest, Log

LOG_FILE = "store.sqlite"
_BATCH_BYTES = 32_000_000  # of N-Quads, which bounds the memory of a replay
_WATERMARK = f"SELECT ?mark {{ GRAPH <{INDEX_GRAPH}> {{ <{INDEX_GRAPH}> <{INDEX}watermark> ?mark }} }}"


class Indexer(NamedTuple):
    """What keeps the current graph, in lines of N-Quads. Graphs that another version kept are rebuilt."""

    version: int
    facts: Callable[[Sequence[Encoded]], set[str]]  # to add in bulk, as adding them twice does no harm
    changes: Callable[[Graphs, Sequence[Encoded]], tuple[set[str], set[str]]]  # to remove and add, with the watermark


@dataclass(slots=True)
class Snapshot:
    """The space as it stands while its lock is held."""

    graphs: Graphs
    log: Log
    space: int
    head: Head


class Store:
    """Holds no lock between operations, and creates nothing until it is written to."""

    def __init__(self, folder: Path | None, space: str, indexer: Indexer) -> None:
        self.folder = folder
        self.space = space
        self._indexer = indexer
        self._log: Log | None = None
        self._memory = None if folder else Oxigraph(None)
        self._lock = RLock()
        self._cwd = Path.cwd()
        if folder is None or (folder / LOG_FILE).exists():
            self.log(create=folder is None)

    def close(self) -> None:
        with self._lock:
            if self.folder and self._log:
                self._log.close()
                self._log = None

    def log(self, create: bool = False) -> Log:
        with self._lock:
            if self._log is None:
                self._log = self._open_log(create)
            return self._log

    def _open_log(self, create: bool) -> Log:
        if self.folder is None:
            return Log(None)
        if not create and not (self.folder / LOG_FILE).exists():
            raise StoreError(f"There is no store at {self.folder}. Run `provgraph load PATH` first, or give --store.")
        with self._file_errors():
            (self.folder / "locks").mkdir(parents=True, exist_ok=True)
            with locked(self.folder / "locks" / "log.lock", exclusive=True):  # turning WAL on does not wait its turn
                return Log(self.folder / LOG_FILE)

    def exists(self) -> bool:
        return (self.folder is None or (self.folder / LOG_FILE).exists()) and self.space in self.log().spaces()

    def space_id(self, create: bool = False) -> int:
        spaces = self.log(create).spaces()
        if self.space in spaces:
            return spaces[self.space]
        if create or self.folder is None:
            return self.log().add_space(self.space)
        others = f"Its spaces are: {', '.join(spaces)}." if spaces else "Nothing has been loaded into it."
        raise StoreError(f'The store at {self.folder} has no space "{self.space}". {others}')

    def root(self) -> Path:
        """The folder from which the paths of scripts are counted."""
        if self.folder is None:
            return self._cwd
        return Path(os.path.normpath(self.folder / (self.log().setting("root") if self.exists() else "..")))

    @contextmanager
    def reading(self) -> Iterator[Snapshot]:
        space = self.space_id()
        with self._locked(space, exclusive=False):
            head = self.log().head(space)  # pipelines may add to the log even now, but not to the graphs
            try:
                graphs = self._open(space, writable=False)
            except Damaged:
                pass
            else:
                with self._closing(graphs):
                    if self._watermark(graphs) == head:
                        yield Snapshot(graphs, self.log(), space, head)
                        return
        with self.writing() as snapshot:  # which catches up first
            yield snapshot

    @contextmanager
    def writing(self, afresh: bool = False, commit: Commit | None = None) -> Iterator[Snapshot]:
        # A commit says all that is needed of the log, which may be busy with the next batch by now.
        space = commit.space if commit else self.space_id(create=True)
        with self._locked(space, exclusive=True):
            graphs, mark = self._usable_graphs(space, afresh, commit.before if commit else None)
            with self._closing(graphs):
                snapshot = Snapshot(graphs, self.log(), space, mark)
                self._catch_up(snapshot, commit)
                yield snapshot

    def append(self, snapshot: Snapshot, records: Sequence[Encoded], originals: Mapping[str, bytes]) -> None:
        """Commit to the log, then index. If indexing is cut short, the next operation finishes it."""
        if records:
            self._catch_up(snapshot, snapshot.log.append(snapshot.space, lambda _: records, originals))

    def commit(self, make: Callable[[Latest], Sequence[Encoded]]) -> Commit:
        """Commit to the log alone, which needs no lock on the graphs."""
        space = self.space_id(create=True)
        return self.log().append(space, make, {})

    def index(self, commit: Commit) -> None:
        """Index now, so that the next reader need not. A process that cannot leaves it to them."""
        if self.folder is None or can_write():
            with self.writing(commit=commit):
                pass

    def rebuild(self) -> int:
        """Make the graphs again from the records, and give their number."""
        for entry in self.log().entries(self.space_id()):
            _ = entry.xml  # a damaged record must stop this while the old graphs are still there
        with self.writing(afresh=True) as snapshot:
            return snapshot.head.sequence

    def _usable_graphs(self, space: int, afresh: bool, expected: Head | None) -> tuple[Oxigraph, Head]:
        if not afresh:
            try:
                graphs = self._open(space, writable=True)
            except Damaged:
                pass
            else:
                try:
                    mark = self._watermark(graphs)
                except StoreError:
                    mark = None
                if mark is not None and (mark == expected or self.log().holds(space, mark)):
                    return graphs, mark
                graphs.close()
        if self.folder is None:
            self._memory = Oxigraph(None)
        elif self._graph_folder(space).exists():
            # Renamed first, so that a crash cannot leave half a folder that looks whole.
            discarded = self._graph_folder(space).with_suffix(".old")
            shutil.rmtree(discarded, ignore_errors=True)
            self._graph_folder(space).rename(discarded)
            shutil.rmtree(discarded)
        graphs = self._open(space, writable=True)
        graphs.change([], [self._mark(Head())])
        return graphs, Head()

    def _catch_up(self, snapshot: Snapshot, commit: Commit | None) -> None:
        """A commit's records are at hand, and need not be read back."""
        if commit and snapshot.head.sequence <= commit.before.sequence:
            if snapshot.head != commit.before:
                self._replay(snapshot, commit.before.sequence)
            self._index(snapshot, commit.records, commit.after)
        elif commit is None or snapshot.head.sequence < commit.after.sequence:
            self._replay(snapshot, snapshot.log.head(snapshot.space).sequence)

    def _replay(self, snapshot: Snapshot, last: int) -> None:
        batch: list[Encoded] = []
        size = 0
        for entry in snapshot.log.entries(snapshot.space, snapshot.head.sequence, last):
            batch.append(decode(entry.header, entry.xml))
            size += len(batch[-1].quads)
            if size > _BATCH_BYTES or entry.sequence == last:
                self._index(snapshot, batch, Head(entry.sequence, entry.chain))
                batch, size = [], 0

    def _index(self, snapshot: Snapshot, records: Sequence[Encoded], head: Head) -> None:
        shared = {record.shared_quads for record in records} | self._indexer.facts(records)
        loading = Task(partial(snapshot.graphs.add, "".join([*(record.quads for record in records), *shared])))
        try:  # the changes depend on none of these, so they are worked out meanwhile
            removed, added = self._indexer.changes(snapshot.graphs, records)
        finally:
            loading.result()
        # A change that only adds is far quicker, so the old watermark goes afterwards. The highest one counts.
        snapshot.graphs.change(removed, [*added, self._mark(head)])
        snapshot.graphs.change([self._mark(snapshot.head)], [])
        snapshot.head = head

    def _mark(self, head: Head) -> str:
        mark = term(f"{self._indexer.version} {head.sequence} {head.chain}")
        return f"<{INDEX_GRAPH}> <{INDEX}watermark> {mark} <{INDEX_GRAPH}> .\n"

    def _watermark(self, graphs: Graphs) -> Head | None:
        """The last record that the graphs hold, or None if they are not this version's."""
        marks = [mark.split(" ") for (mark,) in graphs.select(_WATERMARK)]
        if {version for version, _, _ in marks} != {str(self._indexer.version)}:
            return None
        return max(Head(int(sequence), chain) for _, sequence, chain in marks)

    def _graph_folder(self, space: int) -> Path:
        assert self.folder is not None
        return self.folder / "graphs" / str(space)

    def _open(self, space: int, writable: bool) -> Oxigraph:
        if self._memory is not None:
            return self._memory
        if writable:
            self._graph_folder(space).parent.mkdir(exist_ok=True)
        return Oxigraph(self._graph_folder(space), writable)

    @contextmanager
    def _closing(self, graphs: Oxigraph) -> Iterator[None]:
        if self.folder is None:
            yield
        else:
            with closing(graphs):
                yield

    @contextmanager
    def _locked(self, space: int, exclusive: bool) -> Iterator[None]:
        lock: AbstractContextManager[object] = self._lock
        if self.folder:
            lock = locked(self.folder / "locks" / f"{space}.lock", exclusive)
        with self._file_errors(), lock:
            yield

    @contextmanager
    def _file_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"The store at {self.folder} cannot be used: {error}.") from None

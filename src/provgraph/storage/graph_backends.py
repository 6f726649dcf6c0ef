"""Where a store keeps what it derives from the log: each space's graphs and its index."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from provgraph.storage.config import Engine
from provgraph.storage.database import Damaged, Database
from provgraph.storage.files import GRAPHS, INDEX_FILE, subfolder
from provgraph.storage.log import Log
from provgraph.storage.oxigraph import Graphs, Oxigraph
from provgraph.storage.sqlite import IndexFile

if TYPE_CHECKING:
    from provgraph.storage.postgres import PostgreSQL

GRAPHS_KEY = "graphs-key"  # the setting from which the store's names in an engine are made


class GraphBackend(Protocol):
    """Opens and deletes a space's graphs and index. The caller holds the space's lock."""

    def open_graphs(self, space: int, writable: bool) -> Graphs: ...

    def open_index(self, space: int, writable: bool) -> Database: ...

    def release(self, handle: Graphs | Database) -> None: ...

    def discard(self, space: int) -> None:
        """Delete a space's graphs and index. If that is cut short, what is left lacks a watermark."""

    def mark_damaged(self, space: int) -> None:
        """Make sure that damaged graphs, or a damaged index, are rebuilt when they are next opened."""


class MemoryBackend:
    """The graphs and index of a store in memory, which has one space."""

    def __init__(self) -> None:
        self.discard(0)

    def open_graphs(self, space: int, writable: bool) -> Graphs:
        return self._graphs

    def open_index(self, space: int, writable: bool) -> Database:
        return self._index

    def release(self, handle: Graphs | Database) -> None:
        """Do nothing, as closing would lose them."""

    def discard(self, space: int) -> None:
        self._graphs, self._index = Oxigraph(None), IndexFile(None)

    mark_damaged = discard


class FolderBackend:
    """A folder for each space, with Oxigraph's files and the index's."""

    def __init__(self, store: Path) -> None:
        self._folder = store / GRAPHS

    def open_graphs(self, space: int, writable: bool) -> Graphs:
        return Oxigraph(self._space_folder(space, writable), writable)

    def open_index(self, space: int, writable: bool) -> Database:
        folder = self._space_folder(space, writable)
        if writable and self._folder.is_dir() and not folder.exists():
            folder.mkdir()
        return IndexFile(folder / INDEX_FILE, writable)

    def _space_folder(self, space: int, writable: bool) -> Path:
        if writable and not self._folder.is_file():
            subfolder(self._folder.parent, GRAPHS)
        return self._folder / str(space)

    def release(self, handle: Graphs | Database) -> None:
        handle.close()

    def discard(self, space: int) -> None:
        if self._folder.is_file():
            self._folder.unlink()
        # Renamed first, so that a crash cannot leave half a folder that looks whole.
        folder, discarded = self._folder / str(space), self._folder / f"{space}.old"
        shutil.rmtree(discarded, ignore_errors=True)
        if folder.is_dir():
            folder.rename(discarded)
            shutil.rmtree(discarded)
        folder.unlink(missing_ok=True)

    def discard_deleted_spaces(self, log: Log) -> None:
        """Delete the folders of spaces that were deleted on another machine."""
        on_disk = {
            path.name for path in self._folder.glob("[0-9]*") if path.name.isdecimal()
        }  # list first: a space may be new
        for name in on_disk and on_disk - {str(space) for space in log.spaces().values()}:
            shutil.rmtree(self._folder / name, ignore_errors=True)

    def mark_damaged(self, space: int) -> None:
        (self._folder / str(space) / INDEX_FILE).unlink(missing_ok=True)


class ReadOnlyBackend:
    """Serves a read-only store's graphs and index until they are behind, then rebuilds them in a temporary folder."""

    def __init__(self, original: GraphBackend, scratch: Callable[[], Path]) -> None:
        self._original = original
        self._scratch = scratch
        self._rebuilt: set[int] = set()

    def open_graphs(self, space: int, writable: bool) -> Graphs:
        return self._backend(space, writable).open_graphs(space, writable)

    def open_index(self, space: int, writable: bool) -> Database:
        return self._backend(space, writable).open_index(space, writable)

    def _backend(self, space: int, writable: bool) -> GraphBackend:
        if space in self._rebuilt:
            return FolderBackend(self._scratch())
        if writable:
            raise Damaged("The store's own graphs cannot be changed.")
        return self._original

    def release(self, handle: Graphs | Database) -> None:
        handle.close()

    def discard(self, space: int) -> None:
        self._rebuilt.add(space)
        FolderBackend(self._scratch()).discard(space)

    mark_damaged = discard


class RemoteBackend:
    """Graphs in a SPARQL engine. The index is beside the log, so all who share the graphs share it too."""

    def __init__(self, engine: Engine, log: Callable[[], Log], folder: Path, database: "PostgreSQL | None") -> None:
        self._engine = engine
        self._log = log
        self._folder = FolderBackend(folder)
        self._database = database
        self._key: str | None = None

    def key(self, space: int) -> str:
        """Return the key from which the space's IRIs in the engine are made. It is random, as stores may share one."""
        if self._key is None:
            log = self._log()
            if GRAPHS_KEY not in log.settings(GRAPHS_KEY):
                log.change_setting(GRAPHS_KEY, lambda key: key or os.urandom(16).hex())
            self._key = log.setting(GRAPHS_KEY)
        return f"{self._key} {space}"

    def open_graphs(self, space: int, writable: bool) -> Graphs:
        from provgraph.storage.remote.graphs import RemoteGraphs

        return RemoteGraphs(self._engine, self.key(space)).opened(writable)

    def open_index(self, space: int, writable: bool) -> Database:
        return self._database.index(space) if self._database else self._folder.open_index(space, writable)

    def release(self, handle: Graphs | Database) -> None:
        if self._database is None:  # a connection to PostgreSQL is kept for the next call
            handle.close()

    def discard(self, space: int) -> None:
        self.mark_damaged(space)
        self.discard_graphs(space)

    def discard_graphs(self, space: int) -> None:
        from provgraph.storage.remote.graphs import RemoteGraphs

        RemoteGraphs(self._engine, self.key(space)).clear()

    def mark_damaged(self, space: int) -> None:
        if self._database:
            self._database.index(space).drop()
        else:
            self._folder.discard(space)

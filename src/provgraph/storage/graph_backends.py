"""Where a store keeps its graphs: in memory, in its folder, or in an engine of their own."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from provgraph.storage.config import Engine
from provgraph.storage.files import GRAPHS, subfolder
from provgraph.storage.log import Log
from provgraph.storage.oxigraph import Damaged, Graphs, Oxigraph

GRAPHS_KEY = "graphs-key"  # the setting from which the store's names in an engine are made


class Home(Protocol):
    """The caller holds the space's lock."""

    def open(self, space: int, writable: bool) -> Graphs: ...

    def release(self, graphs: Graphs) -> None: ...

    def discard(self, space: int) -> None:
        """If it is cut short, what is left has no watermark."""

    def condemn(self, space: int) -> None:
        """The graphs are damaged, and must not pass for whole when they are next opened."""


class Memory:
    def __init__(self) -> None:
        self._graphs = Oxigraph(None)

    def open(self, space: int, writable: bool) -> Graphs:
        return self._graphs

    def release(self, graphs: Graphs) -> None:
        """Closing would lose them."""

    def discard(self, space: int) -> None:
        self._graphs = Oxigraph(None)

    condemn = discard


class Folder:
    def __init__(self, store: Path) -> None:
        self._folder = store / GRAPHS

    def open(self, space: int, writable: bool) -> Graphs:
        if writable and not self._folder.is_file():
            subfolder(self._folder.parent, GRAPHS)
        return Oxigraph(self._folder / str(space), writable)

    def release(self, graphs: Graphs) -> None:
        graphs.close()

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

    def discard_others(self, log: Log) -> None:
        """Those of spaces that were deleted on another machine."""
        here = {path.name for path in self._folder.glob("[0-9]*") if path.name.isdecimal()}  # first, or one may be new
        for name in here and here - {str(space) for space in log.spaces().values()}:
            shutil.rmtree(self._folder / name, ignore_errors=True)

    def condemn(self, space: int) -> None:
        """Without this file, which names all the others, Oxigraph opens nothing."""
        (self._folder / str(space) / "CURRENT").unlink(missing_ok=True)


class Private:
    """For a read-only store. Its own graphs serve until they are behind, and then others are made elsewhere."""

    def __init__(self, shared: Home, scratch: Callable[[], Path]) -> None:
        self._shared = shared
        self._scratch = scratch
        self._rebuilt: set[int] = set()

    def open(self, space: int, writable: bool) -> Graphs:
        if space in self._rebuilt:
            return Folder(self._scratch()).open(space, writable)
        if writable:
            raise Damaged("The store's own graphs cannot be changed.")
        return self._shared.open(space, writable)

    def release(self, graphs: Graphs) -> None:
        graphs.close()

    def discard(self, space: int) -> None:
        self._rebuilt.add(space)
        Folder(self._scratch()).discard(space)

    condemn = discard


class Remote:
    def __init__(self, engine: Engine, log: Callable[[], Log]) -> None:
        self._engine = engine
        self._log = log
        self._key: str | None = None

    def key(self, space: int) -> str:
        """Stores may share an engine, so each draws a name for itself."""
        if self._key is None:
            log = self._log()
            if GRAPHS_KEY not in log.settings(GRAPHS_KEY):
                log.change_setting(GRAPHS_KEY, lambda key: key or os.urandom(16).hex())
            self._key = log.setting(GRAPHS_KEY)
        return f"{self._key} {space}"

    def open(self, space: int, writable: bool) -> Graphs:
        from provgraph.storage.remote.graphs import RemoteGraphs

        graphs = RemoteGraphs(self._engine, self.key(space))
        graphs.check()
        if writable:
            graphs.recover()
        return graphs

    def release(self, graphs: Graphs) -> None:
        graphs.close()

    def discard(self, space: int) -> None:
        from provgraph.storage.remote.graphs import RemoteGraphs

        RemoteGraphs(self._engine, self.key(space)).clear()

    def condemn(self, space: int) -> None:
        """An engine looks after its own files."""

"""One space of a store: everything that the command line can do, as methods."""

import os
from pathlib import Path
from typing import Self

from provgraph.api.access import store_at
from provgraph.api.amending import Amending
from provgraph.api.checking import Checking
from provgraph.api.curating import Curating
from provgraph.api.events import Events
from provgraph.api.exporting import Exporting
from provgraph.api.loading import Loading
from provgraph.api.maintenance import Keeping
from provgraph.api.namespaces import Namespaces
from provgraph.api.query import Asking
from provgraph.api.recording import Recording
from provgraph.api.runs import Runs
from provgraph.api.tasks import Tasks
from provgraph.api.tracing import Tracing
from provgraph.api.users import Users
from provgraph.storage import location

_Path = str | os.PathLike[str]


def open(path: _Path | None = None, space: str | None = None, *, token: str | None = None) -> "Space":
    """Open a space. With no path it is in the command line's store; with ":memory:" nothing is put on disk.

    Nothing is created until something is loaded. With a server's address, `token` or PROVGRAPH_TOKEN says who asks.
    """
    if address := location.server_address(path):
        from provgraph.api.client.space import RemoteSpace

        return RemoteSpace(address, space, token)
    return Space(store_at(path, space))


class Space(
    Loading,
    Recording,
    Tracing,
    Asking,
    Runs,
    Exporting,
    Keeping,
    Namespaces,
    Tasks,
    Events,
    Users,
    Curating,
    Checking,
    Amending,
):
    """Made by `provgraph.open`. It holds no lock between calls, and threads may share it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Space {self.name} in {self.folder or 'memory'}>"

    @property
    def name(self) -> str:
        return self._store.space

    @property
    def folder(self) -> Path | None:
        """The store's folder, or None in memory."""
        return self._store.folder

    def close(self) -> None:
        try:
            self._recorder.flush()
        finally:
            self._store.close()

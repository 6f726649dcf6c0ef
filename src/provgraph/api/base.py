"""What the parts of `Space` share: the store, and the recorder of running pipelines."""

import os
from contextlib import AbstractContextManager

from provgraph.index.update import INDEXER
from provgraph.ingest.recorder import Recorder
from provgraph.storage import location
from provgraph.storage.store import Snapshot, Store


def is_server(path: str | os.PathLike[str] | None) -> bool:
    """Return whether a store's path, or PROVGRAPH_STORE if there is none, is the address of a server."""
    return location.server_address(path) is not None


def store_at(path: str | os.PathLike[str] | None, space: str | None) -> Store:
    """Return the local store at a path. Either argument defaults as on the command line."""
    return Store(location.store_folder(path), location.space_name(space), INDEXER)


class SpaceBase:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._recorder = Recorder(store)

    def close(self) -> None:
        """Store what is still buffered, and release the store."""
        try:
            self._recorder.flush()
        finally:
            self._store.close()

    def _flushed(self) -> Store:
        """Return the store once buffered records are in it, so that a query sees all that this object recorded."""
        self._recorder.flush()
        return self._store

    def _reading(self) -> AbstractContextManager[Snapshot]:
        return self._flushed().reading()

"""What all the methods of a space share."""

import os
from contextlib import AbstractContextManager

from provgraph.index.update import INDEXER
from provgraph.ingest.recorder import Recorder
from provgraph.storage import location
from provgraph.storage.store import Snapshot, Store


def store_at(path: str | os.PathLike[str] | None, space: str | None) -> Store:
    return Store(location.store_folder(path), location.space_name(space), INDEXER)


class Access:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._recorder = Recorder(store)

    def _flushed(self) -> Store:
        """A question sees all that this object has recorded."""
        self._recorder.flush()
        return self._store

    def _reading(self) -> AbstractContextManager[Snapshot]:
        return self._flushed().reading()

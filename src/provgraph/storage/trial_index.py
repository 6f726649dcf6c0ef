"""A space's index with changes that nobody else sees, and that are never kept."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from provgraph.model.errors import StoreError
from provgraph.storage.database import Database
from provgraph.storage.sqlite import IndexFile

_WATERMARK = "SELECT edition, sequence, chain FROM watermark"


def copy_of(index: Database, schema: Sequence[str]) -> IndexFile:
    """Return a copy of an index, in memory."""
    copy = IndexFile(None)
    copy.create_tables(schema)
    index.copy_into(copy)
    return copy


def is_throw_away(index: Database) -> bool:
    """Return whether an index is a transaction that is never committed. SQLite cannot copy one of those."""
    return isinstance(index, _Uncommitted)


@contextmanager
def trial(index: Database, file: Path | None, schema: Sequence[str]) -> Iterator[Database]:
    """Yield an index that may be changed. The caller holds the space's lock.

    If `file` holds the index, it is a transaction that is never committed, which costs only the pages that it changes.
    SQLite allows one of those at a time, and none in a read-only file, so otherwise it is a copy.
    """
    if file is not None:
        with closing(_Uncommitted(file)) as uncommitted:
            if uncommitted.begin() == index.rows(_WATERMARK):
                yield uncommitted
                return
    with closing(copy_of(index, schema)) as copy:
        yield copy


class _Uncommitted(IndexFile):
    """A connection whose changes stay in memory until it is closed."""

    def __init__(self, file: Path) -> None:
        super().__init__(None)  # one that is known to be on disk is closed at a fork, which would lose the changes
        self.name, self._file = str(file), file

    def begin(self) -> list[object] | None:
        """Start the transaction, and return the file's watermark, or None if the file cannot be used now."""
        try:
            if self.rows("PRAGMA journal_mode") != [("wal",)]:  # which would be changed for good
                self.rows("PRAGMA journal_mode=MEMORY")
            self.rows("PRAGMA cache_spill=OFF")
            self.rows("BEGIN IMMEDIATE")
            self.rows("DELETE FROM watermark WHERE 1 = 0")  # a read-only file refuses only now
            return self.rows(_WATERMARK)
        except StoreError:
            return None

    def _connect(self) -> sqlite3.Connection:
        address = f"{self._file.absolute().as_uri()}?mode=rw"
        return sqlite3.connect(address, timeout=0, isolation_level=None, check_same_thread=False, uri=True)

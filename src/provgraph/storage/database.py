"""What the log and the index need from a SQL database, and the log's tables.

SQLite and PostgreSQL run the same SQL, so there is one log to test. A space's commits take turns, so that its records
are numbered without gaps and none appears after a later one.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from provgraph.model.errors import StoreError

if TYPE_CHECKING:
    from provgraph.storage.sqlite import IndexFile

_T = TypeVar("_T")

# Of the log. Version 3 has the tables of 2, and shorter forms of record that a reader of 2 would misread.
FORMAT_VERSION = 3
RELEASED_VERSIONS = (2,)  # tests/storage/released has a store of each
TABLES = {
    "settings": ("name", "value"),
    "spaces": ("id", "name"),
    "records": (
        *("space", "sequence", "digest", "chain", "xml"),
        *("id", "type", "job", "job_name", "time", "document", "version"),
    ),
    "originals": ("space", "digest", "content"),
}


class Damaged(StoreError):
    """The graphs or the index cannot be read. They can be rebuilt from the records."""


class Unavailable(StoreError):
    """The graph engine or the database does not answer. A later try may work."""


def schema(serial: str, number: str, blob: str) -> list[str]:
    """Return the statements that create the log, given a database's own names for three types."""
    return [
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        f"CREATE TABLE spaces (id {serial}, name TEXT NOT NULL UNIQUE)",
        f"""CREATE TABLE records (
        space INTEGER NOT NULL REFERENCES spaces, sequence {number} NOT NULL,
        id TEXT NOT NULL, type TEXT NOT NULL, job TEXT NOT NULL, job_name TEXT NOT NULL, time TEXT NOT NULL,
        document TEXT, version {number}, digest TEXT NOT NULL, chain TEXT NOT NULL, xml {blob},
        PRIMARY KEY (space, sequence), UNIQUE (space, id))""",
        "CREATE INDEX records_by_job ON records (space, job, sequence)",
        "CREATE INDEX records_by_document ON records (space, document, version) WHERE document IS NOT NULL",
        f"""CREATE TABLE originals (
        space INTEGER NOT NULL REFERENCES spaces, digest TEXT NOT NULL, content {blob} NOT NULL,
        PRIMARY KEY (space, digest))""",
        "INSERT INTO settings VALUES ('root', '..')",
    ]


def keep_trying(attempt: Callable[[], bool], deadline: float) -> bool:
    """Repeat an attempt until it succeeds or time runs out. An attempt blocks writers, so the pauses are longer."""
    while True:
        start = time.monotonic()
        if attempt():
            return True
        if (now := time.monotonic()) > deadline:
            return False
        time.sleep(max(2 * (now - start), 0.1))


class Database(Protocol):
    """A connection that threads may share. Queries are in SQLite's dialect, with `?` for each value."""

    name: str

    def rows(self, query: str, *values: object) -> list[Any]: ...

    def read(self, work: Callable[["Database"], _T]) -> _T:
        """Run queries that pass row ids to one another. A rebuild renumbers rows, so after one they all run again."""

    def many(self, query: str, rows: Iterable[Sequence[object]]) -> None: ...

    def transaction(self, space: int = 0) -> AbstractContextManager[None]:
        """Open a transaction. Those of one space run one at a time, so records commit in the order of their numbers."""

    def frozen(self) -> AbstractContextManager[None]:
        """Open a read-only transaction, which sees one moment and keeps no writer waiting."""

    def flush_wal(self) -> None:
        """Move commits from the write-ahead log into the main file, so that a copy of that file has them."""

    def format(self) -> int:
        """Return the log's format version, or 0 while there are no tables."""

    def create(self) -> None:
        """Create the log's tables."""

    def upgrade(self) -> None:
        """Mark the log as of the current format version, within a transaction."""

    def create_tables(self, statements: Iterable[str]) -> None:
        """Run statements that create tables, within a transaction."""

    def after_copy(self) -> None:
        """Update counters and statistics after rows were inserted with their own ids."""

    def scrub(self, timeout: float) -> None:
        """Rewrite the files without deleted rows. It waits up to `timeout` seconds for readers, while others write."""

    def faults(self) -> list[str]:
        """Return what the database's own integrity checks find."""

    def copy_into(self, target: "IndexFile") -> None:
        """Copy this index's rows into another that has the same tables, and no rows."""

    def close(self) -> None:
        """Disconnect. The next use connects again."""

"""What the record log asks of a SQL database, and the tables that it keeps there."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

FORMAT_VERSION = 2  # it has version 1's tables, with more types of record, and gaps where records were pruned
TABLES = {
    "settings": ("name", "value"),
    "spaces": ("id", "name"),
    "records": (
        *("space", "sequence", "digest", "chain", "xml"),
        *("id", "type", "job", "job_name", "time", "document", "version"),
    ),
    "originals": ("space", "digest", "content"),
}


def schema(serial: str, number: str, blob: str) -> list[str]:
    """In a database's own names for these types."""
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
    """For work that holds writers up even while it waits. They get most of the time."""
    while True:
        start = time.monotonic()
        if attempt():
            return True
        if (now := time.monotonic()) > deadline:
            return False
        time.sleep(max(2 * (now - start), 0.1))


class Database(Protocol):
    """Threads may share one. Queries are in SQLite's form, with `?` for each value."""

    name: str

    def rows(self, query: str, *values: object) -> list[Any]: ...

    def many(self, query: str, rows: Iterable[Sequence[object]]) -> None: ...

    def transaction(self, space: int = 0) -> AbstractContextManager[None]:
        """Those of one space run one at a time, so records commit in the order of their numbers."""

    def frozen(self) -> AbstractContextManager[None]:
        """All reads within see one moment, and no writer waits."""

    def settle(self) -> None:
        """A writer has finished: put its commits into the database's main file, if that can be copied."""

    def format(self) -> int:
        """The format version, or 0 while there are no tables."""

    def create(self) -> None: ...

    def upgrade(self) -> None:
        """Within a transaction."""

    def copied(self) -> None:
        """Rows were put in with their own ids."""

    def scrub(self, patience: float) -> None:
        """Rewrite the files without what has been deleted. It waits so many seconds for readers, while others write."""

    def faults(self) -> list[str]:
        """What the database's own checks find."""

    def close(self) -> None:
        """The next use connects again."""

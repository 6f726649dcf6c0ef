"""A readers-and-writer lock between threads and processes, held for one operation at a time.

It borrows SQLite's file locks, which behave alike on every platform and die with their process.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from provgraph.model.errors import StoreError

PATIENCE = 600.0  # seconds


@contextmanager
def locked(path: Path, exclusive: bool, patience: float = PATIENCE) -> Iterator[None]:
    """Everyone passes a turnstile first. A waiting writer stands in it, so that readers cannot starve it."""
    deadline = time.monotonic() + patience
    with ExitStack() as held:
        with _hold(path.with_suffix(".turnstile"), True, deadline):
            held.enter_context(_hold(path, exclusive, deadline))
        yield


def is_awaited(path: Path) -> bool:
    """For its holder: whether someone stands in the turnstile."""
    with closing(sqlite3.connect(path.with_suffix(".turnstile"), timeout=0, isolation_level=None)) as connection:
        return not _try(connection, True)


@contextmanager
def _hold(path: Path, exclusive: bool, deadline: float) -> Iterator[None]:
    # Waiting inside SQLite would not hear Ctrl-C.
    with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as connection:
        try:
            while not _try(connection, exclusive):
                if time.monotonic() > deadline:
                    raise StoreError(f"The store is busy: another process has not released {path}. Try again later.")
                time.sleep(0.002)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
                raise
            raise StoreError(f"The lock file {path} is damaged. Delete it while nothing uses the store.") from None
        yield


def _try(connection: sqlite3.Connection, exclusive: bool) -> bool:
    try:
        connection.execute("PRAGMA journal_mode=MEMORY")
        connection.execute("BEGIN EXCLUSIVE" if exclusive else "BEGIN")
        connection.execute("SELECT 1 FROM sqlite_master").fetchall()
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        connection.rollback()
        return False
    return True

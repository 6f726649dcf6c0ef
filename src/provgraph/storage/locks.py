"""A readers-and-writer lock between threads and processes, held for one operation at a time.

It borrows SQLite's file locks, which behave alike on every platform and die with their process.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from pathlib import Path

from provgraph.model.errors import StoreError

PATIENCE = 600.0  # seconds


@contextmanager
def locked(path: Path, exclusive: bool, patience: float = PATIENCE) -> Iterator[None]:
    """Everyone passes a turnstile first. A waiting writer stands in it, so that readers cannot starve it."""
    deadline = time.monotonic() + patience
    with ExitStack() as stack:
        with _hold(path.with_suffix(".turnstile"), True, deadline):
            stack.enter_context(_hold(path, exclusive, deadline))
        yield


@contextmanager
def read_locked(path: Path, patience: float = PATIENCE) -> Iterator[None]:
    """For one who may only read the file, and so cannot stand in the turnstile. Without the file there is no lock."""
    with _hold(path, False, time.monotonic() + patience, "ro") if os.access(path, os.R_OK) else nullcontext():
        yield


def is_held(path: Path) -> bool:
    """Whether any process has the exclusive lock."""
    try:
        with closing(_connect(path, "ro")) as connection:
            return not _try(connection, False)
    except sqlite3.DatabaseError:  # its holder has removed it
        return False


def held(path: Path) -> AbstractContextManager[None]:
    """The exclusive lock on a file that no one else wants."""
    return _hold(path, True, time.monotonic() + PATIENCE)


def is_awaited(path: Path) -> bool:
    """For its holder: whether someone stands in the turnstile."""
    with closing(_connect(path.with_suffix(".turnstile"), "rwc")) as connection:
        return not _try(connection, True)


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    """With no timeout, as waiting inside SQLite would not hear Ctrl-C."""
    address = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(address, timeout=0, isolation_level=None, uri=True, check_same_thread=False)


@contextmanager
def _hold(path: Path, exclusive: bool, deadline: float, mode: str = "rwc") -> Iterator[None]:
    with closing(_connect(path, mode)) as connection:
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

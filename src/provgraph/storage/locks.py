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

LOCK_TIMEOUT = 600.0  # seconds


@contextmanager
def locked(path: Path, exclusive: bool, timeout: float = LOCK_TIMEOUT) -> Iterator[None]:
    """Hold a shared or exclusive lock.

    A waiting writer holds a second lock, the turnstile, so readers cannot starve it.
    """
    deadline = time.monotonic() + timeout
    with ExitStack() as stack:
        with _hold(path.with_suffix(".turnstile"), True, deadline):
            stack.enter_context(_hold(path, exclusive, deadline))
        yield


@contextmanager
def read_locked(path: Path, timeout: float = LOCK_TIMEOUT) -> Iterator[None]:
    """Hold a shared lock without write access. A missing file means no lock.

    It shares the turnstile while it waits, which tells a server to let go.
    """
    deadline = time.monotonic() + timeout

    def shared(file: Path) -> AbstractContextManager[None]:
        return _hold(file, False, deadline, "ro") if os.access(file, os.R_OK) else nullcontext()

    with ExitStack() as stack:
        with shared(path.with_suffix(".turnstile")):
            stack.enter_context(shared(path))
        yield


def is_held(path: Path) -> bool:
    """Return whether any process has the exclusive lock."""
    try:
        with closing(_connect(path, "ro")) as connection:
            return not _try_lock(connection, False)
    except sqlite3.DatabaseError:  # its holder has removed it
        return False


def hold_exclusive(path: Path) -> AbstractContextManager[None]:
    """Hold the exclusive lock on a file that nobody else competes for."""
    return _hold(path, True, time.monotonic() + LOCK_TIMEOUT)


def is_awaited(path: Path) -> bool:
    """Return whether someone is waiting for a lock that the caller holds."""
    with closing(_connect(path.with_suffix(".turnstile"), "rwc")) as connection:
        return not _try_lock(connection, True)


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    """Connect with no timeout, as a wait inside SQLite would ignore Ctrl-C."""
    address = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(address, timeout=0, isolation_level=None, uri=True, check_same_thread=False)


@contextmanager
def _hold(path: Path, exclusive: bool, deadline: float, mode: str = "rwc") -> Iterator[None]:
    with closing(_connect(path, mode)) as connection:
        try:
            while not _try_lock(connection, exclusive):
                if time.monotonic() > deadline:
                    raise StoreError(f"The store is busy: another process has not released {path}. Try again later.")
                time.sleep(0.002)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
                raise
            raise StoreError(f"The lock file {path} is damaged. Delete it while nothing uses the store.") from None
        yield


def _try_lock(connection: sqlite3.Connection, exclusive: bool) -> bool:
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

"""SQLite connections for the log and the index. Threads may share one, and none is carried across a fork."""

import atexit
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from threading import RLock
from typing import Any, NoReturn, TypeVar
from weakref import WeakSet

from provgraph.model.errors import StoreError
from provgraph.storage.background import Alarm, pause_all, resume_all
from provgraph.storage.database import FORMAT_VERSION, Damaged, Database, keep_trying, schema
from provgraph.storage.locks import LOCK_TIMEOUT

APPLICATION_ID = 0x70726F76  # "prov"
_FLUSH_PAUSES = (0.001, 0.004, 0.015, 0.05, 0)  # seconds for which a checkpoint waits for readers, after each try
_FLUSH_DELAY = 0.5  # seconds
_TRY_MS = 250  # the longest that scrubbing waits for readers at a time
_MISTYPED = (
    "SELECT sequence FROM records WHERE typeof(sequence) != 'integer' OR typeof(version) NOT IN ('integer', 'null')"
    " OR typeof(xml) NOT IN ('blob', 'null') OR typeof(document) NOT IN ('text', 'null') LIMIT 10"
)
_T = TypeVar("_T")
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_CONSTRAINT)
_ON_DISK: "WeakSet[Connection]" = WeakSet()
_forking: list["Connection"] = []


class Connection:
    """The log's database."""

    _SYNCHRONOUS = "FULL"

    def __init__(self, path: Path | None) -> None:
        self.name = str(path or ":memory:")
        self._lock = RLock()
        self._db: sqlite3.Connection | None = None
        self._uses_wal = path is not None
        self._needs_flush = False  # whether the write-ahead log may hold commits that the file lacks
        self._alarm, self._alarm_set = Alarm(self._delayed_flush), False
        self._files: tuple[int | None, int | None] | None = None  # the inodes of the log and of its shared memory
        if path:
            _ON_DISK.add(self)

    def close(self) -> None:
        """Disconnect. The next use connects again."""
        with self._lock:
            if self._db is not None:
                self.flush_wal()
                self._alarm.cancel()
                self._alarm_set = False
                self._db.close()
                self._db = self._files = None

    def __del__(self) -> None:
        # A space holds no lock, so users need not close it, and should get no ResourceWarning.
        try:
            self.close()
        except (TypeError, AttributeError):  # Python is ending, and has cleared this module. SQLite closes the file
            return

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._connected() as db:
            return db.execute(query, values).fetchall()

    def read(self, work: Callable[[Database], _T]) -> _T:
        return work(self)

    def many(self, query: str, rows: Iterable[Sequence[object]]) -> None:
        with self._connected() as db:
            db.executemany(query, rows)

    def transaction(self, space: int = 0) -> AbstractContextManager[None]:
        return self._transaction("BEGIN IMMEDIATE")

    def frozen(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN")

    def flush_wal(self) -> None:
        """Checkpoint the write-ahead log.

        SQLite does this by itself only when the last process closes the file, and an idle notebook never does.
        """
        for pause in _FLUSH_PAUSES:
            # The commits are safe either way, so a full disk is left for the next write to report.
            with self._lock, suppress(sqlite3.Error):
                if not self._needs_flush or self._db is None or self._db.in_transaction:
                    return
                ((busy, written, moved),) = self._db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
                if not busy and written == moved:
                    self._needs_flush = False
                    return
            time.sleep(pause)

    def _delayed_flush(self) -> None:
        """Flush commits that no indexing follows, such as single events. Flushing each would double their cost."""
        self._alarm_set = False
        self.flush_wal()

    def format(self) -> int:
        ((version, application, tables),) = self.rows(
            "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_user_version, pragma_application_id"
        )
        if tables and application != APPLICATION_ID:
            raise StoreError(f"{self.name} is not a provgraph store.")
        return int(version)

    def create(self) -> None:
        with self.transaction():
            self.create_tables(schema("INTEGER PRIMARY KEY AUTOINCREMENT", "INTEGER", "BLOB"))
            self.rows(f"PRAGMA application_id = {APPLICATION_ID}")
            self.upgrade()

    def upgrade(self) -> None:
        self.rows(f"PRAGMA user_version = {FORMAT_VERSION}")

    def create_tables(self, statements: Iterable[str]) -> None:
        for statement in statements:
            self.rows(statement)

    def copy_into(self, target: "IndexFile") -> None:
        with self._connected() as db, target._connected() as other:
            db.backup(other)

    def after_copy(self) -> None:
        """Do nothing, as SQLite counts on from the highest id by itself."""

    def scrub(self, timeout: float) -> None:
        self.rows("VACUUM")
        if not keep_trying(self._empty_wal, time.monotonic() + timeout):
            raise StoreError(f"Erased values are still in {self.name}-wal, as another process is reading it.")

    def _empty_wal(self) -> bool:
        with self._connected() as db:
            db.execute(f"PRAGMA busy_timeout = {_TRY_MS}")
            try:
                ((busy, _, _),) = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            finally:
                db.execute(f"PRAGMA busy_timeout = {int(LOCK_TIMEOUT * 1000)}")
        return not busy

    def faults(self) -> list[str]:
        """Return SQLite's findings, and breaches of the keys and types that it does not enforce."""
        if corruption := [line for (line,) in self.rows("PRAGMA integrity_check(10)") if line != "ok"]:
            return corruption
        orphans = self.rows('SELECT "table", count(*) FROM pragma_foreign_key_check GROUP BY 1')
        findings = [f"{count:,} of its {table} belong to no space that it lists" for table, count in orphans]
        return findings + [f"record {sequence!r} has a value of the wrong type" for (sequence,) in self.rows(_MISTYPED)]

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self._connected() as db:
            try:
                db.execute(begin)
                yield
                db.commit()
            except BaseException:
                db.rollback()
                raise
            finally:
                self._needs_flush = self._uses_wal  # a long read too, as it has kept others' commits out of the file
                if self._needs_flush and not self._alarm_set:
                    self._alarm_set = True
                    self._alarm.set(_FLUSH_DELAY)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                if self._db is None:
                    self._db = self._connect()
                    self._db.execute(f"PRAGMA synchronous={self._SYNCHRONOUS}")
                    self._db.execute("PRAGMA cache_size=-16000")  # KiB; digests as keys touch pages all over an index
                if self._uses_wal and not self._db.in_transaction:
                    self._check_files(self._db)
                yield self._db
            except sqlite3.Error as error:
                raise self._store_error(error) from None

    def _store_error(self, error: sqlite3.Error) -> StoreError:
        return StoreError(f"The record log {self.name} cannot be used: {error}.")

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.name, timeout=LOCK_TIMEOUT, isolation_level=None, check_same_thread=False)

    def _check_files(self, db: sqlite3.Connection) -> None:
        """Refuse to go on if this process has lost SQLite's locks, as it does when it closes any handle on the file."""
        if self._files is None:
            db.execute("PRAGMA schema_version").fetchall()  # a read opens them
            if db.execute("PRAGMA journal_mode").fetchall() == [("wal",)]:
                self._files = _inode(self.name), _inode(f"{self.name}-shm")
        elif _inode(f"{self.name}-shm") != self._files[1] and _inode(self.name) == self._files[0]:
            raise StoreError(
                f"This process no longer sees what others write to {self.name}, as happens once it has read or copied "
                "that file. Close all its spaces of this store, and open them again. To copy a store, use `backup`."
            )


class ReadOnlyConnection(Connection):
    """A log that this user cannot write. Unless a writer has it open there is no lock, so changes are watched for."""

    _stamp: tuple[object, ...] | None = None  # of the files, while it reads them with no lock

    def transaction(self, space: int = 0) -> NoReturn:
        raise StoreError(f"{self.name} is read-only for this user, so nothing was written.")

    def flush_wal(self) -> None:
        """Do nothing, as nothing was written."""

    def _connect(self) -> sqlite3.Connection:
        stamp = _, wal, shm = self._stamps()
        has_writer = bool(wal and shm)
        options = "mode=ro" if has_writer else "mode=ro&vfs=unix-none" if wal and os.name == "posix" else "immutable=1"
        address = f"{Path(self.name).absolute().as_uri()}?{options}"
        db = sqlite3.connect(address, timeout=LOCK_TIMEOUT, isolation_level=None, check_same_thread=False, uri=True)
        if not has_writer:
            db.execute("PRAGMA locking_mode=EXCLUSIVE")  # which reads a write-ahead log without shared memory
        self._stamp = None if has_writer else stamp
        return db

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            if self._db and not self._db.in_transaction and self._stamp and self._stamp != self._stamps():
                self.close()
            with super()._connected() as db:
                yield db
            if self._stamp and self._stamp[0] != self._stamps()[0]:
                raise StoreError(f"{self.name} was written to while it was being read. Try again.")

    def _stamps(self) -> tuple[object, ...]:
        return tuple(_stamp(self.name + ending) for ending in ("", "-wal", "-shm"))


class IndexFile(Connection):
    """A space's index. It is only used under the space's lock, so it needs no write-ahead log or its side files."""

    _SYNCHRONOUS = "NORMAL"

    def __init__(self, path: Path | None, writable: bool = True) -> None:
        super().__init__(path)
        self._address = f"{path.absolute().as_uri()}?mode={'rwc' if writable else 'ro'}" if path else self.name
        self._uses_wal = False

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._address, LOCK_TIMEOUT, isolation_level=None, check_same_thread=False, uri=True)

    def _store_error(self, error: sqlite3.Error) -> StoreError:
        """Return `Damaged` for what a rebuild fixes. A reader also gets it for a crash that only a writer can undo."""
        code = getattr(error, "sqlite_errorcode", 0)
        is_crash = code == sqlite3.SQLITE_READONLY_ROLLBACK
        is_damaged = is_crash or code & 0xFF in _DAMAGE or str(error).startswith(("no such", "Could not decode"))
        return (Damaged if is_damaged else StoreError)(f"The index {self.name} cannot be used: {error}.")


def _stamp(path: str) -> tuple[int, int, int] | None:
    """Return what shows that a file has changed, or None if it is missing."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _inode(path: str) -> int | None:
    try:
        return Path(path).stat().st_ino
    except OSError:
        return None


@atexit.register
def _flush_all() -> None:
    for connection in list(_ON_DISK):
        connection.flush_wal()


def _before_fork() -> None:
    """Disconnect, or the child would believe that it holds its parent's file locks, and could lose what it writes."""
    pause_all()
    _forking[:] = _ON_DISK
    for connection in _forking:
        connection._lock.acquire()
        connection.close()


def _after_fork() -> None:
    while _forking:
        _forking.pop()._lock.release()
    resume_all()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)

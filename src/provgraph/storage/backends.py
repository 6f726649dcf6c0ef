"""Opens a store's log, graph backend and locks, wherever its configuration puts them."""

import os
import shutil
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import mkdtemp
from threading import RLock
from typing import TYPE_CHECKING

from provgraph.model.errors import StoreError, require_extra
from provgraph.storage.config import CONFIGURATION_FILE, Configuration, read_configuration
from provgraph.storage.files import (
    CHECKPOINTS,
    IGNORE_FILE,
    LOCKS,
    LOG_FILE,
    PRIVATE_FILE,
    is_read_only,
    prepare_folder,
    subfolder,
)
from provgraph.storage.graph_backends import FolderBackend, GraphBackend, MemoryBackend, ReadOnlyBackend, RemoteBackend
from provgraph.storage.locks import is_awaited, locked, read_locked
from provgraph.storage.log import Log
from provgraph.storage.sqlite import ReadOnlyConnection

if TYPE_CHECKING:
    from provgraph.storage.postgres import PostgreSQL


def postgresql(url: str) -> "PostgreSQL":
    require_extra("psycopg", "postgres", "A log in PostgreSQL")
    from provgraph.storage.postgres import PostgreSQL

    return PostgreSQL(url)


class Backends:
    """A store's log and graph backend. The configuration is watched, so a running process follows a moved store."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.configuration = Configuration()
        self._read_only = folder is not None and is_read_only(folder)
        self._temporary: Path | None = None
        self._lock = RLock()
        self._log: Log | None = None
        self._postgres: PostgreSQL | None = None
        self.derived = self._graph_backend(self.configuration)
        self._stamp: tuple[int, int] | None = None
        self._configure()
        if self._postgres is None and self.exists():
            self.log()

    @property
    def is_remote(self) -> bool:
        return self.configuration.graphs is not None

    @property
    def is_read_only(self) -> bool:
        """Whether this user is unable to add to the log."""
        return self._read_only and self._postgres is None

    def scratch(self) -> Path:
        """Return the folder for locks, graphs and checkpoints: the store's, or a temporary one if that is read-only."""
        assert self.folder is not None
        with self._lock:
            if self._read_only and self._temporary is None:
                self._temporary = Path(mkdtemp(prefix="provgraph-"))
                self._remove_temporary = weakref.finalize(self, _remove, self._temporary, os.getpid())
            return self._temporary or self.folder

    def new_checkpoint(self) -> Path:
        """Return a new path for a temporary copy of graphs."""
        with self.file_errors():
            return subfolder(self.scratch(), CHECKPOINTS) / os.urandom(8).hex()

    def close(self) -> None:
        with self._lock:
            if self.folder and self._log:
                self._log.close()
                self._log = None
            if self._temporary:
                self._remove_temporary()
                self._temporary, self.derived = None, self._graph_backend(self.configuration)

    def exists(self) -> bool:
        """Return whether the store has been created."""
        self._configure()
        if self._postgres:
            return self._log is not None or self._postgres.format() > 0
        return self.folder is None or (self.folder / LOG_FILE).exists()

    def log(self, create: bool = False) -> Log:
        with self._lock:
            self._configure()
            if create:
                self.require_writable()
            if self._log is None:
                self._log = self._open_log(create)
            return self._log

    def require_writable(self) -> None:
        if self.is_read_only:
            raise StoreError(f"The store at {self.folder} is read-only for this user, so it cannot be changed.")

    def second_log(self) -> Log:
        """Return the log on a new connection, for long reads that must not block other threads.

        The caller closes it.
        """
        self.log()
        assert self.folder is not None
        return Log(postgresql(self.configuration.log) if self.configuration.log else self._log_file(self.folder))

    @contextmanager
    def frozen_log(self) -> Iterator[Log]:
        """Yield the log as it is at one moment, while others continue to write."""
        with ExitStack() as stack:
            log = stack.enter_context(closing(self.second_log())) if self.folder else self.log()
            with log.database.frozen():
                yield log

    @contextmanager
    def locked(self, space: int, exclusive: bool, everywhere: bool = False) -> Iterator[None]:
        """Hold a space's lock against all who share the graphs or, with `everywhere`, all who share the log."""
        with self.file_errors(), ExitStack() as stack:
            before = self.configuration
            if self._postgres and (everywhere or self.is_remote):
                stack.enter_context(self._postgres.locked(space, exclusive))
            if self.folder is None:
                stack.enter_context(self._lock)
            elif not (self._postgres and self.is_remote):
                if self._read_only and not exclusive:  # only then are the store's own graphs opened
                    stack.enter_context(read_locked(lock_file(self.folder, space)))
                subfolder(self.scratch(), LOCKS)
                stack.enter_context(self._file_locked(space, exclusive, everywhere))
            self._configure()
            if self.configuration != before:
                raise StoreError(f"The store at {self.folder} has just been moved. Try again.")
            yield

    def _file_locked(self, space: int, exclusive: bool, everywhere: bool) -> AbstractContextManager[None]:
        return locked(lock_file(self.scratch(), space), exclusive)

    def may_keep_lock(self, space: int) -> bool:
        """Return whether it is certain that nobody is waiting for a space's lock."""
        return self.folder is not None and not self.is_remote and not is_awaited(lock_file(self.scratch(), space))

    @contextmanager
    def file_errors(self) -> Iterator[None]:
        """Turn errors of the file system and of SQLite into `StoreError`."""
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"The store at {self.folder} cannot be used: {error}.") from None

    def _configure(self) -> None:
        """Read the configuration again if its file has changed."""
        if self.folder is None:
            return
        with self._lock, self.file_errors():
            try:
                status = (self.folder / CONFIGURATION_FILE).stat()
                stamp = (status.st_mtime_ns, status.st_size)
            except (FileNotFoundError, NotADirectoryError):
                stamp = None
            if stamp == self._stamp:
                return
            configuration = read_configuration(self.folder)
            if configuration.log != self.configuration.log:
                self._postgres, self._log = postgresql(configuration.log) if configuration.log else None, None
            self.derived = self._graph_backend(configuration)
            self.configuration, self._stamp = configuration, stamp

    def _graph_backend(self, configuration: Configuration) -> GraphBackend:
        if self.folder is None:
            return MemoryBackend()
        engine = configuration.graphs
        backend = RemoteBackend(engine, self.log, self.folder, self._postgres) if engine else FolderBackend(self.folder)
        return ReadOnlyBackend(backend, self.scratch) if self._read_only and not all(configuration) else backend

    def _log_file(self, folder: Path) -> Path | ReadOnlyConnection:
        return ReadOnlyConnection(folder / LOG_FILE) if self._read_only else folder / LOG_FILE

    def _open_log(self, create: bool) -> Log:
        if self.folder is None:
            return Log(None)
        if self._postgres and (self.folder / LOG_FILE).exists() and not self._postgres.format():
            raise StoreError(
                f"{self.folder / CONFIGURATION_FILE} names an empty database, but the folder already holds records. "
                "Remove [log] from that file, and run `provgraph move --log URL`."
            )
        if not create and not self.exists():
            raise StoreError(f"There is no store at {self.folder}. Run `provgraph load PATH` first, or give --store.")
        if self._read_only:
            return Log(self._postgres) if self._postgres else Log(self._log_file(self.folder), create=False)
        with self.file_errors():
            if not (self.folder / LOG_FILE).exists():
                prepare_folder(self.folder)
            if self._postgres:
                log = Log(self._postgres)
                FolderBackend(self.folder).discard_deleted_spaces(log)
                return log
            with locked(subfolder(self.folder, LOCKS) / "log.lock", exclusive=True):  # enabling WAL does not retry
                if not (self.folder / LOG_FILE).exists():
                    (self.folder / LOG_FILE).touch(PRIVATE_FILE)  # SQLite gives its side files the same mode
                log = Log(self.folder / LOG_FILE)
                if not (self.folder / IGNORE_FILE).exists():  # an earlier version wrote none
                    prepare_folder(self.folder)
                return log


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child ends before its parent
        shutil.rmtree(folder, ignore_errors=True)


def lock_file(folder: Path, space: int) -> Path:
    return folder / LOCKS / f"{space}.lock"

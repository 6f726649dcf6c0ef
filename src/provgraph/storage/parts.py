"""A store's log, the home of its graphs, and their locks, wherever its configuration puts them."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING

from provgraph.model.errors import StoreError, require_extra
from provgraph.storage.configuration import CONFIGURATION_FILE, Configuration, read_configuration
from provgraph.storage.homes import Folder, Home, Memory, Remote
from provgraph.storage.locks import is_awaited, locked
from provgraph.storage.log import Log

if TYPE_CHECKING:
    from provgraph.storage.postgres import PostgreSQL

LOG_FILE = "store.sqlite"


def postgresql(url: str) -> "PostgreSQL":
    require_extra("psycopg", "postgres", "A log in PostgreSQL")
    from provgraph.storage.postgres import PostgreSQL

    return PostgreSQL(url)


class Parts:
    """It notices a change of the configuration, so a process that is running follows a store that is moved."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.configuration = Configuration()
        self.home: Home = Folder(folder) if folder else Memory()
        self._lock = RLock()
        self._log: Log | None = None
        self._shared: PostgreSQL | None = None
        self._stamp: tuple[int, int] | None = None
        self._configure()
        if self._shared is None and self.is_there():
            self.log()

    @property
    def is_remote(self) -> bool:
        return self.configuration.graphs is not None

    def close(self) -> None:
        with self._lock:
            if self.folder and self._log:
                self._log.close()
                self._log = None

    def is_there(self) -> bool:
        self._configure()
        if self._shared:
            return self._log is not None or self._shared.format() > 0
        return self.folder is None or (self.folder / LOG_FILE).exists()

    def log(self, create: bool = False) -> Log:
        with self._lock:
            self._configure()
            if self._log is None:
                self._log = self._open_log(create)
            return self._log

    def second_log(self) -> Log:
        """With a connection of its own, for long reads that must keep no thread waiting. The caller closes it."""
        self.log()
        assert self.folder is not None
        return Log(postgresql(self.configuration.log) if self.configuration.log else self.folder / LOG_FILE)

    @contextmanager
    def frozen_log(self) -> Iterator[Log]:
        """The log as it is at one moment, while others write on."""
        with ExitStack() as held:
            log = held.enter_context(closing(self.second_log())) if self.folder else self.log()
            with log.database.frozen():
                yield log

    @contextmanager
    def locked(self, space: int, exclusive: bool, everywhere: bool = False) -> Iterator[None]:
        """It holds for all who share the graphs, or `everywhere` for all who share the log."""
        with self.file_errors(), ExitStack() as held:
            before = self.configuration
            if self._shared and (everywhere or self.is_remote):
                held.enter_context(self._shared.locked(space, exclusive))
            if self.folder is None:
                held.enter_context(self._lock)
            elif not (self._shared and self.is_remote):
                (self.folder / "locks").mkdir(exist_ok=True)
                held.enter_context(locked(_lock_file(self.folder, space), exclusive))
            self._configure()
            if self.configuration != before:
                raise StoreError(f"The store at {self.folder} has just been moved. Try again.")
            yield

    def may_keep_lock(self, space: int) -> bool:
        """Whether it is known that no one waits for it."""
        return self.folder is not None and not self.is_remote and not is_awaited(_lock_file(self.folder, space))

    @contextmanager
    def file_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"The store at {self.folder} cannot be used: {error}.") from None

    def _configure(self) -> None:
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
            now = read_configuration(self.folder)
            if now.log != self.configuration.log:
                self._shared, self._log = postgresql(now.log) if now.log else None, None
            self.home = Remote(now.graphs, self.log) if now.graphs else Folder(self.folder)
            self.configuration, self._stamp = now, stamp

    def _open_log(self, create: bool) -> Log:
        if self.folder is None:
            return Log(None)
        if self._shared and (self.folder / LOG_FILE).exists() and not self._shared.format():
            raise StoreError(
                f"{self.folder / CONFIGURATION_FILE} names an empty database, but the folder has records of its own. "
                "Take out [log], and run `provgraph move --log URL`."
            )
        if not create and not self.is_there():
            raise StoreError(f"There is no store at {self.folder}. Run `provgraph load PATH` first, or give --store.")
        if self._shared:
            return Log(self._shared)
        with self.file_errors():
            (self.folder / "locks").mkdir(parents=True, exist_ok=True)
            with locked(self.folder / "locks" / "log.lock", exclusive=True):  # turning WAL on does not wait its turn
                return Log(self.folder / LOG_FILE)


def _lock_file(folder: Path, space: int) -> Path:
    return folder / "locks" / f"{space}.lock"

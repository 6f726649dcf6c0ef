"""Backing up, restoring and moving a store. Each copies the log, and leaves the graphs to be made from it.

So one backup can be restored to SQLite or to PostgreSQL.
"""

import base64
import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from provgraph.admin.verify_log import audit
from provgraph.model.errors import StoreError, UsageError
from provgraph.model.maintenance import CopiedSpace
from provgraph.storage.backends import postgresql
from provgraph.storage.config import Configuration, replace_atomically, write_configuration
from provgraph.storage.database import TABLES, Database
from provgraph.storage.files import CHECKPOINTS, GRAPHS, LOG_FILE, PRIVATE_FILE, prepare_folder, require_replaceable
from provgraph.storage.graph_backends import GRAPHS_KEY, RemoteBackend
from provgraph.storage.job_liveness import LEASE
from provgraph.storage.log import Log, holds_results
from provgraph.storage.sqlite import Connection
from provgraph.storage.store import Store

_TEMPLATE = "template/"  # settings that carry the files of `queries/` in a backup
_DISPOSABLE = (GRAPHS, CHECKPOINTS)
_PAGES = {"records": ("sequence", 0, 500), "originals": ("digest", "", 10)}  # the key, its least value, rows at a time


def backup(store: Store, path: Path) -> list[CopiedSpace]:
    """Copy the store, as of one moment, into one SQLite file. It holds everything, so only its owner may read it."""
    if path.exists():
        raise StoreError(f"{path} exists, and a backup replaces nothing. Give the name of a new file.")
    if store.folder and any(path.resolve().is_relative_to((store.folder / name).resolve()) for name in _DISPOSABLE):
        raise StoreError(f"{path} is in a folder that provgraph empties by itself. Choose another folder.")
    require_replaceable(path)
    with store.backends.frozen_log() as source, _draft_log(path) as target:
        with target.database.transaction():
            _copy(source, target.database)
            for file in sorted(store.folder.glob("queries/*")) if store.folder else ():
                if file.is_file():
                    content = base64.b64encode(file.read_bytes()).decode()
                    target.database.rows("INSERT INTO settings VALUES (?, ?)", _TEMPLATE + file.name, content)
        return _audited_heads(target, "The store")


def restore(store: Store, path: Path) -> list[CopiedSpace]:
    """Make a new store from a backup."""
    folder, url = _folder(store), store.backends.configuration.log
    if not path.is_file():
        raise StoreError(f"There is no backup at {path}.")
    if store.store_exists():
        raise StoreError(f"There is a store at {folder}, and restoring replaces nothing. Give --store a new folder.")
    with closing(Log(Connection(path), create=False)) as source, source.database.frozen(), store.backends.file_errors():
        copied = _audited_heads(source, f"The backup {path}")
        templates = _templates(source, folder)
        prepare_folder(folder)
        shutil.rmtree(folder / GRAPHS, ignore_errors=True)  # those of a lost log
        for file, content in templates.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        if url:
            _send(source, url)
        else:
            with _draft_log(folder / LOG_FILE) as target, target.database.transaction():
                _copy(source, target.database)
                _remove_sidecars(folder / LOG_FILE)  # those of a lost log would be read as part of this one
    _update_spaces(store)
    return copied


def move(store: Store, to: Configuration) -> list[CopiedSpace]:
    """Move the log or the graphs to other backends.

    Nothing has moved until `store.toml` is written, and everything has after that, so it can be run again.
    """
    folder, log, now = _folder(store), store.log(), store.backends.configuration
    store.backends.require_writable()
    if to.log and now.log and to.log != now.log:
        raise StoreError("The log is in PostgreSQL already. To change its database, back it up and restore it there.")
    if to.graphs and now.graphs and to.graphs.url != now.graphs.url:
        raise StoreError("The graphs are in an engine already. To change it, edit store.toml: they are made again.")
    if now.log and (folder / LOG_FILE).exists():  # left by a move that was cut short, or by an edit of store.toml
        with closing(Log(folder / LOG_FILE)) as left:
            if not _covers(log, left):
                raise StoreError(f"{folder / LOG_FILE} has records that the database lacks. Take it out of the folder.")
    if to.graphs and now.graphs:
        to = to._replace(graphs=now.graphs._replace(update_url=to.graphs.update_url))  # its timeout and retries stay
    if to.graphs:  # a wrong address or password must show before anything changes
        RemoteBackend(to.graphs, store.log, folder, None).discard_graphs(0)
    after = Configuration(to.log or now.log, to.graphs or now.graphs)
    with store.backends.file_errors(), ExitStack() as held:
        for space in log.spaces().values():  # by name, as traces over several spaces lock them
            held.enter_context(store.backends.locked(space, exclusive=True, everywhere=True))
        if after.log and not now.log:
            with closing(store.backends.second_log()) as source, source.database.transaction():
                _audited_heads(source, "The store")
                _send(source, after.log, moving=True)
                _block_writes(source.database)
                write_configuration(folder, after)
            log.close()
        else:
            write_configuration(folder, after)
        if after.log:
            (folder / LOG_FILE).unlink(missing_ok=True)
            _remove_sidecars(folder / LOG_FILE)
        for name in _DISPOSABLE if after.graphs else ():
            shutil.rmtree(folder / name, ignore_errors=True)
    _update_spaces(store)
    return _heads(store.log())


def _folder(store: Store) -> Path:
    if store.folder is None:
        raise UsageError("This needs a store on disk, and not one in memory.")
    return store.folder


def _templates(source: Log, folder: Path) -> dict[Path, bytes]:
    stored = source.settings(_TEMPLATE).items()
    try:
        files = {folder / "queries" / Path(name).name: base64.b64decode(text, validate=True) for name, text in stored}
    except ValueError:
        raise StoreError(f"The backup {source.database.name} is damaged: a template cannot be read.") from None
    for file, content in files.items():
        if file.exists() and file.read_bytes() != content:
            raise StoreError(f"{file} differs from the backup's, and restoring replaces nothing. Move it away first.")
    return files


def _copy(source: Log, target: Database, moving: bool = False) -> None:
    """Copy a log, within a transaction on each side. Unless it is moving, it must not take its graphs' names."""
    # No digest covers the results of statements, so those of a backup could give lineage that its files do not.
    settings = [row for row in source.settings("").items() if not holds_results(row[0])]
    copied = [row for row in settings if (moving or row[0] != GRAPHS_KEY) and not row[0].startswith((_TEMPLATE, LEASE))]
    for table in reversed(TABLES):
        target.rows(f"DELETE FROM {table}")
    target.many("INSERT INTO settings VALUES (?, ?)", copied)
    for name, space in source.spaces().items():
        target.rows("INSERT INTO spaces (id, name) VALUES (?, ?)", space, name)
        for table in _PAGES:
            columns = TABLES[table]
            insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
            target.many(insert, _rows(source.database, table, space))
    target.after_copy()


def _rows(source: Database, table: str, space: int) -> Iterator[Any]:
    key, after, size = _PAGES[table]
    query = f"SELECT {', '.join(TABLES[table])} FROM {table} WHERE space = ? AND {key} > ? ORDER BY {key} LIMIT {size}"
    while rows := source.rows(query, space, after):
        yield from rows
        after = rows[-1][1]


def _send(source: Log, url: str, moving: bool = False) -> None:
    """Copy a log to PostgreSQL. The database may hold an earlier attempt that the source covers, but nothing else."""
    with closing(postgresql(url)) as database, database.transaction():
        if database.format():
            there = Log(database)
            if not _covers(source, there) or there.settings("").keys() - source.settings("").keys():
                raise StoreError(f"{database.name} holds another store. Give an empty database.")
        else:
            database.create()
        _copy(source, database, moving)
        if _heads(Log(database)) != _heads(source):
            raise StoreError(f"The copy in {database.name} differs from its source, and has been undone.")


def _covers(log: Log, other: Log) -> bool:
    """Return whether a log has every record of another."""
    spaces = log.spaces()
    return all(name in spaces and log.holds(spaces[name], other.head(space)) for name, space in other.spaces().items())


def _block_writes(database: Database) -> None:
    """Make writes to a moved log fail, so that a waiting process is not told that its records were kept."""
    for table in TABLES:
        for action in ("INSERT", "UPDATE", "DELETE"):
            database.rows(
                f"CREATE TRIGGER moved_{table}_{action} BEFORE {action} ON {table}"
                " BEGIN SELECT RAISE(ABORT, 'it has just been moved, so try again'); END"
            )


def _audited_heads(log: Log, what: str) -> list[CopiedSpace]:
    """Return the head of each space, or raise `StoreError` if the log is damaged."""
    if lines := log.database.faults():
        raise StoreError(f"{what} is damaged, and has not been copied: {lines[0]}.")
    for name, space in log.spaces().items():
        if faults := audit(log, space, deep=False).faults:
            raise StoreError(f'{what} is damaged, and has not been copied. In the space "{name}": {faults[0].message}')
    return _heads(log)


def _heads(log: Log) -> list[CopiedSpace]:
    return [CopiedSpace(name, log.count(space), log.head(space).chain) for name, space in log.spaces().items()]


def _update_spaces(store: Store) -> None:
    """Bring the index and graphs of every space up to date."""
    for name in store.log().spaces():
        with closing(Store(store.folder, name, store.indexer)) as space, space.reading():
            pass


def _remove_sidecars(path: Path) -> None:
    for ending in ("-wal", "-shm", "-journal"):
        Path(f"{path}{ending}").unlink(missing_ok=True)


@contextmanager
def _draft_log(path: Path) -> Iterator[Log]:
    """Yield a new log, which gets its name only when it is complete."""
    draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}.unfinished")
    try:
        draft.touch(PRIVATE_FILE)
        with closing(Log(Connection(draft))) as log:
            yield log
        replace_atomically(draft, path)
        # A try that was killed has left a copy, which no pruning would reach.
        for stale in path.parent.glob(f"{glob.escape(path.name)}.{'[0-9a-f]' * 8}.unfinished*"):
            with suppress(OSError):
                stale.unlink()
    except OSError as error:
        raise StoreError(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            draft.unlink(missing_ok=True)
            _remove_sidecars(draft)

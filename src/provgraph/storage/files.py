"""The files in a store's folder: their names and permissions, their `.gitignore`, and a guard against overwriting."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from provgraph.model.errors import ProvgraphError
from provgraph.storage.config import CONFIGURATION_FILE
from provgraph.storage.sqlite import APPLICATION_ID

LOG_FILE = "store.sqlite"
GRAPHS, LOCKS = "graphs", "locks"
INDEX_FILE = "index.sqlite"  # in each space's folder of graphs, so that the two are copied and deleted together
CHECKPOINTS = "checkpoints"  # the folder for temporary copies of graphs, which must go when records are erased
PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700
IGNORE_FILE = ".gitignore"
# By name, as `queries/` and `store.toml` are worth committing, and the folder may hold a user's other files.
_IGNORED = (f"/{LOG_FILE}*", f"/{GRAPHS}/", f"/{LOCKS}/", f"/{CHECKPOINTS}/")
_WHY_IGNORED = "# A provgraph store keeps the files that it has read, with their passwords."


def prepare_folder(folder: Path) -> None:
    """Create a store's folder if it is missing, and keep its data out of git."""
    folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    path = folder / IGNORE_FILE
    with suppress(OSError):  # another user's file, or a full disk, must not stop a read
        text = path.read_bytes() if path.exists() else b""
        if missing := [line for line in _IGNORED if line.encode() not in text.splitlines()]:
            only_store_files = not text and all(_is_store_file(child.name) for child in folder.iterdir())
            lines = [*[""] * bool(text), _WHY_IGNORED, *missing, *[f"/{IGNORE_FILE}"] * only_store_files]
            with path.open("a", encoding="ascii") as file:
                file.write("\n".join(lines) + "\n")


def subfolder(folder: Path, name: str) -> Path:
    """Return a subfolder of the store. A new one is accessible only to those who may read the log."""
    path = folder / name
    if not path.is_dir():
        mode = PRIVATE_FILE
        with suppress(FileNotFoundError):
            mode |= (folder / LOG_FILE).stat().st_mode & 0o666
        path.mkdir(mode | (mode & 0o444) >> 2, exist_ok=True)
    return path


def is_read_only(folder: Path) -> bool:
    """Return whether this user lacks write access to any part of a store's folder."""
    paths = (folder, *(folder / name for name in (LOG_FILE, LOCKS, GRAPHS)))
    return any(os.access(path, os.F_OK) and not os.access(path, os.W_OK) for path in paths)


def require_replaceable(path: Path) -> None:
    """Refuse to overwrite part of any store, or a backup, even through a symbolic link."""
    real = Path(os.path.realpath(path))
    for ancestor in (real, *real.parents):
        if _is_store_file(ancestor.name.lower()) and _is_store(ancestor.parent):
            raise ProvgraphError(f"{path} is part of the store at {ancestor.parent}, and is never written over.")
    if real.is_file() and _is_log(real):
        raise ProvgraphError(f"{path} is a store's log or a backup, and is never written over.")


def _is_store_file(name: str) -> bool:
    return name in (GRAPHS, LOCKS, CHECKPOINTS, "queries", CONFIGURATION_FILE, IGNORE_FILE) or name.startswith(LOG_FILE)


def _is_store(folder: Path) -> bool:
    return any(os.access(folder / name, os.F_OK) for name in (LOG_FILE, CONFIGURATION_FILE))


def _is_log(path: Path) -> bool:
    """Return whether a file is a log. SQLite must open it: closing another handle would drop this process's locks."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
            return bool(database.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID)
    except sqlite3.DatabaseError as error:  # a damaged one may still be saved, and one that cannot be read may be one
        return error.sqlite_errorcode != sqlite3.SQLITE_NOTADB

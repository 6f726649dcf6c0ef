"""Turns the paths that a user gives into files to read, or into reports of why not."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from provgraph.model.errors import InputError
from provgraph.model.reports import FileReport
from provgraph.model.revisions import Problem, Settings
from provgraph.readers.registry import Source, reader_for
from provgraph.readers.text import decode

MAX_FILE_BYTES = 256 * 2**20
_SNIFFED_BYTES = 2**16
_NEVER_SOURCES = {"node_modules", "__pycache__"}


@dataclass(frozen=True, slots=True)
class Found:
    path: str  # as the user would write it
    reader: str
    source: Source


def job_name(path: Path, root: Path) -> str:
    """The path from the root, so that both can move together. A file that shares no folder with it keeps its own."""
    path, root = path.resolve(), root.resolve()
    near = path.parts[: min(len(root.parts), 2)] == root.parts[:2]
    return _printable((Path(os.path.relpath(path, root)) if near else path).as_posix())


def _printable(path: str) -> str:
    """A file name that is not valid Unicode cannot be stored as it is."""
    return path.encode("utf-8", "backslashreplace").decode()


def discover(paths: Sequence[Path], root: Path, settings: Settings) -> list[Found | FileReport]:
    found: dict[str, Found | FileReport] = {}
    for given in paths:
        for path, error in _files(given) if given.is_dir() else [(given, None)]:
            job = job_name(path, root)
            if job not in found or path == given:
                found[job] = _failed(path, error) if error else _examine(path, job, settings, named=path == given)
    return list(found.values())


def _files(folder: Path) -> Iterator[tuple[Path, str | None]]:
    """Hidden files and folders are left out, and so are stores."""
    errors: list[OSError] = []
    seen = set()
    any_file = False
    for parent, folders, files in os.walk(folder, onerror=errors.append, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        if "store.sqlite" in files:
            folders[:] = set(folders) - {"graphs", "locks", "queries"}
            files = [name for name in files if not name.startswith("store.sqlite")]
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NEVER_SOURCES)
        for name in sorted(name for name in files if not name.startswith(".")):
            any_file = True
            yield Path(parent, name), None
    yield from ((Path(error.filename), f"the folder cannot be read: {error.strerror}.") for error in errors)
    if not any_file and not errors:
        yield folder, "the folder holds no files."


def _examine(path: Path, job: str, settings: Settings, named: bool) -> Found | FileReport:
    """A file of no known format is an error if the user named it, and is skipped in a folder."""
    shown = _printable(str(path))
    try:
        size = path.stat().st_size
        if not named and not path.is_file():
            return FileReport(shown, "skipped", notes=["It is not a regular file."])
        with path.open("rb") as file:
            source = Source(job, file.read(_SNIFFED_BYTES if size > MAX_FILE_BYTES else MAX_FILE_BYTES + 1), settings)
    except FileNotFoundError:
        return _failed(path, "there is no such file or folder.")
    except OSError as error:
        return _failed(path, f"the file cannot be read: {error.strerror}.")
    reader = reader_for(source)
    if reader is None and not named:
        return FileReport(shown, "skipped", notes=["It is in no format that provgraph reads."])
    if max(size, len(source.content)) > MAX_FILE_BYTES:
        return _failed(path, f"the file is larger than {MAX_FILE_BYTES // 2**20} MiB, which is the limit. Split it.")
    if reader is not None:
        return Found(shown, reader, source)
    try:
        decode(source.content, settings.encoding)
    except InputError as error:
        return _failed(path, str(error), error.line)
    return _failed(path, "the file is in no format that provgraph reads. If it is SQL, give it the ending .sql.")


def _failed(path: Path, message: str, line: int = 1) -> FileReport:
    return FileReport(_printable(str(path)), "other-error", [Problem(line, message)])

"""Turns the paths that a user gives into files to read, or into reports of why not."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from provgraph.model.errors import InputError
from provgraph.model.reports import FileReport
from provgraph.model.revisions import Problem, Rule, Settings
from provgraph.readers.preprocessing.rules import EXTRACTED_FILES, rules_for_file
from provgraph.readers.registry import Source, reader_for
from provgraph.readers.text import decode

MAX_FILE_BYTES = 256 * 2**20
_SNIFFED_BYTES = 2**16
_NEVER_SOURCES = {"node_modules", "__pycache__"}


@dataclass(frozen=True, slots=True)
class Found:
    path: str  # as the user would write it
    reader: str
    source: Source  # with only those rules that apply to it


def job_name(path: Path, root: Path) -> str:
    """The path from the root, so that both can move together. A file that shares no folder with it keeps its own."""
    path, root = Path(os.path.realpath(path)), Path(os.path.realpath(root))  # `resolve` fails on a loop of links
    near = path.parts[: min(len(root.parts), 2)] == root.parts[:2]
    return _printable((Path(os.path.relpath(path, root)) if near else path).as_posix())


def _printable(path: str) -> str:
    """A file name that is not valid Unicode cannot be stored as it is."""
    return path.encode("utf-8", "backslashreplace").decode()


def discover(paths: Sequence[Path], root: Path, settings: Settings) -> list[Found | FileReport]:
    found: dict[str, Found | FileReport] = {}
    for given in paths:
        for path, error in _files(given) if _is_folder(given) else [(given, None)]:
            job = job_name(path, root)
            if job not in found or path == given:
                own = replace(settings, rules=rules_for_file(settings.rules, job))
                found[job] = _failed(path, error) if error else _examine(path, job, own, named=path == given)
    return list(found.values())


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:  # reading it will say why
        return False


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
            content = file.read(_SNIFFED_BYTES) if size > MAX_FILE_BYTES else _whole(file, size)
    except FileNotFoundError:
        return _failed(path, "it is a link to nothing." if path.is_symlink() else "there is no such file or folder.")
    except OSError as error:
        return _failed(path, f"the file cannot be read: {error.strerror}.", job=job)
    source = Source(job, content, settings)
    reader = reader_for(source)
    language = next((kind for kind, files in EXTRACTED_FILES.items() if f"*{path.suffix.lower()}" in files), None)
    if reader is None and language and named:
        source = Source(job, content, replace(settings, rules=(Rule(language, ("*",)), *settings.rules)))
        reader = reader_for(source)
    if reader is None and not named:
        advice = f" To take the SQL out of it, name it, or add a rule of type {language}." if language else ""
        return FileReport(shown, "skipped", notes=[f"It is in no format that provgraph reads.{advice}"], job=job)
    if max(size, len(content)) > MAX_FILE_BYTES:
        message = f"the file is larger than {MAX_FILE_BYTES // 2**20} MiB, which is the limit. Split it."
        return _failed(path, message, job=job)
    if reader is not None:
        return Found(shown, reader, source)
    try:
        decode(content, settings.encoding)
    except InputError as error:
        return _failed(path, str(error), error.line, job)
    message = "the file is in no format that provgraph reads. If it is SQL, give it the ending .sql."
    return _failed(path, message, job=job)


def _whole(file: BinaryIO, size: int) -> bytes:
    """A pipe has no size, and may have no end."""
    content = file.read(size + 1)
    return content + file.read(MAX_FILE_BYTES) if len(content) > size else content


def _failed(path: Path, message: str, line: int = 1, job: str | None = None) -> FileReport:
    return FileReport(_printable(str(path)), "other-error", [Problem(line, message)], job=job)

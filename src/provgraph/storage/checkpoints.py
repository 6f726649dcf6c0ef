"""Temporary copies of graphs. Each is labelled with its space, so that a rebuild deletes only that space's."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

_LABEL = "SPACE-"
_TRIES = 3


def link_files(graphs: Path, copy: Path) -> bool:
    """Copy the files of an open engine as a crash would leave them, and return whether that worked.

    The engine's own checkpoint first flushes, and a flush for every query keeps it merging files for ever. Nobody may
    write meanwhile, but the engine may merge. It notes that in its manifest before it deletes a file.
    """
    for _ in range(_TRIES):
        with suppress(OSError):  # a file has just been merged away, or the file system has no hard links
            manifests = _manifests(graphs)
            copy.mkdir(parents=True)
            label(copy, graphs.name)
            for path in graphs.iterdir():
                if path.suffix == ".sst":
                    os.link(path, copy / path.name)
                elif path.suffix == ".log" or path.name.startswith(("CURRENT", "IDENTITY", "MANIFEST-", "OPTIONS-")):
                    shutil.copyfile(path, copy / path.name)
            if _manifests(graphs) == manifests:
                return True
        shutil.rmtree(copy, ignore_errors=True)
    return False


def _manifests(graphs: Path) -> dict[str, int]:
    return {path.name: path.stat().st_size for path in graphs.glob("MANIFEST-*")}


def label(copy: Path, space: int | str) -> Path:
    """Mark a copy as belonging to a space, and return the marker file."""
    path = copy / f"{_LABEL}{space}"
    path.touch()
    return path


def remove_copies(folder: Path, space: int) -> None:
    """Delete a space's copies, and any without a label, which may be this space's too."""
    for copy in list(folder.glob("*")):
        with suppress(OSError):  # its owner has just removed it
            if {path.name for path in copy.glob(f"{_LABEL}*")} <= {f"{_LABEL}{space}"}:
                shutil.rmtree(copy, ignore_errors=True)
    with suppress(OSError):
        folder.rmdir()

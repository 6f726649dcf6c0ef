"""Passing copies of graphs. Each says whose it is, so that making one space's graphs again spares the others'."""

import shutil
from contextlib import suppress
from pathlib import Path

_LABEL = "SPACE-"


def label(copy: Path, space: int | str) -> Path:
    path = copy / f"{_LABEL}{space}"
    path.touch()
    return path


def remove_copies(folder: Path, space: int) -> None:
    """Those with no label go too, as they may be this space's."""
    for copy in list(folder.glob("*")):
        with suppress(OSError):  # its owner has just removed it
            if {path.name for path in copy.glob(f"{_LABEL}*")} <= {f"{_LABEL}{space}"}:
                shutil.rmtree(copy, ignore_errors=True)
    with suppress(OSError):
        folder.rmdir()

"""Temporary copies of graphs. Each is labelled with its space, so that a rebuild deletes only that space's."""

import shutil
from contextlib import suppress
from pathlib import Path

_LABEL = "SPACE-"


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

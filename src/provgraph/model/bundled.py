"""Finds `queries/`, `ontologies/` and `data/`: inside the package once installed, and at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def bundled(folder: str) -> Path:
    """Return the path of a bundled folder."""
    installed = _PACKAGE / "bundled" / folder
    return installed if installed.is_dir() else _PACKAGE.parents[1] / folder

"""`provgraph.diff`, which checks a change without a store."""

import os
from pathlib import Path
from typing import Any

from provgraph.api.loading import asked_for
from provgraph.model.quality import Diff
from provgraph.quality.diff.against import diff_path
from provgraph.quality.diff.reading import Reader

_Path = str | os.PathLike[str]


def diff(path: _Path, against: _Path, **options: Any) -> Diff:
    """Compare a folder or a dbt manifest with a git revision, another folder or another manifest.

    The `options` are those of `Space.load`, and hold for both sides. No store is read or written.
    """
    return diff_path(None, Path(path), os.fspath(against), reader_from(**options))


def reader_from(workers: int | None = None, **options: Any) -> Reader:
    return Reader(asked_for(**options), workers)

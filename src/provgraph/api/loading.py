"""The methods of a space that read files into it."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from provgraph.lineage.bundled import bundled
from provgraph.model.names import DEFAULT_NAMESPACE
from provgraph.model.reports import LoadReport
from provgraph.model.revisions import Settings
from provgraph.storage.store import Store

_Path = str | os.PathLike[str]


class Loading:
    def __init__(self, store: Store) -> None:
        self._store = store

    def load(
        self,
        *paths: _Path | Iterable[_Path],
        dialect: str | None = None,
        namespace: str = DEFAULT_NAMESPACE,
        default_schema: str | None = None,
        encoding: str | None = None,
        progress: Callable[[int, int, str], None] | None = None,
    ) -> LoadReport:
        """Read files and folders. A file that cannot be read is reported, and raises nothing.

        `progress` is called with the files done, their total (0 while storing), and what is being worked on.
        """
        from provgraph.spaces.loading import load  # a lookup must not wait for the parsers' imports

        flat = [Path(path) for some in paths for path in ([some] if isinstance(some, str | os.PathLike) else some)]
        settings = Settings(namespace, dialect and dialect.lower(), default_schema or None, encoding or None)
        return load(self._store, flat, settings, progress or (lambda *_: None))

    def load_demo(self) -> LoadReport:
        """Load the sample warehouse, into the namespace `demo`."""
        from provgraph.spaces.loading import load

        data = bundled("data")
        return load(self._store, [data / "demo"], Settings("demo", "postgres"), lambda *_: None, root=data)

"""The methods of a space that write it out."""

import os
from pathlib import Path
from typing import BinaryIO

from provgraph.api.access import Access

_Path = str | os.PathLike[str]


class Exporting(Access):
    def export(self, target: _Path | BinaryIO, format: str | None = None, *, job: str | None = None) -> None:
        """Write the space, or one job, as RDF or PROV to a path or a binary file, or as `records` to a folder."""
        from provgraph.exports.records import export

        export(self._flushed(), Path(target) if isinstance(target, str | os.PathLike) else target, format, job)

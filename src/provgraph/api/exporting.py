"""The methods of a space that write it out."""

import os
from collections.abc import Mapping, Sequence
from datetime import date
from typing import BinaryIO, cast

from provgraph.api.access import Access
from provgraph.api.query import Asking
from provgraph.model.errors import UsageError


class Exporting(Access):
    def export(
        self,
        target: str | os.PathLike[str] | BinaryIO,
        format: str | None = None,
        *,
        job: str | None = None,
        query: str | None = None,
        scope: str | None = None,
        as_of: str | date | None = None,
        base: str | None = None,
        platforms: Mapping[str, str] | Sequence[str] | None = None,
        certain: bool = False,
    ) -> None:
        """Write the space, one job or a CONSTRUCT query's triples to a path or a binary file; `records` to a folder.

        `base` replaces the start of provgraph's IRIs in RDF. `platforms` is for catalogs: `{"dw": "postgres,DEV"}`.
        With `certain`, it writes the current lineage without its assumed edges.
        """
        from provgraph.exports.formats import form_of
        from provgraph.exports.prov.records import export, export_answer

        form = form_of(target, format, base, platforms)
        if query is None:
            export(self._flushed(), target, form, job, scope, as_of, certain)
        elif job is not None or as_of is not None or certain:
            raise UsageError("A query says itself what to export, so it takes no job, no time and no --certain.")
        else:
            rows = cast(Asking, self).query(query, scope=scope or "all")
            export_answer(self._store, rows._solutions, target, form._replace(origin=rows._origin))

"""The methods of a space that say how far it can be trusted, and what has changed in it."""

import os
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

from provgraph.api.access import Access
from provgraph.model.quality import CheckReport, Diff


class Checking(Access):
    def check(
        self,
        *,
        max_findings: Mapping[str, int] | None = None,
        min_coverage: Mapping[str, float] | None = None,
        samples: int = 5,
        seed: int | None = None,
    ) -> CheckReport:
        """Look for gaps and oddities. Any warning fails it, unless thresholds are given: then only they do."""
        from provgraph.quality.checks.report import check

        with self._reading() as snapshot:
            return check(snapshot, max_findings or {}, min_coverage or {}, samples, seed)

    def diff(
        self, before: int | str | date | None = None, after: int | str | date | None = None, *, job: str | None = None
    ) -> Diff:
        """What changed between two times, or two numbered revisions of a job. `after` is now by default."""
        from provgraph.quality.diff.revisions import between

        with self._reading() as snapshot:
            return between(snapshot, before, after, job)

    def diff_folder(self, path: str | os.PathLike[str], *, against: str | None = None, **options: Any) -> Diff:
        """What importing a folder would change. Nothing is stored.

        `against` may be a task or a loaded folder, or whatever `provgraph.diff` takes, as may the `options`.
        """
        from provgraph.api.gate import reader_from
        from provgraph.quality.diff.against import diff_path

        return diff_path(self._flushed(), Path(path), against, reader_from(**options))

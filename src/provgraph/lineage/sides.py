"""The two sides of a change, as `ingest.working_copies` loads them and `quality.diff` compares them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from provgraph.index.update import INDEXER
from provgraph.lineage.parse_report import parse_report
from provgraph.model.load_report import JobReport
from provgraph.model.quality import Remark
from provgraph.storage.replay import copied
from provgraph.storage.store import Snapshot


@dataclass(slots=True)
class Side:
    """A space at one moment, with what is known of the files that it was read from."""

    snapshot: Snapshot
    label: str
    files: Mapping[str, JobReport]  # by job
    file_of: Callable[[str], str] = str  # gives the path of a job's file
    programs: Mapping[str, str] = field(default_factory=dict)  # the text of skipped files that may hold SQL
    dbt_parts: Mapping[str, str] = field(default_factory=dict)  # that of dbt's macros, analyses and the like

    @classmethod
    def of(cls, snapshot: Snapshot, label: str, copy: bool = False) -> "Side":
        """Return a snapshot as a side. A `copy` stays as it is when more is loaded into the store."""
        files = {file.path: file for file in parse_report(snapshot, None).files}
        return cls(copied(snapshot, INDEXER) if copy else snapshot, label, files)


class Sides(NamedTuple):
    before: Side
    after: Side
    is_stored: bool  # whether `before` is what a store holds, and was not read from files just now
    unchecked: Sequence[Remark] = ()  # the parts of the change that could not be loaded

"""The two sides of a change, as `ingest.working_copies` loads them and `quality.diff` compares them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from provgraph.index.jobs import JobState, job_states
from provgraph.index.scratch import scratch_index
from provgraph.lineage.parse_report import parse_report
from provgraph.model.load_report import JobReport
from provgraph.model.quality import Remark
from provgraph.storage.store import Snapshot


@dataclass(slots=True)
class Side:
    """A space at one moment, with what is known of the files that it was read from. Its graphs are not read."""

    snapshot: Snapshot
    label: str
    in_force: Mapping[str, JobState]  # by the job's IRI; retired ones too
    files: Mapping[str, JobReport]  # by job
    file_of: Callable[[str], str] = str  # gives the path of a job's file
    programs: Mapping[str, str] = field(default_factory=dict)  # the text of skipped files that may hold SQL
    dbt_parts: Mapping[str, str] = field(default_factory=dict)  # that of dbt's macros, analyses and the like

    @classmethod
    def of(cls, snapshot: Snapshot, label: str, copy: bool = False) -> "Side":
        """Return a snapshot as a side. With `copy`, its index stays as it is when more is loaded into the store."""
        in_force = job_states(snapshot.index)
        files = {file.path: file for file in parse_report(snapshot, None).files}
        return cls(replace(snapshot, index=scratch_index(snapshot.index)) if copy else snapshot, label, in_force, files)


class Sides(NamedTuple):
    before: Side
    after: Side
    is_stored: bool  # whether `before` is what a store holds, and was not read from files just now
    unchecked: Sequence[Remark] = ()  # the parts of the change that could not be loaded

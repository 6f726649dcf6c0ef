"""What a load needs to know of the files that are in the space already."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256

from provgraph.lineage.index import JobState, failures, job_states
from provgraph.lineage.templates import run
from provgraph.model.revisions import Problem, Rewrite
from provgraph.readers.registry import readers
from provgraph.spaces.outcomes import Input
from provgraph.storage.engine import Graphs

_NO_CONTENT = sha256(b"").hexdigest()


@dataclass(frozen=True, slots=True)
class Stored:
    """By job name."""

    in_force: Mapping[str, JobState] = field(default_factory=dict)
    failed: Mapping[str, JobState] = field(default_factory=dict)  # later attempts that failed whole
    rewrites: Mapping[str, list[Rewrite]] = field(default_factory=dict, compare=False)
    unread: Mapping[str, list[Problem]] = field(default_factory=dict, compare=False)  # why an attempt kept no copy

    def latest(self, job: str) -> JobState | None:
        return self.failed.get(job) or self.in_force.get(job)

    def is_settled(self, job: str, given: Input) -> bool:
        """A file with problems is not, so that it is read and they are reported again."""
        latest = self.latest(job)
        return latest is not None and latest.status == "success" and same_input(latest, given)


def stored_in(graphs: Graphs) -> Stored:
    in_force, failed = ({state.name: state for state in some(graphs).values()} for some in (job_states, failures))
    rewrites = defaultdict(list)
    for job, request, reply in run(graphs, "index/rewrites"):
        rewrites[job].append(Rewrite(request, reply))
    empty = {state.revision: job for job, state in failed.items() if state.content == _NO_CONTENT}
    unread = defaultdict(list)
    for revision, line, message, fragment, status in (
        run(graphs, "index/problems", "revision", [*empty]) if empty else ()
    ):
        unread[empty[revision]].append(Problem(int(line), message, fragment, status))
    return Stored(in_force, failed, dict(rewrites), dict(unread))


def same_input(state: JobState, given: Input) -> bool:
    now = (
        sha256(given.source.content).hexdigest(),
        given.source.settings,
        given.reader,
        readers()[given.reader].EDITION,
    )
    return (state.content, state.settings, state.reader, state.edition) == now

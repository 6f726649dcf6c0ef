"""What a load needs to know of the files that are in the space already."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256

from provgraph.lineage.index import JobState, failures, job_states
from provgraph.lineage.templates import run
from provgraph.model.errors import InputError
from provgraph.model.revisions import RETIRED, Problem, Rewrite, frozen
from provgraph.readers.nearby import digests
from provgraph.readers.registry import edition_of
from provgraph.spaces.outcomes import Input
from provgraph.storage.engine import Graphs

_NO_CONTENT = sha256(b"").hexdigest()


@dataclass(frozen=True, slots=True)
class Stored:
    """By job name."""

    in_force: Mapping[str, JobState] = field(default_factory=dict)
    failed: Mapping[str, JobState] = field(default_factory=dict)  # later attempts that failed whole
    rewrites: Mapping[str, list[Rewrite]] = field(default_factory=dict, compare=False)
    problems: Mapping[str, list[Problem]] = field(default_factory=dict, compare=False)  # of the latest revisions

    def latest(self, job: str) -> JobState | None:
        return self.failed.get(job) or self.in_force.get(job)

    def live(self, job: str) -> JobState | None:
        """The latest revision, unless it retired the job."""
        latest = self.latest(job)
        return None if latest is None or latest.status == RETIRED else latest

    def unread(self, job: str) -> list[Problem]:
        """Why the latest attempt kept no copy of the file, if it did not."""
        return self.problems.get(job, []) if job in self.failed and self.failed[job].content == _NO_CONTENT else []

    def is_settled(self, job: str, given: Input) -> bool:
        """A file with problems is not, so that it is read and they are reported again."""
        latest = self.latest(job)
        return latest is not None and latest.status == "success" and same_input(latest, given)


def stored_in(graphs: Graphs) -> Stored:
    in_force, failed = ({state.name: state for state in some(graphs).values()} for some in (job_states, failures))
    rewrites = defaultdict(list)
    for job, request, reply in run(graphs, "index/rewrites"):
        rewrites[job].append(Rewrite(request, reply))
    faulty = {one.revision: job for job, one in (in_force | failed).items() if one.status not in ("success", RETIRED)}
    problems = defaultdict(list)
    for revision, line, message, fragment, status in (
        run(graphs, "index/problems", "revision", [*faulty]) if faulty else ()
    ):
        problems[faulty[revision]].append(Problem(int(line), message, fragment, status))
    for own in problems.values():
        own.sort(key=lambda one: (one.line, one.message, one.fragment))
    return Stored(in_force, failed, dict(rewrites), dict(problems))


def same_input(state: JobState, given: Input) -> bool:
    return difference(state, given) is None


def difference(state: JobState, given: Input) -> str | None:
    """What is no longer as it was when the revision was read."""
    if state.content != sha256(given.source.content).hexdigest():
        return "content"
    if (state.settings, getattr(state, "task", None)) != (given.source.settings, given.task):
        return "settings"
    if (state.reader, state.edition) != (given.reader, edition_of(given.reader)):
        return "reader"
    try:
        companions = digests({pattern: given.source.nearby(pattern) for pattern, _ in getattr(state, "companions", ())})
    except InputError:
        return "companion"
    return None if companions == frozen(getattr(state, "companions", ())) else "companion"

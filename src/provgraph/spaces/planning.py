"""Reads files until each has seen the final definitions of all the others, whatever their order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, replace

from provgraph.lineage.index import JobState
from provgraph.model.errors import InputError
from provgraph.model.names import Name
from provgraph.model.revisions import Problem, Reading
from provgraph.model.shapes import Shape
from provgraph.readers.registry import Source, readers
from provgraph.spaces.catalog import RecordingCatalog, SpaceCatalog

_MAX_READS = 50  # of one file, which only definitions that feed each other can reach

Progress = Callable[[int, int, str], None]  # done, total, and what is being done


@dataclass(frozen=True, slots=True)
class Outcome:
    reader: str
    source: Source
    reading: Reading
    told: dict[Name, Shape]


class Plan:
    """`states` are the stored jobs by name. `original` fetches a stored file by its digest."""

    def __init__(self, states: Mapping[str, JobState], original: Callable[[str], bytes], progress: Progress) -> None:
        self.states = states
        self.outcomes: dict[str, Outcome] = {}  # those that may become revisions
        self.failures: dict[str, Reading] = {}
        self.catalog = SpaceCatalog({job: state.definitions for job, state in states.items()})
        self._stored = SpaceCatalog({job: state.definitions for job, state in states.items()})
        self._original = original
        self._progress = progress
        self._reads: Counter[str] = Counter()
        self._askers: defaultdict[Name, set[str]] = defaultdict(set)
        for job, state in states.items():
            for name in state.consulted:
                self._askers[name].add(job)

    def settle(self, files: Mapping[str, tuple[str, Source]], earlier: Mapping[str, Outcome]) -> None:
        """Read the files, and then whatever they make stale, stored jobs too. `earlier` readings are reused."""
        surveys = {job: readers()[reader].survey(source) for job, (reader, source) in files.items()}
        queue = {job: files[job] for job in _in_order(surveys)}
        while queue:
            changed: set[Name] = set()
            for done, (job, (reader, source)) in enumerate(queue.items()):
                self._progress(done, len(queue), job)
                changed |= self._read(job, reader, source, earlier.get(job))
            stale = {job for name in changed for job in self._askers[name] if self._is_stale(job, name)}
            queue = {job: self._source_of(job) for job in _in_order({job: self._names_of(job) for job in stale})}

    def _read(self, job: str, reader: str, source: Source, earlier: Outcome | None) -> set[Name]:
        self._reads[job] += 1
        if self._reads[job] > _MAX_READS:
            self._give_up(job)
            return set()
        outcome = earlier
        if outcome is None or outcome.source != source or not self._still_true(job, outcome.told):
            view = RecordingCatalog(self.catalog, job)
            try:
                reading = readers()[reader].read(source, view)
            except InputError as error:
                reading = Reading("other-error", problems=(Problem(error.line, str(error), error.fragment),))
            outcome = Outcome(reader, source, reading, view.told)
        if not outcome.reading.usable:  # the stored revision stays
            self.failures[job] = outcome.reading
            self.outcomes.pop(job, None)
            return self.catalog.replace(job, self.states[job].definitions if job in self.states else ())
        self.outcomes[job] = outcome
        for name in outcome.told:
            self._askers[name].add(job)
        return self.catalog.replace(job, outcome.reading.definitions)

    def _give_up(self, job: str) -> None:
        problem = Problem(1, "the columns of its tables and another file's are defined by each other, without end.")
        if (outcome := self.outcomes.get(job)) and problem not in outcome.reading.problems:
            reading = replace(outcome.reading, status="partial", problems=(problem, *outcome.reading.problems))
            self.outcomes[job] = replace(outcome, reading=reading)

    def _still_true(self, job: str, told: Mapping[Name, Shape]) -> bool:
        return all(self.catalog.shape(name, job) == shape for name, shape in told.items())

    def _is_stale(self, job: str, name: Name) -> bool:
        if job in self.outcomes:
            told = self.outcomes[job].told
            return name in told and told[name] != self.catalog.shape(name, job)
        readable = job in self.states and self.states[job].reader in readers()
        return readable and self._stored.shape(name, job) != self.catalog.shape(name, job)

    def _source_of(self, job: str) -> tuple[str, Source]:
        if job in self.outcomes:
            return self.outcomes[job].reader, self.outcomes[job].source
        state = self.states[job]
        return state.reader, Source(job, self._original(state.content), state.settings)

    def _names_of(self, job: str) -> tuple[Set[object], Set[object]]:
        if outcome := self.outcomes.get(job):
            return {change.dataset for change in outcome.reading.definitions}, outcome.told.keys()
        return {change.dataset for change in self.states[job].definitions}, set(self.states[job].consulted)


def _in_order(names: Mapping[str, tuple[Set[object], Set[object]]]) -> Iterable[str]:
    """Those that define a name before those that use it, as far as cycles allow."""
    definers = defaultdict(list)
    for job, (defined, _) in names.items():
        for name in defined:
            definers[name].append(job)
    ordered: dict[str, None] = {}
    entered = set()
    pending = [(job, False) for job in sorted(names, reverse=True)]
    while pending:
        job, finished = pending.pop()
        if finished:
            ordered[job] = None
        elif job not in entered:
            entered.add(job)
            pending.append((job, True))
            needed = {other for name in names[job][1] for other in definers.get(name, ())} - entered
            pending += ((other, False) for other in sorted(needed, reverse=True))
    return ordered

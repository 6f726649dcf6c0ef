"""Two states side by side: which files were edited, which problems are new, and which objects are gone."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache
from typing import NamedTuple

from provgraph.model.lineage import Problem
from provgraph.model.names import Column
from provgraph.quality.diff.problems import gist, unbound_function
from provgraph.quality.diff.states import State, is_star, words_in
from provgraph.records.terms import dataset_iri, is_column


class Hunk(NamedTuple):
    """Lines that differ between two versions of a file."""

    line: int  # the first, in the new version
    old: list[str]
    new: list[str]


class Change:
    """The difference between two states. With a `job`, only what that job defines and writes is reported."""

    def __init__(self, before: State, after: State, job: str | None = None) -> None:
        self.before, self.after, self._job = before, after, job
        self.hunks = cache(self._hunks)
        self._edited_words = cache(self._words_in_hunks)
        self.problems = dict(self._new_problems())  # by job
        self.touched = before.differences(after)  # the datasets outside of which only a `*` passes a change on
        old, new = (self._existing(state) for state in (before, after))
        self.added = {iri for iri in new - old if after.objects.has(iri)}
        self.removed = {iri for iri in old - new if before.objects.has(iri)}
        self.removed |= {iri for iri in old & new if self._is_unlisted(iri) and self._is_only_written(iri)}
        self._remove_conjured(old & new)
        self.kept = old - self.removed  # of the touched datasets
        self._origins: dict[str, str] = {}

    def _existing(self, state: State) -> set[str]:
        state.existing.fetch(self.touched)
        state.inputs.fetch(self.touched)
        return {iri for dataset in self.touched for iri in state.existing.members(dataset)}

    def _is_unlisted(self, iri: str) -> bool:
        """Return whether a column of both sides is now only filled, and in no definition."""
        before, after = self.before, self.after
        if not is_column(iri) or iri in after.declared:
            return False
        return bool(after.feeds(iri)) and iri in before.existing and iri in after.existing

    def _remove_conjured(self, candidates: set[str]) -> None:
        """Remove the columns that exist only by a `*`: among the candidates, and wherever a removed one leads."""
        outputs, removed = self.after.outputs, set(self.removed)
        while candidates or removed:
            outputs.fetch(map(dataset_iri, removed))
            candidates |= {edge.target_id for iri in removed for edge in outputs[iri]}
            removed = {
                iri for iri in candidates - self.removed if self._is_unlisted(iri) and self._exists_only_by_star(iri)
            }
            self.removed |= removed
            candidates = set()

    def _is_only_written(self, column: str) -> bool:
        """Return whether a table's definition no longer lists the column, though another job still fills it."""
        creators = self.after.creators[dataset_iri(column)]
        return column in self.before.declared and bool(creators) and creators.isdisjoint(self.after.writers[column])

    def _exists_only_by_star(self, column: str) -> bool:
        """Return whether a column exists only because it is read, and a `*` over unknown columns may give it."""
        return all(
            is_star(edge)
            and edge.source_id not in self.after.declared
            and (edge.source_id in self.removed or not self.before.objects.has(edge.source_id))
            for edge in self.after.feeds(column)
        )

    def covers(self, *jobs: str) -> bool:
        return self._job in (None, *jobs)

    def covers_object(self, iri: str) -> bool:
        makers = (state.definers[dataset_iri(iri)] | state.writers[iri] for state in (self.before, self.after))
        return self._job is None or any(self._job in jobs for jobs in makers)

    def is_kept(self, iri: str) -> bool:
        return iri in self.before.existing and iri not in self.removed

    def is_untouched(self, job: str) -> bool:
        old, new = self.before.attempts.get(job), self.after.attempts.get(job)
        return (old and old.content) == (new and new.content)

    def _new_problems(self) -> Iterator[tuple[str, list[Problem]]]:
        """Yield the new problems of each file. A file that has moved takes its problems along."""
        before, after = self.before, self.after
        moved = [problem for path, file in before.files.items() if path not in after.files for problem in file.problems]
        for path, file in after.files.items():
            known = Counter(
                gist(problem) for problem in (before.files[path].problems if path in before.files else moved)
            )
            new = []
            for problem in file.problems:
                known[key := gist(problem)] -= 1
                new += [problem] * (known[key] < 0 and not self._has_lost_trigger(path, problem))
            if new:
                yield path, new

    def _has_lost_trigger(self, job: str, problem: Problem) -> bool:
        """Return whether it only says that a function which a trigger used to run is now run by none."""
        function = unbound_function(problem)
        return bool(function and self.before.lines_with(job, function))

    def cause(self, column: str) -> str | None:
        """Return the first added or removed object that a `*` passes on to an added or removed column."""
        state, alike = (self.before, self.removed) if column in self.removed else (self.after, self.added)
        chain, last, has_cycle = {column}, column, False
        while is_column(last) and (has_cycle or last not in self._origins):
            edges = state.feeds(last)
            ends = (iri for edge in edges for iri in (dataset_iri(edge.source_id), edge.source_id))
            sources = [iri for iri in ends if iri in alike] if all(map(is_star, edges)) else []
            has_cycle |= bool(sources) and sources[0] in chain
            if not (source := next((iri for iri in sources if iri not in chain), None)):
                break
            chain.add(last := source)
        if not has_cycle:  # in one, the answer depends on where the chain starts
            last = self._origins.get(last, last)
            self._origins |= dict.fromkeys(chain, last)
        return last if last != column else None

    def _hunks(self, job: str) -> list[Hunk]:
        old, new = (state.lines(job) for state in (self.before, self.after))
        blocks = SequenceMatcher(None, old, new).get_opcodes()
        return [Hunk(c + 1, old[a:b], new[c:d]) for tag, a, b, c, d in blocks if tag != "equal"]

    def _words_in_hunks(self, job: str) -> dict[tuple[str, bool], list[int]]:
        """Return the edited lines that have or had each word, by the word and whether it ends the line."""
        lines = defaultdict(list)
        for hunk in self.hunks(job):
            for offset, text in (*enumerate(hunk.new), *enumerate(hunk.old)):
                words, line = words_in(text), hunk.line + min(offset, max(len(hunk.new) - 1, 0))
                for position, word in enumerate(words, 1):
                    lines[word, position == len(words)].append(line)
        return lines

    def location(self, iri: str, name: str) -> tuple[str | None, int | None]:
        """Return the edited file and line that most likely changed an object."""
        dataset, before, after = dataset_iri(iri), self.before, self.after
        if migrated := removal(after.gone.get(iri)):
            return after.file_of(migrated[0]), migrated[1]
        groups = (after.definers, before.definers, after.writers, before.writers)
        jobs = [job for group in groups for job in sorted(group[dataset]) if not self.is_untouched(job)]
        words = words_in(name)
        for is_last in (True, False) if words else ():  # a select item ends with the name that it gives
            for job in (job for job in jobs if job in after.attempts):
                if lines := self._edited_words(job).get((words[-1], is_last)):
                    # Other tables of the file may have a column of that name too.
                    table = (after if after.objects.has(dataset) else before).objects[dataset].dataset
                    start = after.line_of(job, table) if after.jobs.get(job) and after.jobs[job].reader == "sql" else 1
                    return after.file_of(job), next((line for line in lines if line >= (start or 1)), lines[0])
        if not jobs:  # it follows from a macro or a setting
            return next(
                ((after.file_of(edge.file), edge.line) for edge in after.inputs[iri] if edge.file), (None, None)
            )
        hunks = self.hunks(jobs[0]) if jobs[0] in after.attempts else []
        return after.file_of(jobs[0]), hunks[0].line if hunks else None


def removal(gone: Column | None) -> tuple[str, int, str] | None:
    """Return the job and line of the migration in an entry of `Shape.gone`, and what it does."""
    match = gone and re.fullmatch(r":(\d+) (.+)", gone.name.removeprefix(gone.type))
    return (gone.type, int(match[1]), match[2]) if gone and match else None

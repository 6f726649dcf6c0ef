"""Decides a template's unknown conditions, differently in each run, until every branch has been taken.

Each run renders the whole template, which keeps its branches consistent. Pasting both branches into one text would give
invalid SQL.
"""

from collections.abc import Hashable, Iterator
from contextvars import ContextVar
from typing import NamedTuple

MAX_COMBINATION_RUNS = 16  # after this many runs, only new branches are tried, and not new combinations
MAX_RUNS = 64


class Decision(NamedTuple):
    """The answer to one question about an unknown value, at one place in a template."""

    place: Hashable
    subject: str
    question: str
    answer: bool


class Choices:
    """Plans the runs of a template, and answers its unknown conditions.

    Within a run, a question keeps its answer, and a value that equals one constant equals no other.
    """

    def __init__(self) -> None:
        self.untried: list[list[Decision]] = [[]]  # each is the start of a run
        self._taken: set[Decision] = set()
        self._forced: dict[tuple[str, str], bool] = {}
        self._decisions: list[Decision] = []
        self._answers: dict[str, dict[str, bool]] = {}

    def runs(self) -> Iterator[None]:
        """Yield once for each run, after choosing the answers that it starts with."""
        current_choices.set(self)
        for count in range(MAX_RUNS):
            starts = self._new_branches() or (self.untried if count < MAX_COMBINATION_RUNS else [])
            if not starts:
                return
            self.untried.remove(start := starts[0])
            self._forced = {(decision.subject, decision.question): decision.answer for decision in start}
            self._decisions, self._answers = [], {}
            yield

    def _new_branches(self) -> list[list[Decision]]:
        return [start for start in self.untried if start and start[-1] not in self._taken]

    @property
    def not_taken(self) -> set[str]:
        """The unknown values tested by the branches that no run has taken."""
        return {start[-1].subject for start in self._new_branches()}

    def decide(self, place: Hashable, subject: str, question: str) -> bool:
        """Answer a condition, preferring a branch that no run has taken. Queue the other answer for a later run."""
        answers = self._answers.setdefault(subject, {})
        if question not in answers and question[:2] == "==" and any(a and q[:2] == "==" for q, a in answers.items()):
            return False
        if question not in answers:
            yes, no = (Decision(place, subject, question, answer) for answer in (True, False))
            answer = self._forced.get((subject, question))
            if answer is None:
                answer = yes not in self._taken or no in self._taken
                self.untried.append([*self._decisions, no if answer else yes])
            answers[question] = answer
            self._decisions.append(yes if answer else no)
        self._taken.add(Decision(place, subject, question, answers[question]))
        return answers[question]


current_choices: ContextVar[Choices] = ContextVar("choices")

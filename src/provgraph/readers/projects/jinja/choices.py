"""Decides the conditions that cannot be known, differently in each run of a template, until all ways are tried."""

from collections.abc import Hashable, Iterator
from contextvars import ContextVar
from typing import NamedTuple

ALL_WAYS = 16  # runs, after which only branches that were never taken are looked for
MAX_RUNS = 64


class Decision(NamedTuple):
    place: Hashable
    subject: str
    question: str
    answer: bool


class Choices:
    """Within one run, a question keeps its answer, and a value that equals one constant equals no other."""

    def __init__(self) -> None:
        self.untried: list[list[Decision]] = [[]]  # each is the start of a run
        self._taken: set[Decision] = set()
        self._forced: dict[tuple[str, str], bool] = {}
        self._made: list[Decision] = []
        self._answers: dict[str, dict[str, bool]] = {}

    def runs(self) -> Iterator[None]:
        current_choices.set(self)
        for count in range(MAX_RUNS):
            starts = self._new_branches() or (self.untried if count < ALL_WAYS else [])
            if not starts:
                return
            self.untried.remove(start := starts[0])
            self._forced = {(one.subject, one.question): one.answer for one in start}
            self._made, self._answers = [], {}
            yield

    def _new_branches(self) -> list[list[Decision]]:
        return [start for start in self.untried if start and start[-1] not in self._taken]

    @property
    def not_taken(self) -> set[str]:
        """The subjects of the branches that no run has taken."""
        return {start[-1].subject for start in self._new_branches()}

    def decide(self, place: Hashable, subject: str, question: str) -> bool:
        answers = self._answers.setdefault(subject, {})
        if question not in answers and question[:2] == "==" and any(a and q[:2] == "==" for q, a in answers.items()):
            return False
        if question not in answers:
            yes, no = (Decision(place, subject, question, answer) for answer in (True, False))
            answer = self._forced.get((subject, question))
            if answer is None:
                answer = yes not in self._taken or no in self._taken
                self.untried.append([*self._made, no if answer else yes])
            answers[question] = answer
            self._made.append(yes if answer else no)
        self._taken.add(Decision(place, subject, question, answers[question]))
        return answers[question]


current_choices: ContextVar[Choices] = ContextVar("choices")

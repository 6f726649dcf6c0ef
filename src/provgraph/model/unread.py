"""Files that could not be read, as an answer mentions them."""

from dataclasses import dataclass

from provgraph.model.lineage import Problem, Reading
from provgraph.model.names import abbreviated_list


@dataclass(frozen=True, slots=True)
class UnreadFile:
    """A file that could not be read, whole or in part."""

    job: str
    line: int  # of the first problem that concerns the datasets
    datasets: list[str]  # the answer's datasets that it mentions
    whole: bool  # nothing of it was read
    outdated: bool = False  # the edges of an earlier revision are shown instead
    space: str | None = None  # that holds it, where several were asked

    @property
    def place(self) -> str:
        return f"{self.job}:{self.line}" + (f" (space {self.space})" if self.space else "")

    def __str__(self) -> str:
        extent = "was not read" if self.whole else "was not read in full"
        stale = ". The edges of an earlier revision stand in for it" if self.outdated else ""
        return f"{self.place} mentions {abbreviated_list(self.datasets)}, and {extent}{stale}."


def unread_problems(reading: Reading) -> list[Problem]:
    """Return the problems that may have cost edges, by line. Missing metadata only makes edges less exact."""
    problems = [problem for problem in reading.problems if problem.status != "missing-metadata" or not reading.usable]
    return sorted(problems, key=lambda problem: problem.line) or [Problem(1, "")] * (not reading.usable)

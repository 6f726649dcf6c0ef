"""What a check is made of: the kinds of finding that it reports, and the function that finds them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from provgraph.model.quality import Finding
from provgraph.model.results import Object
from provgraph.quality.checks.survey import Survey


class FindingKind(NamedTuple):
    """The name, severity and wording of a finding. A kind with two wordings is two of these, with one name."""

    name: str  # as users write it in thresholds
    severity: str  # a WARNING fails the check by default, and a CLUE does not
    message: str  # what is wrong. This and the advice are templates for `str.format`
    advice: str  # what to look at or do

    def about(self, subject: Object, /, *related: str, **values: object) -> Finding:
        """Return a finding about a dataset or column. `related` names other objects or jobs that it involves."""
        return self.about_name(subject.name, subject.namespace, *related, **values)

    def about_name(self, subject: str, namespace: str | None = None, /, *related: str, **values: object) -> Finding:
        """Return a finding about anything else, such as a file, a task or a link."""
        message, advice = self.message.format_map(values).strip(), self.advice.format_map(values)
        return Finding(self.name, self.severity, namespace, subject, message, advice, list(related))


class Check(NamedTuple):
    kinds: tuple[FindingKind, ...]
    find: Callable[[Survey], Iterable[Finding]]


def reports(*kinds: FindingKind) -> Callable[[Callable[[Survey], Iterable[Finding]]], Check]:
    """Make a function a check that reports these kinds."""
    return lambda find: Check(kinds, find)

"""Reads each rendering of a template. Its lineage is the union of theirs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from provgraph.model.lineage import Problem, Reading
from provgraph.readers.merge_readings import merged, with_problems
from provgraph.readers.projects.jinja.renderings import Renderings
from provgraph.readers.sql.preprocess.lines import Text


def union_of(renderings: Renderings, read: Callable[[Text], Reading]) -> Reading:
    readings = _possible(renderings.texts, [read(text) for text in renderings.texts])
    problems = [Problem(line, f"in one of its branches, {message}") for message, line in renderings.failures]
    if not renderings.all_branches and not renderings.only_types_left:
        message = "it has more branches than are tried. Give its conditions values with --var."
        problems.append(Problem(1, message))
    reading = with_problems(merged(readings), problems)
    if renderings.all_branches and not renderings.all_combinations:
        note = "Each of its branches was read, but not in every combination. Give its conditions values with --var."
        return replace(reading, notes=(*reading.notes, note))
    if renderings.only_types_left:
        note = "Columns' types are not known. Its last runs named nothing new, so not every test of a type was tried."
        return replace(reading, notes=(*reading.notes, note))
    return reading


def _possible(texts: Sequence[Text], readings: list[Reading]) -> list[Reading]:
    """Conditions that cannot hold together give SQL that does not parse. That is no fault if no text is lost."""
    if len(readings) == 1:
        return readings
    failed = [any(one.status != "missing-metadata" for one in reading.problems) for reading in readings]
    if all(failed):
        return readings
    read = {word for text, bad in zip(texts, failed, strict=True) if not bad for word in _words(text)}
    return [one for one, text, bad in zip(readings, texts, failed, strict=True) if not bad or _words(text) - read]


def _words(text: Text) -> set[str]:
    return set(text.text.replace(",", " ").replace("(", " ").replace(")", " ").split())

"""Reads each rendering of a template, and merges their lineage."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from provgraph.model.lineage import Problem, Reading
from provgraph.readers.merge_readings import merged, with_problems
from provgraph.readers.projects.jinja.renderings import Renderings
from provgraph.readers.sql.preprocess.lines import MappedText


def read_all_branches(renderings: Renderings, read: Callable[[MappedText], Reading]) -> Reading:
    """Return the union of the renderings' readings, with a problem or a note if not every branch was read."""
    readings = _without_impossible(renderings.texts, [read(text) for text in renderings.texts])
    problems = [Problem(line, f"in one of its branches, {message}") for message, line in renderings.failures]
    if not renderings.all_branches and not renderings.only_types_left:
        message = "it has more branches than are tried. Give its conditions values with --var."
        problems.append(Problem(1, message))
    reading = with_problems(merged(readings), problems)
    if renderings.all_branches and not renderings.all_combinations:
        note = "Each of its branches was read, but not in every combination. Give its conditions values with --var."
        return replace(reading, notes=(*reading.notes, note))
    if renderings.only_types_left:
        note = "Column types are not known. Not every test of a type was tried, as the last runs found nothing new."
        return replace(reading, notes=(*reading.notes, note))
    return reading


def _without_impossible(texts: Sequence[MappedText], readings: list[Reading]) -> list[Reading]:
    """Drop the failed readings whose words all occur in successful ones.

    Contradictory conditions give SQL that does not parse, which is not a problem as long as no text is lost.
    """
    if len(readings) == 1:
        return readings
    failed = [any(problem.status != "missing-metadata" for problem in reading.problems) for reading in readings]
    if all(failed):
        return readings
    read = {word for text, bad in zip(texts, failed, strict=True) if not bad for word in _words(text)}
    return [
        reading for reading, text, bad in zip(readings, texts, failed, strict=True) if not bad or _words(text) - read
    ]


def _words(text: MappedText) -> set[str]:
    return set(text.text.replace(",", " ").replace("(", " ").replace(")", " ").split())

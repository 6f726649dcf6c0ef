"""Edits text while tracking the source line that each of its lines came from."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from provgraph.model.errors import InputError

MAX_CHARACTERS = 2**28
MAX_PASSAGE = 2**24  # of one text in a program, which may double with each line
_WORD = re.compile(r"\w+")
_MAX_PAIRS = 4_000_000  # of lines to compare, which bounds the time of an alignment

Edit = tuple[int, int, str]  # a span, and what takes its place


class MappedText(NamedTuple):
    """A text with the source line of each of its lines."""

    text: str
    lines: Sequence[int]  # an item for each line of the text

    def source_line(self, line: int) -> int:
        return self.lines[min(max(line, 1), len(self.lines)) - 1]

    def then(self, made: "MappedText") -> "MappedText":
        """Return a text that was made from this one, with its lines mapped to this one's source."""
        return MappedText(made.text, [self.source_line(line) for line in made.lines])


def starting_at(text: str, line: int = 1) -> MappedText:
    """Return a text whose lines are consecutive lines of the source."""
    return MappedText(text, range(line, line + text.count("\n") + 1))


def all_at(text: str, line: int) -> MappedText:
    """Return a text whose lines all come from one line of the source."""
    return MappedText(text, [line] * (text.count("\n") + 1))


def joined(parts: Iterable[MappedText], limit: int = MAX_CHARACTERS) -> MappedText:
    """Concatenate texts. A line that is made of several parts maps to the first that is not blank."""
    texts: list[str] = []
    lines, blank, size = [1], True, 0
    for text, part_lines in parts:
        if (size := size + len(text)) > limit:
            raise InputError(f"the text grows past {limit:,} characters, which is the limit.", part_lines[0])
        texts.append(text)
        if blank:
            lines[-1] = part_lines[0]
        lines += part_lines[1:]
        blank = (blank or len(part_lines) > 1) and not text[text.rfind("\n") + 1 :].strip()
    return MappedText("".join(texts), lines)


def flowed(parts: Iterable[MappedText]) -> MappedText:
    """Join parts of SQL, with a line break where the source goes on in another line and SQL allows one."""

    def broken() -> Iterable[MappedText]:
        line, quotes, spaced, one_line = 0, 0, False, False
        for part in (part for part in parts if part.text):
            if line not in (0, part.lines[0]) and (spaced or part.text[0] == " ") and not (quotes % 2 or one_line):
                yield all_at("\n", line)
            yield part
            last = part.text.rpartition("\n")[2]
            one_line = (one_line and "\n" not in part.text) or "--" in last or "\\" in last
            line, quotes, spaced = part.lines[-1], quotes + part.text.count("'"), part.text[-1] == " "

    return joined(broken(), MAX_PASSAGE)


def edited(text: str, edits: Iterable[Edit]) -> MappedText:
    """Apply edits, which come in order. A replacement's lines point at those that it replaced."""

    def parts() -> Iterable[MappedText]:
        position, line = 0, 1
        for start, end, replacement in edits:
            kept = starting_at(text[position:start], line)
            first = kept.lines[-1]
            position, line = end, first + text.count("\n", start, end)
            last = line - (end > start and text[end - 1] == "\n")
            yield kept
            yield MappedText(replacement, [min(first + more, last) for more in range(replacement.count("\n") + 1)])
        yield starting_at(text[position:], line)

    return joined(parts())


def aligned(old: str, new: str) -> MappedText:
    """Map a rewritten text to the old one's lines: equal lines are matched, and the others by their shared words."""
    before, after = ([" ".join(_WORD.findall(line.lower())) for line in text.split("\n")] for text in (old, new))
    lines: list[int] = []
    for start, stop, changed in _blocks(before, after):
        if stop - start == len(changed) and (len(changed) ** 2 > _MAX_PAIRS or before[start:stop] == changed):
            lines += range(start + 1, stop + 1)
        else:
            lines += (min(start + place + 1, len(before)) for place in _nearest(before[start:stop], changed))
    return MappedText(new, lines)


def _blocks(before: list[str], after: list[str]) -> list[tuple[int, int, list[str]]]:
    """Return spans of the old lines, each with the new lines that replace it."""
    if len(before) * len(after) <= _MAX_PAIRS:
        codes = SequenceMatcher(lambda line: not line, before, after).get_opcodes()
        return [(start, stop, after[first:last]) for _, start, stop, first, last in codes]
    # In a long text only the lines that occur once are matched, which takes linear time.
    places: dict[str, int] = {}
    for place, line in enumerate(before):
        places[line] = -1 if line in places else place
    blocks, start, first = [], 0, 0
    for position, line in enumerate(after):
        if (place := places.get(line, -1)) >= start:
            blocks += [(start, place, after[first:position]), (place, place + 1, [line])]
            start, first = place + 1, position + 1
    return [*blocks, (start, len(before), after[first:])]


def _nearest(before: list[str], after: list[str]) -> list[int]:
    """Return the index of the most similar old line for each new line."""
    if not before or len(before) * len(after) > _MAX_PAIRS:
        return [position * len(before) // len(after) for position in range(len(after))]
    old = [set(line.split()) for line in before]
    places, place = [], 0
    for words in (set(line.split()) for line in after):
        shared = [len(words & old_words) / (len(words | old_words) or 1) for old_words in old]
        if best := max(shared):
            place = shared.index(best, place if best in shared[place:] else 0)
        places.append(place)
    return places

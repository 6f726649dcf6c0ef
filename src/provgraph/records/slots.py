"""Templates: text with slots for what differs between records of one shape.

Filling one is several times quicker than building and writing the statements again. A template is cut from the output
of the ordinary writers, so it cannot drift from them.
"""

import re
from collections.abc import Sequence
from secrets import token_hex
from typing import NamedTuple

_MARK = token_hex(16)  # random, so that no event can contain it
_SLOTS = re.compile(rf"{_MARK}(\d\d)")


class Template(NamedTuple):
    pieces: list[str]  # fixed text, with a place between each two for a value
    slots: list[int]  # the position of the value for each place


def slot(number: int) -> str:
    """Return the placeholder for the value at this position."""
    return f"{_MARK}{number:02}"


def template_of(text: str) -> Template:
    pieces = _SLOTS.split(text)
    return Template(pieces, [int(number) for number in pieces[1::2]])


def fill(template: Template, values: Sequence[str | None]) -> str:
    """Put values, which must be escaped already, into a template's slots."""
    pieces = template.pieces.copy()
    pieces[1::2] = [values[number] or "" for number in template.slots]
    return "".join(pieces)

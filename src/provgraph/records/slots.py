"""Templates: text with slots for what differs between records of one shape.

Filling one is several times quicker than building and writing the statements again. A template is cut from the output
of the ordinary writers, so it cannot drift from them.
"""

import re
from collections.abc import Sequence
from secrets import token_hex

_MARK = token_hex(16)  # random, so that no event can contain it
_SLOTS = re.compile(rf"{_MARK}(\d\d)")

Template = list[str]  # fixed text and slot numbers, alternating


def slot(number: int) -> str:
    """Return the placeholder for the value at this position."""
    return f"{_MARK}{number:02}"


def template_of(text: str) -> Template:
    return _SLOTS.split(text)


def fill(template: Template, values: Sequence[str | None]) -> str:
    """Put values, which must be escaped already, into a template's slots."""
    pieces = template.copy()
    pieces[1::2] = [values[int(number)] or "" for number in template[1::2]]
    return "".join(pieces)

"""Puts the values of a tool's variables into SQL, names and paths."""

import re
from collections.abc import Callable

from provgraph.model.errors import InputError
from provgraph.model.secrets import MASK, is_secret

MAX_LENGTH = 2**21
_MAX_DEPTH = 10


def expanded(text: str, pattern: re.Pattern[str], value_of: Callable[[str], str | None]) -> str:
    """Return the text with its variables replaced.

    The last group of a match is the variable's name. One without a value stays as it is written.

    >>> expanded("%a%.%b%", re.compile(r"%(\\w+)%"), {"a": "%c%", "c": "x"}.get)
    'x.%b%'
    """

    length = 0

    def value(match: re.Match[str]) -> str:
        nonlocal length
        name = match[match.lastindex or 0]
        known = value_of(name)
        length += len(known or "")
        if length > MAX_LENGTH:
            raise InputError(f"with {name}, a text is over {MAX_LENGTH:,} characters, which is the limit.")
        return match[0] if known is None else MASK if is_secret(name, known) else known

    for _ in range(_MAX_DEPTH):
        text, before = pattern.sub(value, text), text
        if text == before:
            break
    return text


def as_sql_variables(text: str, pattern: re.Pattern[str]) -> tuple[str, dict[str, str]]:
    """Rewrite the remaining variables as `${name}`, which the SQL reader knows.

    Return the text, and how each of them was written.
    """
    written: dict[str, str] = {}

    def plain(match: re.Match[str]) -> str:
        form = "${" + re.sub(r"\W+", "_", match[match.lastindex or 0]).strip("_") + "}"
        written[form] = match[0]
        return form

    return pattern.sub(plain, text), written

"""Splits SQLMesh's text at commas, semicolons and parentheses, without parsing the SQL in between."""

import re
from collections.abc import Iterator

from provgraph.model.errors import InputError
from provgraph.readers.sql import lexer

COMMENT = lexer.COMMENT
STRING = rf"{lexer.ESCAPED_STRING}|{lexer.STRING}"
QUOTED = rf"{lexer.DOUBLE_QUOTED}|{lexer.BACKTICKED}"
_MARK = re.compile(rf"{COMMENT}|{STRING}|{QUOTED}|\$\$.*?\$\$|\{{#.*?#\}}|([][(){{}},;])", re.DOTALL)
_SELECT_MARK = re.compile(rf"{STRING}|{QUOTED}|([][();]|\b(?:select|from|union)\b|\Z)", re.DOTALL | re.IGNORECASE)
_COMMENTS = re.compile(rf"({STRING}|{QUOTED})|{COMMENT}", re.DOTALL)


def split(text: str, separator: str) -> Iterator[tuple[int, int]]:
    """Yield the spans between the separators that are outside all brackets."""
    start = depth = 0
    for mark in _MARK.finditer(text):
        if mark[1] == separator and depth <= 0:
            yield start, mark.start()
            start = mark.end()
        elif mark[1]:
            depth += (mark[1] in "([{") - (mark[1] in ")]}")
    yield start, len(text)


def closing(text: str, opening: int) -> int:
    """Return the position of the bracket that closes the one at `opening`."""
    depth = 0
    for mark in _MARK.finditer(text, opening):
        if mark[1] and not (depth := depth + (mark[1] in "([{") - (mark[1] in ")]}")):
            return mark.start()
    raise InputError("a parenthesis is not closed.", line_at(text, opening))


def select_lists(code: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each SELECT's items, in text without comments."""
    starts: list[int | None] = [None]  # of the open list inside each bracket
    for mark in _SELECT_MARK.finditer(code):
        word = (mark[1] or "").lower()
        if word in ("(", "["):
            starts.append(None)
        elif mark[1] is not None:
            if (start := starts[-1]) is not None:
                yield start, mark.start()
            starts[-1] = mark.end() if word == "select" else None
            if word in (")", "]") and len(starts) > 1:
                starts.pop()


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def uncommented(text: str) -> str:
    """Return the text with spaces in place of its comments, so that positions do not change."""
    return _COMMENTS.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)


def arguments(text: str) -> list[str]:
    """Split a text at its top-level commas."""
    text = uncommented(text)
    return [part for start, end in split(text, ",") if (part := text[start:end].strip())]


def items(text: str) -> list[str]:
    """Return the items of a list, or the text alone if it is not a list.

    >>> items("[a, f(b, c)]"), items("(a) + (b)")
    (['a', 'f(b, c)'], ['(a) + (b)'])
    """
    text = re.sub(r"(?i)\Aarray\s*(?=[\[(])", "", text.strip())
    is_list = text[:1] in ("(", "[") and closing(text, 0) == len(text) - 1
    return arguments(text[1:-1]) if is_list else [text] if text else []


def unquoted(text: str) -> str:
    text = text.strip()
    if re.fullmatch(rf"{STRING}|{QUOTED}", text, re.DOTALL):
        return text[1:-1].replace(text[0] * 2, text[0]).replace("\\" + text[0], text[0])
    return text


def properties(text: str) -> dict[str, str]:
    """Return the pairs of a list such as `name a.b, kind FULL` or `a = 'x', b := 2`, by their keys in lower case."""
    pairs = (re.match(rf"({QUOTED}|[\w.@]+)\s*(?::?=)?(.*)", part, re.DOTALL) for part in arguments(text))
    return {unquoted(pair[1]).lower(): pair[2].strip() for pair in pairs if pair}


def call(text: str) -> tuple[str, str]:
    """Return the name in `name (arguments)`, and the text between the parentheses."""
    name, _, rest = text.partition("(")
    return unquoted(name), rest.rpartition(")")[0]

"""Parses JSON so that nothing is lost: numbers keep their spelling, repeated keys all count, and keys have lines."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from provgraph.model.errors import InputError
from provgraph.readers.files.text import MAX_DEPTH, too_deep

_TOKEN = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"(\s*:)?|[{}\[\]]')
_LONE_SURROGATE = re.compile(
    r"\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F]..)|.)",
)


class Number(NamedTuple):
    """A JSON number, as it is spelled."""

    text: str


class Member(NamedTuple):
    key: str
    value: Any
    line: int


class Members(list[Member]):
    """A JSON object: its members in order, repeated keys included."""

    def get(self, key: str) -> Any:
        return next((member.value for member in self if member.key == key), None)


def parse(text: str) -> Any:
    """Parse JSON into `Members`, lists, `Number`s and plain values. Raise `InputError` if it is malformed."""
    lines = _key_lines(text)
    try:
        value = json.loads(
            text,
            object_pairs_hook=lambda pairs: Members(
                Member(key, value, line) for (key, value), line in zip(pairs, next(lines), strict=True)
            ),
            parse_int=Number,
            parse_float=Number,
            parse_constant=lambda word: Number(word.replace("Infinity", "INF")),
        )
    except json.JSONDecodeError as error:
        fragment = text[error.pos : error.pos + 80].partition("\n")[0]
        raise InputError(f"the JSON is malformed: {error.msg.removesuffix(' at')}.", error.lineno, fragment) from None
    if lone := next((match for match in _LONE_SURROGATE.finditer(text) if match.group(1)), None):
        raise InputError(f"{lone.group()} is half of a character.", text.count("\n", 0, lone.start()) + 1)
    return value


def _key_lines(text: str) -> Iterator[list[int]]:
    """Return the lines of each object's keys, in the order that the objects end, which is the parser's order."""
    ended: list[list[int]] = []
    unclosed: list[list[int]] = []
    line, offset = 1, 0
    for token in _TOKEN.finditer(text):
        first = text[token.start()]
        if first in "{[":
            unclosed.append([])
            if len(unclosed) > MAX_DEPTH:
                raise too_deep(text.count("\n", 0, token.start()) + 1)
        elif first == "}" and unclosed:
            ended.append(unclosed.pop())
        elif first == "]" and unclosed:
            unclosed.pop()
        elif token.group(1) and unclosed:
            line, offset = line + text.count("\n", offset, token.start()), token.start()
            unclosed[-1].append(line)
    return iter(ended)

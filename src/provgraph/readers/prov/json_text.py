"""Parses JSON so that nothing is lost: numbers keep their spelling, repeated keys all count, and keys have lines."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from provgraph.model.errors import InputError
from provgraph.readers.prov.names import MAX_DEPTH, too_deep

_TOKEN = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"(\s*:)?|[{}\[\]]')
_LONE_SURROGATE = re.compile(
    r"\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F]..)|.)",
)


class Number(NamedTuple):
    text: str


class Member(NamedTuple):
    key: str
    value: Any
    line: int


class Members(list[Member]):
    """An object."""

    def get(self, key: str) -> Any:
        return next((member.value for member in self if member.key == key), None)


def parse(text: str) -> Any:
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
    """The lines of each object's keys, in the order that the objects end, which is how the parser gives them."""
    ended: list[list[int]] = []
    open_: list[list[int]] = []
    line, place = 1, 0
    for token in _TOKEN.finditer(text):
        first = text[token.start()]
        if first in "{[":
            open_.append([])
            if len(open_) > MAX_DEPTH:
                raise too_deep(text.count("\n", 0, token.start()) + 1)
        elif first == "}" and open_:
            ended.append(open_.pop())
        elif first == "]" and open_:
            open_.pop()
        elif token.group(1) and open_:
            line, place = line + text.count("\n", place, token.start()), token.start()
            open_[-1].append(line)
    return iter(ended)

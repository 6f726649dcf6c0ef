"""SPARQL as tokens, which keep the blanks before them, in a tree of brackets."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_LOCAL = r"(?:[\w:%-]|\\[^\w\s])"
TOKEN = re.compile(
    r"(?P<blank>\s+|#[^\n\r]*)"
    r'''|(?P<string>"""(?:[^\\]|\\.)*?"""|\'\'\'(?:[^\\]|\\.)*?\'\'\'|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')'''
    r"(?P<language>@[A-Za-z0-9-]+)?"
    r'|(?P<iri><[^\s<>"{}|^`\\]*>)'
    r"|(?P<variable>[?$]\w+|_:[\w-]++(?:\.++[\w-]++)*+)"
    r"|(?P<number>[+-]?(?:\d*\.)?\d+(?:[eE][+-]?\d+)?)"
    rf"|(?P<name>(?:[^\W\d_][\w-]*+(?:\.[\w-]++)*+)?:(?:\.*+{_LOCAL})*+)"
    r"|(?P<word>[A-Za-z][A-Za-z0-9_]*)"
    r"|(?P<sign>\^\^|&&|\|\||[!<>]=|[{}()\[\].,;*+/|^!=<>?-])"
    r"|(?P<other>.)",
    re.DOTALL,
)
_CLOSERS = {"{": "}", "(": ")", "[": "]"}


class Token(NamedTuple):
    kind: str  # a group of `TOKEN`, or an opening bracket
    text: str
    before: str = " "
    inside: tuple["Token", ...] = ()  # of a bracket

    @property
    def key(self) -> str:
        """The text of a sign, or of a keyword in capitals."""
        return self.text.upper() if self.kind == "word" else self.text if self.kind in ("sign", "other") else ""


def token_tree(query: str) -> tuple[Token, ...]:
    """Raise ValueError if the brackets do not pair."""
    levels: list[list[Token]] = [[]]
    before = ""
    for match in TOKEN.finditer(query):
        text, kind = match.group(), "string" if match["string"] else str(match.lastgroup)
        if kind == "blank":
            before = " "
            continue
        if text in _CLOSERS:
            levels[-1].append(Token(text, text, before))
            levels.append([])
        elif text in _CLOSERS.values():
            inside = levels.pop()
            if not levels or _CLOSERS[levels[-1][-1].kind] != text:
                raise ValueError(text)
            levels[-1][-1] = levels[-1][-1]._replace(inside=tuple(inside))
        else:
            levels[-1].append(Token(kind, text, before))
        before = ""
    (tokens,) = levels
    return tuple(tokens)


def text_of(tokens: Iterable[Token]) -> str:
    return "".join(one.before + one.text + text_of(one.inside) + _CLOSERS.get(one.kind, "") for one in tokens)


def keys_in(tokens: Iterable[Token]) -> set[str]:
    return {key for one in tokens for key in (one.key, *keys_in(one.inside))}

"""Splits SPARQL into tokens, nested by their brackets. Each token records whether whitespace came before it."""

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
    """Return a query's tokens, nested by brackets. Raise ValueError if the brackets are unbalanced."""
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
    return "".join(token.before + token.text + text_of(token.inside) + _CLOSERS.get(token.kind, "") for token in tokens)


def keys_in(tokens: Iterable[Token]) -> set[str]:
    """Return the keywords and signs in some tokens, at any depth."""
    return {key for token in tokens for key in (token.key, *keys_in(token.inside))}

"""Finds the fragments of a broken statement. Read alone, a fragment would mistake CTEs and variables for tables.

A broken statement is reported once, and these give no edges: a query that follows it with no semicolon between, a
statement that reads its CTEs, the query that a stray semicolon separates from its INSERT or AS, and (except in T-SQL)
the body of a routine whose heading is broken.
"""

import re
from itertools import accumulate

from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.routines.syntax.tokens import Tokens

_OPENS_CTE = re.compile(r"\bas\s*(?:(?:not\s+)?materialized\s*)?\(", re.IGNORECASE)
_CTE = re.compile(rf"\b(\w++)[\"`\]]?\s*+(?:\([^()]{{0,5000}}\)\s*+)?{_OPENS_CTE.pattern}", re.IGNORECASE)
_WITH = re.compile(r"\bwith\b", re.IGNORECASE)
_READ = re.compile(r"(?:\b(?:from|join|using|update|into)\s|,)\s*[\"`\[]?(\w+)", re.IGNORECASE)
_ONLY_A_TARGET = re.compile(r"insert\s+(?>(?:(?:into|overwrite|table)\s+)*)[^\s(]++\s*+(?:\([^()]*+\))?", re.IGNORECASE)
_BODIES = ("select", "values", "set", "exec", "execute")
_NEEDS_NO_QUERY = re.compile(r"(?:delete|drop|truncate|alter|update|use|create\s+table)\b", re.IGNORECASE)
_CLOSED_BY_NAME = ("if", "loop", "while", "repeat", "for")


def may_continue(first: Piece, tokens: Tokens) -> bool:
    """Return whether what comes next would be the rest of `first`, if that proves broken. This is a quick test."""
    if tokens.stopped:  # a stray semicolon, after the CTEs or before the query
        return tokens.word == ";" and (_ends_with_cte(first.text.removesuffix(",")) or _lacks_query(first.text))
    if tokens.source.syntax.optional_semicolons and _NEEDS_NO_QUERY.match(first.text):
        return False
    return tokens.word in ("select", "with") or bool(_OPENS_CTE.search(first.text))


def _lacks_query(text: str) -> bool:
    return text[-3:].lower().strip() == "as" or bool(_ONLY_A_TARGET.fullmatch(text))


def _ends_with_cte(text: str) -> bool:
    if not text.endswith(")") or not _WITH.search(text):
        return False
    last = max((match.end() for match in _OPENS_CTE.finditer(text)), default=0)
    depths = accumulate((1 if mark == "(" else -1 for mark in re.findall(r"[()]", text[last:-1])), initial=1)
    return bool(last) and all(depths)


def continues(first: Piece, following: Piece, tokens: Tokens) -> bool:
    """Return whether `following` is the rest of `first`, if that is broken. `tokens` stands between the two."""
    rules = tokens.source.rules
    is_query = following.text[:6].lower().startswith(("select", "with"))
    if (
        is_query
        and not tokens.stopped
        and (not rules.syntax.optional_semicolons or not _has_body(Tokens.of(first, rules)))
    ):
        return True
    if is_query and _lacks_query(first.text):
        return True
    ctes = {name.lower() for name in _CTE.findall(first.text)}
    if not ctes or ctes.isdisjoint(name.lower() for name in _READ.findall(following.text)):
        return False
    return not (tokens.stopped and _has_body(Tokens.of(first, rules)))


def _has_body(tokens: Tokens) -> bool:
    depth = 0
    for token in tokens:
        depth += (token.word == "(") - (token.word == ")")
        if depth <= 0 and token.word in _BODIES:
            return True
    return False


def skip_routine(tokens: Tokens) -> None:
    """Skip a routine whose heading is broken, from its name to the END of its body."""
    declares = tokens.source.syntax.declarations_before_begin
    depth = 0
    while not tokens.finished and (depth or not (tokens.word == "create" or (tokens.word == ";" and not declares))):
        word = tokens.take().word
        if word == "end" and not tokens.accept(*_CLOSED_BY_NAME):
            tokens.accept("case")
            depth = max(depth - 1, 0)
        depth += word in ("begin", "case")

"""Refuses what the parser must not be given, and broken SQL that it would accept."""

from itertools import pairwise

from sqlglot.tokenizer_core import TokenType as T

from provgraph.model.errors import InputError
from provgraph.readers.sql.grammar.fragments import fragment_of
from provgraph.readers.sql.grammar.words import Words

MAX_NESTING = 100

_OPENING = {T.L_PAREN, T.L_BRACKET, T.L_BRACE, T.CASE}
_CLOSING = {T.R_PAREN, T.R_BRACKET, T.R_BRACE, T.END}
_PREFIXES = {T.NOT, T.DASH, T.PLUS, T.TILDE}
_CLAUSES = {T.WHERE, T.GROUP_BY, T.ORDER_BY, T.HAVING, T.UNION, T.JOIN, T.SEMICOLON}
# What cannot follow a token. A semicolon stands for the end.
_NOT_AFTER = {
    T.COMMA: {T.COMMA, T.SEMICOLON, T.FROM, T.R_PAREN} | _CLAUSES,
    T.SELECT: {T.COMMA, T.R_PAREN} | _CLAUSES,
    T.L_PAREN: {T.COMMA},
    T.ON: _CLAUSES,
    T.GROUP_BY: {T.COMMA, T.R_PAREN} | _CLAUSES,
    T.ALIAS: {T.COMMA, T.R_PAREN, T.SEMICOLON},
    T.IN: _CLAUSES,
    T.DOT: {T.SEMICOLON, T.COMMA, T.R_PAREN},
    T.USING: {T.SEMICOLON},
}
_TRAILING_COMMAS = {"bigquery", "snowflake", "duckdb", "clickhouse"}
_NESTING = _OPENING | _CLOSING | _PREFIXES


def check(words: Words) -> None:
    """The parser passes over stray commas and unfinished clauses."""
    kinds = [token.token_type for token in words.tokens]
    lenient = words.rules.family in _TRAILING_COMMAS
    for index, (kind, following) in enumerate(pairwise([*kinds, T.SEMICOLON])):
        if kind in _NOT_AFTER and following in _NOT_AFTER[kind]:
            if kind is T.COMMA and lenient and following is not T.COMMA:
                continue
            raise words[index:].error("something is missing after it")


def check_nesting(words: Words) -> None:
    """The compiled parser recurses without a guard, so depth is refused before it starts."""
    if len(words) <= MAX_NESTING:
        return
    depth = run = 0
    for token in words.tokens:
        kind = token.token_type
        if kind not in _NESTING:
            run = 0
            continue
        run = run + 1 if kind in _PREFIXES else 0
        depth = depth + 1 if kind in _OPENING else max(depth - 1, 0) if kind in _CLOSING else depth
        if depth + run > MAX_NESTING:
            line = words.piece.line + token.line - 1
            message = f"nested more than {MAX_NESTING} deep, which is the limit."
            raise InputError(message, line, fragment_of(words.piece, line))

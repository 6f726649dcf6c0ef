"""Refuses SQL that is too costly for the parser, and broken SQL that the parser would accept."""

from itertools import pairwise

from sqlglot.tokenizer_core import TokenType as T

from provgraph.model.errors import InputError
from provgraph.readers.sql.parse.fragments import fragment_of
from provgraph.readers.sql.parse.words import Words

MAX_NESTING = 100
MAX_PIPES = 200  # the parser copies the query so far for each `|>`
# The parser tries these twice, so its time doubles with each.
MAX_TYPED_NESTING = 10  # calls inside each other that are named like types: DATE(...), ARRAY[...]
MAX_OPEN_JOINS = 10  # joins in a row without a condition, where CROSS JOIN is not written

_OPENING = {T.L_PAREN, T.L_BRACKET, T.L_BRACE, T.CASE}
_CLOSING = {T.R_PAREN, T.R_BRACKET, T.R_BRACE}
_PREFIXES = {T.NOT, T.DASH, T.PLUS, T.TILDE, T.FROM, T.SELECT, T.INTERVAL, T.PARAMETER, T.ANY, T.LATERAL, T.TABLE}
_GENERIC_TYPES = {T.ARRAY, T.MAP, T.STRUCT, T.LIST, T.NESTED, T.OBJECT, T.RANGE, T.TABLE, T.UNION}
_JOINING = {T.JOIN, T.STRAIGHT_JOIN, T.ON, T.USING}
_ENDS_JOIN = {T.ON, T.USING, T.SELECT}
_NEEDS_NO_ON = {T.CROSS, T.NATURAL, T.ARRAY, T.UNNEST}
_WORD_PAIRS = {(T.CASE, T.END), (T.LT, T.GT)}
_CLAUSES = {T.WHERE, T.GROUP_BY, T.ORDER_BY, T.HAVING, T.UNION, T.JOIN, T.SEMICOLON}
# What cannot follow a token. A semicolon stands for the end.
_NOT_AFTER = {
    T.COMMA: {T.COMMA, T.SEMICOLON, T.FROM, T.R_PAREN} | _CLAUSES,
    T.SELECT: {T.COMMA, T.R_PAREN} | _CLAUSES,
    T.L_PAREN: {T.COMMA},
    T.ON: _CLAUSES,
    T.GROUP_BY: {T.COMMA, T.R_PAREN} | _CLAUSES,
    T.ORDER_BY: {T.COMMA, T.R_PAREN} | _CLAUSES,
    T.PARTITION_BY: {T.COMMA, T.R_PAREN, T.ORDER_BY},
    T.ALIAS: {T.COMMA, T.R_PAREN, T.SEMICOLON},
    T.IN: _CLAUSES,
    T.DOT: {T.SEMICOLON, T.COMMA, T.R_PAREN},
    T.USING: {T.SEMICOLON},
}
_STRAY = {(kind, following) for kind, others in _NOT_AFTER.items() for following in others}
_TRAILING_COMMAS = {  # what may follow one
    **dict.fromkeys(("bigquery", "snowflake"), frozenset({T.FROM, T.R_PAREN, T.SEMICOLON, T.UNION})),
    **dict.fromkeys(("duckdb", "clickhouse"), frozenset(_NOT_AFTER[T.COMMA] - {T.COMMA})),
}
_BEFORE_A_NAME = {T.DOT, T.COLON}
_BEFORE_A_KEYWORD_NAME = {T.DOT, T.ALIAS, T.COLON}
_NESTING = _OPENING | _CLOSING | _PREFIXES | _JOINING | {T.END, T.LT, T.GT}


def check(words: Words) -> None:
    """Raise a syntax error for stray commas and unfinished clauses, which the parser would skip."""
    kinds = [token.token_type for token in words.tokens]
    name = T.VAR  # an enum's members are slow to look up
    for index in [index for index, kind in enumerate(kinds[:-1], 1) if kind in _BEFORE_A_NAME]:
        if kinds[index] is not name and words.tokens[index].text.isidentifier():  # there a keyword is only a name
            kinds[index] = name
    lenient = _TRAILING_COMMAS.get(words.rules.family, ())
    for kind, following in sorted(_STRAY.intersection(pairwise([*kinds, T.SEMICOLON]))):
        if not (kind is T.COMMA and following in lenient):
            index = list(pairwise([*kinds, T.SEMICOLON])).index((kind, following))
            raise words[index:].error("something is missing after it")
    for opener, closer in ((T.WHEN, T.THEN), (T.BETWEEN, T.AND)):
        if opener in kinds and (at := _unmatched(kinds, opener, closer)) is not None:
            raise words[at:].error(f"its {closer.name} is missing")


def _unmatched(kinds: list[T], opener: T, closer: T) -> int | None:
    """Return the index of the first `opener` that no `closer` follows."""
    waiting: list[int] = []
    for index in [index for index, kind in enumerate(kinds) if kind is opener or kind is closer]:
        if kinds[index] is closer:
            del waiting[-1:]
        elif kinds[index - 1] not in _BEFORE_A_KEYWORD_NAME:  # where it is only a name
            waiting.append(index)
    return waiting[0] if waiting else None


def check_nesting(words: Words) -> None:
    """Refuse deep nesting before parsing starts, as the compiled parser recurses without a guard."""
    kinds = [token.token_type for token in words.tokens]
    if "|>" in words.piece.text and kinds.count(T.PIPE_GT) > MAX_PIPES:
        raise _refused(words, 0, f"it has more than {MAX_PIPES} pipe operators, which is the limit.")
    types = words.rules.parser.parser_class.TYPE_TOKENS
    case, less, select = T.CASE, T.LT, T.SELECT  # an enum's members are slow to look up
    levels: list[tuple[T, int, int]] = []  # what opened each, and the counts outside it
    typed = joins = run = last = 0
    for index in [index for index, kind in enumerate(kinds) if kind in _NESTING]:
        kind, before = kinds[index], kinds[index - 1]
        run = (run + 1 if index == last + 1 else 1) if kind in _PREFIXES else 0
        last = index
        if kind in _OPENING or (
            kind is less and before in _GENERIC_TYPES and kinds[index + 1 : index + 2] != [T.NUMBER]
        ):
            levels.append((kind, typed, joins))
            typed, joins = typed + (before in types and kind is not case), 0
        elif kind in _CLOSING:
            while levels and levels[-1][0] in (case, less):  # a column named `case`, or a comparison
                levels.pop()
            _, typed, joins = levels.pop() if levels else (kind, 0, 0)
        elif levels and (levels[-1][0], kind) in _WORD_PAIRS:
            _, typed, joins = levels.pop()
        elif kind in _ENDS_JOIN:
            joins = 0 if kind is select else max(joins - 1, 0)
        elif kind in _JOINING and _NEEDS_NO_ON.isdisjoint(kinds[index - 3 : index + 2]):
            joins += 1
        if len(levels) + run > MAX_NESTING:
            raise _refused(words, index, f"nested more than {MAX_NESTING} deep, which is the limit.")
        if typed > MAX_TYPED_NESTING:
            raise _refused(words, index, f"types are nested more than {MAX_TYPED_NESTING} deep, which is the limit.")
        if joins > MAX_OPEN_JOINS:
            raise _refused(
                words, index, f"more than {MAX_OPEN_JOINS} joins lack ON, which is the limit. Put ON after each."
            )


def _refused(words: Words, index: int, message: str) -> InputError:
    line = words.piece.line + words.tokens[index].line - 1
    return InputError(message, line, fragment_of(words.piece, line))

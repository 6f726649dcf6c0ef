"""A script's statements, in order."""

import re
from collections.abc import Iterator

from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import TokenType

from provgraph.model.errors import InputError
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.parsing import SqlSyntaxError, Statement, fragment_of, holds_no_lineage, parse
from provgraph.readers.sql.splitting import Piece, split

_ROUTINE = re.compile(
    r"(?:(?:create|alter)\s+(?:or\s+\w+\s+)?(?:function|proc|procedure|package|trigger|rule)|do|declare|begin|call|exec)"
    r"(?:ute)?\b",
    re.IGNORECASE,
)


def parsed_statements(text: str, rules: Rules) -> Iterator[Statement | InputError]:
    """Each statement that may hold lineage, or the reason that it cannot be read."""
    pieces = split(text, rules)
    while piece := next(pieces, None):
        if piece.doubt is None and holds_no_lineage(piece):
            continue
        if routine := _ROUTINE.match(piece.text):
            words = " ".join(routine.group().upper().split())
            yield InputError(f"{words}: procedural code is not traced.", piece.line, fragment_of(piece, piece.line))
            continue
        try:
            yield parse(piece, rules)
        except InputError as error:
            if piece.doubt is None:
                yield error
            elif not (holds_no_lineage(piece) and _quotes_close(piece, rules)):
                line = piece.line + piece.text.count("\n", 0, piece.doubt - piece.start)
                yield SqlSyntaxError("a quote is not closed in this statement.", line, fragment_of(piece, line))
                pieces = split(text, rules, piece.doubt + 1)


def _quotes_close(piece: Piece, rules: Rules) -> bool:
    try:
        return rules.parser.tokenize(piece.text)[-1].token_type in (TokenType.STRING, TokenType.NATIONAL_STRING)
    except TokenError:
        return False

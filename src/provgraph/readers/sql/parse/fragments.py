"""Builds syntax errors, with the fragment of a statement that a report shows and without its secrets."""

import re
from functools import lru_cache

from provgraph.model.errors import InputError
from provgraph.model.secrets import MASK, may_take_credentials
from provgraph.readers.sql.lexer import ESCAPED_STRING, LINE_COMMENT, LINE_DOUBLE_QUOTED, Piece

_LENGTH = 200
# The statement may be broken, so a string that is not closed runs to the end.
_STRING = re.compile(rf"{LINE_COMMENT}|({ESCAPED_STRING}|'.*|\$\$.*?(?:\$\$|\Z)|{LINE_DOUBLE_QUOTED})", re.DOTALL)


class SqlSyntaxError(InputError):
    """The statement is not SQL of this dialect, as far as the parser knows it."""


@lru_cache(maxsize=1)  # a statement may have a problem for each of its columns
def masked_statement(text: str) -> str:
    """Return a statement with all its strings masked if any of them may be a secret. It keeps its lines."""
    if not may_take_credentials(text):
        return text
    return _STRING.sub(lambda match: f"'{MASK}'" + "\n" * match[1].count("\n") if match[1] else "", text)


def fragment_of(piece: Piece, line: int) -> str:
    """Return the masked line of a statement that a report shows."""
    index = max(line - piece.line, 0)
    lines = masked_statement(piece.text).split("\n", index + 1)
    return lines[min(index, len(lines) - 1)].strip()[:_LENGTH]


def syntax_error(message: str, piece: Piece, line: int) -> SqlSyntaxError:
    return SqlSyntaxError(message, line, fragment_of(piece, line))

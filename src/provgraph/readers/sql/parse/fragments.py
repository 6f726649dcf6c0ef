"""The piece of a statement that a report shows, without the secrets that the statement may hold."""

import re

from provgraph.model.errors import InputError
from provgraph.model.secrets import MASK, may_take_credentials
from provgraph.readers.sql.lexer import Piece

_LENGTH = 200
_STRING = re.compile(r"""--[^\n]*|('(?:[^'\\]|\\.)*+'?|\$\$.*?(?:\$\$|\Z)|"[^"\n]*")""", re.DOTALL)


class SqlSyntaxError(InputError):
    """The statement is not SQL of this dialect, as far as the parser knows it."""


def masked(text: str) -> str:
    """The text, with its strings left out if any of them may be a secret. It keeps its lines."""
    if not may_take_credentials(text):
        return text
    return _STRING.sub(lambda found: f"'{MASK}'" + "\n" * found[1].count("\n") if found[1] else "", text)


def fragment_of(piece: Piece, line: int) -> str:
    index = max(line - piece.line, 0)
    lines = masked(piece.text).split("\n", index + 1)
    return lines[min(index, len(lines) - 1)].strip()[:_LENGTH]


def syntax_error(message: str, piece: Piece, line: int) -> SqlSyntaxError:
    return SqlSyntaxError(message, line, fragment_of(piece, line))

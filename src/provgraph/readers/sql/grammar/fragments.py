"""The piece of a statement that a report shows, without the secrets that the statement may hold."""

import re

from provgraph.model.errors import InputError
from provgraph.readers.sql.splitting import Piece

_LENGTH = 200
_MAY_HOLD_SECRETS = re.compile(
    r"credential|secret|passw|pwd\s*=|identified\s+by|_token|key_id|iam_role|authorization|[?&]sig|x-amz-"
    r"|(?:access|private|account|master|symmetric|api|encryption)[_.]?key"
    r"|://[^\s/@]*:[^\s@]*@|\b(?:s3\w*|gcs|azure\w+|remote\w*|mysql|postgres\w*|mongodb|[jo]dbc|dblink\w*"
    r"|openrowset|opendatasource)\s*\(",
    re.IGNORECASE,
)
_STRING = re.compile(r"""--[^\n]*|('(?:[^'\\]|\\.)*+'?|\$\$.*?(?:\$\$|\Z)|"[^"\n]*")""", re.DOTALL)


class SqlSyntaxError(InputError):
    """The statement is not SQL of this dialect, as far as the parser knows it."""


def may_hold_secrets(text: str) -> bool:
    return bool(_MAY_HOLD_SECRETS.search(text))


def masked(text: str) -> str:
    """The text, with its strings left out if any of them may be a secret. It keeps its lines."""
    if not may_hold_secrets(text):
        return text
    return _STRING.sub(lambda found: "'***'" + "\n" * found[1].count("\n") if found[1] else "", text)


def fragment_of(piece: Piece, line: int) -> str:
    index = max(line - piece.line, 0)
    lines = masked(piece.text).split("\n", index + 1)
    return lines[min(index, len(lines) - 1)].strip()[:_LENGTH]


def syntax_error(message: str, piece: Piece, line: int) -> SqlSyntaxError:
    return SqlSyntaxError(message, line, fragment_of(piece, line))

"""Shortens INSERT ... VALUES of constants, which dumps hold by the million. Each form of row is traced once."""

import re

from provgraph.readers.sql import lexer
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.lexer import Piece

_THINNED_FROM = 2_000  # characters
_HEAD = re.compile(r"(?:insert|replace)\s[^;']{1,60000}?\bvalues\s*(?=\()", re.IGNORECASE)
_STRING = {False: lexer.STRING, True: lexer.ESCAPED_STRING}
_NUMBER = r"(?<![\w@$.:])(?:-?(?:0x[0-9a-f]+|\d+(?:\.\d*)?(?:e[-+]?\d+)?)|null|true|false)(?!\w)"
_CONSTANT = {escapes: re.compile(f"{string}|{_NUMBER}", re.I | re.S) for escapes, string in _STRING.items()}


def _row(string: str) -> re.Pattern[str]:
    inner = ""
    for _ in range(5):
        inner = rf"\((?:[^()'\-/]++|{string}|-(?!-)|/(?!\*){'|' + inner if inner else ''})*+\)"
    return re.compile(rf"({inner})(?:\s*,\s*(?=\())?", re.DOTALL)


_ROW = {escapes: _row(string) for escapes, string in _STRING.items()}


def thinned(piece: Piece, rules: Rules) -> tuple[Piece, str | None]:
    """Return the statement without the rows that repeat a form, and its own form if it has only constants."""
    head = _HEAD.match(piece.text)
    if head is None:
        return piece, None
    text, position = piece.text, head.end()
    escapes = rules.escaped_values
    forms: dict[str, None] = {}
    kept, skipped = [head.group()], 0
    while row := _ROW[escapes].match(text, position):
        form = _CONSTANT[escapes].sub("?", row[1])
        if form in forms:
            skipped += row[0].count("\n")
        else:
            kept += ("," * bool(forms), "\n" * skipped, row[1])
            forms[form], skipped = None, row[0].count("\n", len(row[1]))
        position = row.end()
    rest = text[position:]
    if not forms or rest.startswith("("):
        return piece, None
    whole = head.group() + ",".join(forms)
    plain = not rest and len(forms) < 20 and not re.search(r"(?i)\bselect\b|@|:\w", whole)
    if len(text) >= _THINNED_FROM:
        piece = piece._replace(text="".join((*kept, "\n" * skipped, rest)))
    return piece, whole if plain else None

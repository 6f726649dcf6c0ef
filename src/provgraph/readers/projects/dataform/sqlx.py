"""Splits a `.sqlx` file into its blocks, and its SQL into text and JavaScript expressions."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from provgraph.model.errors import InputError
from provgraph.readers.sql import lexer

_SQL = re.compile(
    rf"(?P<separator>^[ \t]*---[ \t]*$)|{lexer.COMMENT}|#[^\n]*|(?P<expression>\$\{{)|(?P<quote>'''|\"\"\"|['\"])"
    r"|(?<![\w.])(?P<block>config|js|pre_operations|post_operations|incremental_where|input\s*\"[^{\n]*\")\s*\{"
    r"|(?P<brace>[{}])",
    re.DOTALL | re.MULTILINE,
)
_JAVASCRIPT = re.compile(
    r"""//[^\n]*|/\*.*?\*/|'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|(?<=[(,=:])\s*/(?![/*])(?:[^/\\\n]|\\.)+/|([{}`])""",
    re.DOTALL,
)
_TEMPLATE = re.compile(r"\\.|(`|\$\{)", re.DOTALL)


class Piece(NamedTuple):
    text: str
    line: int
    is_code: bool = False


@dataclass(slots=True)
class Sqlx:
    config: Piece = field(default=Piece("{}", 1))
    javascript: list[Piece] = field(default_factory=list)
    sections: dict[str, list[Piece]] = field(default_factory=dict)  # the query is under ""


def parse_sqlx(text: str) -> Sqlx:
    try:
        return _Parser(text).parsed()
    except RecursionError:
        raise InputError("its JavaScript is nested too deeply.") from None


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._sqlx = Sqlx()
        self._counted = (0, 1)  # a position, and its line

    def parsed(self) -> Sqlx:
        self._section("", 0)
        return self._sqlx

    def _piece(self, start: int, end: int, is_code: bool = False) -> Piece:
        """Return a span of the text with its line. Calls must be in text order, as lines are counted incrementally."""
        self._counted = start, self._counted[1] + self._text.count("\n", self._counted[0], start)
        return Piece(self._text[start:end], self._counted[1], is_code)

    def _unclosed(self, start: int) -> InputError:
        return InputError("a brace or a backtick is not closed.", self._text.count("\n", 0, start) + 1)

    def _section(self, name: str, start: int) -> int:
        """Read SQL up to the brace that ends its block, and return the position after that."""
        pieces = self._sqlx.sections.setdefault(name, [])
        opening, position, depth, quote = start, start, 0, ""
        while match := (_in_string(quote) if quote else _SQL).search(self._text, position):
            kind, position = match.lastgroup, match.end()
            if kind == "quote":
                quote = "" if quote else match[0]
            elif kind == "brace" and (match[0] == "{" or depth or not name):
                depth += 1 if match[0] == "{" else -1
            elif kind:
                pieces.append(self._piece(start, match.start()))
                if kind == "brace":
                    return position
                start = position = self._part(match, pieces)
        if name:
            raise self._unclosed(opening)
        pieces.append(self._piece(start, len(self._text)))
        return len(self._text)

    def _part(self, match: re.Match[str], pieces: list[Piece]) -> int:
        """Read the block, expression or separator that a match starts, and return the position after it."""
        start = match.end()
        if match.lastgroup == "separator":
            pieces.append(self._piece(start, start)._replace(text=";"))
            return start
        if match.lastgroup == "block" and match["block"] not in ("config", "js"):
            return self._section(match["block"], start)
        end = self._code_end(start)
        if match.lastgroup == "expression":
            pieces.append(self._piece(start, end - 1, is_code=True))
        elif match["block"] == "js":
            self._sqlx.javascript.append(self._piece(start, end - 1))
        else:
            self._sqlx.config = self._piece(start - 1, end)
        return end

    def _code_end(self, start: int) -> int:
        """Return the position after the brace that closes JavaScript code."""
        position, depth = start, 1
        while match := _JAVASCRIPT.search(self._text, position):
            position = self._template_end(match.end()) if match[1] == "`" else match.end()
            if not (depth := depth + (match[1] == "{") - (match[1] == "}")):
                return position
        raise self._unclosed(start)

    def _template_end(self, start: int) -> int:
        """Return the position after the backtick that closes a template literal."""
        position = start
        while match := _TEMPLATE.search(self._text, position):
            if match[1] == "`":
                return match.end()
            position = self._code_end(match.end()) if match[1] else match.end()
        raise self._unclosed(start)


def _in_string(quote: str) -> re.Pattern[str]:
    ends = quote if len(quote) == 3 else f"{quote}|\n"
    return re.compile(rf"\\.|(?P<expression>\$\{{)|(?P<quote>{ends})")

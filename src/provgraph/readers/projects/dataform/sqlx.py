"""Cuts a `.sqlx` file into its blocks, and its SQL into text and JavaScript expressions."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from provgraph.model.errors import InputError

_SQL = re.compile(
    r"(?P<separator>^[ \t]*---[ \t]*$)|(?:--|#)[^\n]*|/\*.*?\*/|(?P<expression>\$\{)|(?P<quote>'''|\"\"\"|['\"])"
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
    sections: dict[str, list[Piece]] = field(default_factory=dict)  # the query is under no name


def parse_sqlx(text: str) -> Sqlx:
    try:
        return _Parser(text).parsed()
    except RecursionError:
        raise InputError("its JavaScript is nested too deeply.") from None


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._found = Sqlx()
        self._counted = (0, 1)  # a place, and its line

    def parsed(self) -> Sqlx:
        self._section("", 0)
        return self._found

    def _piece(self, start: int, end: int, is_code: bool = False) -> Piece:
        """Pieces are made in the order of the text."""
        self._counted = start, self._counted[1] + self._text.count("\n", self._counted[0], start)
        return Piece(self._text[start:end], self._counted[1], is_code)

    def _unclosed(self, start: int) -> InputError:
        return InputError("a brace or a backtick is not closed.", self._text.count("\n", 0, start) + 1)

    def _section(self, name: str, start: int) -> int:
        """Take SQL up to the brace that ends its block, and return the place after that."""
        pieces = self._found.sections.setdefault(name, [])
        opening, position, depth, quote = start, start, 0, ""
        while found := (_in_string(quote) if quote else _SQL).search(self._text, position):
            kind, position = found.lastgroup, found.end()
            if kind == "quote":
                quote = "" if quote else found[0]
            elif kind == "brace" and (found[0] == "{" or depth or not name):
                depth += 1 if found[0] == "{" else -1
            elif kind:
                pieces.append(self._piece(start, found.start()))
                if kind == "brace":
                    return position
                start = position = self._part(found, pieces)
        if name:
            raise self._unclosed(opening)
        pieces.append(self._piece(start, len(self._text)))
        return len(self._text)

    def _part(self, found: re.Match[str], pieces: list[Piece]) -> int:
        start = found.end()
        if found.lastgroup == "separator":
            pieces.append(self._piece(start, start)._replace(text=";"))
            return start
        if found.lastgroup == "block" and found["block"] not in ("config", "js"):
            return self._section(found["block"], start)
        end = self._code_end(start)
        if found.lastgroup == "expression":
            pieces.append(self._piece(start, end - 1, is_code=True))
        elif found["block"] == "js":
            self._found.javascript.append(self._piece(start, end - 1))
        else:
            self._found.config = self._piece(start - 1, end)
        return end

    def _code_end(self, start: int) -> int:
        position, depth = start, 1
        while found := _JAVASCRIPT.search(self._text, position):
            position = self._template_end(found.end()) if found[1] == "`" else found.end()
            if not (depth := depth + (found[1] == "{") - (found[1] == "}")):
                return position
        raise self._unclosed(start)

    def _template_end(self, start: int) -> int:
        position = start
        while found := _TEMPLATE.search(self._text, position):
            if found[1] == "`":
                return found.end()
            position = self._code_end(found.end()) if found[1] else found.end()
        raise self._unclosed(start)


def _in_string(quote: str) -> re.Pattern[str]:
    ends = quote if len(quote) == 3 else f"{quote}|\n"
    return re.compile(rf"\\.|(?P<expression>\$\{{)|(?P<quote>{ends})")

"""A script's text, and where its quotes, comments and batches end."""

import re
from functools import cache
from typing import NamedTuple

from provgraph.readers.sql.dialects import Rules

_COMMENT_MARK = re.compile(r"/\*|\*/")
_MAY_COMMENT = re.compile(r"--|/[*/]|#")
_STATEMENT_END = re.compile(r";[ \t]*(?:--[^\n]*)?\n")
_AFTER_QUOTE = re.compile(r"[\s;,)\]}+|:/]|--|\Z|(?i:as|from|then|else|end|and|or|where|using|into|language)\b")
_PLAIN = {mark: re.compile(f"(?:[^{mark}]++|{mark}{mark})*+{mark}") for mark in "'\"`"}
_ESCAPED = {mark: re.compile(rf"(?:[^{mark}\\]++|\\.|{mark}{mark})*+{mark}", re.DOTALL) for mark in "'\"`"}
_PAIRS = {"[": "]", "{": "}", "(": ")", "<": ">"}
_MAX_UNCLOSED = 50  # searches to the end of the text, which would otherwise take quadratic time


class Piece(NamedTuple):
    """One statement, from its first word to just before its terminator."""

    text: str
    line: int
    start: int  # its offset in the script
    doubt: int | None = None  # where it would end if a quote in it was left open by mistake


def line_comments(family: str) -> str:
    """Return a pattern for the comments that end with their line."""
    others = {"mysql": r"|#[^\n]*", "bigquery": r"|#[^\n]*", "snowflake": r"|(?<!:)(?<!:/)//[^\n]*"}
    return r"--[^\n]*" + others.get(family, "")


@cache
def marks(family: str, delimiter: str) -> str:
    """The part of a pattern that finds batch ends, comments, and the starts of quotes."""
    batches = [re.escape(delimiter)] if delimiter != ";" else []
    quotes = ["['\"`]"]
    if family == "tsql":
        batches.append(r"^[ \t]*go(?:[ \t]+\d+)?[ \t]*;?[ \t]*(?=$|--|/\*)")
    if family in ("oracle", "ansi", "exasol"):
        batches.append(r"^[ \t]*/[ \t]*$")
    if family == "hive":  # between the cells of a Databricks notebook
        batches.append(r"^--[ ]command[ ]-{5,}[ \t]*$")
    if family in ("postgres", "duckdb"):
        quotes.insert(0, r"(?<!\w)e'")
    if family == "bigquery":
        quotes[:0] = ["'''", '"""']
    if family == "oracle":
        quotes.insert(0, r"(?<!\w)n?q'\S")
    if family in ("tsql", "sqlite"):
        quotes.append(r"\[(?:[^\]\n]|\]\]){1,260}\]")
    if family not in ("tsql", "mysql", "oracle"):
        quotes.append(r"(?<![\w$])\$(?:[^\W\d]\w{0,63})?\$")
    return (
        rf"(?P<batch>{'|'.join(batches) or '(?!)'})|(?P<comment>{line_comments(family)})|(?P<block>/\*)"
        rf"|(?P<quote>{'|'.join(quotes)})"
    )


@cache
def _marks_only(family: str) -> re.Pattern[str]:
    return re.compile(rf"(?=[-/#'\"`\[$]|[enq]q?')(?:{marks(family, ';')})", re.IGNORECASE | re.MULTILINE)


class Text:
    """A script, a routine's quoted body, or dynamic SQL. `line` is the line of the file on which it starts."""

    def __init__(self, text: str, rules: Rules, line: int = 1, depth: int = 0) -> None:
        self.text = text
        self.rules = rules
        self.depth = depth  # how many quotes it stands in
        self.delimiter = ";"
        self._counted = (0, line)
        self._unclosed = 0

    def line_at(self, position: int) -> int:
        known, line = self._counted
        line += self.text.count("\n", known, position) - self.text.count("\n", position, known)
        self._counted = (position, line)
        return line

    def piece(self, start: int, end: int) -> Piece:
        """Return a part of the text. Its comments are blanked, so that no later pattern has to allow for them."""
        return Piece(self._without_comments(start, end).rstrip(), self.line_at(start), start)

    def _without_comments(self, start: int, end: int) -> str:
        text, scanner = self.text, _marks_only(self.rules.family)
        if not _MAY_COMMENT.search(text, start, end):
            return text[start:end]
        parts: list[str] = []
        done = position = start
        while position < end and (mark := scanner.search(text, position, end)):
            position = mark.end()
            if mark.lastgroup == "quote":
                position = self.after_quote(mark[0], position)[0]
            elif mark.lastgroup in ("comment", "block"):
                after = self.after_comment(position) if mark.lastgroup == "block" else position
                if after is None or after > end:
                    break
                blank = "\n".join(" " * len(line) for line in text[mark.start() : after].split("\n"))
                parts += (text[done : mark.start()], blank)
                done = position = after
        return "".join([*parts, text[done:end]])

    def line_end(self, position: int) -> int:
        end = self.text.find("\n", position)
        return end if end >= 0 else len(self.text)

    def starts_line(self, position: int) -> bool:
        before = self.text[max(position - 200, 0) : position].rstrip(" \t")
        return before.endswith("\n") or (not before and position <= 200)

    def after_comment(self, position: int) -> int | None:
        """The end of the block comment whose opening mark ends at `position`."""
        nested = self.rules.family in ("postgres", "tsql", "duckdb")
        if not nested:
            end = self.text.find("*/", position)
            return end + 2 if end >= 0 else None
        depth = 1
        for mark in _COMMENT_MARK.finditer(self.text, position):
            depth += 1 if mark.group() == "/*" else -1
            if depth == 0:
                return mark.end()
        return None

    def after_quote(self, opening: str, position: int) -> tuple[int, bool]:
        """Where a quote ends, and whether it is closed. One that is not ends with its statement's line."""
        if opening[0] == "[":
            return position, True
        end = self._closing(opening, position) if self._unclosed < _MAX_UNCLOSED else None
        self._unclosed += end is None
        text = self.text
        # Where a quote of several lines is followed by text, that closing mark is the opening of the next quote.
        if end is not None and (
            len(opening) > 1 or text.find("\n", position, end) < 0 or _AFTER_QUOTE.match(text, end)
        ):
            return end, True
        if end is not None and self.rules.family != "tsql" and (inner := self.statement_end_in(position, end)):
            return inner, False
        stop = self.line_end(position)
        return position + len(text[position:stop].rstrip().removesuffix(";")), False

    def statement_end_in(self, start: int, end: int) -> int | None:
        """The first semicolon that ends a line."""
        match = _STATEMENT_END.search(self.text, start, end)
        return match.start() if match else None

    def _closing(self, opening: str, position: int) -> int | None:
        family = self.rules.family
        if opening in _PLAIN or opening in ("e'", "E'"):
            escapes = len(opening) == 2 or (opening == "'" and (family == "snowflake" or self.rules.name == "redshift"))
            escapes = escapes or (opening != "`" and family in ("mysql", "hive", "bigquery", "clickhouse"))
            match = (_ESCAPED if escapes else _PLAIN)[opening[-1]].match(self.text, position)
            return match.end() if match else None
        closing = _PAIRS.get(opening[-1], opening[-1]) + "'" if opening[0] in "nNqQ" else opening
        end = self.text.find(closing, position)
        return end + len(closing) if end >= 0 else None

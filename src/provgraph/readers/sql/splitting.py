"""Cuts a script into statements before it is parsed, so that a bad one costs only itself."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from provgraph.readers.sql.dialects import Rules

_COPY_STDIN = re.compile(r"\\?copy\b[^;]*?\bfrom\s+stdin\b", re.IGNORECASE)
_COPY_END = re.compile(r"^\\\.[ \t]*$", re.MULTILINE)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_SPACE = re.compile(r"\s*")
_LINE_END = re.compile(r";[ \t]*(?:--[^\n]*)?\n")
_SENDS_QUERY = re.compile(r"\\(?:g|gx|gset|gexec|gdesc|crosstabview|watch)\b")


class Piece(NamedTuple):
    """One statement, from its first word to just before its terminator."""

    text: str
    line: int
    start: int  # its offset in the script
    doubt: int | None = None  # where it would end if a quote in it was left open by mistake


@cache
def _scanner(family: str) -> re.Pattern[str]:
    plain, escaped = r"{0}[^{0}]*+{0}", r"{0}(?:[^{0}\\]++|\\.)*+{0}"
    backslashes = family in {"mysql", "hive", "bigquery", "snowflake", "clickhouse"}
    quotes = [(escaped if backslashes else plain).format("'")]
    quotes += [(escaped if backslashes and family != "snowflake" else plain).format('"'), plain.format("`")]
    comments = ["--[^\n]*"]
    ends = [";"]
    if family in {"postgres", "duckdb"}:
        quotes.insert(0, r"(?<!\w)[eE]" + escaped.format("'"))
    if family == "bigquery":
        quotes[:0] = ["'''.*?'''", '""".*?"""']
    if family == "oracle":
        quotes.insert(0, r"(?<!\w)[nN]?[qQ]'(?:\[.*?\]|\{.*?\}|\(.*?\)|<.*?>|(?P<mark>\S).*?(?P=mark))'")
        ends.append(r"^[ \t]*/[ \t]*$")
    if family in {"tsql", "sqlite"}:
        quotes.append(r"\[[^\]\n]*+\](?:\][^\]\n]*+\])*+")
    if family == "tsql":
        ends.append(r"^[ \t]*[gG][oO](?:[ \t]+\d+)?[ \t]*(?=$|--)")
    if family in {"mysql", "bigquery"}:
        comments.append("#[^\n]*")
    if family == "snowflake":
        comments.append("//[^\n]*")
    return re.compile(
        rf"(?P<comment>{'|'.join(comments)})|(?P<block>/\*)|(?P<quote>{'|'.join(quotes)})|(?P<open>['\"`])"
        rf"|(?P<dollar>(?<![\w$])\$(?:[^\W\d]\w*)?\$)|(?P<end>{'|'.join(ends)})|(?P<command>\\[a-zA-Z!?.][^\n]*)",
        re.DOTALL | re.MULTILINE,
    )


def split(text: str, rules: Rules, position: int = 0) -> Iterator[Piece]:
    """The statements from `position` on. psql's commands, and the rows after `COPY ... FROM stdin`, are left out."""
    line, counted = 1, 0
    while position < len(text):
        start, body, doubt, position = _next_statement(text, rules, position)
        if body:
            line += text.count("\n", counted, start)
            counted = start
            yield Piece(body, line, start, doubt)
            if _COPY_STDIN.match(body):
                position = _after_rows(text, position)


def _next_statement(text: str, rules: Rules, position: int) -> tuple[int, str, int | None, int]:
    scanner = _scanner(rules.family)
    start = position = _skip_space(text, position)
    doubt: int | None = None
    commands: list[tuple[int, int]] = []
    stop = len(text)
    while match := scanner.search(text, position):
        kind, position = match.lastgroup, match.end()
        if kind == "end" or (kind == "command" and _SENDS_QUERY.match(match.group())):
            stop = match.start()
            break
        if kind == "block":
            closed = _after_comment(text, position, nested=rules.family in {"postgres", "tsql", "duckdb"})
            if closed is None:  # keep it, so that the parser reports it
                position = len(text)
                break
            position = closed
        elif kind == "dollar" and (closing := text.find(match.group(), position)) >= 0:
            position = closing + len(match.group())
        elif kind == "quote" and doubt is None and (inner := _LINE_END.search(text, match.start(), position)):
            doubt = inner.start()
        elif kind == "command":
            commands.append(match.span())
            if _COPY_STDIN.match(match.group()):
                position = _after_rows(text, position)
        if kind in ("comment", "block", "command") and match.start() == start:
            start = position = _skip_space(text, position)
    else:
        position = len(text)
    body = text[start:stop]
    for first, last in commands:
        if first >= start:
            body = body[: first - start] + " " * (last - first) + body[last - start :]
    return start, body.rstrip(), doubt, position


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _after_comment(text: str, position: int, nested: bool) -> int | None:
    depth = 1
    if nested:
        for mark in _COMMENT_MARK.finditer(text, position):
            depth += 1 if mark.group() == "/*" else -1
            if depth == 0:
                return mark.end()
        return None
    end = text.find("*/", position)
    return end + 2 if end >= 0 else None


def _after_rows(text: str, position: int) -> int:
    end = _COPY_END.search(text, position)
    return end.end() if end else position

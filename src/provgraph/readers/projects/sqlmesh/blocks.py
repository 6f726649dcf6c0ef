"""Finds the parts of a SQLMesh file: its MODEL and AUDIT blocks, and the statements that belong to each."""

import re
from typing import NamedTuple

from provgraph.readers.projects.sqlmesh.syntax import (
    COMMENT,
    closing,
    line_at,
    properties,
    select_lists,
    split,
    uncommented,
)
from provgraph.readers.sql import lexer
from provgraph.readers.sql.preprocess.lines import edited

HEADER = re.compile(rf"(?:\s|{COMMENT})*+(model|audit|metric)\s*\(", re.IGNORECASE | re.DOTALL)
_NEXT_HEADER = re.compile(r"(?:\A|;)\s*(model|audit|metric)\s*\(", re.IGNORECASE)
_MARKER = re.compile(
    r"\b(?:jinja_(?P<jinja>query|statement)_begin|jinja_end|on_virtual_update_begin\b.*?\bon_virtual_update_end)\b\s*?;?",
    re.IGNORECASE | re.DOTALL,
)
_QUERY = re.compile(r"[\s(]*(?:select|with|from|values)\b", re.IGNORECASE)

_COLUMN = (
    rf"""(?:[\w"`]+\.)*(?!(?:null|true|false|current_\w+)\b)([^\W\d]\w*|{lexer.DOUBLE_QUOTED}|{lexer.BACKTICKED})"""
)
_TYPE = r"\w+(?:\s+precision|\s+varying|\s+with(?:out)?\s+time\s+zone)?(?:\s*\([\w,\s]*\)|<.*>)?(?:\[\])*"
_CAST = re.compile(
    rf"\s*(?:distinct\s+)?(?:{_COLUMN}(?:\s*::\s*{_TYPE})+|(?:try_|safe_)?cast\s*\(\s*{_COLUMN}\s+as\s+{_TYPE}\s*\))",
    re.IGNORECASE,
)


class Block(NamedTuple):
    kind: str  # model, audit or metric
    line: int
    properties: dict[str, str]
    comment: str  # the one above it
    body: str  # padded with empty lines, to keep its line numbers


def blocks(text: str) -> list[Block]:
    """Return the MODEL, AUDIT and METRIC blocks of a file."""
    code = uncommented(text)
    headers = list(_NEXT_HEADER.finditer(code))
    result = []
    for header, end in zip(headers, [*(header.start() for header in headers[1:]), len(text)], strict=False):
        close = closing(text, header.end() - 1)
        comment = " ".join(re.sub(r"--|/\*+|\*+/", " ", text[header.start() : header.start(1)].lstrip(";")).split())
        body = "\n" * text.count("\n", 0, close) + text[close + 1 : end]
        listed = properties(text[header.end() : close])
        result.append(Block(header[1].lower(), line_at(text, header.start(1)), listed, comment, body))
    return result


def as_plain_sql(body: str) -> str:
    """Return the body as SQLMesh would write it: a cast of a column keeps its name, and no list ends with a comma.

    >>> as_plain_sql("SELECT o.id::int, f(a::int, b), c::int AS d, FROM o")
    'SELECT o.id::int AS id, f(a::int, b), c::int AS d FROM o'
    """
    code, edits = uncommented(body), []
    for start, end in select_lists(code):
        listed = code[start:end]
        if listed.rstrip().endswith(","):
            edits.append((start + listed.rindex(","), start + listed.rindex(",") + 1, ""))
        for first, last in split(listed, ","):
            if cast := _CAST.fullmatch(listed[first:last].rstrip()):
                place = start + first + cast.end()
                edits.append((place, place, f" AS {cast[1] or cast[2]}"))
    return edited(body, sorted(edits)).text


def with_prefix(body: str, prefix: str) -> str | None:
    """Return the body as a script with the prefix before its query, or None if it has no query.

    The markers of Jinja blocks are removed, and so are the statements that run on a virtual update.
    """
    code = uncommented(body)
    jinja = next(
        (candidate for candidate in _MARKER.finditer(code) if (candidate["jinja"] or "").lower() == "query"), None
    )
    for marker in _MARKER.finditer(code):
        blank = re.sub(r"[^\n]", " ", marker[0][:-1]) + (" " if marker["jinja"] else ";")
        body, code = (text[: marker.start()] + blank + text[marker.end() :] for text in (body, code))
    spans = [(start, code[start:end]) for start, end in split(code, ";")]
    starts = [start + len(text) - len(text.lstrip()) for start, text in spans if _QUERY.match(text)]
    calls = [start + text.index("{{") for start, text in spans if text.lstrip().startswith("{{")]  # a macro writes it
    place = jinja.end() if jinja else next(iter(starts or calls), None)
    return None if place is None else body[:place] + prefix + body[place:]

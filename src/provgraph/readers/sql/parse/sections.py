"""Reads the comments that divide a file: undo sections, Liquibase changesets, and notebook cells in other languages."""

import re

from provgraph.model.errors import InputError
from provgraph.readers.sql.dialect_syntax import syntax_for
from provgraph.readers.sql.lexer import LINE_COMMENT, Piece
from provgraph.readers.sql.routines.blocks import Bad

# goose, sql-migrate, dbmate, Play, node-pg-migrate, MyBatis and tern
_DIRECTION = re.compile(
    r"^(?:--|#)[ \t-]*(?:(?:\+goose |\+migrate |migrate:|!|(?=\w+ +migration[ \t\r-]*$))(?P<way>up|down)s?"
    r"|//[ \t]*@undo|create above / drop below)\b.*",
    re.IGNORECASE | re.MULTILINE,
)
_CHANGESET = re.compile(r"^(--[ \t]*changeset[ \t].*)", re.IGNORECASE | re.MULTILINE)
_ATTRIBUTE = re.compile(r'(?<=\s)(\w+):(?:"([^"]*)"|(\S+))')
_LIQUIBASE_NAMES = {"postgres": {"postgresql", "redshift"}, "tsql": {"mssql"}, "mysql": {"mysql", "mariadb"}}
_MAGIC = re.compile(r"^-- MAGIC[ \t]+%(python|scala|r|sql)\b", re.MULTILINE)


def without_undo(text: str) -> str:
    """Blank a migration's undo section, which does not run with it and would drop all that it creates."""
    marks = list(_DIRECTION.finditer(text)) if "--" in text or "#" in text else []
    parts = [text[: marks[0].start()]] if marks else [text]
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        section = text[mark.end() : following.start() if following else len(text)]
        parts.append(section if (mark["way"] or "").lower() == "up" else "\n" * section.count("\n"))
    return "".join(parts)


def with_changesets_apart(text: str, family: str) -> str:
    """End a statement where a Liquibase changeset does, and leave out those that do not run. Lines stay as they are."""
    if "changeset" not in text.lower():
        return text
    first, *rest = _CHANGESET.split(text)
    syntax = syntax_for(family)
    parts, end = [first], syntax.routine_terminator
    for heading, body in zip(rest[::2], rest[1::2], strict=True):
        given = {name.lower(): quoted or plain for name, quoted, plain in _ATTRIBUTE.findall(heading)}
        if given.get("ignore", "").lower() == "true" or not _runs_on(given.get("dbms", "all").lower(), family):
            body = "\n" * body.count("\n")
        if (delimiter := given.get("enddelimiter", ";").removeprefix("\\n")) not in (";", "", end):
            # PostgreSQL's $$ may be both the delimiter and a quote. Then only an odd one at the end delimits.
            quotes = syntax.dollar_quoted_bodies and delimiter.startswith("$")
            last = rf"(?=(?>(?:\s|{LINE_COMMENT})*)\Z)" if quotes else r"(?=[ \t\r]*$)"
            if not quotes or body.count(delimiter) % 2:
                body = re.sub(re.escape(delimiter) + last, end, body, flags=re.MULTILINE)
        parts += (end, body)
    return "".join(parts)


def _runs_on(listed: str, family: str) -> bool:
    """Return whether a changeset's `dbms` attribute includes a family of dialects."""
    aliases, names = _LIQUIBASE_NAMES.get(family, {family}), set(listed.split(","))
    wanted = {name for name in names if not name.startswith("!")}
    return syntax_for(family).is_generic or (
        not {f"!{name}" for name in aliases} & names and (not wanted or bool(wanted & {"all", *aliases}))
    )


def magic_cells(text: str) -> list[Bad]:
    """Return a step that reports each `%python` or other magic cell, which a Databricks notebook keeps as comments."""
    cells, line, position = [], 1, 0
    for cell in _MAGIC.finditer(text) if "-- MAGIC" in text else ():
        line, position = line + text.count("\n", position, cell.start()), cell.start()
        error = InputError(f"what this %{cell[1]} cell reads and writes is not traced.", line, cell[0])
        cells.append(Bad(Piece(cell[0], line, position), error))
    return cells

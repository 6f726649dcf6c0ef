"""Comments with which tools divide a file: a migration's undo section, and a notebook's cells in other languages."""

import re

from provgraph.model.errors import InputError
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.routines.blocks import Bad

# goose, sql-migrate, dbmate, Play, node-pg-migrate, MyBatis and tern
_DIRECTION = re.compile(
    r"^(?:--|#)[ \t-]*(?:(?:\+goose |\+migrate |migrate:|!|(?=\w+ +migration[ \t\r-]*$))(?P<way>up|down)s?"
    r"|//[ \t]*@undo|create above / drop below)\b.*",
    re.IGNORECASE | re.MULTILINE,
)
_CHANGESET = re.compile(r"^(--[ \t]*changeset[ \t].*)", re.IGNORECASE | re.MULTILINE)
_ATTRIBUTE = re.compile(r'(?<=\s)(\w+):(?:"([^"]*)"|(\S+))')
_ENDS = {"tsql": "GO", "oracle": "/"}
_LIQUIBASE_NAMES = {"postgres": {"postgresql", "redshift"}, "tsql": {"mssql"}, "mysql": {"mysql", "mariadb"}}
_MAGIC = re.compile(r"^-- MAGIC[ \t]+%(python|scala|r|sql)\b", re.MULTILINE)


def without_undo(text: str) -> str:
    """What undoes a migration does not run with it, and would drop all that it creates. Lines stay as they are."""
    marks = list(_DIRECTION.finditer(text))
    parts = [text[: marks[0].start()]] if marks else [text]
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        section = text[mark.end() : following.start() if following else len(text)]
        parts.append(section if (mark["way"] or "").lower() == "up" else "\n" * section.count("\n"))
    return "".join(parts)


def with_changesets_apart(text: str, family: str) -> str:
    """End a statement where a Liquibase changeset does, and leave out those that do not run. Lines stay as they are."""
    first, *rest = _CHANGESET.split(text)
    parts, end = [first], _ENDS.get(family, ";")
    for heading, body in zip(rest[::2], rest[1::2], strict=True):
        given = {name.lower(): quoted or plain for name, quoted, plain in _ATTRIBUTE.findall(heading)}
        if given.get("ignore", "").lower() == "true" or not _runs_on(given.get("dbms", "all").lower(), family):
            body = "\n" * body.count("\n")
        if (delimiter := given.get("enddelimiter", ";").removeprefix("\\n")) not in (";", "", end):
            # PostgreSQL's $$ may be both the delimiter and a quote. Then only an odd one at the end delimits.
            quotes = family == "postgres" and delimiter.startswith("$")
            last = r"(?=(?:\s|--.*+)*+\Z)" if quotes else r"(?=[ \t\r]*$)"
            if not quotes or body.count(delimiter) % 2:
                body = re.sub(re.escape(delimiter) + last, end, body, flags=re.MULTILINE)
        parts += (end, body)
    return "".join(parts)


def _runs_on(listed: str, family: str) -> bool:
    own, names = _LIQUIBASE_NAMES.get(family, {family}), set(listed.split(","))
    wanted = {name for name in names if not name.startswith("!")}
    return family == "ansi" or (
        not {f"!{name}" for name in own} & names and (not wanted or bool(wanted & {"all", *own}))
    )


def magic_cells(text: str) -> list[Bad]:
    """A Databricks notebook keeps these as comments."""
    found, line, position = [], 1, 0
    for cell in _MAGIC.finditer(text) if "-- MAGIC" in text else ():
        line, position = line + text.count("\n", position, cell.start()), cell.start()
        error = InputError(f"what this %{cell[1]} cell reads and writes is not traced.", line, cell[0])
        found.append(Bad(Piece(cell[0], line, position), error))
    return found

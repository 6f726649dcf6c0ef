"""Comments with which tools divide a file: a migration's undo section, and a notebook's cells in other languages."""

import re

from provgraph.model.errors import InputError
from provgraph.readers.sql.routines.blocks import Bad
from provgraph.readers.sql.splitting import Piece

# goose, sql-migrate, dbmate, Play and MyBatis
_DIRECTION = re.compile(
    r"^(?:--|#)[ \t-]*(?:(?:\+goose |\+migrate |migrate:|!)(?P<way>up|down)s?|//[ \t]*@(?P<undo>undo))\b.*",
    re.IGNORECASE | re.MULTILINE,
)
_MAGIC = re.compile(r"^-- MAGIC[ \t]+%(python|scala|r|sql)\b", re.MULTILINE)


def without_undo(text: str) -> str:
    """What undoes a migration does not run with it, and would drop all that it creates. Lines stay as they are."""
    marks = list(_DIRECTION.finditer(text))
    parts = [text[: marks[0].start()]] if marks else [text]
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        section = text[mark.end() : following.start() if following else len(text)]
        parts.append(section if (mark["way"] or "").lower() == "up" else "\n" * section.count("\n"))
    return "".join(parts)


def magic_cells(text: str) -> list[Bad]:
    """A Databricks notebook keeps these as comments."""
    found, line, position = [], 1, 0
    for cell in _MAGIC.finditer(text) if "-- MAGIC" in text else ():
        line, position = line + text.count("\n", position, cell.start()), cell.start()
        error = InputError(f"what this %{cell[1]} cell reads and writes is not traced.", line, cell[0])
        found.append(Bad(Piece(cell[0], line, position), error))
    return found

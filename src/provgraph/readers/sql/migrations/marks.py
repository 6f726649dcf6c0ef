"""Notes what a migration creates, drops and renames.

A mark is a process without edges. It keeps its place among the statements, and preprocessing restores its line like
any other's. `journals.py` takes the marks out again.
"""

import json
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from provgraph.model import migrations
from provgraph.model.names import Column, Name
from provgraph.model.revisions import Definition, Process, Reference, Step
from provgraph.readers.sql.splitting import Piece
from provgraph.readers.sql.tables import Table

if TYPE_CHECKING:
    from provgraph.readers.sql.script import Context

MARK = "@"  # starts the operation of a mark
END = "end"  # of a routine
QUERY = "query"  # the next process fills the table or defines the view

_FOLLOWING = ("postgres", "sqlite", "ansi")  # where a view follows what it reads through renames
_CASCADING = ("postgres", "duckdb", "ansi")  # where CASCADE takes views along
_IF_EXISTS = re.compile(r"\bif\s+exists\b", re.IGNORECASE)
_CASCADE = re.compile(r"\bcascade\b(?!\s+constraints)", re.IGNORECASE)


def mark(action: str, line: int, names: Iterable[Name], detail: str = "", uses: Iterable[Name] = ()) -> Process:
    references = tuple(Reference(name, line) for name in uses)
    return Process(MARK + action, line, tuple(names), (Step("mark", detail, line),), references=references)


def note(context: "Context", action: str, names: Iterable[Name], detail: str = "", uses: Iterable[Name] = ()) -> None:
    context.marks.append(mark(action, context.statement.piece.line, names, detail, uses))


def applies(table: Table, context: "Context") -> bool:
    """Return whether a migration itself changes a lasting table. What a routine does happens at some other time."""
    return context.tables.migrates and table.contents is None


def created(table: Table, context: "Context", by_query: bool) -> None:
    if applies(table, context):
        shape = context.tables.shape(table)
        words = {
            QUERY: by_query,
            migrations.COMPLETE: shape.complete,
            migrations.FOLLOWS: context.rules.family in _FOLLOWING,
        }
        detail = " ".join(word for word, holds in words.items() if holds)
        action = migrations.VIEW if table.type == "view" else migrations.TABLE
        note(context, action, [table.name], detail, children(table, shape.columns))


def dropped(table: Table, context: "Context") -> None:
    if table.contents is not None:  # such as a #table that nothing has created
        context.tables.temporary.pop(table.name, None)
        return
    needs(table, (), context)
    context.tables.define(table, Definition(table.name, "remove", ()))
    note(context, migrations.DROP, [table.name], cascade(context.statement.piece, context.rules.family))


def needs(table: Table, columns: Iterable[Column], context: "Context") -> None:
    """Report what a migration alters or drops although the migrations before it have removed it."""
    if not applies(table, context) or context.in_block or _IF_EXISTS.search(context.statement.piece.text):
        return
    note(context, migrations.NEED, [table.name])
    shape = context.tables.shape(table)
    for column in columns if shape.migrated and shape.complete else ():
        if all(own.key != column.key for own in shape.columns):
            context.report(context.statement.tree, f'"{column.name}" is not a column of {table.label}.')


def cascade(piece: Piece, family: str) -> str:
    return migrations.CASCADE if family in _CASCADING and _CASCADE.search(piece.text) else ""


def children(table: Table, columns: Iterable[Column]) -> list[Name]:
    return [table.name.child(column.key) for column in columns]


def binding(trigger: str, rows: dict[str, str], when: str) -> str:
    """Return the detail of a `BIND` event."""
    return json.dumps([trigger.lower(), rows, when])

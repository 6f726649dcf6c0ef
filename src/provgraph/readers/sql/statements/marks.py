"""Records what a migration creates, drops and renames, as marks.

A mark is a process without edges. It keeps its position among the statements, and preprocessing restores its line like
any other's. `migrations/journals.py` turns the marks into events, and removes them.
"""

import json
import re
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from sqlglot import exp

from provgraph.model import migrations
from provgraph.model.facts import facts_of
from provgraph.model.lineage import Definition, Process, ProcessStep, Reference
from provgraph.model.names import Column, Name, fact_name
from provgraph.readers.sql import lexer
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.query.context import Context
from provgraph.readers.sql.table_state import Table
from provgraph.readers.sql.tables import Tables

MARK = "@"  # starts the operation of a mark
END = "end"  # of a routine. Its further steps have the messages of the problems in its body
QUERY = "query"  # the next process fills the table or defines the view

_ONLY = re.compile(r"alter\s+table\s+(?:if\s+exists\s+)?only\b", re.IGNORECASE)
_IF_EXISTS = re.compile(r"\bif\s+exists\b", re.IGNORECASE)
_CASCADE = re.compile(r"\bcascade\b(?!\s+constraints)", re.IGNORECASE)
_NAME = rf"(?:{lexer.DOUBLE_QUOTED}|\w+)(?:\s*\.\s*(?:{lexer.DOUBLE_QUOTED}|\w+))*"
_MEMBERSHIP = re.compile(
    rf"{lexer.STRING}|{lexer.LINE_COMMENT}|\b(?:(?P<verb>attach|detach)\s+partition"
    rf"|(?P<no>no\s+)?inherit)\s+(?P<name>{_NAME})"
    r"(?=\s*(?:[,;]|--|\Z|(?:for|default|concurrently|finalize)\b))",
    re.IGNORECASE,
)


class ChildTable(NamedTuple):
    """A partition or an inheriting table, which shares what a migration does to its parent."""

    table: Table
    parent: Table
    declared: Sequence[str]  # the keys of the columns that it keeps when its parent drops them


def mark(action: str, line: int, names: Iterable[Name], detail: str = "", uses: Iterable[Name] = ()) -> Process:
    """Return the mark for an event. The arguments are those of `model.migrations.Event`."""
    references = tuple(Reference(name, line) for name in uses)
    return Process(MARK + action, line, tuple(names), (ProcessStep("mark", detail, line),), references=references)


def note(context: "Context", action: str, names: Iterable[Name], detail: str = "", uses: Iterable[Name] = ()) -> None:
    """Add a mark to the statement."""
    context.marks.append(mark(action, context.statement.piece.line, names, detail, uses))


def with_messages(end: Process, messages: Iterable[str]) -> Process:
    """Return a routine's END mark with the messages of the problems in its body."""
    return end._replace(steps=(*end.steps, *(ProcessStep("mark", message, end.line) for message in messages)))


def question(kind: str, name: Name, piece: Piece, tables: Tables) -> tuple[Process, Any]:
    """Return the mark that asks the load a question, and the answer if there is one yet."""
    key = sha256(json.dumps([kind, name, piece.line, piece.start, piece.text]).encode()).hexdigest()[:16]
    answers = facts_of(
        tables.catalog.shape(fact_name(tables.namespace, migrations.END_STATES, tables.job)), migrations.Answer
    )
    answer = next((answer.value for answer in answers if answer.key == key), None)
    return mark(migrations.ASK, piece.line, [name], json.dumps([kind, key])), answer


def asked(context: "Context", kind: str, name: Name) -> Any:
    """Add a question to the statement, and return the answer if there is one yet."""
    asking, answer = question(kind, name, context.statement.piece, context.tables)
    context.marks.append(asking)
    return answer


def applies(table: Table, context: "Context") -> bool:
    """Return whether the migration itself changes a permanent table. A routine's changes happen at another time."""
    return context.tables.migrates and table.contents is None


def created(table: Table, context: "Context", by_query: bool) -> None:
    """Mark the creation of a table or a view."""
    if applies(table, context):
        shape = context.tables.shape(table)
        words = {
            QUERY: by_query,
            migrations.COMPLETE: shape.complete,
            migrations.FOLLOWS: context.rules.views_follow_renames,
        }
        detail = " ".join(word for word, holds in words.items() if holds)
        action = migrations.VIEW if table.type == "view" else migrations.TABLE
        note(context, action, [table.name], detail, column_names(table, shape.columns))


def dropped(table: Table, context: "Context") -> None:
    """Drop a table and its child tables, and mark that, unless a later UNDROP restores it."""
    if table.contents is not None:  # such as a #table that nothing has created
        context.tables.temporary.pop(table.name, None)
        return
    needs(table, (), context)
    if context.rules.undrop and asked(context, migrations.UNDONE, table.name):
        return
    tables = [table, *(child.table for child in children_of(table, context))]
    for member in tables:
        context.tables.define(member, Definition(member.name, "remove", ()))
    note(context, migrations.DROP, [table.name for table in tables], cascade(context.statement.piece, context.rules))


def children_of(table: Table, context: "Context") -> list[ChildTable]:
    """Return the partitions and child tables that the statement also changes, at any depth."""
    if not applies(table, context) or not context.rules.inheritance or _ONLY.match(context.statement.piece.text):
        return []
    answer, tables = asked(context, migrations.CHILDREN, table.name) or (), context.tables
    return [
        ChildTable(table_spelled(child[0], child[1], tables), table_spelled(parent[0], parent[1], tables), declared)
        for child, parent, declared in answer
    ]


def table_spelled(keys: Sequence[str], parts: Sequence[str], tables: Tables) -> Table:
    """Return the table that an answer names."""
    name = Name(tables.namespace, tuple(keys))
    return tables.permanent.setdefault(name, Table(name, tuple(parts)))


def needs(table: Table, columns: Iterable[Column], context: "Context") -> None:
    """Mark that the statement needs a table, and report the columns that earlier migrations have removed from it."""
    if not applies(table, context) or context.in_block or _IF_EXISTS.search(context.statement.piece.text):
        return
    note(context, migrations.NEED, [table.name])
    shape = context.tables.shape(table)
    for column in columns if shape.migrated and shape.complete else ():
        if all(known.key != column.key for known in shape.columns):
            context.report(context.statement.tree, f'"{column.name}" is not a column of {table.label}.')


def cascade(piece: Piece, rules: Rules) -> str:
    """Return `CASCADE` if the statement also drops dependent views."""
    return migrations.CASCADE if rules.cascade_drops_views and _CASCADE.search(piece.text) else ""


def column_names(table: Table, columns: Iterable[Column]) -> list[Name]:
    return [table.name.child(column.key) for column in columns]


def binding(trigger: str, rows: dict[str, str], when: str) -> str:
    """Return the detail of a `BIND` event."""
    return json.dumps([trigger.lower(), rows, when])


def note_parents(table: Table, parts: Sequence[exp.Expr], context: "Context") -> None:
    """Mark the parents that a new table names among its columns and properties."""
    for part in parts if applies(table, context) else ():
        for parent in part.expressions if isinstance(part, exp.InheritsProperty) else ():
            declared = [context.rules.column(part.this).key for part in parts if isinstance(part, exp.ColumnDef)]
            note(context, migrations.INHERIT, [table.name, context.tables.find(parent).name], json.dumps(declared))


def note_membership(syntax: exp.Expr, context: "Context") -> None:
    """Mark the ATTACH, DETACH, INHERIT and NO INHERIT of an ALTER TABLE."""
    tables = context.tables
    if not (tables.migrates and context.rules.inheritance):
        return
    for match in (candidate for candidate in _MEMBERSHIP.finditer(context.statement.piece.text) if candidate["name"]):
        table, other = tables.find(syntax.this), tables.find(exp.to_table(match["name"], dialect=context.rules.parser))
        verb = (match["verb"] or "").lower()
        declared = [] if verb else [column.key for column in tables.shape(table).columns]
        action = migrations.DISINHERIT if match["no"] or verb == "detach" else migrations.INHERIT
        note(context, action, [other.name, table.name] if verb else [table.name, other.name], json.dumps(declared))

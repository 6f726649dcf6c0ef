"""Notes what a migration creates, drops and renames.

A mark is a process without edges. It keeps its place among the statements, and preprocessing restores its line like
any other's. `journals.py` takes the marks out again.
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
from provgraph.readers.sql.context import Context
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.tables import Table, Tables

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


class Heir(NamedTuple):
    table: Table
    parent: Table
    own: Sequence[str]  # the keys of the columns that it keeps when its parent drops them


def mark(action: str, line: int, names: Iterable[Name], detail: str = "", uses: Iterable[Name] = ()) -> Process:
    references = tuple(Reference(name, line) for name in uses)
    return Process(MARK + action, line, tuple(names), (ProcessStep("mark", detail, line),), references=references)


def note(context: "Context", action: str, names: Iterable[Name], detail: str = "", uses: Iterable[Name] = ()) -> None:
    context.marks.append(mark(action, context.statement.piece.line, names, detail, uses))


def with_messages(end: Process, messages: Iterable[str]) -> Process:
    return end._replace(steps=(*end.steps, *(ProcessStep("mark", message, end.line) for message in messages)))


def question(kind: str, name: Name, piece: Piece, tables: Tables) -> tuple[Process, Any]:
    """Return the mark that puts a question to the load, and the answer if there is one yet."""
    key = sha256(json.dumps([kind, name, piece.line, piece.start, piece.text]).encode()).hexdigest()[:16]
    answers = facts_of(
        tables.catalog.shape(fact_name(tables.namespace, migrations.FATES, tables.job)), migrations.Answer
    )
    answer = next((answer.value for answer in answers if answer.key == key), None)
    return mark(migrations.ASK, piece.line, [name], json.dumps([kind, key])), answer


def asked(context: "Context", kind: str, name: Name) -> Any:
    asking, answer = question(kind, name, context.statement.piece, context.tables)
    context.marks.append(asking)
    return answer


def applies(table: Table, context: "Context") -> bool:
    """Return whether a migration itself changes a lasting table. What a routine does happens at some other time."""
    return context.tables.migrates and table.contents is None


def created(table: Table, context: "Context", by_query: bool) -> None:
    if applies(table, context):
        shape = context.tables.shape(table)
        words = {
            QUERY: by_query,
            migrations.COMPLETE: shape.complete,
            migrations.FOLLOWS: context.rules.views_follow_renames,
        }
        detail = " ".join(word for word, holds in words.items() if holds)
        action = migrations.VIEW if table.type == "view" else migrations.TABLE
        note(context, action, [table.name], detail, children(table, shape.columns))


def dropped(table: Table, context: "Context") -> None:
    if table.contents is not None:  # such as a #table that nothing has created
        context.tables.temporary.pop(table.name, None)
        return
    needs(table, (), context)
    if context.rules.undrop and asked(context, migrations.UNDONE, table.name):
        return
    tables = [table, *(heir.table for heir in heirs_of(table, context))]
    for one in tables:
        context.tables.define(one, Definition(one.name, "remove", ()))
    note(context, migrations.DROP, [one.name for one in tables], cascade(context.statement.piece, context.rules))


def heirs_of(table: Table, context: "Context") -> list[Heir]:
    """Return the tables that the statement reaches through this one, at any depth."""
    if not applies(table, context) or not context.rules.inheritance or _ONLY.match(context.statement.piece.text):
        return []
    answer, tables = asked(context, migrations.HEIRS, table.name) or (), context.tables
    return [
        Heir(table_spelled(heir[0], heir[1], tables), table_spelled(parent[0], parent[1], tables), own)
        for heir, parent, own in answer
    ]


def table_spelled(keys: Sequence[str], parts: Sequence[str], tables: Tables) -> Table:
    """Return the table that an answer names."""
    name = Name(tables.namespace, tuple(keys))
    return tables.lasting.setdefault(name, Table(name, tuple(parts)))


def needs(table: Table, columns: Iterable[Column], context: "Context") -> None:
    """Report what a migration alters or drops although the migrations before it have removed it."""
    if not applies(table, context) or context.in_block or _IF_EXISTS.search(context.statement.piece.text):
        return
    note(context, migrations.NEED, [table.name])
    shape = context.tables.shape(table)
    for column in columns if shape.migrated and shape.complete else ():
        if all(own.key != column.key for own in shape.columns):
            context.report(context.statement.tree, f'"{column.name}" is not a column of {table.label}.')


def cascade(piece: Piece, rules: Rules) -> str:
    return migrations.CASCADE if rules.cascade_drops_views and _CASCADE.search(piece.text) else ""


def children(table: Table, columns: Iterable[Column]) -> list[Name]:
    return [table.name.child(column.key) for column in columns]


def binding(trigger: str, rows: dict[str, str], when: str) -> str:
    """Return the detail of a `BIND` event."""
    return json.dumps([trigger.lower(), rows, when])


def note_parents(table: Table, parts: Sequence[exp.Expr], context: "Context") -> None:
    """Mark the parents that a new table names among its columns and properties."""
    for part in parts if applies(table, context) else ():
        for parent in part.expressions if isinstance(part, exp.InheritsProperty) else ():
            own = [context.rules.column(one.this).key for one in parts if isinstance(one, exp.ColumnDef)]
            note(context, migrations.INHERIT, [table.name, context.tables.find(parent).name], json.dumps(own))


def note_membership(syntax: exp.Expr, context: "Context") -> None:
    """Mark the ATTACH, DETACH, INHERIT and NO INHERIT of an ALTER TABLE."""
    tables = context.tables
    if not (tables.migrates and context.rules.inheritance):
        return
    for found in (one for one in _MEMBERSHIP.finditer(context.statement.piece.text) if one["name"]):
        table, other = tables.find(syntax.this), tables.find(exp.to_table(found["name"], dialect=context.rules.parser))
        verb = (found["verb"] or "").lower()
        own = [] if verb else [column.key for column in tables.shape(table).columns]
        action = migrations.DISINHERIT if found["no"] or verb == "detach" else migrations.INHERIT
        note(context, action, [other.name, table.name] if verb else [table.name, other.name], json.dumps(own))

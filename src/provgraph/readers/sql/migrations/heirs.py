"""Marks PostgreSQL's partitions and inheriting tables, which share what a migration does to their parent."""

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sqlglot import exp

from provgraph.model import migrations
from provgraph.readers.sql.migrations import marks
from provgraph.readers.sql.tables import Table

if TYPE_CHECKING:
    from provgraph.readers.sql.script import Context

_NAME = r'(?:"[^"]+"|\w+)(?:\s*\.\s*(?:"[^"]+"|\w+))*'
_MEMBERSHIP = re.compile(
    rf"'[^']*'|--.*|\b(?:(?P<verb>attach|detach)\s+partition|(?P<no>no\s+)?inherit)\s+(?P<name>{_NAME})"
    r"(?=\s*(?:[,;]|--|\Z|(?:for|default|concurrently|finalize)\b))",
    re.IGNORECASE,
)


def note_parents(table: Table, parts: Sequence[exp.Expr], context: "Context") -> None:
    """Mark the parents that a new table names among its columns and properties."""
    for part in parts if marks.applies(table, context) else ():
        for parent in part.expressions if isinstance(part, exp.InheritsProperty) else ():
            own = [context.rules.column(one.this).key for one in parts if isinstance(one, exp.ColumnDef)]
            marks.note(context, migrations.INHERIT, [table.name, context.tables.find(parent).name], json.dumps(own))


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
        marks.note(context, action, [other.name, table.name] if verb else [table.name, other.name], json.dumps(own))

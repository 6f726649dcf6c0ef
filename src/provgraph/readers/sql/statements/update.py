"""Traces UPDATE and DELETE."""

from sqlglot import exp

from provgraph.readers.flow.nodes import Field, Node, Relation
from provgraph.readers.sql.parse.statement import SqlSyntaxError
from provgraph.readers.sql.query.context import Write
from provgraph.readers.sql.query.scopes import Scope
from provgraph.readers.sql.statements import returning, table_writes, targets
from provgraph.readers.sql.table_state import Table


def update(syntax: exp.Update, scope: Scope) -> Relation | None:
    """Trace an UPDATE, and return the rows that it returns, if any."""
    if not syntax.expressions or syntax.this is None:
        raise SqlSyntaxError("UPDATE has no SET.", 0)
    clause = syntax.args.get("from_")
    changed = targets.enter([syntax.this], [clause.this] if clause else [], scope)
    assigned = targets.assignments(syntax.expressions, changed, scope)
    deciders = targets.chosen_rows(syntax, changed, scope)
    writes: dict[Table, Write] = {}
    for table, (column, node) in assigned:
        writes.setdefault(table, Write(table)).fields.append(Field(column, Node([node], deciders)))
    for write in writes.values():
        if not deciders and not syntax.args.get("limit") and _replaces_whole_columns(syntax):
            table_writes.empty(write.table, scope.context, {field.column.key for field in write.fields})
        table_writes.store(write, scope.context)
    fields = [field for table, field in assigned if table is changed[0].table or changed[0].table is None]
    return returning.returned(syntax, changed[0], fields, [changed[0].relation.rows, *deciders], scope)


def _replaces_whole_columns(syntax: exp.Update) -> bool:
    return not syntax.meta.get("top") and all(
        isinstance(part, exp.EQ) and isinstance(part.this, exp.Column) and not part.this.table
        for part in syntax.expressions
    )


def delete(syntax: exp.Delete, scope: Scope) -> Relation | None:
    """Trace a DELETE, and return the rows that it returns, if any."""
    named = syntax.args.get("tables") or []
    if not named and not syntax.this:
        raise SqlSyntaxError("DELETE names no table.", 0)
    others = [part for part in (syntax.this if named else None, *(syntax.args.get("using") or ())) if part]
    if not named and scope.context.rules.multi_table_changes and others:  # `DELETE FROM a, b USING ...`
        named = [syntax.this, *(join.this for join in syntax.this.args.get("joins") or ())]
    changed = targets.enter(named or [syntax.this], others, scope)
    deciders = targets.chosen_rows(syntax, changed, scope)
    for target in changed:
        table = targets.table_of(target, scope)
        if not deciders and not syntax.args.get("limit") and not syntax.meta.get("top"):
            table_writes.empty(table, scope.context)
        table_writes.store(Write(table, rows=Node(control=deciders)), scope.context)
    return returning.returned(syntax, changed[0], [], [changed[0].relation.rows, *deciders], scope)

"""Traces COPY, LOAD DATA, UNLOAD and similar statements, which move rows between tables and files."""

from sqlglot import exp

from provgraph.readers.flow.nodes import Field, Node, Relation, blurred
from provgraph.readers.sql.query import expressions, select, sources
from provgraph.readers.sql.query.column_names import listed_columns
from provgraph.readers.sql.query.context import Context, Write
from provgraph.readers.sql.query.methods import as_column
from provgraph.readers.sql.query.scopes import CHANGES, Scope
from provgraph.readers.sql.statements import dml, table_writes
from provgraph.readers.sql.table_state import Table


def transfer(syntax: exp.Copy, scope: Scope) -> None:
    """Trace a statement that loads files into a table, or unloads a table or a query to files."""
    context = scope.context
    files = [context.tables.file(uri.name) for uri in syntax.args["files"]]
    listed = syntax.this.expressions if isinstance(syntax.this, exp.Schema) else []
    name = syntax.this.this if isinstance(syntax.this, exp.Schema) else syntax.this
    if syntax.args["kind"]:
        _load(syntax, name, listed, files, scope)
        return
    if listed:
        columns = [as_column([column]) for column in listed]
        name = exp.Select(expressions=columns, from_=exp.From(this=name.copy()))
    is_change = isinstance(name, CHANGES)
    relation = (dml.change(name, scope) or Relation([])) if is_change else select.query(name, scope)
    if isinstance(name, exp.Table):
        relation = table_writes.passed(relation, context, name, f"{syntax.text('format')} {context.text(name)}")
    for file in files or [context.tables.result(context.routine)]:
        table_writes.create(file, relation, context, syntax, replace=file.type != "file")


def _load(syntax: exp.Copy, name: exp.Expr, listed: list[exp.Expr], files: list[Table], scope: Scope) -> None:
    context = scope.context
    sources.add(name, scope)
    table = sources.table_named(name, context)
    for column, use in zip(listed_columns(listed, scope), listed, strict=True):
        table_writes.target_column(table, column, context, use)
    for file in files:
        copy_whole(file, table, name, f"{syntax.text('format')} FROM '{file.label}'", context)
    fields = []
    for assignment in syntax.args.get("params") or ():  # LOAD DATA ... SET
        (column,) = listed_columns([assignment.this], scope)
        value = expressions.evaluate(assignment.expression, scope, context.origin("expression", assignment.expression))
        if known := table_writes.target_column(table, column, context, assignment):
            fields.append(Field(known, value))
    table_writes.store(Write(table, fields), context, Node())


def copy_whole(source: Table, target: Table, syntax: exp.Expr, text: str, context: Context) -> None:
    """Copy all of a dataset into another. A file's columns have no names, so the edge is between the datasets."""
    relation = context.tables.relation(source)
    value = Node(
        [blurred(item.node for item in relation.items)], origin=context.origin("expression", syntax, text=text)
    )
    table_writes.store(Write(target, rows=relation.rows, unplaced=[value]), context, relation.counted)

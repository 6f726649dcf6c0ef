"""CREATE, ALTER and DROP of tables and views."""

from collections.abc import Sequence

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from provgraph.model.errors import InputError
from provgraph.model.names import Column
from provgraph.model.revisions import Definition
from provgraph.model.shapes import UNKNOWN
from provgraph.readers.sql import ctes, expressions, queries, sources, writing
from provgraph.readers.sql.flow import Field, Gap, Item, Node, Origin, Relation
from provgraph.readers.sql.parsing import SqlSyntaxError
from provgraph.readers.sql.scopes import Range, Scope
from provgraph.readers.sql.script import Write
from provgraph.readers.sql.tables import Table


def create(syntax: exp.Create, scope: Scope) -> None:
    context = scope.context
    name = syntax.this.this if isinstance(syntax.this, exp.Schema) else syntax.this
    listed = syntax.this.expressions if isinstance(syntax.this, exp.Schema) else []
    properties = syntax.args["properties"].expressions if syntax.args.get("properties") else []
    temporary = any(isinstance(part, exp.TemporaryProperty | exp.VolatileProperty) for part in properties)
    ctes.bind(syntax, scope)
    body = syntax.expression or (syntax.args["clone"].this if syntax.args.get("clone") else None)
    if body is None and (syntax.kind == "VIEW" or context.statement.tokens[-1].token_type == TokenType.ALIAS):
        raise SqlSyntaxError(f"CREATE {syntax.kind} has no query.", 0)
    relation = queries.query(body, scope.beside(name.name if temporary or context.doomed else "")) if body else None
    table = context.tables.place(name, temporary, context.doomed)
    table.type = "view" if syntax.kind == "VIEW" else "table"
    if relation is None:
        _create_empty(table, [*listed, *properties], scope)
        return
    names = [part for part in listed if isinstance(part, exp.Identifier | exp.ColumnDef)]
    if names and context.rules.family == "mysql" and syntax.kind == "TABLE":  # matched by name there
        own = [Field(column, Node()) for column in map(_column, names, [scope] * len(names))]
        relation = relation.with_items([*(f for f in own if not relation.named(f.column.key)), *relation.items])
    elif names:
        relation = sources.with_names(relation, [_column(part, scope) for part in names], syntax.this, scope)
    writing.create(table, relation, context, body.find(exp.Star) or body if body and relation.gaps else syntax)


def _column(syntax: exp.Expr, scope: Scope) -> Column:
    (column,) = sources.column_names([syntax], scope)
    kind = syntax.args.get("kind")
    return column._replace(type=kind.sql(scope.context.rules.parser, comments=False)) if kind else column


def _create_empty(table: Table, parts: Sequence[exp.Expr], scope: Scope) -> None:
    context = scope.context
    columns: dict[str, Column] = {}
    complete = True
    parents = [
        parent
        for part in parts
        if isinstance(part, exp.InheritsProperty | exp.PartitionedOfProperty)
        for parent in part.expressions or [part.find(exp.Table)]
    ]
    partitions = [
        column
        for part in parts
        if isinstance(part, exp.PartitionedByProperty)
        for column in part.this.expressions
        if isinstance(column, exp.ColumnDef)
    ]
    for part in (*parents, *parts, *partitions):
        if isinstance(part, exp.ColumnDef | exp.Identifier):
            column = _column(part, scope)
            columns.setdefault(column.key, column)
        elif isinstance(part, exp.LikeProperty | exp.Table):
            model = context.tables.find(part.this if isinstance(part, exp.LikeProperty) else part)
            shape = context.tables.shape(model)
            columns |= {column.key: column for column in shape.columns}
            if not shape.complete:
                complete = False
                context.report(part, f"the columns of {model.label} are not known. Load its DDL.")
    complete = complete and bool(columns)
    if table.contents is not None:
        items: list[Item] = [Field(column, Node()) for column in columns.values()]
        table.contents = Relation(items if complete else [*items, Gap(table.label, Node(), lambda _: Node())])
    context.tables.define(table, Definition(table.name, "create", tuple(columns.values()), complete))
    _computed_columns(table, parts, scope)
    for parent in parents:
        _inherit(context.tables.find(parent), table, parent, scope)


def _inherit(parent: Table, child: Table, syntax: exp.Expr, scope: Scope) -> None:
    """Reading a parent reads the rows of its partitions and heirs."""
    context = scope.context
    shared, relation = context.tables.relation(parent), context.tables.relation(child)
    origin = context.origin("expression", syntax, text=f"{child.label} is part of {parent.label}")
    fields = [
        Field(item.column, Node([item.node], origin=origin))
        for item in relation.items
        if isinstance(item, Field) and shared.named(item.column.key)
    ]
    writing.store(Write(parent, fields, unplaced=[gap.node for gap in relation.gaps]), context)


def _computed_columns(table: Table, parts: Sequence[exp.Expr], scope: Scope) -> None:
    context = scope.context
    own = scope.inner()
    own.ranges = [Range(table.name.dataset, table.label, context.tables.relation(table))]
    fields = []
    for part in parts:
        for constraint in part.constraints if isinstance(part, exp.ColumnDef) else ():
            kind = constraint.args.get("kind") or constraint
            formula = kind.this if isinstance(kind, exp.ComputedColumnConstraint) else None
            if isinstance(kind, exp.GeneratedAsIdentityColumnConstraint):
                formula = kind.expression
            if formula is not None:
                column = _column(part, scope)
                origin = Origin("expression", formula, context.statement, name=column.name)
                fields.append(Field(column, expressions.evaluate(formula, own, origin)))
    if fields:
        writing.store(Write(table, fields), context)


def alter(syntax: exp.Alter, scope: Scope) -> None:
    context = scope.context
    table = context.tables.find(syntax.this)
    for action in syntax.args.get("actions") or ():
        if isinstance(action, exp.AlterRename):
            _rename(table, syntax.this, action.this, scope)
        elif isinstance(action, exp.Query):
            table.type = "view"
            writing.create(table, queries.query(action, scope.beside("")), context, action)
        elif isinstance(action, exp.ColumnDef | exp.Schema):
            added = [part for part in (action.expressions or [action]) if isinstance(part, exp.ColumnDef)]
            _change(table, "add", [_column(part, scope) for part in added], scope)
            _computed_columns(table, added, scope)
        elif isinstance(action, exp.Drop) and action.args.get("kind") == "COLUMN":
            _change(table, "drop", sources.column_names(action.args["tables"], scope), scope)
        elif isinstance(action, exp.RenameColumn):
            _rename_column(table, action, scope)
        elif isinstance(action, exp.SwapTable | exp.Command) or action.args.get("rename_from"):
            raise InputError(f"ALTER TABLE ... {context.text(action)[:60]} is not traced.", 0)


def _change(table: Table, action: str, columns: Sequence[Column], scope: Scope) -> None:
    scope.context.tables.define(table, Definition(table.name, action, tuple(columns)))
    if table.contents is not None:
        keys = {column.key for column in columns[: 1 if action == "rename" else None]}
        items = [item for item in table.contents.items if isinstance(item, Gap) or item.column.key not in keys]
        if action == "rename":
            items = [
                Field(columns[1], item.node) if isinstance(item, Field) and item.column.key in keys else item
                for item in table.contents.items
            ]
        added = [Field(column, Node()) for column in columns if action == "add"]
        table.contents = table.contents.with_items([*items, *added])


def _rename_column(table: Table, action: exp.RenameColumn, scope: Scope) -> None:
    """An edge from the old name to the new keeps what was written before joined to what is read after."""
    old, new = sources.column_names([action.this, action.args["to"]], scope)
    _change(table, "rename", [old, new], scope)
    if table.contents is None:
        value = Node([table.column(old)], origin=scope.context.origin("expression", action))
        scope.context.writes.append(Write(table, [Field(new, value)]))


def _rename(table: Table, old_name: exp.Table, new_name: exp.Table, scope: Scope) -> None:
    context = scope.context
    if not new_name.db and context.rules.family not in ("mysql", "snowflake"):  # it stays in its schema
        new_name = exp.Table(
            this=new_name.this.copy(), **{k: v.copy() for k in ("db", "catalog") if (v := old_name.args.get(k))}
        )
    relation = context.tables.relation(table)
    origin = context.origin("expression", old_name, text=f"{table.label} RENAME TO {new_name.name}")._replace(
        computes=False
    )
    items = [Field(i.column, Node([i.node], origin=origin)) if isinstance(i, Field) else i for i in relation.items]
    context.tables.drop(old_name)
    renamed = context.tables.place(new_name, temporary=False, doomed=context.doomed)
    renamed.type = "view" if table.type == "view" else "table"
    # A table that is swapped into place keeps the definition that it has elsewhere, if its own is not known.
    known = not relation.gaps or renamed.contents is not None or context.tables.shape(renamed) == UNKNOWN
    writing.create(renamed, relation.with_items(items), context, old_name, replace=known)


def drop(syntax: exp.Drop, scope: Scope) -> None:
    for name in syntax.args.get("tables") or ():
        scope.context.tables.drop(name)

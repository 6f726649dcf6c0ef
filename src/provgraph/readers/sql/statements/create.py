"""Traces CREATE TABLE, CREATE VIEW and CREATE SYNONYM."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from itertools import takewhile

from sqlglot import exp

from provgraph.model.lineage import Definition
from provgraph.model.names import Column
from provgraph.model.schemas import UNKNOWN
from provgraph.readers.flow.nodes import Field, Item, Node, Relation, assumed, empty_gap
from provgraph.readers.sql.parse.columns import DEFAULT
from provgraph.readers.sql.query import ctes, expressions, files, select, sources, temp_views
from provgraph.readers.sql.query.column_names import with_names
from provgraph.readers.sql.query.context import Context, Write
from provgraph.readers.sql.query.origins import origin_of
from provgraph.readers.sql.query.scopes import Range, Scope, ScopeContext
from provgraph.readers.sql.statements import copy, marks, table_writes
from provgraph.readers.sql.statements.updatable_views import note_base
from provgraph.readers.sql.table_state import Table

_MORE_COLUMNS = "pg_more_columns"  # replaces a variable that holds definitions of columns


def create(syntax: exp.Create, scope: Scope) -> None:
    """Define a table, a view or a stream, and fill it from its query or its storage."""
    context = scope.context
    name = syntax.this.this if isinstance(syntax.this, exp.Schema) else syntax.this
    listed = syntax.this.expressions if isinstance(syntax.this, exp.Schema) else []
    properties = syntax.args["properties"].expressions if syntax.args.get("properties") else []
    temporary = any(isinstance(part, exp.TemporaryProperty) for part in properties)
    body = syntax.expression
    shared = any(isinstance(part, exp.GlobalProperty) for part in properties)
    temporary = temporary or (shared and body is not None)
    tables = context.tables
    if temporary and syntax.args.get("exists") and tables.find_temporary(name):
        return
    if_missing = tables.migrates and not temporary and bool(syntax.args.get("exists"))
    if if_missing and tables.shape(tables.place(name, temporary=False, dropped_later=False)).migrated:
        return
    ctes.bind(syntax, scope)
    label = name.name if temporary or (context.dropped_later and not tables.migrates) else ""
    relation = _selected(syntax, name, listed, scope.beside(label)) if body else None
    table = tables.place(name, temporary, context.dropped_later)
    table.global_temporary = shared
    table.type = "table" if syntax.kind == "TABLE" else "view"
    if relation is None:
        _create_empty(table, [*listed, *properties], scope)
    else:
        inputs = temp_views.inputs_of(body, context) if table.type == "view" and table.contents is not None else []
        table_writes.create(table, relation, context, (relation.gaps and body.find(exp.Star)) or syntax)
        if syntax.kind == "VIEW" and table.contents is None:
            note_base(table, body, relation, context)
        if table.name in inputs:
            temp_views.freeze_readers(table.name, tables)
        elif inputs:
            temp_views.follow(table, body, partial(_selected, syntax, name, listed), scope.beside(label))
    marks.created(table, context, relation is not None)
    marks.note_parents(table, [*listed, *properties], context)
    filled = relation is not None or id(name) in context.tables.filled
    places = [part.name for part in properties if isinstance(part, exp.LocationProperty)]
    if places and temporary and not filled:  # it only gives the files a name, and their columns
        columns = [column_defined(part, scope) for part in listed if isinstance(part, exp.ColumnDef)]
        table.contents = files.rows_of([tables.file(uri) for uri in places], columns, context)
        return
    if temporary and relation is None and table.type == "view":
        table.warning = (
            f"what the data source of {table.label} reads is not known, so lineage does not pass through it."
        )
    for part in properties:
        apply_storage(table, part, scope, filled)


def _selected(syntax: exp.Create, name: exp.Expr, listed: Sequence[exp.Expr], scope: Scope) -> Relation:
    """Return the result of the query after AS, under the names of the new table's columns."""
    context, tables, body = scope.context, scope.context.tables, syntax.expression
    with (
        tables.within("view", tables.full_name(name)) if syntax.kind == "VIEW" else nullcontext(),
        tables.at_the_end() if _expands_late(syntax, context) else nullcontext(),
    ):
        relation = select.query(body, scope)
    if isinstance(body, exp.Table):
        relation = table_writes.passed(relation, context, body, f"a copy of {context.text(body)}")
    if syntax.meta.get("no_data"):
        relation = select.emptied(relation)
    names = [column_defined(part, scope) for part in listed if isinstance(part, exp.ColumnDef)]
    given = list(takewhile(lambda column: column.name.lower() != _MORE_COLUMNS, names))
    if len(given) < len(names):
        context.report(syntax.this, "a variable lists the columns, so they are assumed to have the query's names.")
        rest = (
            Field(item.column, assumed([item.node])) if isinstance(item, Field) else item
            for item in relation.items[len(given) :]
        )
        relation, names = relation.with_items([*relation.items[: len(given)], *rest]), given
    by_name = context.rules.table_columns_by_name if syntax.kind == "TABLE" else context.rules.view_columns_by_name
    if names and by_name:
        unfilled = [Field(column, Node()) for column in names if not relation.named(column.key)]
        relation = relation.with_items([*unfilled, *relation.items])
    elif names:
        relation = with_names(relation, names, syntax.this, scope)
    fields = [item.column for item in relation.items if isinstance(item, Field)]
    twice = next((column for column in fields if len(relation.named(column.key)) > 1), None)
    if twice and context.rules.unique_result_columns:
        label = ".".join(part.name for part in tables.parts_of(name))
        context.report(body, f'{label} would have two columns named "{twice.name}". Give one an alias.')
    return relation


def _expands_late(syntax: exp.Create, context: Context) -> bool:
    """Return whether a migration's view has a `*` that its database expands each time that the view is read."""
    rules, body = context.rules, syntax.expression
    if not (context.tables.migrates and syntax.kind == "VIEW" and body.is_star and rules.views_expand_star_late):
        return False
    return not rules.renames_rewrite_views or all(column.is_star for column in body.find_all(exp.Column))


def synonym(syntax: exp.Create, context: Context) -> None:
    tables = context.tables
    table = tables.place(syntax.this, temporary=False, dropped_later=False)
    tables.define(table, Definition(table.name, "synonym", tuple(tables.full_name(syntax.expression))))


def column_defined(syntax: exp.Expr, scope: Scope) -> Column:
    """Return the column that a definition declares, with its type."""
    return scope.context.rules.column(syntax.this)._replace(type=syntax.text("kind"))


def _create_empty(table: Table, parts: Sequence[exp.Expr], scope: Scope) -> None:
    context = scope.context
    columns: dict[str, Column] = {}
    complete = True
    parents = [parent for part in parts if isinstance(part, exp.InheritsProperty) for parent in part.expressions]
    for part in (*parents, *parts):
        if isinstance(part, exp.ColumnDef):
            column = column_defined(part, scope)
            if column.name.lower() == _MORE_COLUMNS:
                complete = False
            else:
                columns.setdefault(column.key, column)
        elif isinstance(part, exp.LikeProperty | exp.Table):
            model = sources.table_named(part.this if isinstance(part, exp.LikeProperty) else part, context)
            known = context.tables.relation(model)
            columns |= {item.column.key: item.column for item in known.items if isinstance(item, Field)}
            if known.gaps:
                complete = False
                context.report(part, f"the columns of {model.label} are not known. Load its DDL.")
    complete = complete and bool(columns)
    if table.contents is not None:
        items: list[Item] = [Field(column, Node()) for column in columns.values()]
        table.contents = Relation(items if complete else [*items, empty_gap(table.label)])
    context.tables.define(table, Definition(table.name, "create", tuple(columns.values()), complete))
    compute_columns(table, parts, scope)
    for parent in parents:  # reading a parent reads the rows of its partitions and child tables
        whole = context.tables.find(parent)
        move_rows(table, whole, parent, f"{table.label} is part of {whole.label}", context)


def move_rows(source: Table, target: Table, syntax: exp.Expr, text: str, context: Context) -> None:
    """Write the source's rows to the target, in the columns that both have."""
    relation = table_writes.passed(context.tables.relation(source), context, syntax, text)
    target_relation = context.tables.relation(target)
    items = [
        item
        for item in relation.items
        if not isinstance(item, Field) or target_relation.gaps or target_relation.named(item.column.key)
    ]
    write = table_writes.by_name(target, items, context, syntax)
    write.rows = relation.rows
    table_writes.store(write, context, relation.counted)


def _mirror(remote: Table, table: Table, syntax: exp.Expr, context: Context) -> None:
    """Fill a foreign table from the columns of the same names in the remote table."""
    text, local = f"{table.label} stands for {remote.label}", context.tables.relation(table)
    if remote is table:
        return
    if local.gaps or not context.tables.relation(remote).gaps:
        move_rows(remote, table, syntax, text, context)
        return
    origin = context.origin("expression", syntax, text=text)._replace(computes=False)
    columns = (item.column for item in local.items if isinstance(item, Field))
    table_writes.store(
        Write(table, [Field(column, Node([remote.column(column)], origin=origin)) for column in columns]), context
    )


def compute_columns(table: Table, parts: Sequence[exp.Expr], scope: Scope) -> None:
    """Trace the generated columns of a table, and the defaults that read its other columns."""
    fields = []
    for part in parts:
        if (default := part.meta.get(DEFAULT)) and table.contents is None and _names_own_columns(default, table, scope):
            column = column_defined(part, scope)
            fields.append(Field(column, value_in_row(table, default, column, scope.context)))
        for formula in part.args.get("constraints") or ():
            column = column_defined(part, scope)
            value = partial(value_in_row, table, formula.this, column, scope.context)
            fields.append(Field(column, value()))
            if table.contents is not None:  # its rows are still to come
                table.formulas[column.key] = value
    if fields:
        table_writes.store(Write(table, fields), scope.context)


def _names_own_columns(value: exp.Expr, table: Table, scope: Scope) -> bool:
    """Return whether a default names only the table's columns. Other names are sequences or built-in values."""
    relation, rules = scope.context.tables.relation(table), scope.context.rules
    return all(not use.table and relation.named(rules.column(use.this).key) for use in value.find_all(exp.Column))


def value_in_row(table: Table, formula: exp.Expr, column: Column, context: ScopeContext) -> Node:
    """Return the value of an expression over the table's own columns."""
    row = Scope(context, ranges=[Range(table.name.dataset, table.label, context.tables.relation(table))])
    return expressions.evaluate(formula, row, origin_of("expression", formula, context.statement, name=column.name))


def apply_storage(table: Table, clause: exp.Expr, scope: Scope, filled: bool = False) -> None:
    """Trace a clause that ties a table to files or to another table.

    `filled` says that this script writes the table, so that its files are a result and not a source.
    """
    context, tables = scope.context, scope.context.tables
    if isinstance(clause, exp.LocationProperty):
        file = tables.file(clause.name)
        copy.copy_whole(*((table, file) if filled else (file, table)), clause, f"LOCATION '{file.label}'", context)
    elif isinstance(clause, exp.RemoteWithConnectionModelProperty):
        remote = sources.table_named(clause.this, context)
        _mirror(remote, table, clause, context)
    elif isinstance(clause, exp.ToTableProperty):
        target = sources.table_named(clause.this, context)
        move_rows(table, target, clause, f"{table.label} TO {target.label}", context)
    elif isinstance(clause, exp.WithSystemVersioningProperty) and table.contents is None:
        parts = tables.full_name(clause.this)
        tables.define(table, Definition(table.name, "history", tuple(parts)))
        history, shape = tables.named(parts, clause.this), tables.shape(table)
        if tables.shape(history) == UNKNOWN and shape.complete:  # the database creates it
            history.type = "table"
            tables.define(history, Definition(history.name, "create", shape.columns))
        move_rows(table, history, clause, f"{history.label} is the history of {table.label}", context)

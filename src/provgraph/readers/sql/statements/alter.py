"""Traces ALTER TABLE: added, dropped and renamed columns, and renamed or swapped tables."""

from collections.abc import Sequence

from sqlglot import exp

from provgraph.model import migrations
from provgraph.model.lineage import Definition
from provgraph.model.names import Column
from provgraph.model.schemas import GENERATED, PARTITION, UNKNOWN, Shape, altered
from provgraph.readers.flow.nodes import UNPLACED, Field, Node, Relation
from provgraph.readers.sql.query import sources
from provgraph.readers.sql.query.column_names import listed_columns
from provgraph.readers.sql.query.context import Context, Write
from provgraph.readers.sql.query.scopes import Scope
from provgraph.readers.sql.statements import create, marks, table_writes
from provgraph.readers.sql.table_state import Table

_EVENTS = {"add": migrations.ADD, "drop": migrations.DROP, "rename": migrations.RENAME}


def alter(syntax: exp.Expr, scope: Scope) -> None:
    """Apply each action of an ALTER TABLE or ALTER VIEW."""
    context = scope.context
    marks.note_membership(syntax, context)
    for action in syntax.args.get("actions") or ():
        table = sources.table_named(syntax.this, context)
        if (other_reading := action.meta.get("or_column")) and _renames_known_column(other_reading, context):
            alter(other_reading, scope)
        elif isinstance(action, exp.AlterRename):
            _rename(table, syntax.this, action.this, context)
        elif isinstance(action, exp.SwapTable):
            _swap(table, sources.table_named(action.this, context), action, context)
        elif isinstance(action, exp.Copy):  # a partition moves to another table
            other = sources.table_named(action.this, context)
            source, target = (other, table) if action.args["kind"] else (table, other)
            _move_partition(source, target, action, context)
        elif isinstance(action, exp.Property):
            create.apply_storage(table, action, scope)
        else:
            _alter_columns(table, action, scope)


def _renames_known_column(syntax: exp.Expr, context: Context) -> bool:
    old = context.rules.column(syntax.args["actions"][0].this)
    return bool(context.tables.relation(context.tables.find(syntax.this)).named(old.key))


def _move_partition(source: Table, target: Table, syntax: exp.Expr, context: Context) -> None:
    """Move a partition's rows to another table: by position in Oracle, and otherwise by name."""
    text, relation = f"{source.label} becomes part of {target.label}", context.tables.relation(source)
    if not context.rules.exchange_by_position or relation.gaps or context.tables.relation(target).gaps:
        create.move_rows(source, target, syntax, text, context)
        return
    write = table_writes.placed(
        target, None, table_writes.passed(relation, context, syntax, text).items, context, syntax
    )
    write.rows = relation.rows
    table_writes.store(write, context, relation.counted)


def _alter_columns(table: Table, action: exp.Expr, scope: Scope) -> None:
    context = scope.context
    if isinstance(action, exp.Drop):
        _change(table, "drop", listed_columns(action.args["tables"], scope), context)
    elif isinstance(action, exp.Schema):
        columns = [create.column_defined(part, scope) for part in action.expressions]
        gone = [old for old in context.tables.shape(table).columns if not old.type.endswith(PARTITION)]
        _change(table, "drop", gone, context)
        _change(table, "add", columns, context)
    elif isinstance(action, exp.RenameColumn):
        old, new = listed_columns([action.this, action.args["to"]], scope)
        if old.key != new.key:
            _rename_column(table, old, new, action, context)
    elif isinstance(action, exp.AlterColumn):
        (column,) = listed_columns([action.this], scope)
        value = create.value_in_row(table, action.args["using"], column, context)
        if [node.source for node in (*value.data, *value.control)] != [table.name.child(column.key)]:
            table_writes.store(Write(table, [Field(column, value)]), context)
    elif isinstance(action, exp.ColumnDef | exp.ModifyColumn):
        definition = action.this if isinstance(action, exp.ModifyColumn) else action
        column = create.column_defined(definition, scope)
        if definition is action:
            _change(table, "add", [column], context)
        elif column.type.removesuffix(GENERATED):
            _change(table, "retype", [column], context)
        if position := definition.args.get("position"):
            after = listed_columns([position.this] if position.this else [], scope)
            _change(table, "move", [column, *after], context)
        create.compute_columns(table, [definition], scope)


def _change(table: Table, action: str, columns: Sequence[Column], context: Context) -> None:
    """Apply a change of columns to a table, and in a migration to its partitions and child tables."""
    marks.needs(table, {"add": (), "rename": columns[:1]}.get(action, columns), context)
    _change_one(table, action, columns, context)
    for child, parent, declared in marks.children_of(table, context):
        _change_one(
            child, action, [column for column in columns if action != "drop" or column.key not in declared], context
        )
        if action == "add":
            origin = context.origin(
                "expression", context.statement.tree, text=f"{child.label} is part of {parent.label}"
            )
            fields = [
                Field(column, Node([child.column(column)], origin=origin._replace(computes=False)))
                for column in columns
            ]
            context.writes.append(Write(parent, fields))


def _change_one(table: Table, action: str, columns: Sequence[Column], context: Context) -> None:
    change = Definition(table.name, action, tuple(columns))
    context.tables.define(table, change)
    if columns and marks.applies(table, context) and action in _EVENTS:
        cascade = marks.cascade(context.statement.piece, context.rules) if action == "drop" else ""
        marks.note(context, _EVENTS[action], marks.column_names(table, columns), cascade)
    if (before := table.contents) is not None:
        fields = [item for item in before.items if isinstance(item, Field)]
        values = {item.column.key: item.node for item in fields}
        if action == "rename" and columns[0].key in values:
            values[columns[1].key] = values[columns[0].key]
        after = altered(Shape(tuple(item.column for item in fields)), change).columns
        holders = [gap for gap in before.gaps if action == "rename" and gap.may_hold(columns[0].key)]
        if len(holders) == 1 and columns[0].key not in values:
            after, values[columns[1].key] = (*after, columns[1]), holders[0].resolve(columns[0])
        gaps = [gap.hiding(column.key for column in columns if action not in ("move", "retype")) for gap in before.gaps]
        known = [Field(column, values.get(column.key) or Node()) for column in after]
        table.contents = before.with_items([*gaps, *known, UNPLACED] if gaps else known)


def _rename_column(table: Table, old: Column, new: Column, syntax: exp.Expr, context: Context) -> None:
    """Rename a column. Outside migrations, an edge from the old name to the new joins earlier writes to later reads."""
    if table.contents is None:
        table.column(old)
        context.tables.state_columns([table.name.child(old.key)])
    if table.contents is None and not marks.applies(table, context):
        origin = context.origin("expression", syntax, text=f"RENAME COLUMN {old.name} TO {new.name}")
        context.writes.append(Write(table, [Field(new, Node([table.column(old)], origin=origin))]))
    _change(table, "rename", [old, new], context)
    if base := context.tables.shape(table).base:
        context.tables.define_base(table, base)


def _rename(table: Table, old_name: exp.Expr, new_name: exp.Expr, context: Context) -> None:
    tables = context.tables
    if marks.applies(table, context):
        rename_permanently(table, tables.place(new_name, temporary=False, dropped_later=False), context)
        return
    relation = table_writes.passed(
        tables.relation(table), context, old_name, f"{table.label} RENAME TO {new_name.name}"
    )
    tables.drop(old_name)
    renamed = tables.place(new_name, table.declared_temporary, dropped_later=False)
    renamed.type = "view" if table.type == "view" else "table"
    _put(renamed, relation, old_name, context)


def rename_permanently(table: Table, renamed: Table, context: Context) -> None:
    """Rename a table in a migration, so that the old name no longer exists."""
    tables = context.tables
    shape, gaps = tables.shape(table), tables.relation(table).gaps
    marks.needs(table, (), context)
    if renamed is table or (shape == UNKNOWN and tables.shape(renamed).migrated):  # done before, as IF EXISTS allows
        return
    renamed.type = table.type
    if gaps:
        tables.evidence.state_star(renamed.name, gaps, creates=True)
    tables.define(table, Definition(table.name, "remove", ()))
    tables.define(renamed, Definition(renamed.name, "create", shape.columns, shape.complete))
    tables.define_base(renamed, shape.base)
    marks.note(context, migrations.RENAME, [table.name, renamed.name])


def _swap(left: Table, right: Table, syntax: exp.Expr, context: Context) -> None:
    if marks.applies(left, context) and marks.applies(right, context):
        for table, shape in ((left, context.tables.shape(right)), (right, context.tables.shape(left))):
            context.tables.define(table, Definition(table.name, "create", shape.columns, shape.complete))
        marks.note(context, migrations.SWAP, [left.name, right.name])
        return
    text = f"{left.label} SWAP WITH {right.label}"
    first, second = (
        table_writes.passed(context.tables.relation(table), context, syntax, text) for table in (left, right)
    )
    _put(left, second, syntax, context)
    _put(right, first, syntax, context)


def _put(table: Table, relation: Relation, syntax: exp.Expr, context: Context) -> None:
    """Move rows into place under a table's name.

    If their columns are not known, the table keeps its other definition.
    """
    known = not relation.gaps or table.contents is not None or context.tables.shape(table) == UNKNOWN
    table_writes.create(table, relation, context, syntax, replace=known)

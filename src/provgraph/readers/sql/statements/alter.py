"""ALTER TABLE: columns that come, go and change names, and tables that are renamed or swapped."""

from collections.abc import Sequence

from sqlglot import exp

from provgraph.model import migrations
from provgraph.model.lineage import Definition
from provgraph.model.names import Column
from provgraph.model.schemas import GENERATED, PARTITION, UNKNOWN, Shape, altered
from provgraph.readers.flow.nodes import UNPLACED, Field, Node, Relation
from provgraph.readers.sql.context import Context, Write
from provgraph.readers.sql.query import sources
from provgraph.readers.sql.query.column_names import listed_columns
from provgraph.readers.sql.query.scopes import Scope
from provgraph.readers.sql.statements import create, marks, writing
from provgraph.readers.sql.tables import Table

_EVENTS = {"add": migrations.ADD, "drop": migrations.DROP, "rename": migrations.RENAME}


def alter(syntax: exp.Expr, scope: Scope) -> None:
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
        elif isinstance(action, exp.Copy):  # a partition changes hands
            other = sources.table_named(action.this, context)
            source, target = (other, table) if action.args["kind"] else (table, other)
            _hand_over(source, target, action, context)
        elif isinstance(action, exp.Property):
            create.apply_storage(table, action, scope)
        else:
            _alter_columns(table, action, scope)


def _renames_known_column(syntax: exp.Expr, context: Context) -> bool:
    old = context.rules.column(syntax.args["actions"][0].this)
    return bool(context.tables.relation(context.tables.find(syntax.this)).named(old.key))


def _hand_over(source: Table, target: Table, syntax: exp.Expr, context: Context) -> None:
    """Oracle exchanges columns by position, whatever their names."""
    text, relation = f"{source.label} becomes part of {target.label}", context.tables.relation(source)
    if not context.rules.exchange_by_position or relation.gaps or context.tables.relation(target).gaps:
        create.move_rows(source, target, syntax, text, context)
        return
    write = writing.placed(target, None, writing.passed(relation, context, syntax, text).items, context, syntax)
    write.rows = relation.rows
    writing.store(write, context, relation.counted)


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
            writing.store(Write(table, [Field(column, value)]), context)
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
    marks.needs(table, {"add": (), "rename": columns[:1]}.get(action, columns), context)
    _change_one(table, action, columns, context)
    for heir, parent, own in marks.heirs_of(table, context):
        _change_one(heir, action, [one for one in columns if action != "drop" or one.key not in own], context)
        if action == "add":
            origin = context.origin(
                "expression", context.statement.tree, text=f"{heir.label} is part of {parent.label}"
            )
            fields = [Field(one, Node([heir.column(one)], origin=origin._replace(computes=False))) for one in columns]
            context.writes.append(Write(parent, fields))


def _change_one(table: Table, action: str, columns: Sequence[Column], context: Context) -> None:
    change = Definition(table.name, action, tuple(columns))
    context.tables.define(table, change)
    if columns and marks.applies(table, context) and action in _EVENTS:
        cascade = marks.cascade(context.statement.piece, context.rules) if action == "drop" else ""
        marks.note(context, _EVENTS[action], marks.children(table, columns), cascade)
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
        known = [Field(one, values.get(one.key) or Node()) for one in after]
        table.contents = before.with_items([*gaps, *known, UNPLACED] if gaps else known)


def _rename_column(table: Table, old: Column, new: Column, syntax: exp.Expr, context: Context) -> None:
    """Outside migrations, an edge from the old name to the new joins what was written before to what is read after."""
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
        rename_for_good(table, tables.place(new_name, temporary=False, doomed=False), context)
        return
    relation = writing.passed(tables.relation(table), context, old_name, f"{table.label} RENAME TO {new_name.name}")
    tables.drop(old_name)
    renamed = tables.place(new_name, table.by_nature_temporary, doomed=False)
    renamed.type = "view" if table.type == "view" else "table"
    _put(renamed, relation, old_name, context)


def rename_for_good(table: Table, renamed: Table, context: Context) -> None:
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


def _swap(one: Table, other: Table, syntax: exp.Expr, context: Context) -> None:
    if marks.applies(one, context) and marks.applies(other, context):
        for table, shape in ((one, context.tables.shape(other)), (other, context.tables.shape(one))):
            context.tables.define(table, Definition(table.name, "create", shape.columns, shape.complete))
        marks.note(context, migrations.SWAP, [one.name, other.name])
        return
    text = f"{one.label} SWAP WITH {other.label}"
    first, second = (writing.passed(context.tables.relation(table), context, syntax, text) for table in (one, other))
    _put(one, second, syntax, context)
    _put(other, first, syntax, context)


def _put(table: Table, relation: Relation, syntax: exp.Expr, context: Context) -> None:
    """A table that is moved into place keeps the definition that it has elsewhere, if its own is not known."""
    known = not relation.gaps or table.contents is not None or context.tables.shape(table) == UNKNOWN
    writing.create(table, relation, context, syntax, replace=known)

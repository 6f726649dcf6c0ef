"""Traces MERGE."""

from sqlglot import exp

from provgraph.readers.flow.nodes import Field, Node, Relation
from provgraph.readers.sql.parse.statement import SqlSyntaxError
from provgraph.readers.sql.query import expressions, sources
from provgraph.readers.sql.query.column_names import listed_columns
from provgraph.readers.sql.query.context import Write
from provgraph.readers.sql.query.scopes import Range, Scope
from provgraph.readers.sql.query.select_items import select_items
from provgraph.readers.sql.statements import returning, table_writes, targets


def merge(syntax: exp.Expr, scope: Scope) -> Relation | None:
    """Trace a MERGE, and return the rows that it returns, if any."""
    context = scope.context
    whens = syntax.args["whens"].expressions
    shared = syntax.args.get("using_cond")
    if not whens or not (shared or syntax.args.get("on")):
        raise SqlSyntaxError("MERGE needs ON and at least one WHEN.", 0)
    (target,) = targets.enter([syntax.this], [], scope)
    table = targets.table_of(target, scope)
    if shared:
        join = exp.Join(this=syntax.args["using"].copy(), using=[name.copy() for name in shared], kind="INNER")
        sources.add_from(exp.Select(joins=[join]), scope)
    else:
        sources.add(syntax.args["using"], scope)
    items = [item for source in scope.ranges[1:] for item in source.relation.items]
    source = Scope(context, scope.parent, scope.ctes, scope.label, syntax, scope.ranges[1:], items)
    scope.conditions += expressions.conditions(syntax.args.get("on"), "join", scope)
    deciders = targets.chosen_rows(syntax, [target], scope)
    only_updates = all(
        isinstance(when.args["then"], exp.Update) or when.args["then"].name.upper() == "DO NOTHING" for when in whens
    )
    write = Write(table)
    for when in whens:
        action = when.args["then"]
        visible = scope
        if when.args.get("source"):
            visible = Scope(context, scope, scope.ctes, scope.label, syntax, [target])
        elif not when.args.get("matched"):
            visible = source
        # A clause applies only where the earlier ones did not, so their conditions count for it too.
        deciders += expressions.conditions(when.args.get("condition"), "when", visible)
        deciders += expressions.conditions(action.args.get("where"), "where", visible)
        part = _action(action, target, visible, source)
        write.fields += (Field(f.column, Node([f.node], deciders if only_updates else ())) for f in part.fields)
        write.inferred += (Field(f.column, Node([f.node], deciders if only_updates else ())) for f in part.inferred)
        write.by_name = write.by_name or part.by_name
        write.unplaced += (Node([node], deciders if only_updates else ()) for node in part.unplaced)
    if not only_updates:
        write.rows = Node(control=deciders)
    fields = write.fields
    table_writes.store(write, context, None if only_updates else source.counted())
    return returning.returned(syntax, target, fields, deciders, scope)


def _action(action: exp.Expr, target: Range, visible: Scope, source: Scope) -> Write:
    """Return what the INSERT or UPDATE of one WHEN writes. `visible` has the names that it may use."""
    context = visible.context
    table = targets.table_of(target, visible)
    if isinstance(action, exp.Update):
        parts = action.expressions if isinstance(action.expressions, list) else []
        if not parts and context.rules.merge_update_needs_set:
            raise SqlSyntaxError("UPDATE has no SET.", 0)
        if parts and not parts[0].is_star:
            return Write(table, [field for _, field in targets.assignments(parts, [target], visible)])
    elif not isinstance(action, exp.Insert):
        return Write(table)
    elif action.expression:
        names = action.this.expressions or [action.this.unnest()] if action.this else []
        listed = zip(listed_columns(names, visible), names, strict=True)
        columns = [targets.column_of(target, column, name, visible)[1] for column, name in listed]
        values = action.expression.expressions if isinstance(action.expression, exp.Tuple) else [action.expression]
        row = [item for position, value in enumerate(values) for item in select_items(value, position, visible)]
        return table_writes.placed(table, columns or None, row, context, action)
    elif action.name.upper() == "ROW" or (not action.this and context.rules.merge_inserts_by_position):
        return table_writes.placed(table, None, source.star, context, action)
    # SET * and INSERT * take the target's columns from the source, by name.
    relation, star = context.tables.relation(table), action.find(exp.Star)
    left_out = {context.rules.column(name.this).key for name in (star and star.args.get("except_")) or ()}
    if relation.gaps:
        items = [item for item in source.star if not isinstance(item, Field) or item.column.key not in left_out]
        items = [item if isinstance(item, Field) else item.hiding(left_out) for item in items]
        return table_writes.by_name(table, items, context, action, drops=True)
    whole = Range((), "the source", Relation(source.star))
    known = [item.column for item in relation.items if isinstance(item, Field) and item.column.key not in left_out]
    given = [column for column in known if whole.relation.gaps or whole.relation.named(column.key)]
    return Write(table, [Field(column, source.column_of(whole, column, action)) for column in given])

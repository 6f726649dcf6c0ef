"""INSERT, UPDATE, DELETE and MERGE."""

from collections.abc import Sequence

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.model.names import Column
from provgraph.readers.sql import ctes, expressions, queries, sources, writing
from provgraph.readers.sql.flow import Field, Gap, Item, Node, Origin, Relation
from provgraph.readers.sql.parsing import SqlSyntaxError
from provgraph.readers.sql.scopes import Range, Scope
from provgraph.readers.sql.script import Write
from provgraph.readers.sql.tables import Table

_Target = tuple[Table, Range]


def change(syntax: exp.Expr, scope: Scope) -> Relation | None:
    """Record what the statement writes, and give what it returns, if anything."""
    ctes.bind(syntax, scope)
    scope.syntax = syntax
    if isinstance(syntax, exp.Insert):
        return _insert(syntax, scope)
    if isinstance(syntax, exp.Update):
        return _update(syntax, scope)
    if isinstance(syntax, exp.Delete):
        return _delete(syntax, scope)
    return _merge(syntax, scope)


def _insert(insert: exp.Insert, scope: Scope) -> Relation | None:
    context = scope.context
    listed = insert.this.expressions if isinstance(insert.this, exp.Schema) else None
    name = insert.this.this if isinstance(insert.this, exp.Schema) else insert.this
    table = context.tables.find(name)
    body = insert.expression or insert.args.get("source")
    if not body:
        if not insert.args.get("default"):
            raise SqlSyntaxError("INSERT has neither VALUES nor a query.", 0)
        return None
    relation = queries.query(body, scope.beside(scope.label))
    partition = name.args.get("partition") or insert.args.get("partition")
    if insert.args.get("by_name"):
        write = _by_name(table, relation.items, scope, insert)
    else:
        columns = _listed(table, listed, scope) if listed else None
        if partition:
            columns = _with_partitions(table, columns, partition, scope)
        write = writing.placed(table, columns, relation.items, context, insert.this)
    write.rows = Node(control=[relation.rows])
    target = _range_of(table, name, scope)
    incoming = Relation(_as_row(table, write, scope), relation.rows, relation.counted)
    if conflict := insert.args.get("conflict"):
        _upsert(conflict, write, (table, target), incoming, scope)
    writing.store(write, context, relation.counted)
    scope.ranges, scope.star, scope.conditions = [], [], []
    sources.enter(target._replace(relation=incoming), scope)
    return _returning(insert, scope.ranges[0], scope)


def _listed(table: Table, names: Sequence[exp.Expr], scope: Scope) -> list[Column | None]:
    columns = sources.column_names(names, scope)
    return [
        writing.target_column(table, column, scope.context, name) for column, name in zip(columns, names, strict=True)
    ]


def _with_partitions(
    table: Table, columns: list[Column | None] | None, partition: exp.Expr, scope: Scope
) -> list[Column | None] | None:
    """A partition with a value takes nothing from the query. Those without come last."""
    if scope.context.rules.family not in ("hive", "athena"):
        return columns
    fixed = _listed(table, [part.this for part in partition.expressions if isinstance(part, exp.EQ)], scope)
    dynamic = _listed(table, [part for part in partition.expressions if not isinstance(part, exp.EQ)], scope)
    if columns is None:
        shape = scope.context.tables.shape(table)
        if not shape.complete:
            return None
        columns = list(shape.columns)
    return [column for column in columns if column not in fixed and column not in dynamic] + dynamic


def _by_name(table: Table, items: Sequence[Item], scope: Scope, syntax: exp.Expr) -> Write:
    write = Write(table)
    for item in items:
        if isinstance(item, Gap):
            scope.context.report(syntax, f"* cannot be expanded, as the columns of {item.label} are not known.")
            write.unplaced.append(item.node)
        elif column := writing.target_column(table, item.column, scope.context, syntax):
            write.fields.append(Field(column, item.node))
    return write


def _as_row(table: Table, write: Write, scope: Scope) -> list[Item]:
    """A written row: the incoming value where there is one, and the table's own column elsewhere."""
    existing = scope.context.tables.relation(table)
    incoming = {item.column.key: item for item in write.fields}
    items = [incoming.pop(item.column.key, item) if isinstance(item, Field) else item for item in existing.items]
    return [*items, *incoming.values()]


def _range_of(table: Table, name: exp.Expr, scope: Scope) -> Range:
    alias = name.args.get("alias")
    keys = (scope.context.rules.part(alias.this).key,) if alias else table.name.dataset
    return Range(keys, table.label, scope.context.tables.relation(table))


def _upsert(conflict: exp.OnConflict, write: Write, target: _Target, incoming: Relation, scope: Scope) -> None:
    context = scope.context
    existing = scope.inner()
    existing.ranges = [target[1]]
    existing.parent = scope.inner()
    existing.parent.ranges = [Range(("excluded",), "excluded", incoming)]
    source = conflict.parent.expression if conflict.parent else None
    if isinstance(source, exp.Values) and source.alias:
        existing.parent.ranges.append(
            Range((context.rules.part(source.args["alias"].this).key,), source.alias, incoming)
        )
    elif isinstance(source, exp.Select) and conflict.args.get("duplicate"):  # MySQL also sees the query's tables
        existing.parent.parent = scope.inner()
        sources.add_from(source, existing.parent.parent)
    new_row = Scope(context, ranges=existing.parent.ranges[:1])
    for key in conflict.args.get("conflict_keys") or ():
        values = [expressions.evaluate(key, existing), expressions.evaluate(key, new_row)]
        origin = context.origin("conflict", key, scope.label, f"ON CONFLICT ({context.text(key.this)})")
        write.rows.control.append(expressions.deciding(values, origin))
    write.rows.control += expressions.conditions(conflict.args.get("index_predicate"), "conflict", existing)
    deciders = expressions.conditions(conflict.args.get("where"), "where", existing)
    for _, assigned in _assignments(conflict.expressions, [target], existing):
        write.fields.append(Field(assigned.column, Node([assigned.node], deciders)))


def _assignments(syntaxes: Sequence[exp.Expr], targets: Sequence[_Target], scope: Scope) -> list[tuple[Table, Field]]:
    context = scope.context
    assigned = []
    for syntax in syntaxes:
        if not isinstance(syntax, exp.EQ):
            raise SqlSyntaxError(
                f"{context.text(syntax)[:60]} is not an assignment.", context.statement.line_of(syntax)
            )
        several = isinstance(syntax.this, exp.Tuple)
        lefts = syntax.this.expressions if several else [syntax.this.unnest()]
        values = _row_values(syntax.expression, len(lefts), scope) if several else [None]
        for left, value in zip(lefts, values, strict=True):
            use = left.find(exp.Column, bfs=False)
            if use is None:  # a variable
                continue
            table, identifier = _assigned_column(use, targets, scope)
            column = writing.target_column(table, context.rules.column(identifier), context, use)
            origin = Origin("expression", syntax.expression, context.statement, scope.label, identifier.name)
            node = Node([value], origin=origin) if value else expressions.evaluate(syntax.expression, scope, origin)
            if isinstance(left, exp.Bracket):  # the index decides which element changes
                node.control += (expressions.evaluate(index, scope) for index in left.expressions)
            if column:
                assigned.append((table, Field(column, node)))
    return assigned


def _row_values(syntax: exp.Expr, width: int, scope: Scope) -> Sequence[Node | None]:
    if isinstance(syntax, exp.Query):
        relation = queries.query(syntax, scope.inner("subquery"))
        names = [Column(str(position), str(position)) for position in range(width)]
        values = [
            Node([item.node], [relation.rows]) for item in sources.with_names(relation, names, syntax, scope).items
        ]
    else:
        values = [expressions.evaluate(part, scope) for part in syntax.expressions or [syntax]]
    if len(values) != width:
        raise InputError(
            f"{len(values)} values are given for {width} columns.", scope.context.statement.line_of(syntax)
        )
    return values


def _assigned_column(use: exp.Column, targets: Sequence[_Target], scope: Scope) -> tuple[Table, exp.Expr]:
    parts = use.parts
    if len(parts) > 1:
        named = scope.range_named(parts[:-1])
        for table, one in targets:
            if one is named or (named is None and table.name.dataset[-1] == scope.context.rules.part(parts[-2]).key):
                return table, parts[-1]
        return targets[0][0], parts[0]  # a field of a struct column
    key = scope.context.rules.column(parts[0]).key
    holders = [table for table, one in targets if one.relation.named(key)] or [
        t for t, one in targets if one.relation.gaps
    ]
    if len(holders) > 1:
        options = " or ".join(f"{table.label}.{use.name}" for table in holders)
        raise InputError(f'"{use.name}" could be {options}. Qualify it.', scope.context.statement.line_of(use))
    return (holders or [targets[0][0]])[0], parts[0]


def _tables_in(syntaxes: Sequence[exp.Expr]) -> list[exp.Expr]:
    """The items of FROM clauses that have a name or an alias."""
    found = []
    for syntax in syntaxes:
        inner = [syntax.this] if isinstance(syntax, exp.Subquery) and isinstance(syntax.this, exp.Table) else []
        found += _tables_in(inner) if inner else [syntax]
        found += _tables_in([join.this for join in syntax.args.get("joins") or ()])
    return found


def _target(name: exp.Expr, others: Sequence[exp.Expr], scope: Scope) -> exp.Expr | None:
    """The item of the FROM clause that `UPDATE x` or `DELETE x` means, in the dialects where it may be one."""
    if not isinstance(name, exp.Table) or name.alias or scope.context.rules.family not in ("tsql", "mysql", "teradata"):
        return None
    key = scope.context.rules.part(name.this).key
    items = _tables_in(others)
    aliased = [
        i for i in items if i.alias and not name.db and scope.context.rules.part(i.args["alias"].this).key == key
    ]
    tables = scope.context.tables
    same = [
        i
        for i in items
        if isinstance(i, exp.Table) and i.name and tables.parts_of(i)[-1:] == tables.parts_of(name)[-1:]
    ]
    same = [item for item in same if tables.find(item) is tables.find(name)]
    return next(iter(aliased or [item for item in same if not item.alias] or same), None)


def _table_of(item: exp.Expr, scope: Scope) -> _Target:
    rules = scope.context.rules
    if not isinstance(item, exp.Table) or (not item.db and ctes.cte_key(item.this, scope) in scope.ctes):
        raise InputError(
            "a change made through a CTE or subquery is not traced.", scope.context.statement.line_of(item)
        )
    table = scope.context.tables.find(item)
    one = scope.range_named([item.args["alias"].this] if item.alias else item.parts)
    return table, one or Range((rules.part(item.this).key,), table.label, scope.context.tables.relation(table))


def _enter_tables(names: Sequence[exp.Expr], others: Sequence[exp.Expr], scope: Scope) -> list[_Target]:
    items = []
    for name in names:
        if (item := _target(name, others, scope)) is None:
            sources.add(name, scope)
        items += [item] if item else _tables_in([name]) if scope.context.rules.family == "mysql" else [name]
    for other in others:
        sources.add(other, scope)
    return [_table_of(item, scope) for index, item in enumerate(items) if not index or isinstance(item, exp.Table)]


def _chosen_rows(syntax: exp.Expr, targets: Sequence[_Target], scope: Scope) -> list[Node]:
    """What picks the rows to change. What decides which rows the target has is on its own edges already."""
    own = {one.relation.rows for _, one in targets[:1]}
    nodes = [node for node in scope.conditions if node not in own]
    nodes += expressions.conditions(syntax.args.get("where"), "where", scope)
    return nodes + queries.ordering(syntax, Relation([]), scope)


def _update(update: exp.Update, scope: Scope) -> Relation | None:
    if not update.expressions or update.this is None:
        raise SqlSyntaxError("UPDATE has no SET.", 0)
    clause = update.args.get("from_")
    targets = _enter_tables([update.this], [clause.this] if clause else [], scope)
    assigned = _assignments(update.expressions, targets, scope)
    deciders = _chosen_rows(update, targets, scope)
    writes = {targets[0][0]: Write(targets[0][0])} if not assigned else {}
    for table, field in assigned:
        writes.setdefault(table, Write(table)).fields.append(Field(field.column, Node([field.node], deciders)))
    table, old = targets[0]
    new = Relation(_as_row(table, Write(table, [field for owner, field in assigned if owner is table]), scope))
    for write in writes.values():
        writing.store(write, scope.context)
    scope.conditions = [old.relation.rows, *deciders]
    return _returning(update, old, scope, new)


def _delete(delete: exp.Delete, scope: Scope) -> Relation | None:
    named = delete.args.get("tables") or []
    using = delete.args.get("using") or []
    if not named and not delete.this:
        raise SqlSyntaxError("DELETE names no table.", 0)
    others = [part for part in (delete.this if named else None, *using) if part]
    targets = _enter_tables(named or [delete.this], others, scope)
    deciders = _chosen_rows(delete, targets, scope)
    for table, _ in targets:
        writing.store(Write(table, rows=Node(control=deciders)), scope.context)
    scope.conditions = [targets[0][1].relation.rows, *deciders]
    return _returning(delete, targets[0][1], scope)


def _merge(merge: exp.Expr, scope: Scope) -> Relation | None:
    context = scope.context
    using = merge.args.get("using_cond") or None
    join = exp.Join(this=merge.args["using"].copy(), using=using and [name.copy() for name in using], kind="INNER")
    sources.add(merge.this, scope)
    target = table, old = _table_of(merge.this, scope)
    first = len(scope.star)
    if using:
        sources.add_from(exp.Select(joins=[join]), scope)
    else:
        sources.add(merge.args["using"], scope)
    source = Scope(context, scope.parent, scope.ctes, scope.label, merge, scope.ranges[1:], scope.star[first:])
    scope.conditions += expressions.conditions(merge.args.get("on"), "join", scope)
    deciders = _chosen_rows(merge, [target], scope)
    only_updates = all(
        isinstance(when.args["then"], exp.Update) or when.args["then"].name.upper() == "DO NOTHING"
        for when in merge.args["whens"].expressions
    )
    write = Write(table)
    for when in merge.args["whens"].expressions:
        action = when.args["then"]
        visible = scope if when.args.get("matched") else Scope(context, None, scope.ctes, ranges=[old])
        if not when.args.get("matched") and not when.args.get("source"):
            visible = source
        # A clause applies only where the earlier ones did not, so their conditions count for it too.
        deciders += expressions.conditions(when.args.get("condition"), "when", visible)
        deciders += expressions.conditions(action.args.get("where"), "where", visible)
        part = _merge_action(action, target, visible, source)
        write.fields += (Field(f.column, Node([f.node], deciders if only_updates else ())) for f in part.fields)
        write.unplaced += part.unplaced
    if not only_updates:
        write.rows = Node(control=deciders)
    new = Relation(_as_row(table, write, scope))
    writing.store(write, context, source.counted())
    scope.conditions = deciders
    return _returning(merge, old, scope, new)


def _merge_action(action: exp.Expr, target: _Target, visible: Scope, source: Scope) -> Write:
    table, context = target[0], visible.context
    if not isinstance(action, exp.Update | exp.Insert):
        return Write(table)
    parts = action.expressions if isinstance(action, exp.Update) else [action.this] if not action.expression else []
    if (
        not isinstance(parts, list)
        or not all(isinstance(part, exp.EQ) for part in parts)
        or not (parts or action.expression)
    ):
        if isinstance(action, exp.Insert) and action.name.upper() == "ROW":
            return writing.placed(table, None, source.star, context, action)
        shape = context.tables.relation(table)  # SET *, INSERT *: the target's columns, by name
        items = [item for item in source.star if isinstance(item, Gap) or shape.gaps or shape.named(item.column.key)]
        return _by_name(table, items, visible, action)
    if isinstance(action, exp.Update):
        return Write(table, [field for _, field in _assignments(parts, [target], visible)])
    columns = _listed(table, action.this.expressions or [action.this.unnest()], visible) if action.this else None
    values = action.expression.expressions if isinstance(action.expression, exp.Tuple) else [action.expression]
    row = [item for position, value in enumerate(values) for item in queries.select_items(value, position, visible)]
    return writing.placed(table, columns, row, context, action)


def _returning(syntax: exp.Expr, old: Range, scope: Scope, new: Relation | None = None) -> Relation | None:
    """RETURNING sees the rows as changed. OUTPUT sees them as `inserted`, and as they were as `deleted`."""
    clause = syntax.args.get("returning")
    if not clause:
        return None
    if clause.args.get("into"):
        scope.context.report(clause, "OUTPUT ... INTO and RETURNING ... INTO are not traced.")
        return None
    changed = old._replace(relation=new or old.relation)
    scope.ranges = [changed if one is old else one for one in scope.ranges]
    scope.star = [item for one in scope.ranges for item in one.relation.items]
    scope.parent = Scope(scope.context, scope.parent)
    scope.parent.ranges = [changed._replace(names=(name,)) for name in ("inserted", "new")]
    scope.parent.ranges += (old._replace(names=(name,)) for name in ("deleted", "old"))
    items = [item for index, part in enumerate(clause.expressions) for item in queries.select_items(part, index, scope)]
    return Relation(items, Node(control=scope.conditions), scope.counted())

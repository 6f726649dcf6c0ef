"""Finds which table, and which of its columns, a statement changes."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.model.names import Column
from provgraph.readers.flow.nodes import Field, Node, Relation, passed_on
from provgraph.readers.sql.parse.statement import SqlSyntaxError
from provgraph.readers.sql.query import expressions, order_by, select, sources, structs
from provgraph.readers.sql.query.column_names import listed_columns, with_names
from provgraph.readers.sql.query.methods import as_column
from provgraph.readers.sql.query.origins import origin_of
from provgraph.readers.sql.query.scopes import Range, Scope
from provgraph.readers.sql.statements import table_writes
from provgraph.readers.sql.table_state import Table


def enter(names: Sequence[exp.Expr], others: Sequence[exp.Expr], scope: Scope) -> list[Range]:
    """Put a statement's targets and its other tables in scope, and return the targets."""
    items = []
    for name in names:
        if (item := _from_item(name, others, scope)) is not None:
            items.append(item)
        else:
            sources.add(name, scope)
            items += _items([name]) if scope.context.rules.multi_table_changes else [name]
    for other in others:
        sources.add(other, scope)
    if scope.context.rules.implicit_from and isinstance(scope.syntax, exp.Update | exp.Delete):
        sources.add_implied(scope.syntax, scope)
    return [next(source for source in scope.ranges if source.syntax is item) for item in items]


def _items(syntaxes: Sequence[exp.Expr]) -> list[exp.Expr]:
    """Return the items of FROM clauses, with those that are joined to them."""
    items = []
    for syntax in syntaxes:
        inner = [syntax.this] if isinstance(syntax, exp.Subquery) and isinstance(syntax.this, exp.Table) else []
        items += _items(inner) if inner else [syntax]
        items += _items([join.this for join in syntax.args.get("joins") or ()])
    return items


def _from_item(name: exp.Expr, others: Sequence[exp.Expr], scope: Scope) -> exp.Expr | None:
    """Return the FROM item that `UPDATE x` or `DELETE x` means, in the dialects where the target may be one."""
    rules, tables = scope.context.rules, scope.context.tables
    if not isinstance(name, exp.Table) or name.alias or not rules.target_repeated_in_from:
        return None
    items = _items(others)
    key = rules.part(name.this).key
    aliased = [item for item in items if item.alias and not name.db and rules.part(item.args["alias"].this).key == key]
    if aliased and len(tables.parts_of(name)[0].key) == len(key):  # `#a` is not the alias `a`
        return aliased[0]
    last = tables.parts_of(name)[-1].key
    named = [item for item in items if isinstance(item, exp.Table) and item.name.lower() == name.name.lower()]
    same = [item for item in named if tables.parts_of(item)[-1].key == last]
    if name.db:
        same = [item for item in same if tables.find(item) is tables.find(name)]
    return next(iter([item for item in same if not item.alias] or same), None)


def _base_ranges(target: Range) -> Iterator[Range]:
    """Yield the tables behind a target, which may be a CTE or a subquery."""
    pending, seen = [target], set()
    while pending:
        source = pending.pop()
        if source.table is not None:
            yield source
        elif id(source.relation) not in seen:
            seen.add(id(source.relation))
            pending += reversed(source.relation.reads)


def table_of(target: Range, scope: Scope) -> Table:
    """Return the one table behind a target. Raise `InputError` if there are several, or none."""
    tables = list(dict.fromkeys(source.table for source in _base_ranges(target) if source.table))
    if len(tables) != 1:
        line = scope.context.statement.line_of(target.syntax) if target.syntax else 0
        raise InputError(f"{target.label} is changed, but it is not selected from exactly one table.", line)
    return tables[0]


def column_of(target: Range, column: Column, syntax: exp.Expr, scope: Scope) -> tuple[Table, Column | None]:
    """Return the table and the column behind a target's column."""
    context = scope.context
    if target.table is not None:
        return target.table, table_writes.target_column(target.table, column, context, syntax)
    bases = list(_base_ranges(target))
    for node in passed_on(scope.column_of(target, column, syntax)):
        for source in bases:
            assert source.table is not None
            if node.source and node.source.column and node.source.whole() == source.table.name:
                return source.table, source.table.columns[node.source.column]
            for item in source.relation.items if source.table.contents is not None else ():
                if isinstance(item, Field) and item.node is node:
                    return source.table, item.column
    message = f'"{column.name}" of {target.label} is changed, but it is not known which table\'s column it is.'
    raise InputError(message, context.statement.line_of(syntax))


def listed(table: Table, names: Sequence[exp.Expr], scope: Scope) -> list[Column | None]:
    """Return the table's columns for a list of names, with None for each that it does not have."""
    columns = zip(listed_columns(names, scope), names, strict=True)
    return [table_writes.target_column(table, column, scope.context, name) for column, name in columns]


def assignments(syntaxes: Sequence[exp.Expr], targets: Sequence[Range], scope: Scope) -> list[tuple[Table, Field]]:
    """Return each column that a SET clause assigns, with its table and its value."""
    context = scope.context
    assigned = []
    in_turn = context.rules.assignments_in_order and len(scope.ranges) == 1 and scope.ranges[0] is targets[0]
    for syntax in syntaxes:
        lefts, right = _sides(syntax, scope)
        values = _row_values(right, len(lefts), scope) if isinstance(syntax.this, exp.Tuple) else [None]
        for left, value in zip(lefts, values, strict=True):
            use = left.find(exp.Column, bfs=False)
            if use is None:  # a variable
                continue
            target, identifier = _assigned(use, targets, scope)
            scope.note_held(target, context.rules.column(identifier))
            table, column = column_of(target, context.rules.column(identifier), use, scope)
            origin = origin_of("expression", right, context.statement, scope.label, identifier.name)
            node = Node([value], origin=origin) if value else expressions.evaluate(right, scope, origin)
            if isinstance(left, exp.Bracket):  # the index decides which element changes
                node.control += (expressions.evaluate(index, scope) for index in left.expressions)
            if column:
                assigned.append((table, Field(column, structs.assigned(left, identifier, node, context.rules))))
                if in_turn:
                    _show_new_value(Field(column, node), scope)
    if in_turn:
        scope.ranges[0] = targets[0]
    return assigned


def _show_new_value(new: Field, scope: Scope) -> None:
    """Let later assignments see this one, as in MySQL's UPDATE of one table."""
    before = scope.ranges[0].relation
    items = [item for item in before.items if not isinstance(item, Field) or item.column.key != new.column.key]
    scope.ranges[0] = scope.ranges[0]._replace(relation=before.with_items([new, *items]))


def _sides(syntax: exp.Expr, scope: Scope) -> tuple[list[exp.Expr], exp.Expr]:
    """Return the targets and the value of one assignment."""
    if isinstance(syntax, exp.Dot) and isinstance(syntax.expression, exp.Func):  # `column.WRITE(...)`
        return [as_column(list(syntax.this.find_all(exp.Identifier, bfs=False)))], syntax
    if not isinstance(syntax, exp.EQ):
        context = scope.context
        raise SqlSyntaxError(f"{context.text(syntax)[:60]} is not an assignment.", context.statement.line_of(syntax))
    left, right = syntax.this, syntax.expression
    if isinstance(left, exp.EQ):  # `@variable = column = value`
        left = left.expression
    elif isinstance(left, exp.Parameter) and isinstance(right, exp.EQ):
        left, right = right.this, right.expression
    return left.expressions if isinstance(left, exp.Tuple) else [left.unnest()], right


def _row_values(syntax: exp.Expr, width: int, scope: Scope) -> Sequence[Node | None]:
    if isinstance(syntax, exp.Query):
        relation = select.query(syntax, scope.inner("subquery"))
        names = [Column(str(position), str(position)) for position in range(width)]
        items = with_names(relation, names, syntax, scope).items
        values = [Node([item.node], [relation.rows]) for item in items]
    else:
        values = [expressions.evaluate(part, scope) for part in syntax.expressions or [syntax]]
    if len(values) != width:
        line = scope.context.statement.line_of(syntax)
        raise InputError(f"{len(values)} values are given for {width} columns.", line)
    return values


def _assigned(use: exp.Column, targets: Sequence[Range], scope: Scope) -> tuple[Range, exp.Expr]:
    """Return the target and the column on the left of an assignment. What follows the column is a field of it."""
    rules, parts = scope.context.rules, use.parts
    for length in range(len(parts) - 1, 0, -1):
        named = scope.range_named(parts[:length])
        last = rules.part(parts[length - 1]).key
        for candidate in targets:
            if candidate is named or (
                candidate.table and candidate.table.name.dataset[-1] == last and not any(named is t for t in targets)
            ):
                return candidate, parts[length]
    key = rules.column(parts[0]).key
    holders = [target for target in targets if target.relation.named(key)] or [
        target for target in targets if target.relation.gaps
    ]
    line = scope.context.statement.line_of(use)
    if len(holders) > 1:
        options = " or ".join(f"{holder.label}.{use.name}" for holder in holders)
        raise InputError(f'"{use.name}" could be {options}. Qualify it.', line)
    target = (holders or targets)[0]
    if len(parts) > 1 and not target.relation.named(key) and not (rules.structs or rules.assigns_fields):
        raise InputError(f'"{parts[0].name}" in {scope.context.text(use)} is not the table that is changed.', line)
    return target, parts[0]


def chosen_rows(syntax: exp.Expr, targets: Sequence[Range], scope: Scope) -> list[Node]:
    """Return the conditions that pick the rows to change.

    What decides which rows the target has is left out, because the target's own edges already show it.
    """
    target_rows = targets[0].relation.rows if targets[0].table else None
    nodes = [node for node in scope.conditions if node is not target_rows]
    nodes += expressions.conditions(syntax.args.get("where"), "where", scope)
    return nodes + order_by.cutting(syntax, Relation([]), scope)

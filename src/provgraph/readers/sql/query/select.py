"""Turns a query into a relation: its columns, where each comes from, and what decides its rows."""

import re
from collections.abc import Iterator

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.model.names import Column
from provgraph.readers.flow.nodes import Field, Item, Node, Origin, Relation, empty_gap
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.parse.statement import SqlSyntaxError
from provgraph.readers.sql.query import (
    aggregates,
    aliases,
    ctes,
    expressions,
    macros,
    ordering,
    setops,
    sources,
    stars,
    structs,
    table_functions,
)
from provgraph.readers.sql.query.scopes import Alias, Range, Scope

_STARS = (exp.Star, exp.Column, exp.Dot)
_PLAIN_CELLS = (exp.Literal, exp.Null)


def query(syntax: exp.Expr, scope: Scope) -> Relation:
    """`scope` is new, and the query's own."""
    ctes.bind(syntax, scope)
    scope.syntax = syntax
    if isinstance(syntax, exp.Select):
        return _select(syntax, scope)
    if isinstance(syntax, exp.SetOperation):
        return ordering.ordered(setops.combine(syntax, scope), syntax, scope)
    if isinstance(syntax, exp.Subquery | exp.Paren) and not (syntax.args.get("joins") or syntax.args.get("pivots")):
        return ordering.ordered(query(syntax.this, scope.beside(scope.label)), syntax, scope)
    if isinstance(syntax, exp.Values):
        return _values(syntax, scope)
    if isinstance(syntax, exp.Table | exp.Pivot | exp.Subquery):
        sources.add(syntax, scope)
        return Relation(scope.star, Node(control=scope.conditions), scope.counted(), reads=scope.ranges)
    line = scope.context.statement.line_of(syntax)
    raise SqlSyntaxError(f"a query was expected, not {scope.context.text(syntax)[:60]}.", line)


def _select(select: exp.Select, scope: Scope) -> Relation:
    context, args = scope.context, select.args
    if not select.expressions and not (context.rules.empty_select_list and args.get("from_")):
        raise SqlSyntaxError("SELECT has no columns.", context.statement.line_of(select))
    aliases.allow_ahead(select, scope)
    sources.add_from(select, scope)
    if context.rules.implicit_from:
        sources.add_implied(select, scope)
    ctes.bind_row_values(select, scope)
    items: list[Item] = []
    plain: list[Node] = []  # the items without an aggregate, for GROUP BY ALL
    group = args.get("group")
    if group and context.rules.time_window_keys:
        _add_time_windows(group, scope)
    generators = scope.generators = []
    for position, syntax in enumerate(select.expressions):
        found = list(select_items(syntax, position, scope))
        items += found
        if group and group.args.get("all") and not aggregates.is_aggregated(syntax, scope):
            plain += (item.node for item in found)
    scope.generators = None
    if str(args.get("kind")).upper() == "VALUE" and len(items) == 1 and not _is_one_value(select):
        items = [*structs.fields_of(items[0].node)] or items
    if excluded := args.get("exclude"):
        items = stars.without(items, excluded, scope)
    rows = scope.conditions
    for call in generators:
        rows += expressions.conditions(call, "unnest", scope)
    for clause in ("prewhere", "where"):
        rows += expressions.conditions(args.get(clause), "where", scope)
    if connect := args.get("connect"):
        for part in ("start", "connect"):
            rows += expressions.conditions(connect.args.get(part), "connect-by", scope)
    relation = Relation(items, Node(), scope.counted(), reads=scope.ranges)
    if group:
        scope.clause = "group"
        keys = [ordering.key(key, relation, scope, outputs_first=False) for key in _grouping_keys(group)] + plain
        rows.append(expressions.deciding(keys, context.origin("group-by", group, scope.label)))
    for clause in ("having", "qualify"):
        scope.clause = clause
        rows += expressions.conditions(args.get(clause), clause, scope)
    scope.clause = "order"
    distinct = args.get("distinct")
    if distinct and (on := distinct.args.get("on")):
        keys = [ordering.key(key, relation, scope) for key in (on.expressions or [on])]
        rows.append(expressions.deciding(keys, context.origin("distinct", distinct, scope.label)))
    elif distinct:
        origin = context.origin("distinct", select.expressions[0], scope.label, "DISTINCT")
        rows.append(expressions.deciding((item.node for item in items), origin))
    rows += ordering.cutting(select, relation, scope, cuts=bool(distinct and distinct.args.get("on")))
    relation.rows = Node(control=rows)
    return emptied(relation) if _has_no_rows(select) else relation


def emptied(relation: Relation) -> Relation:
    """Return a relation of the same columns, into which nothing flows."""
    items = [Field(one.column, Node()) if isinstance(one, Field) else empty_gap(one.label) for one in relation.items]
    return Relation(items, reads=relation.reads)


def _has_no_rows(select: exp.Select) -> bool:
    """Return whether the query is written to give only its columns, as with `WHERE 1 = 0` or `LIMIT 0`."""
    limit, where = select.args.get("limit"), select.args.get("where")
    count = limit and (limit.args.get("expression") or limit.args.get("count"))
    if count and count.unnest().is_int and count.unnest().name == "0":
        return True
    condition = where and where.this.unnest()
    for term in condition.flatten() if isinstance(condition, exp.And) else [condition]:
        if isinstance(term, exp.Boolean) and not term.this:
            return True
        sides = [term.this, term.expression] if isinstance(term, exp.EQ | exp.NEQ) else []
        numbers = [side.to_py() for side in sides if side.is_int]
        if len(numbers) == 2 and (numbers[0] == numbers[1]) == isinstance(term, exp.NEQ):
            return True
    return False


def _add_time_windows(group: exp.Expr, scope: Scope) -> None:
    """Grouping by Spark's `window(time, ...)` makes a column of that name."""
    for key in group.expressions:
        if isinstance(key, exp.Anonymous) and key.name.lower() in ("window", "session_window"):
            made = Field(scope.context.rules.word(key.name), expressions.evaluate(key, scope))
            scope.ranges.append(Range((), key.name, Relation([made])))


def _is_one_value(select: exp.Select) -> bool:
    """Whether the query stands in an expression, Elsewhere AS VALUE gives columns."""
    user = select.parent
    while isinstance(user, exp.Subquery | exp.SetOperation):
        user = user.parent
    return user is not None and not isinstance(user, exp.From | exp.Join | exp.CTE | exp.Create | exp.Insert)


def select_items(syntax: exp.Expr, position: int, scope: Scope) -> Iterator[Item]:
    context = scope.context
    if isinstance(syntax, _STARS) and syntax.is_star:
        yield from _star_items(syntax, scope)
        return
    if gap := macros.unknown_items(syntax, scope):
        yield gap
        return
    if context.rules.columns_function and (columns := _columns_call(syntax)):
        yield from stars.each_column(syntax, columns, scope)
        return
    if context.rules.regex_columns and isinstance(syntax, exp.Column) and (found := stars.by_pattern(syntax, scope)):
        yield from found
        return
    if context.rules.string_aliases and isinstance(syntax, exp.EQ) and syntax.this.is_string:  # 'name' = value
        syntax = exp.Alias(this=syntax.expression.copy(), alias=exp.to_identifier(syntax.this.name))
    value, names = syntax, []
    if isinstance(syntax, exp.Alias):
        value = syntax.this
    elif isinstance(syntax, exp.Aliases):
        value, names = syntax.this, syntax.expressions
    elif isinstance(syntax, exp.QueryTransform):  # a script, which is a function of all its arguments
        names = (
            syntax.args["schema"].expressions if syntax.args.get("schema") else list(map(exp.column, ("key", "value")))
        )
    elif isinstance(syntax, exp.Explode | exp.Inline) and (spread := table_functions.spread(syntax, scope)):
        yield from spread
        return
    elif isinstance(syntax, exp.Func) and sources.function_name(syntax) == "stack" and syntax.expressions:
        count, *cells = syntax.iter_expressions()
        width = -(-len(cells) // max(int(count.name), 1)) if count.is_int else 0
        names = [exp.column(f"col{n}") for n in range(width)]
    elif isinstance(syntax, exp.Apply):
        raise InputError("APPLY is not traced.", context.statement.line_of(value))
    outputs = sources.column_names(names, scope) if names else [output_column(syntax, position, scope)]
    values = [value] * len(outputs)
    if names and sources.function_name(value) == "stack":
        values = table_functions.stacked(value, len(names))
        expressions.evaluate(value, scope)  # it makes rows too
    for column, value in zip(outputs, values, strict=True):
        computes = not isinstance(value, exp.Column)
        origin = Origin("expression", value, context.statement, scope.label, column.name, computes=computes)
        node = expressions.evaluate(value, scope, origin)
        if len(scope.ranges) == 1 and scope.ranges[0].relation.order and aggregates.depends_on_order(value):
            node.control += scope.ranges[0].relation.order
        if not computes and len(node.data) == 1 and _is_passed_on(node.data[0], scope):
            node.data = node.data[0].data  # so that a chain of queries is not walked once for each of its links
        if value is not syntax:
            scope.aliases[column.key] = Alias(node, value)
        yield Field(column, node)


def _is_passed_on(node: Node, scope: Scope) -> bool:
    origin = node.origin
    return (
        origin is not None and not origin.computes and origin.statement is scope.context.statement and not node.control
    )


def _star_items(syntax: exp.Expr, scope: Scope) -> Iterator[Item]:
    origin = Origin("expression", syntax, scope.context.statement, scope.label, computes=False)
    inner = isinstance(syntax.parent and syntax.parent.parent, exp.CTE)
    context, tree = scope.context, scope.context.statement.tree
    # PostgreSQL's view depends on every column that a `*` covers, also on those that it then discards.
    binds = context.tables.migrates and context.rules.views_bind_star and tree.args.get("kind") == "VIEW"
    for item in stars.expand(syntax, scope):
        if binds and isinstance(item, Field):
            context.note_named(item.node, syntax, proves=False)
        # A CTE need not mark again what is only passed on, which would cost its width for each one of a chain.
        if isinstance(item, Field) and not (inner and _is_passed_on(item.node, scope)):
            item = Field(item.column, Node([item.node], origin=origin))
        yield item


def _columns_call(syntax: exp.Expr) -> exp.Columns | None:
    parts = syntax.walk(prune=lambda part: isinstance(part, exp.Query))
    return next((part for part in parts if isinstance(part, exp.Columns) and not part.args.get("unpack")), None)


def output_column(syntax: exp.Expr, position: int, scope: Scope) -> Column:
    """The name that the database gives a select item, or `_col` and its position where that is not known."""
    rules = scope.context.rules
    if isinstance(syntax, exp.Alias):
        return rules.column(syntax.args["alias"])
    if isinstance(syntax, exp.Column) and isinstance(syntax.this, exp.Identifier):
        return rules.column(syntax.this)
    by_content = rules.names_items_by_content
    wrappers: tuple[type, ...] | type
    wrappers = (exp.Paren, exp.Cast, exp.Window, exp.Filter, exp.WithinGroup, exp.Bracket) if by_content else exp.Paren
    if rules.cast_keeps_name:
        wrappers = (exp.Paren, exp.Cast)
    while isinstance(syntax, wrappers):
        syntax = syntax.this
    if isinstance(syntax, exp.Dot):
        syntax = syntax.expression
    if isinstance(syntax, exp.Identifier) or (isinstance(syntax, exp.Column) and not syntax.find(exp.Parameter)):
        return rules.column(syntax.this if isinstance(syntax, exp.Column) else syntax)
    if by_content and isinstance(syntax, exp.Subquery) and syntax.selects:
        return output_column(syntax.selects[0], position, scope)
    if (
        by_content
        and isinstance(syntax, exp.Func)
        and (call := re.match(r"\w+(?=\()|CASE\b", scope.context.text(syntax)))
    ):
        return _made_up(call.group(), scope)
    if rules.names_items_by_position:
        return _made_up("col" if isinstance(syntax, exp.Explode) else f"_c{position}", scope)
    return Column(f"_col{position + 1}", f"_col{position + 1}")


def _made_up(name: str, scope: Scope) -> Column:
    column = scope.context.rules.word(name)
    scope.context.unnamed.add(column.key)
    return column


def _grouping_keys(syntax: exp.Expr) -> Iterator[exp.Expr]:
    for part in syntax.iter_expressions():
        if isinstance(part, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple):
            yield from _grouping_keys(part)
        else:
            yield part


def _cells(row: exp.Expr, rules: Rules) -> list[exp.Expr]:
    cells: list[exp.Expr] = row.expressions if isinstance(row, exp.Tuple) else [row]
    if rules.row_keyword and len(cells) == 1 and isinstance(cells[0], exp.Anonymous) and cells[0].name.upper() == "ROW":
        return list(cells[0].expressions)
    return cells


def _values(values: exp.Values, scope: Scope) -> Relation:
    context = scope.context
    columns: list[list[Node]] = []
    rows = [_cells(row, context.rules) for row in values.expressions]
    if len(set(map(len, rows))) > 1:
        context.report(values, "the rows of VALUES differ in length.")
    for row in rows:
        for position, cell in enumerate(row):
            if position == len(columns):
                columns.append([])
            if not isinstance(cell, _PLAIN_CELLS):
                node = expressions.evaluate(cell, scope, context.origin("expression", cell, scope.label))
                if node.data or node.control:
                    columns[position].append(node)
    prefix, first = context.rules.first_values_column
    return Relation([Field(_made_up(f"{prefix}{n}", scope), Node(cells)) for n, cells in enumerate(columns, first)])

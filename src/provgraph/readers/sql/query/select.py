"""Turns a query into a relation: its columns, where each comes from, and what decides its rows."""

from collections.abc import Iterator

from sqlglot import exp

from provgraph.readers.flow.nodes import Field, Item, Node, Relation, empty_gap
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.parse.statement import SqlSyntaxError
from provgraph.readers.sql.query import aggregates, ctes, expressions, order_by, setops, sources, stars, structs
from provgraph.readers.sql.query.column_names import generated_column
from provgraph.readers.sql.query.scopes import Alias, Range, Scope
from provgraph.readers.sql.query.select_items import select_items

_PLAIN_CELLS = (exp.Literal, exp.Null)
_FLATTENED = {"value", "key", "index", "path", "seq", "this"}


def query(syntax: exp.Expr, scope: Scope) -> Relation:
    """Return the relation of a query. `scope` must be new, and becomes the query's own."""
    ctes.bind(syntax, scope)
    scope.syntax = syntax
    if isinstance(syntax, exp.Select):
        return _select(syntax, scope)
    if isinstance(syntax, exp.SetOperation):
        return order_by.ordered(setops.combine(syntax, scope), syntax, scope)
    if isinstance(syntax, exp.Subquery | exp.Paren) and not (syntax.args.get("joins") or syntax.args.get("pivots")):
        return order_by.ordered(query(syntax.this, scope.beside(scope.label)), syntax, scope)
    if isinstance(syntax, exp.Values):
        return _values(syntax, scope)
    if isinstance(syntax, exp.Table | exp.Pivot | exp.Subquery):
        sources.add(syntax, scope)
        return Relation(scope.star, Node(control=scope.conditions), scope.counted(), reads=scope.ranges)
    line = scope.context.statement.line_of(syntax)
    raise SqlSyntaxError(f"a query was expected, not {scope.context.text(syntax)[:60]}.", line)


def _select(select: exp.Select, scope: Scope) -> Relation:
    """Trace the clauses of one SELECT, in the order in which they see each other's names."""
    context, args = scope.context, select.args
    if not select.expressions and not (context.rules.empty_select_list and args.get("from_")):
        raise SqlSyntaxError("SELECT has no columns.", context.statement.line_of(select))
    _allow_early_aliases(select, scope)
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
        columns = list(select_items(syntax, position, scope))
        items += columns
        if group and group.args.get("all") and not aggregates.is_aggregated(syntax, scope):
            plain += (item.node for item in columns)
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
        keys = [order_by.key(key, relation, scope, outputs_first=False) for key in _grouping_keys(group)] + plain
        rows.append(expressions.deciding(keys, context.origin("group-by", group, scope.label)))
    for clause in ("having", "qualify"):
        scope.clause = clause
        rows += expressions.conditions(args.get(clause), clause, scope)
    scope.clause = "order"
    distinct = args.get("distinct")
    if distinct and (on := distinct.args.get("on")):
        keys = [order_by.key(key, relation, scope) for key in (on.expressions or [on])]
        rows.append(expressions.deciding(keys, context.origin("distinct", distinct, scope.label)))
    elif distinct:
        origin = context.origin("distinct", select.expressions[0], scope.label, "DISTINCT")
        rows.append(expressions.deciding((item.node for item in items), origin))
    rows += order_by.cutting(select, relation, scope, cuts=bool(distinct and distinct.args.get("on")))
    relation.rows = Node(control=rows)
    return emptied(relation) if _has_no_rows(select) else relation


def emptied(relation: Relation) -> Relation:
    """Return a relation with the same columns, into which nothing flows."""
    items = [
        Field(item.column, Node()) if isinstance(item, Field) else empty_gap(item.label) for item in relation.items
    ]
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
        numbers = [side.to_py() for side in sides if type(side) is not exp.Column and side.is_int]
        if len(numbers) == 2 and (numbers[0] == numbers[1]) == isinstance(term, exp.NEQ):
            return True
    return False


def _add_time_windows(group: exp.Expr, scope: Scope) -> None:
    """Add the column that grouping by Spark's `window(time, ...)` creates."""
    for key in group.expressions:
        if isinstance(key, exp.Anonymous) and key.name.lower() in ("window", "session_window"):
            window = Field(scope.context.rules.word(key.name), expressions.evaluate(key, scope))
            scope.ranges.append(Range((), key.name, Relation([window])))


def _is_one_value(select: exp.Select) -> bool:
    """Return whether the query is inside an expression. Elsewhere, SELECT AS VALUE returns a struct's columns."""
    parent = select.parent
    while isinstance(parent, exp.Subquery | exp.SetOperation):
        parent = parent.parent
    return parent is not None and not isinstance(parent, exp.From | exp.Join | exp.CTE | exp.Create | exp.Insert)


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
    return Relation(
        [Field(generated_column(f"{prefix}{n}", scope), Node(cells)) for n, cells in enumerate(columns, first)]
    )


def _allow_early_aliases(select: exp.Select, scope: Scope) -> None:
    """Let FROM, and in some dialects earlier items, use the alias of a later select item."""
    rules = scope.context.rules
    if not rules.from_sees_aliases:
        return
    items = {rules.column(item.args["alias"]).key: item for item in select.expressions if isinstance(item, exp.Alias)}

    def find(key: str, use: exp.Expr) -> Alias | None:
        item = items.get(key)
        if item is None or key in scope.aliases:
            return None
        in_items = scope.generators is not None
        if in_items and (not rules.items_see_later_aliases or any(source.relation.gaps for source in scope.ranges)):
            return None
        if not all(_is_available(part, key, scope) for part in item.find_all(exp.Column)):
            return None
        del items[key]  # so that aliases which use each other end
        value = expressions.evaluate(item.this, scope)
        items[key] = item
        return Alias(value, item.this)

    scope.ahead = find


def _is_available(use: exp.Column, alias: str, scope: Scope) -> bool:
    """Return whether a later item's column can be resolved yet. It cannot be its own alias, or of a later table."""
    key = scope.context.rules.column(use.this).key
    if use.table:
        return key != alias and scope.range_named(use.parts[:-1]) is not None
    known = any(source.relation.named(key) for source in scope.ranges)
    return key != alias and (known or key not in _FLATTENED)

"""Turns a query into a relation: its columns, where each comes from, and what decides its rows."""

import re
from collections.abc import Iterator

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.model.names import Column
from provgraph.readers.sql import ctes, expressions, setops, sources
from provgraph.readers.sql.flow import Field, Gap, Item, Node, Origin, Relation, blurred, member, members_of
from provgraph.readers.sql.scopes import Range, Scope

_NOT_TRACED = {"match": "MATCH_RECOGNIZE"}


def query(syntax: exp.Expr, scope: Scope) -> Relation:
    """`scope` is new, and the query's own."""
    ctes.bind(syntax, scope)
    scope.syntax = syntax
    if isinstance(syntax, exp.Select):
        return _select(syntax, scope)
    if isinstance(syntax, exp.SetOperation):
        return ordered(setops.combine(syntax, scope), syntax, scope)
    if isinstance(syntax, exp.Subquery | exp.Paren):
        return ordered(query(syntax.this, scope.beside(scope.label)), syntax, scope)
    if isinstance(syntax, exp.Values):
        return _values(syntax, scope)
    if isinstance(syntax, exp.Table | exp.Pivot):
        sources.add(syntax, scope)
        return Relation(scope.star, Node(control=scope.conditions), scope.counted())
    raise InputError(
        f"a query was expected, not {scope.context.text(syntax)[:60]}.", scope.context.statement.line_of(syntax)
    )


def _select(select: exp.Select, scope: Scope) -> Relation:
    context = scope.context
    for clause, words in _NOT_TRACED.items():
        if select.args.get(clause):
            raise InputError(f"{words} is not traced.", context.statement.line_of(select.args[clause]))
    if not select.expressions and context.rules.family != "postgres":
        raise InputError("SELECT has no columns.", context.statement.line_of(select))
    sources.add_from(select, scope)
    items: list[Item] = []
    plain: list[Node] = []  # the items without an aggregate, for GROUP BY ALL
    group = select.args.get("group")
    for position, syntax in enumerate(select.expressions):
        found = list(select_items(syntax, position, scope))
        items += found
        if group and group.args.get("all") and not syntax.find(exp.AggFunc, exp.Window):
            plain += (item.node for item in found)
    rows = scope.conditions
    for clause in ("prewhere", "where"):
        rows += expressions.conditions(select.args.get(clause), "where", scope)
    if connect := select.args.get("connect"):
        for part in ("start", "connect"):
            rows += expressions.conditions(connect.args.get(part), "connect-by", scope)
    scope.aliases_visible = True
    relation = Relation(items, Node(), scope.counted())
    if group:
        keys = [_key(key, relation, scope, aliases_first=False) for key in _grouping_keys(group)] + plain
        rows.append(expressions.deciding(keys, context.origin("group-by", group, scope.label)))
    rows += expressions.conditions(select.args.get("having"), "having", scope)
    rows += expressions.conditions(select.args.get("qualify"), "qualify", scope)
    distinct = select.args.get("distinct")
    if distinct and (on := distinct.args.get("on")):
        keys = [_key(key, relation, scope) for key in (on.expressions or [on])]
        rows.append(expressions.deciding(keys, context.origin("distinct", distinct, scope.label)))
    elif distinct:
        origin = context.origin("distinct", select.expressions[0], scope.label, "DISTINCT")
        rows.append(expressions.deciding((item.node for item in items), origin))
    rows += ordering(select, relation, scope, cuts=bool(distinct and distinct.args.get("on")))
    relation.rows = Node(control=rows)
    return relation


def select_items(syntax: exp.Expr, position: int, scope: Scope) -> Iterator[Item]:
    context = scope.context
    if isinstance(syntax, exp.Star | exp.Column | exp.Dot) and syntax.is_star:
        origin = Origin("expression", syntax, context.statement, scope.label, computes=False)
        for item in expand_star(syntax, scope):
            yield Field(item.column, Node([item.node], origin=origin)) if isinstance(item, Field) else item
        return
    value = syntax.this if isinstance(syntax, exp.Alias | exp.Aliases) else syntax
    if isinstance(value, exp.Columns | exp.QueryTransform):
        raise InputError(f"{context.text(value)[:60]} is not traced.", context.statement.line_of(value))
    named = syntax.expressions if isinstance(syntax, exp.Aliases) else []
    for column in [context.rules.column(name) for name in named] or [output_column(syntax, position, scope)]:
        computes = not isinstance(value, exp.Column)
        origin = Origin("expression", value, context.statement, scope.label, column.name, computes=computes)
        node = expressions.evaluate(value, scope, origin)
        if isinstance(syntax, exp.Alias):
            scope.aliases[column.key] = node
        yield Field(column, node)
    if not isinstance(value, exp.Column):
        scope.conditions += sources.row_generators(value, scope)


def output_column(syntax: exp.Expr, position: int, scope: Scope) -> Column:
    """The name that the database gives a select item, or `_col` and its position where that is not known."""
    rules = scope.context.rules
    if isinstance(syntax, exp.Alias):
        return rules.column(syntax.args["alias"])
    postgres = rules.family == "postgres"
    wrappers = (exp.Paren, exp.Cast, exp.Window, exp.Filter, exp.WithinGroup, exp.Bracket) if postgres else exp.Paren
    while isinstance(syntax, wrappers):
        syntax = syntax.this
    if isinstance(syntax, exp.Dot):
        syntax = syntax.expression
    if isinstance(syntax, exp.Column | exp.Identifier):
        return rules.column(syntax.this if isinstance(syntax, exp.Column) else syntax)
    if postgres and isinstance(syntax, exp.Subquery) and syntax.selects:
        return output_column(syntax.selects[0], position, scope)
    if (
        postgres
        and isinstance(syntax, exp.Func)
        and (call := re.match(r"\w+(?=\()|CASE\b", scope.context.text(syntax)))
    ):
        return rules.word(call.group())
    if rules.family == "hive":
        return rules.word(f"_c{position}")
    return Column(f"_col{position + 1}", f"_col{position + 1}")


def expand_star(syntax: exp.Expr, scope: Scope) -> list[Item]:
    context = scope.context
    star = syntax if isinstance(syntax, exp.Star) else syntax.expression if isinstance(syntax, exp.Dot) else syntax.this
    if isinstance(syntax, exp.Star):
        items, ranges = scope.star, scope.ranges
    elif isinstance(syntax, exp.Column) and (one := scope.range_named(syntax.parts[:-1])):
        items, ranges = list(one.relation.items), [one]
    else:
        items, ranges = _struct_star(syntax, scope), []
    for one in ranges:
        if one.relation.dispute:
            context.report(syntax, f"{one.relation.dispute}, so * is taken for the columns of all of them.")
    return _edited(items, star, scope) if any(star.args.values()) else items


def _struct_star(syntax: exp.Expr, scope: Scope) -> list[Item]:
    value = syntax.this
    if isinstance(syntax, exp.Column):
        value = exp.Column(**dict(zip(("this", "table", "db"), (p.copy() for p in syntax.parts[-2::-1]), strict=False)))
    node = expressions.evaluate(value, scope)
    if (columns := members_of(node)) is not None:
        return [Field(column, member(node, column)) for column in columns]
    return [Gap(scope.context.text(value), blurred([node]), lambda column: member(node, column))]


def _edited(items: list[Item], star: exp.Expr, scope: Scope) -> list[Item]:
    """Applies EXCEPT, REPLACE and RENAME."""
    context, rules = scope.context, scope.context.rules
    if star.args.get("ilike"):
        raise InputError("* ILIKE is not traced.", context.statement.line_of(star))
    changes: dict[str, Field | None] = {}
    for column in star.args.get("except_") or ():
        if sum(len(one.relation.named(rules.column(column.this).key)) for one in scope.ranges) < 2 or column.table:
            expressions.evaluate(column, scope)
        changes[rules.column(column.this).key] = None
    for clause in ("replace", "rename"):
        for alias in star.args.get(clause) or ():
            (new,) = select_items(alias, 0, scope)
            assert isinstance(new, Field)
            changes[new.column.key if clause == "replace" else rules.column(alias.this.this).key] = new
    kept: list[Item] = []
    for item in items:
        if isinstance(item, Gap):
            kept.append(item._replace(hidden=item.hidden | frozenset(changes)))
        elif (changed := changes.get(item.column.key, item)) is not None:
            kept.append(changed)
    present = {item.column.key for item in items if isinstance(item, Field)}
    unseen: list[Item] = [new for key, new in changes.items() if new is not None and key not in present]
    gap = next((index for index, item in enumerate(kept) if isinstance(item, Gap)), None)
    if gap is not None and unseen:  # they stand somewhere inside the gap
        kept[gap : gap + 1] = [kept[gap], *unseen, Gap("", Node(), lambda _: Node(), _Everything())]
    return kept


class _Everything(frozenset[str]):
    """Hides every name, for a gap that only keeps positions unknown."""

    def __contains__(self, key: object) -> bool:
        return True

    def __or__(self, other: object) -> "_Everything":
        return self


def _grouping_keys(syntax: exp.Expr) -> Iterator[exp.Expr]:
    for part in syntax.iter_expressions():
        if isinstance(part, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple):
            yield from _grouping_keys(part)
        else:
            yield part


def _key(syntax: exp.Expr, output: Relation, scope: Scope, aliases_first: bool = True) -> Node:
    """A key of GROUP BY or ORDER BY, which may also be the position or the name of a select item."""
    if isinstance(syntax, exp.Ordered):
        syntax = syntax.this
    if isinstance(syntax, exp.Literal) and syntax.is_int:
        leading = output.items[: int(syntax.name)]
        if any(isinstance(item, Gap) for item in leading):
            scope.context.report(syntax, f"column {syntax.name} is not known, because * cannot be expanded.")
            return blurred(item.node for item in leading)
        return leading[-1].node if leading else Node()
    if isinstance(syntax, exp.Var | exp.Column) and syntax.name.upper() == "ALL" and not output.named("all"):
        return Node(item.node for item in output.items)
    if aliases_first and isinstance(syntax, exp.Column) and not syntax.table:
        found = output.named(scope.context.rules.column(syntax.this).key)
        if found:
            return found[0].node
    return expressions.evaluate(syntax, scope)


def ordering(syntax: exp.Expr, output: Relation, scope: Scope, cuts: bool = False) -> list[Node]:
    """ORDER BY decides rows only where some are then cut off. Otherwise its columns are just named."""
    limits = [clause for name in ("limit", "offset") if (clause := syntax.args.get(name))]
    nodes = []
    for name in ("order", "sort", "cluster", "distribute"):
        if clause := syntax.args.get(name):
            keys = [_key(key, output, scope) for key in clause.expressions]
            if (limits or cuts) and name != "distribute":
                text = " ".join(scope.context.text(part).strip() for part in (clause, *limits))
                nodes.append(expressions.deciding(keys, scope.context.origin("order-by", clause, scope.label, text)))
    for limit in limits:
        if limit.find(exp.Query, exp.Column):
            values = [
                expressions.evaluate(part, scope) for part in limit.iter_expressions() if part.name.upper() != "ALL"
            ]
            nodes.append(expressions.deciding(values, scope.context.origin("order-by", limit, scope.label)))
    return nodes


def ordered(relation: Relation, syntax: exp.Expr, scope: Scope) -> Relation:
    """Applies the ORDER BY and limit that follow a set operation or a query in brackets."""
    if not any(syntax.args.get(name) for name in ("order", "limit", "offset")):
        return relation
    first = syntax
    while isinstance(first, exp.SetOperation | exp.Subquery):
        first = first.this
    # Some databases let these keys carry the qualifiers of the first branch.
    qualifiers = {
        column.args["table"] for column in first.expressions if isinstance(column, exp.Column) and column.table
    }
    outer = scope.inner()
    outer.ranges = [Range((), "the query", relation)]
    qualified = outer.inner()
    qualified.ranges = [Range((scope.context.rules.part(name).key,), name.name, relation) for name in qualifiers][:1]
    rows = Node(control=[relation.rows, *ordering(syntax, relation, qualified)])
    return Relation(relation.items, rows, relation.counted)


def _values(values: exp.Values, scope: Scope) -> Relation:
    context = scope.context
    columns: list[list[Node]] = []
    for row in values.expressions:
        for position, cell in enumerate(row.expressions if isinstance(row, exp.Tuple) else [row]):
            if position == len(columns):
                columns.append([])
            if not isinstance(cell, exp.Literal | exp.Null):
                node = expressions.evaluate(cell, scope, context.origin("expression", cell, scope.label))
                if node.data or node.control:
                    columns[position].append(node)
    first = 0 if context.rules.name == "duckdb" else 1
    prefix = "col" if context.rules.family in ("duckdb", "hive") else "column"
    return Relation([Field(context.rules.word(f"{prefix}{n}"), Node(cells)) for n, cells in enumerate(columns, first)])

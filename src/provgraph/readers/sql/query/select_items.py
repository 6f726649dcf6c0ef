"""Turns the items of a select list into columns. One item may be several columns, as `*` is."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.readers.flow.nodes import Field, Gap, Item, Node, blurred, member
from provgraph.readers.sql.query import (
    aggregates,
    expressions,
    macros,
    row_functions,
    stars,
    structs,
)
from provgraph.readers.sql.query.column_names import function_name, listed_columns, output_column
from provgraph.readers.sql.query.origins import origin_of
from provgraph.readers.sql.query.scopes import Alias, Scope

_STARS = (exp.Star, exp.Column, exp.Dot)


def select_items(syntax: exp.Expr, position: int, scope: Scope) -> Iterator[Item]:
    """Yield the columns of one select item, and put its alias in scope."""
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
    if context.rules.regex_columns and isinstance(syntax, exp.Column) and (matches := stars.by_pattern(syntax, scope)):
        yield from matches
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
    elif isinstance(syntax, exp.Explode | exp.Inline) and (spread := _spread(syntax, scope)):
        yield from spread
        return
    elif isinstance(syntax, exp.Func) and function_name(syntax) == "stack" and syntax.expressions:
        count, *cells = syntax.iter_expressions()
        width = -(-len(cells) // max(int(count.name), 1)) if count.is_int else 0
        names = [exp.column(f"col{n}") for n in range(width)]
    elif isinstance(syntax, exp.Apply):
        raise InputError("APPLY is not traced.", context.statement.line_of(value))
    outputs = listed_columns(names, scope) if names else [output_column(syntax, position, scope)]
    values = [value] * len(outputs)
    if names and function_name(value) == "stack":
        values = row_functions.stacked(value, len(names))
        expressions.evaluate(value, scope)  # it makes rows too
    for column, value in zip(outputs, values, strict=True):
        computes = not isinstance(value, exp.Column)
        origin = origin_of("expression", value, context.statement, scope.label, column.name, computes=computes)
        node = expressions.evaluate(value, scope, origin)
        if len(scope.ranges) == 1 and scope.ranges[0].relation.order and aggregates.depends_on_order(value):
            node.control += scope.ranges[0].relation.order
        if not computes and len(node.data) == 1 and _is_passed_on(node.data[0], scope):
            node.data = node.data[0].data  # so that a chain of queries is not walked once for each query
        if value is not syntax:
            scope.aliases[column.key] = Alias(node, value)
        yield Field(column, node)


def _is_passed_on(node: Node, scope: Scope) -> bool:
    origin = node.origin
    return (
        origin is not None and not origin.computes and origin.statement is scope.context.statement and not node.control
    )


def _star_items(syntax: exp.Expr, scope: Scope) -> Iterator[Item]:
    """Yield the columns of a `*`."""
    origin = origin_of("expression", syntax, scope.context.statement, scope.label, computes=False)
    inner = isinstance(syntax.parent and syntax.parent.parent, exp.CTE)
    context, tree = scope.context, scope.context.statement.tree
    # PostgreSQL's view depends on every column that a `*` covers, also on those that it then discards.
    binds = context.tables.migrates and context.rules.views_bind_star and tree.args.get("kind") == "VIEW"
    for item in stars.expand(syntax, scope):
        if binds and isinstance(item, Field):
            context.note_named(item.node, syntax, proves=False)
        # A CTE adds no node for a column that is only passed on. A long chain of wide CTEs would be slow.
        if isinstance(item, Field) and not (inner and _is_passed_on(item.node, scope)):
            item = Field(item.column, Node([item.node], origin=origin))
        yield item


def _columns_call(syntax: exp.Expr) -> exp.Columns | None:
    parts = syntax.walk(prune=lambda part: isinstance(part, exp.Query))
    return next((part for part in parts if isinstance(part, exp.Columns) and not part.args.get("unpack")), None)


def _spread(call: exp.Expr, scope: Scope) -> Sequence[Item]:
    """Return the columns of an item without an alias that has several: `inline(x)`, or `explode` of a map."""
    rules = scope.context.rules
    if not rules.generators_spread and not (
        rules.select_unnest_spreads_structs and isinstance(call.this, exp.Column | exp.Struct)
    ):
        return []
    origin = scope.context.origin("expression", call, scope.label)
    if rules.select_unnest_spreads_structs:  # a struct gives columns, and a list gives rows
        value = expressions.evaluate(call.this, scope, origin)
        return structs.fields_of(value) if structs.is_one(value) else []
    value = expressions.evaluate(call, scope, origin)
    if isinstance(call, exp.Inline):
        return structs.fields_of(value) or [Gap("inline()", blurred([value]), lambda column: member(value, column))]
    names = ["pos"] * isinstance(call, exp.Posexplode) + (
        ["key", "value"] if row_functions.is_map(call.this, scope) else ["col"]
    )
    return [Field(rules.word(name), value) for name in names]

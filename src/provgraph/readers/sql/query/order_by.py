"""Resolves the keys of GROUP BY and ORDER BY, and finds the limits that make an order decide rows."""

from sqlglot import exp

from provgraph.readers.flow.nodes import Gap, Node, Relation, blurred
from provgraph.readers.sql.query import expressions
from provgraph.readers.sql.query.origins import generator_for, written
from provgraph.readers.sql.query.scopes import Range, Scope


def key(syntax: exp.Expr, output: Relation, scope: Scope, outputs_first: bool = True) -> Node:
    """Return the value of a key, which may also be the position or the name of a select item."""
    if isinstance(syntax, exp.Ordered):
        syntax = syntax.this
    if isinstance(syntax, exp.Collate):
        syntax = syntax.this
    if isinstance(syntax, exp.Paren):
        syntax = syntax.unnest() if isinstance(syntax.unnest(), exp.Literal | exp.Column) else syntax
    if isinstance(syntax, exp.Literal) and syntax.is_int:
        if scope.clause == "group" and not scope.context.rules.group_by_position:
            return Node()  # a constant
        leading = output.items[: int(syntax.name)]
        if any(isinstance(item, Gap) for item in leading):
            scope.context.report(syntax, f"column {syntax.name} is not known, because * cannot be expanded.")
            return blurred(item.node for item in leading)
        if leading and len(leading) == int(syntax.name):
            return leading[-1].node
        if output.items and not scope.context.rules.position_may_be_constant:
            scope.context.report(syntax, f"there is no column {syntax.name}, as {len(output.items)} are selected.")
        return Node()
    if isinstance(syntax, exp.Var | exp.Column) and syntax.name.upper() == "ALL" and not output.named("all"):
        return Node(item.node for item in output.items)
    if isinstance(syntax, exp.Column) and not syntax.table:
        name = scope.context.rules.column(syntax.this).key
        matches = output.named(name)
        # `SELECT a.x ... GROUP BY x` means a.x, even where it is not known which other tables have an x.
        if matches and (
            outputs_first or (name not in scope.aliases and len(matches) == 1 and _passed_on(matches[0].node))
        ):
            return matches[0].node
    return expressions.evaluate(syntax, scope)


def _passed_on(node: Node) -> bool:
    return node.origin is not None and not node.origin.computes


def cutting(syntax: exp.Expr, output: Relation, scope: Scope, cuts: bool = False) -> list[Node]:
    """Return the conditions that ORDER BY and the limits put on rows, and set the order of `output`.

    An order decides rows only if some are then cut off, here or by the query around this one.
    """
    context = scope.context
    limits = [clause for name in ("limit", "offset") if (clause := syntax.args.get(name))]
    order = []
    for name in ("order", "sort", "cluster", "distribute"):
        if clause := syntax.args.get(name):
            keys = [key(part, output, scope) for part in clause.expressions]
            if name != "distribute":
                text = _with_limits(clause, limits, scope) if limits else None
                order.append(expressions.deciding(keys, context.origin("order-by", clause, scope.label, text)))
    if not order and len(scope.ranges) == 1 and not syntax.args.get("group"):
        order = list(scope.ranges[0].relation.order)
    output.order = order
    nodes = list(order) if limits or cuts else []
    for limit in limits:
        parts = [part for part in limit.iter_expressions() if not isinstance(part, exp.Literal)]
        values = [expressions.evaluate(part, scope) for part in parts if part.name.upper() != "ALL"]
        if values:
            nodes.append(expressions.deciding(values, context.origin("order-by", limit, scope.label)))
    return nodes


def _with_limits(clause: exp.Expr, limits: list[exp.Expr], scope: Scope) -> str:
    generator = generator_for(scope.context.rules)
    return " ".join(written(part, generator) for part in (clause, *limits))


def ordered(relation: Relation, syntax: exp.Expr, scope: Scope) -> Relation:
    """Apply the ORDER BY and limit that follow a set operation or a query in brackets."""
    if not any(syntax.args.get(name) for name in ("order", "limit", "offset")):
        return relation
    result = relation.with_items(relation.items)
    # Some databases let these keys carry the qualifiers of a branch, or name what a bracketed query does not select.
    outer = scope.inner()
    outer.ranges = list(relation.reads)
    qualifiers = [
        use.args["table"] for use in (syntax.args.get("order") or exp.Null()).find_all(exp.Column) if use.table
    ]
    if not outer.ranges:
        outer.ranges = [Range((scope.context.rules.part(name).key,), name.name, relation) for name in qualifiers]
    inner = outer.inner()
    inner.ranges = [Range((), "the query", relation)]
    result.rows = Node(control=[relation.rows, *cutting(syntax, result, inner)])
    return result

"""Tells the inputs that land in an expression's value from those that only decide it."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from sqlglot import exp

from provgraph.readers.sql import queries
from provgraph.readers.sql.flow import Field, Node, Origin, Relation, member, struct
from provgraph.readers.sql.scopes import Scope

_Parts = Iterable[tuple[exp.Expr | Node | None, bool]]  # each with whether it is control
_CONSTANT = (exp.Literal, exp.Null, exp.Boolean, exp.DataType, exp.Var, exp.Identifier)
_MAY_BE_VARIABLE = (exp.Parameter, exp.Placeholder, exp.Anonymous, exp.Dot, exp.Bracket)
_DATE_PART = re.compile(r"year|quarter|month|week|day|hour|minute|(milli|micro)?second|yy|yyyy|qq|mm|dd|wk|hh|mi|ss|ms")


def evaluate(syntax: exp.Expr, scope: Scope, origin: Origin | None = None) -> Node:
    """The value of an expression. It is walked without recursion, as a long sum or OR is a deep tree."""
    data: dict[Node, None] = {}
    control: dict[Node, None] = {}
    pending: list[tuple[exp.Expr | Node | None, bool]] = [(syntax, False)]
    while pending:
        part, deciding = pending.pop()
        if type(part) is exp.Column and type(part.this) is not exp.Star:
            part = scope.resolve(part)
        elif isinstance(part, _MAY_BE_VARIABLE):
            part = scope.context.outer_value(part, scope) or part
        if isinstance(part, Node):
            (control if deciding else data)[part] = None
        elif part is not None and not isinstance(part, _CONSTANT):
            rule = _rule_for(type(part))
            parts = rule(part, scope) if rule else ((child, False) for child in part.iter_expressions())
            pending.extend(reversed([(child, deciding or decides) for child, decides in parts]))
    return Node(data, control, origin)


def conditions(syntax: exp.Expr | None, role: str, scope: Scope) -> list[Node]:
    """One node for each term of an AND, so that an edge shows only the term that it comes from."""
    nodes = []
    pending = [syntax] if syntax is not None else []
    while pending:
        term = pending.pop()
        if isinstance(term, exp.Where | exp.Having | exp.Qualify | exp.PreWhere) or (
            isinstance(term, exp.Paren) and isinstance(term.this, exp.And | exp.Paren)
        ):
            pending.append(term.this)
        elif isinstance(term, exp.And):
            pending += (term.expression, term.this)
        else:
            nodes.append(deciding([evaluate(term, scope)], scope.context.origin(role, term, scope.label)))
    return nodes


def deciding(values: Iterable[Node], origin: Origin) -> Node:
    """A condition: whatever feeds or controls the values is control."""
    return Node(control=values, origin=origin)


def _case(syntax: exp.Case, scope: Scope) -> _Parts:
    return [
        (syntax.this, True),
        *((branch, False) for branch in syntax.args["ifs"]),
        (syntax.args.get("default"), False),
    ]


def _if(syntax: exp.Expr, scope: Scope) -> _Parts:
    return [(syntax.this, True), (syntax.args.get("true"), False), (syntax.args.get("false"), False)]


def _decode(syntax: exp.DecodeCase, scope: Scope) -> _Parts:
    parts = syntax.expressions
    return [(part, index == 0 or (index % 2 == 1 and index + 1 < len(parts))) for index, part in enumerate(parts)]


def _value_then_keys(syntax: exp.Expr, scope: Scope) -> _Parts:
    """FILTER, an aggregate's ORDER BY or LIMIT, MAX_BY: the first argument is the value, and the rest choose it."""
    return [(part, part is not syntax.this) for part in syntax.iter_expressions()]


def _within_group(syntax: exp.WithinGroup, scope: Scope) -> Iterator[tuple[exp.Expr, bool]]:
    yield syntax.this, False
    yield syntax.expression, True
    if isinstance(syntax.this, exp.PercentileCont | exp.PercentileDisc | exp.Mode):  # they return a sorted value
        yield from ((key, False) for key in syntax.expression.expressions)


def _window(syntax: exp.Window, scope: Scope) -> Iterator[tuple[exp.Expr | None, bool]]:
    yield syntax.this, False
    rules = scope.context.rules
    named = (scope.syntax.args.get("windows") if scope.syntax else None) or []
    windows = {rules.column(window.this).key: window for window in named}
    window: exp.Expr | None = syntax
    while window is not None:
        yield from ((key, True) for key in window.args.get("partition_by") or ())
        yield window.args.get("order"), True
        yield window.args.get("spec"), True
        base = window.args.get("alias")
        known = isinstance(base, exp.Identifier) and str(window.args.get("over")).upper() != "KEEP"
        window = windows.pop(rules.column(base).key, None) if base is not None and known else None
        if base is not None and known and window is None:
            scope.context.report(syntax, f'the window "{base.name}" is not defined in this query.')


def _count(syntax: exp.Count, scope: Scope) -> _Parts:
    if syntax.this is None or isinstance(syntax.this, exp.Star | exp.Literal):
        return [(scope.counted(), False)]
    if (
        isinstance(syntax.this, exp.Column)
        and syntax.this.is_star
        and (one := scope.range_named(syntax.this.parts[:-1]))
    ):
        return [(one.relation.counted, False)]
    return [(part, False) for part in syntax.iter_expressions()]


def _subquery(syntax: exp.Expr, scope: Scope) -> _Parts:
    relation = queries.query(syntax, scope.inner("subquery"))
    select = syntax.unnest()
    whole = len(relation.items) > 1 or str(select.args.get("kind")).upper() == "STRUCT"
    values = [struct(relation)] if whole else [item.node for item in relation.items]
    return [*((value, False) for value in values), (relation.rows, True)]


def _exists(syntax: exp.Exists, scope: Scope) -> _Parts:
    if not isinstance(syntax.this, exp.Query):
        return [(part, False) for part in syntax.iter_expressions()]
    # Only whether there is a row matters, not what is selected.
    return [(queries.query(syntax.this, scope.inner("subquery")).rows, True)]


def _membership(syntax: exp.Expr, scope: Scope) -> _Parts:
    """`IN (SELECT ...)`, and a comparison with `ANY` or `ALL` of a subquery, are control on both sides."""
    other = syntax.args.get("expression")
    asks = bool(syntax.args.get("query")) or (
        isinstance(other, exp.Any | exp.All) and isinstance(other.this, exp.Query)
    )
    return [(part, asks) for part in syntax.iter_expressions()]


def _star(syntax: exp.Expr, scope: Scope) -> _Parts:
    return [(struct(Relation(queries.expand_star(syntax, scope))), False)]


def _dot(syntax: exp.Dot, scope: Scope) -> _Parts:
    if isinstance(syntax.expression, exp.Identifier):
        return [(member(evaluate(syntax.this, scope), scope.context.rules.column(syntax.expression)), False)]
    if isinstance(syntax.expression, exp.Star):
        return [(syntax.this, False)]
    # `schema.function(x)`, or `column.method(x)`: the left side counts only if it is a known column.
    left = syntax.this
    if isinstance(left, exp.Identifier | exp.Dot | exp.Column) and not left.find(exp.Func):
        names = list(left.find_all(exp.Identifier, bfs=False))
        key = scope.context.rules.column(names[0]).key if names else ""
        if not any(one.relation.named(key) or (len(names) == 2 and one.names[-1:] == (key,)) for one in scope.ranges):
            return [(syntax.expression, False)]
        if len(names) <= 2 and not isinstance(left, exp.Column):
            left = exp.Column(this=names[-1].copy(), table=names[0].copy() if len(names) == 2 else None)
    return [(left, False), (syntax.expression, False)]


def _struct(syntax: exp.Struct, scope: Scope) -> _Parts:
    fields = []
    for position, part in enumerate(syntax.expressions):
        if isinstance(part, exp.PropertyEQ):
            fields.append(Field(scope.context.rules.column(part.this), evaluate(part.expression, scope)))
        else:
            fields.append(Field(queries.output_column(part, position, scope), evaluate(part, scope)))
    return [(struct(Relation(fields)), False)]


def _named_argument(syntax: exp.Expr, scope: Scope) -> _Parts:
    return [(syntax.expression, False)]


def _collate(syntax: exp.Collate, scope: Scope) -> _Parts:
    return [(syntax.this, False)]


def _function(syntax: exp.Anonymous, scope: Scope) -> _Parts:
    arguments = syntax.expressions
    name = syntax.name.lower()
    if name == "values" and arguments and (incoming := scope.range_named([exp.to_identifier("excluded")])):
        return [(scope.column_of(incoming, scope.context.rules.column(arguments[0]), syntax), False)]
    if name == "count_big" and arguments and isinstance(arguments[0], exp.Star):
        return [(scope.counted(), False)]
    if "date" in name or "time" in name:  # the parser takes the unit of a function it does not know for a column
        arguments = [part for part in arguments if not _is_date_part(part, scope)]
    return [(part, False) for part in arguments]


def _is_date_part(syntax: exp.Expr, scope: Scope) -> bool:
    if not isinstance(syntax, exp.Column) or syntax.table or not _DATE_PART.fullmatch(syntax.name.lower()):
        return False
    return not any(one.relation.named(syntax.name.lower()) for one in scope.ranges)


_RULES: dict[type, Callable[[Any, Scope], _Parts] | None] = {
    exp.Case: _case,
    exp.If: _if,
    exp.Nvl2: _if,
    exp.DecodeCase: _decode,
    exp.Filter: _value_then_keys,
    exp.Order: _value_then_keys,
    exp.Limit: _value_then_keys,
    exp.HavingMax: _value_then_keys,
    exp.ArgMax: _value_then_keys,
    exp.ArgMin: _value_then_keys,
    exp.WithinGroup: _within_group,
    exp.Window: _window,
    exp.Count: _count,
    exp.Exists: _exists,
    exp.Star: _star,
    exp.Column: _star,
    exp.Dot: _dot,
    exp.Struct: _struct,
    exp.Kwarg: _named_argument,
    exp.PropertyEQ: _named_argument,
    exp.Collate: _collate,
    exp.Anonymous: _function,
    **dict.fromkeys((exp.In, exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE), _membership),
    **dict.fromkeys((exp.Select, exp.Subquery, exp.Union, exp.Except, exp.Intersect), _subquery),
}


def _rule_for(kind: type) -> Callable[[Any, Scope], _Parts] | None:
    if kind not in _RULES:
        _RULES[kind] = next((_RULES[base] for base in kind.__mro__[1:] if _RULES.get(base)), None)
    return _RULES[kind]

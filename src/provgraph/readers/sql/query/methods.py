"""Tells `column.method(x)` from `schema.function(x)`, and restores the columns that sqlglot parsed as bare names."""

import re
from collections.abc import Sequence

from sqlglot import exp

from provgraph.readers.sql.query.scopes import Scope

_NAMED = (
    exp.XMLElement,
    exp.Anonymous,
    exp.PropertyEQ,
    exp.Kwarg,
    exp.ColumnDef,
    exp.OpenJSONColumnDef,
    exp.ScopeResolution,
)
_ALL_NAMES = (exp.Table, exp.TableAlias, exp.Lambda, exp.DataType, exp.Parameter, exp.Collate)
XML = ("value", "query", "exist", "nodes", "modify")
_BOUND = re.compile(r"""sql:(?:column|variable)\s*\(\s*["']([^"'()]+)["']\s*\)""")
_METHODS = re.compile(r"value|query|exist|nodes|modify|write|tostring|st[a-z]+|get[a-z]+|isdescendantof|extract")


def as_column(parts: Sequence[exp.Expr]) -> exp.Column:
    """Return a column for a dotted name that sqlglot parsed as something else."""
    names = ("this", "table", "db", "catalog")
    return exp.Column(**{name: part.copy() for name, part in zip(names, reversed(parts), strict=False)})


def bound_in(xquery: exp.Expr, scope: Scope) -> list[exp.Expr]:
    """Return the columns and variables that a T-SQL XQuery reads with `sql:column("a.x")` and `sql:variable("@x")`."""
    names = _BOUND.findall(xquery.name) if isinstance(xquery, exp.Literal | exp.National) else []
    values: list[exp.Expr] = [exp.maybe_parse(name, dialect=scope.context.rules.parser) for name in names]
    for part in (part for value in values for part in value.walk()):
        part.meta["start"] = xquery.meta.get("start", 0)  # its own position is in the string
    return values


def receiver(call: exp.Dot, scope: Scope) -> exp.Expr | None:
    """Return the value that a method is called on, or None if the call is of a function."""
    left: exp.Expr = call.this
    if isinstance(left, exp.Identifier | exp.Dot | exp.Column) and not left.find(exp.Func, exp.Parameter, exp.Query):
        names = list(left.parts if isinstance(left, exp.Column) else left.find_all(exp.Identifier, bfs=False))
        return as_column(names) if names and _is_method(names, call.expression.name, scope) else None
    _restore_columns(left)
    return left


def _restore_columns(value: exp.Expr) -> None:
    """Turn bare names back into columns. sqlglot strips them before a method call, even inside a subquery."""
    for part in list(value.walk(prune=lambda node: isinstance(node, exp.Column) or _is_name(node))):
        parent = part.parent
        called = isinstance(parent, exp.Dot) and (part is parent.expression or isinstance(parent.expression, exp.Func))
        label = part.arg_key in ("alias", "using") or (part.arg_key == "this" and isinstance(parent, _NAMED))
        if _is_name(part) and not called and not label and not isinstance(parent, _ALL_NAMES):
            part.replace(as_column(list(part.find_all(exp.Identifier, bfs=False))))


def _is_name(syntax: exp.Expr) -> bool:
    while isinstance(syntax, exp.Dot) and isinstance(syntax.expression, exp.Identifier):
        syntax = syntax.this
    return isinstance(syntax, exp.Identifier)


def _is_method(names: Sequence[exp.Expr], method: str, scope: Scope) -> bool:
    rules = scope.context.rules
    key = rules.column(names[0]).key
    if len(names) > 1 and scope.range_named(names[:1]):
        return True
    ranges = [source for outer in scope.outwards() for source in outer.ranges]
    if rules.type_methods:
        built_in = len(names) == 1 and key != "dbo" and bool(_METHODS.fullmatch(method.lower()))
        return built_in and any(source.relation.named(key) or source.relation.gaps for source in ranges)
    return rules.method_calls and any(source.relation.named(key) for source in ranges)

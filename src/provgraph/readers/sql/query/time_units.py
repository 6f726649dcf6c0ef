"""Tells units of time, such as `day` in `DATEDIFF(day, a, b)`, from columns.

sqlglot confuses them in both directions.
"""

import re

from sqlglot import exp

from provgraph.readers.sql.query.scopes import Scope

_TAKES_A_UNIT = re.compile(r"(?:date|time|datetime|timestamp)_?(?:add|sub|diff|part|name|trunc|bucket)(?:_big)?")
_DATE_PART = re.compile(
    r"(?:sql_tsi_)?(?:year|quarter|month|(?:iso_?)?week|(?:week)?day|hour|minute|(?:milli|micro|nano)?second)s?"
    r"|dayof(?:year|week)|yy|yyyy|qq|mm|dd|dw|dy|wk|ww|hh|mi|ss|ms|epoch"
)


def keyword(syntax: exp.Var, scope: Scope) -> list[tuple[exp.Expr, bool]]:
    """Return the column that sqlglot has parsed as a keyword, because it is where a function takes a unit."""
    if syntax.arg_key in ("unit", "zone") and isinstance(syntax.parent, exp.Func):
        name = exp.Identifier(this=syntax.name, quoted=False)
        key = scope.context.rules.column(name).key
        if not _DATE_PART.fullmatch(syntax.name.lower()) and any(source.relation.named(key) for source in scope.ranges):
            return [(exp.Column(this=name), False)]
    return []


def date_arithmetic(syntax: exp.Expr, scope: Scope) -> list[tuple[exp.Expr, bool]]:
    """Return the inputs of `DATEDIFF(day, a, b)`.

    In a dialect without it, `day` is parsed as a column and `b` as the unit.
    """
    unit = syntax.args.get("unit")
    if isinstance(unit, exp.Var) and _is_date_part(syntax.this, scope) and not _DATE_PART.fullmatch(unit.name.lower()):
        return [(syntax.expression, False), (exp.column(unit.name.lower()), False)]
    return [(part, False) for part in syntax.iter_expressions()]


def without_unit(name: str, arguments: list[exp.Expr], scope: Scope) -> list[exp.Expr]:
    """Return the arguments without the unit, which sqlglot parses as a column in a function that it does not know."""
    if name in ("identity", "get_format"):  # these start with a type
        return arguments[1:] if len(arguments) > 1 else arguments
    if not _TAKES_A_UNIT.fullmatch(name) or any(part.is_string and part.name.isalpha() for part in arguments[:2]):
        return arguments
    unit = next((part for part in (*arguments[:1], *arguments[-1:]) if _is_date_part(part, scope)), None)
    return [part for part in arguments if part is not unit]


def _is_date_part(syntax: exp.Expr, scope: Scope) -> bool:
    if not isinstance(syntax, exp.Column) or syntax.table or not _DATE_PART.fullmatch(syntax.name.lower()):
        return False
    return not any(source.relation.named(syntax.name.lower()) for source in scope.ranges)

"""Resolves names that may not be columns of a table without DDL: a whole row, or a string in SQLite's double quotes."""

import re
from collections.abc import Sequence

from sqlglot import exp

from provgraph.model.evidence import SAME_NAME
from provgraph.model.names import Column
from provgraph.readers.flow.nodes import Gap, Node, blurred
from provgraph.readers.sql.evidence import Choice
from provgraph.readers.sql.query import conventions
from provgraph.readers.sql.query.context import Context

_MAY_TAKE_ROWS = (exp.Cast, exp.ArrayAgg, exp.Count, exp.Anonymous, exp.JSONKeyValue, exp.Paren)
_MATCHES = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Is, exp.Like, exp.Glob, exp.In, exp.Between)
_NOT_A_NAME = re.compile(r"[\W\d]*|%.*", re.DOTALL)  # a separator, a date or a format


def row_or_column(gaps: Sequence[Gap], column: Column, use: exp.Expr, context: Context) -> Node | None:
    """Return the value of a name that is also its table's name, or None where a whole row is unlikely."""
    if not context.rules.whole_row_values or not isinstance(use.parent, _MAY_TAKE_ROWS):
        return None
    if isinstance(use.parent, exp.Paren) and not isinstance(use.parent.parent, exp.Dot):
        return None
    if value := conventions.proved(gaps, column, use, context):
        return value
    context.report(use, f'"{column.name}" could be a whole row, or a column of that name. Load the DDL, or qualify it.')
    return blurred(gap.node for gap in gaps)


def string_or_column(gaps: Sequence[Gap], column: Column, use: exp.Expr, context: Context) -> Node | None:
    """Return the value of a name that SQLite may read as a string, or None where a string is unlikely."""
    if not (isinstance(use, exp.Column) and _in_double_quotes(use, context) and _is_in_value_position(use)):
        return None
    if value := conventions.proved(gaps, column, use, context):
        return value
    if _NOT_A_NAME.fullmatch(column.name) or _is_matched_with_plain_name(use):
        _assume(context, use, "SQLite takes a name in double quotes for a string if no column has it", "the string")
        return Node()
    _assume(context, use, "a name in double quotes is usually a column, although SQLite allows a string", "the column")
    if len(gaps) > 1:
        return blurred(gap.node for gap in gaps)
    return context.tables.evidence.value(Choice(gaps[0], SAME_NAME), column)


def _assume(context: Context, use: exp.Column, reason: str, kind: str) -> None:
    context.assumptions.setdefault(reason, {}).setdefault(f'{kind} "{use.name}"', use)


def _in_double_quotes(use: exp.Column, context: Context) -> bool:
    start = use.this.meta.get("start")
    return not use.table and start is not None and context.statement.piece.text[start : start + 1] == '"'


def _is_in_value_position(use: exp.Column) -> bool:
    """Return whether the name is where constants usually are: not first in a comparison or a call."""
    parent = use.parent
    if isinstance(parent, _MATCHES):
        return use is not parent.this and parent.this.find(exp.Column) is not None
    if isinstance(parent, exp.If):
        return use is not parent.this or (isinstance(parent.parent, exp.Case) and parent.parent.this is not None)
    if isinstance(parent, exp.DPipe) or (
        parent is not None and _NOT_A_NAME.fullmatch(use.name) and isinstance(parent, exp.Func)
    ):
        return True
    return isinstance(parent, exp.Func) and not isinstance(parent, exp.Connector) and use is not parent.this


def _is_matched_with_plain_name(use: exp.Column) -> bool:
    """Return whether it is compared with an unquoted name. In `kind = "active"`, quotes mark a string."""
    parent = use.parent
    owner = parent.parent if isinstance(parent, exp.If) and use is parent.this else parent
    if not isinstance(owner, _MATCHES) and owner is parent:
        return False
    return owner is not None and not any(other.this.args.get("quoted") for other in owner.this.find_all(exp.Column))

"""Evaluates `pg_assumed(a, b)`, which a template leaves in place of a macro that is not defined."""

import re

from sqlglot import exp

from provgraph.model.evidence import MACRO
from provgraph.readers.flow.nodes import Gap, Node, assumed, blurred, computed
from provgraph.readers.sql.evidence import Choice
from provgraph.readers.sql.query.scopes import Scope

FUNCTION = "pg_assumed"
_OPTION = re.compile(  # units of time, types, and stand-ins for variables
    r"(?:year|quarter|month|week|day|hour|minute|(?:milli|micro|nano)?second)s?|epoch|(?:big|small)?int(?:eger)?"
    r"|(?:var)?char|string|text|date|time(?:stamp\w*)?|datetime|bool(?:ean)?|numeric|number|decimal|float|double|pgvar.*"
)


def value_of(call: exp.Anonymous, scope: Scope) -> Node:
    """Return a value that is assumed to come from the columns which the arguments name.

    An argument may be any word, so an unknown one is not reported, and none proves anything about a table.
    """
    parts = call.dfs(prune=lambda part: isinstance(part, exp.Query | exp.Column))
    uses = [part for part in parts if isinstance(part, exp.Column) and isinstance(part.this, exp.Identifier)]
    words = [use for use in uses if not _OPTION.fullmatch(use.name.lower())]
    values = []
    for use in uses:
        likely = any(use is word and (word is words[0] or "_" in word.name or word.table) for word in words)
        likely = likely or _is_operand(use, call)
        values.append(scope.known_value(use) or _without_ddl(use, likely, scope))
    node = computed([assumed(filter(None, values))])
    node.structured = False
    return node


def _is_operand(use: exp.Column, call: exp.Anonymous) -> bool:
    """Return whether a name is part of an expression, as opposed to a label such as `en-us`."""
    parent = use.parent
    if parent is call or use.name.lower().startswith("pgvar"):
        return False
    if isinstance(parent, exp.Sub) and parent.parent is call:
        left, right = parent.this, parent.expression
        if isinstance(left, exp.Column) and isinstance(right, exp.Column):
            return bool(right.parts[0].meta.get("start", 0) - left.this.meta.get("end", 0) > len("-") + 1)
    return not (isinstance(parent, exp.Anonymous) and _OPTION.fullmatch(use.name.lower()))


def unknown_items(item: exp.Expr, scope: Scope) -> Gap | None:
    """Return the gap for the select item `pg_assumed(*)`: more columns, of any names, from the query's tables."""
    if not (isinstance(item, exp.Anonymous) and item.name.lower() == FUNCTION):
        return None
    if [type(argument) for argument in item.expressions] != [exp.Star]:
        return None
    value = blurred(item.node for item in scope.star)
    return Gap("", value, lambda _: value)


def _without_ddl(use: exp.Column, likely: bool, scope: Scope) -> Node | None:
    """Return the column of a table without DDL: one that the load knows of, or a `likely` one of the only table."""
    evidence, column = scope.context.tables.evidence, scope.context.rules.column(use.this)
    ranges = filter(None, [scope.range_named(use.parts[:-1])]) if use.table else scope.ranges
    gaps = [gap for source in ranges for gap in source.relation.gaps if gap.table and gap.may_hold(column.key)]
    if likely and len(gaps) == 1:
        return evidence.take(gaps[0], column, MACRO)
    choice = evidence.choose(gaps, column.key)
    return evidence.value(Choice(choice.gap, MACRO), column) if choice else None

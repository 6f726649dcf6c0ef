"""PIVOT and UNPIVOT."""

import re

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.readers.sql import expressions, queries
from provgraph.readers.sql.flow import Field, Gap, Item, Node, Relation, blurred
from provgraph.readers.sql.scopes import Scope


def turn(clause: exp.Pivot, source: Scope) -> Relation:
    """`source` holds the relation that is turned."""
    if not clause.args.get("fields") or not all(isinstance(part, exp.In) for part in clause.args["fields"]):
        raise InputError("this form of PIVOT is not traced.", source.context.statement.line_of(clause))
    return _unpivot(clause, source) if clause.args.get("unpivot") else _pivot(clause, source)


def _others(source: Scope, used: set[str]) -> list[Item]:
    return [
        item._replace(hidden=item.hidden | used) if isinstance(item, Gap) else item
        for item in source.star
        if isinstance(item, Gap) or item.column.key not in used
    ]


def _pivot(clause: exp.Pivot, source: Scope) -> Relation:
    context, rules = source.context, source.context.rules
    origin = context.origin("expression", clause, source.label)
    keys = [part.this for part in clause.args["fields"]]
    deciders = [expressions.evaluate(key, source) for key in keys]
    values = [expressions.evaluate(aggregate, source) for aggregate in clause.expressions]
    used = {rules.column(use.this).key for part in (*keys, *clause.expressions) for use in part.find_all(exp.Column)}
    group = clause.args.get("group")
    kept = _others(source, used)
    if group:
        kept = [
            item for index, key in enumerate(group.expressions) for item in queries.select_items(key, index, source)
        ]
    names = clause.args.get("columns") or []
    made: list[Item]
    if any(part.find(exp.PivotAny, exp.Query) for part in clause.args["fields"]) or not names:
        node = Node(values, deciders, origin)
        made = [Gap("PIVOT", blurred([node]), lambda _: node)]
    else:  # the parser lists one name for each value and aggregate, with the aggregates changing fastest
        made = [
            Field(rules.column(name), Node([values[index % len(values)]], deciders, origin))
            for index, name in enumerate(names)
        ]
    grouping = expressions.deciding((item.node for item in kept), origin._replace(role="group-by"))
    return Relation([*kept, *made], grouping, source.counted())


def _unpivot(clause: exp.Pivot, source: Scope) -> Relation:
    context, rules = source.context, source.context.rules
    origin = context.origin("expression", clause, source.label)
    (field,) = clause.args["fields"]
    groups: list[list[Item]] = []
    for entry in field.expressions:
        entry = entry.this if isinstance(entry, exp.PivotAlias | exp.Alias) else entry
        if isinstance(entry, exp.Columns):
            groups += ([item] for item in _matching(entry, source))
        else:
            parts = entry.expressions if isinstance(entry, exp.Tuple) else [entry.unnest()]
            groups.append([Field(rules.column(part.this), expressions.evaluate(part, source)) for part in parts])
    turned = [item for group in groups for item in group]
    names = [name for part in clause.expressions for name in part.find_all(exp.Identifier, bfs=False)]
    values = [
        Field(rules.column(name), Node((group[index].node for group in groups if index < len(group)), origin=origin))
        for index, name in enumerate(names)
    ]
    labels = [Field(rules.column(name), Node()) for name in field.this.find_all(exp.Identifier, bfs=False)]
    kept = _others(source, {item.column.key for item in turned if isinstance(item, Field)})
    made = [*values, *labels] if rules.family in ("tsql", "bigquery") else [*labels, *values]
    rows = expressions.deciding((item.node for item in turned), origin._replace(role="unnest"))
    return Relation([*kept, *made], rows, source.counted())


def _matching(columns: exp.Columns, source: Scope) -> list[Item]:
    if isinstance(columns.this, exp.Star):
        return queries.expand_star(columns.this, source)
    try:
        pattern = re.compile(columns.this.name if columns.this.is_string else "(")
    except re.error:
        raise InputError("this form of COLUMNS() is not traced.", source.context.statement.line_of(columns)) from None
    return [item for item in source.star if isinstance(item, Gap) or pattern.search(item.column.name)]

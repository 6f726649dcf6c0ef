"""Resolves columns of tables without DDL: by what the load proves, or else by a convention, which is reported."""

import re
from collections.abc import Iterable, Sequence

from sqlglot import exp

from provgraph.model.evidence import (
    BESIDE_MACRO,
    FILLED,
    MACRO,
    ONLY_CANDIDATE,
    PREFIX,
    PROVED,
    RENAMED,
    SAME_NAME,
    UNQUALIFIED,
)
from provgraph.model.names import Column
from provgraph.readers.flow.nodes import Field, Gap, Item, Node, Relation, assumed, blurred
from provgraph.readers.sql.evidence import Choice
from provgraph.readers.sql.query.context import Context
from provgraph.readers.sql.table_state import Table

ALIAS = "alias"
NEAREST = "nearest"
CORRELATED = "correlated"
_EXPLANATIONS = {
    SAME_NAME: "columns of these names are read from or written to the same place",
    FILLED: "values of these names are written to them",
    ONLY_CANDIDATE: "no other table is a candidate in all the statements that name them",
    PREFIX: "their prefixes fit no other candidate",
    UNQUALIFIED: "what is selected from the other candidates is qualified",
    MACRO: "a macro that is not defined is given their names",
    RENAMED: "a name that is only renamed usually means a column, and not an earlier alias",
    BESIDE_MACRO: "a macro that may add columns is not known to add these",
    ALIAS: "no table of the query is known to have columns of their names",
    NEAREST: "a name in a subquery usually means a column of its own tables",
    CORRELATED: "only the outer query's table is known to have them",
}
_GENERATED_NAME = re.compile(r"_c(?:ol)?\d+")


def assume(context: Context, syntax: exp.Expr, reason: str, what: str) -> None:
    """Record an assumption, to be reported with the others that have the same reason."""
    context.assumptions.setdefault(_EXPLANATIONS[reason], {}).setdefault(what, syntax)


def chosen(choice: Choice, column: Column, others: Sequence[Node], syntax: exp.Expr, context: Context) -> Node:
    """Return the value of a column that evidence places.

    If that is only assumed, the `others` remain possible sources, at the level of their datasets.
    """
    value = context.tables.evidence.value(choice, column)
    if choice.reason == PROVED:
        context.note_named(value.data[0], syntax, proves=False)
        return value
    assume(context, syntax, choice.reason, f"{choice.gap.label}.{column.name}")
    return Node([value, blurred(others)])


def proved(gaps: Sequence[Gap], column: Column, syntax: exp.Expr, context: Context) -> Node | None:
    """Return the value of a column if the load proves that one of the gaps has it. It then hides any other name."""
    choice = context.tables.evidence.choose(gaps, column.key)
    return chosen(choice, column, [], syntax, context) if choice and choice.reason == PROVED else None


def alias_or_column(alias: Node, gaps: Sequence[Gap], column: Column, use: exp.Expr, context: Context) -> Node:
    """Return the value of a name that is an earlier item's alias, unless a table without DDL has such a column."""
    renamed = isinstance(use.parent, exp.Alias) and len(gaps) == 1
    if renamed and gaps[0].table:
        context.tables.evidence.state_column(gaps[0].table, column, RENAMED)
    if value := proved(gaps, column, use, context):
        return value
    others = [alias, *(gap.node for gap in gaps)]
    if renamed:
        return chosen(Choice(gaps[0], RENAMED), column, others, use, context)
    assume(context, use, ALIAS, f"the alias {column.name}")
    return Node([assumed([alias]), blurred(others)])


def among(gaps: Sequence[Gap], plain: Gap | None, column: Column, syntax: exp.Expr, context: Context) -> Node | None:
    """Return the value of a column that any of several tables of one FROM may have, or None if it is ambiguous.

    `plain` is the table whose columns the query seems to write without a qualifier.
    """
    evidence = context.tables.evidence
    # A column of a table that is joined to itself would be ambiguous.
    tables = [gap.table for gap in gaps]
    single = [gap for gap in gaps if gap.label and (gap.table is None or tables.count(gap.table) == 1)]
    if len(single) == 1 and not all(gap.label for gap in gaps):  # the others are what an unknown macro may add
        evidence.take(single[0], column, BESIDE_MACRO)
        return proved(single, column, syntax, context) or chosen(
            Choice(single[0], BESIDE_MACRO), column, [gap.node for gap in gaps], syntax, context
        )
    if len(single) < 2:
        return evidence.take(single[0], column) if single else None
    evidence.state_candidates(single, column, unqualified=plain if plain in single else None)
    choice = evidence.choose(single, column.key)
    return (
        chosen(choice, column, [gap.node for gap in gaps if gap in single or not gap.label], syntax, context)
        if choice
        else None
    )


def in_subquery(
    inner: Sequence[Gap], outer: Sequence[Gap], known: Node | None, column: Column, use: exp.Expr, context: Context
) -> Node | None:
    """Return the value of a name that a subquery's `inner` tables may have, and the queries around it too.

    Those queries have the `outer` tables without DDL, and perhaps a column that is `known` to have the name.
    """
    evidence = context.tables.evidence
    if known is None:
        evidence.state_candidates([*inner, *outer], column, nested=True)
    others = [*(gap.node for gap in (*inner, *outer)), *filter(None, [known])]
    if choice := evidence.choose(inner, column.key):
        return chosen(choice, column, others, use, context)
    choice = evidence.choose(outer, column.key)
    if (choice or known) and (
        len(inner) > 1 or any(_are_local(_compared_with(use) or (), use.find_ancestor(exp.Select)))
    ):
        if choice:
            return chosen(choice._replace(reason=choice.reason or CORRELATED), column, others, use, context)
        assume(context, use, CORRELATED, f"the outer query's {column.name}")
        return Node([assumed(filter(None, [known])), blurred(others)])
    return chosen(Choice(inner[0], NEAREST), column, others, use, context) if len(inner) == 1 else None


def _compared_with(use: exp.Expr) -> list[exp.Column] | None:
    """Return the other columns of the comparison that contains a name, or None if it is not in one."""
    comparison = use.find_ancestor(exp.Predicate, exp.Query)
    if not isinstance(comparison, exp.Predicate):
        return None
    parts = comparison.walk(prune=lambda part: isinstance(part, exp.Query))
    return [part for part in parts if isinstance(part, exp.Column) and part is not use]


def _are_local(uses: Iterable[exp.Column], select: exp.Expr | None) -> list[bool]:
    """Return, for each name, whether it is unqualified or is qualified by one of the query's own tables."""
    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())] if select else []
    names = {"", *(clause.this.alias_or_name.lower() for clause in clauses if clause)}
    return [use.table.lower() in names for use in uses]


def may_be_correlated(use: exp.Expr, select: exp.Expr | None) -> bool:
    """Return whether a name is in a position where a subquery is likely to use an outer column.

    That rules out a whole select item, an aggregate's argument, a key of GROUP BY or ORDER BY, and a comparison with
    constants in a subquery that names no outer table.
    """
    if (
        not isinstance(select, exp.Select)
        or (use.parent if isinstance(use.parent, exp.Alias) else use).parent is select
    ):
        return False
    clause = use.find_ancestor(exp.AggFunc, exp.Group, exp.Order, exp.Select)
    if clause is not None and not isinstance(clause, exp.Select):
        return False
    return _compared_with(use) != [] or not all(_are_local(select.find_all(exp.Column), select))


def named_values(items: Sequence[Item], context: Context) -> list[Field]:
    """Return the items whose names are unique and were chosen by the author."""
    relation = Relation(items)
    return [
        item
        for item in items
        if isinstance(item, Field)
        and len(relation.named(item.column.key)) == 1
        and item.column.key not in context.unnamed
        and not _GENERATED_NAME.fullmatch(item.column.key)
    ]


class SameNames:
    """Values whose positions are not known, and that are assumed to go to the columns of their names."""

    def __init__(self, items: Sequence[Item], context: Context) -> None:
        self.items = items
        self.fields = {item.column.key: item for item in named_values(items, context)}
        self.gaps = [item for item in items if isinstance(item, Gap) and item.label and not item.nameless]
        self._evidence = context.tables.evidence

    def __bool__(self) -> bool:
        return bool(self.fields or self.gaps)

    def value(self, column: Column) -> list[Node]:
        """Return the value that is assumed for a column, if there is one."""
        if column.key in self.fields:
            return [assumed([self.fields[column.key].node])]
        column = Column(column.key, column.name)
        gaps = [gap for gap in self.gaps if gap.may_hold(column.key)]
        if len(gaps) < 2:
            return [self._evidence.take(gap, column, SAME_NAME) for gap in gaps]
        self._evidence.state_candidates(gaps, column)
        choice = self._evidence.choose(gaps, column.key)
        return [self._evidence.value(Choice(choice.gap, SAME_NAME), column)] if choice else []


def _unproved(gap: Gap) -> Gap:
    return gap._replace(table=None, namesakes=tuple(filter(None, (gap.table, *gap.namesakes))))


def through_star(
    table: Table, gaps: Sequence[Gap], listed: Iterable[str], creates: bool, syntax: exp.Expr, context: Context
) -> list[Field]:
    """Return the columns that are inferred to pass through a `*` into a table, except those that are `listed`."""
    evidence, keys = context.tables.evidence, frozenset(listed)
    is_open = any(not gap.label and not gap.nameless for gap in gaps)  # an unknown macro may add any column
    gaps = [gap.hiding(keys) for gap in gaps if gap.label and not gap.nameless]
    columns = {column.key: column for column in evidence.columns_in(gaps)}
    taken: dict[str, Column] = {}  # the columns that later queries read: all that is known of a gap without a table
    if gaps and table.type != "result":
        evidence.state_star(table.name, [_unproved(gap) for gap in gaps] if is_open else gaps, creates)
        taken = evidence.columns(table.name) if any(gap.table is None for gap in gaps) else {}
    origin = context.origin("expression", syntax, text="*")._replace(computes=False)
    fields = []
    for key, (_, name, reason) in sorted((columns | taken).items()):
        holders = [gap for gap in gaps if gap.may_hold(key)]
        choice = evidence.choose(holders, key)
        if choice is None and key in taken and not is_open and len(holders) == 1 and holders[0].table is None:
            choice = Choice(holders[0], reason)
        if choice is None:
            continue
        if creates and choice.reason != PROVED:
            assume(context, syntax, choice.reason, f"{choice.gap.label}.{name}")
        value = evidence.value(choice if creates else Choice(choice.gap, SAME_NAME), Column(key, name))
        fields.append(Field(Column(key, name), Node([value], origin=origin)))
    return fields

"""Resolves BigQuery's wildcard tables: `events_*` reads every table whose name starts with `events_`."""

import operator
from collections.abc import Callable

from sqlglot import exp

from provgraph.model.evidence import SHARDS, Wildcard, question
from provgraph.model.names import Column
from provgraph.model.schemas import UNKNOWN
from provgraph.readers.flow.nodes import Field, Gap, Item, Node, Relation, assumed, blurred
from provgraph.readers.sql.query.context import Context
from provgraph.readers.sql.table_state import Table

_COMPARISONS: dict[type, Callable[[str, str], bool]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}


def with_shards(table: Table, syntax: exp.Expr, context: Context) -> Table:
    """Return a temporary table with the rows of the shards, or the table itself if no file defines a shard."""
    tables = context.tables
    *schema, pattern = table.name.dataset
    if not pattern.endswith("*") or tables.shape(table) != UNKNOWN:
        return table
    tables.evidence.state(Wildcard(table.name))
    names = {column.key for column in tables.catalog.shape(question(SHARDS, table.name)).columns}
    prefix = [Column(key, name) for key, name in zip(schema, table.parts, strict=False)]
    statement = context.statement.tree
    target = statement.this.find(exp.Table) if isinstance(statement, exp.Create) else None
    if target is not None and tables.full_name(target)[:-1] == prefix:
        names.discard(target.name)  # it does not exist yet
    select = syntax.find_ancestor(exp.Select)
    alone = select is not None and not any(join.find(exp.Table) for join in select.args.get("joins") or ())
    where = select.args.get("where") if select else None
    terms = list(where.this.flatten()) if where and isinstance(where.this, exp.And) else [where.this] if where else []
    qualifiers = {syntax.alias.lower(), ""} - (set() if alone else {""})
    shards = [
        tables.relation(tables.named([*prefix, Column(name, name)]))
        for name in sorted(names, reverse=True)
        if all(_may_hold(term, name[len(pattern) - 1 :], qualifiers) for term in terms)
    ]
    if any(shard.gaps for shard in shards):
        context.report(syntax, f"the shards of {table.label} are assumed to have the same columns. Load their DDL.")
    return Table(table.name, table.parts, UNKNOWN, contents=_union(shards, table.label)) if shards else table


def _may_hold(term: exp.Expr, suffix: str, qualifiers: set[str]) -> bool:
    """Return False if the condition compares `_TABLE_SUFFIX` with constants and rules this suffix out."""
    use, *values = [*term.iter_expressions()] or [term]
    if not isinstance(use, exp.Column) or use.name.upper() != "_TABLE_SUFFIX" or use.table.lower() not in qualifiers:
        return True
    if not values or not all(value.is_string for value in values):
        return True
    texts = [value.name for value in values]
    if isinstance(term, exp.In):
        return suffix in texts
    if isinstance(term, exp.Between):
        return texts[0] <= suffix <= texts[1]
    return _COMPARISONS[type(term)](suffix, texts[0]) if type(term) in _COMPARISONS else True


def _union(shards: list[Relation], label: str) -> Relation:
    """Return the union of the shards, by column name. A shard that lacks a column gives it nothing."""
    gaps = [gap for shard in shards for gap in shard.gaps]

    def value(column: Column) -> Node:
        known = [item.node for shard in shards for item in shard.named(column.key)]
        unknown = [gap.resolve(column) for shard in shards if not shard.named(column.key) for gap in shard.gaps]
        return Node([*known, assumed(unknown)] if unknown else known)

    columns = {item.column.key: item.column for shard in shards for item in shard.items if isinstance(item, Field)}
    items: list[Item] = [Field(column, value(column)) for column in columns.values()]
    if gaps:
        namesakes = tuple(gap.table for gap in gaps if gap.table)
        items.append(Gap(label, blurred(gap.node for gap in gaps), value, namesakes=namesakes))
    return Relation(items, Node(control=[shard.rows for shard in shards]), Node(shard.counted for shard in shards))

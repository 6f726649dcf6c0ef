"""Traces RETURNING and OUTPUT: the rows that a change returns, or writes to another table."""

from collections.abc import Sequence

from sqlglot import exp

from provgraph.readers.flow.nodes import Field, Item, Node, Relation
from provgraph.readers.sql.parse.repairs import OUTPUT_INTO
from provgraph.readers.sql.query import sources
from provgraph.readers.sql.query.scopes import Range, Scope
from provgraph.readers.sql.query.select_items import select_items
from provgraph.readers.sql.statements import table_writes, targets


def as_row(existing: Relation, fields: Sequence[Field]) -> list[Item]:
    """Return a written row: the incoming value where there is one, and the table's own column elsewhere."""
    incoming = Relation(fields)
    values = {
        field.column.key: Field(field.column, Node(f.node for f in incoming.named(field.column.key)))
        for field in fields
    }
    items = [values.pop(item.column.key, item) if isinstance(item, Field) else item for item in existing.items]
    return [*items, *values.values()]


def returned(syntax: exp.Expr, old: Range, fields: Sequence[Field], rows: list[Node], scope: Scope) -> Relation | None:
    """Return the rows of RETURNING or OUTPUT, or write them to the table after INTO.

    RETURNING sees the changed rows. OUTPUT sees them as `inserted`, and the old rows as `deleted`.
    """
    clauses = [clause for name in (OUTPUT_INTO, "returning") if (clause := syntax.args.get(name))]
    if not clauses:
        return None
    context = scope.context
    changed = old._replace(relation=old.relation.with_items(as_row(old.relation, fields)))
    states = Scope(context, scope.parent, needs_qualifier=True)
    states.ranges = [changed._replace(names=(name,)) for name in ("inserted", "new")]
    states.ranges += (old._replace(names=(name,)) for name in ("deleted", "old"))
    visible = Scope(context, states, scope.ctes, scope.label, syntax)
    visible.ranges = [changed if source is old else source for source in scope.ranges]
    visible.star = [item for source in visible.ranges for item in source.relation.items]
    result = None
    for clause in clauses:
        parts = enumerate(clause.expressions)
        items = [item for index, part in parts for item in select_items(part, index, visible)]
        relation = Relation(items, Node(control=rows), visible.counted())
        into = clause.args.get("into")
        if not into:
            result = relation
        elif isinstance(into, exp.Schema):
            table = sources.table_named(into.this, context)
            columns = targets.listed(table, into.expressions, scope) or None
            write = table_writes.placed(table, columns, items, context, into)
            write.rows = relation.rows
            table_writes.store(write, context, relation.counted)
        else:
            context.report(clause, "RETURNING ... INTO a variable is not traced here.")
    return result

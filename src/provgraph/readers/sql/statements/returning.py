"""RETURNING and OUTPUT: the rows that a change gives back, or puts into another table."""

from collections.abc import Sequence

from sqlglot import exp

from provgraph.readers.flow.nodes import Field, Item, Node, Relation
from provgraph.readers.sql.parse.repairs import OUTPUT_INTO
from provgraph.readers.sql.query import sources
from provgraph.readers.sql.query.scopes import Range, Scope
from provgraph.readers.sql.query.select_items import select_items
from provgraph.readers.sql.statements import targets, writing


def as_row(existing: Relation, fields: Sequence[Field]) -> list[Item]:
    """A written row: the incoming value where there is one, and the table's own column elsewhere."""
    incoming = Relation(fields)
    values = {one.column.key: Field(one.column, Node(f.node for f in incoming.named(one.column.key))) for one in fields}
    items = [values.pop(item.column.key, item) if isinstance(item, Field) else item for item in existing.items]
    return [*items, *values.values()]


def returned(syntax: exp.Expr, old: Range, fields: Sequence[Field], rows: list[Node], scope: Scope) -> Relation | None:
    """RETURNING sees the rows as changed. OUTPUT sees them as `inserted`, and as they were as `deleted`."""
    clauses = [clause for name in (OUTPUT_INTO, "returning") if (clause := syntax.args.get(name))]
    if not clauses:
        return None
    context = scope.context
    changed = old._replace(relation=old.relation.with_items(as_row(old.relation, fields)))
    states = Scope(context, scope.parent, needs_qualifier=True)
    states.ranges = [changed._replace(names=(name,)) for name in ("inserted", "new")]
    states.ranges += (old._replace(names=(name,)) for name in ("deleted", "old"))
    visible = Scope(context, states, scope.ctes, scope.label, syntax)
    visible.ranges = [changed if one is old else one for one in scope.ranges]
    visible.star = [item for one in visible.ranges for item in one.relation.items]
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
            write = writing.placed(table, columns, items, context, into)
            write.rows = relation.rows
            writing.store(write, context, relation.counted)
        else:
            context.report(clause, "RETURNING ... INTO a variable is not traced here.")
    return result

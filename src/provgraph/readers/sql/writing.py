"""Puts values into a table: as a write if it lasts, and into its contents if it is temporary."""

from collections.abc import Sequence

from sqlglot import exp

from provgraph.model.names import Column
from provgraph.model.revisions import Definition
from provgraph.readers.sql.flow import Field, Gap, Item, Node, Relation, align, blurred
from provgraph.readers.sql.script import Context, Write
from provgraph.readers.sql.tables import Table


def create(table: Table, relation: Relation, context: Context, syntax: exp.Expr, replace: bool = True) -> None:
    """Define the table with the relation's columns, and fill it from them."""
    if context.guards:
        relation = Relation(relation.items, Node(control=[relation.rows, *context.guards]), relation.counted)
    items = _distinctly_named(relation.items)
    fields = [item for item in items if isinstance(item, Field)]
    definition = Definition(table.name, "create", tuple(item.column for item in fields), not relation.gaps)
    if table.contents is not None:
        table.contents = relation.with_items(items)
    else:
        if labels := " and ".join(dict.fromkeys(gap.label for gap in relation.gaps if gap.label)):
            context.report(syntax, f"* cannot be expanded, as the columns of {labels} are not known. Load the DDL.")
        context.writes.append(Write(table, fields, relation.rows, [gap.node for gap in relation.gaps]))
    if replace:
        context.tables.define(table, definition)


def _distinctly_named(items: Sequence[Item]) -> list[Item]:
    """A result may name two columns alike. They stay two."""
    counts: dict[str, int] = {}
    distinct: list[Item] = []
    for item in items:
        if isinstance(item, Field):
            key, name, _ = item.column
            count = counts[key] = counts.get(key, 0) + 1
            if count > 1:
                item = Field(Column(f"{key}#{count}", f"{name}#{count}"), item.node)
        distinct.append(item)
    return distinct


def target_column(table: Table, column: Column, context: Context, syntax: exp.Expr) -> Column | None:
    """The table's own spelling of a column that is written to, or None, with a report, if it has none such."""
    relation = context.tables.relation(table)
    if found := relation.named(column.key):
        column = found[0].column
    elif not relation.gaps:
        context.report(syntax, f'"{column.name}" is not a column of {table.label}. Check the name, or load the DDL.')
        return None
    if table.contents is None:
        context.note_named(table.column(column), syntax)
    return column


def placed(
    table: Table, columns: Sequence[Column | None] | None, items: Sequence[Item], context: Context, syntax: exp.Expr
) -> Write:
    """Match values by position with the listed columns, or else with the table's own."""
    relation = context.tables.relation(table)
    missing = Column("", "")
    slots: Sequence[Item]
    if columns is not None:
        slots = [Field(column or missing, Node()) for column in columns]
    else:
        slots = [Gap(table.label, Node(), lambda _: Node())] if relation.gaps or relation.dispute else relation.items
    aligned = align(slots, items, same_width=columns is not None)
    unknown = [item.label for item in (*aligned.left, *aligned.right) if isinstance(item, Gap) and item.label]
    if not unknown and (
        aligned.right or (aligned.left and (columns is not None or context.rules.family != "postgres"))
    ):
        context.report(syntax, f"{len(items)} values are given for {len(slots)} columns of {table.label}.")
        return Write(table, unplaced=[item.node for item in items])
    if unknown and any(item.node.data or item.node.control or item.node.source for item in aligned.right):
        cause = relation.dispute if columns is None and relation.dispute else ""
        cause = cause or f"the columns of {' and '.join(dict.fromkeys(unknown))} are not known"
        context.report(syntax, f"{cause}, so values cannot be matched by position. Load the DDL, or list the columns.")
    pairs = [*aligned.front, *aligned.back]
    return Write(
        table,
        [Field(slot.column, value.node) for slot, value in pairs if slot.column is not missing],
        unplaced=[*(value.node for slot, value in pairs if slot.column is missing), *(i.node for i in aligned.right)],
    )


def store(write: Write, context: Context, counted: Node | None = None) -> None:
    """Add to what a table holds. `counted` is given where rows are added."""
    table = write.table
    if context.guards and write.fields and counted is None:  # as an UPDATE's own WHERE does
        write.fields = [Field(column, Node([node], context.guards)) for column, node in write.fields]
    elif context.guards:
        write.rows = Node(control=[write.rows, *context.guards])
    if table.contents is None:
        context.writes.append(write)
        return
    before = table.contents
    unplaced = [blurred(write.unplaced)] if write.unplaced else []
    incoming = Relation(write.fields)
    items: list[Item] = [
        Field(item.column, Node([item.node, *(new.node for new in incoming.named(item.column.key)), *unplaced]))
        if isinstance(item, Field) and (unplaced or incoming.named(item.column.key))
        else item
        for item in before.items
    ]
    for new in write.fields:
        if not before.named(new.column.key):
            items.append(Field(new.column, Node([*(gap.resolve(new.column) for gap in before.gaps[:1]), new.node])))
    if unplaced:
        items = [_also_from(item, unplaced[0]) if isinstance(item, Gap) else item for item in items]
    counts = Node([before.counted, counted]) if counted else before.counted
    table.contents = Relation(items, Node(control=[before.rows, write.rows]), counts)


def _also_from(gap: Gap, other: Node) -> Gap:
    return gap._replace(node=Node([gap.node, other]), resolve=lambda column: Node([gap.resolve(column), other]))

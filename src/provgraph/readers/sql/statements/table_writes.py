"""Writes values to a table: as a `Write` if it is permanent, and into its contents if it is temporary."""

from collections.abc import Sequence, Set

from sqlglot import exp

from provgraph.model.evidence import FILLED
from provgraph.model.lineage import Definition
from provgraph.model.names import Column
from provgraph.model.schemas import GENERATED, PARTITION
from provgraph.readers.flow.nodes import (
    UNPLACED,
    Field,
    Gap,
    Item,
    Node,
    Relation,
    align,
    blurred,
    empty_gap,
    labels_of,
)
from provgraph.readers.sql.query import conventions, structs
from provgraph.readers.sql.query.context import Context, Write
from provgraph.readers.sql.table_state import Table


def create(table: Table, relation: Relation, context: Context, syntax: exp.Expr, replace: bool = True) -> None:
    """Define the table with the relation's columns, and fill it from them."""
    if context.guards:
        relation = Relation(relation.items, Node(control=[relation.rows, *context.guards]), relation.counted)
    items = _distinctly_named(relation.items)
    fields = [item for item in items if isinstance(item, Field)]
    definition = Definition(table.name, "create", tuple(item.column for item in fields), not relation.gaps)
    if table.contents is not None:
        table.contents = Relation(items, relation.rows, relation.counted)
    else:
        write = Write(table, fields, relation.rows, [gap.node for gap in relation.gaps])
        if labels := labels_of(relation.gaps):
            listed = (item.column.key for item in fields)
            write.inferred = conventions.through_star(table, relation.gaps, listed, True, syntax, context)
            extent = " in full" if write.inferred else ""
            message = f"* cannot be expanded{extent}, as the columns of {labels} are not known. Load the DDL."
            context.report(syntax, message)
        context.writes.append(write)
    if replace:
        context.tables.define(table, definition)


def _distinctly_named(items: Sequence[Item]) -> list[Item]:
    """Number the columns that share a name. Also drop the marks of generated and partition columns."""
    counts: dict[str, int] = {}
    distinct: list[Item] = []
    for item in items:
        if isinstance(item, Field):
            key, name, kind = item.column
            if kind.endswith((GENERATED, PARTITION)):
                item = Field(Column(key, name, kind.rpartition(" ")[0]), item.node)
            count = counts[key] = counts.get(key, 0) + 1
            if count > 1:
                item = Field(Column(f"{key}#{count}", f"{name}#{count}"), item.node)
        distinct.append(item)
    return distinct


def target_column(table: Table, column: Column, context: Context, syntax: exp.Expr) -> Column | None:
    """Return the table's own spelling of a written column. If it has no such column, report that and return None."""
    relation = context.tables.relation(table)
    if matches := relation.named(column.key):
        column = matches[0].column
    elif not relation.gaps:
        context.report(syntax, f'"{column.name}" is not a column of {table.label}. Check the name, or load the DDL.')
        return None
    if table.contents is None:
        context.note_named(table.column(column), syntax)
    return column


def placed(
    table: Table,
    columns: Sequence[Column | Gap | None] | None,
    items: Sequence[Item],
    context: Context,
    syntax: exp.Expr,
) -> Write:
    """Match values by position with the listed columns, or else with the table's own."""
    relation = context.tables.relation(table)
    missing = Column("", "")
    slots: Sequence[Item]
    if columns is not None:
        slots = [column if isinstance(column, Gap) else Field(column or missing, Node()) for column in columns]
    elif relation.gaps or relation.dispute:
        slots = [empty_gap(table.label)]
    else:
        slots = relation.items
        if not context.rules.short_inserts and (len(items) < len(slots) or context.rules.insert_skips_generated):
            given = [slot for slot in slots if isinstance(slot, Field) and not slot.column.type.endswith(GENERATED)]
            slots = slots if len(items) == len(slots) and not labels_of(items) else given
    aligned = align(slots, items, same_width=columns is not None or not context.rules.short_inserts)
    unknown = labels_of((*aligned.left, *aligned.right))
    if not unknown and any(isinstance(item, Gap) for item in aligned.right):
        unknown = "the query"
    if not unknown and (aligned.right or (aligned.left and (columns is not None or not context.rules.short_inserts))):
        context.report(syntax, f"{len(items)} values are given for {len(slots)} columns of {table.label}.")
        return Write(table, unplaced=[item.node for item in items])
    pairs = [*aligned.front, *aligned.back]
    write = Write(
        table,
        [Field(slot.column, value.node) for slot, value in pairs if slot.column is not missing],
        unplaced=[*(value.node for slot, value in pairs if slot.column is missing), *(i.node for i in aligned.right)],
    )
    if unknown and (rest := [item for item in aligned.right if _has_source(item.node)]):
        free = [slot for slot in aligned.left if isinstance(slot, Gap) or slot.column is not missing]
        if relation.dispute and not relation.gaps and columns is None:
            free = list(relation.items)
        named = _assume_names(write, free, rest, context, syntax)
        cause = (columns is None and relation.dispute) or f"the columns of {unknown} are not known"
        outcome = ", and are assumed to fill the columns of their names" if named else ""
        advice = "Load the DDL, or list the columns."
        context.report(syntax, f"{cause}, so values cannot be matched by position{outcome}. {advice}")
    return write


def _assume_names(
    write: Write, slots: Sequence[Item], items: Sequence[Item], context: Context, syntax: exp.Expr
) -> bool:
    """Assume that values fill the free slots of their names, and return whether any value has a name."""
    table, values = write.table, conventions.SameNames(items, context)
    for slot in slots:
        if isinstance(slot, Field):
            write.fields += (Field(slot.column, node) for node in values.value(slot.column))
    gap = next((slot for slot in slots if isinstance(slot, Gap)), None)
    if gap is None or not values:
        return bool(values)
    taken = gap.hidden.union(item.column.key for item in write.fields)
    if table.contents is not None:
        write.by_name = lambda column: [] if column.key in taken else values.value(column)
        return True
    relation = context.tables.relation(table)
    known = {item.column.key: item.column for item in relation.items if isinstance(item, Field)}
    for key, (column, _) in values.fields.items():
        if key not in taken:
            column = known.get(key) or Column(key, column.name)
            write.inferred += (Field(column, node) for node in values.value(column))
            if key not in known:
                context.tables.evidence.state_column(table.name, column, FILLED)
    write.inferred += conventions.through_star(table, values.gaps, [*taken, *values.fields], False, syntax, context)
    return True


def _has_source(node: Node) -> bool:
    return bool(node.data or node.control or node.source)


def by_name(table: Table, items: Sequence[Item], context: Context, syntax: exp.Expr, drops: bool = False) -> Write:
    """Match values with the table's columns of the same names. With `drops`, it need not have a column for each."""
    write, relation = Write(table), context.tables.relation(table)
    rest: list[Item] = []
    for item in items:
        if isinstance(item, Gap) or (drops and not relation.named(item.column.key)):
            rest.append(item)
        elif column := target_column(table, item.column, context, syntax):
            write.fields.append(Field(column, item.node))
    if not rest:
        return write
    write.unplaced = [item.node for item in rest]
    filled = {item.column.key for item in write.fields}
    free = [item for item in relation.items if isinstance(item, Gap) or item.column.key not in filled]
    if _assume_names(write, free, rest, context, syntax):
        labels = labels_of(rest) or table.label
        message = f"* cannot be expanded, as the columns of {labels} are not known. Both sides are assumed to have"
        context.report(syntax, f"{message} the same. Load the DDL.")
    return write


def passed(relation: Relation, context: Context, syntax: exp.Expr, text: str) -> Relation:
    """Return the relation's columns unchanged, with a step whose text says why they move."""
    origin = context.origin("expression", syntax, text=text)._replace(computes=False)
    return relation.with_items(
        [
            Field(item.column, Node([item.node], origin=origin))
            if isinstance(item, Field)
            else item._replace(node=Node([item.node], origin=origin))
            for item in relation.items
        ]
    )


def empty(table: Table, context: Context, keys: Set[str] | None = None) -> None:
    """Clear a temporary table, or some of its columns, so that what it held reaches nothing later."""
    before = table.contents
    if before is None or context.guards:
        return
    items = [
        (empty_gap(item.label) if keys is None else item.hiding(keys))
        if isinstance(item, Gap)
        else (Field(item.column, Node()) if keys is None or item.column.key in keys else item)
        for item in before.items
    ]
    table.contents = Relation(items) if keys is None else before.with_items(items)


def store(write: Write, context: Context, counted: Node | None = None) -> None:
    """Add a write to what a table holds. `counted` is given if the write adds rows."""
    table = write.table
    write.fields = [structs.as_declared(field, context) for field in write.fields]
    if table.global_temporary and table.contents is None and counted is not None and not context.routine:
        table = context.tables.private_copy(table)
    if context.guards and (write.fields or write.inferred) and counted is None:  # as an UPDATE's own WHERE does
        write.inferred = [Field(column, Node([node], context.guards)) for column, node in write.inferred]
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
    for key, column in {new.column.key: new.column for new in write.fields if not before.named(new.column.key)}.items():
        earlier = [gap.resolve(column) for gap in before.gaps if gap.may_hold(key)]
        held = earlier if len(earlier) < 2 else [blurred(gap.node for gap in before.gaps)]
        items.append(Field(column, Node([*held, *(new.node for new in incoming.named(key)), *unplaced])))
    if len(items) > len(before.items):
        items.append(UNPLACED)
    if unplaced:
        items = [_also_from(item, unplaced[0], write) for item in items]
    counts = Node([before.counted, counted]) if counted else before.counted
    table.contents = Relation(items, Node(control=[before.rows, write.rows]), counts)
    for key, formula in table.formulas.items():
        items = [Field(i.column, formula()) if isinstance(i, Field) and i.column.key == key else i for i in items]
        table.contents = table.contents.with_items(items)


def _also_from(item: Item, unplaced: Node, write: Write) -> Item:
    by_name = write.by_name or (lambda _: [])
    if isinstance(item, Field):
        return Field(item.column, Node([item.node, *values])) if (values := by_name(item.column)) else item
    return item._replace(
        node=Node([item.node, unplaced]),
        resolve=lambda column: Node([item.resolve(column), *by_name(column), unplaced]),
    )

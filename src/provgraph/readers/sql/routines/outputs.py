"""Traces what a routine returns: its result sets, its value, and the parameters that it sets."""

from collections.abc import Sequence

from provgraph.model.lineage import MASKED, UNMASKED, Definition
from provgraph.model.names import Column, Name
from provgraph.model.routines import GUARD, ROWS, Effect, RoutineOutput
from provgraph.model.schemas import UNKNOWN
from provgraph.readers.flow.nodes import Field, Gap, Item, Node
from provgraph.readers.sql.query import conventions
from provgraph.readers.sql.query.context import Context, Write
from provgraph.readers.sql.routines import values
from provgraph.readers.sql.routines.activation import Activation, Output
from provgraph.readers.sql.routines.state import Kind
from provgraph.readers.sql.routines.values import Value
from provgraph.readers.sql.table_state import Table

_VALUE = Column("result", "result")
_OUT = "#out"


def _table(run: Activation, suffix: str) -> Table:
    suffix = (run.output.overload if run.output else "") + suffix
    name = run.script.library.name(run.routine, suffix)
    parts = (*(part.name for part in run.routine[:-1]), run.routine[-1].name + suffix)
    return run.tables.permanent.setdefault(name, Table(name, parts, UNKNOWN, "routine"))


def _write(output: Output, table: Table, role: str, items: Sequence[Item], rows: Node, context: Context) -> None:
    fields = [item for item in items if isinstance(item, Field)]
    gaps = [item for item in items if isinstance(item, Gap)]
    if labels := " and ".join(dict.fromkeys(gap.label for gap in gaps if gap.label)):
        context.report(
            context.statement.tree, f"the result has the columns of {labels}, which are not known. Load the DDL."
        )
    output.roles[table] = role
    output.columns.setdefault(table, {}).update((column.key, column) for column, _ in fields)
    output.incomplete |= {table} if gaps else set()
    listed = (item.column.key for item in fields)
    inferred = conventions.through_star(table, gaps, listed, True, context.statement.tree, context)
    context.writes.append(Write(table, fields, rows, [gap.node for gap in gaps], inferred))


def give(run: Activation, output: Output, value: Value, context: Context, one_row: bool = False) -> None:
    """Write the value of one RETURN to a function's result. With `one_row`, the rows only control the value."""
    kind = output.kind or Kind()
    rows = [value.rows] if value.rows else []
    node = value.node
    items = values.items_of(node)
    if kind.fields and (node.members is not None or len(kind.fields) == 1):
        if len(items) == 1 and len(kind.fields) > 1 and items[0].node.structured and isinstance(items[0], Field):
            node = values.flattened(items[0].node)
        if all(isinstance(item, Field) for item in values.items_of(node)) or len(items) == 1:
            items = values.items_of(values.with_columns(node, kind.fields))
    if kind.many or (rows and not one_row):
        if kind.fields is None and len(items) == 1 and isinstance(items[0], Field):
            items = values.items_of(Node([items[0].node]))
        _write(output, _table(run, ""), "result", items, Node(control=[*rows, *context.guards]), context)
        return
    is_record = node.members is not None and (len(items) > 1 or bool(kind.fields))
    named = items if is_record else [Field(_VALUE, Node(item.node for item in items))]
    control = [*rows, *context.guards]
    chosen = [Field(item.column, Node([item.node], control)) if isinstance(item, Field) else item for item in named]
    _write(output, _table(run, ""), "result" if is_record else "value", chosen, Node(), context)


def set_parameters(run: Activation, output: Output, held: dict[str, Value], context: Context) -> None:
    """Write the values of OUT parameters. A record or a cursor is stored as `parameter.field`."""
    items: list[Item] = []
    for name, value in held.items():
        if value.node.members is None:
            items.append(Field(Column(name, name), value.node))
        for item in values.items_of(value.node) if value.node.members else ():
            if isinstance(item, Field):
                items.append(Field(Column(f"{name}.{item.column.key}", f"{name}.{item.column.name}"), item.node))
            else:
                items.append(Field(Column(name, name), item.node))
        if value.rows:
            items.append(Field(Column(f"{name}.{ROWS}", f"{name}.{ROWS}"), Node(control=[value.rows])))
    _write(output, _table(run, _OUT), "out", items, Node(), context)


def complete(run: Activation, output: Output, first_process: int) -> None:
    """Fill in the signature's outputs and effects, once all the routine's edges are known."""
    ledger, tables = run.script.ledger, run.tables
    processes = list(ledger.processes)[first_process:] if output.roles else []
    sourced = {edge.target.whole() for process in processes for edge in process.edges}
    outputs: dict[Name, RoutineOutput] = {}
    for table, role in output.roles.items():
        columns, whole = tuple(output.columns[table].values()), table not in output.incomplete
        kept = table.name in sourced or (role == "result" and table.shape != UNKNOWN)
        outputs[table.name] = RoutineOutput(table.name.dataset, table.parts, columns, role, whole, kept)
        if kept:
            tables.define(table, Definition(table.name, "create", columns, whole))
            continue
        for process in processes:  # a result that is computed from the arguments alone is not a dataset
            if table.name in process.targets and ledger.processes.pop(process, True) is None:
                others = tuple(name for name in process.targets if name != table.name)
                steps = tuple(
                    s._replace(writes=tuple(n for n in s.writes if n.whole() in others)) for s in process.steps
                )
                ledger.processes[process._replace(targets=others, steps=steps if others else ())] = None
    for forwarded in output.passed_on:
        outputs.setdefault(Name(tables.namespace, forwarded.key), forwarded)
    edges = ledger.from_parameters[str(output.serial)]
    edges = {edge: None for edge in edges if edge.source.column or edge.opaque}
    written = {edge.target for edge in edges}
    for name in dict.fromkeys(edge.target.whole() for edge in edges):
        if name in tables.permanent and name not in outputs:
            table = tables.permanent[name]
            columns = tuple(
                Column(key, column.name) for key, column in table.columns.items() if name.child(key) in written
            )
            outputs[name] = RoutineOutput(name.dataset, table.parts, columns)
    positions = {name: position for position, name in enumerate(outputs)}
    effects = []
    for source, target, kind, _, opaque, masking, assumed, *_ in edges:
        slot, (position, _, part) = int(source.path[1]), (source.column or "-1:#value").partition(":")
        if target.whole() in positions and not (slot == GUARD and outputs[target.whole()].role):
            effect = Effect(slot, part, int(position), positions[target.whole()], target.column, kind, opaque, assumed)
            effects.append(effect._replace(masking=masking) if masking in (MASKED, UNMASKED) else effect)
    distinct = tuple(dict.fromkeys(effects))  # edges may differ only in their fields
    output.signature = output.signature._replace(outputs=tuple(outputs.values()), effects=distinct)


def note_results(output: Output, context: Context) -> None:
    """Record the result sets that a procedure's own queries have returned."""
    for write in context.writes:
        if (
            write.table.type == "routine"
            and write.table not in output.roles
            and write.table.name not in context.relayed
        ):
            output.roles[write.table] = "result"
            output.columns[write.table] = {column.key: column for column, _ in write.fields}
            output.incomplete |= {write.table} if write.unplaced else set()

"""Declares variables, assigns them, and returns them."""

from typing import TYPE_CHECKING

from provgraph.readers.flow.nodes import Field, Node, member
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.query.scopes import Scope
from provgraph.readers.sql.routines import blocks, calls, outputs, statements, types, values
from provgraph.readers.sql.routines.blocks import Assign, Declare, DeclareCursor, DeclareType, Return, Sql, Target
from provgraph.readers.sql.routines.library import TYPE
from provgraph.readers.sql.routines.state import Kind, Machine, Variable
from provgraph.readers.sql.routines.values import Value
from provgraph.readers.sql.script import Write
from provgraph.readers.sql.statements import writing

if TYPE_CHECKING:
    from provgraph.readers.sql.routines.interpreter import Interpreter


def declare(run: "Interpreter", step: Declare) -> None:
    identifier, written, default, _ = step.variable
    name = identifier.name if identifier else ""
    kind = types.kind_of(run, written)
    if kind.table:
        columns = ", ".join(
            f"[{one.name.replace(']', ']]')}] {' '.join(one.type.split())}" for one in kind.fields or ()
        )
        statements.sql(run, Sql(step.piece._replace(text=f"CREATE TABLE {name} ({columns})")))
        return
    value = run.value(step.piece, default, "DECLARE", name) if default else None
    run.machine.declare(Variable(name.lower(), kind, type=written.text if written else ""))
    if value is not None and identifier:
        assign(run, Target((identifier,)), value)


def declare_type(run: "Interpreter", step: DeclareType) -> None:
    kind, library = types.declared(run, step), run.script.library
    if step.lasting or run.exports:
        name = library.placed(step.path) if step.lasting else (*run.routine, *library.folded(step.path))
        library.add(name, TYPE, types.stored(kind))
        run.script.ledger.note(step.piece, "CREATE TYPE", moves_data=False)
    if not step.lasting:
        name_key = f"type {step.path[-1].name.lower()}"
        run.machine.names[name_key] = Variable(name_key, kind)


def declare_cursor(run: "Interpreter", step: DeclareCursor) -> None:
    variable = Variable(step.name.name.lower(), Kind((), many=True), cursor=step)
    run.unopened[run.machine.declare(variable)] = None


def set_variable(run: "Interpreter", step: Assign) -> None:
    target = step.target
    name = ".".join(part.name for part in target.path)
    value = run.value(step.piece, step.value, "SET", name) or Value(Node())
    assign(run, target, value)


def assign(run: "Interpreter", target: Target, value: Value, by_position: bool = False) -> None:
    machine = run.machine
    variable, rest = run.names.variable(target.path)
    if variable is None:
        variable, rest = machine.variable(target.path[0].name.lower()), target.path[1:]
    path = [run.rules.column(part) for part in rest]
    fields = variable.kind.fields
    if fields and not (path or target.element) and value.texts == ():  # NULL empties a record, which keeps its fields
        value = variable.empty()
    elif fields and not path and value.node.members is not None:
        named = all(value.node.members.named(column.key) for column in fields)
        if by_position or not named:
            value = Value(values.with_columns(value.node, fields), value.rows)
    old = machine.read(variable)
    if target.element:  # the conditions on the way here decide which elements there are
        node = values.with_field(old.node, path, lambda before: values.either([before, value.node]))
        is_array = not run.rules.collections and not path
        keys = [run.value(run.current, key, "SET") for key in target.keys if run.rules.collections]
        rows = Node(control=[*([old.rows] if old.rows else []), *machine.conditions, *(k.node for k in keys if k)])
        machine.write(variable, Value(node, None if is_array else rows))
    elif path:
        machine.write(variable, Value(values.with_field(old.node, path, lambda _: value.node), old.rows))
    else:
        machine.write(variable, value)
    if variable.row_of is not None:
        _write_row(run, variable, rest[:1], run.current)


def _write_row(run: "Interpreter", variable: Variable, changed: blocks.Path, piece: Piece) -> None:
    """What a trigger puts into NEW lands in its table."""
    table, row = variable.row_of, run.machine.read(variable).node
    assert table is not None

    def write(scope: Scope) -> None:
        context, tree = scope.context, scope.context.statement.tree
        columns = [run.rules.column(name) for name in changed] or list(run.tables.shape(table).columns)
        found = [writing.target_column(table, column, context, tree) for column in columns]
        fields = [Field(column, member(row, column)) for column in found if column]
        writing.store(Write(table, [one for one in fields if one.node is not table.column(one.column)]), context)

    run.trace(piece, piece._replace(text="SELECT 1"), "SET", write)


def give_back(run: "Interpreter", step: Return) -> None:
    output, machine = run.output, run.machine
    value = None
    if isinstance(step.value, Piece):
        value = run.value(step.piece, step.value, "RETURN") if output or not _is_row(step.value) else None
    elif step.value is not None:
        value = statements.rows_of(run, step.value)
    elif not step.ends:
        value = run.current_row()
    if value is not None and output is not None:
        if output.kind is None and run.rules.returns_status:
            _status(run, step.piece, value)
        else:
            many = bool(output.kind and output.kind.many) or run.rules.returns_result_sets
            run.give(step.piece, value, one_row=not many)
    if step.ends:
        machine.leave(machine.frames[0], machine.frames[0], machine.frames[0].exits)


def _is_row(value: Piece) -> bool:
    """What a trigger returns."""
    return value.text.lower() in ("new", "old", "null")


def _status(run: "Interpreter", piece: Piece, value: Value) -> None:
    """The number that a T-SQL procedure returns counts only where it comes from data."""
    output = run.output
    if output is not None and calls.has_source([value.node]):
        held = {calls.STATUS: value}
        one = piece._replace(text="SELECT 1")
        run.trace(piece, one, "RETURN", lambda scope: outputs.set_parameters(run, output, held, scope.context))


def end_batch(run: "Interpreter", step: blocks.EndBatch) -> None:
    run.close_cursors()
    run.machine = Machine(run.tables)
    for name in [name for name in run.tables.temporary if name.dataset[0].startswith("@")]:
        del run.tables.temporary[name]

"""Traces the declarations of variables, types and cursors, assignments, and RETURN."""

from provgraph.model.routines import TYPE
from provgraph.readers.flow.nodes import Node
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.routines import (
    assignments,
    blocks,
    calls,
    outputs,
    procedure_calls,
    statements,
    types,
)
from provgraph.readers.sql.routines.blocks import Assign, Declare, DeclareCursor, DeclareType, Return, Sql, Target
from provgraph.readers.sql.routines.interpreter import Interpreter
from provgraph.readers.sql.routines.state import Kind, Machine, Variable
from provgraph.readers.sql.routines.values import Value


def declare(run: Interpreter, step: Declare) -> None:
    identifier, written, default, _ = step.variable
    name = identifier.name if identifier else ""
    kind = types.kind_of(run, written)
    if kind.table:
        columns = ", ".join(
            f"[{field.name.replace(']', ']]')}] {' '.join(field.type.split())}" for field in kind.fields or ()
        )
        statements.sql(run, Sql(step.piece._replace(text=f"CREATE TABLE {name} ({columns})")))
        return
    value = run.value(step.piece, default, "DECLARE", name) if default else None
    run.machine.declare(Variable(name.lower(), kind, type=written.text if written else ""))
    if value is not None and identifier:
        assignments.assign(run, Target((identifier,)), value)


def declare_type(run: Interpreter, step: DeclareType) -> None:
    kind, library = types.declared(run, step), run.script.library
    if step.permanent or run.exports:
        name = library.placed(step.path) if step.permanent else (*run.routine, *library.folded(step.path))
        library.add(name, TYPE, types.stored(kind))
        run.script.ledger.note(step.piece, "CREATE TYPE", moves_data=False)
    if not step.permanent:
        name_key = f"type {step.path[-1].name.lower()}"
        run.machine.names[name_key] = Variable(name_key, kind)


def declare_cursor(run: Interpreter, step: DeclareCursor) -> None:
    variable = Variable(step.name.name.lower(), Kind((), many=True), cursor=step)
    run.unopened[run.machine.declare(variable)] = None


def set_variable(run: Interpreter, step: Assign) -> None:
    target = step.target
    name = ".".join(part.name for part in target.path)
    value = run.value(step.piece, step.value, "SET", name) or Value(Node())
    assignments.assign(run, target, value)


def give_back(run: Interpreter, step: Return) -> None:
    """Trace RETURN, and leave the routine unless it only adds rows to the result."""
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
    """Return whether a RETURN's value is one that a trigger returns."""
    return value.text.lower() in ("new", "old", "null")


def _status(run: Interpreter, piece: Piece, value: Value) -> None:
    """Trace the number that a T-SQL procedure returns, but only if it comes from data."""
    output = run.output
    if output is not None and calls.has_source([value.node]):
        held = {procedure_calls.STATUS: value}
        statement = piece._replace(text="SELECT 1")
        run.trace(piece, statement, "RETURN", lambda scope: outputs.set_parameters(run, output, held, scope.context))


def end_batch(run: Interpreter, step: blocks.EndBatch) -> None:
    """Forget the variables, cursors and table variables of a T-SQL batch."""
    run.close_cursors()
    run.machine = Machine(run.tables)
    for name in [name for name in run.tables.temporary if name.dataset[0].startswith("@")]:
        del run.tables.temporary[name]

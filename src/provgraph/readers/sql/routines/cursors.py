"""Opens cursors, and fetches from them."""

from provgraph.readers.flow.nodes import Node
from provgraph.readers.sql.routines import assignments, statements, values
from provgraph.readers.sql.routines.blocks import Fetch, Open
from provgraph.readers.sql.routines.interpreter import Interpreter
from provgraph.readers.sql.routines.state import FETCHED, FOUND
from provgraph.readers.sql.routines.values import Value


def opened(run: Interpreter, step: Open) -> Value:
    """Return the rows of a cursor that is opened. Its query sees the variables as they are now."""
    if step.query is not None:
        return statements.rows_of(run, step.query)
    variable, _ = run.variable(step.cursor)
    if variable is None:
        name = ".".join(part.name for part in step.cursor)
        run.script.ledger.missing(
            step.piece, f"the cursor {name} is not declared in this file, so its rows are not traced."
        )
        return Value(values.blank(None), Node())
    if variable.cursor is None:
        return run.machine.read(variable)
    return run.cursor_rows(variable, step.piece, step.arguments)


def open_cursor(run: Interpreter, step: Open) -> None:
    value = opened(run, step)
    variable, _ = run.variable(step.cursor)
    variable = variable or run.machine.variable(step.cursor[-1].name.lower())
    run.machine.write(variable, value)
    run.cursors[variable] = (len(run.machine.loops), Node(control=[value.rows] if value.rows else []))


def fetch(run: Interpreter, step: Fetch) -> None:
    """Trace FETCH.

    In a loop, the cursor's conditions decide how often the body runs; outside one, they pick the values.
    """
    machine = run.machine
    variable, _ = run.variable(step.cursor)
    value = run.value_of(variable) if variable else opened(run, Open(step.piece, step.cursor))
    rows = [value.rows] if value.rows else []
    depth, picks = run.cursors.get(variable, (0, Node(control=rows))) if variable else (0, Node())
    if len(loops := machine.loops) > depth and (guard := loops[-1].guard) is not None:
        guard.control += rows
        picks.control.clear()
    for status in (FOUND, FETCHED):
        machine.write(machine.variable(status), Value(Node(control=rows)))
    if step.into:
        assignments.spread(
            run, step.piece, step.into, value if step.bulk else values.decided(Value(value.node), [picks])
        )
    run.script.ledger.note(step.piece, "FETCH", moves_data=False)
    statements.when_no_row(run, rows)

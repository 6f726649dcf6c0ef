"""Runs a script, and sends each kind of step to the code for it."""

from provgraph.readers.sql.routines import (
    blocks,
    control,
    cursors,
    definitions,
    statements,
    temp_tables,
    variables,
)
from provgraph.readers.sql.routines.activation import Script
from provgraph.readers.sql.routines.blocks import ScriptStep
from provgraph.readers.sql.routines.interpreter import Actions, Interpreter
from provgraph.readers.sql.routines.reuse import Reuse
from provgraph.readers.statement_results import StatementResults

REUSED_FROM = 20  # steps. A shorter script is parsed again in less time than keeping its results takes

_ACTIONS: Actions = {
    blocks.Bad: lambda run, step: run.script.ledger.fail(step.piece, step.error),
    blocks.Sql: statements.sql,
    blocks.Dynamic: statements.execute,
    blocks.Invoke: statements.call,
    blocks.Open: cursors.open_cursor,
    blocks.Fetch: cursors.fetch,
    blocks.Declare: variables.declare,
    blocks.DeclareType: variables.declare_type,
    blocks.DeclareCursor: variables.declare_cursor,
    blocks.Assign: variables.set_variable,
    blocks.Evaluate: lambda run, step: run.value(step.piece, step.value, "PRINT"),
    blocks.Return: variables.give_back,
    blocks.Prefer: lambda run, step: setattr(run, "prefers", step.winner),
    blocks.EndBatch: variables.end_batch,
    blocks.If: control.branch,
    blocks.Loop: control.loop,
    blocks.Block: control.block,
    blocks.Jump: control.jump,
    blocks.Label: control.label,
    blocks.Routine: definitions.define,
    blocks.Package: definitions.package,
    blocks.Trigger: definitions.bind,
}


def run_script(script: Script, steps: list[ScriptStep], results: StatementResults | None, edition: str) -> None:
    """Trace the steps of a whole file. It reuses and adds to the `results` that this `edition` has given."""
    run = Interpreter(script, _ACTIONS)
    if results and len(steps) >= REUSED_FROM and (reuse := Reuse(run, results, edition)).is_possible:
        script.reuse = reuse.trace
    run.script_steps(steps)
    temp_tables.publish(run)  # the session may continue, and a trigger needs no call

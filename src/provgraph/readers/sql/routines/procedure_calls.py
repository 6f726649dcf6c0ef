"""Traces the call of a procedure: its arguments, its OUT values and its results."""

from provgraph.model.names import Column
from provgraph.model.routines import ROWS, Signature
from provgraph.readers.flow.nodes import (
    Field,
    Node,
    Relation,
)
from provgraph.readers.sql.parse.fragments import masked_statement
from provgraph.readers.sql.query.scopes import Scope
from provgraph.readers.sql.routines import assignments, builtin_routines, overloads, values
from provgraph.readers.sql.routines.blocks import Invoke, Target
from provgraph.readers.sql.routines.calls import (
    Given,
    Outcome,
    apply,
    choose_overloads,
    has_source,
    record_call,
    slots_of,
)
from provgraph.readers.sql.routines.interpreter import Interpreter
from provgraph.readers.sql.routines.state import table_value
from provgraph.readers.sql.routines.values import Value

STATUS = "return"  # among the parameters that a T-SQL procedure sets
_METHODS = ("extend", "delete", "trim")


def invoke(run: Interpreter, step: Invoke) -> list[Relation]:
    """Trace a call of a procedure, and return its result sets."""
    ledger, library = run.script.ledger, run.script.library
    variable, rest = run.variable(step.path)
    if variable is not None and rest:
        if rest[-1].name.lower() == "delete" and not step.arguments:
            run.machine.write(variable, variable.empty())
        if rest[-1].name.lower() in _METHODS:
            return []
    given = [
        (argument.name, run.value(step.piece, argument.value, "CALL") or Value(Node())) for argument in step.arguments
    ]
    known = library.signatures(step.path, run.routine)
    if not known:
        _unknown(run, step, given)
        return []
    results: list[Relation] = []
    choice = choose_overloads(
        run, known, given, lambda: [overloads.type_at(run, argument.value) for argument in step.arguments]
    )
    for signature in choice.fitting:
        record_call(run, signature.label, step.piece.line)

        def call(scope: Scope, signature: Signature = signature) -> Outcome:
            tree, keeps = scope.context.statement.tree, step.inserts is None
            return apply(run, signature, choice, scope, tree, masked_statement(step.piece.text).rstrip(";"), keeps)

        outcome = run.trace(step.piece, step.piece._replace(text="SELECT 1"), "CALL", call) or Outcome()
        results += outcome.results
        if step.inserts is None and run.rules.forwards_result_sets and run.output:
            run.output.passed_on += (output for output in signature.outputs if output.role == "result")
        for index, slot in slots_of(signature, given).items():
            name, written = signature.slots[slot].name, step.arguments[index]
            if signature.slots[slot].mode != "in" and (written.out or not run.rules.marks_out_arguments):
                assignments.assign_to(run, written.value, _passed_out(run, signature, name, outcome))
        if step.status is not None:
            _assign_status(run, step.status, outcome)
    ledger.note(step.piece, "CALL", moves_data=False)
    return results


def _passed_out(run: Interpreter, signature: Signature, name: str, outcome: Outcome) -> Value:
    """Return the value that a call leaves in an OUT parameter."""
    parts = {key.removeprefix(f"{name}."): node for key, node in outcome.out.items() if key.startswith(f"{name}.")}
    rows = parts.pop(ROWS, None)
    node = values.record([Field(Column(key, key), node) for key, node in parts.items()]) if parts else None
    return Value(node or outcome.out.get(name, Node()), rows and Node(control=[rows]))


def _assign_status(run: Interpreter, target: Target, outcome: Outcome) -> None:
    if outcome.results and not run.rules.returns_status:
        assignments.assign(run, target, table_value(outcome.results[0]))
    else:
        assignments.assign(run, target, Value(outcome.value or outcome.out.get(STATUS, Node())))


def _unknown(run: Interpreter, step: Invoke, given: list[Given]) -> None:
    """Record a call of a procedure that no loaded file defines, and report it if data may pass through it."""
    library, ledger = run.script.library, run.script.ledger
    label = library.label(library.folded(step.path))
    built_in = builtin_routines.is_procedure(label)
    if not (built_in and run.rules.packages):
        record_call(run, label, step.piece.line)
    ledger.note(step.piece, "CALL", moves_data=False)
    takes_back = step.inserts or any(argument.out for argument in step.arguments)
    # Where no word marks an OUT argument, a variable that has no value yet must be one.
    unset = any(
        value.texts == () and argument.value.text.lower() in run.machine.names
        for argument, (_, value) in zip(step.arguments, given, strict=True)
    )

    def check() -> None:
        passes = has_source([node for _, value in given for node in (value.node, value.rows) if node])
        if builtin_routines.hides_data(label, step, passes):
            ledger.partial(step.piece, f"what {label} reads, writes or runs is not traced.")
        elif step.inserts or (not built_in and (takes_back or passes or (unset and not run.rules.marks_out_arguments))):
            message = f"{label} is not defined in any loaded file, so what passes through it is not traced. Load it."
            ledger.missing(step.piece, message)

    ledger.when_settled(check)

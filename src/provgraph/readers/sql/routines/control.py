"""Traces branches, loops, jumps and exception handlers. The conditions on the way to a statement are its guards."""

from provgraph.readers.flow.nodes import Node, computed
from provgraph.readers.sql.routines import assignments, blocks, cursors, definitions, statements, values
from provgraph.readers.sql.routines.blocks import Block, Counting, Elements, If, Jump, Label, Loop, Open, Routine
from provgraph.readers.sql.routines.interpreter import Interpreter
from provgraph.readers.sql.routines.state import UNKNOWN_KIND, Cycle, Frame, State, Variable, merged
from provgraph.readers.sql.routines.values import Value

_NO_ROW = "no_data_found"


def branch(run: Interpreter, step: If) -> None:
    """Run each branch of an IF from the same state, and merge the states that they leave."""
    machine = run.machine
    depth = len(machine.conditions)
    taken: list[tuple[State, list[Node]]] = []
    for condition, body in step.branches:
        nodes = run.condition(step.piece, condition, "if")
        before = machine.snapshot()
        machine.conditions += nodes  # they hold for the later branches too, which run only where these fail
        run.steps(body)
        taken.append((machine.snapshot(), nodes))
        machine.restore(before)
    run.steps(step.otherwise)
    state = machine.snapshot()
    for end, nodes in reversed(taken):
        state = merged([end, state], nodes)
    machine.restore(state)
    del machine.conditions[depth:]


def loop(run: Interpreter, step: Loop) -> None:
    """Run a loop's body once, with what it leaves behind fed back to its top."""
    machine, guard = run.machine, Node()
    with run.script.ledger.waiting():
        each = _range(run, step, guard)
        cycle = Cycle(machine, blocks.assigned_names([step]))
        frame = Frame(step.label, len(machine.conditions), guard)
        if step.condition is not None:
            guard.control += run.condition(step.piece, step.condition, "loop")
        machine.frames.append(frame)
        machine.conditions.append(guard)
        names, machine.names = machine.names, machine.names.new_child()
        if each is not None:
            _bind(run, step, each)
        run.steps(step.body)
        if run.rules.variables_last_for_batch:
            names.update(machine.names.maps[0])
        machine.names = names
        del machine.frames[-1], machine.conditions[frame.depth :]
        bottom = merged([*frame.repeats, machine.snapshot()], machine.state.escapes.get((frame, "continue"), ()))
        tested = step.condition is not None or step.over is not None
        after = cycle.close(bottom, [*frame.exits, *([cycle.top, bottom] if tested else [])], guard)
        after.escapes.pop(frame, None)
        after.escapes.pop((frame, "continue"), None)
        machine.restore(after)


def _range(run: Interpreter, step: Loop, guard: Node) -> Value | None:
    """Return the value of the loop's variable, and add what decides how often the loop runs to its guard."""
    over = step.over
    if over is None:
        return None
    if isinstance(over, Counting):
        bounds = (run.value(step.piece, bound, "FOR") for bound in over.bounds)
        first, *others = [value.node if value else Node() for value in bounds]
        guard.control += (first, *others)
        return Value(computed([first], others))
    if isinstance(over, Elements):
        value = run.value(step.piece, over.collection, "FOR") or Value(Node())
        guard.control.append(value.node)
        return value
    value = cursors.opened(run, over) if isinstance(over, Open) else statements.rows_of(run, over)
    guard.control += [value.rows] if value.rows else []
    return value


def _bind(run: Interpreter, step: Loop, each: Value) -> None:
    name = step.variables[0].path[0].name.lower()
    counts = isinstance(step.over, Counting)
    if counts or run.rules.loops_declare_variables or isinstance(step.over, Open):
        run.machine.declare(Variable(name, UNKNOWN_KIND, counter=counts), Value(each.node))
    elif isinstance(step.over, Elements):
        for target in step.variables:
            assignments.assign(run, target, Value(each.node))
    else:
        assignments.spread(run, step.piece, step.variables, Value(each.node))


def block(run: Interpreter, step: Block) -> None:
    """Run a block and its handlers, in a scope of its own."""
    machine = run.machine
    catches = tuple(handler.exceptions for handler in step.handlers)
    frame = Frame(step.label, len(machine.conditions), catches=catches)
    names = machine.names
    machine.names = names.new_child() if step.scoped else names
    before = machine.snapshot() if catches else None
    resumed = run.on_no_row
    run.on_no_row = next(
        (handler.body for handler in step.handlers if handler.resumes and _NO_ROW in handler.exceptions), resumed
    )
    machine.frames.append(frame)
    _body(run, step)
    run.on_no_row = resumed
    frame.catches = ()
    if before is not None:
        _handle(run, step, frame, before)
    machine.frames.pop()
    if frame.exits:
        machine.restore(merged([*frame.exits, machine.snapshot()], machine.state.escapes.get(frame, ())))
    machine.state.escapes.pop(frame, None)
    if step.scoped:
        run.close_cursors()
        for variable in machine.names.maps[0].values():
            if machine.frames[1:] or not run.output:
                machine.state.variables.pop(variable, None)
    machine.names = names


def _body(run: Interpreter, step: Block) -> None:
    """Run a block's steps. Its declarations come first if it has nested routines, which share them."""
    routines: list[blocks.ScriptStep] = [inner for inner in step.body if isinstance(inner, Routine) and inner.nested]
    if not routines:
        run.steps(step.body)
        return
    others = [inner for inner in step.body if not (isinstance(inner, Routine) and inner.nested)]
    declarations = [
        inner for inner in others if isinstance(inner, blocks.Declare | blocks.DeclareType | blocks.DeclareCursor)
    ]
    run.steps(declarations)
    definitions.share(run, routines, blocks.assigned_names(others))
    rest = [
        *routines,
        *(
            inner
            for inner in others
            if not isinstance(inner, blocks.Declare | blocks.DeclareType | blocks.DeclareCursor)
        ),
    ]
    changed = blocks.assigned_names(rest)
    if any(variable.name in changed for variable in run.shared_variables()):
        with run.script.ledger.waiting():
            run.steps(rest)
    else:
        run.steps(rest)


def _handle(run: Interpreter, step: Block, frame: Frame, before: State) -> None:
    """Run a block's handlers, each of which may start from any point of the block."""
    machine = run.machine
    raised = machine.state.escapes.pop((frame, "raise"), ())
    ends = [machine.snapshot()]
    start = merged([before, State(ends[0].variables, ends[0].temporary, alive=before.alive)])
    for variable, given in frame.given.items():
        start.variables[variable] = values.joined([*given, start.variables.get(variable, given[0])])
    control = list(raised)
    for handler in step.handlers:
        if handler.resumes and _NO_ROW in handler.exceptions:
            continue  # it has run after each statement that may find no row
        misses = frame.misses if _NO_ROW in handler.exceptions else []
        machine.restore(start)
        machine.conditions += (*raised, *misses)
        run.steps(handler.body)
        del machine.conditions[frame.depth :]
        ends.append(machine.snapshot())
        control += misses
    machine.restore(merged([*ends[1:], ends[0]], control))


def jump(run: Interpreter, step: Jump) -> None:
    """Leave for the frame or the label that EXIT, CONTINUE, RAISE or GOTO leads to."""
    machine = run.machine
    frames = machine.frames[::-1]
    if step.kind == "goto":
        if step.label in machine.labels:
            run.script.ledger.partial(
                step.piece, "this GOTO goes back, and the values that it carries are not followed."
            )
        else:
            machine.leave(frames[-1], ("goto", step.label), machine.on_the_way.setdefault(step.label, []))
    elif step.kind == "raise":
        catching = (frame for frame in frames if any(not names or step.label in names for names in frame.catches))
        frame = next(catching, frames[-1])
        machine.leave(frame, (frame, "raise"), [])
    else:
        named = (frame for frame in frames if (frame.label == step.label if step.label else frame.guard is not None))
        frame = next(named, frames[-1])
        repeats = step.kind == "continue"
        machine.leave(frame, (frame, "continue") if repeats else frame, frame.repeats if repeats else frame.exits)


def label(run: Interpreter, step: Label) -> None:
    """Merge the states of the GOTOs that lead to a label."""
    machine = run.machine
    machine.labels.add(step.name)
    if arriving := machine.on_the_way.pop(step.name, None):
        conditions = machine.state.escapes.pop(("goto", step.name), ())
        falls_through = machine.state.alive
        machine.restore(merged([*arriving, machine.snapshot()], conditions))
        if not falls_through:  # only the jumps lead here
            machine.state.escapes["goto", step.name] = conditions

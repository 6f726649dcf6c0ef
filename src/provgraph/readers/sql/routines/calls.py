"""Calls of procedures and functions: arguments go where the routine's signature says, and results come back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from sqlglot import exp

from provgraph.model.lineage import COLUMN_CONTROL, DATA, MASKED, Call
from provgraph.model.names import Column, Name
from provgraph.readers.flow.nodes import (
    ASSUMED,
    OPAQUE,
    PRESENT,
    Field,
    Gap,
    Item,
    Node,
    Relation,
    assumed,
    blurred,
    computed,
    leaf,
    member,
)
from provgraph.readers.sql import datatypes
from provgraph.readers.sql.datatypes import Type
from provgraph.readers.sql.parse.fragments import masked
from provgraph.readers.sql.query import masking
from provgraph.readers.sql.query.scopes import Scope
from provgraph.readers.sql.routines import builtin_routines, overloads, temp_tables, values
from provgraph.readers.sql.routines.blocks import Invoke, Path, Target
from provgraph.readers.sql.routines.signatures import GUARD, ROWS, WHOLE, Effect, RoutineOutput, Signature, is_parameter
from provgraph.readers.sql.routines.state import table_value
from provgraph.readers.sql.routines.values import Value
from provgraph.readers.sql.script import Write
from provgraph.readers.sql.tables import Table

if TYPE_CHECKING:
    from provgraph.readers.sql.routines.interpreter import Interpreter

STATUS = "return"  # among the parameters that a T-SQL procedure sets
_METHODS = ("extend", "delete", "trim")

Given = tuple[str, Value]  # an argument, with its name if it has one


@dataclass(slots=True)
class _Outcome:
    results: list[Relation] = field(default_factory=list)
    value: Node | None = None
    out: dict[str, Node] = field(default_factory=dict)


class _Choice(NamedTuple):
    fitting: list[Signature]
    given: Sequence[Given]
    doubtful: bool = False  # the call may not read all the datasets of their results


def argument(run: "Interpreter", syntax: exp.Expr, scope: Scope) -> Given:
    if isinstance(syntax, exp.Kwarg | exp.PropertyEQ):
        return syntax.this.name.lower(), run.names.evaluate(syntax.expression, scope)
    return "", run.names.evaluate(syntax, scope)


def function(
    run: "Interpreter", path: Path, arguments: Sequence[exp.Expr], syntax: exp.Expr, scope: Scope, as_rows: bool = False
) -> Value | None:
    """The value of a call, if a loaded file defines the function."""
    known = [one for one in run.script.library.signatures(path, run.routine) if one.kind == "function"]
    if not known:
        return None
    context = scope.context
    given = [argument(run, part, scope) for part in arguments]
    found: list[Value] = []
    choice = _fitting(run, known, given, lambda: [overloads.type_of(run, part, scope) for part in arguments])
    for signature in choice.fitting:
        _record(run, signature.label, context.statement.line_of(syntax))
        outcome = _apply(run, signature, choice, scope, syntax, masked(context.text(syntax)))
        found += (table_value(relation) for relation in outcome.results)
        if not outcome.results:  # the arguments of a scalar function all count as data
            inputs = [*([outcome.value] if outcome.value else []), *(value.node for _, value in given)]
            node = computed(inputs, [value.rows for _, value in given if value.rows])
            node.structured = False
            found.append(Value(node))
    value = values.joined(found)
    if not as_rows and (effect := masking.effect_of(syntax, context, any(map(_may_show, choice.fitting)))):
        value = Value(computed([value.node], effect=effect), value.rows)
    items = values.items_of(value.node)
    if value.rows and len(items) == 1 and isinstance(items[0], Field) and items[0].column.key == "column_value":
        return Value(items[0].node, value.rows)
    if value.rows and not as_rows and scope.syntax is not None:  # nothing else would carry what picks its rows
        return values.decided(Value(value.node), [value.rows])
    return value


def _may_show(signature: Signature) -> bool:
    """Return whether a function's body reads a table, or passes on an argument that it has not masked."""
    clear = (effect.kind == DATA and effect.masking != MASKED for effect in signature.effects)
    return any(clear) or any(place.role and place.sourced for place in signature.places)


def invoke(run: "Interpreter", step: Invoke) -> list[Relation]:
    """Trace a call of a procedure, and give the results that it sends."""
    ledger, library = run.script.ledger, run.script.library
    variable, rest = run.names.variable(step.path)
    if variable is not None and rest:
        if rest[-1].name.lower() == "delete" and not step.arguments:
            run.machine.write(variable, variable.empty())
        if rest[-1].name.lower() in _METHODS:
            return []
    given = [(one.name, run.value(step.piece, one.value, "CALL") or Value(Node())) for one in step.arguments]
    known = library.signatures(step.path, run.routine)
    if not known:
        _unknown(run, step, given)
        return []
    results: list[Relation] = []
    choice = _fitting(run, known, given, lambda: [overloads.type_at(run, one.value) for one in step.arguments])
    for signature in choice.fitting:
        _record(run, signature.label, step.piece.line)

        def call(scope: Scope, signature: Signature = signature) -> _Outcome:
            tree, keeps = scope.context.statement.tree, step.inserts is None
            return _apply(run, signature, choice, scope, tree, masked(step.piece.text).rstrip(";"), keeps)

        outcome = run.trace(step.piece, step.piece._replace(text="SELECT 1"), "CALL", call) or _Outcome()
        results += outcome.results
        if step.inserts is None and run.rules.forwards_result_sets and run.output:
            run.output.passed_on += (place for place in signature.places if place.role == "result")
        for index, slot in _slots(signature, given).items():
            name, written = signature.slots[slot].name, step.arguments[index]
            if signature.slots[slot].mode != "in" and (written.out or not run.rules.marks_out_arguments):
                run.assign_to(written.value, _passed_out(run, signature, name, outcome))
        if step.status is not None:
            _assign_status(run, step.status, outcome)
    ledger.note(step.piece, "CALL", moves_data=False)
    return results


def _passed_out(run: "Interpreter", signature: Signature, name: str, outcome: _Outcome) -> Value:
    parts = {key.removeprefix(f"{name}."): node for key, node in outcome.out.items() if key.startswith(f"{name}.")}
    rows = parts.pop(ROWS, None)
    node = values.record([Field(Column(key, key), node) for key, node in parts.items()]) if parts else None
    return Value(node or outcome.out.get(name, Node()), rows and Node(control=[rows]))


def _assign_status(run: "Interpreter", target: Target, outcome: _Outcome) -> None:
    if outcome.results and not run.rules.returns_status:
        run.assign(target, table_value(outcome.results[0]))
    else:
        run.assign(target, Value(outcome.value or outcome.out.get(STATUS, Node())))


def _unknown(run: "Interpreter", step: Invoke, given: list[Given]) -> None:
    library, ledger = run.script.library, run.script.ledger
    label = library.label(library.folded(step.path))
    built_in = builtin_routines.is_procedure(label)
    if not (built_in and run.rules.packages):
        _record(run, label, step.piece.line)
    ledger.note(step.piece, "CALL", moves_data=False)
    takes_back = step.inserts or any(one.out for one in step.arguments)
    # Where no word marks an OUT argument, a variable that has no value yet must be one.
    unset = any(
        value.texts == () and one.value.text.lower() in run.machine.names
        for one, (_, value) in zip(step.arguments, given, strict=True)
    )

    def check() -> None:
        passes = has_source([node for _, value in given for node in (value.node, value.rows) if node])
        if builtin_routines.hides_data(label, step, passes):
            ledger.partial(step.piece, f"what {label} reads, writes or runs is not traced.")
        elif step.inserts or (not built_in and (takes_back or passes or (unset and not run.rules.marks_out_arguments))):
            message = f"{label} is not defined in any loaded file, so what passes through it is not traced. Load it."
            ledger.missing(step.piece, message)

    ledger.when_settled(check)


def has_source(nodes: list[Node]) -> bool:
    """Whether a dataset feeds or controls any of them."""
    seen = set(nodes)
    while nodes:
        node = nodes.pop()
        if node.source is not None and not is_parameter(node.source):
            return True
        fresh = {*node.data, *node.control} - seen
        seen |= fresh
        nodes += fresh
    return False


def _record(run: "Interpreter", callee: str, line: int) -> None:
    run.script.ledger.calls[Call(run.label, callee, run.script.ledger.line(line))] = None
    temp_tables.publish(run)
    for variable in run.shared_variables():
        if variable.shared and variable.changed_by_calls:
            run.machine.state.variables[variable] = variable.shared.value


def _fitting(
    run: "Interpreter", known: list[Signature], given: Sequence[Given], types: Callable[[], list[Type | None]]
) -> _Choice:
    """Return the overloads that a call may mean. What they take and give is assumed if the choice matters."""
    fitting = [one for one in known if one.takes([name for name, _ in given])] or known
    if len(fitting) > 1:
        found = types()

        def paired(one: Signature) -> list[tuple[Type | None, Type | None]]:
            slots = _slots(one, given)
            wanted = {index: datatypes.of_text(one.slots[slot].type, run.rules.name) for index, slot in slots.items()}
            return [(kind, wanted.get(index)) for index, kind in enumerate(found)]

        fitting = overloads.best([(one, paired(one)) for one in fitting])
    if len(known) == 1:
        return _Choice(fitting, given)
    differ, read = overloads.differ(fitting), overloads.datasets(fitting)
    passes = differ and any(one.effects for one in fitting) and has_source([value.node for _, value in given])
    if passes or (differ and read):
        cause = "differ only in their types, and the call is assumed to mean each."
    elif read & overloads.datasets([one for one in known if one not in fitting]):
        cause = "share the dataset of their result, and the call is assumed to read all of it."
    else:
        return _Choice(fitting, given)
    run.script.ledger.missing(run.current, f"the overloads of {fitting[0].label} {cause}")
    if passes:
        given = [(name, one if one.node.members else Value(assumed([one.node]), one.rows)) for name, one in given]
    return _Choice(fitting, given, doubtful=True)


def _slots(signature: Signature, given: Sequence[Given]) -> dict[int, int]:
    """The parameter of each argument."""
    slots = signature.slots
    order = [
        n
        for n, slot in enumerate(slots)
        if slot.mode != "out" or signature.kind != "function" or len(given) == len(slots)
    ]
    by_name = {slot.name: n for n, slot in enumerate(slots)}
    found = {
        index: by_name.get(name) if name else next(iter(order[index:]), None) for index, (name, _) in enumerate(given)
    }
    return {index: slot for index, slot in found.items() if slot is not None}


def _apply(
    run: "Interpreter",
    signature: Signature,
    choice: _Choice,
    scope: Scope,
    syntax: exp.Expr,
    text: str,
    keeps_results: bool = False,
) -> _Outcome:
    """`keeps_results` is for results that nothing here reads: the arguments then get edges to their datasets."""
    passed = {slot: choice.given[index][1] for index, slot in _slots(signature, choice.given).items()}
    context, each_row = scope.context, Node()
    # A select item runs for the rows that WHERE keeps, and WHERE is added to this very list later.
    clause = syntax.find_ancestor(exp.Select, exp.From, exp.Join, exp.Where, exp.Having)
    each_row.control = scope.conditions if isinstance(clause, exp.Select) else list(scope.conditions)
    passed[GUARD] = Value(Node(control=[*context.guards, each_row, *([run.called] if run.called else [])]))
    origin = context.origin("expression", syntax, text=text)
    arriving: list[dict[str | None, Node]] = [{} for _ in signature.places]
    for effect in signature.effects:
        if effect.slot in passed:
            source = _part_of(passed[effect.slot], effect)
            source = computed([source], effect=effect.masking) if effect.masking else source
            source = blurred([source]) if effect.opaque and effect.kind == DATA else source
            source = assumed([source]) if effect.assumed else source
            in_column = effect.kind in (DATA, COLUMN_CONTROL) or None
            key = effect.column if effect.column is not None else in_column and ""
            node = arriving[effect.dataset].setdefault(key, Node(origin=origin._replace(name=key or "")))
            (node.data if effect.kind == DATA else node.control).append(source)
    outcome = _Outcome()
    for place, nodes in zip(signature.places, arriving, strict=True):
        if nodes and (not place.role or (keeps_results and place.role == "result" and place.sourced)):
            table = _table(run, place)
            fields = [Field(column, nodes[column.key]) for column in place.columns if column.key in nodes]
            write = Write(table, fields, nodes.get(None, Node()), [nodes[""]] if "" in nodes else [])
            if all(other.table is not table or other.table.name in context.relayed for other in context.writes):
                context.relayed.add(table.name)
            context.writes.append(write)
        if place.role:
            relation = _read(run, place, nodes, choice.doubtful)
            named = {item.column.key: item.node for item in relation.items if isinstance(item, Field)}
            if place.role == "result":
                outcome.results.append(relation)
            elif place.role == "out":
                outcome.out = named
            else:
                outcome.value = Node(named.values(), [relation.rows])
    return outcome


def _part_of(value: Value, effect: Effect) -> Node:
    if effect.part == ROWS:
        return value.rows or Node()
    members = value.node.members
    if effect.part == WHOLE or members is None:
        return value.node
    if 0 <= effect.position < len(members.items) and not members.gaps:
        return members.items[effect.position].node
    return member(value.node, Column(effect.part, effect.part))


def _table(run: "Interpreter", place: RoutineOutput) -> Table:
    name = Name(run.tables.namespace, place.key)
    kind = "routine" if place.key[:2] == ("", "routine") else "file" if place.key[0] == "" else "dataset"
    return run.tables.lasting.setdefault(name, Table(name, place.parts, type=kind))


def _read(run: "Interpreter", place: RoutineOutput, nodes: dict[str | None, Node], doubtful: bool) -> Relation:
    table = _table(run, place) if place.sourced else None

    def value(column: Column) -> Node:
        stored = table and table.column(column)
        parts = (assumed([stored]) if stored and doubtful else stored, nodes.get(column.key), nodes.get(""))
        return Node(part for part in parts if part)

    items: list[Item] = [Field(column, value(column)) for column in place.columns]
    if not place.complete:
        unknown = [node for node in (table and leaf(table.name, OPAQUE), nodes.get("")) if node]
        items.append(Gap(".".join(place.parts), Node(unknown), value, table=table.name if table else None))
    # An edge that only says that a dataset is read would be certain. One value needs none.
    read = table and not (doubtful and place.role == "value") and leaf(table.name, ASSUMED if doubtful else PRESENT)
    rows = [node for node in (read, nodes.get(None)) if node]
    return Relation(items, Node(control=rows), Node([leaf(table.name)] if table else []))

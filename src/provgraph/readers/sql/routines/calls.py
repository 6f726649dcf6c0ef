"""Applies a routine's signature to a call: the arguments go where it says, and the results come back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from provgraph.model.lineage import COLUMN_CONTROL, DATA, MASKED, Call
from provgraph.model.names import Column, Name
from provgraph.model.routines import GUARD, ROWS, WHOLE, Effect, RoutineOutput, Signature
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
from provgraph.readers.sql.parse.fragments import masked_statement
from provgraph.readers.sql.query import datatypes, masking
from provgraph.readers.sql.query.context import Write
from provgraph.readers.sql.query.datatypes import Type
from provgraph.readers.sql.query.scopes import Scope
from provgraph.readers.sql.routines import overloads, temp_tables, values
from provgraph.readers.sql.routines.activation import Activation
from provgraph.readers.sql.routines.blocks import Path
from provgraph.readers.sql.routines.state import table_value
from provgraph.readers.sql.routines.values import Value
from provgraph.readers.sql.table_state import Table

Given = tuple[str, Value]  # an argument, with its name if it has one


@dataclass(slots=True)
class Outcome:
    """What a call returns: result sets, a scalar value, and the values of OUT parameters."""

    results: list[Relation] = field(default_factory=list)
    value: Node | None = None
    out: dict[str, Node] = field(default_factory=dict)


class _Choice(NamedTuple):
    """The overloads that a call may mean, and its arguments."""

    fitting: list[Signature]
    given: Sequence[Given]
    doubtful: bool = False  # the call may not read all the datasets of their results


def function(
    run: Activation,
    path: Path,
    arguments: Sequence[exp.Expr],
    syntax: exp.Expr,
    scope: Scope,
    evaluate: Callable[[exp.Expr, Scope], Given],
    as_rows: bool = False,
) -> Value | None:
    """Return the value of a call, or None unless a loaded file defines the function."""
    known = [overload for overload in run.script.library.signatures(path, run.routine) if overload.kind == "function"]
    if not known:
        return None
    context = scope.context
    given = [evaluate(part, scope) for part in arguments]
    results: list[Value] = []
    choice = choose_overloads(run, known, given, lambda: [overloads.type_of(run, part, scope) for part in arguments])
    for signature in choice.fitting:
        record_call(run, signature.label, context.statement.line_of(syntax))
        outcome = apply(run, signature, choice, scope, syntax, masked_statement(context.text(syntax)))
        results += (table_value(relation) for relation in outcome.results)
        if not outcome.results:  # the arguments of a scalar function all count as data
            inputs = [*([outcome.value] if outcome.value else []), *(value.node for _, value in given)]
            node = computed(inputs, [value.rows for _, value in given if value.rows])
            node.structured = False
            results.append(Value(node))
    value = values.joined(results)
    if not as_rows and (effect := masking.effect_of(syntax, context, any(map(_may_reveal, choice.fitting)))):
        value = Value(computed([value.node], effect=effect), value.rows)
    items = values.items_of(value.node)
    if value.rows and len(items) == 1 and isinstance(items[0], Field) and items[0].column.key == "column_value":
        return Value(items[0].node, value.rows)
    if value.rows and not as_rows and scope.syntax is not None:  # nothing else would carry what picks its rows
        return values.decided(Value(value.node), [value.rows])
    return value


def _may_reveal(signature: Signature) -> bool:
    """Return whether a function's body reads a table, or passes on an argument that it has not masked."""
    clear = (effect.kind == DATA and effect.masking != MASKED for effect in signature.effects)
    return any(clear) or any(output.role and output.sourced for output in signature.outputs)


def has_source(nodes: list[Node]) -> bool:
    """Return whether a dataset feeds or controls any of the nodes. The list is consumed."""
    seen = set(nodes)
    while nodes:
        node = nodes.pop()
        if node.source is not None and node.source.kind != "parameter":
            return True
        fresh = {*node.data, *node.control} - seen
        seen |= fresh
        nodes += fresh
    return False


def record_call(run: Activation, callee: str, line: int) -> None:
    """Record a call. The callee can see the caller's temporary tables, and may change shared variables."""
    run.script.ledger.calls[Call(run.label, callee, run.script.ledger.line(line))] = None
    temp_tables.publish(run)
    for variable in run.shared_variables():
        if variable.shared and variable.changed_by_calls:
            run.machine.state.variables[variable] = variable.shared.value


def choose_overloads(
    run: Activation, known: list[Signature], given: Sequence[Given], types: Callable[[], list[Type | None]]
) -> _Choice:
    """Return the overloads that a call may mean. If the choice matters, their edges are marked as assumed."""
    fitting = [overload for overload in known if overload.takes([name for name, _ in given])] or known
    if len(fitting) > 1:
        argument_types = types()

        def paired(overload: Signature) -> list[tuple[Type | None, Type | None]]:
            slots = slots_of(overload, given)
            wanted = {
                index: datatypes.of_text(overload.slots[slot].type, run.rules.name) for index, slot in slots.items()
            }
            return [(kind, wanted.get(index)) for index, kind in enumerate(argument_types)]

        fitting = overloads.best([(signature, paired(signature)) for signature in fitting])
    if len(known) == 1:
        return _Choice(fitting, given)
    differ, read = overloads.differ(fitting), overloads.datasets(fitting)
    passes = (
        differ and any(signature.effects for signature in fitting) and has_source([value.node for _, value in given])
    )
    if passes or (differ and read):
        cause = "differ only in their types, and the call is assumed to mean each."
    elif read & overloads.datasets([overload for overload in known if overload not in fitting]):
        cause = "share the dataset of their result, and the call is assumed to read all of it."
    else:
        return _Choice(fitting, given)
    run.script.ledger.missing(run.current, f"the overloads of {fitting[0].label} {cause}")
    if passes:
        given = [
            (name, value if value.node.members else Value(assumed([value.node]), value.rows)) for name, value in given
        ]
    return _Choice(fitting, given, doubtful=True)


def slots_of(signature: Signature, given: Sequence[Given]) -> dict[int, int]:
    """Return the position of each argument's parameter, by the argument's position."""
    slots = signature.slots
    order = [
        n
        for n, slot in enumerate(slots)
        if slot.mode != "out" or signature.kind != "function" or len(given) == len(slots)
    ]
    by_name = {slot.name: n for n, slot in enumerate(slots)}
    positions = {
        index: by_name.get(name) if name else next(iter(order[index:]), None) for index, (name, _) in enumerate(given)
    }
    return {index: slot for index, slot in positions.items() if slot is not None}


def apply(
    run: Activation,
    signature: Signature,
    choice: _Choice,
    scope: Scope,
    syntax: exp.Expr,
    text: str,
    keeps_results: bool = False,
) -> Outcome:
    """Write the arguments to the routine's tables, and return what the call gives back.

    Set `keeps_results` if nothing here reads the results. The arguments then get edges to the results' datasets.
    """
    passed = {slot: choice.given[index][1] for index, slot in slots_of(signature, choice.given).items()}
    context, each_row = scope.context, Node()
    # A select item runs for the rows that WHERE keeps, and WHERE is added to this same list later.
    clause = syntax.find_ancestor(exp.Select, exp.From, exp.Join, exp.Where, exp.Having)
    each_row.control = scope.conditions if isinstance(clause, exp.Select) else list(scope.conditions)
    passed[GUARD] = Value(Node(control=[*context.guards, each_row, *([run.called] if run.called else [])]))
    origin = context.origin("expression", syntax, text=text)
    arriving: list[dict[str | None, Node]] = [{} for _ in signature.outputs]
    for effect in signature.effects:
        if effect.slot in passed:
            source = _part_of(passed[effect.slot], effect)
            source = computed([source], effect=effect.masking) if effect.masking else source
            source = blurred([source]) if effect.opaque and effect.kind == DATA else source
            source = assumed([source]) if effect.assumed else source
            in_column = effect.kind in (DATA, COLUMN_CONTROL) or None
            key = effect.column if effect.column is not None else in_column and ""
            node = arriving[effect.output].setdefault(key, Node(origin=origin._replace(name=key or "")))
            (node.data if effect.kind == DATA else node.control).append(source)
    outcome = Outcome()
    for output, nodes in zip(signature.outputs, arriving, strict=True):
        if nodes and (not output.role or (keeps_results and output.role == "result" and output.sourced)):
            table = _table(run, output)
            fields = [Field(column, nodes[column.key]) for column in output.columns if column.key in nodes]
            write = Write(table, fields, nodes.get(None, Node()), [nodes[""]] if "" in nodes else [])
            if all(other.table is not table or other.table.name in context.relayed for other in context.writes):
                context.relayed.add(table.name)
            context.writes.append(write)
        if output.role:
            relation = _read(run, output, nodes, choice.doubtful)
            named = {item.column.key: item.node for item in relation.items if isinstance(item, Field)}
            if output.role == "result":
                outcome.results.append(relation)
            elif output.role == "out":
                outcome.out = named
            else:
                outcome.value = Node(named.values(), [relation.rows])
    return outcome


def _part_of(value: Value, effect: Effect) -> Node:
    """Return the part of an argument that an effect reads."""
    if effect.part == ROWS:
        return value.rows or Node()
    members = value.node.members
    if effect.part == WHOLE or members is None:
        return value.node
    if 0 <= effect.position < len(members.items) and not members.gaps:
        return members.items[effect.position].node
    return member(value.node, Column(effect.part, effect.part))


def _table(run: Activation, output: RoutineOutput) -> Table:
    name = Name(run.tables.namespace, output.key)
    kind = "dataset" if name.is_table else "routine" if name.kind == "routine" else "file"
    return run.tables.permanent.setdefault(name, Table(name, output.parts, type=kind))


def _read(run: Activation, output: RoutineOutput, nodes: dict[str | None, Node], doubtful: bool) -> Relation:
    """Return one of a routine's results, as stored in its dataset and as computed from this call's arguments."""
    table = _table(run, output) if output.sourced else None

    def value(column: Column) -> Node:
        stored = table and table.column(column)
        parts = (assumed([stored]) if stored and doubtful else stored, nodes.get(column.key), nodes.get(""))
        return Node(part for part in parts if part)

    items: list[Item] = [Field(column, value(column)) for column in output.columns]
    if not output.complete:
        unknown = [node for node in (table and leaf(table.name, OPAQUE), nodes.get("")) if node]
        items.append(Gap(".".join(output.parts), Node(unknown), value, table=table.name if table else None))
    # An edge that only says that a dataset is read would be certain. One value needs none.
    read = table and not (doubtful and output.role == "value") and leaf(table.name, ASSUMED if doubtful else PRESENT)
    rows = [node for node in (read, nodes.get(None)) if node]
    return Relation(items, Node(control=rows), Node([leaf(table.name)] if table else []))

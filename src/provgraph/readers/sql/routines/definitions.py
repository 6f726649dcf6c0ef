"""Traces routines, packages and triggers. Each body is traced where it is defined, once for all its callers."""

import re
from collections import ChainMap
from itertools import pairwise

from sqlglot import exp

from provgraph.model.facts import facts_of
from provgraph.model.lineage import Call
from provgraph.model.migrations import BIND
from provgraph.model.names import Column, Name
from provgraph.model.routines import (
    CURSORS,
    GUARD,
    PACKAGE,
    ROWS,
    SIGNATURE,
    TRIGGERS,
    WHOLE,
    PackageCursor,
    Signature,
    Slot,
    TriggerBinding,
    parameter_name,
)
from provgraph.model.schemas import UNKNOWN
from provgraph.readers.flow.nodes import Field, Gap, Node, Relation, leaf, struct
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.query.scopes import Scope
from provgraph.readers.sql.routines import blocks, caller_temp_tables, outputs, temp_tables, types, values
from provgraph.readers.sql.routines.activation import Output
from provgraph.readers.sql.routines.blocks import Package, Parameter, Routine, Trigger
from provgraph.readers.sql.routines.interpreter import Interpreter
from provgraph.readers.sql.routines.migration_marks import defining, overload_key
from provgraph.readers.sql.routines.state import UNKNOWN_KIND, Kind, Variable, merged, table_value
from provgraph.readers.sql.routines.syntax import embedded
from provgraph.readers.sql.routines.syntax.tokens import Tokens
from provgraph.readers.sql.routines.values import Feedback, Value
from provgraph.readers.sql.statements import marks, table_writes
from provgraph.readers.sql.statements.updatable_views import note_trigger
from provgraph.readers.sql.table_state import Table

_ASKS_TABLE = re.compile(r"\btg_(?:table_name|relname|relid|argv|name)\b", re.IGNORECASE)

_TABLE_TYPE = re.compile(r"(?:any\s+)?table\b", re.IGNORECASE)
_CONSTANT = re.compile(r"null\b.*|true|false|n?'.*|[^a-z]*", re.IGNORECASE | re.DOTALL)


def define(outer: Interpreter, routine: Routine) -> None:
    """Trace a routine's body, and publish its signature for its callers."""
    with defining(outer, routine):
        _define(outer, routine)


def _define(outer: Interpreter, routine: Routine) -> None:
    script, library = outer.script, outer.script.library
    name = (*outer.routine, *library.folded(routine.path)) if routine.nested else library.placed(routine.path)
    if routine.kind == "trigger":
        _trigger(outer, routine, name)
        return
    key = overload_key(routine, outer.rules)
    with outer.routine_named(name, shares=routine.nested) as run:
        script.routines += 1
        run.tables._results.pop(library.name(name).routine, None)  # a new definition numbers its results from 1
        output = run.output = Output(Signature(key, run.label, routine.kind), script.routines)
        first_process = len(script.ledger.processes)
        script.ledger.from_parameters[str(output.serial)] = {}
        run.called = leaf(parameter_name(run.tables.namespace, output.serial, GUARD))
        _enter(run, routine, output)
        if library.is_further_overload(name, key):
            output.overload = f"({', '.join(slot.type or slot.name for slot in output.signature.slots)})"
        lent = _borrow(run, routine, output)
        run.script_steps(routine.body)
        _finish(run, routine, output, lent)
        temp_tables.publish(run)

    def publish() -> None:
        outputs.complete(run, output, first_process)
        library.add(name, SIGNATURE, facts=[output.signature])

    script.ledger.when_settled(publish)


def _enter(run: Interpreter, routine: Routine, output: Output) -> None:
    """Declare a routine's parameters, and note what it returns."""
    slots = []
    for slot, parameter in enumerate(routine.parameters):
        name = parameter.name.name.lower() if parameter.name else f"${slot + 1}"
        declared = " ".join(parameter.type.text.lower().split()) if parameter.type else ""
        slots.append(Slot(name, parameter.mode, parameter.default is not None, declared))
        kind = types.kind_of(run, parameter.type)
        value = _argument(run.tables.namespace, output.serial, slot, kind)
        if (run.rules.table_variables and (kind.table or _is_read_as_table(name, routine))) or (
            run.rules.table_parameters and parameter.type and _TABLE_TYPE.match(parameter.type.text)
        ):
            _table_parameter(
                run, name, value if kind.table else _argument(run.tables.namespace, output.serial, slot, Kind((), True))
            )
            continue
        computes = run.rules.computed_defaults and parameter.name
        if computes and parameter.default and not _CONSTANT.fullmatch(parameter.default.text):
            default = run.value(routine.piece, parameter.default, "DECLARE", name)
            value = values.joined([value, Value(default.node, default.rows)]) if default else value
        variable = run.machine.declare(Variable(name, kind, type=declared), None if parameter.mode == "out" else value)
        if run.rules.numbered_parameters:
            run.machine.names[f"${slot + 1}"] = variable
        if parameter.mode != "in":
            output.variables.append(variable)
    output.signature = output.signature._replace(slots=tuple(slots))
    returns = routine.returns
    if returns is not None and returns.columns:
        output.kind = Kind(tuple(run.rules.column(column.name) for column in returns.columns if column.name), many=True)
        if run.rules.out_parameters_are_result:
            output.variables = [run.machine.declare(Variable(field.key.lower())) for field in output.kind.fields or ()]
    elif routine.kind == "function" and run.rules.out_parameters_are_result and output.variables:
        fields = tuple(run.rules.word(variable.name) for variable in output.variables)
        rows = bool(returns and returns.rows)
        output.kind = Kind(fields if len(fields) > 1 or rows else None, rows)
    elif returns is not None:
        kind = types.kind_of(run, returns.type) if returns.type or not returns.rows else UNKNOWN_KIND
        output.kind = Kind(kind.fields, kind.many or returns.rows)


def _borrow(run: Interpreter, routine: Routine, output: Output) -> dict[str, Relation | None]:
    """Add a parameter for each of the callers' temporary tables, and return the first contents of those that are
    passed.
    """
    lent = {}
    for name, kind in caller_temp_tables.needed(run, routine):
        slot = len(output.signature.slots)
        output.signature = output.signature._replace(slots=(*output.signature.slots, Slot(name, "in", True)))
        if kind is not None:
            lent[name] = _table_parameter(
                run,
                caller_temp_tables.table_name(run, name),
                _argument(run.tables.namespace, output.serial, slot, kind),
            ).contents
    return lent


def _is_read_as_table(name: str, routine: Routine) -> bool:
    """Return whether the body selects from a parameter. This finds table types that no loaded file defines."""
    marks = (f"from {name} ", f"join {name} ")
    texts = (" ".join(step.piece.text.lower().split()) + " " for step in blocks.walk(routine.body))
    typed = next(
        parameter.type for parameter in routine.parameters if parameter.name and parameter.name.name.lower() == name
    )
    return typed is not None and not types.is_scalar(typed) and any(mark in text for text in texts for mark in marks)


def _argument(namespace: str, serial: int, slot: int, kind: Kind) -> Value:
    """Return the placeholder for an argument of this kind."""

    def part(key: str, position: int = -1) -> Node:
        return leaf(parameter_name(namespace, serial, slot, key, position))

    if kind.fields is None:
        return Value(part(WHOLE), part(ROWS) if kind.many else None)
    items = [Field(column, part(column.key, position)) for position, column in enumerate(kind.fields)]
    node = values.record(items or [Gap("", part(WHOLE), lambda column: part(column.key))])
    return Value(node, part(ROWS) if kind.many or kind.table or not items else None)


def _table_parameter(run: Interpreter, name: str, value: Value) -> Table:
    table = Table(Name(run.tables.namespace, (name,)), (name,), contents=values.relation_of(value))
    run.tables.temporary[table.name] = table
    return table


def _finish(run: Interpreter, routine: Routine, output: Output, lent: dict[str, Relation | None]) -> None:
    """Return to the caller what the OUT parameters or the table variable hold at any of the routine's exits."""
    machine = run.machine
    frame = machine.frames[0]
    machine.restore(merged([*frame.exits, machine.snapshot()], machine.state.escapes.get(frame, ())))
    machine.state.escapes.clear()
    held = {variable.name: machine.read(variable) for variable in output.variables}
    for name, before in lent.items():
        table = run.tables.temporary.get(Name(run.tables.namespace, (caller_temp_tables.table_name(run, name),)))
        if table is not None and table.contents is not None and table.contents is not before:
            kept = {item.node for item in before.items} if before else set()
            changed = [item for item in table.contents.items if item.node not in kept]
            held[name] = table_value(table.contents.with_items(changed))
    returned = lent.keys() & held
    slots = (slot._replace(mode="inout") if slot.name in returned else slot for slot in output.signature.slots)
    output.signature = output.signature._replace(slots=tuple(slots))
    piece = routine.piece._replace(text="SELECT 1")
    returns = routine.returns
    if returns and returns.variable:
        table = run.tables.temporary.get(Name(run.tables.namespace, (returns.variable.name.lower(),)))
        if table is not None and table.contents is not None:
            run.give(routine.piece, table_value(table.contents))
    elif held and routine.kind == "function" and run.rules.out_parameters_are_result:
        if not (output.roles or (output.kind and output.kind.many)):
            run.give(routine.piece, run.current_row())
    elif held:
        run.trace(
            routine.piece, piece, "RETURN", lambda scope: outputs.set_parameters(run, output, held, scope.context)
        )


def bind(run: Interpreter, trigger: Trigger) -> None:
    """Record the table of a PostgreSQL trigger. Its function is defined separately, perhaps in another file."""
    library = run.script.library
    table = types.table_of(run, trigger.table)
    name = library.placed(trigger.function)
    _note_watched(run, trigger, table)
    note_trigger(table, run.tables)
    if run.tables.migrates:  # the load finds which triggers are left in the end
        detail = marks.binding(trigger.name, trigger.rows, trigger.when)
        run.script.ledger.mark(marks.mark(BIND, trigger.piece.line, [library.name(name, TRIGGERS), table.name], detail))
    else:
        binding = TriggerBinding(table.name.dataset, table.parts, tuple(trigger.rows.items()), trigger.when)
        library.add(name, TRIGGERS, facts=[binding])
    run.script.ledger.calls[Call(run.label, library.label(name), run.script.ledger.line(trigger.piece.line))] = None
    run.script.ledger.note(trigger.piece, "CREATE TRIGGER", moves_data=False)


def _note_watched(run: Interpreter, trigger: Trigger, table: Table) -> None:
    """Record the columns of `UPDATE OF x` and `IF UPDATE(x)` as named. Their values are not read."""

    def note(scope: Scope) -> None:
        for name in trigger.columns:
            if (column := table_writes.target_column(table, run.rules.column(name), scope.context, name)) is not None:
                scope.context.note_named(table.column(column), name)

    if trigger.columns:
        run.trace(trigger.piece, trigger.piece._replace(text="SELECT 1"), "CREATE TRIGGER", note)


def _trigger(outer: Interpreter, routine: Routine, name: tuple[Column, ...]) -> None:
    """Trace a trigger's body once for each table that it is bound to."""
    library, tables = outer.script.library, outer.tables
    bindings: list[tuple[Table | None, dict[str, str], str]] = []
    if routine.trigger is not None:
        note_trigger(watched := types.table_of(outer, routine.trigger.table), tables)
        bindings.append((watched, routine.trigger.rows, ""))
    elif outer.rules.trigger_functions:
        for binding in facts_of(library.find(name, TRIGGERS) or library.find(name[-1:], TRIGGERS), TriggerBinding):
            table_name = Name(tables.namespace, binding.table)
            bindings.append(
                (
                    tables.permanent.setdefault(table_name, Table(table_name, binding.parts)),
                    dict(binding.aliases),
                    binding.when,
                )
            )
    shared: set[str] = set()
    if bindings[1:] and any(_ASKS_TABLE.search(step.piece.text) for step in blocks.walk([routine], routines=True)):
        shared = {column.key for table, *_ in bindings if table for column in tables.shape(table).columns}
    for table, aliases, when in bindings or [(None, {}, "")]:
        with outer.routine_named(name, shares=False) as run:
            relation = tables.relation(table) if table else _unbound(run, routine)
            if table and routine.trigger:
                _note_watched(run, routine.trigger, table)
            run.machine.conditions.append(relation.rows)
            may_lack = frozenset(
                shared - {removal.key for removal in tables.shape(table).gone} if shared and table else ()
            )
            for alias, row in ({"new": "new", "old": "old"} | aliases).items():
                variable = Variable(alias, UNKNOWN_KIND, row_of=table if row == "new" else None, may_lack=may_lack)
                run.machine.declare(variable, Value(struct(Relation(relation.items))))
            transitions = ("inserted", "deleted") if outer.rules.inserted_and_deleted else aliases
            run.relations = dict.fromkeys(transitions, relation)
            if when:
                run.machine.conditions += run.condition(routine.piece, routine.piece._replace(text=when), "if")
            run.script_steps(routine.body)


def _unbound(run: Interpreter, routine: Routine) -> Relation:
    """Return the row of a trigger function that no loaded trigger uses. Reading a field of it is reported."""

    def field(column: Column) -> Node:
        message = f"no loaded CREATE TRIGGER uses {run.label}, so the table of NEW and OLD is not known. Load it."
        run.script.ledger.missing(routine.piece, message)
        return Node()

    return Relation([Gap("NEW", Node(), field)])


def package(outer: Interpreter, step: Package) -> None:
    """Trace a package's specification or body. The body sees the specification's variables and cursors."""
    script, library = outer.script, outer.script.library
    name = library.placed(step.path)
    key = name[-1].name.lower()
    with defining(outer, step), outer.routine_named(name, shares=False) as run:
        known = script.packages.get(key) if not step.specification else None
        run.machine.names = ChainMap(known.maps[0] if known else {}, run.machine.session)
        script.packages[key] = run.machine.names
        if known is None and not step.specification:
            for column in (library.find(name, PACKAGE) or UNKNOWN).columns:
                run.machine.declare(Variable(column.key, UNKNOWN_KIND), Value(Node()))
            exported = facts_of(library.find(name, CURSORS), PackageCursor)
            run.steps([_cursor_from(cursor, step.piece) for cursor in exported])
        run.exports = step.specification
        run.script_steps(step.body)
        if step.specification:
            declared = [inner for inner in blocks.walk(step.body) if isinstance(inner, blocks.Declare)]
            members = [_member(declaration.variable, declaration.constant) for declaration in declared]
            if members:
                library.add(name, PACKAGE, members)
            if cursors := [inner for inner in blocks.walk(step.body) if isinstance(inner, blocks.DeclareCursor)]:
                library.add(name, CURSORS, facts=[_stored_cursor(run, cursor) for cursor in cursors])
            share(run, [])


def _stored_cursor(run: Interpreter, cursor: blocks.DeclareCursor) -> PackageCursor:
    """Return a specification's cursor on one line, because it is traced in the file of the package's body."""
    piece = cursor.query.piece
    tokens = list(Tokens.of(piece, run.rules))
    gaps = [(token.end, after.start, " ") for token, after in pairwise(tokens) if token.end < after.start]
    query = embedded.edited(piece, gaps).text.replace("\n", " ")
    parameters = [parameter.name.name for parameter in cursor.parameters if parameter.name]
    return PackageCursor(cursor.name.name, tuple(parameters), query)


def _cursor_from(stored: PackageCursor, piece: Piece) -> blocks.DeclareCursor:
    name, parameters, query = stored
    identifier, *given = (exp.Identifier(this=word, quoted=False) for word in (name, *parameters))
    return blocks.DeclareCursor(
        piece, identifier, blocks.Sql(piece._replace(text=query)), [Parameter(parameter) for parameter in given]
    )


def _member(variable: Parameter, constant: bool) -> Column:
    name = variable.name.name if variable.name else ""
    return Column(name.lower(), name, "constant" if constant else "variable")


def share(run: Interpreter, routines: list[blocks.ScriptStep], others: set[str] | None = None) -> None:
    """Let each routine see every value that a shared variable is ever given, because they may run in any order."""
    assigned = blocks.assigned_names(routines)
    for variable in dict.fromkeys(run.machine.names.values()):
        if variable.cursor is None:
            changes = variable.name in assigned or variable.name in (others or ())
            if variable.shared is None or (changes and variable.shared.value.texts is not None):
                variable.shared = Feedback(run.machine.read(variable), keeps_texts=not changes)
            variable.changed_by_calls |= variable.name in assigned

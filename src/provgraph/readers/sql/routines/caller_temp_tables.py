"""Passes the temporary tables that a procedure uses, and its caller creates, like table parameters."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from provgraph.model.facts import facts_of
from provgraph.model.names import Name
from provgraph.model.routines import LENT_TABLES, LentTable
from provgraph.readers.flow.nodes import Field, Node, Relation
from provgraph.readers.sql.routines import blocks, temp_tables, values
from provgraph.readers.sql.routines.activation import Activation
from provgraph.readers.sql.routines.blocks import Argument, Invoke, Routine
from provgraph.readers.sql.routines.state import UNKNOWN_KIND, Kind, Variable, table_value
from provgraph.readers.sql.table_state import Table

_MARK = "#"  # starts the name of such a parameter, as it does that of T-SQL's table
_USE = re.compile(
    r"\b(?:(?P<creates>(?:temp|temporary|volatile)\s+table\s+(?:if\s+not\s+exists\s+)?)|(?:from|join|into|update|using)\s+)"
    r"(?P<name>\w+)\b(?!\.)",
    re.IGNORECASE,
)


def table_name(run: Activation, parameter: str) -> str:
    """Return the name of the temporary table that such a parameter passes."""
    return parameter if run.rules.marks_temp_tables else parameter.removeprefix(_MARK)


def _held(run: Activation, name: str) -> Table | None:
    table = run.tables.temporary.get(Name(run.tables.namespace, (table_name(run, name),)))
    return table if table is not None and not table.warning else None


def _asked_by(run: Activation, call: Invoke) -> list[str]:
    """Return the parameters for temporary tables that the called procedure has."""
    signatures = run.script.library.signatures(call.path, run.routine)
    return [slot.name for signature in signatures for slot in signature.slots if slot.name.startswith(_MARK)]


def _used(run: Activation, routine: Routine) -> dict[str, bool]:
    """Return the temporary tables that a procedure names, each with whether it creates it."""
    if run.rules.marks_temp_tables:
        return routine.temporary
    statements = (step.piece.text for step in blocks.walk(routine.body) if isinstance(step, blocks.Sql))
    uses = [(use["name"].lower(), bool(use["creates"])) for text in statements for use in _USE.finditer(text)]
    created = {name for name, creates in uses if creates}
    # Such a table looks like any other, so it counts only if other code creates it and no DDL defines it.
    return {_MARK + name: name in created for name, _ in uses if name in created or temp_tables.is_left(run, name)}


def needed(run: Activation, routine: Routine) -> Iterator[tuple[str, Kind | None]]:
    """Yield each table that a procedure, or one that it calls, lacks. It has a kind if a loaded caller holds it."""
    if not (run.rules.marks_temp_tables or run.rules.session_temp_tables) or routine.kind != "procedure":
        return
    used = _used(run, routine)
    calls = (step for step in blocks.walk(routine.body) if isinstance(step, Invoke))
    names = {*used, *(name for call in calls for name in _asked_by(run, call))}
    missing = sorted(name for name in names if not used.get(name) and not _held(run, name))
    lent = facts_of(run.script.library.find(run.routine[-1:], LENT_TABLES), LentTable) if missing else []
    for name in missing:
        shapes = {table.columns for table in lent if table.name == name}
        yield name, Kind(min(shapes) if len(shapes) == 1 else (), True) if shapes else None


@contextmanager
def lending(run: Activation, call: Invoke) -> Iterator[Invoke]:
    """Yield the call with an argument for each table that its procedure needs. Then take back what it wrote."""
    tables = {name: table for name in _asked_by(run, call) if (table := _held(run, name))}
    variables = {}
    for name, table in tables.items():
        contents = run.tables.relation(table)
        columns = [] if contents.gaps else [item.column for item in contents.items if isinstance(item, Field)]
        library = run.script.library
        library.add(library.folded(call.path[-1:]), LENT_TABLES, facts=[LentTable(name, tuple(columns))])
        given = table_value(contents)
        variables[name] = run.machine.declare(Variable(_variable(name), UNKNOWN_KIND), given), given
    arguments = [Argument(call.piece._replace(text=_variable(name)), name, out=True) for name in tables]
    yield replace(call, arguments=[*call.arguments, *arguments]) if tables else call
    for name, (variable, given) in variables.items():
        if (returned := run.machine.read(variable)) is not given:
            tables[name].contents = _updated(run.tables.relation(tables[name]), values.relation_of(returned))
        run.machine.names.pop(variable.name, None)


def _variable(parameter: str) -> str:
    return f"lent__{parameter.replace(_MARK, '_')}"


def _updated(before: Relation, after: Relation) -> Relation:
    items = [
        Field(item.column, matches[0].node)
        if isinstance(item, Field) and (matches := after.named(item.column.key))
        else item
        for item in before.items
    ]
    added = [item for item in after.items if isinstance(item, Field) and not before.named(item.column.key)]
    return Relation([*items, *added] if before.gaps else items, Node(control=[after.rows]), before.counted)

"""Puts values into variables: by assignment, by INTO, or through an OUT argument."""

from collections.abc import Sequence
from contextlib import suppress

from provgraph.model.errors import InputError
from provgraph.readers.flow.nodes import Field, Gap, Node, blurred, member
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.query.context import Write
from provgraph.readers.sql.query.scopes import Scope
from provgraph.readers.sql.routines import (
    blocks,
    values,
)
from provgraph.readers.sql.routines.blocks import (
    Target,
)
from provgraph.readers.sql.routines.interpreter import Interpreter
from provgraph.readers.sql.routines.state import Variable
from provgraph.readers.sql.routines.syntax import embedded
from provgraph.readers.sql.routines.syntax.tokens import Tokens
from provgraph.readers.sql.routines.values import Value
from provgraph.readers.sql.statements import table_writes


def assign(run: Interpreter, target: Target, value: Value, by_position: bool = False) -> None:
    """Put a value into a variable, a field or an element. `by_position` matches a record's fields by position."""
    machine = run.machine
    variable, rest = run.variable(target.path)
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


def _write_row(run: Interpreter, variable: Variable, changed: blocks.Path, piece: Piece) -> None:
    """Write what a trigger has put into NEW to the trigger's table."""
    table, row = variable.row_of, run.machine.read(variable).node
    assert table is not None

    def write(scope: Scope) -> None:
        context, tree = scope.context, scope.context.statement.tree
        columns = [run.rules.column(name) for name in changed] or list(run.tables.shape(table).columns)
        targets = [table_writes.target_column(table, column, context, tree) for column in columns]
        fields = [Field(column, member(row, column)) for column in targets if column]
        table_writes.store(
            Write(table, [field for field in fields if field.node is not table.column(field.column)]), context
        )

    run.trace(piece, piece._replace(text="SELECT 1"), "SET", write)


def assign_to(run: Interpreter, written: Piece, value: Value) -> None:
    """Put a value into an OUT argument. An argument that is not a variable takes nothing."""
    with suppress(InputError):
        target = embedded.target(Tokens.of(written, run.rules))
        if run.variable(target.path)[0] or written.text.startswith("@"):
            assign(run, target, value, by_position=True)


def spread(run: Interpreter, piece: Piece, targets: Sequence[Target], row: Value) -> None:
    """Put a row into one record, or into a variable for each of its columns."""
    items = values.items_of(row.node)
    gaps = [item for item in items if isinstance(item, Gap)]
    variable, rest = run.variable(targets[0].path)
    fields = variable.kind.fields if variable and not rest else None
    narrow = fields is not None and (len(fields) == 1 or run.rules.lenient_into)
    wide = fields is not None and (len(items) > 1 or bool(gaps))
    if len(targets) == 1 and (wide or (narrow and not items[0].node.structured)):
        assign(run, targets[0], row, by_position=True)
        return
    if gaps or len(items) != len(targets):
        labels = " and ".join(gap.label for gap in gaps if gap.label)
        if labels:
            run.script.ledger.missing(
                piece, f"the columns of {labels} are not known, so variables cannot be matched with them. Load the DDL."
            )
        elif not gaps and not run.rules.lenient_into:
            run.script.ledger.partial(piece, f"{len(items)} values are given for {len(targets)} variables.")
    known = next((index for index, item in enumerate(items) if isinstance(item, Gap)), len(items))
    for index, target in enumerate(targets):
        node = items[index].node if index < known else blurred(item.node for item in items[known:])
        assign(run, target, Value(values.flattened(node), row.rows))

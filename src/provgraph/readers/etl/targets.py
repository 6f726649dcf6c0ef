"""Writes the effect of inserting, updating and deleting rows by key, with the same kinds of edge as SQL gives."""

from collections.abc import Sequence, Set

from provgraph.readers.etl.findings import Findings, Table
from provgraph.readers.flow.nodes import (
    EXPRESSION,
    Node,
    Origin,
    chosen,
    condition,
    rows_of,
)

INSERT, UPDATE, DELETE = "insert", "update", "delete"

Assignment = tuple[str, str, Node]  # a column, the field that it is given or compared with, and that field's value


def store(
    findings: Findings,
    table: Table,
    step: tuple[str, int],
    values: Sequence[Assignment],
    rows: Node,
    keys: Sequence[Assignment] = (),
    actions: Set[str] = frozenset({INSERT}),
    unplaced: Sequence[Node] = (),
) -> None:
    """Add a step's write to a table. Its keys decide the rows, or only the values if no row is added or removed."""
    scope, line = step
    match = []
    if keys and actions - {INSERT}:
        text = " AND ".join(f"{column} = {field}" for column, field, _ in keys)
        inputs = [node for column, _, value in keys for node in (table.value(column), value)]
        match.append(condition(inputs, Origin("key", text, line, scope)))
    only_updates = actions == {UPDATE}
    fields = [
        (column, chosen([value], match * only_updates, Origin(EXPRESSION, field, line, scope, column)))
        for column, field, value in values
        if actions - {DELETE}
    ]
    findings.write(table, fields, rows if only_updates else rows_of(rows, *match), unplaced)

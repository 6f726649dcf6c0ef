"""Chooses the dataset that a bare SELECT writes to."""

from provgraph.readers.sql.script import Context
from provgraph.readers.sql.tables import Table


def result_table(context: Context) -> Table:
    """Return the next result dataset, or the table that the catalog says it stands for."""
    tables = context.tables
    table = tables.result(context.routine)
    if not context.routine and (parts := tables.catalog.shape(table.name).stands_for):
        table = tables.named(parts)
        table.type = "table"
    return table

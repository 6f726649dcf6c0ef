"""Chooses the dataset that a bare SELECT writes to."""

from provgraph.readers.sql.script import Context
from provgraph.readers.sql.tables import Table


def result_table(context: Context) -> Table:
    return context.tables.result(context.routine)

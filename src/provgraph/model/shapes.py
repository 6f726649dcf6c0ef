"""The columns that a dataset is known to have, and how readers ask for them."""

from typing import NamedTuple, Protocol

from provgraph.model.names import Column, Name
from provgraph.model.revisions import Definition


class Shape(NamedTuple):
    columns: tuple[Column, ...]
    complete: bool = True  # otherwise there are more columns, and positions are not known
    disputed: tuple[str, ...] = ()  # the jobs that define it, where they disagree


UNKNOWN = Shape((), complete=False)


class Catalog(Protocol):
    def shape(self, dataset: Name) -> Shape:
        """What other files say of the dataset, or `UNKNOWN`."""


def altered(shape: Shape, change: Definition) -> Shape:
    """The shape after a definition has been applied to it."""
    if change.action == "create":
        return Shape(change.columns, change.complete)
    if change.action == "add":
        present = {column.key for column in shape.columns}
        columns = shape.columns + tuple(column for column in change.columns if column.key not in present)
    elif change.action == "drop":
        gone = {column.key for column in change.columns}
        columns = tuple(column for column in shape.columns if column.key not in gone)
    else:
        old, new = change.columns
        columns = tuple(new._replace(type=c.type) if c.key == old.key else c for c in shape.columns)
    return shape._replace(columns=columns)

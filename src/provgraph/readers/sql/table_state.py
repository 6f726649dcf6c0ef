"""What a script knows of one table: its columns, their leaf nodes, and what a temporary table holds."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

from provgraph.model.names import Column, Name
from provgraph.model.schemas import Shape
from provgraph.readers.flow.nodes import Field, Node, Relation, field_of, leaf

_field = partial(tuple.__new__, Field)  # twice as quick as Field(...), and called for every column of every table


@dataclass(slots=True, eq=False)
class View:
    """The query of a temporary view that reads other temporary tables."""

    fill: Callable[[], None]
    inputs: Sequence[Name]
    seen: Sequence[object] = ()  # what the inputs held when it was last filled
    shown: Relation | None = None
    reading: bool = False


@dataclass(slots=True, eq=False)
class Table:
    """A permanent dataset, or a temporary table, which lineage passes through."""

    name: Name
    parts: tuple[str, ...]
    shape: Shape | None = None  # None until it is looked up
    type: str = "dataset"
    contents: Relation | None = None  # what a temporary table holds by now
    written: dict[str, None] = field(default_factory=dict)
    columns: dict[str, Column] = field(default_factory=dict)  # those that the script names or defines
    leaves: dict[str, Node] = field(default_factory=dict)
    formulas: dict[str, Callable[[], Node]] = field(default_factory=dict)  # a temporary table's computed columns
    declared_temporary: bool = False  # as opposed to only being dropped before the script ends
    global_temporary: bool = False  # this script defines it, and other scripts may pass rows through it
    warning: str = ""  # reported wherever the table is used
    view: View | None = None

    @property
    def label(self) -> str:
        return ".".join(self.parts)

    def column(self, column: Column) -> Node:
        """Return the leaf node of a column, and note that the script names it."""
        node = self.leaves.get(column.key)
        if node is None:
            node = self.leaves[column.key] = _column_leaf(self.name, column)
            self.columns.setdefault(column.key, column)
        return node

    def listing(self, columns: tuple[Column, ...]) -> Relation:
        """Return columns with their leaf nodes, and note that the script names them. The result must not be changed."""
        if self.leaves or self.columns:
            return _listing(self, columns)
        first_use, relation = _first_use(self.name, columns)
        self.leaves, self.columns = first_use.leaves.copy(), first_use.columns.copy()
        return relation


def _listing(table: Table, columns: tuple[Column, ...]) -> Relation:
    return Relation([*map(_field, zip(columns, map(table.column, columns), strict=True))])


@lru_cache(maxsize=256)
def _first_use(name: Name, columns: tuple[Column, ...]) -> tuple[Table, Relation]:
    """Return a table as its first use in a script leaves it, and its columns. Scripts share these leaves."""
    table = Table(name, ())
    return table, _listing(table, columns)


def _column_leaf(table: Name, column: Column) -> Node:
    node = leaf(table.child(column.key))
    if fields := "<" in column.type and _struct_fields(column.type):
        names = (Column(name.lower(), name) for name in fields)
        node.members = Relation([Field(name, field_of(node, name)) for name in names])
        node.structured = True
    return node


def _struct_fields(kind: str) -> list[str]:
    """Return the field names of a struct type, or of an array of structs.

    >>> _struct_fields("ARRAY<STRUCT<a INT64, b: STRUCT<c DECIMAL(9, 2)>>>")
    ['a', 'b']
    """
    match = re.match(r"(?:array\s*<\s*)?struct\s*<(.*)", kind, re.IGNORECASE)
    names, depth = [], 0
    for mark in re.finditer(r"[<(>)]|(?:\A|,)\s*`?(\w+)", match[1] if match else ""):
        depth += (mark[0] in "<(") - (mark[0] in ">)")
        if mark[1] and not depth:
            names.append(mark[1])
    return names

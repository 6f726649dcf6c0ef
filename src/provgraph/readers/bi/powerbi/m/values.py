"""The values that an M expression can have, as far as its lineage needs them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from provgraph.model.connections import Connection
from provgraph.model.errors import InputError
from provgraph.readers.etl.findings import Table
from provgraph.readers.etl.rows import Rows, unknown_fields
from provgraph.readers.flow.nodes import (
    Gap,
    Node,
    Origin,
    computed,
    leaf,
    opaque,
    rows_of,
)


class Scalar(NamedTuple):
    node: Node
    text: str | None = None  # if it is a constant
    pieces: tuple["Scalar", ...] = ()  # if it is text that `&` joins, of which only some is constant


class Items(NamedTuple):
    values: list["Value"]


class Record(NamedTuple):
    fields: dict[str, "Value"]


class Function(NamedTuple):
    call: Callable[[list["Value"]], "Value"]
    name: str = ""  # if it is a library function


class Navigation(NamedTuple):
    """A server, a database, a schema or a table, as far as it has been navigated."""

    connection: Connection
    parts: tuple[str, ...] = ()
    lists_databases: bool = False


class Document(NamedTuple):
    path: str  # with # and the sheet, in a workbook
    lists_sheets: bool = False


@dataclass(frozen=True, slots=True)
class Frame:
    """A table, or one row of it. A column that a join has nested holds another."""

    columns: dict[str, "Scalar | Frame"] = field(default_factory=dict)
    rows: Node = field(default_factory=Node)
    gap: Gap | None = None
    gone: frozenset[str] = frozenset()  # names that the gap no longer holds
    counted: tuple[Node, ...] = ()
    order: tuple[Node, ...] = ()  # the keys that it is sorted by, which matter if rows are then cut off
    file: Table | None = None  # if it is read from a file whose first row may be the header
    folder: str = ""  # if its rows are the files of a folder

    def find(self, name: str) -> "Scalar | Frame | None":
        if name in self.columns:
            return self.columns[name]
        # A file's column may have an empty heading.
        return Scalar(self.gap.value(name or "(no name)")) if self.gap and name not in self.gone else None

    def column(self, name: str) -> "Scalar | Frame":
        column = self.find(name)
        if column is None:
            raise InputError(f'"{name}" is not one of its columns')
        return column

    def nodes(self, names: Iterable[str] | None = None) -> list[Node]:
        """Return the values of the named columns, or of all columns if `names` is None."""
        if names is not None:
            return [node_of(self.column(name)) for name in names]
        return [*map(node_of, self.columns.values()), *([self.gap.node] if self.gap else [])]

    def with_columns(self, columns: dict[str, "Scalar | Frame"]) -> "Frame":
        return replace(self, columns=self.columns | columns)

    def without(self, names: Iterable[str]) -> "Frame":
        gone = frozenset(names)
        kept = {name: value for name, value in self.columns.items() if name not in gone}
        return replace(self, columns=kept, gone=self.gone | gone)

    def filtered(self, *conditions: Node) -> "Frame":
        return replace(self, rows=rows_of(self.rows, *conditions))


Value = Scalar | Items | Record | Function | Navigation | Document | Frame


def constant(text: str | None = None) -> Scalar:
    return Scalar(Node(), text)


def frame_of_rows(rows: Rows, table: Table | None = None) -> Frame:
    columns: dict[str, Scalar | Frame] = {name: Scalar(node) for name, node in rows.fields}
    counted = (leaf(table.name),) if table else ()
    return Frame(columns, rows.rows, rows.gap, counted=counted, file=table if table and table.type == "file" else None)


def unknown_frame(inputs: Iterable[Node], origin: Origin | None = None) -> Frame:
    """Return a table in which any column may come from any of the inputs."""
    whole = opaque(inputs, origin)
    return Frame(gap=unknown_fields("", whole), counted=(whole,))


def node_of(value: Value) -> Node:
    """Return one node for everything in a value."""
    match value:
        case Scalar():
            return value.node
        case Items():
            return computed(map(node_of, value.values))
        case Record():
            return computed(map(node_of, value.fields.values()))
        case Frame():
            return computed(value.nodes(), [value.rows])
    return Node()


def text_of(value: Value | None) -> str:
    if not isinstance(value, Scalar) or value.text is None:
        raise InputError("a name or a query is worked out only when it runs")
    return value.text


def listed(value: Value | None) -> list[Value]:
    """Return a value as a list. Most functions take one value in place of a list of one."""
    return value.values if isinstance(value, Items) else [] if value is None else [value]


def names_in(value: Value | None) -> list[str]:
    return [text_of(entry) for entry in listed(value)]


def entries(value: Value | None) -> list[list[Value]]:
    """Return a list of lists. Most functions take one of the inner lists alone in its place."""
    values = listed(value)
    nested = [entry.values for entry in values if isinstance(entry, Items)]
    if not isinstance(value, Items) or not all(nested):
        raise InputError("its list of columns is worked out only when it runs")
    return nested if len(nested) == len(values) else [values]

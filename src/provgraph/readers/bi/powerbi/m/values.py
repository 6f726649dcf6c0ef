"""What an M expression can be, when only its lineage is worked out."""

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
    text: str | None = None  # where it is a constant
    pieces: tuple["Scalar", ...] = ()  # where it is text that `&` joins, of which only some is constant


class Items(NamedTuple):
    values: list["Value"]


class Record(NamedTuple):
    fields: dict[str, "Value"]


class Function(NamedTuple):
    call: Callable[[list["Value"]], "Value"]
    name: str = ""  # of one from the library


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
    file: Table | None = None  # where it is read from a file whose first row may be the header
    folder: str = ""  # where its rows are the files in one

    def find(self, name: str) -> "Scalar | Frame | None":
        if name in self.columns:
            return self.columns[name]
        # A file's column may have an empty heading.
        return Scalar(self.gap.value(name or "(no name)")) if self.gap and name not in self.gone else None

    def column(self, name: str) -> "Scalar | Frame":
        found = self.find(name)
        if found is None:
            raise InputError(f'"{name}" is not one of its columns')
        return found

    def nodes(self, names: Iterable[str] | None = None) -> list[Node]:
        """Of the named columns, or else of all."""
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
    """A table of which any column may come from any of the inputs."""
    whole = opaque(inputs, origin)
    return Frame(gap=unknown_fields("", whole), counted=(whole,))


def node_of(value: Value) -> Node:
    """All that is in a value."""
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
    """Most functions take one value in place of a list of one."""
    return value.values if isinstance(value, Items) else [] if value is None else [value]


def names_in(value: Value | None) -> list[str]:
    return [text_of(one) for one in listed(value)]


def entries(value: Value | None) -> list[list[Value]]:
    """A list of lists, or one of those lists alone."""
    values = listed(value)
    nested = [one.values for one in values if isinstance(one, Items)]
    if not isinstance(value, Items) or not all(nested):
        raise InputError("its list of columns is worked out only when it runs")
    return nested if len(nested) == len(values) else [values]

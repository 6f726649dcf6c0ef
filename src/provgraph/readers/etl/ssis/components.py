"""One component of a data flow, with what its paths bring it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from provgraph.readers.etl.databases import Database
from provgraph.readers.etl.embedded_sql import Sql, with_placeholders
from provgraph.readers.etl.findings import Findings
from provgraph.readers.etl.rows import Rows
from provgraph.readers.etl.ssis import expressions
from provgraph.readers.etl.ssis.connections import Connections
from provgraph.readers.etl.ssis.properties import id_of, identifier, settings_of
from provgraph.readers.etl.ssis.temp_tables import TempTables
from provgraph.readers.etl.ssis.variables import Variables
from provgraph.readers.files.safe_xml import Element
from provgraph.readers.files.xml import line_of
from provgraph.readers.flow.nodes import (
    EXPRESSION,
    Node,
    Origin,
    opaque,
    passed,
    rows_of,
)


@dataclass(slots=True)
class Package:
    findings: Findings
    connections: Connections
    temp_tables: TempTables
    held: dict[str, Rows] = field(default_factory=dict)  # what caches and recordsets hold, by connection or variable


@dataclass(slots=True)
class DataFlow:
    package: Package
    variables: Variables
    overrides: Mapping[str, str]  # the task's expressions, by `[component].[property]`
    columns: Mapping[str, Element]  # the output column that first gives each value, by lineage id


class Stream(NamedTuple):
    """What a path carries. Untouched columns travel on it without being listed."""

    values: Mapping[str, Node]  # by lineage id
    rows: Node


Outputs = dict[str, Stream]  # by the output's id


def is_error(output: Element) -> bool:
    return output.get("isErrorOut", "").lower() == "true"


def columns_of(holder: Element) -> list[Element]:
    """Return the columns of an input or an output."""
    return holder.findall(f"{holder.tag}Columns/{holder.tag}Column")


def lineage_of(column: Element) -> str:
    return column.get("lineageId") or id_of(column)


def external_name(column: Element) -> str:
    """Return the name of the table's or the file's column that a column is mapped to, if any."""
    holder = next(column.iterancestors("input", "output"))
    wanted = column.get("externalMetadataColumnId")
    return next(
        (
            candidate.get("name", "")
            for candidate in holder.iter("externalMetadataColumn")
            if id_of(candidate) == wanted
        ),
        "",
    )


@dataclass(eq=False)
class Component:
    flow: DataFlow
    element: Element
    inputs: dict[Element, Stream] = field(default_factory=dict)

    @property
    def findings(self) -> Findings:
        return self.flow.package.findings

    @property
    def name(self) -> str:
        return self.element.get("name", "")

    @property
    def line(self) -> int:
        return line_of(self.element)

    @cached_property
    def settings(self) -> dict[str, str]:
        return settings_of(self.element)

    @cached_property
    def outputs(self) -> list[Element]:
        return self.element.findall("outputs/output")

    @cached_property
    def used(self) -> list[Element]:
        """The columns that its connected inputs list."""
        return [column for holder in self.inputs for column in columns_of(holder)]

    @property
    def output_columns(self) -> list[Element]:
        return [column for output in self.outputs if not is_error(output) for column in columns_of(output)]

    @property
    def connection(self) -> list[str]:
        elements = self.element.findall("connections/connection")[:1]
        return [
            element.get(name, "") for element in elements for name in ("connectionManagerRefId", "connectionManagerID")
        ]

    def setting(self, name: str) -> str:
        expression = self.flow.overrides.get(f"[{self.name}].[{name}]".lower(), "")
        return (self.flow.variables.evaluated(expression) or self.settings.get(name, "")).strip()

    def database(self) -> Database:
        return self.flow.package.connections.database(self.connection, self.flow.variables)

    def sql(self, text: str, bound: Iterable[Node] = ()) -> Sql:
        values = [("?", value) for value in bound]
        text = self.flow.package.temp_tables.named(text)
        sql = Sql(with_placeholders(text, len(values)), self.line, self.name, values)
        return self.flow.variables.bind_into(sql, self.findings)

    def origin(self, role: str, text: str, at: Element | None = None) -> Origin:
        name = self.label(at) if at is not None and role == EXPRESSION else ""
        return Origin(role, text, self.line if at is None else line_of(at), self.name, name)

    def label(self, column: Element) -> str:
        """Return a column's name. An input column takes the name of the output column that it comes from."""
        return self.flow.columns.get(lineage_of(column), column).get("name") or column.get("cachedName", "")

    def labels(self, columns: Iterable[Element]) -> str:
        return ", ".join(map(self.label, columns))

    def value(self, column: Element) -> Node:
        """Return the value of an input column."""
        stream = self.inputs[next(column.iterancestors("input"))]
        return stream.values.get(lineage_of(column)) or self._lost(self.label(column))

    def referred(self, reference: str) -> Node:
        """Return the value of the column that a property names, by its lineage id or by the id of an input column."""
        return self._find(reference) or self._lost(identifier(reference))

    def _find(self, reference: str) -> Node | None:
        key = identifier(reference)
        if column := [column for column in self.used if id_of(column) == key]:
            return self.value(column[0])
        return next((stream.values[key] for stream in self.inputs.values() if key in stream.values), None)

    def _by_name(self, name: str) -> Node | None:
        """Return the value of the only column of that name on its paths, or None."""
        keys = {key for key, column in self.flow.columns.items() if column.get("name") == name}
        candidates = [stream.values[key] for stream in self.inputs.values() for key in keys & stream.values.keys()]
        return candidates[0] if len(candidates) == 1 else None

    def _lost(self, name: str) -> Node:
        message = f'{self.name}: its column "{name}" is not on its path, so that is traced by dataset only.'
        self.findings.report(self.line, message)
        return opaque(self.everything())

    def everything(self) -> list[Node]:
        return [value for stream in self.inputs.values() for value in stream.values.values()]

    def rows(self, *conditions: Node) -> Node:
        return rows_of(*(stream.rows for stream in self.inputs.values()), *conditions)

    def evaluate(self, role: str, holder: Element) -> Node:
        def column(name: str) -> Node | None:
            if name.startswith("#"):
                return self._find(name)
            bare = name.rpartition("].")[2].strip("[]")
            return next(
                (self.value(candidate) for candidate in self.used if self.label(candidate) == bare), None
            ) or self._by_name(bare)

        settings = settings_of(holder)
        text = settings.get("expression") or settings.get("friendlyexpression", "")
        origin = self.origin(role, settings.get("friendlyexpression") or text, holder)
        if role != EXPRESSION:
            origin = origin._replace(scope=f"{self.name}, {holder.get('name')}")
        return expressions.evaluate(origin, text, self.flow.variables, self.findings, column, self.everything)

    def passing(self, output: Element, new: Mapping[str, Node], *conditions: Node) -> Stream:
        """Return what an output carries: the columns of the input that it is synchronous with, then its own."""
        carried = [
            stream for holder, stream in self.inputs.items() if id_of(holder) == output.get("synchronousInputId")
        ]
        values = {key: passed(value, self.name) for stream in carried for key, value in stream.values.items()}
        added = {lineage_of(column): Node() for column in columns_of(output)}  # such as an error's code
        changed = {key: value for key, value in new.items() if key in added or (key in values and not is_error(output))}
        return Stream(values | added | changed, self.rows(*conditions))

    def streams(self, value: Callable[[Element], Node], *conditions: Node, replaced: Iterable[Element] = ()) -> Outputs:
        """Return every output's stream.

        `value` gives the value of each output column, and of each input column that is changed in place.
        """
        new = {lineage_of(column): value(column) for column in (*self.output_columns, *replaced)}
        return {id_of(output): self.passing(output, new, *conditions) for output in self.outputs}

    @property
    def writable(self) -> list[Element]:
        return [column for column in self.used if column.get("usageType") == "readWrite"]

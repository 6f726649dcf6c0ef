"""One instance in a mapping, with what its connectors bring it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from provgraph.model.connections import Connection
from provgraph.model.names import Name
from provgraph.readers.etl.databases import Database
from provgraph.readers.etl.embedded_sql import Sql, bind_variables
from provgraph.readers.etl.findings import Findings
from provgraph.readers.etl.powercenter.parameters import Parameters
from provgraph.readers.etl.powercenter.repository import Repository, RepositoryObject, attributes_of, key_of
from provgraph.readers.etl.powercenter.sessions import Key, Session, SessionConnection
from provgraph.readers.files.safe_xml import Element
from provgraph.readers.files.xml import line_of
from provgraph.readers.flow.nodes import Node, Origin, passed, rows_of

# PowerCenter's own syntax for outer joins, which it turns into the database's.
_BRACED_JOIN = re.compile(r"(?<!\$)\{(?=[^']{0,500}?\sjoin\s)(?:\s*oj\b)?((?:\$\{\w*\}|[^{}])*+)\}", re.IGNORECASE)


@dataclass(slots=True)
class MappingRun:
    """A mapping in one session."""

    findings: Findings
    repository: Repository
    session: Session
    connections: Mapping[str, str]  # all of the file's, with their products
    assigned: dict[str, Node] = field(default_factory=dict)  # the variables that the workflow sets before it starts
    saved: dict[str, Node] = field(default_factory=dict)  # what SETVARIABLE leaves in them, for after it ends
    stages: int = 0  # how many are traced, with those of mapplets


class PortValue(NamedTuple):
    """The value and the rows that leave a port."""

    value: Node
    rows: Node
    actions: frozenset[str] = frozenset()  # what an update strategy has flagged the rows for
    name: str = ""  # instance.port


Outputs = dict[str, PortValue]  # by port, in lower case


@dataclass(slots=True)
class Diagram:
    """A mapping, or one use of a mapplet."""

    run: MappingRun
    element: Element
    parameters: Parameters
    prefix: str = ""  # the names of the mapplet instances that it is inside, each with a dot
    stages: dict[Key, "Stage"] = field(default_factory=dict)


@dataclass(eq=False)
class Stage:
    """One instance in a diagram, with its definition and its connectors."""

    diagram: Diagram
    instance: Element
    key: Key  # as the session names it
    kind: str
    definition: RepositoryObject
    inputs: Outputs = field(default_factory=dict)
    used: dict[str, str] = field(default_factory=dict)  # the ports that connectors leave, as those spell them
    filled: dict[str, str] = field(default_factory=dict)  # the ports that connectors enter, likewise
    feeders: list["Stage"] = field(default_factory=list)

    @property
    def findings(self) -> Findings:
        return self.diagram.run.findings

    @property
    def name(self) -> str:
        return self.diagram.prefix + self.instance.get("NAME", "")

    @property
    def element(self) -> Element:
        return self.instance if self.definition.element is None else self.definition.element

    @property
    def line(self) -> int:
        return line_of(self.element)

    @cached_property
    def ports(self) -> list[Element]:
        return self.element.findall("TRANSFORMFIELD")

    def ports_of(self, word: str) -> list[Element]:
        return [port for port in self.ports if word in port.get("PORTTYPE", "").upper()]

    @cached_property
    def _attributes(self) -> dict[str, str]:
        return attributes_of((self.element, self.instance)) | self.diagram.run.session.overrides(self.key)

    def attribute(self, name: str) -> str:
        return self._attributes.get(name, "")

    def is_on(self, name: str) -> bool:
        return self.attribute(name).upper() == "YES"

    def origin(self, role: str, text: str, attribute: str = "") -> Origin:
        holders = (child for child in self.element.iterchildren("TABLEATTRIBUTE") if key_of(child) == attribute)
        return Origin(role, text, line_of(next(holders, self.element)), self.name)

    def value(self, port: str) -> Node:
        """Return the value of an input port. A port without a connector holds a constant."""
        return self.inputs[port].value if port in self.inputs else Node()

    def rows(self, ports: Iterable[str] | None = None) -> Node:
        carried = (
            self.inputs.values() if ports is None else (self.inputs[port] for port in ports if port in self.inputs)
        )
        return rows_of(*dict.fromkeys(value.rows for value in carried))

    @property
    def actions(self) -> frozenset[str]:
        return frozenset(action for carried in self.inputs.values() for action in carried.actions)

    def passing(self) -> dict[str, Node]:
        """Return each input port's value, unchanged."""
        return {key_of(port): passed(self.value(key_of(port)), self.name) for port in self.ports_of("INPUT")}

    def outputs(self, values: Mapping[str, Node], *conditions: Node) -> Outputs:
        """Return the outputs that carry these values, on the incoming rows that meet the conditions."""
        rows, actions = rows_of(self.rows(), *conditions), self.actions
        return {port: PortValue(value, rows, actions) for port, value in values.items()}

    def database(self, setting: SessionConnection, product: str = "") -> Database:
        known = self.diagram.run.connections
        if "$" in setting.name:
            self.findings.notes[f"{setting.name} has no value, so it is taken for the name of a connection."] = None
        connection = Connection(setting.name, known.get(setting.name) or setting.product or product)
        if setting.name and not known.get(setting.name):  # the namespace must not depend on which definition asks
            return Database.for_connection(self.findings, Connection(setting.name), len(known) <= 1).with_product(
                connection.kind
            )
        return Database.for_connection(self.findings, connection, len(known) <= 1)

    def sql(
        self,
        text: str,
        attribute: str,
        tables: Mapping[Name, Sequence[str]] | None = None,
        bound: Sequence[tuple[str, Node]] = (),
    ) -> Sql:
        text, written = self.diagram.parameters.for_sql(text.replace("\\;", ";"))
        text = _BRACED_JOIN.sub(r"\1", text)
        sql = Sql(text, self.origin("", "", attribute).line, self.name, bound, written, tables or {})
        assigned = self.diagram.run.assigned
        return bind_variables(
            sql, {form: assigned.get(name.lower(), Node()) for form, name in written.items()}, self.findings
        )

    def run_scripts(self, database: Database) -> None:
        for name in ("pre sql", "post sql"):
            database.execute(self.sql(self.attribute(name), name))

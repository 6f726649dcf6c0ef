"""Reads a package's connection managers, and those of its project."""

import re
from collections.abc import Iterator

from provgraph.model.connections import Connection
from provgraph.model.errors import InputError
from provgraph.readers.etl.connection_strings import parse_connection_string
from provgraph.readers.etl.databases import Database, dialect_of
from provgraph.readers.etl.findings import Findings, Table
from provgraph.readers.etl.ssis.properties import expressions_of, id_of, members, property_of
from provgraph.readers.etl.ssis.variables import Variables
from provgraph.readers.files.safe_xml import Element
from provgraph.readers.files.xml import parse

_DATABASES = ("oledb", "ado", "odbc", "msora", "oracle", "teradata", "mstera")
_WORKBOOKS = (".xls", ".xlsx", ".xlsm", ".xlsb")


def beside(findings: Findings, pattern: str) -> Iterator[Element]:
    for name, content in findings.source.nearby(pattern).items():
        try:
            yield parse(content)
        except InputError as error:
            findings.report(1, f"{name}:{error.line} is left out: {error}")


class Connections:
    def __init__(self, findings: Findings, package: Element) -> None:
        self._findings = findings
        self._managers: dict[str, Element] = {}
        for manager in (*beside(findings, "*.conmgr"), *members(package, "ConnectionManager")):
            keys = (property_of(manager, "ObjectName"), property_of(manager, "DTSID"), id_of(manager))
            self._managers |= {key.lower(): manager for key in keys if key}
        used = {element.get("connectionManagerID", "") for element in package.iter("connection")}
        used |= {task.get("Connection", "") for task in package.iter("SqlTaskData")}
        managers = dict(self._find([key]) for key in used).values()
        self._alone = sum(manager is None or _kind(manager).startswith(_DATABASES) for manager in managers) <= 1

    def _find(self, references: list[str]) -> tuple[str, Element | None]:
        """Return the name and the manager that a reference means.

        It is a name, a GUID, or either in a longer form, such as `Project.ConnectionManagers[DW]`.
        """
        keys = [
            reference.partition("ConnectionManagers[")[2][:-1] or reference.split("}:")[0].rstrip("}")
            for reference in references
        ]
        keys = [key + "}" * key.startswith("{") for key in keys if key]
        manager = next((self._managers[key.lower()] for key in keys if key.lower() in self._managers), None)
        return (keys[0] if keys else "") if manager is None else property_of(manager, "ObjectName"), manager

    def name(self, references: list[str]) -> str:
        return self._find(references)[0]

    def database(self, references: list[str], variables: Variables) -> Database:
        name, manager = self._find(references)
        if manager is None:
            if name:
                self._findings.notes[
                    f"The connection {name} is not in any .conmgr file beside it, so only its name is known."
                ] = None
            return Database.for_connection(self._findings, Connection(name), self._alone).with_product(
                self._findings.source.settings.dialect or "tsql"
            )
        connection = parse_connection_string(_text(manager, variables), name, dialect_of(_kind(manager)) or "")
        for key, field in (("servername", "server"), ("initialcatalog", "database")):
            value = variables.evaluated(expressions_of(manager).get(key, ""))
            connection = connection._replace(**{field: value}) if value and "${" not in value else connection
        return Database.for_connection(self._findings, connection, self._alone)

    def file(self, references: list[str], variables: Variables) -> Table:
        """Return the file of a connection. If its path is not known, it takes the connection's name."""
        name, manager = self._find(references)
        path = "" if manager is None else _text(manager, variables)
        is_path = path and not re.search(r"(?:\A|;)[\w ]+=", path)  # settings may hold a password
        return self._findings.file(path if is_path else name or "unnamed")

    def workbook(self, references: list[str], variables: Variables) -> str:
        """Return the path of a connection to Excel, or nothing for any other."""
        _, manager = self._find(references)
        if manager is None:
            return ""
        path = parse_connection_string(_text(manager, variables)).server
        path = variables.evaluated(expressions_of(manager).get("excelfilepath", "")) or path
        return path if _kind(manager) == "excel" or path.lower().endswith(_WORKBOOKS) else ""


def _kind(manager: Element) -> str:
    return property_of(manager, "CreationName").lower()


def _text(manager: Element, variables: Variables) -> str:
    """Return a manager's connection string. One from an expression wins, unless none of it is known."""
    stored = "".join(property_of(child, "ConnectionString") for child in manager.findall("ObjectData/*"))
    value = variables.evaluated(expressions_of(manager).get("connectionstring", "")) or ""
    is_unknown = value.startswith("${") and value.endswith("}") and value.count("${") == 1
    return stored if not value or (is_unknown and stored) else value

"""A package's connection managers, and those of its project."""

import re
from collections.abc import Iterator

from provgraph.model.connections import Connection
from provgraph.model.errors import InputError
from provgraph.readers.etl.connection_strings import described
from provgraph.readers.etl.databases import Database, dialect_of
from provgraph.readers.etl.findings import Findings, Table
from provgraph.readers.etl.ssis.properties import expressions_of, id_of, members, property_of
from provgraph.readers.etl.ssis.variables import Variables
from provgraph.readers.files.xml import parse
from provgraph.readers.prov.safe_xml import Element

_DATABASES = ("oledb", "ado", "odbc", "msora", "oracle", "teradata", "mstera")
_WORKBOOKS = (".xls", ".xlsx", ".xlsm", ".xlsb")


def beside(findings: Findings, pattern: str) -> Iterator[Element]:
    for name, content in findings.source.nearby(pattern).items():
        try:
            yield parse(content)
        except InputError as error:
            findings.partial(1, f"{name}:{error.line} is left out: {error}")


class Connections:
    def __init__(self, findings: Findings, package: Element) -> None:
        self._findings = findings
        self._managers: dict[str, Element] = {}
        for one in (*beside(findings, "*.conmgr"), *members(package, "ConnectionManager")):
            keys = (property_of(one, "ObjectName"), property_of(one, "DTSID"), id_of(one))
            self._managers |= {key.lower(): one for key in keys if key}
        used = {one.get("connectionManagerID", "") for one in package.iter("connection")}
        used |= {one.get("Connection", "") for one in package.iter("SqlTaskData")}
        managers = dict(self._find([key]) for key in used).values()
        self._alone = sum(one is None or _kind(one).startswith(_DATABASES) for one in managers) <= 1

    def _find(self, references: list[str]) -> tuple[str, Element | None]:
        """A reference is a name, a GUID, or either in a longer form, such as `Project.ConnectionManagers[DW]`."""
        keys = [one.partition("ConnectionManagers[")[2][:-1] or one.split("}:")[0].rstrip("}") for one in references]
        keys = [key + "}" * key.startswith("{") for key in keys if key]
        found = next((self._managers[key.lower()] for key in keys if key.lower() in self._managers), None)
        return (keys[0] if keys else "") if found is None else property_of(found, "ObjectName"), found

    def name(self, references: list[str]) -> str:
        return self._find(references)[0]

    def database(self, references: list[str], variables: Variables) -> Database:
        name, manager = self._find(references)
        if manager is None:
            if name:
                self._findings.notes[f"The connection {name} is in no .conmgr file beside it, so it goes by name."] = (
                    None
                )
            return Database.behind(self._findings, Connection(name), self._alone).speaking(
                self._findings.source.settings.dialect or "tsql"
            )
        connection = described(_text(manager, variables), name, dialect_of(_kind(manager)) or "")
        for key, field in (("servername", "server"), ("initialcatalog", "database")):
            value = variables.evaluated(expressions_of(manager).get(key, ""))
            connection = connection._replace(**{field: value}) if value and "${" not in value else connection
        return Database.behind(self._findings, connection, self._alone)

    def file(self, references: list[str], variables: Variables) -> Table:
        """One whose path is not known goes by the connection's name."""
        name, manager = self._find(references)
        path = "" if manager is None else _text(manager, variables)
        is_path = path and not re.search(r"(?:\A|;)[\w ]+=", path)  # settings may hold a password
        return self._findings.file(path if is_path else name or "unnamed")

    def workbook(self, references: list[str], variables: Variables) -> str:
        """The path, if the connection is to Excel."""
        _, manager = self._find(references)
        if manager is None:
            return ""
        path = described(_text(manager, variables)).server
        path = variables.evaluated(expressions_of(manager).get("excelfilepath", "")) or path
        return path if _kind(manager) == "excel" or path.lower().endswith(_WORKBOOKS) else ""


def _kind(manager: Element) -> str:
    return property_of(manager, "CreationName").lower()


def _text(manager: Element, variables: Variables) -> str:
    """What an expression gives wins, unless nothing of it is known."""
    stored = "".join(property_of(one, "ConnectionString") for one in manager.findall("ObjectData/*"))
    value = variables.evaluated(expressions_of(manager).get("connectionstring", "")) or ""
    is_unknown = value.startswith("${") and value.endswith("}") and value.count("${") == 1
    return stored if not value or (is_unknown and stored) else value

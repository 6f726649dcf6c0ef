"""Traces the query behind a report's dataset, with shared data sources and datasets."""

import glob
import re
from collections.abc import Callable

from provgraph.model.connections import Connection
from provgraph.model.errors import InputError
from provgraph.model.secrets import names_a_secret
from provgraph.readers.bi.publication import Publication
from provgraph.readers.bi.ssrs.formulas import ITEM, constant, is_expression, joined_parts
from provgraph.readers.etl.connection_strings import parse_connection_string
from provgraph.readers.etl.databases import Database, dialect_of
from provgraph.readers.etl.embedded_sql import Sql, bind_variables, placeholder
from provgraph.readers.etl.rows import Rows, unknown_rows
from provgraph.readers.files import xml
from provgraph.readers.files.safe_xml import Element, line_of
from provgraph.readers.flow.nodes import (
    EXPRESSION,
    OPAQUE,
    Node,
    Origin,
    leaf,
    opaque,
)
from provgraph.readers.sql import lexer

_NOT_SQL = re.compile(r"OLEDB-MD|ADOMD|XML|SHAREPOINTLIST|SAPBW|ESSBASE|PBIDATASET|PQO|RS|DAX", re.IGNORECASE)
_CODE = re.compile(rf"{lexer.COMMENT}|{lexer.STRING}|{lexer.BRACKETED}|(?<![\w@:])([@:]\w+|\?)", re.DOTALL)
_HOLDS_SQL = re.compile(r"\b(?:i?if|switch|choose)\s*\(|\b(?:from|join)\s+[\w\[]", re.IGNORECASE)
_CUBE = re.compile(r"\bfrom\s+\[([^\]]+)\]", re.IGNORECASE)
_FROM = re.compile(r"\b(?:from|join)\s+((?:\[[^\]\"]+\]|\w+)(?:\.(?:\[[^\]\"]+\]|\w+))*)", re.IGNORECASE)


class Queries:
    def __init__(self, publication: Publication, report: Element) -> None:
        self.publication = publication
        self._sources = {source.get("Name", "").lower(): source for source in report.iterfind("DataSources/DataSource")}
        self._defaults = {
            parameter.get("Name", "").lower(): parameter.findtext("DefaultValue/Values/Value") or ""
            for parameter in report.iterfind("ReportParameters/ReportParameter")
        }

    def shared(self, reference: str, ending: str, line: int) -> Element | None:
        """Return a shared data source or dataset.

        It is named by its path on the server, and looked for beside the report or in a folder near it.
        """
        name = glob.escape(reference.strip().rpartition("/")[2].removesuffix(ending)) + ending
        for pattern in (name, f"*/{name}", f"../{name}", f"../*/{name}"):
            for path, content in self.publication.source.nearby(pattern).items():
                try:
                    root = xml.parse(content)
                except InputError as error:
                    self.publication.report(line, f"{path}, line {error.line}: {error}")
                    return None
                for element in root.iter():  # lines are those of the report
                    element.sourceline = min(line, 65534)  # type: ignore[assignment]
                return root
        return None

    def rows(
        self, query: Element, scope: str, bound: dict[str, tuple[str, Node]], value_of: Callable[[str], Node]
    ) -> Rows:
        """Return the rows of a query.

        `bound` has the text and the value of each of its parameters. `value_of` evaluates an expression.
        """
        provider, connection = self._connection(query, scope)
        if provider.upper() == "ENTERDATA":  # the rows were typed into the report
            return unknown_rows(scope, Node())
        written, line = query.findtext("CommandText") or "", line_of(next(query.iterfind("CommandText"), query))
        database = self.publication.database(connection)
        values = [value for _, value in bound.values()]
        if _NOT_SQL.fullmatch(provider):
            name = next(iter(_CUBE.findall(written)), "") or connection.database or connection.name or scope
            return self._untraced(database, [f'"{name}"'], values, line, scope, f"{provider} queries are not read")
        variables: dict[str, str] = {}
        text = self._text(written, variables)
        if text is None:
            cause = "its SQL is built by an expression"
            return self._untraced(database, _FROM.findall(written), values, line, scope, cause)
        kind = (query.findtext("CommandType") or "").lower()
        if kind == "tabledirect":
            return database.table(text, line=line).read()
        if kind == "storedprocedure" and database.settings.dialect in ("tsql", None):
            text = f"EXEC {text} " + ", ".join(f"@{name.lstrip('@')} = @{name.lstrip('@')}" for name in bound)
        elif kind == "storedprocedure":
            text = f"CALL {text}({', '.join('?' * len(bound))})"
        sql = Sql(_with_placeholders(text, list(bound)), line, scope, list(bound.values()), variables)
        computed = {
            form: value_of(f"={expression}")
            for form, expression in variables.items()
            if form in text and self._knows(expression)
        }
        return database.query(bind_variables(sql, computed, self.publication))

    def _knows(self, expression: str) -> bool:
        """Return whether the report defines every parameter in an expression. A shared dataset has its own."""
        named = (
            match[2] or match[3] or match[4] or ""
            for match in ITEM.finditer(expression)
            if match[1].lower() == "parameters"
        )
        return all(name.lower() in self._defaults for name in named)

    def _text(self, written: str, variables: dict[str, str]) -> str | None:
        """Return a query's SQL, or None if it cannot be known.

        A call among the strings that an expression joins is a variable, unless it may give a part of the SQL.
        """
        if not is_expression(written):
            return written
        parts = joined_parts(written)
        texts = [constant(part, self._variable(variables)) for part in parts]
        calls = {f"${{value{at}}}": part[1:] for at, part in enumerate(parts) if texts[at] is None}
        if calls and (texts[0] is None or any(map(_HOLDS_SQL.search, calls.values()))):
            return None
        variables |= calls
        given = dict(self.publication.source.settings.variables)
        return "".join(
            given.get(f"value{at}", f"${{value{at}}}") if text is None else text for at, text in enumerate(texts)
        )

    def _variable(self, written: dict[str, str]) -> Callable[[str], str]:
        """Return the function that gives a parameter's text: what --var gives it, or else its default."""
        given = {name.lower(): value for name, value in self.publication.source.settings.variables}

        def value(name: str) -> str:
            known = given.get(name.lower()) or constant(self._defaults.get(name.lower(), ""), lambda _: "${}")
            written[f"${{{name}}}"] = f"Parameters!{name}.Value"
            return known if known and "${" not in known and not names_a_secret(name) else f"${{{name}}}"

        return value

    def _connection(self, query: Element, scope: str) -> tuple[str, Connection]:
        name = query.findtext("DataSourceName") or ""
        holder = self._sources.get(name.lower(), query)
        if reference := holder.findtext("DataSourceReference"):
            name = reference.strip().rpartition("/")[2]
            shared = self.shared(reference, ".rds", line_of(holder))
            if shared is None:
                note = f"The shared data source {name} is not near the report, so only its name is known."
                self.publication.notes[note] = None
            holder = holder if shared is None else shared
        provider = (holder.findtext(".//DataProvider") or holder.findtext(".//Extension") or "").strip()
        text = constant(holder.findtext(".//ConnectString") or "", self._variable({})) or ""
        kind = "tsql" if provider.upper() in ("SQL", "SQLAZURE", "SQLDW", "SQLPDW") else dialect_of(provider)
        if not provider and not self.publication.source.settings.dialect:
            kind = "tsql"
        if "msolap" in text.lower():
            provider = "OLEDB-MD"
        return provider, parse_connection_string(text, name or scope, kind or "")

    def _untraced(
        self, database: Database, names: list[str], values: list[Node], line: int, scope: str, cause: str
    ) -> Rows:
        self.publication.report(line, f"{scope}: {cause}, so it is traced by dataset only.")
        tables = [leaf(database.table(name, line=line).name, OPAQUE) for name in names]
        return unknown_rows(scope, opaque([*tables, *values], Origin(EXPRESSION, cause, line, scope)))


def _with_placeholders(text: str, names: list[str]) -> str:
    """Replace a query's parameters with placeholders.

    ODBC and OLE DB bind by position. A variable that the SQL declares or sets is not a parameter.
    """
    positions = {name.lstrip("@:").lower(): position for position, name in enumerate(names)}
    code = _CODE.sub(lambda match: match[1] or " ", text)
    for variable in re.findall(r"(?i)\b(?:declare|set)\s+@(\w+)", code):
        positions.pop(variable.lower(), None)
    unnamed = iter(range(len(names)))

    def bound(match: re.Match[str]) -> str:
        position = next(unnamed, None) if match[0] == "?" else positions.get((match[1] or "")[1:].lower())
        names_an_argument = code.lstrip()[:4].upper() == "EXEC" and text[match.end() :].lstrip().startswith("=")
        return match[0] if position is None or not match[1] or names_an_argument else placeholder(position)

    return _CODE.sub(bound, text)

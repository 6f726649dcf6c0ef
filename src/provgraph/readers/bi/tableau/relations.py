"""Traces the tables, custom SQL, joins and unions behind a data source."""

import posixpath
import re

from provgraph.model.connections import Connection
from provgraph.model.errors import InputError
from provgraph.model.names import Name
from provgraph.model.schemas import UNKNOWN
from provgraph.readers.bi.publication import Publication, field
from provgraph.readers.bi.tableau.formulas import formula, parts_of
from provgraph.readers.etl.databases import Database, dialect_of
from provgraph.readers.etl.embedded_sql import Sql, placeholder
from provgraph.readers.etl.findings import Table
from provgraph.readers.etl.rows import Rows, product_of, unknown_rows
from provgraph.readers.files.safe_xml import Element, line_of
from provgraph.readers.flow.nodes import (
    EXPRESSION,
    OPAQUE,
    Gap,
    Node,
    Origin,
    chosen,
    computed,
    condition,
    leaf,
    opaque,
    rows_of,
)

_PARAMETER = re.compile(r"<(?:\[Parameters\]|Parameters)\.(?:\[(?:[^\]]|\]\])+\]|[^<>\n]+)>")
_MADE_BY_UNIONS = ("Table Name", "Sheet", "Path", "File Paths")
_DIALECTS = {"azure_sql_dw": "tsql", "azure_sqldb": "tsql", "spark": "spark", "athena": "athena", "presto": "presto"}


def published_table(publication: Publication, address: str, label: str) -> Table:
    """Return a data source on a server. Its own file and all the workbooks that use it give it the same name."""
    key = re.sub(r"[^\w-]", "", address).lower()
    return publication.table(Name.of(publication.source.settings.namespace, "model", "tableau", key), (label,), "model")


def unbracketed(name: str | None) -> str:
    return parts_of(name or "")[-1]


def stored_fields(connection: Element) -> dict[str, tuple[str, str]]:
    """Return the relation and the column behind each field that is not calculated."""
    fields = {}
    for record in connection.iterfind("metadata-records/metadata-record"):
        if record.get("class") != "capability" and (local := unbracketed(record.findtext("local-name"))):
            fields[local] = (unbracketed(record.findtext("parent-name")), record.findtext("remote-name") or local)
    for record in connection.iterfind("cols/map"):
        parts = parts_of(record.get("value", ""))
        if (local := unbracketed(record.get("key"))) and parts[-1]:
            fields.setdefault(local, (parts[0], parts[-1]))
    return fields


class Relations:
    """The relations of one data source. Create it while the data source's mapping is open."""

    def __init__(self, publication: Publication, connection: Element, scope: str) -> None:
        self.publication = publication
        self.scope = scope
        self.named: dict[str, Rows] = {}
        self.counted: dict[str, list[Node]] = {}  # the tables that each relation takes its rows from
        self.fields = stored_fields(connection)
        self._top = connection
        self._connections = {
            named.get("name"): inner
            for named in connection.iter("named-connection")
            for inner in named.iterfind("connection")
        }
        for element in (connection, *self._connections.values()):
            if element.get("one-time-sql"):
                self._database(element).execute(
                    self._sql(element.get("one-time-sql", ""), element, f"{scope}, initial SQL")
                )
        tops = [self._relation(relation) for relation in connection.iterfind("relation")] or [self._without_relation()]
        self.rows = rows_of(*(top.rows for top in tops))

    def value(self, local: str) -> Node | None:
        """Return the value of a field, by the data source's name for it."""
        if local in self.fields:
            return self._column(*self.fields[local])
        if len(self.named) != 1 or self._top.find("metadata-records/*") is not None:
            return None
        return next(iter(self.named.values())).find(local)

    def whole(self) -> Node:
        return opaque(value for rows in self.named.values() for value in rows.values())

    def _column(self, relation: str, column: str) -> Node | None:
        rows = self.named.get(relation) or (next(iter(self.named.values())) if len(self.named) == 1 else None)
        return rows.find(column) if rows else None

    def _relation(self, element: Element) -> Rows:
        kind, name = element.get("type", "table"), element.get("name", "")
        inner = [self._relation(child) for child in element.iterfind("relation")]
        rows = rows_of(*(child.rows for child in inner))
        if kind in ("join", "collection"):
            conditions = [self._join(element, clause) for clause in element.iterfind("clause/expression")]
            if kind == "join":  # the tables of a collection are only related, and keep their own rows
                conditions.append(product_of(*(side.rows for side in inner)))
            return Rows([], rows_of(rows, *conditions))
        try:
            result = self._named(element, kind, inner, rows)
        except InputError as error:
            self.publication.report(line_of(element), f"{self.scope}: {name}: {error}")
            result = unknown_rows(name, opaque(value for child in inner for value in child.values()), rows)
        self.named[name] = result
        return result

    def _named(self, element: Element, kind: str, inner: list[Rows], rows: Node) -> Rows:
        connection = self._connections.get(element.get("connection"), self._top)
        name = element.get("name", "")
        if kind == "table":
            return self._table(element, connection)
        if kind == "text":
            return self._query(element.text or "", element, connection)
        if kind == "stored-proc":
            database = self._database(connection)
            procedure = ".".join(f'"{part}"' for part in parts_of(element.get("stored-proc", "")))
            call = f"EXEC {procedure}" if database.settings.dialect == "tsql" else f"CALL {procedure}()"
            return database.query(Sql(call, line_of(element), name))
        if kind == "batch-union" and not inner:
            path = posixpath.join(element.get("path") or connection.get("directory", ""), "*")
            inner = [self.publication.file(path).read()]
        if kind in ("union", "batch-union", "subquery") and inner:
            return _union(name, inner, rows_of(*(child.rows for child in inner)))
        if kind == "pivot" and inner:
            return self._pivot(element, inner[0])
        raise InputError(f'relations of type "{kind}" are not known, so it is traced by dataset only.')

    def _table(self, element: Element, connection: Element) -> Rows:
        parts = parts_of(element.get("table") or element.get("name", ""))
        if connection.get("class") == "sqlproxy":
            return self._published(element, connection)
        if path := _path(connection, parts[-1]):
            table = self.publication.file(path)
        elif parts[-1].lower() in connection.get("one-time-sql", "").lower():  # it may be a temporary table
            return self._query(f"SELECT * FROM {'.'.join(map(_quoted, parts))}", element, connection)
        else:
            parts = [*parts[0].split("."), *parts[1:]] if connection.get("class") == "bigquery" else parts
            table = self._database(connection).table(*map(_quoted, parts), line=line_of(element))
        self.counted[element.get("name", "")] = [leaf(table.name)]
        return Rows([], table.rows(), Gap.by_name(table.label, leaf(table.name, OPAQUE), table.value))

    def _published(self, element: Element, connection: Element) -> Rows:
        address = connection.get("dbname") or self.scope
        table = published_table(self.publication, address, address)
        shape = self.publication.catalog.shape(table.name)
        if shape == UNKNOWN:
            message = f"{self.scope}: the published data source {address} is not loaded. Load its .tds or .tdsx."
            self.publication.report_missing(line_of(connection), message)
        known = {text: column for column in shape.columns for text in (column.name, column.key)}
        self.counted[element.get("name", "")] = [leaf(table.name)]

        def value(name: str) -> Node:
            return leaf(field(table, *known[name][:2]) if name in known else field(table, name))

        return Rows([], table.rows(), Gap.by_name(table.label, leaf(table.name, OPAQUE), value))

    def _query(self, text: str, element: Element, connection: Element) -> Rows:
        sql = self._sql(text, element, element.get("name", ""), doubled=True)
        if re.search(r"(?i)\btemp(?:orary)?\b|\bvolatile\b|#\w", initial := connection.get("one-time-sql", "")):
            sql.text = f"{self._sql(initial, element, '').text}\n;\n{sql.text}"
        return self._database(connection).query(sql)

    def _sql(self, text: str, element: Element, scope: str, doubled: bool = False) -> Sql:
        """Return SQL with its parameters bound.

        With `doubled`, Tableau has doubled each < and > that is not a parameter's.
        """
        parameters = list(dict.fromkeys(_PARAMETER.findall(text))) if doubled else []
        text = _PARAMETER.sub(lambda match: placeholder(parameters.index(match[0])) if doubled else "NULL", text)
        text = text.replace("<<", "<").replace(">>", ">") if doubled else text
        return Sql(text, line_of(element), scope, [(parameter, Node()) for parameter in parameters])

    def _database(self, connection: Element) -> Database:
        kind = connection.get("class", "")
        product = connection.get("odbc-dbms-name") or connection.get("dialect") or kind
        server, port = connection.get("server", "").rpartition("@")[2], connection.get("port")
        name = connection.get("odbc-dsn") or ("" if server else self.scope)
        database = connection.get("dbname") or connection.get("CATALOG", "")
        kind = _DIALECTS.get(kind) or dialect_of(product) or kind
        server = f"{server}:{port}" if server and port else server
        return self.publication.database(Connection(name, kind, server, database, connection.get("schema", "")))

    def _without_relation(self) -> Rows:
        """Return the rows of a connection that has no tables, such as a cube."""
        kind = self._top.get("class", "")
        if kind == "sqlproxy":
            self.named[kind] = self._published(self._top, self._top)
            return self.named[kind]
        message = f'{self.scope}: the "{kind}" connection names no table, so it is traced by dataset only.'
        self.publication.report(line_of(self._top), message)
        table = self._database(self._top).table(_quoted(self._top.get("cube") or self._top.get("dbname") or self.scope))
        self.named[kind] = unknown_rows(table.label, leaf(table.name, OPAQUE))
        return self.named[kind]

    def _join(self, relation: Element, expression: Element) -> Node:
        def value(parts: list[str]) -> Node | None:
            return self._column(*parts) if len(parts) == 2 else self.value(parts[-1])

        origin = Origin("join", infix(expression), line_of(expression), f"{self.scope}, {relation.get('join')} join")
        return formula(origin, value, self.publication, lambda _: None, self.whole())

    def _pivot(self, element: Element, inner: Rows) -> Rows:
        fields = [(tag.get("name", ""), Node()) for tag in element.iterfind("tag")]
        turned: list[Node] = []
        for group in element.iterfind("groups/group"):
            names = [unbracketed(field.get("name")) for field in group.iterfind("field")]
            values = [value for name in names if (value := inner.find(name))]
            origin = Origin(
                EXPRESSION, f"pivot of {', '.join(names)}", line_of(group), self.scope, group.get("name", "")
            )
            fields.append((origin.name, chosen(values, origin=origin)))
            turned.append(condition(values, origin._replace(role="pivot", name="")))
        return Rows([*fields, *inner.fields], rows_of(inner.rows, *turned), inner.gap)


def infix(expression: Element) -> str:
    """Return the formula that a tree of <expression> stands for."""
    operator, operands = expression.get("op", ""), expression.findall("expression")
    texts = [
        f"({infix(operand)})" if len(operand) and operand.get("op", "").upper() == "OR" else infix(operand)
        for operand in operands
    ]
    if len(texts) > 1 and (not operator[:1].isalpha() or operator.upper() in ("AND", "OR")):
        return f" {operator} ".join(texts)
    return f"{operator}({', '.join(texts)})" if texts else operator


def _union(name: str, inner: list[Rows], rows: Node) -> Rows:
    def value(column: str) -> Node:
        return chosen([] if column in _MADE_BY_UNIONS else filter(None, (branch.find(column) for branch in inner)))

    return Rows([], rows, Gap.by_name(name, computed(value for branch in inner for value in branch.values()), value))


def _quoted(part: str) -> str:
    return '"' + part.replace('"', '""') + '"'


def _path(connection: Element, table: str) -> str:
    """Return the path of the file that holds a table, with its sheet. An extract's `dbname` is a path."""
    is_extract = connection.get("class") in ("hyper", "dataengine")
    file = connection.get("dbname", "") if is_extract else connection.get("filename", "")
    if connection.get("class") == "textscan":
        return posixpath.join(connection.get("directory", ""), re.sub(r"#(\w+)$", r".\1", table))
    sheet = table.strip("'").removesuffix("$")
    return f"{file}#{sheet}" if file and not is_extract and sheet not in posixpath.basename(file).split("#") else file

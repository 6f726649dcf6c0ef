"""The table behind each node, and what is known of its columns."""

from collections.abc import Iterable

from sqlglot import exp
from sqlglot.errors import SqlglotError

from provgraph.model.errors import InputError
from provgraph.model.names import Column, Dataset, Name
from provgraph.model.revisions import Settings
from provgraph.model.shapes import Catalog, Shape
from provgraph.readers.dbt.manifest import Node
from provgraph.readers.loose_json import Object, member, objects_at, text_at
from provgraph.readers.preprocessing.passwords import masked_text
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.tables import Tables

_UNQUOTED = {"snowflake", "oracle", "exasol"}  # dbt quotes names on all other databases, unless it is told not to


class Relations:
    """The catalog that a manifest's SQL is read with: the project's own tables first, then other files'."""

    def __init__(self, job: str, rules: Rules, settings: Settings, outside: Catalog, catalogs: Iterable[Object]):
        self.rules = rules
        self.outside = outside
        self.shapes: dict[Name, Shape] = {}
        self._tables = Tables(job, rules, settings, outside)
        # By name, and not by node, so that the catalog of another target is never taken for this one's.
        self._entries = {
            _address(*(text_at(entry, "metadata", part) for part in ("database", "schema", "name"))): entry
            for catalog in catalogs
            for entry in (*objects_at(catalog, "sources"), *objects_at(catalog, "nodes"))
        }

    def shape(self, dataset: Name) -> Shape:
        return self.shapes.get(dataset) or self.outside.shape(dataset)

    def written(self, node: Node) -> str:
        """The name that `ref` gives."""
        if written := node.text("relation_name"):
            return written
        parts = {"database": node.text("database"), "schema": node.text("schema"), "identifier": _identifier(node)}
        if parts["database"] == parts["schema"] and self.rules.family in ("hive", "mysql", "clickhouse"):
            del parts["database"]
        return ".".join(
            exp.to_identifier(text, quoted=self._is_quoted(node, part)).sql(self.rules.parser)
            for part, text in parts.items()
            if text
        )

    def _is_quoted(self, node: Node, part: str) -> bool:
        asked = [member(node.fields, *path, "quoting", part) for path in ((), ("config",))]
        return next((one for one in asked if isinstance(one, bool)), self.rules.family not in _UNQUOTED)

    def dataset(self, node: Node) -> Dataset:
        """With its documented and catalogued columns, and their descriptions."""
        try:
            table = self._tables.find(exp.to_table(self.written(node), dialect=self.rules.parser))
        except (SqlglotError, ValueError):
            raise InputError(f"{self.written(node)[:80]!r} is not the name of a table.") from None
        is_view = "view" in (text_at(self._entry(node), "metadata", "type") or node.materialized).lower()
        kind = "view" if is_view else "dataset" if node.kind == "source" and not self._entry(node) else "table"
        return Dataset(table.name, table.parts, kind)

    def catalogued(self, node: Node) -> tuple[Column, ...]:
        """BigQuery lists the fields of structs too."""
        listed = [one for one in objects_at(self._entry(node), "columns") if text_at(one, "name")]
        listed.sort(key=lambda one: one["index"] if isinstance(one.get("index"), int) else 0)
        return self._columns(listed, "type", quoted=True)

    def documented(self, node: Node) -> tuple[Column, ...]:
        return self._columns(objects_at(node.fields, "columns"), "data_type", quoted=False)

    def descriptions(self, node: Node, columns: Iterable[Column]) -> tuple[tuple[str, str], ...]:
        """The project's own, or else the database's comments."""
        entry = self._entry(node)
        told = {text_at(one, "name").lower(): text_at(one, "comment") for one in objects_at(entry, "columns")}
        for one in objects_at(node.fields, "columns"):
            if text := text_at(one, "description"):
                told[text_at(one, "name").strip('"`').lower()] = text
        pairs = [("", node.text("description") or text_at(entry, "metadata", "comment"))]
        pairs += ((column.key, told.get(column.name.lower(), "")) for column in columns)
        return tuple((key, masked_text(text.strip())) for key, text in pairs if text.strip())

    def _columns(self, listed: list[Object], type_field: str, quoted: bool) -> tuple[Column, ...]:
        columns = {}
        for one in listed:
            written = text_at(one, "name")
            name = written if quoted else written.strip('"`')
            if name and not ("." in name and self.rules.structs):
                exact = quoted or name != written or one.get("quote") is True
                column = self.rules.column(exp.Identifier(this=name, quoted=exact))
                columns[column.key] = column._replace(type=text_at(one, type_field))
        return tuple(columns.values())

    def _entry(self, node: Node) -> Object:
        schema, name = node.text("schema"), _identifier(node)
        found = (self._entries.get(_address(database, schema, name)) for database in (node.text("database"), ""))
        return next(filter(None, found), {})


def _identifier(node: Node) -> str:
    return node.text("identifier") or node.text("alias") or node.name


def _address(*parts: str) -> tuple[str, ...]:
    return tuple(part.strip('"`').lower() for part in parts)

"""A semantic model's tables, fields and relationships, by names in any case."""

from typing import NamedTuple

from provgraph.readers.bi.publication import Publication
from provgraph.readers.etl.findings import Table
from provgraph.readers.files.json import Object, objects_at, text_at
from provgraph.readers.flow.nodes import OPAQUE, Node, Origin, condition, leaf

LINE, FILE = "@line", "@file"  # members that say where an object was read


class Relationship(NamedTuple):
    many: tuple[str, str]  # a table and its column
    one: tuple[str, str]
    is_active: bool
    filters_both: bool
    origin: Origin


def origin_of(item: Object, scope: str, role: str = "expression", text: str = "", name: str = "") -> Origin:
    """A line is always one of the model's own file. A place in another goes in the scope."""
    line, file = item.get(LINE), text_at(item, FILE)
    if file:
        return Origin(role, text, 1, f"{file}:{line}, {scope}", name)
    return Origin(role, text, line if isinstance(line, int) else 1, scope, name)


def fields_of(table: Object) -> list[Object]:
    """Its columns, without the hidden one that numbers the rows."""
    columns = objects_at(table, "columns")
    return [one for one in columns if text_at(one, "name") and text_at(one, "type").lower() != "rownumber"]


class Schema:
    def __init__(self, model: Object, title: str, publication: Publication) -> None:
        self.publication = publication
        self.title = title
        self.definitions = {text_at(one, "name").lower(): one for one in objects_at(model, "tables")}
        self.tables = {
            key: publication.own("model", (title, text_at(one, "name"))) for key, one in self.definitions.items()
        }
        self.measures: dict[str, Table] = {}
        self._columns = {
            key: [text_at(one, "name") for one in fields_of(table)] for key, table in self.definitions.items()
        }
        self._fields: dict[str, set[str]] = {}
        for key, table in self.tables.items():
            measures = [text_at(one, "name") for one in objects_at(self.definitions[key], "measures")]
            self.measures |= {name.lower(): table for name in measures}
            self._fields[key] = {table.column(name).column or "" for name in (*self._columns[key], *measures) if name}
        self.relationships = [
            Relationship(
                (text_at(one, "fromTable"), text_at(one, "fromColumn")),
                (text_at(one, "toTable"), text_at(one, "toColumn")),
                str(one.get("isActive")).lower() != "false",
                text_at(one, "crossFilteringBehavior").lower() == "bothdirections",
                origin_of(one, "relationships"),
            )
            for one in objects_at(model, "relationships")
            if text_at(one, "fromColumn") and text_at(one, "toColumn")
        ]

    def columns(self, table: str) -> list[str]:
        return self._columns.get(table.lower(), [])

    def level(self, table: str, hierarchy: str, level: str) -> str:
        """The column behind a level of a hierarchy."""
        named = (
            one
            for one in objects_at(self.definitions.get(table.lower()), "hierarchies")
            if one.get("name") == hierarchy
        )
        levels = (one for found in named for one in objects_at(found, "levels") if one.get("name") == level)
        return next((text_at(one, "column") for one in levels), level)

    def table(self, name: str, origin: Origin) -> Table:
        """One that is named and not defined is reported once, and is taken to be there."""
        if name.lower() not in self.tables:
            self.tables[name.lower()] = self.publication.own("model", (self.title, name))
            self.publication.missing(origin.line, f"{origin.scope}: the table {name} is not in the model's files.")
        return self.tables[name.lower()]

    def field(self, table: Table, name: str, origin: Origin) -> Node:
        known = self._fields.get(table.parts[-1].lower())
        if known is not None and name.lower() not in known:
            if home := self.measures.get(name.lower()):
                return home.value(name)
            self.publication.missing(origin.line, f'{origin.scope}: "{name}" is not a column of {table.parts[-1]}.')
            return leaf(table.name, OPAQUE)
        return table.value(name) if name else leaf(table.name, OPAQUE)

    def join(self, relationship: Relationship, role: str) -> Node:
        ends, origin = relationship[:2], relationship.origin
        keys = (self.field(self.table(table, origin), column, origin) for table, column in ends)
        text = " = ".join(f"'{table}'[{column}]" for table, column in ends)
        return condition(keys, origin._replace(role=role, text=text))

    def way(self, start: str, end: str) -> list[Relationship] | None:
        """The active relationships from a table to one that it looks up. Some are one to one, and go both ways."""
        ways: dict[str, list[Relationship]] = {start.lower(): []}
        pending = [start.lower()]
        for table in pending:
            for one in self.relationships:
                for near, far in ((one.many, one.one), (one.one, one.many))[: 1 + one.filters_both]:
                    if one.is_active and near[0].lower() == table and far[0].lower() not in ways:
                        ways[far[0].lower()] = [*ways[table], one]
                        pending.append(far[0].lower())
        return ways.get(end.lower())

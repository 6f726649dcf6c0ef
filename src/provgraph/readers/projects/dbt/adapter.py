"""Stand-ins for dbt's `adapter`, `Relation` and `Column`. They know only the columns that the load knows."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from provgraph.readers.projects.jinja.renderings import NO_SCHEMA, TableName, UnknownCall
from provgraph.readers.projects.jinja.unknown import COLUMN_TYPE, Unknown, decide, text_of

# Given a table's name in SQL, returns the names and types of its columns, and whether they are complete.
Columns = Callable[[str], tuple[list[tuple[str, str]], bool]]


def quoted(name: object, quotes: str) -> str:
    return quotes[0] + str(name).replace(quotes[-1], quotes[-1] * 2) + quotes[-1]


def from_warehouse(what: str) -> Unknown:
    """Return an unknown value that only the warehouse could give."""
    return Unknown(what, UnknownCall(f"{what} needs the warehouse"))


@dataclass(frozen=True)
class Relation(TableName):
    database: str | None
    schema: str | None
    identifier: str | None
    quotes: str = ""
    written: str = ""  # the project's own spelling, if it has one
    type: str | None = "table"

    @property
    def name(self) -> str | None:
        return self.identifier

    table = name
    is_table = property(lambda self: self.type == "table")
    is_view = property(lambda self: self.type == "view")
    is_cte = property(lambda self: self.type == "cte")

    def __str__(self) -> str:
        parts = (str(part) for part in (self.database, self.schema, self.identifier) if part)
        name = self.written or ".".join(quoted(part, self.quotes) if self.quotes else part for part in parts)
        return name if self.schema or self.database or self.type == "cte" else f"{NO_SCHEMA}.{name}"

    render = __str__

    def include(self, database: bool = True, schema: bool = True, identifier: bool = True) -> "Relation":
        """Return the relation with only some parts. Leaving out the database or schema does not change its table."""
        return self if identifier else replace(self, identifier=None, written="")

    def quote(self, *_: object, **__: object) -> "Relation":
        return self

    def without_identifier(self) -> "Relation":
        return self.include(identifier=False)

    def replace_path(self, **parts: Any) -> "Relation":
        return replace(self, **parts, written="")

    def incorporate(self, path: Mapping[str, Any] | None = None, **_: object) -> "Relation":
        return self.replace_path(**path) if path else self


@dataclass(frozen=True)
class Column:
    name: str
    kind: str = ""  # its type, if that is known
    quotes: str = '"'

    column = property(lambda self: self.name)
    quoted = property(lambda self: quoted(self.name, self.quotes))
    char_size = numeric_precision = numeric_scale = None

    @property
    def data_type(self) -> object:
        return self.kind or Unknown(COLUMN_TYPE)

    dtype = data_type

    def _is(self, pattern: str) -> object:
        return bool(re.search(pattern, self.kind, re.IGNORECASE)) if self.kind else Unknown(f"{COLUMN_TYPE} {pattern}")

    def is_string(self) -> object:
        return self._is("char|text|string")

    def is_integer(self) -> object:
        return self._is(r"int\d*\b|integer")

    def is_float(self) -> object:
        return self._is("float|double|real")

    def is_numeric(self) -> object:
        return self._is("numeric|decimal|number")

    def is_number(self) -> object:
        return self._is(r"int\d*\b|integer|float|double|real|numeric|decimal|number")

    def string_size(self) -> int:
        return 256


class _IncompleteColumns(list[Column]):
    """The known columns of a table that has more."""


class Adapter:
    def __init__(
        self,
        settings: Mapping[str, Any],
        dispatch: Callable[..., object],
        columns: Columns,
        known: Iterable[Relation],
        sources: Collection[Relation],
        this: Relation,
    ) -> None:
        self._settings, self._columns, self._sources, self._this = settings, columns, sources, this
        self._known: dict[Any, Relation] = {
            (relation.database, relation.schema, relation.identifier): relation for relation in known
        }
        self.dispatch = dispatch
        self.partly_known: dict[str, None] = {}  # the tables whose columns were listed, although not all are known

    def __getitem__(self, name: str) -> Unknown:
        return from_warehouse(f"adapter.{name}")

    def type(self) -> str:
        return str(self._settings["adapter"])

    def quote(self, name: object) -> str:
        return quoted(name, self._settings["quotes"])

    def quote_as_configured(self, name: object, *_: object) -> str:
        return self.quote(name) if self._settings["quotes_names"] else str(name)

    def get_relation(self, *parts: Any, **keywords: Any) -> Relation | None:
        return self.if_exists(self.named(*parts, **keywords))

    def if_exists(self, relation: Relation) -> Relation | None:
        """Return the relation if it exists. A model's parents do, and for any other table both branches are tried."""
        is_built = relation in self._known.values() and relation not in self._sources
        subject = "this" if relation == self._this else "another table"
        return relation if is_built or decide(subject, "exists") else None

    def named(self, database: Any = None, schema: Any = None, identifier: Any = None, **_: object) -> Relation:
        """Return the relation with this name, reusing the node's own or a known one if it matches."""
        parts = tuple(None if not part or "{{ target." in str(part) else str(part) for part in (database, schema))
        key = (*parts, str(identifier) if identifier else None)
        quotes = self._settings["quotes"] if self._settings["quotes_names"] else ""
        if key == (self._this.database, self._this.schema, self._this.identifier):
            return self._this
        return self._known.get(key) or Relation(key[0], key[1], key[2], quotes)

    def known_columns(self, relation: object) -> tuple[list[Column], bool]:
        """Return the columns that are known so far, and whether they are complete."""
        listed, complete = self._columns(str(relation))
        return [Column(name, kind, self._settings["quotes"]) for name, kind in listed], complete

    def are_all(self, columns: object) -> bool:
        """Return whether a result of `get_columns_in_relation` is complete."""
        return not isinstance(columns, Unknown | _IncompleteColumns)

    def get_columns_in_relation(self, relation: object) -> list[Column] | Unknown:
        columns, complete = self.known_columns(relation)
        if not complete:
            self.partly_known[str(relation)] = None
        if columns or complete:
            return columns if complete else _IncompleteColumns(columns)
        name = relation.identifier if isinstance(relation, Relation) else text_of(relation)
        return Unknown(f"columns of {name}", UnknownCall(f"the columns of {name} are not known", (), (str(relation),)))

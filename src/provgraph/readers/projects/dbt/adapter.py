"""The objects through which dbt's templates see the warehouse. Here they see only the columns that are known."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from provgraph.readers.projects.jinja.renderings import NO_SCHEMA, TableName, UnknownCall
from provgraph.readers.projects.jinja.unknown import COLUMN_TYPE, Unknown, decide, text_of

# The columns of a table by its name in SQL, each as its name and type, and whether those are all.
Columns = Callable[[str], tuple[list[tuple[str, str]], bool]]


def quoted(name: object, quotes: str) -> str:
    return quotes[0] + str(name).replace(quotes[-1], quotes[-1] * 2) + quotes[-1]


def from_warehouse(what: str) -> Unknown:
    return Unknown(what, UnknownCall(f"{what} needs the warehouse"))


@dataclass(frozen=True)
class Relation(TableName):
    database: str | None
    schema: str | None
    identifier: str | None
    quotes: str = ""
    written: str = ""  # where the project has a spelling for it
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
        """A name that only leaves out the database or the schema still means the same table."""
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


class _SomeColumns(list[Column]):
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
        self._known: dict[Any, Relation] = {(one.database, one.schema, one.identifier): one for one in known}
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
        """dbt has built the models that this one depends on. Whether any other table is there cannot be known."""
        is_built = relation in self._known.values() and relation not in self._sources
        subject = "this" if relation == self._this else "another table"
        return relation if is_built or decide(subject, "exists") else None

    def named(self, database: Any = None, schema: Any = None, identifier: Any = None, **_: object) -> Relation:
        parts = tuple(None if not part or "{{ target." in str(part) else str(part) for part in (database, schema))
        key = (*parts, str(identifier) if identifier else None)
        quotes = self._settings["quotes"] if self._settings["quotes_names"] else ""
        if key == (self._this.database, self._this.schema, self._this.identifier):
            return self._this
        return self._known.get(key) or Relation(key[0], key[1], key[2], quotes)

    def known_columns(self, relation: object) -> tuple[list[Column], bool]:
        """The columns that are known so far, and whether those are all."""
        listed, complete = self._columns(str(relation))
        return [Column(name, kind, self._settings["quotes"]) for name, kind in listed], complete

    def are_all(self, columns: object) -> bool:
        """Whether what `get_columns_in_relation` gave is all of a table's columns."""
        return not isinstance(columns, Unknown | _SomeColumns)

    def get_columns_in_relation(self, relation: object) -> list[Column] | Unknown:
        columns, complete = self.known_columns(relation)
        if not complete:
            self.partly_known[str(relation)] = None
        if columns or complete:
            return columns if complete else _SomeColumns(columns)
        name = relation.identifier if isinstance(relation, Relation) else text_of(relation)
        return Unknown(f"columns of {name}", UnknownCall(f"the columns of {name} are not known", (), (str(relation),)))

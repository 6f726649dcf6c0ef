"""Turns a live database into files: JSON for the columns of each table and view, and SQL for each definition.

As files, the objects get revisions, originals, incremental runs and retirement from the code that loads any file.
"""

import json
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import URL, Connection, Inspector, NullPool, create_engine, inspect, make_url
from sqlalchemy.engine.reflection import ObjectKind
from sqlalchemy.exc import CompileError, DBAPIError, SAWarning, SQLAlchemyError
from sqlglot import exp

from provgraph.model.errors import ProvgraphError
from provgraph.readers.database import catalogs
from provgraph.readers.database.addresses import mask_password, password_from
from provgraph.readers.sql.dialects import GENERIC, dialect_names, rules_for

_SYSTEM_SCHEMAS = {
    "postgres": r"pg_.*",
    "mysql": r"mysql|performance_schema|sys",
    "tsql": r"sys|guest|db_(owner|accessadmin|securityadmin|ddladmin|backupoperator|(deny)?data(reader|writer))",
}
_CONNECT_SECONDS = 15
_READ_ONLY_STATEMENTS = {
    # With no search path, PostgreSQL writes the schema of every name in a view.
    "postgresql": ("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", "SET LOCAL search_path = pg_catalog"),
    "mysql": ("START TRANSACTION READ ONLY",),
    "mariadb": ("START TRANSACTION READ ONLY",),
    "oracle": ("SET TRANSACTION READ ONLY",),
}


class Harvested(NamedTuple):
    """One file of a harvest."""

    path: str  # such as sales/views/revenue.sql
    content: bytes | None  # None if the database withholds it
    dialect: str
    default_schema: str | None = None

    @property
    def reader(self) -> str:
        return "sql" if self.path.endswith(".sql") else "harvest"


def harvest(
    address: str, password_variable: str | None, schemas: Sequence[str], root: Path, progress: Callable[[str], None]
) -> list[Harvested]:
    """Return the files for these schemas, or for all of the user's schemas if none is given."""
    with connected(address, password_variable, root) as connection, warnings.catch_warnings():
        warnings.simplefilter("ignore", SAWarning)  # about column types that SQLAlchemy does not know
        inspector, dialect = inspect(connection), _dialect(connection.dialect.name)
        files: list[Harvested] = []
        for schema in _schemas(inspector, dialect, schemas):
            progress(f"Harvesting {schema}")
            files += _Schema(connection, inspector, dialect, schema).files()
        return sorted(files, key=lambda file: file.path)


def _dialect(name: str) -> str:
    return rules_for(name).name if name in ("postgresql", "mssql", "mariadb", *dialect_names()) else GENERIC


def _schemas(inspector: Inspector, dialect: str, requested: Sequence[str]) -> list[str]:
    """Return the schemas to harvest. Requested names may be in any case, and the default leaves out system schemas."""
    names = inspector.get_schema_names()
    if not requested:
        if dialect in ("mysql", "oracle") and inspector.default_schema_name:  # there, the others are other databases
            return [inspector.default_schema_name]
        system = re.compile(f"information_schema|{_SYSTEM_SCHEMAS.get(dialect, '')}", re.IGNORECASE)
        return [name for name in names if not system.fullmatch(name)]
    chosen = []
    for name in requested:
        matches = [name] if name in names else [schema for schema in names if schema.casefold() == name.casefold()]
        if not matches:
            raise ProvgraphError(f'The database has no schema "{name}". It has: {", ".join(names)}.')
        chosen += matches
    return list(dict.fromkeys(chosen))


class _Schema:
    """Makes the files of one schema."""

    def __init__(self, connection: Connection, inspector: Inspector, dialect: str, name: str) -> None:
        self._connection, self._inspector, self._dialect, self._name = connection, inspector, dialect, name
        self._qualifier = None if dialect == "sqlite" else self._stored_name(name)

    def files(self) -> Iterator[Harvested]:
        types = catalogs.column_types(self._connection, self._dialect, self._name)
        from_extensions = catalogs.extension_relations(self._connection, self._dialect, self._name)
        for kind, objects in (("table", ObjectKind.TABLE), ("view", ObjectKind.ANY_VIEW)):
            columns, comments = self._columns(objects), self._comments(objects)
            for name in columns.keys() - from_extensions:
                if columns[name] is not None:
                    facts = {
                        "schema": self._qualifier,
                        "name": self._stored_name(name),
                        "type": kind,
                        "comment": comments.get(name),
                    }
                    listed = [self._column(column, types.get((name, column["name"]))) for column in columns[name] or ()]
                    text = json.dumps({**facts, "columns": listed}, ensure_ascii=False, indent=1)
                    yield self._file(kind, name, "json", text)
                if formulas := self._computed_columns(name, columns[name] or ()):
                    yield self._file(kind, name, "sql", formulas)
                elif kind == "view":
                    yield self._file(kind, name, "sql", self._view(name))
        for kind, name, definition in catalogs.routines(self._connection, self._dialect, self._name):
            yield self._file(kind, name, "sql", definition)

    def _file(self, kind: str, name: str, suffix: str, text: str | None) -> Harvested:
        path = f"{_file_name(self._name)}/{kind}s/{_file_name(name)}.{suffix}"
        content = (text.rstrip() + "\n").encode(errors="backslashreplace") if text else None
        default_schema = self._qualifier if self._dialect in ("mysql", "oracle", "snowflake") else None
        return Harvested(path, content, self._dialect, default_schema and self._quoted(default_schema))

    def _columns(self, kind: ObjectKind) -> dict[str, Sequence[Any] | None]:
        """Return the columns of each table or view, by name.

        They are None for a SQLite view whose table was dropped. Its SQL still gives its lineage.
        """
        if self._dialect == "sqlite" and kind != ObjectKind.TABLE:
            names = self._inspector.get_view_names(self._name)
            return {name: catalogs.sqlite_view_columns(self._inspector, name) for name in names}
        reflected = self._inspector.get_multi_columns(schema=self._name, kind=kind)
        return {name: columns for (_, name), columns in reflected.items()}

    def _comments(self, kind: ObjectKind) -> dict[str, str | None]:
        if not self._connection.dialect.supports_comments:
            return {}
        reflected = self._inspector.get_multi_table_comment(schema=self._name, kind=kind)
        return {name: comment["text"] for (_, name), comment in reflected.items()}

    def _column(self, column: Any, written: str | None) -> dict[str, Any]:
        if written is None:
            try:
                written = column["type"].compile(dialect=self._connection.dialect)
            except CompileError:
                written = ""
        generated = bool(column.get("computed") or column.get("identity"))
        return {
            "name": self._stored_name(column["name"]),
            "type": written,
            "generated": generated,
            "comment": column.get("comment"),
        }

    def _view(self, name: str) -> str | None:
        """Return a view's CREATE statement, or None if the database withholds it."""
        text = self._inspector.get_view_definition(name, self._name)
        if not text or not re.match(r"[\s(]*(?:select|with|values|table)\b", text, re.IGNORECASE):
            return text  # the whole CREATE statement
        columns = self._inspector.get_columns(name, self._name) if self._dialect != "postgres" else []
        listed = (
            f" ({', '.join(self._quoted(self._stored_name(column['name'])) for column in columns)})" if columns else ""
        )
        return f"CREATE VIEW {self._full_name(name)}{listed} AS\n{text}"

    def _computed_columns(self, name: str, columns: Sequence[Any]) -> str:
        """Return the computed columns as ALTER TABLE statements, which the SQL reader can trace."""
        formulas = {column["name"]: column["computed"]["sqltext"] for column in columns if column.get("computed")}
        return "".join(
            f"ALTER TABLE {self._full_name(name)} ADD {self._quoted(self._stored_name(column))} AS ({formula});\n"
            for column, formula in formulas.items()
        )

    def _full_name(self, name: str) -> str:
        return ".".join(self._quoted(part) for part in (self._qualifier, self._stored_name(name)) if part)

    def _stored_name(self, name: str) -> str:
        """Return a name as the database stores it. SQLAlchemy lowers the case of Oracle's and Snowflake's names."""
        dialect = self._connection.dialect
        return str(dialect.denormalize_name(name) if dialect.requires_name_normalize else name)

    def _quoted(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(rules_for(self._dialect).parser)


def _file_name(name: str) -> str:
    """Escape the characters that a file name cannot have."""
    return re.sub(r"[%/\\\x00-\x1f\x7f]|\A\.", lambda match: f"%{ord(match[0]):02X}", name)


@contextmanager
def connected(address: str, password_variable: str | None, root: Path) -> Iterator[Connection]:
    """Open a database in one transaction that is never committed, and is read-only where the database allows.

    The path of a SQLite file is relative to `root`.
    """
    password = password_from(password_variable)
    try:
        engine = create_engine(_url(address, password, root), poolclass=NullPool)
        with engine.connect() as connection:
            for statement in _READ_ONLY_STATEMENTS.get(engine.dialect.name, ()):
                connection.exec_driver_sql(statement)
            yield connection
    except ImportError as error:
        extra = " The extra `postgres` has it." if address.startswith("postgres") else ""
        raise ProvgraphError(f"{address} needs the driver {error.name}, which is not installed.{extra}") from None
    except (SQLAlchemyError, ValueError, TypeError) as error:
        raise ProvgraphError(f"{address} cannot be harvested: {mask_password(password, _cause_of(error))}.") from None


def _cause_of(error: Exception) -> str:
    """Return the first line of the driver's error message."""
    lines = str(error.orig if isinstance(error, DBAPIError) else error).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(error).__name__


def _url(address: str, password: str | None, root: Path) -> URL:
    url = make_url(address)
    if url.get_backend_name() == "sqlite":
        path = root / (url.database or "").removeprefix("file:")
        if not path.is_file():
            raise ProvgraphError(f"The database {path} does not exist.")
        return url.set(database=path.absolute().as_uri(), query={"mode": "ro", "uri": "true"})
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(
            drivername="postgresql+psycopg2"
            if not find_spec("psycopg") and find_spec("psycopg2")
            else "postgresql+psycopg"
        )
    if url.get_driver_name().startswith("psycopg") and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": str(_CONNECT_SECONDS)})
    return url.set(password=password)

"""Opens a database so that nothing can be written to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine, make_url
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from provgraph.model.errors import ProvgraphError
from provgraph.readers.database.addresses import password_in, without

_CONNECT_SECONDS = 15
_OPENING = {
    # With no search path, PostgreSQL writes the schema of every name in a view.
    "postgresql": ("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", "SET LOCAL search_path = pg_catalog"),
    "mysql": ("START TRANSACTION READ ONLY",),
    "mariadb": ("START TRANSACTION READ ONLY",),
    "oracle": ("SET TRANSACTION READ ONLY",),
}


@contextmanager
def connected(address: str, password_variable: str | None, root: Path) -> Iterator[Connection]:
    """One transaction, which is never committed. A SQLite file's path is from `root`."""
    password = password_in(password_variable)
    try:
        engine = create_engine(_url(address, password, root), poolclass=NullPool)
        with engine.connect() as connection:
            for statement in _OPENING.get(engine.dialect.name, ()):
                connection.exec_driver_sql(statement)
            yield connection
    except ImportError as error:
        extra = " The extra `postgres` has it." if address.startswith("postgres") else ""
        raise ProvgraphError(f"{address} needs the driver {error.name}, which is not installed.{extra}") from None
    except (SQLAlchemyError, ValueError, TypeError) as error:
        raise ProvgraphError(f"{address} cannot be harvested: {without(password, cause_of(error))}.") from None


def cause_of(error: Exception) -> str:
    lines = str(error.orig if isinstance(error, DBAPIError) else error).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(error).__name__


def _url(address: str, password: str | None, root: Path) -> URL:
    url = make_url(address)
    if url.get_backend_name() == "sqlite":
        path = root / (url.database or "").removeprefix("file:")
        if not path.is_file():
            raise ProvgraphError(f"The database {path} is not there.")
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

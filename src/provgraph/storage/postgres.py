"""The log and the index in PostgreSQL, and locks that hold between machines."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache, partial
from threading import RLock
from typing import Any, TypeVar

import psycopg
from psycopg import IntegrityError
from psycopg.conninfo import conninfo_to_dict

from provgraph.model.errors import StoreError
from provgraph.storage.database import FORMAT_VERSION, TABLES, Damaged, Database, Unavailable, keep_trying, schema
from provgraph.storage.locks import LOCK_TIMEOUT
from provgraph.storage.sqlite import IndexFile

_LOG_LOCKS, _GRAPH_LOCKS = 0x70726F76, 0x70726F77
_TRY_MS = 1500  # the longest that scrubbing waits for a table at a time. Autovacuum gives way after a second
# Timeouts, so that nobody waits for a machine that has gone. The URL may override them.
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "application_name": "provgraph",
}
_SESSION = f"""
    SET search_path = provgraph; SET lock_timeout = {int(LOCK_TIMEOUT * 1000)}; SET client_encoding = UTF8;
    SET default_transaction_isolation = 'read committed';
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"""
_TABLE = re.compile(r"\b(?:FROM|JOIN|INTO|UPDATE|TABLE|INDEX) (?=[a-z])(?!json_each)| ON (?=[a-z_]+ \()")
_JOINED = re.compile(r"group_concat\((\w+(?:\([^()]*\))?)\)")  # SQLite joins in the order of the primary key
_T = TypeVar("_T")
_Connection = psycopg.Connection[Any]
# ANALYZE copies values into the catalogue, out of a pruning's reach. No plan depends on these tables' columns.
_UNSAMPLED = {
    "records": ["xml"],
    "originals": ["content"],
    "settings": ["value"],
    "document_name": ["uri", "place"],
    "document_folder": ["name"],
    "setting": ["value"],
    "watermark": ["queue"],
}
_CREATED = re.compile(r"\s*CREATE TABLE (\w+)")


@lru_cache(maxsize=256)
def _translated(query: str, prefix: str) -> str:
    """Return a query of SQLite's dialect in PostgreSQL's, with a prefix for the names of its tables."""
    query = _TABLE.sub(rf"\g<0>{prefix}", query).replace(" WITHOUT ROWID", "").replace(" BLOB ", " BYTEA ")
    query = _JOINED.sub(r"string_agg(CAST(\1 AS text), ',' ORDER BY position)", query)
    return query.replace("json_each(?)", "json_array_elements_text(CAST(? AS json))").replace("?", "%s")


def _escaped(values: Iterable[object]) -> list[object]:
    """Escape NUL, which PostgreSQL's text cannot hold."""
    return [v.replace("\uffff", "\uffff1").replace("\0", "\uffff0") if isinstance(v, str) else v for v in values]


def _unescaped(row: Iterable[object]) -> tuple[object, ...]:
    return tuple([v.replace("\uffff0", "\0").replace("\uffff1", "\uffff") if isinstance(v, str) else v for v in row])


class PostgreSQL:
    """The log's tables, in the schema `provgraph`. A lost connection is reopened, but never within a transaction."""

    def __init__(self, url: str) -> None:
        self.name = url.partition("?")[0]
        self._url = url
        self._indexes: dict[int, IndexTables] = {}
        self._start()

    def _start(self) -> None:
        self._pid = os.getpid()
        self._lock = RLock()
        self._db: _Connection | None = None
        self._in_transaction = False
        self._spare: list[_Connection] = []  # for locks, which each need a session of their own

    def _after_fork(self) -> None:
        """In a forked child, drop the connections unclosed, as the parent goes on using them."""
        if self._pid != os.getpid():
            self._start()

    def close(self) -> None:
        self._after_fork()
        with self._lock:
            for index in self._indexes.values():
                index.close()
            while self._spare:
                self._spare.pop().close()
            if self._db is not None:
                self._db.close()
                self._db = None

    def __del__(self) -> None:
        self.close()

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._connected() as db:
            try:
                cursor = db.execute(self._translated(query), _escaped(values))
            except psycopg.OperationalError:
                if self._in_transaction or not db.closed:
                    raise
                self._db = self._connect()
                cursor = self._db.execute(self._translated(query), _escaped(values))
            return [_unescaped(row) for row in cursor.fetchall()] if cursor.description else []

    def _translated(self, query: str) -> str:
        return _translated(query, "")

    def read(self, work: Callable[[Database], _T]) -> _T:
        return work(self)

    def many(self, query: str, rows: Iterable[Sequence[object]]) -> None:
        with self._connected() as db, db.cursor() as cursor:
            cursor.executemany(self._translated(query), map(_escaped, rows))

    @contextmanager
    def transaction(self, space: int = 0) -> Iterator[None]:
        with self._transaction("BEGIN"):
            self.rows(f"SELECT pg_advisory_xact_lock({_LOG_LOCKS}, CAST(? AS integer))", space)
            yield

    def frozen(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def flush_wal(self) -> None:
        """Do nothing, as nobody copies PostgreSQL's files."""

    def format(self) -> int:
        if not self.rows("SELECT 1 FROM pg_tables WHERE schemaname = 'provgraph' AND tablename = 'format'"):
            return 0
        return int(self.rows("SELECT version FROM format")[0][0])

    def create(self) -> None:
        with self.transaction():
            if self.format():
                return
            if not self.rows("SELECT 1 FROM pg_namespace WHERE nspname = 'provgraph'"):
                self.rows("CREATE SCHEMA provgraph")
            self.create_tables(schema("INTEGER GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY", "BIGINT", "BYTEA"))
            self.rows(f"CREATE TABLE format AS SELECT {FORMAT_VERSION} AS version")

    def create_tables(self, statements: Iterable[str]) -> None:
        for statement in statements:
            self.rows(statement)
            if created := _CREATED.match(statement):
                for column in _UNSAMPLED.get(created[1], ()):
                    self.rows(f"ALTER TABLE {created[1]} ALTER {column} SET STATISTICS 0")

    def upgrade(self) -> None:
        self.rows("UPDATE format SET version = ?", FORMAT_VERSION)

    def index(self, space: int) -> "IndexTables":
        """Return a space's index. It has a connection of its own, so that indexing keeps no commit waiting."""
        with self._lock:
            if space not in self._indexes:
                self._indexes[space] = IndexTables(self._url, space)
            return self._indexes[space]

    def copy_into(self, target: IndexFile) -> None:
        for (table,) in target.rows("SELECT name FROM sqlite_master WHERE type = 'table'"):
            if rows := self.rows(f"SELECT * FROM {table}"):
                target.many(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)

    def after_copy(self) -> None:
        self.rows("SELECT setval(pg_get_serial_sequence('spaces', 'id'), max(id)) FROM spaces")
        self.rows(f"ANALYZE {', '.join(TABLES)}")

    def scrub(self, timeout: float) -> None:
        """Rewrite the tables. VACUUM only warns a user who does not own the tables, so that is asked first."""
        owned = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = CAST('records' AS regclass)"
        if not self.rows(owned)[0][0]:
            raise StoreError(f"Only the owner of the tables in {self.name} can remove erased values from its disk.")
        deadline = time.monotonic() + timeout
        for table in TABLES:
            if not keep_trying(partial(self._rewrite, table), deadline):
                raise StoreError(f"Erased values are still in {self.name}, as another process is reading it.")

    def _rewrite(self, table: str) -> bool:
        with self._connected() as db:
            db.execute(f"SET lock_timeout = {_TRY_MS}")
            try:
                db.execute(f"VACUUM (FULL, ANALYZE) {table}")
            except psycopg.errors.LockNotAvailable:
                return False
            finally:
                if not db.closed:
                    db.execute(f"SET lock_timeout = {int(LOCK_TIMEOUT * 1000)}")
        return True

    def faults(self) -> list[str]:
        """Return nothing, as PostgreSQL has no such check built in."""
        return []

    @contextmanager
    def locked(self, space: int, exclusive: bool) -> Iterator[None]:
        """Hold a space's lock. PostgreSQL serves those who wait in order, and frees it when its connection ends."""
        self._after_fork()
        acquire = f"SELECT pg_advisory_lock{'' if exclusive else '_shared'}({_GRAPH_LOCKS}, {space})"
        db = None
        try:
            with self._errors():
                while True:
                    try:
                        db, spare = self._spare.pop(), True
                    except IndexError:
                        db, spare = self._connect(), False
                    try:
                        db.execute(acquire)
                        break
                    except psycopg.OperationalError:
                        if not (spare and db.closed):
                            raise
            yield
        finally:
            if db is not None:
                self._release(db)

    def _release(self, db: _Connection) -> None:
        try:
            db.execute("SELECT pg_advisory_unlock_all()")
        except BaseException as error:
            db.close()
            if not isinstance(error, psycopg.Error):
                raise
        else:
            self._spare.append(db) if len(self._spare) < 2 else db.close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self._connected():
            if self._in_transaction:  # part of a larger one
                yield
                return
            try:
                self.rows(begin)
                self._in_transaction = True
                yield
                self.rows("COMMIT")
            except BaseException:
                if self._db is not None:
                    self._db.close()  # which rolls back, whatever state it is in
                raise
            finally:
                self._in_transaction = False

    @contextmanager
    def _connected(self) -> Iterator[_Connection]:
        self._after_fork()
        with self._lock, self._errors():
            if self._db is None or (self._db.closed and not self._in_transaction):
                self._db = self._connect()
            yield self._db

    def _connect(self) -> _Connection:
        options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(self._url)
        db = psycopg.connect(autocommit=True, **options)
        db.execute(_SESSION)
        return db

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.errors.LockNotAvailable:
            raise Unavailable(f"The store is busy: another process holds a lock in {self.name}. Try again.") from None
        except psycopg.Error as error:
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            raise self._store_error(error, reason) from None

    def _store_error(self, error: psycopg.Error, reason: str) -> StoreError:
        kind = Unavailable if isinstance(error, psycopg.OperationalError) else StoreError
        return kind(f"The record log {self.name} cannot be used: {reason}.")


class IndexTables(PostgreSQL):
    """A space's index: the tables `index_<space>_*`, beside the log's.

    They have no schema of their own, because a user who owns the log's schema need not be allowed to create another.
    """

    def __init__(self, url: str, space: int) -> None:
        super().__init__(url)
        self._prefix = f"index_{space}_"

    def _translated(self, query: str) -> str:
        return _translated(query, self._prefix)

    @contextmanager
    def transaction(self, space: int = 0) -> Iterator[None]:
        """Open a transaction. The caller holds the space's lock, so it takes none."""
        with self._transaction("BEGIN"):
            yield

    def create_tables(self, statements: Iterable[str]) -> None:
        super().create_tables(statements)
        self._share()

    def scrub(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        with self._connected() as db:
            tables = self._tables(db)
        if not keep_trying(partial(self._rewrite, tables), deadline):
            raise StoreError(f"Erased values are still in {self.name}, as another process is reading it.")

    def drop(self) -> None:
        with self._connected() as db:
            if tables := self._tables(db):
                db.execute(f"DROP TABLE IF EXISTS {tables}")

    def _share(self) -> None:
        """Give the new tables to the log's owner, and let whoever may use the log use them."""
        grants = (
            "SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END"
            " FROM pg_class, aclexplode(relacl) WHERE oid = CAST('records' AS regclass)"
        )
        owner = (
            "SELECT CAST(CAST(relowner AS regrole) AS text) FROM pg_class"
            " WHERE oid = CAST('records' AS regclass) AND pg_has_role(relowner, 'USAGE')"
        )
        with self._connected() as db:
            tables = self._tables(db)
            for privilege, role in db.execute(grants).fetchall():
                db.execute(f"GRANT {privilege} ON {tables} TO {role}")
            for (role,) in db.execute(owner).fetchall():
                db.execute("; ".join(f"ALTER TABLE {table} OWNER TO {role}" for table in tables.split(", ")))

    def _tables(self, db: _Connection) -> str:
        query = "SELECT tablename FROM pg_tables WHERE schemaname = 'provgraph' AND starts_with(tablename, %s)"
        return ", ".join(table for (table,) in db.execute(query, [self._prefix]))

    def _store_error(self, error: psycopg.Error, reason: str) -> StoreError:
        if isinstance(error, psycopg.OperationalError):
            return Unavailable(f"The index in {self.name} cannot be used: {reason}.")
        is_lost = isinstance(error, psycopg.errors.UndefinedTable | psycopg.errors.UndefinedColumn | IntegrityError)
        return (Damaged if is_lost else StoreError)(f"The index in {self.name} cannot be used: {reason}.")

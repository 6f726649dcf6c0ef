"""The record log: the truth, from which every graph can be rebuilt."""

import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

from provgraph.model.errors import StoreError
from provgraph.records.events import Encoded, Header

FORMAT_VERSION = 1
_APPLICATION_ID = 0x70726F76  # "prov"
_PAGE = 200
_SCHEMA = (
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE spaces (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE)",
    """CREATE TABLE records (
        space INTEGER NOT NULL REFERENCES spaces, sequence INTEGER NOT NULL,
        id TEXT NOT NULL, type TEXT NOT NULL, job TEXT NOT NULL, job_name TEXT NOT NULL, time TEXT NOT NULL,
        digest TEXT NOT NULL, chain TEXT NOT NULL, xml BLOB,
        PRIMARY KEY (space, sequence), UNIQUE (space, id))""",
    "CREATE INDEX records_by_job ON records (space, job, sequence)",
    """CREATE TABLE originals (
        space INTEGER NOT NULL REFERENCES spaces, digest TEXT NOT NULL, content BLOB NOT NULL,
        PRIMARY KEY (space, digest))""",
    "INSERT INTO settings VALUES ('root', '..')",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_COLUMNS = "sequence, digest, chain, xml, id, type, job, job_name, time"


class Head(NamedTuple):
    """A place in a space's log. The chain covers every record up to it."""

    sequence: int = 0
    chain: str = ""


class Entry(NamedTuple):
    header: Header
    sequence: int
    digest: str
    chain: str
    packed: bytes

    @property
    def xml(self) -> bytes:
        try:
            xml = zlib.decompress(self.packed)
        except zlib.error:
            xml = b""
        if sha256(xml).hexdigest() != self.digest:
            raise StoreError(f"Record {self.sequence} is damaged: it does not match its digest. Restore a backup.")
        return xml


def chained(previous: str, digest: str) -> str:
    return sha256((previous + digest).encode()).hexdigest()


class Log:
    """One SQLite file for all of a store's spaces, or memory if there is no path."""

    def __init__(self, path: Path | None) -> None:
        self._path = path or ":memory:"
        self._lock = RLock()
        with self._guarded():
            self._db = sqlite3.connect(self._path, timeout=60, isolation_level=None, check_same_thread=False)
        try:
            self._prepare()
        except BaseException:
            self._db.close()
            raise

    def _prepare(self) -> None:
        if self._version() == 0:
            with self._transaction():
                if self._version() == 0:  # another process may have come first
                    for statement in _SCHEMA:
                        self._db.execute(statement)
        self._rows("PRAGMA journal_mode=WAL")
        self._rows("PRAGMA synchronous=FULL")

    def _version(self) -> int:
        ((version, application, tables),) = self._rows(
            "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_user_version, pragma_application_id"
        )
        if tables and application != _APPLICATION_ID:
            raise StoreError(f"{self._path} is not a provgraph store.")
        if version > FORMAT_VERSION:
            raise StoreError(
                f"{self._path} has format version {version}, and this provgraph reads up to {FORMAT_VERSION}. "
                "Upgrade provgraph. The store has not been changed."
            )
        return int(version)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def setting(self, name: str) -> str:
        return str(self._rows("SELECT value FROM settings WHERE name = ?", name)[0][0])

    def spaces(self) -> dict[str, int]:
        return dict(self._rows("SELECT name, id FROM spaces ORDER BY name"))

    def add_space(self, name: str) -> int:
        self._rows("INSERT INTO spaces (name) SELECT ?1 WHERE NOT EXISTS (SELECT 1 FROM spaces WHERE name = ?1)", name)
        return self.spaces()[name]

    def head(self, space: int) -> Head:
        rows = self._rows("SELECT sequence, chain FROM records WHERE space = ? ORDER BY sequence DESC LIMIT 1", space)
        return Head(*rows[0]) if rows else Head()

    def holds(self, space: int, head: Head) -> bool:
        """Whether the head is a place in this log, and not in another's."""
        query = "SELECT 1 FROM records WHERE space = ? AND sequence = ? AND chain = ?"
        return head == Head() or bool(self._rows(query, space, *head))

    def append(self, space: int, records: Sequence[Encoded], originals: Mapping[str, bytes]) -> Head:
        """All or none. When this returns, they are on disk."""
        packed = [(record.header, sha256(record.xml).hexdigest(), zlib.compress(record.xml, 1)) for record in records]
        with self._transaction():
            sequence, chain = self.head(space)
            rows = []
            for header, digest, xml in packed:
                sequence, chain = sequence + 1, chained(chain, digest)
                rows.append((space, sequence, digest, chain, xml, *header))
            self._db.executemany(f"INSERT INTO records (space, {_COLUMNS}) VALUES (?,?,?,?,?,?,?,?,?,?)", rows)
            files = ((space, digest, zlib.compress(content, 1)) for digest, content in originals.items())
            self._db.executemany("INSERT OR IGNORE INTO originals VALUES (?, ?, ?)", files)
        return Head(sequence, chain)

    def entries(self, space: int, after: int = 0, until: int | None = None, job: str | None = None) -> Iterator[Entry]:
        """In order, a page at a time. Those appended meanwhile are left out."""
        until = self.head(space).sequence if until is None else until
        where, values = ("AND job = ?", [job]) if job else ("", [])
        query = f"SELECT {_COLUMNS} FROM records WHERE space = ? AND sequence > ? AND sequence <= ? {where}"
        while rows := self._rows(f"{query} ORDER BY sequence LIMIT {_PAGE}", space, after, until, *values):
            yield from (Entry(Header(*row[4:]), *row[:4]) for row in rows)
            after = rows[-1][0]

    def jobs(self, space: int) -> dict[str, str]:
        """The names of the jobs by IRI, oldest first."""
        query = "SELECT job, job_name, min(sequence) FROM records WHERE space = ? GROUP BY job ORDER BY 3"
        return {job: name for job, name, _ in self._rows(query, space)}

    def entry(self, space: int, identifier: str) -> Entry | None:
        rows = self._rows(f"SELECT {_COLUMNS} FROM records WHERE space = ? AND id = ?", space, identifier)
        return Entry(Header(*rows[0][4:]), *rows[0][:4]) if rows else None

    def original(self, space: int, digest: str) -> bytes:
        rows = self._rows("SELECT content FROM originals WHERE space = ? AND digest = ?", space, digest)
        if not rows:
            raise StoreError(f"{self._path} has lost the file with SHA-256 {digest}. Restore a backup.")
        return zlib.decompress(rows[0][0])

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._guarded():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._guarded():
            self._db.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._db.commit()
            except BaseException:
                self._db.rollback()
                raise

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.Error as error:
                raise StoreError(f"The record log {self._path} cannot be used: {error}.") from None

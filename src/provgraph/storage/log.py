"""The record log: the truth, from which every graph can be rebuilt."""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from provgraph.model.errors import StoreError
from provgraph.records.events import Encoded, Header
from provgraph.storage.connection import Connection

FORMAT_VERSION = 1
_APPLICATION_ID = 0x70726F76  # "prov"
_PAGE = 200
_SCHEMA = (
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE spaces (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE)",
    """CREATE TABLE records (
        space INTEGER NOT NULL REFERENCES spaces, sequence INTEGER NOT NULL,
        id TEXT NOT NULL, type TEXT NOT NULL, job TEXT NOT NULL, job_name TEXT NOT NULL, time TEXT NOT NULL,
        document TEXT, version INTEGER, digest TEXT NOT NULL, chain TEXT NOT NULL, xml BLOB,
        PRIMARY KEY (space, sequence), UNIQUE (space, id))""",
    "CREATE INDEX records_by_job ON records (space, job, sequence)",
    "CREATE INDEX records_by_document ON records (space, document, version) WHERE document IS NOT NULL",
    """CREATE TABLE originals (
        space INTEGER NOT NULL REFERENCES spaces, digest TEXT NOT NULL, content BLOB NOT NULL,
        PRIMARY KEY (space, digest))""",
    "INSERT INTO settings VALUES ('root', '..')",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_COLUMNS = "sequence, digest, chain, xml, id, type, job, job_name, time, document, version"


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


class Commit(NamedTuple):
    space: int
    before: Head
    after: Head
    records: Sequence[Encoded]


Latest = Callable[[Iterable[str]], dict[str, int]]  # the latest version of each of some documents that has one


def _entry(row: tuple[Any, ...]) -> Entry:
    return Entry(Header(*row[4:]), *row[:4])


def chained(previous: str, digest: str) -> str:
    return sha256((previous + digest).encode()).hexdigest()


class Log:
    """One SQLite file for all of a store's spaces, or memory. Processes must take turns to construct it."""

    def __init__(self, path: Path | None) -> None:
        self._db = Connection(path)
        self._rows = self._db.rows
        self._path = self._db.name
        try:
            if self._version() == 0:
                with self._db.transaction() as db:
                    for statement in _SCHEMA:
                        db.execute(statement)
            self._rows("PRAGMA journal_mode=WAL")
        except BaseException:
            self._db.close()
            raise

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
        self._db.close()

    def setting(self, name: str) -> str:
        return str(self._rows("SELECT value FROM settings WHERE name = ?", name)[0][0])

    def settings(self, prefix: str) -> dict[str, str]:
        """The store's own settings whose names start so. They belong to no space, and are not records."""
        return dict(self._rows("SELECT name, value FROM settings WHERE substr(name, 1, length(?1)) = ?1", prefix))

    def change_setting(self, name: str, change: Callable[[str | None], str | None]) -> None:
        """None is no value. No other writer comes between the reading and the writing."""
        with self._db.transaction() as db:
            value = change(self.settings(name).get(name))
            db.execute("DELETE FROM settings WHERE name = ?", [name])
            if value is not None:
                db.execute("INSERT INTO settings VALUES (?, ?)", [name, value])

    def held(self, space: int, identifiers: Iterable[str]) -> set[str]:
        """Which of some records are in the log. Inside `make`, the answer holds until the commit."""
        query = "SELECT id FROM records WHERE space = ? AND id IN (SELECT value FROM json_each(?))"
        return {identifier for (identifier,) in self._rows(query, space, json.dumps(list(identifiers)))}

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

    def append(self, space: int, make: Callable[[Latest], Sequence[Encoded]], originals: Mapping[str, bytes]) -> Commit:
        """All or none, and on disk when this returns. No other writer comes between `make` and the commit."""
        with self._db.transaction() as db:
            records = make(lambda documents: self._latest(space, documents))
            before = sequence, chain = self.head(space)
            rows = []
            for record in records:
                digest = sha256(record.xml).hexdigest()
                sequence, chain = sequence + 1, chained(chain, digest)
                rows.append((space, sequence, digest, chain, zlib.compress(record.xml, 1), *record.header))
            db.executemany(f"INSERT INTO records (space, {_COLUMNS}) VALUES (?,?,?,?,?,?,?,?,?,?,?,?)", rows)
            files = ((space, digest, zlib.compress(content, 1)) for digest, content in originals.items())
            db.executemany("INSERT OR IGNORE INTO originals VALUES (?, ?, ?)", files)
        return Commit(space, before, Head(sequence, chain), records)

    def _latest(self, space: int, documents: Iterable[str]) -> dict[str, int]:
        query = (
            "SELECT value, (SELECT max(version) FROM records WHERE space = ? AND document = value) FROM json_each(?)"
        )
        return {
            document: number for document, number in self._rows(query, space, json.dumps(list(documents))) if number
        }

    def about(self, space: int, document: str) -> list[Entry]:
        """The writes and removals of a document, in order."""
        query = f"SELECT {_COLUMNS} FROM records WHERE space = ? AND document = ? ORDER BY version, sequence"
        return [_entry(row) for row in self._rows(query, space, document)]

    def entries(self, space: int, after: int = 0, until: int | None = None, job: str | None = None) -> Iterator[Entry]:
        """In order, a page at a time. Those appended meanwhile are left out."""
        until = self.head(space).sequence if until is None else until
        where, values = ("AND job = ?", [job]) if job else ("", [])
        query = f"SELECT {_COLUMNS} FROM records WHERE space = ? AND sequence > ? AND sequence <= ? {where}"
        while rows := self._rows(f"{query} ORDER BY sequence LIMIT {_PAGE}", space, after, until, *values):
            yield from map(_entry, rows)
            after = rows[-1][0]

    def jobs(self, space: int) -> dict[str, str]:
        """The names of the jobs by IRI, oldest first."""
        firsts = "SELECT min(sequence) FROM records WHERE space = ?1 GROUP BY job"
        query = f"SELECT job, job_name FROM records WHERE space = ?1 AND sequence IN ({firsts}) ORDER BY sequence"
        return dict(self._rows(query, space))

    def entry(self, space: int, identifier: str) -> Entry | None:
        rows = self._rows(f"SELECT {_COLUMNS} FROM records WHERE space = ? AND id = ?", space, identifier)
        return _entry(rows[0]) if rows else None

    def original(self, space: int, digest: str) -> bytes:
        rows = self._rows("SELECT content FROM originals WHERE space = ? AND digest = ?", space, digest)
        if not rows:
            raise StoreError(f"{self._path} has lost the file with SHA-256 {digest}. Restore a backup.")
        return zlib.decompress(rows[0][0])

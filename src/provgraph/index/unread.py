"""The tables `unread_file` and `unread_name`: files with a part that was not read, and the names in that part.

The names come from the original file, so a store of any age has them once its index is built. Only short digests are
kept, because text that did not parse may hold secrets.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from provgraph.index.rows import search_key
from provgraph.index.schema import insert, select
from provgraph.model.errors import StoreError
from provgraph.model.lineage import Revision
from provgraph.model.unread import unread_problems
from provgraph.records.terms import digest, object_iri
from provgraph.storage.database import Database
from provgraph.storage.replay import Snapshot

_DIGITS = 12


class UnreadFileRow(NamedTuple):
    name: str
    line: int  # of its first problem
    whole: bool  # nothing of it was read


class UnreadName(NamedTuple):
    key: str  # the digest of the name's last part, or the IRI of a dataset that is in no database
    job: str
    line: int
    namespace: str | None
    qualifiers: list[str]  # the digests of the parts before the last
    is_open: bool  # any parts may come before those
    only_read: bool


def part_digest(part: str) -> str:
    return digest(search_key(part))[:_DIGITS]


def has_unread(index: Database) -> bool:
    return bool(index.rows("SELECT 1 FROM unread_file WHERE until IS NULL LIMIT 1"))


def unread_files(index: Database, jobs: Iterable[str] | None = None) -> dict[str, UnreadFileRow]:
    rows = select(index, "SELECT job, name, line, whole FROM unread_file WHERE until IS NULL", "job", jobs)
    return {job: UnreadFileRow(name, line, bool(whole)) for job, name, line, whole in rows}


def unread_names(index: Database, keys: Iterable[str]) -> list[UnreadName]:
    query = "SELECT key, job, line, namespace, qualifiers, is_open, only_read FROM unread_name WHERE until IS NULL"
    return [
        UnreadName(key, job, line, namespace, qualifiers.split(), bool(is_open), bool(only_read))
        for key, job, line, namespace, qualifiers, is_open, only_read in select(index, query, "key", keys)
    ]


def add_revisions(snapshot: Snapshot, revisions: Mapping[str, tuple[int, str, Revision]]) -> None:
    """Replace the rows of each job with those of its next revision."""
    index, files, names = snapshot.index, [], list[tuple[object, ...]]()
    ended = [(revisions[job][0], job) for job in unread_files(index, revisions)]
    for table in ("unread_file", "unread_name"):
        index.many(f"UPDATE {table} SET until = ? WHERE job = ? AND until IS NULL", ended)
    for job, (sequence, _, revision) in revisions.items():
        if problems := unread_problems(revision.reading):
            files.append((job, sequence, None, revision.job, problems[0].line, int(not revision.reading.usable)))
            names += ((job, sequence, None, *values) for values in _name_values(snapshot, revision))
    insert(index, "unread_file", files)
    insert(index, "unread_name", names)


def _name_values(snapshot: Snapshot, revision: Revision) -> Iterable[tuple[object, ...]]:
    from provgraph.readers.unread.mentions import mentions_in
    from provgraph.readers.unread.scripts import ANY

    values: dict[object, tuple[object, ...]] = {}
    for parts, namespace, line, dataset, only_read in mentions_in(revision, partial(_original, snapshot)):
        key = str(object_iri(dataset)) if dataset and not dataset.is_table else part_digest(parts[-1])
        qualifiers = " ".join(part_digest(part) for part in parts[:-1] if part != ANY)
        name = (namespace, qualifiers, int(parts[0] == ANY), int(only_read))
        values.setdefault((key, name), (key, line, *name))
    return values.values()


def _original(snapshot: Snapshot, content: str) -> bytes:
    """Return a stored file, or nothing if it is lost. That must not make the store unusable; `verify` reports it."""
    with suppress(StoreError):
        return snapshot.log.original(snapshot.space, content)
    return b""

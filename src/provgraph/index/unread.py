"""Keeps, for each file with an unread part, the names that this part mentions.

They come from the original file, so a store of any age has them once its index is built. Only short digests are
kept: text that did not parse may hold anything.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from provgraph.index.rows import entries, index_quad, pack, search_key
from provgraph.model.errors import StoreError
from provgraph.model.lineage import Revision
from provgraph.model.unread import unread_problems
from provgraph.records.events import Encoded
from provgraph.records.terms import ID, digest, object_iri
from provgraph.storage.store import Snapshot

_DIGITS = 12


class PackedMention(NamedTuple):
    """Filed under the key of a name's last part, or under the IRI of a dataset that is in no database."""

    job: str
    line: int
    namespace: str | None
    qualifiers: list[str]  # the digests of the parts before the last
    is_open: bool  # any parts may come before those
    only_read: bool = False


def part_digest(part: str) -> str:
    return digest(search_key(part))[:_DIGITS]


def name_key(last_part: str) -> str:
    return f"{ID}u{part_digest(last_part)}"


def changes(snapshot: Snapshot, records: Sequence[Encoded]) -> tuple[set[str], set[str]]:
    """Return the N-Quads to remove and to add. A job's latest revision replaces all that is kept for it."""
    latest = {record.header.job: record.event for record in records if isinstance(record.event, Revision)}
    before, after = set[str](), set[str]()
    for kind, quads in (("unread", _file_quads), ("unread-names", _name_quads)):
        before.update(quad for job, packed in entries(snapshot.graphs, kind, latest) for quad in quads(job, packed))
    for job, revision in latest.items():
        if problems := unread_problems(revision.reading):
            after.update(_file_quads(job, pack([revision.job, problems[0].line, not revision.reading.usable])))
            after.update(_name_quads(job, pack(_mentions(snapshot, job, revision))))
    return before - after, after - before


def _file_quads(job: str, packed: str) -> Iterator[str]:
    yield index_quad(job, "unread", packed)


def _name_quads(job: str, packed: str) -> Iterator[str]:
    yield index_quad(job, "unread-names", packed)
    yield from (index_quad(key, "unread-name", pack(mention)) for key, mention in json.loads(packed))


def _mentions(snapshot: Snapshot, job: str, revision: Revision) -> list[tuple[str, PackedMention]]:
    from provgraph.readers.unread.mentions import mentions_in
    from provgraph.readers.unread.scripts import ANY

    found: dict[str, tuple[str, PackedMention]] = {}
    for parts, namespace, line, dataset, only_read in mentions_in(revision, partial(_original, snapshot)):
        key = object_iri(dataset) if dataset and not dataset.dataset[0] else name_key(parts[-1])
        qualifiers = [part_digest(part) for part in parts[:-1] if part != ANY]
        mention = PackedMention(str(job), line, namespace, qualifiers, parts[0] == ANY, only_read)
        found.setdefault(pack([key, mention[2:]]), (str(key), mention))
    return [found[identity] for identity in sorted(found)]


def _original(snapshot: Snapshot, content: str) -> bytes:
    """A lost file must not make the rest of the store unusable. `verify` reports it."""
    with suppress(StoreError):
        return snapshot.log.original(snapshot.space, content)
    return b""

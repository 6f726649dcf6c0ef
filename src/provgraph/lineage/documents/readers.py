"""Finds the records that name a document, from the log's own index and the jobs' graphs."""

from collections.abc import Iterable, Iterator, Sequence

from provgraph.lineage.templates import bind, bundled_text, run
from provgraph.records.documents.names import numbered
from provgraph.records.terms import Iri
from provgraph.storage.log import PRUNED, Entry
from provgraph.storage.replay import Snapshot

FIRST_LIMIT, GROWTH = 8, 8  # of rows. One file may feed every document, and then its first readers are often enough


def readers_of(snapshot: Snapshot, versions: Iterable[str], limit: int | None = None) -> list[tuple[str, int]]:
    """Return each of some versions with the position of each write that reads it and each match that includes it."""
    return _with_positions(snapshot, run(snapshot.graphs, "internal/readers", "version", versions, limit=limit))


def _with_positions(snapshot: Snapshot, rows: Sequence[tuple[str, ...]]) -> list[tuple[str, int]]:
    """Imported PROV may speak of the same IRIs. What is not a record gets position 0."""
    sequences = snapshot.log.sequences(snapshot.space, {record for _, record in rows})
    return [(version, sequences.get(record, 0)) for version, record in rows]


def records_naming(snapshot: Snapshot, document: str, job: str | None = None) -> Iterator[Entry]:
    """Yield the records, or one job's, that write, remove, read or match a document. They are read a few at a time."""
    log, space = snapshot.log, snapshot.space
    own = log.document_positions(space, [document])
    sequences = [sequence for sequence, header in own if header.type != PRUNED and job in (None, header.job)]
    yield from log.entries_at(space, sequences)
    numbers = {None, 0, *(header.version for _, header in own)}
    values = {"version": [numbered(document, number) for number in numbers]} | ({"job": [Iri(job)]} if job else {})
    query, seen, limit = bind(bundled_text("internal/readers"), values), set(sequences), FIRST_LIMIT
    while True:
        rows = snapshot.graphs.select(f"{query}LIMIT {limit}\n")
        found = {sequence for _, sequence in _with_positions(snapshot, rows)} - seen
        yield from log.entries_at(space, found)
        if len(rows) < limit:
            return
        seen |= found
        limit *= GROWTH

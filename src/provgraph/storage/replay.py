"""Brings the index and the graphs up to date with the log.

Each has a watermark: the last record that it holds. For each batch of records:

1. The job graphs are loaded. Loading them twice does no harm.
2. One transaction changes the index's tables, moves their watermark, and queues the change to the current graph.
3. The queued change is applied, and then the graphs' watermark is moved.

Whoever finds the graphs a batch behind the index repeats steps 1 and 3. Any other mismatch means a rebuild.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from hashlib import sha256
from itertools import chain, islice, repeat
from typing import NamedTuple

from provgraph.model.errors import StoreError
from provgraph.records.events import Encoded, Header, decode
from provgraph.records.terms import CURRENT_GRAPH
from provgraph.storage.background import Task
from provgraph.storage.database import Damaged, Database
from provgraph.storage.log import PRUNED, Commit, Entry, Head, Log, chained
from provgraph.storage.oxigraph import Graphs, Oxigraph
from provgraph.storage.progress import replay_progress
from provgraph.storage.sqlite import IndexFile

_BATCH_BYTES = 32_000_000  # of N-Quads, which bounds the memory of indexing
# Of batches. Each load adds files to the engine, which holds writers back if they come faster than it merges them.
_LOADED_TOGETHER = (1,) * 8 + (2,) * 4 + (3,)
_GAP_BYTES = 500  # what a pruned record counts for
_WATERMARK_TABLE = """CREATE TABLE watermark (
    edition TEXT NOT NULL, sequence BIGINT NOT NULL, chain TEXT NOT NULL,
    previous_sequence BIGINT NOT NULL, previous_chain TEXT NOT NULL, queue BLOB NOT NULL)"""


class GraphChange(NamedTuple):
    """Lines of N-Quads. No line is in both sets, so applying the change twice does no harm."""

    removed: set[str]
    added: set[str]


class Batch(NamedTuple):
    """Records that are indexed together."""

    records: Sequence[Encoded]
    sequences: Sequence[int]  # their positions in the log
    head: Head  # of the log, after them
    gaps: Sequence[Header] = ()  # what is left of the pruned records among them


@dataclass(slots=True)
class Snapshot:
    """A space as it is while its lock is held."""

    graphs: Graphs
    index: Database
    log: Log
    space: int
    head: Head
    epoch: int = 0


class Indexer(NamedTuple):
    """What derives the index and the current graph from records. What another version derived is rebuilt."""

    version: int
    schema: Sequence[str]
    facts: Callable[[Sequence[Encoded]], set[str]]  # quads that follow from the records alone
    update: Callable[[Snapshot, Batch], GraphChange]
    amended_log: Callable[[Log, int], Log]  # a space's records as they read after their corrections


def watermark(snapshot: Snapshot, indexer: Indexer) -> Head | None:
    """Return the last record that both the index and the graphs hold, or None unless they agree and are usable."""
    head = _index_head(snapshot.index, _edition(indexer, snapshot.epoch))
    return head if head is not None and snapshot.graphs.has_mark(_mark(indexer, snapshot.epoch, head)) else None


def graphs_head(graphs: Graphs) -> Head | None:
    """Return how far the graphs say that they are, whichever version made them."""
    marks = (mark.split(" ") for mark in graphs.marks())
    return max((Head(int(mark[1]), mark[2]) for mark in marks if len(mark) == 3 and mark[1].isdecimal()), default=None)


def begin(snapshot: Snapshot, indexer: Indexer) -> None:
    """Set up an empty index and empty graphs."""
    with snapshot.index.transaction():
        snapshot.index.create_tables([*indexer.schema, _WATERMARK_TABLE])
        snapshot.index.rows("INSERT INTO watermark VALUES (?, 0, '', 0, '', ?)", _edition(indexer, snapshot.epoch), b"")
    snapshot.graphs.move_mark(None, _mark(indexer, snapshot.epoch, Head()))


def finish_batch(snapshot: Snapshot, indexer: Indexer) -> bool:
    """Apply the queue if the graphs are one batch behind the index, and return whether that was so."""
    head = _index_head(snapshot.index, _edition(indexer, snapshot.epoch))
    if head is None or not snapshot.log.holds(snapshot.space, head):
        return False
    ((sequence, digest, queue),) = snapshot.index.rows("SELECT previous_sequence, previous_chain, queue FROM watermark")
    snapshot.head = Head(sequence, digest)
    if not snapshot.graphs.has_mark(_mark(indexer, snapshot.epoch, snapshot.head)):
        return False
    for batch in _log_batches(snapshot, head.sequence):  # after a power cut, the index may have outlasted these too
        snapshot.graphs.add(_job_quads(indexer, batch.records))
    _apply(snapshot, indexer, _unpacked(queue), head)
    return True


def _index_head(index: Database, edition: str) -> Head | None:
    rows = index.rows("SELECT sequence, chain FROM watermark WHERE edition = ?", edition)
    return Head(*rows[0]) if rows else None


def _edition(indexer: Indexer, epoch: int) -> str:
    return f"{indexer.version}.{epoch}"


def _mark(indexer: Indexer, epoch: int, head: Head) -> str:
    return f"{_edition(indexer, epoch)} {head.sequence} {head.chain}"


def prepared(commit: Commit, indexer: Indexer) -> Commit:
    """Return a commit with its quads worked out, so that a thread that indexes it seldom waits for Python's lock."""
    records = list(commit.records)
    return commit._replace(records=_without_forms(records), quads=_job_quads(indexer, records))


def _without_forms(records: Iterable[Encoded]) -> list[Encoded]:
    return [Encoded(record.header, record.event, b"", "") for record in records]


def catch_up(snapshot: Snapshot, indexer: Indexer, commit: Commit | None = None) -> None:
    """Index what is new. A commit's records need not be read back, unless they may have been pruned since."""
    if commit is None or commit.epoch != snapshot.epoch:
        replay(snapshot, indexer, snapshot.log.head(snapshot.space).sequence)
    elif snapshot.head.sequence <= commit.before.sequence:
        if snapshot.head != commit.before:
            replay(snapshot, indexer, commit.before.sequence)
        if commit.quads:
            _index(snapshot, indexer, _batch(list(commit.records), commit.after), commit.quads)
        else:
            _index_commit(snapshot, indexer, commit)
    elif snapshot.head.sequence < commit.after.sequence:
        replay(snapshot, indexer, snapshot.log.head(snapshot.space).sequence)


def replay(snapshot: Snapshot, indexer: Indexer, last: int) -> None:
    """Index the log's records up to a position."""
    with replay_progress(snapshot.head.sequence, last) as advance:
        for batch in _log_batches(snapshot, last, advance):
            _index(snapshot, indexer, batch)


def replayed(snapshot: Snapshot, indexer: Indexer, records: Iterable[Encoded]) -> Snapshot:
    """Return the space as it would be with these records alone, in memory."""
    view = Snapshot(Oxigraph(None), IndexFile(None), snapshot.log, snapshot.space, Head(), snapshot.epoch)
    begin(view, indexer)
    for chunk in _chunks(records):
        _index(view, indexer, _batch(chunk, Head(view.head.sequence + len(chunk))))
    view.head = snapshot.head
    return view


def copied(snapshot: Snapshot, indexer: Indexer) -> Snapshot:
    """Return a copy of the index and the current graph, in memory."""
    graphs, index = Oxigraph(None), IndexFile(None)
    graphs.add(snapshot.graphs.dump(CURRENT_GRAPH).decode().replace(" .\n", f" <{CURRENT_GRAPH}> .\n"))
    index.create_tables(indexer.schema)
    snapshot.index.copy_into(index)
    return replace(snapshot, graphs=graphs, index=index)


def _index(snapshot: Snapshot, indexer: Indexer, batch: Batch, quads: str = "") -> None:
    loading = Task(partial(snapshot.graphs.add, quads or _job_quads(indexer, batch.records)))
    try:
        with snapshot.index.transaction():
            change = indexer.update(snapshot, batch)
            snapshot.index.rows(
                "UPDATE watermark SET sequence = ?, chain = ?, previous_sequence = ?, previous_chain = ?, queue = ?",
                *(*batch.head, *snapshot.head, _packed(change)),
            )
    finally:
        loading.result()
    _apply(snapshot, indexer, change, batch.head)


def _apply(snapshot: Snapshot, indexer: Indexer, change: GraphChange, head: Head) -> None:
    apply_change(snapshot.graphs, change)
    snapshot.graphs.move_mark(_mark(indexer, snapshot.epoch, snapshot.head), _mark(indexer, snapshot.epoch, head))
    snapshot.head = head


def apply_change(graphs: Graphs, change: GraphChange) -> None:
    if change.removed:
        graphs.remove(change.removed)
    if change.added:
        graphs.add("".join(change.added))


def _packed(change: GraphChange) -> bytes:
    return zlib.compress(f"{''.join(change.removed)}\n{''.join(change.added)}".encode(), 1)


def _unpacked(queue: bytes) -> GraphChange:
    try:
        lines = [f"{line}\n" for line in zlib.decompress(queue).decode().split("\n")[:-1]]
        cut = lines.index("\n")
    except (zlib.error, ValueError):
        raise Damaged("The index's queue is damaged.") from None
    return GraphChange(set(lines[:cut]), set(lines[cut + 1 :]))


def _job_quads(indexer: Indexer, records: Sequence[Encoded]) -> str:
    shared = {record.shared_quads for record in records} | indexer.facts(records)
    return "".join([*(record.quads for record in records), *shared])


def _index_commit(snapshot: Snapshot, indexer: Indexer, commit: Commit) -> None:
    """Index a batch at a time. After the first, the embedded engine loads the job graphs of later ones meanwhile."""
    batches = _commit_batches(commit)
    if not isinstance(snapshot.graphs, Oxigraph):
        for batch in batches:
            _index(snapshot, indexer, batch)
        return
    ready = list(islice(batches, 1))
    counts = chain(_LOADED_TOGETHER, repeat(_LOADED_TOGETHER[-1]))
    while ready:
        loading, following = _load_ahead(snapshot.graphs, islice(batches, next(counts)))
        try:
            for batch in ready:
                _index(snapshot, indexer, batch)
        finally:
            if loading:
                loading.result()
        ready = following


def _load_ahead(graphs: Graphs, batches: Iterable[Batch]) -> tuple[Task | None, list[Batch]]:
    """Start to load some batches' job graphs, and return what is left to index of them."""
    quads: list[str] = []
    rest = []
    for batch in batches:
        quads += (record.quads for record in batch.records)
        rest.append(batch._replace(records=_without_forms(batch.records)))
    return Task(partial(graphs.add, "".join(quads))) if rest else None, rest


class _Size:
    """Counts the bytes of a batch's N-Quads."""

    def __init__(self) -> None:
        self.bytes = 0
        self._shared: set[str] = set()

    def add(self, record: Encoded) -> None:
        self.bytes += len(record.quads) + (0 if record.shared_quads in self._shared else len(record.shared_quads))
        self._shared.add(record.shared_quads)


def _batch(records: Sequence[Encoded], head: Head) -> Batch:
    return Batch(records, range(head.sequence - len(records) + 1, head.sequence + 1), head)


def _chunks(records: Iterable[Encoded]) -> Iterator[list[Encoded]]:
    chunk: list[Encoded] = []
    size = _Size()
    for record in records:
        chunk.append(record)
        size.add(record)
        if size.bytes > _BATCH_BYTES:
            yield chunk
            chunk, size = [], _Size()
    if chunk:
        yield chunk


def _commit_batches(commit: Commit) -> Iterator[Batch]:
    head = commit.before
    for records in _chunks(commit.records):
        sequence = head.sequence + len(records)
        digests = (sha256(record.xml).hexdigest() for record in records)
        is_last = sequence == commit.after.sequence
        head = commit.after if is_last else Head(sequence, reduce(chained, digests, head.chain))
        yield _batch(records, head)


def _log_batches(snapshot: Snapshot, last: int, advance: Callable[[int], None] = lambda _: None) -> Iterator[Batch]:
    records, sequences, gaps, size = list[Encoded](), list[int](), list[Header](), _Size()
    for entry in snapshot.log.entries(snapshot.space, snapshot.head.sequence, last, pruned=True):
        if entry.header.type == PRUNED:
            gaps.append(entry.header)
            size.bytes += _GAP_BYTES
        else:
            records.append(_decoded(entry))
            sequences.append(entry.sequence)
            size.add(records[-1])
        advance(entry.sequence)
        if size.bytes > _BATCH_BYTES or entry.sequence == last:
            yield Batch(records, sequences, Head(entry.sequence, entry.chain), gaps)
            records, sequences, gaps, size = [], [], [], _Size()


def _decoded(entry: Entry) -> Encoded:
    xml = entry.xml
    try:
        return decode(entry.header, xml)
    except (ValueError, LookupError, TypeError, AttributeError) as error:  # no digest covers what it is filed under
        message = f'Record {entry.sequence} cannot be read as of type "{entry.header.type}". Run `provgraph verify`.'
        raise StoreError(message) from error

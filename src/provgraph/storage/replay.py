"""Brings the index and the graphs up to date with the log.

Each has a watermark: the last record that it holds. For each batch of records:

1. The job graphs are loaded. Loading them twice does no harm.
2. One transaction changes the index's tables, moves their watermark, and queues the change to the current graph.
3. The queued change is applied, and then the graphs' watermark is moved.

Whoever finds the graphs a batch behind the index repeats steps 1 and 3. Any other mismatch means a rebuild.

A watermark includes the epoch: the position of the latest pruning or correction. Its writer applies the difference, as
only it still has the erased records. Whoever else finds an earlier epoch rebuilds, so a crash leaves nothing half done.
"""

import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

from provgraph.model.errors import StoreError
from provgraph.records.events import Encoded, Header, decode
from provgraph.storage.database import Damaged, Database
from provgraph.storage.log import PRUNED, Commit, Entry, Head, Log, chained
from provgraph.storage.oxigraph import Graphs
from provgraph.storage.progress import replay_progress
from provgraph.storage.quad_loader import QuadLoader

_BATCH_BYTES = 300_000_000  # of the records' N-Quads, which bounds the memory of indexing: about 100,000 edges
_BATCH_RECORDS = 20_000  # small records take more memory than their quads
_HUGE_BYTES = 1_000_000_000  # a load of more records than this holds so much in memory that it goes in smaller steps
_GAP_BYTES = 500  # what a pruned record counts for
_WATERMARK_TABLE = """CREATE TABLE watermark (
    edition TEXT NOT NULL, sequence BIGINT NOT NULL, chain TEXT NOT NULL,
    previous_sequence BIGINT NOT NULL, previous_chain TEXT NOT NULL, queue BLOB NOT NULL)"""


_Item = tuple[Head, Encoded | Header]  # a record, or what a pruned one has left, and the log's head after it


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
    with QuadLoader(snapshot.graphs) as loader:  # after a power cut, the index may have outlasted the job graphs too
        deque(_batches(_log_items(snapshot, head.sequence), indexer, loader, _BATCH_BYTES), maxlen=0)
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
    shared = {record.shared_quads for record in records} | indexer.facts(records)
    quads = "".join([*(record.quads for record in records), *shared])
    return commit._replace(records=list(map(_without_forms, records)), quads=quads)


def _without_forms(record: Encoded) -> Encoded:
    return Encoded(record.header, record.event, b"", "")


def catch_up(snapshot: Snapshot, indexer: Indexer, commit: Commit | None = None) -> None:
    """Index what is new. A commit's records need not be read back, unless they may have been pruned since."""
    if commit is None or commit.epoch != snapshot.epoch:
        replay(snapshot, indexer, snapshot.log.head(snapshot.space).sequence)
    elif snapshot.head.sequence <= commit.before.sequence:
        if snapshot.head != commit.before:
            replay(snapshot, indexer, commit.before.sequence)
        if commit.quads:
            sequences = range(commit.before.sequence + 1, commit.after.sequence + 1)
            with QuadLoader(snapshot.graphs) as loader:
                loader.add(commit.quads)
                _index(snapshot, indexer, Batch(list(commit.records), sequences, commit.after), loader)
        else:
            from provgraph.records.backlog import Backlog  # a lookup need not import its threads

            is_huge = isinstance(commit.records, Backlog) and commit.records.size > _HUGE_BYTES
            _index_all(snapshot, indexer, _commit_items(commit), saves_memory=is_huge)
    elif snapshot.head.sequence < commit.after.sequence:
        replay(snapshot, indexer, snapshot.log.head(snapshot.space).sequence)


def replay(snapshot: Snapshot, indexer: Indexer, last: int) -> None:
    """Index the log's records up to a position."""
    with replay_progress(snapshot.head.sequence, last) as advance:
        _index_all(snapshot, indexer, _log_items(snapshot, last, advance))


def clear_queue(index: Database) -> None:
    """Empty the queue, which repeats parts of the last batch, once the graphs have it."""
    index.rows("UPDATE watermark SET queue = ?", b"")


def enter_epoch(snapshot: Snapshot, indexer: Indexer, log: Log, epoch: int) -> None:
    """Mark the index and the graphs as of a later epoch, once they hold what its amended log gives up to their head."""
    with snapshot.index.transaction():
        snapshot.index.rows("UPDATE watermark SET edition = ?", _edition(indexer, epoch))
    snapshot.graphs.move_mark(_mark(indexer, snapshot.epoch, snapshot.head), _mark(indexer, epoch, snapshot.head))
    snapshot.log, snapshot.epoch = log, epoch


def _index_all(snapshot: Snapshot, indexer: Indexer, items: Iterable[_Item], saves_memory: bool = False) -> None:
    with QuadLoader(snapshot.graphs, saves_memory) as loader:
        for batch in _batches(items, indexer, loader, _BATCH_BYTES // 5 if saves_memory else _BATCH_BYTES):
            _index(snapshot, indexer, batch, loader)


def _index(snapshot: Snapshot, indexer: Indexer, batch: Batch, loader: QuadLoader) -> None:
    """Index a batch whose job graphs have been given to the loader, which loads them meanwhile."""
    loader.start_if_idle()
    with snapshot.index.transaction():
        change = indexer.update(snapshot, batch)
        snapshot.index.rows(
            "UPDATE watermark SET sequence = ?, chain = ?, previous_sequence = ?, previous_chain = ?, queue = ?",
            *(*batch.head, *snapshot.head, _packed(change)),
        )
    loader.add("".join(change.added))
    loader.start()
    loader.wait()  # before anything is removed, as the batch itself may have added it
    _apply(snapshot, indexer, change._replace(added=set()), batch.head)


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


def _batches(items: Iterable[_Item], indexer: Indexer, loader: QuadLoader, limit: int) -> Iterator[Batch]:
    """Group records into batches, and hand their quads to the loader as they pass, so that no batch holds those."""
    items = iter(items)
    while True:
        records, sequences, gaps = list[Encoded](), list[int](), list[Header]()
        head, size, shared = None, 0, set[str]()
        for head, record in items:
            if isinstance(record, Header):
                gaps.append(record)
                size += _GAP_BYTES
            else:
                quads = record.quads if record.shared_quads in shared else record.quads + record.shared_quads
                shared.add(record.shared_quads)
                loader.add(quads)
                size += len(quads)
                records.append(_without_forms(record))
                sequences.append(head.sequence)
            if size > limit or len(records) == _BATCH_RECORDS:
                break
        if head is None:
            return
        loader.add("".join(indexer.facts(records)))
        yield Batch(records, sequences, head, gaps)


def _commit_items(commit: Commit) -> Iterator[_Item]:
    sequence, chain = commit.before
    for record in commit.records:
        sequence, chain = sequence + 1, chained(chain, sha256(record.xml).hexdigest())
        yield Head(sequence, chain), record


def _log_items(snapshot: Snapshot, last: int, advance: Callable[[int], None] = lambda _: None) -> Iterator[_Item]:
    for entry in snapshot.log.entries(snapshot.space, snapshot.head.sequence, last, pruned=True):
        yield Head(entry.sequence, entry.chain), entry.header if entry.header.type == PRUNED else _decoded(entry)
        advance(entry.sequence)


def _decoded(entry: Entry) -> Encoded:
    xml = entry.xml
    try:
        return decode(entry.header, xml)
    except (ValueError, LookupError, TypeError, AttributeError) as error:  # no digest covers what it is filed under
        message = f'Record {entry.sequence} cannot be read as of type "{entry.header.type}". Run `provgraph verify`.'
        raise StoreError(message) from error

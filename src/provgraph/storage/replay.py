"""Brings graphs level with the log, and keeps the watermark that says how far they are."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from hashlib import sha256
from itertools import chain, islice, repeat
from typing import NamedTuple

from provgraph.model.errors import StoreError
from provgraph.records.events import Encoded, Header, decode
from provgraph.records.provo import term
from provgraph.records.terms import INDEX, INDEX_GRAPH
from provgraph.storage.background import Task
from provgraph.storage.log import PRUNED, Commit, Entry, Head, Log, chained
from provgraph.storage.oxigraph import Graphs, Oxigraph

_BATCH_BYTES = 32_000_000  # of N-Quads, which bounds the memory of indexing
# Of batches. Each load adds files to the engine, which holds writers back if they come faster than it merges them.
_LOADED_TOGETHER = (1,) * 8 + (2,) * 4 + (3,)
_GAP_BYTES = 500  # what a pruned record counts for
WATERMARK = f"SELECT ?mark {{ GRAPH <{INDEX_GRAPH}> {{ <{INDEX_GRAPH}> <{INDEX}watermark> ?mark }} }}"
_Changes = tuple[set[str], set[str]]
_Batch = tuple[list[Encoded], Head]  # and where the log stands after it


class Indexer(NamedTuple):
    """What keeps the current graph, in lines of N-Quads. Graphs that another version kept are rebuilt."""

    version: int
    facts: Callable[[Sequence[Encoded]], set[str]]  # to add in bulk, as adding them twice does no harm
    changes: Callable[[Graphs, Sequence[Encoded]], _Changes]  # to remove and add, with the watermark
    # In a space that has been pruned: from the records and the gaps among them, more to remove, and more facts.
    pruned: Callable[[Sequence[Encoded], Sequence[Header]], _Changes] = lambda records, gaps: (set(), set())
    view: Callable[[Log, int], Log] = lambda log, space: log  # a space's records as they have been corrected
    # What is indexed from the original files, which only the snapshot's log has.
    originals: Callable[["Snapshot", Sequence[Encoded]], _Changes] = lambda snapshot, records: (set(), set())


@dataclass(slots=True)
class Snapshot:
    """The space as it stands while its lock is held."""

    graphs: Graphs
    log: Log
    space: int
    head: Head
    epoch: int = 0


class _Size:
    """Of a batch's N-Quads."""

    def __init__(self) -> None:
        self.bytes = 0
        self._shared: set[str] = set()

    def add(self, record: Encoded) -> None:
        self.bytes += len(record.quads) + (0 if record.shared_quads in self._shared else len(record.shared_quads))
        self._shared.add(record.shared_quads)


def marks(graphs: Graphs) -> list[tuple[str, Head]]:
    found = (re.fullmatch(r"(\S+) ([0-9]+) (\w*)", mark) for (mark,) in graphs.select(WATERMARK))
    return [(mark[1], Head(int(mark[2]), mark[3])) if mark else ("", Head()) for mark in found]


def watermark(graphs: Graphs, indexer: Indexer, epoch: int) -> Head | None:
    """The last record that the graphs hold, or None if they are not of this version and epoch."""
    found = marks(graphs)
    if {edition for edition, _ in found} != {_edition(indexer, epoch)}:
        return None
    return max(head for _, head in found)


def begin(graphs: Graphs, indexer: Indexer, epoch: int) -> None:
    graphs.change([], [_mark(indexer, epoch, Head())])


def _edition(indexer: Indexer, epoch: int) -> str:
    return f"{indexer.version}.{epoch}" if epoch else str(indexer.version)


def _mark(indexer: Indexer, epoch: int, head: Head) -> str:
    mark = term(f"{_edition(indexer, epoch)} {head.sequence} {head.chain}")
    return f"<{INDEX_GRAPH}> <{INDEX}watermark> {mark} <{INDEX_GRAPH}> .\n"


def prepared(commit: Commit, indexer: Indexer) -> Commit:
    """With Python's share of the indexing done, so that a thread that does the rest seldom waits for Python's lock."""
    records = list(commit.records)
    return commit._replace(records=_without_forms(records), quads=_loadable(indexer, records))


def _without_forms(records: Iterable[Encoded]) -> list[Encoded]:
    return [Encoded(record.header, record.event, b"", "") for record in records]


def catch_up(snapshot: Snapshot, indexer: Indexer, commit: Commit | None = None) -> None:
    """A commit's records are at hand, and need not be read back, unless they may have been pruned since."""
    if commit is None or commit.epoch != snapshot.epoch:
        replay(snapshot, indexer, snapshot.log.head(snapshot.space).sequence)
    elif snapshot.head.sequence <= commit.before.sequence:
        if snapshot.head != commit.before:
            replay(snapshot, indexer, commit.before.sequence)
        if commit.quads:
            _index(snapshot, indexer, list(commit.records), (), commit.after, commit.quads)
        else:
            _index_commit(snapshot, indexer, commit)
    elif snapshot.head.sequence < commit.after.sequence:
        replay(snapshot, indexer, snapshot.log.head(snapshot.space).sequence)


def _index_commit(snapshot: Snapshot, indexer: Indexer, commit: Commit) -> None:
    """A batch at a time. After the first, the embedded engine loads the job graphs of later batches meanwhile."""
    batches = _with_heads(commit)
    if not isinstance(snapshot.graphs, Oxigraph):
        for records, head in batches:
            _index(snapshot, indexer, records, (), head)
        return
    ready = list(islice(batches, 1))
    counts = chain(_LOADED_TOGETHER, repeat(_LOADED_TOGETHER[-1]))
    while ready:
        loading, following = _load_ahead(snapshot.graphs, islice(batches, next(counts)))
        try:
            for records, head in ready:
                _index(snapshot, indexer, records, (), head)
        finally:
            if loading:
                loading.result()
        ready = following


def _with_heads(commit: Commit) -> Iterator[_Batch]:
    head = commit.before
    for records in _batches(commit.records):
        sequence = head.sequence + len(records)
        digests = (sha256(record.xml).hexdigest() for record in records)
        head = (
            commit.after if sequence == commit.after.sequence else Head(sequence, reduce(chained, digests, head.chain))
        )
        yield records, head


def _load_ahead(graphs: Graphs, batches: Iterable[_Batch]) -> tuple[Task | None, list[_Batch]]:
    """Starts to load their job graphs, and gives what is left to index of them."""
    quads: list[str] = []
    rest = []
    for records, head in batches:
        quads += (record.quads for record in records)
        rest.append((_without_forms(records), head))
    return Task(partial(graphs.add, "".join(quads))) if rest else None, rest


def replay(snapshot: Snapshot, indexer: Indexer, last: int) -> None:
    records: list[Encoded] = []
    gaps: list[Header] = []
    size = _Size()
    for entry in snapshot.log.entries(snapshot.space, snapshot.head.sequence, last, pruned=True):
        if entry.header.type == PRUNED:
            gaps.append(entry.header)
            size.bytes += _GAP_BYTES
        else:
            records.append(_decoded(entry))
            size.add(records[-1])
        if size.bytes > _BATCH_BYTES or entry.sequence == last:
            _index(snapshot, indexer, records, gaps, Head(entry.sequence, entry.chain))
            records, gaps, size = [], [], _Size()


def _decoded(entry: Entry) -> Encoded:
    xml = entry.xml
    try:
        return decode(entry.header, xml)
    except (ValueError, LookupError, TypeError, AttributeError) as error:  # no digest covers what it is filed under
        said = f'Record {entry.sequence} cannot be read as of type "{entry.header.type}". Run `provgraph verify`.'
        raise StoreError(said) from error


def replayed(snapshot: Snapshot, indexer: Indexer, records: Iterable[Encoded]) -> Snapshot:
    """The space as it would be with these records alone, in memory."""
    view = Snapshot(Oxigraph(None), snapshot.log, snapshot.space, snapshot.head, snapshot.epoch)
    for batch in _batches(records):
        view.graphs.change(*_loaded(view, indexer, batch, ()))
    return view


def _batches(records: Iterable[Encoded]) -> Iterator[list[Encoded]]:
    batch: list[Encoded] = []
    size = _Size()
    for record in records:
        batch.append(record)
        size.add(record)
        if size.bytes > _BATCH_BYTES:
            yield batch
            batch, size = [], _Size()
    if batch:
        yield batch


def _index(
    snapshot: Snapshot,
    indexer: Indexer,
    records: Sequence[Encoded],
    gaps: Sequence[Header],
    head: Head,
    quads: str = "",
) -> None:
    removed, added = _loaded(snapshot, indexer, records, gaps, quads)
    # A change that only adds is far quicker, so the old watermark goes afterwards. The highest one counts.
    snapshot.graphs.change(removed, [*added, _mark(indexer, snapshot.epoch, head)])
    snapshot.graphs.change([_mark(indexer, snapshot.epoch, snapshot.head)], [])
    snapshot.head = head


def _loaded(
    snapshot: Snapshot, indexer: Indexer, records: Sequence[Encoded], gaps: Sequence[Header], quads: str = ""
) -> _Changes:
    """Load what can be loaded twice, and give the changes that are left to make."""
    superseded, facts = indexer.pruned(records, gaps) if snapshot.epoch else (set(), set())
    loading = Task(partial(snapshot.graphs.add, (quads or _loadable(indexer, records)) + "".join(facts)))
    try:  # the changes depend on none of these, so they are worked out meanwhile
        removed, added = indexer.changes(snapshot.graphs, records)
        outdated, found = indexer.originals(snapshot, records)
    finally:
        loading.result()
    return removed | superseded | outdated, added | found


def _loadable(indexer: Indexer, records: Sequence[Encoded]) -> str:
    shared = {record.shared_quads for record in records} | indexer.facts(records)
    return "".join([*(record.quads for record in records), *shared])

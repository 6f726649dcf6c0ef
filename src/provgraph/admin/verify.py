"""Verifies a space: its log, and then that its index and graphs are what the records give."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from provgraph.admin.verify_log import Audit, audit
from provgraph.index.compare import index_lines
from provgraph.model.errors import StoreError
from provgraph.model.maintenance import Fault, Verification
from provgraph.model.prov import instant
from provgraph.records.terms import CURRENT_GRAPH
from provgraph.storage.checkpoints import label
from provgraph.storage.database import Database, Unavailable
from provgraph.storage.files import INDEX_FILE
from provgraph.storage.log import NOT_SCRUBBED, Head, Log
from provgraph.storage.oxigraph import Graphs, Oxigraph, can_write
from provgraph.storage.replay import Snapshot, begin, replay
from provgraph.storage.sqlite import IndexFile
from provgraph.storage.store import Store

_IN_MEMORY = 5_000_000  # bytes of records, up to which the second set of graphs needs no disk
_MAX_FAULTS = 100
_TRIES = 3
_LOST = (
    "The space has had {:,} records, and the log does not have them all. It has been cut short or replaced. "
    "Restore a backup, or run `provgraph rebuild --accept-loss`."
)
_VALUE = re.compile(rb'(\S+ \S+) "([^"]*)"\^\^<http://www.w3.org/2001/XMLSchema#(\w+)> \.')


def verify(store: Store, known_head: str | None) -> Verification:
    """Return a space's faults. `known_head` is a hash from an earlier run, which the log must still contain."""
    space = store.space_id()
    with store.backends.frozen_log() as log:
        faults = [Fault("database", None, f"The database is damaged: {line}.") for line in log.database.faults()]
        try:
            result = audit(log, space, known_head)
        except (StoreError, TypeError):
            if not faults:
                raise
            result = Audit()
        faults += result.faults
        if not faults and "root" not in log.settings("root"):
            faults.append(Fault("database", None, "The database has lost the setting that scripts' paths count from."))
    if not faults:
        faults += (Fault("chain", None, _LOST.format(head.sequence)) for head in store.losses())
    if not faults:
        try:
            faults += _graph_faults(store, result.size)
        except Unavailable as error:
            faults.append(Fault("graphs", None, str(error)))
    if not faults and not store.log().is_scrubbed():
        faults.append(Fault("database", None, NOT_SCRUBBED))
    if len(faults) > _MAX_FAULTS:
        more = faults[_MAX_FAULTS]
        faults[_MAX_FAULTS:] = [Fault(more.check, more.record, f"There are {len(faults) - _MAX_FAULTS:,} more.")]
    return Verification(store.space, not faults, result.records, len(result.gaps), result.head.chain, faults)


def _graph_faults(store: Store, size: int) -> list[Fault]:
    for _ in range(_TRIES):
        if (faults := _compared(store, size)) is not None:
            return faults
    raise StoreError("The space's graphs were rebuilt each time that they were being verified. Try again later.")


def _compared(store: Store, size: int) -> list[Fault] | None:
    """Replay the log and compare, or return None if a pruning, an amendment or a rebuild came between.

    Most of the replay is done with no lock held.
    """
    with store.reading() as now:
        log, space, epoch = now.log, now.space, now.epoch
    with _scratch(store, space, size) as (graphs, index, is_there):
        try:
            expected = Snapshot(graphs, index, log, space, Head(), epoch)
            begin(expected, store.indexer)
            replay(expected, store.indexer, log.head(space).sequence)
            with store.reading() as now:
                if now.epoch != epoch:
                    return None
                replay(expected, store.indexer, now.head.sequence)
                faults = _graph_differences(graphs, now.graphs, log, space, store.backends.is_remote)
                return [*faults, *_index_differences(index, now.index)]
        except StoreError:
            if is_there() and log.epoch(space) == epoch:
                raise
    return None


@contextmanager
def _scratch(store: Store, space: int, size: int) -> Iterator[tuple[Graphs, Database, Callable[[], bool]]]:
    """Yield empty graphs, an empty index, and a test of whether they still exist or were deleted with the space's."""
    if store.folder is None or size <= _IN_MEMORY or not can_write():
        yield Oxigraph(None), IndexFile(None), lambda: True
        return
    folder = store.backends.new_checkpoint()
    try:
        with store.backends.file_errors():
            folder.mkdir(parents=True)
            is_there = label(folder, space).exists
        graphs, index = Oxigraph(folder), IndexFile(folder / INDEX_FILE)
        try:
            yield graphs, index, is_there
        finally:
            index.close()
            with suppress(StoreError):  # they are thrown away
                graphs.close()
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _unmatched(lines: set[bytes], others: set[bytes]) -> set[bytes]:
    """Return the lines with no equal by value. Virtuoso merges 1, 1.0 and true, and rounds times to microseconds."""
    values = set(map(_by_value, others))
    return {line for line in lines if _by_value(line) not in values}


def _by_value(line: bytes) -> object:
    if typed := _VALUE.fullmatch(line):
        start, text, datatype = typed[1], typed[2].decode(), typed[3].decode()
        with suppress(ValueError, OverflowError):
            if datatype == "dateTime":
                return start, instant(text)
            if datatype in ("boolean", "integer"):
                return start, int({"true": "1", "false": "0"}.get(text, text))
            if datatype in ("decimal", "float", "double") and text != "NaN":
                return start, float(f"{float(text):.7g}")
    return line


def _index_differences(expected: Database, actual: Database) -> Iterator[Fault]:
    for (table, should), (_, has) in zip(index_lines(expected), index_lines(actual), strict=True):
        yield from _mismatches(f'The index\'s table "{table}"', "row", should - has, has - should)


def _mismatches(subject: str, noun: str, lacking: set[str], extra: set[str]) -> Iterator[Fault]:
    for lines, fault in ((lacking, "lacks {} that the records give"), (extra, "has {} that no record gives")):
        if lines:
            counted = fault.format(f"1 {noun}" if len(lines) == 1 else f"{len(lines):,} {noun}s")
            example = min(lines)[:300].rstrip(" .")
            yield Fault("graphs", None, f"{subject} {counted}, such as {example}. Run `provgraph rebuild`.")


def _graph_differences(expected: Graphs, actual: Graphs, log: Log, space: int, by_value: bool) -> Iterator[Fault]:
    names = {iri: f'The graph of "{name}"' for iri, name in log.jobs(space).items()}
    names |= {CURRENT_GRAPH: "The current graph"}
    listed = {*actual.names()}
    for graph in sorted({*expected.names(), *listed}):
        should, has = ({*graphs.dump(graph).split(b"\n")} - {b""} for graphs in (expected, actual))
        has = has if graph in listed else set()  # users' queries would not be sent to it
        lacking, extra = should - has, has - should
        if by_value and (lacking or extra):
            lacking, extra = _unmatched(lacking, has), _unmatched(extra, should)
        subject = names.get(graph, f"The graph <{graph}>")
        yield from _mismatches(subject, "statement", {*map(bytes.decode, lacking)}, {*map(bytes.decode, extra)})

"""Checks a space: its log, and then that its graphs are what the records give."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager

from provgraph.model.errors import StoreError
from provgraph.model.keeping import Fault, Verification
from provgraph.records.terms import CURRENT_GRAPH, INDEX, INDEX_GRAPH
from provgraph.storage.auditing import Audit, audit
from provgraph.storage.engine import Graphs, Oxigraph, Unavailable, can_write
from provgraph.storage.homes import COPIES
from provgraph.storage.log import NOT_SCRUBBED, Head, Log
from provgraph.storage.replay import Snapshot, replay
from provgraph.storage.store import Store

_IN_MEMORY = 5_000_000  # bytes of records, up to which the second set of graphs needs no disk
_MOST_FAULTS = 100
_WATERMARK = f"<{INDEX_GRAPH}> <{INDEX}watermark> ".encode()


def verify(store: Store, known_head: str | None) -> Verification:
    space = store.space_id()
    mark = store.graphs_head()  # first, as the next read would take graphs that are ahead for wrong, and drop them
    with store.parts.frozen_log() as log:
        faults = [Fault("database", None, f"The database is damaged: {line}.") for line in log.database.faults()]
        try:
            found = audit(log, space, known_head)
        except StoreError:
            if not faults:
                raise
            found = Audit()
        faults += found.faults
        if mark and not faults and not log.holds(space, mark):
            said = (
                f"The graphs hold {mark.sequence:,} records, and the log does not have them all. It has been cut short"
            )
            faults.append(Fault("chain", None, f"{said} or replaced. If that was meant, run `provgraph rebuild`."))
    if not faults:
        try:
            faults += _graph_faults(store, found.size)
        except Unavailable as error:
            faults.append(Fault("graphs", None, str(error)))
    if not faults and not store.log().is_scrubbed():
        faults.append(Fault("database", None, NOT_SCRUBBED))
    if len(faults) > _MOST_FAULTS:
        more = faults[_MOST_FAULTS]
        faults[_MOST_FAULTS:] = [Fault(more.check, more.record, f"There are {len(faults) - _MOST_FAULTS:,} more.")]
    return Verification(store.space, not faults, found.records, len(found.gaps), found.head.chain, faults)


def _graph_faults(store: Store, size: int) -> list[Fault]:
    """Most of the replay is done with no lock held."""
    with store.reading() as now:
        log, space, epoch = now.log, now.space, now.epoch
    with _scratch(store, size) as graphs:
        expected = Snapshot(graphs, log, space, Head(), epoch)
        replay(expected, store.indexer, log.head(space).sequence)
        with store.reading() as now:
            if now.epoch != epoch:
                raise StoreError("The space was pruned or corrected while it was being verified. Try again.")
            replay(expected, store.indexer, now.head.sequence)
            return list(_differences(graphs, now.graphs, log, space))


@contextmanager
def _scratch(store: Store, size: int) -> Iterator[Graphs]:
    if store.folder is None or size <= _IN_MEMORY or not can_write():
        yield Oxigraph(None)
        return
    folder = store.folder / COPIES / os.urandom(8).hex()
    try:
        with store.parts.file_errors():
            folder.mkdir(parents=True)
        with closing(Oxigraph(folder)) as graphs:
            yield graphs
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _differences(expected: Graphs, actual: Graphs, log: Log, space: int) -> Iterator[Fault]:
    names = {iri: f'The graph of "{name}"' for iri, name in log.jobs(space).items()}
    names |= {CURRENT_GRAPH: "The current graph", INDEX_GRAPH: "The index"}
    for graph in sorted({*expected.names(), *actual.names()}):
        should, has = (
            {line for line in graphs.dump(graph).split(b"\n") if line and not line.startswith(_WATERMARK)}
            for graphs in (expected, actual)
        )
        for lines, fault in ((should - has, "lacks {} that the records give"), (has - should, "has {} of no record")):
            if lines:
                some = fault.format("1 statement" if len(lines) == 1 else f"{len(lines):,} statements")
                example = min(lines).decode()[:300].rstrip(" .")
                subject = names.get(graph, f"The graph <{graph}>")
                yield Fault("graphs", None, f"{subject} {some}, such as {example}. Run `provgraph rebuild`.")

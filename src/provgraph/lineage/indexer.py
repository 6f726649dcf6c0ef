"""What the store is handed, to keep the current graph level with the records."""

from collections.abc import Sequence

from provgraph.lineage import current, declarations
from provgraph.lineage.documents import indexing
from provgraph.records.events import Encoded
from provgraph.storage.engine import Graphs
from provgraph.storage.store import Indexer

VERSION = 3  # raise it with any change to what the current graph or the index holds


def _changes(graphs: Graphs, records: Sequence[Encoded]) -> tuple[set[str], set[str]]:
    removed: set[str] = set()
    added: set[str] = set()
    for part in (current, indexing, declarations):
        old, new = part.changes(graphs, records)
        removed |= old
        added |= new
    return removed, added


INDEXER = Indexer(VERSION, indexing.facts, _changes)

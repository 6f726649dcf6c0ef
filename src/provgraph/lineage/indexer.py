"""What the store is handed, to keep the current graph level with the records."""

from collections.abc import Sequence

from provgraph.lineage import current
from provgraph.lineage.documents import indexing
from provgraph.records.events import Encoded
from provgraph.storage.engine import Graphs
from provgraph.storage.store import Indexer

VERSION = 1  # raise it with any change to what the current graph or the index holds


def _changes(graphs: Graphs, records: Sequence[Encoded]) -> tuple[set[str], set[str]]:
    removed, added = current.changes(graphs, records)
    superseded, executions = indexing.changes(graphs, records)
    return removed | superseded, added | executions


INDEXER = Indexer(VERSION, indexing.facts, _changes)

"""An index that is thrown away: it starts as a copy of another, and has no current graph."""

from provgraph.index.current_graph import tables_only
from provgraph.index.schema import SCHEMA
from provgraph.index.update import INDEXER, update
from provgraph.storage.database import Database
from provgraph.storage.replay import Batch, GraphChange, Indexer, Snapshot
from provgraph.storage.sqlite import IndexFile
from provgraph.storage.trial_index import copy_of


def scratch_index(source: Database | None) -> IndexFile:
    """Return an index in memory with the rows of another, if one is given, and without a watermark."""
    if source is None:
        (index := IndexFile(None)).create_tables(SCHEMA)
    else:
        (index := copy_of(source, SCHEMA)).rows("DROP TABLE IF EXISTS watermark")
    return index


def scratch_indexer(last: int) -> Indexer:
    """Return the indexer for a `scratch_index` of a log that ends at `last`. New spans follow that position."""

    def update_tables(snapshot: Snapshot, batch: Batch) -> GraphChange:
        with tables_only():
            update(snapshot, batch._replace(sequences=[last + sequence for sequence in batch.sequences]))
        return GraphChange(set(), set())

    return INDEXER._replace(schema=(), update=update_tables)

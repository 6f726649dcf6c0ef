"""What the store is handed, to keep the current graph level with the records."""

from collections.abc import Sequence

from provgraph.lineage import current, declarations
from provgraph.lineage.claims import Claim, ClaimKey
from provgraph.lineage.corrections import CorrectedLog
from provgraph.lineage.documents import indexing, pruned
from provgraph.lineage.unread import indexing as unread
from provgraph.model.events import LineageEvent
from provgraph.records.events import Encoded
from provgraph.storage.engine import Graphs
from provgraph.storage.store import Indexer

VERSION = 8  # raise it with any change to what the current graph or the index holds


def _changes(graphs: Graphs, records: Sequence[Encoded]) -> tuple[set[str], set[str]]:
    removed: set[str] = set()
    added: set[str] = set()
    claims: dict[ClaimKey, Claim | None] = {}
    if any(isinstance(record.event, LineageEvent) for record in records):
        from provgraph.lineage.events.indexing import changes

        removed, added, claims = changes(graphs, records)
    others = (part.changes(graphs, records) for part in (indexing, declarations))
    for old, new in (current.changes(graphs, records, claims), *others):
        removed |= old
        added |= new
    return removed, added


INDEXER = Indexer(VERSION, indexing.facts, _changes, pruned=pruned.changes, view=CorrectedLog, originals=unread.changes)

"""What the store is handed, to keep the current graph level with the records."""

from collections.abc import Sequence

from provgraph.index import current_graph, documents, pruned_documents, settings, unread
from provgraph.index.amended_log import CorrectedLog
from provgraph.index.assertions import Assertion, AssertionKey
from provgraph.model.events import LineageEvent
from provgraph.records.events import Encoded
from provgraph.storage.oxigraph import Graphs
from provgraph.storage.store import Indexer

VERSION = 8  # raise it with any change to what the current graph or the index holds


def _changes(graphs: Graphs, records: Sequence[Encoded]) -> tuple[set[str], set[str]]:
    removed: set[str] = set()
    added: set[str] = set()
    claims: dict[AssertionKey, Assertion | None] = {}
    if any(isinstance(record.event, LineageEvent) for record in records):
        from provgraph.index.openlineage.update import changes

        removed, added, claims = changes(graphs, records)
    others = (part.changes(graphs, records) for part in (documents, settings))
    for old, new in (current_graph.changes(graphs, records, claims), *others):
        removed |= old
        added |= new
    return removed, added


INDEXER = Indexer(
    VERSION, documents.facts, _changes, pruned=pruned_documents.changes, view=CorrectedLog, originals=unread.changes
)

"""An object's versions."""

from provgraph.index.uses import dataset_uses
from provgraph.lineage.documents.history import document_history
from provgraph.lineage.objects import Objects
from provgraph.lineage.run_history import run_history
from provgraph.lineage.templates import run
from provgraph.model.results import Change
from provgraph.records.documents.names import is_versioned
from provgraph.records.terms import dataset_iri
from provgraph.storage.store import Snapshot


def history(snapshot: Snapshot, objects: Objects, iri: str) -> list[Change]:
    """Oldest first. A dataset's or a column's are the revisions of the scripts that write or define it.

    The OpenLineage runs that wrote the dataset follow those.
    """
    if is_versioned(iri):
        return list(document_history(snapshot, objects, iri))
    origins = (one["origin"] for _, one in dataset_uses(snapshot.index, [dataset_iri(iri)]) if "origin" in one)
    written = {iri, *(old for origin in origins for old, new in origin["iris"].items() if new == iri)}
    found: dict[str, tuple[int, str]] = {}
    for _, revision, number, action in sorted(run(snapshot.graphs, "internal/revisions", "object", written)):
        found[revision] = (int(number), action)
    entries = filter(None, (snapshot.log.entry(snapshot.space, revision) for revision in found))
    revised = [
        Change(number, header.time, action, header.job_name, None, None, None, [], header.id, header.job, sequence)
        for header, sequence, *_ in sorted(entries, key=lambda entry: entry.sequence)
        for number, action in [found[header.id]]
    ]
    return revised + run_history(snapshot, set(map(dataset_iri, written)))

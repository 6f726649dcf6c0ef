"""The history of an object: a document's versions, or the revisions and runs that wrote a dataset."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from provgraph.index.uses import dataset_uses
from provgraph.lineage.documents.history import document_history
from provgraph.lineage.objects import Objects
from provgraph.lineage.templates import run
from provgraph.model.events import EVENT_TYPES
from provgraph.model.results import Change
from provgraph.records.documents.names import is_versioned
from provgraph.records.terms import dataset_iri
from provgraph.storage.store import Snapshot

_FAILURES = {"FAIL": "failed", "ABORT": "aborted"}


def history(snapshot: Snapshot, objects: Objects, iri: str) -> list[Change]:
    """Return an object's changes, oldest first.

    For a dataset or a column these are the revisions of the scripts that write or define it, followed by the
    OpenLineage runs that wrote the dataset.
    """
    if is_versioned(iri):
        return list(document_history(snapshot, objects, iri))
    origins = (use["origin"] for _, use in dataset_uses(snapshot.index, [dataset_iri(iri)]) if "origin" in use)
    written = {iri, *(old for origin in origins for old, new in origin["iris"].items() if new == iri)}
    revisions: dict[str, tuple[int, str]] = {}
    for _, revision, number, action in sorted(run(snapshot.graphs, "internal/revisions", "object", written)):
        revisions[revision] = (int(number), action)
    entries = filter(None, (snapshot.log.entry(snapshot.space, revision) for revision in revisions))
    revised = [
        Change(number, header.time, action, header.job_name, None, None, None, [], header.id, header.job, sequence)
        for header, sequence, *_ in sorted(entries, key=lambda entry: entry.sequence)
        for number, action in [revisions[header.id]]
    ]
    return revised + _run_history(snapshot, set(map(dataset_iri, written)))


def _run_history(snapshot: Snapshot, datasets: Iterable[str]) -> list[Change]:
    """Return the runs that wrote some datasets, oldest first.

    Each is shown by the event that best says how it ended.
    """
    events = defaultdict(list)
    for iri, action, event, kind, user in run(snapshot.graphs, "internal/event-writes", "object", datasets):
        if event:
            events[iri].append((EVENT_TYPES.index(kind), action == "dropped", event, action, user))
    runs = []
    for iri, run_events in events.items():
        rank, _, event, action, user = max(run_events)
        kind = EVENT_TYPES[rank]
        if entry := snapshot.log.entry(snapshot.space, event):
            action = action if kind == "COMPLETE" else _FAILURES.get(kind, "running")
            runs.append((datetime.fromisoformat(entry.header.time), iri, action, user or None, entry))
    return [
        Change(number, header.time, action, header.job_name, None, None, user, [], iri, header.job, sequence)
        for number, (_, iri, action, user, (header, sequence, *_)) in enumerate(sorted(runs), 1)
    ]

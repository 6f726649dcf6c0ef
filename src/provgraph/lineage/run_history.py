"""The runs that have written a dataset."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from provgraph.lineage.templates import run
from provgraph.model.events import EVENT_TYPES
from provgraph.model.results import Change
from provgraph.storage.store import Snapshot

_FAILURES = {"FAIL": "failed", "ABORT": "aborted"}


def run_history(snapshot: Snapshot, datasets: Iterable[str]) -> list[Change]:
    """Oldest first and numbered so, each by the event that tells most of how it ended."""
    events = defaultdict(list)
    for iri, action, event, kind, user in run(snapshot.graphs, "internal/event-writes", "object", datasets):
        if event:
            events[iri].append((EVENT_TYPES.index(kind), action == "dropped", event, action, user))
    found = []
    for iri, own in events.items():
        rank, _, event, action, user = max(own)
        kind = EVENT_TYPES[rank]
        if entry := snapshot.log.entry(snapshot.space, event):
            action = action if kind == "COMPLETE" else _FAILURES.get(kind, "running")
            found.append((datetime.fromisoformat(entry.header.time), iri, action, user or None, entry))
    return [
        Change(number, header.time, action, header.job_name, None, None, user, [], iri, header.job, sequence)
        for number, (_, iri, action, user, (header, sequence, *_)) in enumerate(sorted(found), 1)
    ]

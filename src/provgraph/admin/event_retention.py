"""The records that must outlive a prune."""

from collections.abc import Iterable

from provgraph.index.openlineage.apply_events import fold
from provgraph.index.openlineage.tables import EventTables
from provgraph.model.events import LineageEvent
from provgraph.records.events import Encoded


def resting(records: Iterable[Encoded]) -> set[str]:
    """Of all the records of one job, the ids of those that the current graph rests on.

    Those are the runs that its lineage comes from, the runs that are under way and the runs that would take over if
    those failed, and the latest word on each facet of the job and its datasets. A run is kept whole or not at all.
    """
    events = [one._replace(xml=b"", quads="") for one in records if isinstance(one.event, LineageEvent)]
    runs = {one.header.id: one.event.run for one in events if isinstance(one.event, LineageEvent)}
    tables = EventTables(None)
    fold(tables, events)
    facts = [*(one["facts"] for one in tables.jobs.values.values())]
    facts += (one["facts"] for one in tables.datasets.values.values())
    digests = {stamp.rpartition(" ")[2] for some in facts for stamp, _ in some.values()}
    kept = {identifier for identifier in runs if identifier[-32:] in digests}
    winners = {run["id"]: run for job in tables.jobs.values.values() for run in job["runs"].values()}
    whole = {*winners, *(runs[identifier] for identifier in kept)}
    if unended := {run["id"] for run in winners.values() if not run["times"].keys() - {"START", "RUNNING", "OTHER"}}:
        fold(without := EventTables(None), [one for one in events if runs[one.header.id] not in unended])
        whole |= {run for job in without.jobs.values.values() for run in job["runs"]}
    return kept | {identifier for identifier, run in runs.items() if run and run in whole}

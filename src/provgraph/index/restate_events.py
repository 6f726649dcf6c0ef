"""Works out OpenLineage jobs' states again, because events were withdrawn or restored, or come after a time."""

from collections.abc import Collection
from datetime import datetime

from provgraph.index import event_history
from provgraph.index.openlineage.apply_events import apply_events, facet_values, last_names
from provgraph.index.openlineage.states import new_dataset
from provgraph.index.openlineage.tables import EventTables, key_of
from provgraph.index.openlineage.update import derive
from provgraph.index.schema import ANY_TEXT, listed
from provgraph.index.update import update_lineage
from provgraph.model.events import Ref
from provgraph.records.events import Encoded
from provgraph.records.openlineage import event_from
from provgraph.storage.replay import GraphChange, Snapshot


def restate_events(
    snapshot: Snapshot, jobs: set[str], until: datetime | int | None = None, runs: Collection[str] = ()
) -> GraphChange:
    """Give some jobs the states that their events in the table `event` add up to, and return the graphs' change.

    `runs` are those that have lost or gained an event. With `until`, later events are left out, and only what lineage
    comes from is changed, which is enough for a throw-away index.
    """
    index = snapshot.index
    keys = event_history.mentioned_by(index, jobs)
    # Other jobs describe the same datasets, and theirs may now be the latest descriptions.
    sequences = event_history.deciding(index, jobs | event_history.mentioning(index, keys), until, runs)
    entries = snapshot.log.entries_at(snapshot.space, sequences)
    records = [Encoded(entry.header, event_from(entry.xml), b"", "") for entry in entries]
    apply_events(fresh := EventTables(None), records)
    tables = EventTables(index)
    lost_jobs = _replace_jobs(tables, fresh, jobs)
    datasets, names = _replace_datasets(tables, fresh, keys)
    lost_datasets = datasets - fresh.datasets.values.keys()
    if until is None:
        event_history.replace_mentions(index, jobs, records)
        _replace_runs(snapshot, tables, fresh, jobs, runs)
        for record in records:
            tables.add_shape(record.event.shape)  # type: ignore[union-attr]
    change, assertions = derive(index, tables, jobs & tables.jobs.values.keys(), datasets, names)
    assertions |= {(str(key), "+"): None for key in lost_jobs | lost_datasets}
    lost_shapes = keys - event_history.still_mentioned(index, keys)
    for table, lost in (("ol_job", lost_jobs), ("ol_dataset", lost_datasets), ("ol_shape", lost_shapes)):
        index.rows(f"DELETE FROM {table} WHERE key {ANY_TEXT}", listed(lost))
    lineage = update_lineage(snapshot, (), assertions, ())
    return GraphChange(change.removed | lineage.removed, change.added | lineage.added)


def _replace_jobs(tables: EventTables, fresh: EventTables, jobs: set[str]) -> set[str]:
    """Replace what events say of some jobs, and return those that have no event left.

    What was derived stays, so that only what differs is derived again.
    """
    tables.jobs.fetch(jobs)
    stored = tables.jobs.values
    for iri in jobs:
        old, new = stored.get(iri), fresh.jobs.values.get(iri)
        if old and new:
            new["derived"], new["writes"] = old["derived"], old["writes"]
        elif old:
            old["facts"], old["runs"], old["winners"] = {}, {}, {}
        if new:
            stored[iri] = new
    return (jobs & stored.keys()) - fresh.jobs.values.keys()


def _replace_datasets(tables: EventTables, fresh: EventTables, keys: set[str]) -> tuple[set[str], set[str]]:
    """Replace what events say of some datasets. Return those whose facets change, and their last names."""
    tables.datasets.fetch(keys)
    stored, changed, names = tables.datasets.values, set(), set()
    for key in keys:
        new = fresh.datasets.values.get(key)
        if new:
            stored.setdefault(key, new_dataset(Ref(*new["ref"])))
        if (dataset := stored.get(key)) is None:  # the key of a shape
            continue
        before, dataset["facts"] = dataset.copy(), new["facts"] if new else {}
        if facet_values(before) != facet_values(dataset):
            old_names, new_names = (last_names(state) if state["facts"] else set() for state in (before, dataset))
            changed.add(key)
            names |= old_names | new_names
            for name in old_names ^ new_names:
                tables.members.put(key_of("named", name), key, name in new_names)
    return changed, names


def _replace_runs(
    snapshot: Snapshot, tables: EventTables, fresh: EventTables, jobs: set[str], runs: Collection[str]
) -> None:
    states = {key: run for key, run in fresh.runs.values.items() if run["job"] in jobs}
    tables.runs.fetch(states)
    tables.runs.values |= states
    for key, run in states.items():
        tables.members.put(run["job"], key)
    for job, key in ((job, key_of("run", job, run)) for job in jobs for run in runs):
        if key not in states:
            tables.members.put(job, key, False)
            snapshot.index.rows("DELETE FROM ol_run WHERE key = ?", key)

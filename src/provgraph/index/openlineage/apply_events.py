"""Adds events to what is kept of runs, jobs and datasets."""

from collections import defaultdict
from collections.abc import Iterable

from provgraph.index.openlineage import states
from provgraph.index.openlineage.current_runs import elect
from provgraph.index.openlineage.states import DatasetState, EventJobState, RunState, fact
from provgraph.index.openlineage.tables import EventTables, dataset_key, key_of
from provgraph.model.events import LineageEvent, Ref
from provgraph.readers.openlineage.known import Known, known_from
from provgraph.records.events import Encoded


def fold(tables: EventTables, records: Iterable[Encoded]) -> tuple[set[str], set[str], set[str]]:
    """Gives the jobs that the events are about, the datasets of which there is news, and their last names."""
    events = [(one.header.job, one.event) for one in records if isinstance(one.event, LineageEvent)]
    run_keys = {(job, event.run): key_of("run", job, event.run) for job, event in events if event.run}
    tables.runs.fetch(run_keys.values())
    tables.jobs.fetch(job for job, _ in events)
    endless = {job: fact(state["facts"], "jobType") for job, state in tables.jobs.values.items()}
    changed: dict[str, dict[str, RunState]] = defaultdict(dict)
    newest: dict[str, tuple[str, LineageEvent]] = {}  # of the events of one shape, only this counts beyond its run
    for job, event in events:
        stamp = states.stamp_of(event)
        if event.shape.id not in newest or newest[event.shape.id][0] < stamp:
            newest[event.shape.id] = (stamp, event)
        if job not in tables.jobs.values:
            tables.jobs.values[job] = states.new_job(event)
        states.add_to_job(tables.jobs.values[job], event, stamp)
        runs = changed[job]
        if event.run:
            if (key := run_keys[job, event.run]) not in tables.runs.values:
                tables.runs.values[key] = states.new_run(job, event.run)
                tables.members.put(job, key)
            states.add_to_run(runs.setdefault(key, tables.runs.values[key]), event, stamp)
            runs |= _overtaken(tables, tables.jobs.values[job], key, event)
    for _, event in newest.values():
        tables.add_shape(event.shape)
    tables.fetch_shapes(shape for run in tables.runs.values.values() for shape in run["shapes"])
    for job, runs in changed.items():
        state = tables.jobs.values[job]
        retyped = job in endless and endless[job] != fact(state["facts"], "jobType")
        elect(tables, job, state, list(runs.values()), retyped)
    return set(changed), *_fold_datasets(tables, newest.values())


def _overtaken(tables: EventTables, job: EventJobState, key: str, event: LineageEvent) -> dict[str, RunState]:
    """Return the misdated runs that lose their place to the event's run. Only here does the order of events count."""
    waiting = job.get("misdated", [])
    if not waiting and not event.is_misdated:
        return {}
    tables.runs.fetch(waiting)
    is_success = event.type == "COMPLETE" or bool(fact(job["facts"], "jobType"))
    others = {other: tables.runs.values[other] for other in waiting if other != key}
    beaten = {other: run for other, run in others.items() if is_success or states.status(run) != "complete"}
    for run in beaten.values():
        run["overtaken"] = True
    if event.is_misdated:
        tables.runs.values[key].pop("overtaken", None)
    job["misdated"] = sorted({*waiting, *[key] * event.is_misdated} - beaten.keys())
    return beaten


def _fold_datasets(tables: EventTables, events: Iterable[tuple[str, LineageEvent]]) -> tuple[set[str], set[str]]:
    said = [(dataset_key(one.ref), one, stamp) for stamp, event in events for one in states.described_in(event.shape)]
    tables.datasets.fetch(key for key, _, _ in said)
    datasets = tables.datasets.values
    before = {key: (_values(datasets[key]), last_names(datasets[key])) for key, _, _ in said if key in datasets}
    for key, described, stamp in said:
        states.add_to_dataset(datasets.setdefault(key, states.new_dataset(described.ref)), described, stamp)
    news, names = set(), set()
    for key in {key for key, _, _ in said}:
        values, old = before.get(key, (None, set()))
        if values != _values(datasets[key]):
            new = last_names(datasets[key])
            news.add(key)
            names |= old | new
            for name in old ^ new:
                tables.members.put(key_of("named", name), key, name in new)
    return news, names


def _values(dataset: DatasetState) -> dict[str, object]:
    return {name: value for name, (_, value) in dataset["facts"].items()}


def symlinks_of(dataset: DatasetState) -> tuple[Ref, ...]:
    return tuple(Ref(namespace, name) for namespace, name, _ in fact(dataset["facts"], "symlinks") or ())


def known(dataset: DatasetState) -> Known:
    return known_from(Ref(*dataset["ref"]), _values(dataset))


def last_names(dataset: DatasetState) -> set[str]:
    """What it is found by: from SQL, and from the datasets that are linked to it."""
    refs = (Ref(*dataset["ref"]), *symlinks_of(dataset))
    return {*map(last_name, refs), *(parts[-1] for _, parts in Known(refs[0], refs[1:]).spellings())}


def last_name(ref: Ref) -> str:
    return ref.name.lower() if "/" in ref.name else ref.name.lower().rpartition(".")[2]


def named(tables: EventTables, name: str) -> list[str]:
    """The keys of the datasets that have a last name. Their entries are fetched."""
    tables.datasets.fetch(keys := tables.members.of(key_of("named", name)))
    return keys

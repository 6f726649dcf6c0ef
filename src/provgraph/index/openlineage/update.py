"""Keeps the index of events, and tells the current graph what has changed in their lineage."""

from collections.abc import Iterable, Iterator, Sequence

from provgraph.index.assertions import Assertion
from provgraph.index.openlineage.apply_events import fold, last_names, named, symlinks_of
from provgraph.index.openlineage.lineage import Deriver
from provgraph.index.openlineage.states import DatasetState, Derived, EventJobState, fact, instant_of, status
from provgraph.index.openlineage.tables import EventTables, dataset_key, key_of
from provgraph.model.events import Ref
from provgraph.model.lineage import DATA, Reading
from provgraph.model.names import Dataset
from provgraph.readers.openlineage.names import Names, bare_dataset
from provgraph.records.events import Encoded
from provgraph.records.terms import PROV, mint
from provgraph.storage.database import Database
from provgraph.storage.replay import GraphChange

Assertions = dict[tuple[str, str], Assertion | None]
_TYPES = {"TABLE": "table", "VIEW": "view"}


def update(index: Database, records: Sequence[Encoded]) -> tuple[GraphChange, Assertions]:
    """Add some events to the tables. Return what changes in the job graphs, and the assertions to replace."""
    tables, assertions = EventTables(index), Assertions()
    jobs, datasets, names = fold(tables, records)
    tables.members.fetch(watched := [key_of("watched", name) for name in names])
    jobs.update(job for key in watched for job in tables.members.of(key))
    tables.jobs.fetch(jobs)
    touched, before, after = set(datasets), set[str](), set[str]()
    for job in sorted(jobs):
        before.update(_joint_quads(job, tables.jobs.values[job]))
        touched |= _update_job(tables, job, names, assertions)
        after.update(_joint_quads(job, tables.jobs.values[job]))
    for key in _with_dropped_namesakes(tables, touched, names):
        dataset = tables.datasets.values[key]
        hidden = _is_dropped(tables, dataset)
        if key in datasets or hidden != dataset["hidden"]:
            dataset["hidden"] = hidden
            assertions[key, ""] = _dataset_assertion(dataset)
    tables.save(index)
    keyed = {
        (str(job), f"+{key}"): assertion for (job, key), assertion in assertions.items()
    }  # only a file's key is empty
    return GraphChange(before - after, after - before), keyed


def _joint_quads(iri: str, job: EventJobState) -> Iterator[str]:
    """Yield PROV for the edges that no one record holds. They can go again, so they have a graph of their own."""
    for derived in job["derived"].values():
        for source, target, kind in derived.get("unrecorded", ()):
            predicate = "wasDerivedFrom" if kind == DATA else "wasInfluencedBy"
            yield f"<{target}> <{PROV}{predicate}> <{source}> <{mint('g', 'joint', iri)}> .\n"


def _update_job(tables: EventTables, iri: str, news: set[str], assertions: Assertions) -> set[str]:
    """Gives the datasets whose writers or readers it has changed."""
    job = tables.jobs.values[iri]
    deriver, before = Deriver(tables, job), job["derived"]
    after = job["derived"] = {}
    for output in deriver.outputs:
        old = before.get(output)
        if old and old["signature"] == deriver.signature(output) and news.isdisjoint(old["watches"]):
            after[output] = old
            continue
        after[output], made = deriver.derive(output)
        unchanged = after[output]["assertions"].items() & (old["assertions"].items() if old else set())
        assertions |= {(iri, key): made[key] for key, _ in after[output]["assertions"].items() - unchanged}
    assertions |= {(iri, key): None for key in _all(before, "assertions") - _all(after, "assertions")}
    if not before and not job["of_dataset"]:  # a job is listed even if it has no lineage
        assertions[iri, ""] = Assertion(job["ref"][1], Reading("success"))
    for name in _all(before, "watches") ^ (watches := _all(after, "watches")):
        tables.members.put(key_of("watched", name), iri, name in watches)
    tables.datasets.fetch(moved := _all(before, "reads") ^ (reads := _all(after, "reads")))
    for key in moved:
        dataset = tables.datasets.values[key]
        dataset["readers"] = sorted({*dataset["readers"], iri} if key in reads else {*dataset["readers"]} - {iri})
    return moved | _note_writes(tables, iri, job)


def _all(derived: dict[str, Derived], part: str) -> set[str]:
    return {item for one in derived.values() for item in one[part]}  # type: ignore[literal-required]


def _note_writes(tables: EventTables, iri: str, job: EventJobState) -> set[str]:
    """A drop counts once its run is complete, and a write unless its run has failed."""
    writes: dict[str, list[object]] = {}
    for output, (_, time, run) in job["winners"].items():
        state, drops = status(job["runs"][run]), job["derived"][output]["change"] == "DROP"
        if output and (state == "complete" or (not drops and state in ("running", "unknown"))):
            writes[output] = [time, drops]
    if "dropped" in job["facts"]:
        stamp, drops = job["facts"]["dropped"]
        writes[dataset_key(job["ref"])] = [instant_of(stamp), drops]
    tables.datasets.fetch(keys := {*job["writes"], *writes})
    job["writes"] = sorted(writes)
    changed = {key for key in keys if tables.datasets.values[key]["writers"].get(iri) != writes.get(key)}
    for key in changed:
        writers = tables.datasets.values[key]["writers"]
        writers.pop(iri, None)
        writers |= {iri: writes[key]} if key in writes else {}
    return changed


def _with_dropped_namesakes(tables: EventTables, touched: set[str], news: set[str]) -> set[str]:
    """A dataset that is dropped under one of its names may be written again under another."""
    names = {name for key in touched for name in last_names(tables.datasets.values[key])}
    for key in touched:
        dataset = tables.datasets.values[key]
        if (drops := any(drops for _, drops in dataset["writers"].values())) or dataset["dropped_as"]:
            own = sorted(last_names(dataset)) if drops else []
            for name in {*own} ^ {*dataset["dropped_as"]}:
                tables.members.put(key_of("dropped", name), key, name in own)
            dataset["dropped_as"] = own
    tables.members.fetch(keys := [key_of("dropped", name) for name in names | news])
    tables.datasets.fetch(found := touched | {member for key in keys for member in tables.members.of(key)})
    return found


def _is_dropped(tables: EventTables, dataset: DatasetState) -> bool:
    """One that current lineage comes from stays, as a staging table does, or that lineage would end at nothing."""
    if not dataset["dropped_as"]:
        return False
    own = _refs(dataset)
    namesakes = (tables.datasets.values[key] for name in dataset["dropped_as"] for key in named(tables, name))
    group = [one for one in namesakes if own & _refs(one)]
    _, kept = max((time, not drops) for one in group for time, drops in one["writers"].values())
    return not kept and not any(one["readers"] for one in group)


def _refs(dataset: DatasetState) -> set[Ref]:
    return {Ref(*dataset["ref"]), *symlinks_of(dataset)}


def _dataset_assertion(state: DatasetState) -> Assertion:
    ref, facts, names = Ref(*state["ref"]), state["facts"], Names()
    schema: Iterable[list[str]] = (fact(facts, "schema") or {}).get("columns", ())
    described = [(names.of(ref, name), description) for name, _, description, _ in schema]
    (bare,) = names.datasets((), [names.of(ref), *(name for name, _ in described)])
    descriptions = {"": fact(facts, "documentation")} | {name.column or "": text for name, text in described}
    kind = bare.type if bare.type == "file" else _TYPES.get((fact(facts, "datasetType") or "").upper(), bare.type)
    dataset = Dataset(
        bare.name, bare.parts, kind, (), bare.columns, tuple(one for one in descriptions.items() if one[1])
    )
    symlinks = tuple(
        (dataset, Dataset(other.name, other.parts, "table" if is_table else other.type))
        for namespace, name, is_table in fact(facts, "symlinks") or ()
        if (other := bare_dataset(Ref(namespace, name))).name != dataset.name
    )
    return Assertion(
        "", Reading("success", datasets=(dataset,)), symlinks, hidden=(dataset.name,) if state["hidden"] else ()
    )

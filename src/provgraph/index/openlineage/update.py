"""Keeps the index of events, and tells the current graph what has changed in their lineage."""

from collections.abc import Iterable, Iterator, Sequence

from provgraph.index.assertions import Assertion
from provgraph.index.openlineage.apply_events import fold, last_names, named, symlinks_of
from provgraph.index.openlineage.lineage import Deriver
from provgraph.index.openlineage.states import DatasetState, Derived, JobState, fact, instant_of, status
from provgraph.index.openlineage.tables import Ledger, dataset_key, key_of
from provgraph.model.events import Ref
from provgraph.model.lineage import DATA, Reading
from provgraph.model.names import Dataset
from provgraph.readers.openlineage.names import Names, bare_dataset
from provgraph.records.events import Encoded
from provgraph.records.terms import PROV, mint
from provgraph.storage.oxigraph import Graphs

Claims = dict[tuple[str, str], Assertion | None]
_TYPES = {"TABLE": "table", "VIEW": "view"}


def changes(graphs: Graphs, records: Sequence[Encoded]) -> tuple[set[str], set[str], Claims]:
    """The N-Quads to remove and to add, and the claims to make."""
    ledger, claims = Ledger(graphs), Claims()
    jobs, datasets, names = fold(ledger, records)
    ledger.members.fetch(watched := [key_of("watched", name) for name in names])
    jobs.update(job for key in watched for job in ledger.members.of(key))
    ledger.jobs.fetch(jobs)
    touched, before, after = set(datasets), set[str](), set[str]()
    for job in sorted(jobs):
        before.update(_joint_quads(job, ledger.jobs.values[job]))
        touched |= _update_job(ledger, job, names, claims)
        after.update(_joint_quads(job, ledger.jobs.values[job]))
    for key in _with_dropped_namesakes(ledger, touched, names):
        dataset = ledger.datasets.values[key]
        hidden = _is_dropped(ledger, dataset)
        if key in datasets or hidden != dataset["hidden"]:
            dataset["hidden"] = hidden
            claims[key, ""] = _dataset_claim(dataset)
    removed, added = ledger.changes()
    return removed | (before - after), added | (after - before), claims


def _joint_quads(iri: str, job: JobState) -> Iterator[str]:
    """Yield PROV for the edges that no one record holds. They can go again, so they have a graph of their own."""
    for derived in job["derived"].values():
        for source, target, kind in derived.get("unrecorded", ()):
            predicate = "wasDerivedFrom" if kind == DATA else "wasInfluencedBy"
            yield f"<{target}> <{PROV}{predicate}> <{source}> <{mint('g', 'joint', iri)}> .\n"


def _update_job(ledger: Ledger, iri: str, news: set[str], claims: Claims) -> set[str]:
    """Gives the datasets whose writers or readers it has changed."""
    job = ledger.jobs.values[iri]
    deriver, before = Deriver(ledger, job), job["derived"]
    after = job["derived"] = {}
    for output in deriver.outputs:
        old = before.get(output)
        if old and old["signature"] == deriver.signature(output) and news.isdisjoint(old["watches"]):
            after[output] = old
            continue
        after[output], made = deriver.derive(output)
        unchanged = after[output]["claims"].items() & (old["claims"].items() if old else set())
        claims |= {(iri, key): made[key] for key, _ in after[output]["claims"].items() - unchanged}
    claims |= {(iri, key): None for key in _all(before, "claims") - _all(after, "claims")}
    if not before and not job["of_dataset"]:  # a job is listed even if it has no lineage
        claims[iri, ""] = Assertion(job["ref"][1], Reading("success"))
    for name in _all(before, "watches") ^ (watches := _all(after, "watches")):
        ledger.members.put(key_of("watched", name), iri, name in watches)
    ledger.datasets.fetch(moved := _all(before, "reads") ^ (reads := _all(after, "reads")))
    for key in moved:
        dataset = ledger.datasets.values[key]
        dataset["readers"] = sorted({*dataset["readers"], iri} if key in reads else {*dataset["readers"]} - {iri})
    return moved | _note_writes(ledger, iri, job)


def _all(derived: dict[str, Derived], part: str) -> set[str]:
    return {item for one in derived.values() for item in one[part]}  # type: ignore[literal-required]


def _note_writes(ledger: Ledger, iri: str, job: JobState) -> set[str]:
    """A drop counts once its run is complete, and a write unless its run has failed."""
    writes: dict[str, list[object]] = {}
    for output, (_, time, run) in job["winners"].items():
        state, drops = status(job["runs"][run]), job["derived"][output]["change"] == "DROP"
        if output and (state == "complete" or (not drops and state in ("running", "unknown"))):
            writes[output] = [time, drops]
    if "dropped" in job["facts"]:
        stamp, drops = job["facts"]["dropped"]
        writes[dataset_key(job["ref"])] = [instant_of(stamp), drops]
    ledger.datasets.fetch(keys := {*job["writes"], *writes})
    job["writes"] = sorted(writes)
    changed = {key for key in keys if ledger.datasets.values[key]["writers"].get(iri) != writes.get(key)}
    for key in changed:
        writers = ledger.datasets.values[key]["writers"]
        writers.pop(iri, None)
        writers |= {iri: writes[key]} if key in writes else {}
    return changed


def _with_dropped_namesakes(ledger: Ledger, touched: set[str], news: set[str]) -> set[str]:
    """A dataset that is dropped under one of its names may be written again under another."""
    names = {name for key in touched for name in last_names(ledger.datasets.values[key])}
    for key in touched:
        dataset = ledger.datasets.values[key]
        if (drops := any(drops for _, drops in dataset["writers"].values())) or dataset["dropped_as"]:
            own = sorted(last_names(dataset)) if drops else []
            for name in {*own} ^ {*dataset["dropped_as"]}:
                ledger.members.put(key_of("dropped", name), key, name in own)
            dataset["dropped_as"] = own
    ledger.members.fetch(keys := [key_of("dropped", name) for name in names | news])
    ledger.datasets.fetch(found := touched | {member for key in keys for member in ledger.members.of(key)})
    return found


def _is_dropped(ledger: Ledger, dataset: DatasetState) -> bool:
    """One that current lineage comes from stays, as a staging table does, or that lineage would end at nothing."""
    if not dataset["dropped_as"]:
        return False
    own = _refs(dataset)
    namesakes = (ledger.datasets.values[key] for name in dataset["dropped_as"] for key in named(ledger, name))
    group = [one for one in namesakes if own & _refs(one)]
    _, kept = max((time, not drops) for one in group for time, drops in one["writers"].values())
    return not kept and not any(one["readers"] for one in group)


def _refs(dataset: DatasetState) -> set[Ref]:
    return {Ref(*dataset["ref"]), *symlinks_of(dataset)}


def _dataset_claim(state: DatasetState) -> Assertion:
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

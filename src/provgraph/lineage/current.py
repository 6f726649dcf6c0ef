"""Keeps the current graph: each job's latest revision, under one name for each object.

Only the datasets that a changed job names are worked out again, from what all jobs say of them.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, fields
from typing import NamedTuple

from provgraph.lineage import index
from provgraph.lineage.cards import Card
from provgraph.lineage.index import JobState, Mention, Writing, current_quad, index_quad, pack, search_key
from provgraph.lineage.templates import run
from provgraph.model.names import Dataset, Name
from provgraph.model.revisions import COLUMN_CONTROL, DATA, ROW_CONTROL, SEMANTIC, Reading, Revision
from provgraph.records.events import Encoded
from provgraph.records.quads import term
from provgraph.records.revisions import fingerprint
from provgraph.records.terms import PG, RDF, RDFS, dataset_iri, object_iri
from provgraph.storage.engine import Graphs

PREDICATES = {
    DATA: PG + "dataFrom",
    COLUMN_CONTROL: PG + "columnControlledBy",
    ROW_CONTROL: PG + "rowControlledBy",
    SEMANTIC: PG + "definedBy",
}
OPAQUE_PREDICATES = {DATA: PG + "opaqueDataFrom", ROW_CONTROL: PG + "opaquelyControlledBy"}

_Entries = defaultdict[str, dict[str, str]]  # packed JSON by dataset, then by job


class _Revised(NamedTuple):
    id: str
    event: Revision


def changes(graphs: Graphs, records: Sequence[Encoded]) -> tuple[set[str], set[str]]:
    """The N-Quads to remove and to add."""
    read = [(r.header.job, _Revised(r.header.id, r.event)) for r in records if isinstance(r.event, Revision)]
    latest = {job: record for job, record in read if record.event.reading.usable}
    # A file that could not be read at all replaces nothing. It is remembered until the job's next good revision.
    before = {index_quad(job, "failure", packed) for job, packed in index.entries(graphs, "failure", dict(read))}
    after = {
        index_quad(job, "failure", _packed(_state(record, 0)))
        for job, record in dict(read).items()
        if not record.event.reading.usable
    }
    touched: set[str] = set()
    for job, packed in index.entries(graphs, "state", latest):
        state = index.state_from(packed)
        touched.update(state.datasets)
        before.update(_job_quads(job, state, packed))
    touched.update(object_iri(one.name) for record in latest.values() for one in record.event.reading.datasets)
    touched |= _namesakes(graphs, touched, latest.values())
    mentions, writings = _stored(graphs, "mention", touched), _stored(graphs, "writing", touched)
    old_cards = {iri: json.loads(packed) for iri, packed in index.entries(graphs, "card", touched)}
    before.update(_dataset_quads(old_cards, mentions, writings, latest.keys()))
    for by_job in (*mentions.values(), *writings.values()):
        for job in by_job.keys() & latest.keys():
            del by_job[job]
    for job, record in latest.items():
        for iri, mention in _mentions(job, record.event):
            mentions[iri][job] = pack(mention)
        own = _writings(job, record.event)
        for iri, writing in own.items():
            writings[iri][job] = pack(writing)
        state = _state(record, sum(len(writing["edges"]) for writing in own.values()))
        after.update(_job_quads(job, state, _packed(state)))
    after.update(_dataset_quads(_cards(mentions), mentions, writings, latest.keys()))
    return before - after, after - before


def _stored(graphs: Graphs, kind: str, datasets: set[str]) -> _Entries:
    found: _Entries = defaultdict(dict)
    for iri, packed in index.entries(graphs, kind, datasets):
        found[iri][json.loads(packed)["job"]] = packed
    return found


def _namesakes(graphs: Graphs, touched: set[str], records: Collection[_Revised]) -> set[str]:
    """The datasets that share a last part with these, if a result is among them: its label depends on them all."""
    parts = [one.parts[-1] for record in records for one in record.event.reading.datasets]
    results = {search_key(one.parts[-1]) for r in records for one in r.event.reading.datasets if one.type == "result"}
    for _, packed in index.entries(graphs, "card", touched):
        parts += (spelling[-1] for spelling in json.loads(packed)["spellings"])
    by_key = defaultdict(set)
    for key, iri in run(graphs, "index/named", "key", set(map(search_key, parts)), text=True):
        if iri == dataset_iri(iri):
            by_key[key].add(iri)
    cards = index.entries(graphs, "card", {iri for iris in by_key.values() for iri in iris})
    stored_results = {iri for iri, packed in cards if json.loads(packed)["type"] == "result"}
    return {iri for key, iris in by_key.items() if key in results or iris & stored_results for iri in iris}


def _state(record: _Revised, edges: int) -> JobState:
    revision, reading = record.event, record.event.reading
    return JobState(
        name=revision.job,
        revision=record.id,
        number=revision.number,
        time=revision.time,
        content=revision.content,
        reader=revision.reader,
        edition=revision.edition,
        settings=revision.settings,
        status=reading.status,
        dialect=reading.dialect,
        fingerprint=fingerprint(reading, revision.consulted),
        edges=edges,
        definitions=list(reading.definitions),
        consulted=list(revision.consulted),
        datasets=[object_iri(dataset.name) for dataset in reading.datasets],
        reads=[object_iri(name) for name in reading.inputs()],
        writes=[object_iri(name) for name in reading.outputs()],
    )


def _packed(state: JobState) -> str:
    values = {field.name: getattr(state, field.name) for field in fields(state)}
    return pack(values | {"settings": asdict(state.settings)})


def _real_datasets(reading: Reading) -> list[Dataset]:
    """Readers also pass facts from file to file as definitions, such as a routine's signature. Those are no objects."""
    facts = {definition.dataset for definition in reading.definitions if not definition.dataset.dataset[0]}
    if facts:
        facts -= {*reading.inputs(), *reading.outputs()}
        facts -= {name.whole() for process in reading.processes for step in process.steps for name in step.reads}
    return [one for one in reading.datasets if one.name not in facts or one.type == "file"]


def _mentions(job: str, revision: Revision) -> Iterator[tuple[str, Mention]]:
    references: defaultdict[Name, dict[tuple[str, int], None]] = defaultdict(dict)
    for process in revision.reading.processes:
        for column, line in process.references:
            references[column.whole()][object_iri(column), line] = None
    for dataset in _real_datasets(revision.reading):
        name = dataset.name
        yield (
            object_iri(name),
            Mention(
                job=job,
                namespace=name.namespace,
                parts=list(dataset.parts),
                path="".join(name.dataset[2:]) if dataset.type == "result" else None,
                type=dataset.type,
                aliases=list(dataset.written) if dataset.type in ("entity", "file") else [],
                columns={object_iri(name.child(column.key)): column.name for column in dataset.columns},
                references=list(references[name]),
                descriptions={object_iri(name.child(key) if key else name): text for key, text in dataset.descriptions},
            ),
        )


def _writings(job: str, revision: Revision) -> dict[str, Writing]:
    """One edge for each source, target and kind, however many statements of the job give it."""
    merged: dict[tuple[Name, Name, str, str], tuple[bool, bool, int, dict[str, None]]] = {}
    effects: dict[tuple[Name, Name, str, str], str] = {}
    for process in revision.reading.processes:
        for source, target, kind, steps, opaque, effect in process.links:
            key = (source, target, kind, process.basis)
            effects[key] = effect if effects.get(key, effect) == effect else ""  # it must hold for every statement
            line = process.steps[steps[0]].line if steps else process.line
            known_opaque, by_model, line, texts = merged.get(key) or (False, True, line, {})
            texts.update((process.steps[step].text, None) for step in steps)
            merged[key] = (opaque or known_opaque, by_model and process.model_derived, line, texts)
    found: dict[str, Writing] = {}
    places: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for (source, target, kind, basis), (opaque, by_model, line, texts) in merged.items():
        dataset: str = object_iri(target.whole())
        if dataset not in found:
            found[dataset] = Writing(job=job, job_name=revision.job, texts=[], edges=[])
        numbers = [places[dataset].setdefault(text, len(places[dataset])) for text in texts]
        edge = (
            object_iri(source),
            object_iri(target),
            kind,
            opaque,
            basis,
            by_model,
            line,
            numbers,
            effects[source, target, kind, basis],
        )
        found[dataset]["edges"].append(edge)
    for dataset, writing in found.items():
        writing["texts"] = list(places[dataset])
    return found


def _cards(mentions: _Entries) -> dict[str, Card]:
    """A definition's spelling wins, then the fullest. The order of arrival plays no part."""
    cards: dict[str, Card] = {}
    paths: dict[str, str] = {}
    for iri, by_job in mentions.items():
        said: list[Mention] = [json.loads(packed) for packed in by_job.values()]
        said.sort(key=lambda one: (one["type"] == "dataset", -len(one["parts"]), one["parts"], one["job"]))
        if said:
            columns: dict[str, str] = {}
            for mention in said:
                columns |= {column: name for column, name in mention["columns"].items() if column not in columns}
            first = said[0]
            spellings = sorted({tuple(mention["parts"]) for mention in said})
            spellings += sorted({(alias,) for mention in said for alias in mention["aliases"]})
            if first["path"]:
                paths[iri] = first["path"]
                spellings += [(first["path"],), (first["path"].rpartition("/")[2],)]
            cards[iri] = Card(
                namespace=first["namespace"],
                parts=first["parts"],
                spellings=[list(spelling) for spelling in dict.fromkeys(spellings)],
                type=first["type"],
                columns=columns,
            )
            if descriptions := {key: text for one in reversed(said) for key, text in one["descriptions"].items()}:
                cards[iri]["descriptions"] = descriptions
    holders: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for iri, card in cards.items():
        holders[card["namespace"], search_key(card["parts"][-1])].append(iri)
    for iri in (iri for iris in holders.values() if len(iris) > 1 for iri in iris if iri in paths):
        cards[iri]["parts"] = [paths[iri]]
    return cards


def _job_quads(job: str, state: JobState, packed: str) -> Iterator[str]:
    yield index_quad(job, "state", packed)
    yield current_quad(job, RDF + "type", f"<{PG}Job>")
    yield current_quad(job, RDFS + "label", term(state.name))
    yield current_quad(job, PG + "currentRevision", f"<{state.revision}>")
    yield from (current_quad(job, PG + "reads", f"<{iri}>") for iri in state.reads)
    yield from (current_quad(job, PG + "writes", f"<{iri}>") for iri in state.writes)


def _dataset_quads(
    cards: dict[str, Card], mentions: _Entries, writings: _Entries, jobs: Iterable[str]
) -> Iterator[str]:
    for iri, card in cards.items():
        label = ".".join(card["parts"])
        yield index_quad(iri, "card", pack(card))
        yield from (index_quad(iri, "key", search_key(spelling[-1])) for spelling in card["spellings"])
        yield from (current_quad(iri, RDF + "type", f"<{PG}{kind.title()}>") for kind in ("dataset", card["type"]))
        yield current_quad(iri, RDFS + "label", term(label))
        yield current_quad(iri, PG + "namespace", term(card["namespace"]))
        for column, name in card["columns"].items():
            yield index_quad(column, "key", search_key(name))
            yield current_quad(column, RDF + "type", f"<{PG}Column>")
            yield current_quad(column, RDFS + "label", term(f"{label}.{name}"))
            yield current_quad(column, PG + "columnOf", f"<{iri}>")
    for kind, entries in (("mention", mentions), ("writing", writings)):
        for iri, by_job in entries.items():
            yield from (index_quad(iri, kind, by_job[job]) for job in by_job.keys() & jobs)
    for by_job in writings.values():
        for packed in by_job.values():
            for source, target, kind, opaque, *_ in json.loads(packed)["edges"]:
                yield current_quad(target, PREDICATES[kind], f"<{source}>")
                if opaque:
                    yield current_quad(target, OPAQUE_PREDICATES[kind], f"<{source}>")

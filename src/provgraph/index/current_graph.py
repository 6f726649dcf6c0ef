"""Keeps the current graph: the claims in force, under one name for each object.

A file's latest revision is one claim, and other events make theirs. Only the datasets that a changed claim names are
worked out again. A change of mappings or symlinks renames the claims that it touches, from what the index keeps.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any, TypedDict

from provgraph.index import datasets, rows
from provgraph.index.assertions import Assertion, AssertionKey, Said, identities, said
from provgraph.index.canonical_names import Naming, naming
from provgraph.index.namespaces import KIND
from provgraph.index.renaming import named_by, renamed
from provgraph.index.rows import JobState, current_quad, index_quad, pack
from provgraph.model.lineage import RETIRED, Revision
from provgraph.model.settings import Declaration
from provgraph.records.definitions import stored_definition
from provgraph.records.events import Encoded
from provgraph.records.provo import term
from provgraph.records.revisions import fingerprint
from provgraph.records.terms import PG, RDF, RDFS, object_iri
from provgraph.storage.oxigraph import Graphs

_FILE = ""  # the key of the claim that a revision makes; all others start with a mark


class _Head(TypedDict):
    """Where a claim stands in the current graph."""

    claim: str
    job_name: str
    datasets: list[str]
    reads: list[str]
    writes: list[str]


class _Change:
    """The quads that the touched part of the graphs has before and after."""

    def __init__(self, graphs: Graphs) -> None:
        self.graphs = graphs
        self.before: set[str] = set()
        self.after: set[str] = set()

    def taken(self, kind: str, keys: Collection[AssertionKey]) -> dict[AssertionKey, Any]:
        """The entries of some claims. They go, unless they are put back."""
        found = {}
        for job, packed in rows.entries(self.graphs, kind, {job for job, _ in keys}):
            value = json.loads(packed)
            if (job, value["claim"]) in keys:
                found[job, value["claim"]] = value
                self.before.add(index_quad(job, kind, packed))
        return found


def changes(
    graphs: Graphs, records: Sequence[Encoded], claims: Mapping[AssertionKey, Assertion | None] | None = None
) -> tuple[set[str], set[str]]:
    """The N-Quads to remove and to add. A claim replaces the one of its key, and None retires that."""
    change = _Change(graphs)
    revisions = _revisions(change, records)
    others = {(job, f"+{key}"): claim for (job, key), claim in (claims or {}).items()}
    namespaces = {
        r.event.name: r.event.value for r in records if isinstance(r.event, Declaration) and r.event.kind == KIND
    }
    if revisions or others or namespaces:
        written = {key: said(*key, claim) if claim else None for key, claim in others.items()}
        for job, (_, revision) in revisions.items():
            claim = Assertion(revision.job, revision.reading)
            written[job, _FILE] = None if claim.reading.status == RETIRED else said(job, _FILE, claim, revision.reader)
        old = naming(graphs)
        _restate(change, written, revisions, old, _naming_after(change, old, namespaces, others))
    return change.before - change.after, change.after - change.before


def renaming(graphs: Graphs, old: Naming, new: Naming) -> tuple[set[str], set[str]]:
    """The N-Quads to remove and to add, for the graphs to stand under another naming than their own."""
    change = _Change(graphs)
    _restate(change, {}, {}, old, new)
    return change.before - change.after, change.after - change.before


def _restate(
    change: _Change,
    written: dict[AssertionKey, Said | None],
    revisions: Mapping[str, tuple[str, Revision]],
    old: Naming,
    new: Naming,
) -> None:
    again = _to_rename(change.graphs, old, new) - written.keys()
    kept = change.taken("written", again | written.keys())
    written = written | {key: Said(*kept[key]["said"]) for key in again & kept.keys()}
    written |= _reassembled(change.graphs, again - kept.keys())
    current = {key: renamed(one, new) if one else None for key, one in written.items()}
    for (job, key), one in written.items():
        if one is not current[job, key]:
            change.after.add(index_quad(job, "written", pack({"claim": key, "said": one})))
    _restate_files(change, revisions, current)
    _restate_datasets(change, _restate_jobs(change, current), current)


def _revisions(change: _Change, records: Sequence[Encoded]) -> dict[str, tuple[str, Revision]]:
    """A file that could not be read at all replaces nothing. It is remembered until the job's next good revision."""
    read = [(r.header.job, (r.header.id, r.event)) for r in records if isinstance(r.event, Revision)]
    failures = rows.entries(change.graphs, "failure", dict(read))
    change.before.update(index_quad(job, "failure", packed) for job, packed in failures)
    for job, (iri, revision) in dict(read).items():
        if not revision.reading.usable:
            change.after.add(index_quad(job, "failure", _packed(_state(iri, revision))))
    return {job: (iri, revision) for job, (iri, revision) in read if revision.reading.usable}


def _naming_after(
    change: _Change, old: Naming, namespaces: Mapping[str, Any], claims: Mapping[AssertionKey, Assertion | None]
) -> Naming:
    stated = set(old.identities)
    for packed in map(pack, change.taken("identities", claims).values()):
        stated.discard(packed)
    for (job, key), claim in claims.items():
        if claim and (own := identities(job, key, claim)):
            stated.add(pack(own))
            change.after.add(index_quad(job, "identities", pack(own)))
    declared = {name: value for name, value in {**old.mappings.declared, **namespaces}.items() if value is not None}
    if declared == old.mappings.declared and stated == old.identities:
        return old
    return Naming(dict(sorted(declared.items())), stated)


def _to_rename(graphs: Graphs, old: Naming, new: Naming) -> set[AssertionKey]:
    if old is new:
        return set()
    if old.mappings.declared != new.mappings.declared:
        return {(job, json.loads(packed)["claim"]) for job, packed in rows.entries(graphs, "claim")}
    moved = {name for name in old.groups.keys() | new.groups.keys() if old.groups.get(name) != new.groups.get(name)}
    names = {old.groups[name].name if name in old.groups else name for name in moved} | (old.hidden ^ new.hidden)
    mentions = (json.loads(packed) for _, packed in rows.entries(graphs, "mention", map(object_iri, names)))
    return {(mention["job"], mention["claim"]) for mention in mentions}


def _reassembled(graphs: Graphs, keys: set[AssertionKey]) -> dict[AssertionKey, Said]:
    """A claim in which nothing was renamed is not kept twice: the index holds it as it was written."""
    stored = ((job, json.loads(packed)) for job, packed in rows.entries(graphs, "claim", {job for job, _ in keys}))
    heads = {(job, head["claim"]): head for job, head in stored if (job, head["claim"]) in keys}
    named = {iri for head in heads.values() for iri in head["datasets"]}
    mentions, writings = (
        {(one["job"], one["claim"], iri): one for iri, some in _stored(graphs, kind, named).items() for _, one in some}
        for kind in ("mention", "writing")
    )
    return {
        key: Said(
            head["job_name"],
            [mentions[*key, iri] for iri in head["datasets"]],
            {iri: writings[*key, iri] for iri in sorted(head["datasets"]) if (*key, iri) in writings},
            head["reads"],
            head["writes"],
        )
        for key, head in heads.items()
    }


def _stored(graphs: Graphs, kind: str, subjects: Iterable[str]) -> defaultdict[str, list[tuple[str, Any]]]:
    found = defaultdict(list)
    for iri, packed in rows.entries(graphs, kind, subjects):
        found[iri].append((packed, json.loads(packed)))
    return found


def _head(key: str, one: Said) -> _Head:
    named = list(dict.fromkeys(str(object_iri(named_by(mention))) for mention in one.mentions))
    return _Head(claim=key, job_name=one.job_name, datasets=named, reads=one.reads, writes=one.writes)


def _restate_files(
    change: _Change, revisions: Mapping[str, tuple[str, Revision]], current: Mapping[AssertionKey, Said | None]
) -> None:
    jobs = [job for job, key in current if key == _FILE]
    states = {}
    for job, packed in rows.entries(change.graphs, "state", jobs):
        states[job] = rows.state_from(packed)
        change.before.update(_state_quads(job, states[job], packed))
    for job in jobs:
        state = _state(*revisions[job]) if job in revisions else states[job]
        if one := current[job, _FILE]:
            edges = sum(len(writing["edges"]) for writing in one.writings.values())
            named = _head(_FILE, one)["datasets"]
            state = replace(state, edges=edges, datasets=named, reads=one.reads, writes=one.writes)
        change.after.update(_state_quads(job, state, _packed(state)))


def _restate_jobs(change: _Change, current: Mapping[AssertionKey, Said | None]) -> set[str]:
    """Gives the datasets that the claims named before."""
    named: set[str] = set()
    for job, heads in _stored(change.graphs, "claim", {job for job, _ in current}).items():
        for packed, head in heads:
            quads = list(_job_quads(job, head, packed))
            change.before.update(quads)
            if (job, head["claim"]) in current:
                named.update(head["datasets"])
            else:
                change.after.update(quads)
    for (job, key), one in current.items():
        if one:
            head = _head(key, one)
            change.after.update(_job_quads(job, head, pack(head)))
    return named


def _restate_datasets(change: _Change, touched: set[str], current: Mapping[AssertionKey, Said | None]) -> None:
    graphs, claims = change.graphs, [one for one in current.values() if one]
    new = [(str(object_iri(named_by(mention))), mention) for one in claims for mention in one.mentions]
    touched |= {iri for iri, _ in new}
    touched |= datasets.namesakes(graphs, touched, [mention for _, mention in new])
    mentions = _replaced(change, "mention", touched, current, new)
    writings = _replaced(change, "writing", touched, current, [pair for one in claims for pair in one.writings.items()])
    for iri, packed in rows.entries(graphs, "card", touched):
        change.before.update(datasets.card_quads(iri, json.loads(packed)))
    for iri, card in datasets.cards(mentions[1]).items():
        change.after.update(datasets.card_quads(iri, card))
    for quads, said_of, written_to in zip((change.before, change.after), mentions, writings, strict=True):
        quads.update(quad for some in said_of.values() for one in some for quad in datasets.alias_quads(one))
        quads.update(
            quad for iri, some in written_to.items() for quad in datasets.edge_quads(iri, some, said_of.get(iri, ()))
        )


def _replaced(
    change: _Change, kind: str, touched: set[str], keys: Collection[AssertionKey], new: Iterable[tuple[str, Any]]
) -> tuple[dict[str, list[Any]], dict[str, list[Any]]]:
    """All the mentions or writings of the datasets, before and after."""
    before: defaultdict[str, list[Any]] = defaultdict(list)
    after: defaultdict[str, list[Any]] = defaultdict(list)
    for iri, some in _stored(change.graphs, kind, touched).items():
        for packed, one in some:
            before[iri].append(one)
            if (one["job"], one["claim"]) in keys:
                change.before.add(index_quad(iri, kind, packed))
            else:
                after[iri].append(one)
    for iri, one in new:
        after[iri].append(one)
        change.after.add(index_quad(iri, kind, pack(one)))
    return before, after


def _state(iri: str, revision: Revision) -> JobState:
    """Without its place in the current graph."""
    reading = revision.reading
    return JobState(
        name=revision.job,
        revision=iri,
        number=revision.number,
        time=revision.time,
        content=revision.content,
        reader=revision.reader,
        edition=revision.edition,
        settings=revision.settings,
        status=reading.status,
        dialect=reading.dialect,
        fingerprint=fingerprint(reading, revision.consulted),
        edges=0,
        definitions=list(reading.definitions),
        consulted=list(revision.consulted),
        datasets=[],
        reads=[],
        writes=[],
        companions=revision.companions,
        task=revision.task,
    )


def _packed(state: JobState) -> str:
    values = {field.name: getattr(state, field.name) for field in fields(state)}
    return pack(
        values | {"settings": asdict(state.settings), "definitions": list(map(stored_definition, state.definitions))}
    )


def _state_quads(job: str, state: JobState, packed: str) -> Iterator[str]:
    yield index_quad(job, "state", packed)
    if state.status != RETIRED:
        yield current_quad(job, PG + "currentRevision", f"<{state.revision}>")


def _job_quads(job: str, head: _Head, packed: str) -> Iterator[str]:
    yield index_quad(job, "claim", packed)
    if head["job_name"]:
        yield current_quad(job, RDF + "type", f"<{PG}Job>")
        yield current_quad(job, RDFS + "label", term(head["job_name"]))
        yield from (current_quad(job, PG + "reads", f"<{iri}>") for iri in head["reads"])
        yield from (current_quad(job, PG + "writes", f"<{iri}>") for iri in head["writes"])

"""What the current graph holds of each dataset, worked out from all that jobs say of it."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from provgraph.index import rows
from provgraph.index.cards import Card
from provgraph.index.coverage import covered_by_all
from provgraph.index.merge_edges import pooled
from provgraph.index.rows import (
    MARKS,
    Cover,
    Mention,
    PackedEdge,
    Writing,
    current_quad,
    index_quad,
    pack,
    precedence,
    search_key,
)
from provgraph.lineage.templates import run
from provgraph.model.lineage import COLUMN_CONTROL, DATA, ROW_CONTROL, SEMANTIC
from provgraph.records.provo import term
from provgraph.records.terms import PG, RDF, RDFS, dataset_iri
from provgraph.storage.oxigraph import Graphs

PREDICATES = {
    DATA: PG + "dataFrom",
    COLUMN_CONTROL: PG + "columnControlledBy",
    ROW_CONTROL: PG + "rowControlledBy",
    SEMANTIC: PG + "definedBy",
}
OPAQUE_PREDICATES = {DATA: PG + "opaqueDataFrom", ROW_CONTROL: PG + "opaquelyControlledBy"}
ASSUMED_PREDICATES = {
    DATA: PG + "assumedDataFrom",
    COLUMN_CONTROL: PG + "assumedColumnControlledBy",
    ROW_CONTROL: PG + "assumedRowControlledBy",
}
FIELD_PREDICATES = {
    DATA: PG + "fieldDataFrom",
    COLUMN_CONTROL: PG + "fieldColumnControlledBy",
    ROW_CONTROL: PG + "fieldRowControlledBy",
}
KINDS = {
    predicate: kind
    for table in (PREDICATES, OPAQUE_PREDICATES, ASSUMED_PREDICATES, FIELD_PREDICATES)
    for kind, predicate in table.items()
}


def namesakes(graphs: Graphs, touched: set[str], new: Collection[Mention]) -> set[str]:
    """The datasets that share a last part with these, if a result is among them: its label depends on them all."""
    parts = [one["parts"][-1] for one in new]
    results = {search_key(one["parts"][-1]) for one in new if one["type"] == "result"}
    for _, packed in rows.entries(graphs, "card", touched):
        parts += (spelling[-1] for spelling in json.loads(packed)["spellings"])
    by_key = defaultdict(set)
    for key, iri in run(graphs, "index/named", "key", set(map(search_key, parts)), text=True):
        by_key[key].add(iri)
    stored = rows.entries(graphs, "card", {iri for iris in by_key.values() for iri in iris})
    stored_results = {iri for iri, packed in stored if json.loads(packed)["type"] == "result"}
    return {iri for key, iris in by_key.items() if key in results or iris & stored_results for iri in iris}


def cards(mentions: Mapping[str, Iterable[Mention]]) -> dict[str, Card]:
    found: dict[str, Card] = {}
    paths: dict[str, str] = {}
    for iri, some in mentions.items():
        if said := sorted((mention for mention in some if "hidden" not in mention), key=precedence):
            found[iri] = _card(said)
            if said[0]["path"]:
                paths[iri] = said[0]["path"]
    holders: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for iri, card in found.items():
        holders[card["namespace"], search_key(card["parts"][-1])].append(iri)
    for iri in (iri for iris in holders.values() if len(iris) > 1 for iri in iris if iri in paths):
        found[iri]["parts"] = [paths[iri]]
    return found


def _card(said: list[Mention]) -> Card:
    first = said[0]
    columns: dict[str, str] = {}
    for mention in said:
        columns |= {column: name for column, name in mention["columns"].items() if column not in columns}
    origins = [mention["origin"] for mention in said if "origin" in mention]
    spellings = sorted({tuple(mention["parts"]) for mention in said})
    spellings += sorted({tuple(spelling) for origin in origins for spelling in origin["spellings"]})
    spellings += sorted({(alias,) for mention in said for alias in mention["aliases"]})
    if first["path"]:
        spellings += [(first["path"],), (first["path"].rpartition("/")[2],)]
    card = Card(
        namespace=first["namespace"],
        parts=first["parts"],
        spellings=[list(spelling) for spelling in dict.fromkeys(spellings)],
        type=next((mention["type"] for mention in said if mention["type"] != "dataset"), "dataset"),
        columns=columns,
    )
    if descriptions := {key: text for one in reversed(said) for key, text in one["descriptions"].items()}:
        card["descriptions"] = descriptions
    for marks in MARKS:
        if texts := pooled(pair for mention in said for pair in mention.get(marks, {}).items()):
            card[marks] = texts
    if others := {origin["shown_in"] for origin in origins} - {card["namespace"]}:
        card["also_in"] = sorted(others)
    return card


def card_quads(iri: str, card: Card) -> Iterator[str]:
    label = ".".join(card["parts"])
    yield index_quad(iri, "card", pack(card))
    yield from (index_quad(iri, "key", search_key(spelling[-1])) for spelling in card["spellings"])
    yield from (current_quad(iri, RDF + "type", f"<{PG}{kind.title()}>") for kind in ("dataset", card["type"]))
    yield current_quad(iri, RDFS + "label", term(label))
    yield current_quad(iri, PG + "namespace", term(card["namespace"]))
    for marks, predicate in zip(MARKS, (PG + "tag", PG + "owner"), strict=True):
        for subject, texts in card.get(marks, {}).items():
            yield from (current_quad(subject, predicate, term(text)) for text in texts)
    for column, name in card["columns"].items():
        yield index_quad(column, "column", search_key(name))
        yield current_quad(column, RDF + "type", f"<{PG}Column>")
        yield current_quad(column, RDFS + "label", term(f"{label}.{name}"))
        yield current_quad(column, PG + "columnOf", f"<{iri}>")


def alias_quads(mention: Mention) -> Iterator[str]:
    """They lead from the current graph to the history, whose records keep the names as written."""
    if "origin" in mention and "hidden" not in mention:
        yield from (current_quad(new, PG + "alsoNamed", f"<{old}>") for old, new in mention["origin"]["iris"].items())


def edge_quads(iri: str, writings: Iterable[Writing], said: Iterable[Mention] = ()) -> Iterator[str]:
    """Return the quads of all jobs' edges into a dataset. An edge is assumed only if no job gives it for certain."""
    edges = [edge for writing in writings for edge in writing["edges"]]
    for source in {dataset_iri(edge[0]) for edge in edges}:
        yield index_quad(source, "feeds", iri)
    yield from _cover_quads(iri, edges, said)
    guessed = set()
    for source, target, kind, opaque, _, _, _, _, _, assumed, source_field, target_field, _ in edges:
        yield current_quad(target, PREDICATES[kind], f"<{source}>")
        if opaque:
            yield current_quad(target, OPAQUE_PREDICATES[kind], f"<{source}>")
        if (source_field or target_field) and kind in FIELD_PREDICATES:
            yield current_quad(target, FIELD_PREDICATES[kind], f"<{source}>")
        if assumed and kind in ASSUMED_PREDICATES:
            guessed.add((source, target, kind))
    if guessed:
        guessed -= {tuple(edge[:3]) for edge in edges if not PackedEdge._make(edge).assumed}
        yield from (current_quad(target, ASSUMED_PREDICATES[kind], f"<{source}>") for source, target, kind in guessed)


def _cover_quads(iri: str, edges: Iterable[PackedEdge], said: Iterable[Mention]) -> Iterator[str]:
    """Say which columns do not cross the opaque data edges into a dataset, so that SPARQL can follow a trace's rule.

    Where all of a source's columns are covered but a few, the few are listed: the others may not be known yet.
    """
    covers: defaultdict[str, list[Cover]] = defaultdict(list)
    for source, target, kind, opaque, *_, own in edges:
        if opaque and kind == DATA and target == iri:
            covers[source] += (Cover(*cover) for cover in own or ())
    targets = {column for mention in said if covers and "hidden" not in mention for column in mention["columns"]}
    for source, own in covers.items():
        named = {column for cover in own for column in (*cover.certain, *cover.assumed, *(cover.read or ()))}
        sources = {column for column in named if dataset_iri(column) == source}
        covered = covered_by_all(own, {*sources, source}, targets, False)  # `source` stands for its other columns
        yield from (current_quad(column, PG + "coveredFrom", f"<{source}>") for column in covered & targets)
        if source in covered:
            yield current_quad(source, PG + "coveredInto", f"<{iri}>")
            yield from (current_quad(column, PG + "uncoveredInto", f"<{iri}>") for column in sources - covered)
        else:
            yield from (current_quad(column, PG + "coveredInto", f"<{iri}>") for column in sources & covered)

"""A DCAT catalog. Lineage is PROV-O, as DCAT advises: between datasets, and in full between their columns."""

from collections.abc import Iterator

from provgraph.exports.catalogs.places import Places
from provgraph.lineage.excerpts.portions import Excerpt, Portion, job_of
from provgraph.lineage.excerpts.statements import portion_statements
from provgraph.model.lineage import DATA, SEMANTIC
from provgraph.model.prov import Literal
from provgraph.records.attributes import DATE_TIME, Term
from provgraph.records.provo import term, write_quads
from provgraph.records.terms import CURRENT_GRAPH, ID, PG, PROV, RDF, RDFS, Iri, mint

_DCAT, _DCT, _SKOS = "http://www.w3.org/ns/dcat#", "http://purl.org/dc/terms/", "http://www.w3.org/2004/02/skos/core#"
PREFIXES = {"dcat": _DCAT, "dct": _DCT, "skos": _SKOS}
_CATALOG, _A = ID + "catalog", RDF + "type"
_Triple = tuple[str, str, Term]


def lines(excerpt: Excerpt, places: Places) -> Iterator[str]:
    yield _written(
        [
            (_CATALOG, _A, Iri(_DCAT + "Catalog")),
            (CURRENT_GRAPH, _A, Iri(PG + "CurrentLineage")),  # so that a load does not trace the summaries too
            (_CATALOG, _DCT + "title", "Datasets and their lineage"),
            (_CATALOG, _DCT + "modified", Literal(excerpt.time, DATE_TIME)),
        ]
    )
    for portion in excerpt.portions():
        described = _concept(portion) if portion.dataset.type == "term" else _dataset(portion, places)
        yield _written(list(dict.fromkeys(described))) + write_quads(portion_statements(portion), "")


def _written(triples: list[_Triple]) -> str:
    return "".join(f"<{subject}> <{predicate}> {term(value)} .\n" for subject, predicate, value in triples)


def _concept(portion: Portion) -> Iterator[_Triple]:
    one = portion.dataset
    yield one.id, _A, Iri(_SKOS + "Concept")
    yield one.id, _SKOS + "prefLabel", one.name
    if one.id in one.descriptions:
        yield one.id, _SKOS + "definition", one.descriptions[one.id]
    yield from ((one.id, _SKOS + "broader", Iri(edge.source_id)) for edge in portion.edges if edge.kind == SEMANTIC)


def _dataset(portion: Portion, places: Places) -> Iterator[_Triple]:
    one, place = portion.dataset, places.of(portion.dataset)
    yield _CATALOG, _DCAT + "dataset", Iri(one.id)
    yield one.id, _A, Iri(_DCAT + "Dataset")
    yield one.id, _DCT + "title", one.name
    yield one.id, _DCT + "identifier", f"{place.platform}://{place.name}@{place.environment}"
    yield one.id, _DCT + "description", one.descriptions.get(one.id) or f"The {one.type} {one.name} in {one.namespace}."
    yield from ((one.id, _DCAT + "keyword", tag) for tag in one.tags.get(one.id, ()))
    yield one.id, PG + "platform", place.platform
    yield one.id, PG + "environment", place.environment
    activities = {job: mint("t", "dcat", places.job(job)) for job in portion.by_job()}
    made: list[_Triple] = []
    for edge in portion.edges:
        source, activity = Iri(portion.source(edge).id), activities[job_of(edge)]
        if edge.kind == SEMANTIC:
            yield one.id, _DCAT + "theme", source
            continue
        if source != one.id:
            yield one.id, PROV + ("wasDerivedFrom" if edge.kind == DATA else "wasInfluencedBy"), source
        yield one.id, PROV + "wasGeneratedBy", activity
        made += (
            (activity, _A, Iri(PROV + "Activity")),
            (activity, RDFS + "label", places.job(job_of(edge))),
            (activity, PROV + "used", source),
        )
    yield from made

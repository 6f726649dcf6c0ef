"""An excerpt as PROV statements, and as additions to the current graph. `ontologies/exports.ttl` has the terms."""

from collections.abc import Iterator

from provgraph.lineage.excerpts.portions import Excerpt, Listed, Portion
from provgraph.model.lineage import COLUMN_CONTROL, DATA, ROW_CONTROL, SEMANTIC
from provgraph.model.names import DATASET_TYPES
from provgraph.model.results import Edge, full_name
from provgraph.records.attributes import compact_json, described
from provgraph.records.documents.names import is_versioned
from provgraph.records.provo import term
from provgraph.records.statements import LABEL, TYPE, Attributes, Statement
from provgraph.records.terms import CURRENT_GRAPH, PG, RDF, Iri, mint

_CLASSES = {COLUMN_CONTROL: "ColumnControl", ROW_CONTROL: "RowControl", SEMANTIC: "SemanticFlow"}
_SHOWN_AS = PG + "shownAs"


def edge_iri(edge: Edge) -> Iri:
    ends = edge.source_id, edge.target_id
    marks: list[object] = [*["opaque"] * edge.opaque, *["assumed"] * edge.assumed]
    marks += [(edge.source_field, edge.target_field)] * bool(edge.source_field or edge.target_field)
    marks += [("job", edge.job_namespace)] * (edge.job_namespace is not None)
    return mint("e", *ends, edge.kind, edge.job, edge.basis, edge.run_state, edge.space, *marks)


def excerpt_statements(excerpt: Excerpt) -> Iterator[Statement]:
    return (one for portion in excerpt.portions() for one in portion_statements(portion))


def portion_statements(portion: Portion) -> Iterator[Statement]:
    """Objects keep their IRIs. Data edges are derivations, the others influences, and each is labelled with its job."""
    one, versioned = portion.dataset, is_versioned(portion.dataset.id)
    classes = [] if versioned else ["Dataset", *[one.type.title()] * (one.type in DATASET_TYPES)]
    attributes: Attributes = [(LABEL, one.name), *((TYPE, Iri(PG + name)) for name in classes)]
    yield Statement("entity", one.id, (), [*attributes, (PG + "namespace", one.namespace), *_about(one, one.id)])
    for iri, column in one.columns.items():
        label = full_name(one.name, column.name, versioned)
        attributes = described("Property" if versioned else "Column", label)
        yield Statement("entity", iri, (), [*attributes, (_owner(one), Iri(one.id)), *_about(one, iri)])
    for edge in portion.edges:
        classes = [*filter(None, [_CLASSES.get(edge.kind)]), *["OpaqueFlow"] * edge.opaque]
        attributes = [(LABEL, edge.job), *((TYPE, Iri(PG + name)) for name in classes), *_details(edge)]
        kind = "wasDerivedFrom" if edge.kind == DATA else "wasInfluencedBy"
        yield Statement(kind, edge_iri(edge), (edge.target_id, edge.source_id), attributes)


def current_lines(excerpt: Excerpt) -> Iterator[str]:
    """N-Triples that say which edges stand, beside a history that holds them all. They use no term of PROV."""

    def lines(subject: str, attributes: Attributes) -> str:
        pairs = ((RDF + "type" if name == TYPE else name, term(value)) for name, value in attributes)
        return "".join(f"<{subject}> <{name}> {value} .\n" for name, value in pairs)

    yield lines(CURRENT_GRAPH, described("CurrentLineage"))
    for one, edges, *_ in excerpt.portions():
        yield lines(one.id, _about(one, one.id))
        yield from (lines(iri, [(_owner(one), Iri(one.id)), *_about(one, iri)]) for iri in one.columns)
        for edge in edges:
            ends = described("Edge", source=Iri(edge.source_id), target=Iri(edge.target_id), jobName=edge.job)
            yield lines(edge_iri(edge), ends + _details(edge)[1:])


def _owner(dataset: Listed) -> str:
    return PG + ("propertyOf" if is_versioned(dataset.id) else "columnOf")


def _about(dataset: Listed, iri: str) -> Attributes:
    """One literal, as the history may hold several labels and spellings for the same IRI."""
    shown: dict[str, object]
    if iri == dataset.id:
        shown = {"namespace": dataset.namespace, "key": dataset.key, "parts": dataset.parts, "type": dataset.type}
    else:
        shown = {"key": dataset.columns[iri].key, "name": dataset.columns[iri].name}
    attributes: Attributes = []
    if text := dataset.descriptions.get(iri):
        attributes.append((PG + "description", text))
        shown["description"] = text
    for name, texts in (("tag", dataset.tags.get(iri)), ("owner", dataset.owners.get(iri))):
        if texts:
            attributes += ((PG + name, text) for text in texts)
            shown[f"{name}s"] = texts
    return [*attributes, (_SHOWN_AS, compact_json(shown))]


def _details(edge: Edge) -> Attributes:
    """Return its classes, `pg:Edge` first, and then its values."""
    kind = f"opaque {edge.kind}" if edge.opaque else edge.kind
    attributes = described(
        "Edge",
        kind=kind,
        basis=edge.basis,
        text=edge.expression,
        line=edge.line,
        effect=edge.effect,
        sourceField=edge.source_field,
        targetField=edge.target_field,
    )
    attributes[1:1] = described("AssumedFlow") * edge.assumed
    return attributes

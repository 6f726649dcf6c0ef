"""A selection as PROV statements, and as additions to the current graph. `ontologies/exports.ttl` has the terms.

An export lists the current edges, because history alone does not say what mappings, symlinks and later runs have made
of an edge.
"""

from collections.abc import Iterator

from provgraph.lineage.selection.datasets import DatasetLineage, SelectedDataset, Selection
from provgraph.model.names import DATASET_TYPES
from provgraph.model.prov import LABEL, PG, TYPE, Attribute, Literal, Statement
from provgraph.model.results import Edge, full_name
from provgraph.records.attributes import attributes_for, compact_json, entity
from provgraph.records.documents.names import is_versioned
from provgraph.records.processes import EDGE_CLASSES, edge_statement
from provgraph.records.provo import write_triples
from provgraph.records.terms import CURRENT_GRAPH, Iri, mint


def edge_iri(edge: Edge) -> Iri:
    ends = edge.source_id, edge.target_id
    marks: list[object] = [*["opaque"] * edge.opaque, *["assumed"] * edge.assumed]
    marks += [(edge.source_field, edge.target_field)] * bool(edge.source_field or edge.target_field)
    marks += [("job", edge.job_namespace)] * (edge.job_namespace is not None)
    return mint("e", *ends, edge.kind, edge.job, edge.basis, edge.run_state, edge.space, *marks)


def selection_statements(selection: Selection) -> Iterator[Statement]:
    return (statement for lineage in selection.by_dataset() for statement in dataset_statements(lineage))


def dataset_statements(lineage: DatasetLineage) -> Iterator[Statement]:
    """Yield a dataset, its columns and the edges into them. Objects keep their IRIs, and an edge's label is its job."""
    dataset, versioned = lineage.dataset, is_versioned(lineage.dataset.id)
    classes = [] if versioned else ["Dataset", *[dataset.type.title()] * (dataset.type in DATASET_TYPES)]
    attributes: list[Attribute] = [(LABEL, Literal(dataset.name)), *((TYPE, PG + name) for name in classes)]
    attributes.append((PG + "namespace", Literal(dataset.namespace)))
    yield entity(dataset.id, attributes + _metadata(dataset, dataset.id))
    for iri, column in dataset.columns.items():
        label = full_name(dataset.name, column.name, versioned)
        attributes = attributes_for("Property" if versioned else "Column", label)
        yield entity(iri, [*attributes, _membership(dataset), *_metadata(dataset, iri)])
    for edge in lineage.edges:
        classes = [*filter(None, [EDGE_CLASSES.get(edge.kind)]), *[PG + "OpaqueFlow"] * edge.opaque]
        attributes = [(LABEL, Literal(edge.job)), *((TYPE, iri) for iri in classes), *_details(edge)]
        yield edge_statement(edge.kind, edge_iri(edge), edge.source_id, edge.target_id, attributes)


def current_lines(selection: Selection) -> Iterator[str]:
    """Yield N-Triples that say which edges are current, to go beside a history that holds them all.

    They use no term of PROV.
    """
    yield write_triples(CURRENT_GRAPH, attributes_for("CurrentLineage"))
    for dataset, edges, *_ in selection.by_dataset():
        yield write_triples(dataset.id, _metadata(dataset, dataset.id))
        yield from (write_triples(iri, [_membership(dataset), *_metadata(dataset, iri)]) for iri in dataset.columns)
        for edge in edges:
            ends = attributes_for("Edge", source=Iri(edge.source_id), target=Iri(edge.target_id), jobName=edge.job)
            yield write_triples(edge_iri(edge), ends + _details(edge)[1:])


def _membership(dataset: SelectedDataset) -> Attribute:
    """Return the attribute that ties a column to its dataset, or a property to its document's version."""
    return PG + ("propertyOf" if is_versioned(dataset.id) else "columnOf"), dataset.id


def _metadata(dataset: SelectedDataset, iri: str) -> list[Attribute]:
    """Return the description, tags and owners of a dataset or one of its columns, and its `pg:shownAs`.

    That repeats them with the name in one literal, as the history may hold several labels for the same IRI.
    """
    shown: dict[str, object]
    if iri == dataset.id:
        shown = {"namespace": dataset.namespace, "key": dataset.key, "parts": dataset.parts, "type": dataset.type}
    else:
        shown = {"key": dataset.columns[iri].key, "name": dataset.columns[iri].name}
    attributes: list[Attribute] = []
    if text := dataset.descriptions.get(iri):
        attributes.append((PG + "description", Literal(text)))
        shown["description"] = text
    for name, texts in (("tag", dataset.tags.get(iri)), ("owner", dataset.owners.get(iri))):
        if texts:
            attributes += ((PG + name, Literal(text)) for text in texts)
            shown[f"{name}s"] = texts
    return [*attributes, (PG + "shownAs", Literal(compact_json(shown)))]


def _details(edge: Edge) -> list[Attribute]:
    """Return an edge's classes, `pg:Edge` first, and then its values."""
    kind = f"opaque {edge.kind}" if edge.opaque else edge.kind
    attributes = attributes_for(
        "Edge",
        kind=kind,
        basis=edge.basis,
        text=edge.expression,
        line=edge.line,
        effect=edge.effect,
        sourceField=edge.source_field,
        targetField=edge.target_field,
    )
    attributes[1:1] = attributes_for("AssumedFlow") * edge.assumed
    return attributes

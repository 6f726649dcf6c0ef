"""A trace as PROV statements: its objects as entities, and its edges as derivations and influences."""

from collections.abc import Iterator

from provgraph.model.answers import TraceData
from provgraph.model.revisions import COLUMN_CONTROL, DATA, ROW_CONTROL, SEMANTIC
from provgraph.records.quads import write_quads
from provgraph.records.statements import LABEL, TYPE, Attributes, Statement
from provgraph.records.terms import PG, Iri, dataset_iri, mint

_CLASSES = {COLUMN_CONTROL: "ColumnControl", ROW_CONTROL: "RowControl", SEMANTIC: "SemanticFlow"}


def trace_statements(trace: TraceData) -> Iterator[Statement]:
    """Objects keep their IRIs. A column's dataset is there too, and an edge is labelled with its job."""
    written = {node.id for node in trace.nodes}
    for node in trace.nodes:
        owner = dataset_iri(node.id)
        if owner not in written:
            written.add(owner)
            yield _entity(owner, node.dataset, "Dataset" * (node.state is None), (PG + "namespace", node.namespace))
        if owner == node.id:
            yield _entity(node.id, node.name, "Dataset" * (node.state is None), (PG + "namespace", node.namespace))
        elif node.state is None:
            yield _entity(node.id, node.name, "Column", (PG + "columnOf", Iri(owner)))
        else:
            yield _entity(node.id, node.name, "Property", (PG + "propertyOf", Iri(owner)))
    for edge in trace.edges:
        classes = [*filter(None, [_CLASSES.get(edge.kind)]), *["OpaqueFlow"] * edge.opaque]
        attributes: Attributes = [(LABEL, edge.job), *((TYPE, Iri(PG + name)) for name in classes)]
        details = {"basis": edge.basis, "text": edge.expression, "line": edge.line, "effect": edge.effect}
        attributes += ((PG + name, value) for name, value in details.items() if value)
        yield Statement(
            "wasDerivedFrom" if edge.kind == DATA else "wasInfluencedBy",
            mint("e", edge.source_id, edge.target_id, edge.kind, edge.job, edge.basis),
            (edge.target_id, edge.source_id),
            attributes,
        )


def trace_triples(trace: TraceData) -> str:
    """As N-Triples."""
    return write_quads(trace_statements(trace), "").replace(" <> .\n", " .\n")


def _entity(iri: str, label: str, rdf_class: str, detail: tuple[str, str]) -> Statement:
    return Statement("entity", iri, (), [(LABEL, label), *[(TYPE, Iri(PG + rdf_class))] * bool(rdf_class), detail])

"""Keeps the dataset-level edges of a process right when its other edges are rewritten."""

from collections.abc import Iterable

from provgraph.model.lineage import DATA, ProcessEdge, either_effect
from provgraph.model.names import Name


def is_beside(edge: ProcessEdge) -> bool:
    """Return whether an edge only joins the datasets of other data edges."""
    return edge.kind == DATA and not edge.opaque and edge.source.column is None and edge.target.column is None


def with_dataset_links(edges: Iterable[ProcessEdge]) -> tuple[ProcessEdge, ...]:
    """Return the edges, each once, with a dataset-level edge for each pair of datasets that data flows between."""
    unique: dict[tuple[Name, Name, str, str, str], ProcessEdge] = {}
    ordered = sorted(edges, key=lambda edge: (not edge.opaque, edge.assumed))
    between_datasets = [
        ProcessEdge(edge.source.whole(), edge.target.whole(), DATA, assumed=edge.assumed)
        for edge in ordered
        if edge.kind == DATA
    ]
    for edge in (*ordered, *(edge for edge in between_datasets if edge.source != edge.target)):
        key = (edge.source, edge.target, edge.kind, edge.source_field, edge.target_field)
        first = unique.setdefault(key, edge)
        unique[key] = first._replace(effect=either_effect(first.effect, edge.effect))
    return tuple(unique.values())

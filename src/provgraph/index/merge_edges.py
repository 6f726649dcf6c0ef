"""Merges the edges that one job gives more than once: in several statements, or under several names."""

from collections.abc import Iterable, Sequence

from provgraph.index.rows import PackedEdge
from provgraph.model.lineage import either_effect, stands_apart


class MergedEdges:
    """One job's edges into one dataset."""

    def __init__(self) -> None:
        self.edges: dict[tuple[object, ...], PackedEdge] = {}
        self.texts: dict[str, int] = {}

    def add(self, edge: PackedEdge, texts: Sequence[str]) -> None:
        places = list(dict.fromkeys([self.texts.setdefault(text, len(self.texts)) for text in texts]))
        key = (*edge[:3], edge.basis, stands_apart(edge.basis, edge.opaque), edge.source_field, edge.target_field)
        edge = PackedEdge._make((*edge[:7], places, *edge[8:]))
        self.edges[key] = _merged(self.edges[key], edge) if key in self.edges else edge


def _merged(first: PackedEdge, second: PackedEdge) -> PackedEdge:
    if first.assumed and not second.assumed:  # the line that is shown is that of a statement which proves it
        first, second = second, first
    covers = first.covers or []
    return first._replace(
        opaque=first.opaque or second.opaque,
        by_model=first.by_model and second.by_model,
        places=list(dict.fromkeys(first.places + second.places)),
        effect=either_effect(first.effect, second.effect),
        covers=covers + [cover for cover in second.covers or () if cover not in covers] or None,
    )


def pooled(groups: Iterable[tuple[str, Sequence[str]]]) -> dict[str, list[str]]:
    """Return all the tags, or all the owners, of each object."""
    found: dict[str, list[str]] = {}
    for iri, texts in groups:
        found[iri] = sorted({*found.get(iri, ()), *texts})
    return found

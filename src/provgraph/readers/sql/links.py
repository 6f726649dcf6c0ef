"""Keeps the dataset-level links of a process right when its other links are rewritten."""

from collections.abc import Iterable

from provgraph.model.lineage import DATA, ProcessEdge, either_effect
from provgraph.model.names import Name


def is_beside(link: ProcessEdge) -> bool:
    """Return whether the link only joins the datasets of other data links."""
    return link.kind == DATA and not link.opaque and link.source.column is None and link.target.column is None


def with_dataset_links(links: Iterable[ProcessEdge]) -> tuple[ProcessEdge, ...]:
    """Return the links, each once, with the dataset-level ones that stand beside them."""
    found: dict[tuple[Name, Name, str, str, str], ProcessEdge] = {}
    own = sorted(links, key=lambda link: (not link.opaque, link.assumed))
    beside = [
        ProcessEdge(one.source.whole(), one.target.whole(), DATA, assumed=one.assumed)
        for one in own
        if one.kind == DATA
    ]
    for link in (*own, *(one for one in beside if one.source != one.target)):
        key = (link.source, link.target, link.kind, link.source_field, link.target_field)
        first = found.setdefault(key, link)
        found[key] = first._replace(effect=either_effect(first.effect, link.effect))
    return tuple(found.values())

"""Edges in words, for the catalogs that have only text for some of them; and JSON that comes an item at a time."""

import json
from collections.abc import Iterable, Iterator, Sequence

from provgraph.model.lineage import COPY, DATA
from provgraph.model.results import Edge


def is_identity(edge: Edge) -> bool:
    """Return whether the target column is a copy of the source column, and not only of a field."""
    return edge.effect == COPY and not (edge.source_field or edge.target_field)


def remarked(edge: Edge, text: str) -> str:
    """Put before a text what a format has no other place for: `assumed, from .city: upper(city)`."""
    return ": ".join(filter(None, (", ".join(["assumed"] * edge.assumed + edge.paths), text)))


def _arrow(edge: Edge) -> str:
    ends = (
        (edge.source_dataset, edge.source_column, edge.source_field),
        (edge.target_dataset, edge.target_column, edge.target_field),
    )
    return " -> ".join(".".join(part for part in end if part is not None) for end in ends)


def conditions(edges: Iterable[Edge], kind: str) -> str:
    """A line for each edge of a kind: `s.a -> t: a > 0`."""
    return "\n".join(
        _arrow(edge) + (f": {' '.join(edge.expression.split())}" if edge.expression else "")
        for edge in edges
        if edge.kind == kind
    )


def listing(values: Iterable[str]) -> str:
    return ", ".join(sorted(set(values)))


def standing(edges: Sequence[Edge]) -> dict[str, str]:
    """Return the edges' basis, which are assumed or between fields, and their runs' state if none succeeded."""
    found = {"basis": listing(edge.basis for edge in edges)}
    if all(edge.run_state for edge in edges):
        found["run-state"] = listing(edge.run_state or "" for edge in edges)
    for name, arrows in (
        ("assumed", [_arrow(edge) for edge in edges if edge.assumed]),
        ("fields", [_arrow(edge) for edge in edges if edge.paths and edge.kind == DATA]),
    ):
        found |= {name: "; ".join(dict.fromkeys(arrows))} if arrows else {}
    return found


def json_array(items: Iterable[object]) -> Iterator[str]:
    yield "["
    for position, item in enumerate(items):
        yield f"{',' * bool(position)}\n{json.dumps(item, ensure_ascii=False)}"
    yield "\n]"

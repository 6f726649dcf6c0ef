"""Edges in words, for the catalogs that have only text for some of them; and JSON that comes an item at a time."""

import json
from collections.abc import Iterable, Iterator, Sequence

from provgraph.model.answers import Edge


def named(dataset: str, column: str | None) -> str:
    return dataset if column is None else f"{dataset}.{column}"


def conditions(edges: Iterable[Edge], kind: str) -> str:
    """A line for each edge of a kind: `s.a -> t: a > 0`."""
    return "\n".join(
        f"{named(edge.source_dataset, edge.source_column)} -> {named(edge.target_dataset, edge.target_column)}"
        + (f": {' '.join(edge.expression.split())}" if edge.expression else "")
        for edge in edges
        if edge.kind == kind
    )


def listing(values: Iterable[str]) -> str:
    return ", ".join(sorted(set(values)))


def standing(edges: Sequence[Edge]) -> dict[str, str]:
    """How far some edges can be trusted: their basis, and the state of a run where only unsuccessful ones give them."""
    found = {"basis": listing(edge.basis for edge in edges)}
    if all(edge.run_state for edge in edges):
        found["run-state"] = listing(edge.run_state or "" for edge in edges)
    return found


def json_array(items: Iterable[object]) -> Iterator[str]:
    yield "["
    for position, item in enumerate(items):
        yield f"{',' * bool(position)}\n{json.dumps(item, ensure_ascii=False)}"
    yield "\n]"

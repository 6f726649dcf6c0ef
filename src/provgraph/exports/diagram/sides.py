"""A sketch as a list has it. A diagram draws a dataset once, but a list has it on each side that reaches it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from provgraph.exports.diagram.sketch import Describer, Sketch, model_id, model_label
from provgraph.model.results import Node

ORIGIN = "origin"  # the id of the groups that hold the origin's dataset


@dataclass(slots=True)
class Group:
    """What one side holds of one model."""

    id: str
    label: str
    side: str
    depth: int
    describers: dict[str, Describer]
    tables: dict[str, list[str]] = field(default_factory=dict)  # the objects of each, the nearest first

    @property
    def columns(self) -> int:
        return sum(len(iris) - (table in iris) for table, iris in self.tables.items())

    def nodes(self) -> Iterator[Node]:
        """Dataset by dataset. In each, what data reaches comes first."""
        for iris in self.tables.values():
            nodes = map(self._node, iris)
            yield from sorted(nodes, key=lambda one: (one.column is not None, one.via == "control", one.column, one.id))

    def _node(self, iri: str) -> Node:
        return self.describers[iri](iri)


def groups(sketch: Sketch) -> list[Group]:
    found: dict[tuple[str, str], Group] = {}
    home, named = sketch.table_of[sketch.origin.id], cache(model_id)
    for side, describers in sketch.sides.items():
        members = sketch.members[side].items()
        for iri, (node, iris) in sorted(members, key=lambda one: (one[1].first.depth, one[1].first.dataset, one[0])):
            table = sketch.tables[iri]
            key = ORIGIN if table is home else named(side, node.namespace, table.model)
            if (side, key) not in found:
                found[side, key] = Group(key, model_label(node.namespace, table.model), side, node.depth, describers)
            found[side, key].tables[iri] = iris
    return list(found.values())

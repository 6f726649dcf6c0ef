"""Groups a sketch's objects for a list. A diagram draws a dataset once, but a list repeats it on each side."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from provgraph.exports.diagram.sketch import Describer, Sketch, model_id, model_label
from provgraph.model.results import Node

ORIGIN = "origin"  # the id of the groups that hold the origin's dataset


@dataclass(slots=True)
class Group:
    """The objects of one model on one side of the origin."""

    id: str
    label: str
    side: str
    depth: int
    describers: dict[str, Describer]
    tables: dict[str, list[str]] = field(default_factory=dict)  # each dataset's objects, nearest first

    @property
    def columns(self) -> int:
        return sum(len(iris) - (table in iris) for table, iris in self.tables.items())

    def nodes(self) -> Iterator[Node]:
        """Yield the nodes, dataset by dataset. Within each, those that data reaches come first."""
        for iris in self.tables.values():
            nodes = map(self._node, iris)
            yield from sorted(
                nodes, key=lambda node: (node.column is not None, node.via == "control", node.column, node.id)
            )

    def _node(self, iri: str) -> Node:
        return self.describers[iri](iri)


def groups(sketch: Sketch) -> list[Group]:
    by_key: dict[tuple[str, str], Group] = {}
    origin_table, id_of = sketch.table_of[sketch.origin.id], cache(model_id)
    for side, describers in sketch.sides.items():
        members = sketch.members[side].items()
        for iri, (node, iris) in sorted(
            members, key=lambda item: (item[1].first.depth, item[1].first.dataset, item[0])
        ):
            table = sketch.tables[iri]
            key = ORIGIN if table is origin_table else id_of(side, node.namespace, table.model)
            if (side, key) not in by_key:
                by_key[side, key] = Group(key, model_label(node.namespace, table.model), side, node.depth, describers)
            by_key[side, key].tables[iri] = iris
    return list(by_key.values())

"""The objects that some legs of a walk lead to, and the trace that they make."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

from provgraph.lineage.bi_reports import reached_reports
from provgraph.lineage.edges import by_rank, references_to
from provgraph.lineage.objects import Objects
from provgraph.lineage.walk import Walk
from provgraph.lineage.walk_edges import (
    COLUMN,
    OWNER,
    TABLE,
    WHOLE,
    Leg,
    Link,
    Places,
    base,
    each,
    ends_of,
    field_of,
    reachable,
    reached_as,
    starts_of,
)
from provgraph.model.allocating import maker
from provgraph.model.field_paths import outermost, with_field
from provgraph.model.results import Edge, Node, Reference, Stop, TraceData, edge_name
from provgraph.records.documents.names import is_versioned
from provgraph.records.terms import dataset_iri, is_column


@dataclass(frozen=True, slots=True)
class Nodes:
    """All that is needed to describe them later, without the walk."""

    objects: Objects
    flow: str
    depths: dict[str, int]
    via_data: Container[str]
    exact: Container[str]  # not only at dataset level
    assumed: Container[str]
    fields: Mapping[str, tuple[str, ...]]

    def describe(self, iri: str) -> Node:
        one, via = self.objects[iri], self.flow if iri in self.via_data else "control"
        named = iri, one.namespace, one.dataset, one.column, one.type, one.version, one.state
        marks = iri not in self.exact, iri in self.assumed, self.fields.get(iri, ())
        node: Node = maker(Node)(*named, self.depths[iri], via, *marks)
        return node


class Reached:
    def __init__(self, walk: Walk, legs: list[Leg], stops: list[Stop], with_references: bool = False) -> None:
        self.walk, self._legs, self._with_references = walk, legs, with_references
        self._origins = {walk.origin.way: [walk.origin.iri]}
        places = ends_of(legs)
        places[walk.origin.way][walk.origin.iri] = None
        depths = {walk.origin.iri: 0}
        for way, iris in places.items():
            own = dict(zip(iris, map(walk.depths[way].__getitem__, iris), strict=True))
            depths |= own | {iri: min(depths[iri], own[iri]) for iri in own.keys() & depths.keys()}
        self.stops = [stop for stop in stops if stop.id in depths]
        self._truncated = bool(walk.cut) and any(stop.reason == "depth" for stop in stops)
        walk.objects.fetch(set(map(walk.neighbours.owner, depths)))
        self._places, exact = places, self._exact()
        marks = exact or depths, self._assumed(depths, exact), _fields(places)
        self.nodes = Nodes(walk.objects, walk.flow, depths, self._via_data(places), *marks)

    def _via_data(self, places: Places) -> set[str]:
        legs = [leg for leg in self._legs if leg.kind in (None, self.walk.flow)]
        found = places if len(legs) == len(self._legs) else reachable(self._origins, legs)
        leading = starts_of(leg for leg in legs if leg.kind and base(leg.start) == OWNER)
        owners = (iri for way, iris in leading.items() for iri in iris if iri in found.get(way, ()))
        return set(chain(owners, *(iris for way, iris in found.items() if base(way) != OWNER)))

    def _over(self, legs: Iterable[Leg]) -> set[str]:
        return set(chain(*reachable(self._origins, legs).values()))

    def _exact(self) -> set[str] | None:
        """Return the objects that are reached without an opaque edge, or None if all are. An entity has no columns."""
        legs = [leg for leg in self._legs if not (leg.opaque and leg.ends)]
        card = self.walk.objects.cards[dataset_iri(self.walk.origin.iri)]
        return None if len(legs) == len(self._legs) or card["type"] == "entity" else self._over(legs)

    def _assumed(self, iris: Collection[str], exact: set[str] | None) -> set[str]:
        """Return the objects whose place rests on an assumed edge. A certain opaque edge proves no column's."""
        legs = [leg for leg in self._legs if not leg.assumed]
        if len(legs) == len(self._legs):
            return set()
        assumed = set(iris) - self._over(legs)
        return assumed | (exact - self._over(leg for leg in legs if not leg.opaque)) if exact else assumed

    def links(self) -> Iterator[Link]:
        """Each once, though an object that is reached in two ways has followed some twice."""
        once = COLUMN if not any(map(field_of, self._places)) else None
        twice = {id(link): link for leg in self._legs if leg.start != once for link in leg.links}
        return chain(twice.values(), *(leg.links for leg in self._legs if leg.start == once))

    def covered(self) -> dict[str, list[str]]:
        """Return the trace's columns that each of its opaque edges does not stand for."""
        keys = sorted({link[:3] for leg in self._legs if leg.opaque for link in leg.links})
        covered, depths = self.walk.neighbours.covered, self.nodes.depths
        return {edge_name(*key): own for key in keys if (own := sorted(filter(depths.__contains__, covered(key))))}

    def references(self, iris: Iterable[str]) -> list[Reference]:
        if not self._with_references:
            return []
        # A dataset that only leads on for a column's sake is not itself affected.
        affected = reached_as(self._places, COLUMN, TABLE)
        affected[self.walk.origin.iri] = None
        if not is_column(self.walk.origin.iri):
            affected |= reached_as(self._places, WHOLE, OWNER)
        sure = filter(self.nodes.exact.__contains__, filter(self.nodes.via_data.__contains__, iris))
        return references_to(self.walk.objects, [iri for iri in sure if iri in affected and not is_versioned(iri)])

    def _edges(self, rank: Mapping[str, int]) -> list[Edge]:
        """Of the edges between two columns, those of other fields are left out."""
        walk, links = self.walk, list(self.links())
        paths = {
            (*link[:3], link.source_field, link.target_field)
            for link in links
            if link.source_field or link.target_field
        }
        edges = by_rank(walk.objects, {link[:3] for link in links}, rank, walk.upstream)

        def followed(edge: Edge) -> bool:
            return (
                edge.source_id,
                edge.target_id,
                edge.kind,
                edge.source_field or "",
                edge.target_field or "",
            ) in paths

        edges = [edge for edge in edges if not (edge.source_field or edge.target_field) or followed(edge)]
        return [edge for edge in edges if not edge.assumed] if walk.certain else edges

    def assembled(self, kind: str | None) -> TraceData:
        walk, origin = self.walk, self.walk.origin.iri
        nodes = sorted(
            map(self.nodes.describe, self.nodes.depths),
            key=lambda node: (node.id != origin, node.depth, node.dataset, node.column or "", node.id),
        )
        rank = {node.id: position for position, node in enumerate(nodes)}
        hops = (zip(leg.starts, leg.ends, strict=True) for leg in self._legs if leg.kind is None)
        return TraceData(
            origin=with_field(nodes[0].name, field_of(walk.origin.way)),
            direction="upstream" if walk.upstream else "downstream",
            control=walk.control,
            control_kind=kind,
            truncated=self._truncated,
            nodes=nodes,
            edges=self._edges(rank),
            references=self.references(rank),
            stops=sorted(self.stops, key=lambda stop: rank[stop.id]),
            _hops=list(dict.fromkeys(chain(*hops))),
            flow=walk.flow,
            reports=[] if walk.upstream else reached_reports(walk.objects, nodes),
            certain=walk.certain,
            _covered=self.covered(),
        )


def _fields(places: Places) -> dict[str, tuple[str, ...]]:
    paths = defaultdict(list)
    for iri, way in each({way: iris for way, iris in places.items() if field_of(way)}):
        if iri not in places.get(COLUMN, ()):
            paths[iri].append(field_of(way))
    return {iri: outermost(own) for iri, own in paths.items()}

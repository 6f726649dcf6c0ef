"""The objects that some legs of a walk lead to, and the trace that they make."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from provgraph.lineage.edges import by_rank, references_to
from provgraph.lineage.legs import COLUMN, OWNER, TABLE, WHOLE, Leg, Link, Places, ends_of, reachable, starts_of
from provgraph.lineage.objects import Objects
from provgraph.lineage.reports import reached_reports
from provgraph.lineage.walk import Walk
from provgraph.model.allocating import maker
from provgraph.model.answers import Node, Reference, Stop, TraceData
from provgraph.records.runs.names import is_versioned
from provgraph.records.terms import dataset_iri


@dataclass(frozen=True, slots=True)
class Nodes:
    """All that is needed to describe them later, without the walk."""

    objects: Objects
    flow: str
    depths: dict[str, int]
    via_data: Container[str]
    certain: Container[str]

    def describe(self, iri: str) -> Node:
        one, via = self.objects[iri], self.flow if iri in self.via_data else "control"
        named = iri, one.namespace, one.dataset, one.column, one.type, one.version, one.state
        node: Node = maker(Node)(*named, self.depths[iri], via, iri not in self.certain)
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
        self.nodes = Nodes(walk.objects, walk.flow, depths, self._via_data(places), self._certain() or depths)

    def _via_data(self, places: Places) -> set[str]:
        legs = [leg for leg in self._legs if leg.kind in (None, self.walk.flow)]
        found = places if len(legs) == len(self._legs) else reachable(self._origins, legs)
        leading = starts_of(leg for leg in legs if leg.kind and leg.start == OWNER)[OWNER]
        owners = (iri for iri in found.get(OWNER, ()) if iri in leading)
        return set(chain(owners, *(iris for way, iris in found.items() if way != OWNER)))

    def _certain(self) -> set[str] | None:
        """None for all of them. An entity has no columns to be unsure of."""
        legs = [leg for leg in self._legs if not (leg.opaque and leg.ends)]
        card = self.walk.objects.cards[dataset_iri(self.walk.origin.iri)]
        if len(legs) == len(self._legs) or card["type"] == "entity":
            return None
        return set(chain(*reachable(self._origins, legs).values()))

    def links(self) -> Iterator[Link]:
        """Each once, though a dataset that is reached in two ways has followed some twice."""
        twice = {id(link): link for leg in self._legs if leg.start != COLUMN for link in leg.links}
        return chain(twice.values(), *(leg.links for leg in self._legs if leg.start == COLUMN))

    def references(self, iris: Iterable[str]) -> list[Reference]:
        if not self._with_references:
            return []
        nodes = self.nodes
        # A dataset that only leads on for a column's sake is not itself affected.
        depths = self.walk.depths
        owners = {iri for iri in depths[OWNER] if iri not in depths[TABLE] and iri not in depths[WHOLE]}
        sure = filter(nodes.certain.__contains__, filter(nodes.via_data.__contains__, iris))
        return references_to(self.walk.objects, [iri for iri in sure if iri not in owners and not is_versioned(iri)])

    def assembled(self, kind: str | None) -> TraceData:
        walk, origin = self.walk, self.walk.origin.iri
        nodes = sorted(
            map(self.nodes.describe, self.nodes.depths),
            key=lambda node: (node.id != origin, node.depth, node.dataset, node.column or "", node.id),
        )
        rank = {node.id: position for position, node in enumerate(nodes)}
        hops = (zip(leg.starts, leg.ends, strict=True) for leg in self._legs if leg.kind is None)
        return TraceData(
            origin=nodes[0].name,
            direction="upstream" if walk.upstream else "downstream",
            control=walk.control,
            control_kind=kind,
            truncated=self._truncated,
            nodes=nodes,
            edges=by_rank(walk.objects, {link[:3] for link in self.links()}, rank, walk.upstream),
            references=self.references(rank),
            stops=sorted(self.stops, key=lambda stop: rank[stop.id]),
            _hops=list(dict.fromkeys(chain(*hops))),
            flow=walk.flow,
            reports=[] if walk.upstream else reached_reports(walk.objects, nodes),
        )

"""What a diagram is about: the objects of one or more traces from one origin, by model and by dataset."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from provgraph.model.answers import Node, TraceData
from provgraph.model.revisions import DATA
from provgraph.records.terms import dataset_iri, digest


class Link(NamedTuple):
    source: str
    target: str
    kind: str
    opaque: bool
    basis: str


@dataclass(slots=True)
class Table:
    """A dataset, or a version of a document, with those of its objects that are in the trace."""

    id: str
    name: str  # within its model
    first: Node  # the nearest to the origin
    whole: Node | None = None
    columns: list[Node] = field(default_factory=list)


@dataclass(slots=True)
class Model:
    """A schema or a folder, on one side of the origin."""

    id: str
    namespace: str
    name: str
    direction: str
    tables: list[Table] = field(default_factory=list)

    @property
    def label(self) -> str:
        return f"{self.namespace} · {self.name}" if self.name else self.namespace

    @property
    def columns(self) -> int:
        return sum(len(table.columns) for table in self.tables)


def split_name(dataset: str) -> tuple[str, str]:
    """A dataset's model, and its name in that: `dw.sale` is in `dw`, and `/raw/sale.csv` in `/raw`."""
    separator = "/" if "/" in dataset.strip("/") or dataset.startswith("/") else "."
    model, _, name = dataset.rstrip(separator).rpartition(separator)
    return model, name or dataset


class Sketch:
    def __init__(self, traces: Sequence[TraceData]) -> None:
        self.origin = traces[0].nodes[0]
        self.directions = [trace.direction for trace in traces]
        self.control = traces[0].control
        self.nodes: dict[str, Node] = {}
        self.links: dict[tuple[str, str, str], Link] = {}
        self.passages: list[tuple[str, str]] = []  # from property to property of one document, without an edge
        self.stops: dict[str, str] = {}
        self.tables: dict[str, Table] = {}
        self.models: dict[tuple[str, str, str], Model] = {}
        self.table_of: dict[str, Table] = {}  # by object
        for trace in traces:
            self._add(trace.direction, trace.nodes, _links(trace))
            self.stops |= {stop.id: stop.reason for stop in trace.stops}
            if self.origin.state is not None:
                inner = (hop for hop in trace._hops if all(iri != dataset_iri(iri) for iri in hop))
                self.passages += ((b, a) if trace.direction == "upstream" else (a, b) for a, b in inner)

    def add_control(self, trace: TraceData) -> None:
        """Bring in the control edges of a limited trace from one of the sketch's objects."""
        links = [link for link in _links(trace) if link.kind != DATA]
        ends = {end for link in links for end in link[:2]}
        self._add(self.directions[0], [node for node in trace.nodes if node.id in ends], links)
        if self.stops.get(trace.nodes[0].id) != "depth":
            self.stops.pop(trace.nodes[0].id, None)

    def _add(self, direction: str, nodes: Iterable[Node], links: Iterable[Link]) -> None:
        for node in nodes:
            if node.id not in self.nodes:
                self.nodes[node.id] = node
                iri = dataset_iri(node.id)
                table = self.table_of[node.id] = self.tables.get(iri) or self._new_table(iri, node, direction)
                if node.column is None:
                    table.whole = node
                else:
                    table.columns.append(node)
        for link in links:
            self.links.setdefault(link[:3], link)

    def _new_table(self, iri: str, node: Node, direction: str) -> Table:
        model, name = split_name(node.dataset)
        table = self.tables[iri] = Table(iri, name + (f" @{node.version}" if node.version else ""), node)
        if node is not self.origin:  # which stands alone
            key = (direction, node.namespace, model)
            if key not in self.models:
                self.models[key] = Model("m" + digest(*key)[:10], node.namespace, model, direction)
            self.models[key].tables.append(table)
        return table


def _links(trace: TraceData) -> Iterable[Link]:
    return (Link(edge.source_id, edge.target_id, edge.kind, edge.opaque, edge.basis) for edge in trace.edges)

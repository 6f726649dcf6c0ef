"""Notes which columns an opaque edge stands between, so that a trace from any other need not cross it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from provgraph.model.lineage import DATA, Flows, ProcessEdge
from provgraph.model.names import Name
from provgraph.readers.flow.nodes import ASSUMED, OPAQUE, Node

_Steps = tuple[Node | None, ...]


class UnknownFlows:
    def __init__(self) -> None:
        # By the opaque edge's datasets and whether it is data: each flow's own ends, with the steps of each way.
        self._flows: defaultdict[tuple[Name, Name, bool], set[tuple[Name, Name, _Steps]]] = defaultdict(set)
        self._placed: set[tuple[Name, Name, bool, _Steps]] = set()  # a source column, and the dataset it lands in
        self._resolved: set[tuple[Name, bool, _Steps]] = set()  # a target

    def add(self, source: Name, target: Name, kind: str, extent: str, steps: Iterable[Node | None]) -> None:
        is_data, steps = kind == DATA, tuple(steps)
        if extent == OPAQUE:
            self._flows[source.whole(), target.whole(), is_data].add((source, target, steps))
        elif extent == ASSUMED and source.column is not None:
            self._placed.add((source, target.whole(), is_data, steps))
            self._resolved.add((target, is_data, steps))

    def described(self, links: tuple[ProcessEdge, ...], written: Sequence[Name]) -> tuple[ProcessEdge, ...]:
        """Return the links, the opaque ones with their flows. `written` has the dataset of each write."""
        if not self._flows:
            return links
        writes = Counter(written)  # what one branch of a MERGE leaves unplaced may land in another's columns
        return tuple(
            link._replace(flows=self._left(link, writes[link.target] > 1)) if link.opaque else link for link in links
        )

    def _left(self, link: ProcessEdge, branches: bool) -> Flows | None:
        """Return an opaque edge's flows, but for those whose source an assumed edge names."""
        is_data, flows = link.kind == DATA, set()
        for source, target, steps in self._flows[link.source, link.target, is_data]:
            if source.column is not None and target.column is None:
                flows.add((source.column, "", (source, target, is_data, steps) in self._placed))
            elif (target, is_data, steps) not in self._resolved or (is_data and target.column is None):
                flows.add((source.column or "", target.column or "", False))
        return None if branches and any(not target for _, target, _ in flows) else tuple(sorted(flows))

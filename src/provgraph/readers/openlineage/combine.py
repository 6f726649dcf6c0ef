"""Combines several events of a run or a job into one set of inputs, outputs and edges."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from provgraph.model.events import LINEAGE_FACETS, EventShape, FacetEdge, Query, Ref

# Says whether a facet of a dataset, or of the job if that is None, was deleted after a timestamp.
Deleted = Callable[[Ref | None, str, str], bool]


@dataclass(slots=True)
class Output:
    """What the events say about one output."""

    flows: dict[str, tuple[FacetEdge, ...]] = field(default_factory=dict)  # by facet
    change: str = ""
    previous: Ref | None = None

    @property
    def facet(self) -> str | None:
        """The facet that gives the output's lineage.

        An empty `columnLineage` is ignored, but an empty `lineage` counts.
        """
        stated = (key for key in LINEAGE_FACETS if key in self.flows)
        return next((key for key in stated if self.flows[key] or key != "columnLineage"), None)

    @property
    def stated(self) -> tuple[FacetEdge, ...]:
        """The edges in that facet."""
        return self.flows[self.facet] if self.facet else ()


@dataclass(slots=True)
class CombinedEvents:
    """The inputs, outputs and query of several events together."""

    inputs: dict[Ref, None] = field(default_factory=dict)
    outputs: dict[Ref, Output] = field(default_factory=dict)
    explicit: bool = False  # the job has the facet `lineage`, so nothing follows from inputs and outputs alone
    query: Query | None = None

    def datasets(self) -> list[Ref]:
        """Return every dataset that is named, outputs first."""
        sources = (flow.source for output in self.outputs.values() for flow in output.stated)
        previous = (output.previous for output in self.outputs.values() if output.previous)
        return list(dict.fromkeys([*self.outputs, *self.inputs, *sources, *previous]))


def combined(shapes: Iterable[tuple[str, EventShape]], deleted: Deleted | None = None) -> CombinedEvents:
    """Combine shapes, each with its timestamp, oldest first.

    Datasets and lineage entries accumulate. Any other facet replaces the earlier one of its name.
    """
    work = CombinedEvents()
    entries: dict[Ref, dict[FacetEdge, None]] = {}
    for timestamp, shape in shapes:

        def is_live(ref: Ref | None, facet: str, timestamp: str = timestamp) -> bool:
            return not (deleted and deleted(ref, facet, timestamp))

        work.inputs |= dict.fromkeys(dataset.ref for dataset in shape.inputs)
        for written in shape.outputs:
            output = work.outputs.setdefault(written.ref, Output())
            output.flows |= {facet: flows for facet, flows in written.flows.items() if is_live(written.ref, facet)}
            if written.change:
                output.change, output.previous = written.change, written.previous
        if shape.entries is not None and is_live(None, "lineage"):
            work.explicit = True
            for ref, flows in shape.entries.items():
                entries.setdefault(ref, {}).update(dict.fromkeys(flows))
        if shape.query and is_live(None, "sql"):
            work.query = shape.query
    for ref, gathered in entries.items():
        work.outputs.setdefault(ref, Output()).flows["lineage"] = tuple(gathered)
    return work

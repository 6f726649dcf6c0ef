"""What some events say together."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from provgraph.model.events import LINEAGE_FACETS, EventShape, Flow, Query, Ref

Deleted = Callable[[Ref | None, str, str], bool]  # whether a dataset's facet, or the job's, is deleted since a stamp


@dataclass(slots=True)
class Output:
    flows: dict[str, tuple[Flow, ...]] = field(default_factory=dict)  # by facet
    change: str = ""
    previous: Ref | None = None

    @property
    def facet(self) -> str | None:
        """The one that gives its lineage. An empty `columnLineage` says nothing, unlike an empty `lineage`."""
        stated = (key for key in LINEAGE_FACETS if key in self.flows)
        return next((key for key in stated if self.flows[key] or key != "columnLineage"), None)

    @property
    def stated(self) -> tuple[Flow, ...]:
        return self.flows[self.facet] if self.facet else ()


@dataclass(slots=True)
class Work:
    inputs: dict[Ref, None] = field(default_factory=dict)
    outputs: dict[Ref, Output] = field(default_factory=dict)
    explicit: bool = False  # the job has the facet `lineage`, so nothing follows from inputs and outputs alone
    query: Query | None = None

    def datasets(self) -> list[Ref]:
        sources = (flow.source for output in self.outputs.values() for flow in output.stated)
        previous = (output.previous for output in self.outputs.values() if output.previous)
        return list(dict.fromkeys([*self.outputs, *self.inputs, *sources, *previous]))


def combined(shapes: Iterable[tuple[str, EventShape]], deleted: Deleted | None = None) -> Work:
    """From shapes with their stamps, oldest first. Datasets and entries add up, and a facet replaces its like."""
    work = Work()
    entries: dict[Ref, dict[Flow, None]] = {}
    for stamp, shape in shapes:

        def stands(ref: Ref | None, facet: str, stamp: str = stamp) -> bool:
            return not (deleted and deleted(ref, facet, stamp))

        work.inputs |= dict.fromkeys(one.ref for one in shape.inputs)
        for one in shape.outputs:
            output = work.outputs.setdefault(one.ref, Output())
            output.flows |= {facet: flows for facet, flows in one.flows.items() if stands(one.ref, facet)}
            if one.change:
                output.change, output.previous = one.change, one.previous
        if shape.entries is not None and stands(None, "lineage"):
            work.explicit = True
            for ref, flows in shape.entries.items():
                entries.setdefault(ref, {}).update(dict.fromkeys(flows))
        if shape.query and stands(None, "sql"):
            work.query = shape.query
    for ref, gathered in entries.items():
        work.outputs.setdefault(ref, Output()).flows["lineage"] = tuple(gathered)
    return work

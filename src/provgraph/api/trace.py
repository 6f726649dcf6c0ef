"""A trace, and the forms that it can take."""

from typing import TYPE_CHECKING, Any

from provgraph.api.frames import frame
from provgraph.exports import plain
from provgraph.exports.diagrams import as_dot, as_mermaid
from provgraph.exports.tree import as_tree
from provgraph.model.answers import Edge, TraceData
from provgraph.model.errors import require_choice

if TYPE_CHECKING:
    import pandas

FORMATS = ("tree", "json", "csv", "dot", "mermaid")


class Trace(TraceData):
    """What `lineage`, `impact` and `path` return. Printing it gives the tree."""

    __slots__ = ()

    def render(self, format: str = "tree") -> str:
        """The trace as `tree`, `json`, `csv` (its edges), `dot` or `mermaid`."""
        require_choice("format of trace", format, FORMATS)
        if format == "csv":
            names = plain.field_names(Edge)
            return plain.as_csv(names, plain.rows_of(self.edges, names))
        if format == "json":
            return plain.as_json(self)
        return as_tree(self) if format == "tree" else as_dot(self) if format == "dot" else as_mermaid(self)

    def to_dict(self) -> dict[str, Any]:
        return dict(plain.as_plain(self))

    def to_pandas(self) -> "pandas.DataFrame":
        """Its edges, a row each."""
        names = plain.field_names(Edge)
        return frame(names, plain.rows_of(self.edges, names))

    def __str__(self) -> str:
        return self.render()

    def __repr__(self) -> str:
        return f"<Trace {self.direction} of {self.origin}: {len(self.nodes)} nodes, {len(self.edges)} edges>"


def trace_from(data: TraceData) -> Trace:
    return Trace(*(getattr(data, name) for name in TraceData.__slots__))

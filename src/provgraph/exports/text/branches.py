"""Draws a tree as lines of text, and labels the objects and edges in it."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from provgraph.exports.text.plain import counted, printable
from provgraph.model.field_paths import with_field
from provgraph.model.lineage import COLUMN_CONTROL, DATA, ROW_CONTROL, SEMANTIC
from provgraph.model.results import ASSUMED, Edge, Node, TraceData, full_name

MARKS = {DATA: "", SEMANTIC: "", COLUMN_CONTROL: "[column control] ", ROW_CONTROL: "[row control] "}
STOPS = {
    "depth": "cut by depth",
    ASSUMED: "assumed edges left out",
    COLUMN_CONTROL: "only column control",
    ROW_CONTROL: "only row control",
}
_MAX_INDENT = 40  # levels; a longer chain starts again at the margin


@dataclass(slots=True)
class Branch:
    text: str
    dashed: bool = False
    children: list["Branch"] = field(default_factory=list)


class Names:
    """Names a trace's objects, with their namespaces if it has several."""

    def __init__(self, trace: TraceData) -> None:
        self._namespaces = len({node.namespace for node in trace.nodes}) > 1

    def dataset(self, node: Node) -> str:
        """Return a dataset's name. A document that has several versions gets `@N`, which selects that version."""
        plain = node.version is None or (node.version <= 1 and node.state != "superseded")
        namespace = f"{node.namespace}:" if self._namespaces else ""
        return printable(namespace + node.dataset + ("" if plain else f"@{node.version}"))

    def of(self, node: Node, fields: Sequence[str] = ()) -> str:
        """Return an object's full name, with the fields that are reached in it."""
        name = full_name(self.dataset(node), node.column, node.state is not None)
        return printable(with_field(name, braced(fields or node.fields)))


def braced(names: Sequence[str]) -> str:
    """Return one name as it is, and several as `{a, b}`."""
    return "".join(names) if len(names) < 2 else f"{{{', '.join(names)}}}"


def column_of(node: Node) -> str:
    return printable(with_field(node.column or "", braced(node.fields)))


def kind_marks(edges: Sequence[Edge]) -> str:
    """Return the prefix that names the kinds of the edges, which is empty for data alone."""
    present = {edge.kind for edge in edges}
    kinds = [kind for kind in MARKS if kind in present]
    return MARKS[kinds[0]] if len(kinds) == 1 else f"[{' + '.join(kinds).replace('-', ' ')}] "


def flagged(flags: Sequence[str]) -> str:
    return f"  <{', '.join(flags)}>" if flags else ""


def main_edge(edges: Sequence[Edge]) -> Edge:
    """Return the edge to show of several between two objects: data before control, and certain before assumed."""
    return edges[0] if len(edges) == 1 else min(edges, key=lambda edge: (edge.kind != DATA, edge.assumed))


def location_note(edges: Sequence[Edge]) -> str:
    """Return the main edge's location in parentheses, with a count of the other jobs."""
    jobs = len({edge.job for edge in edges})
    others = f" and {counted(jobs - 1, 'other job')}" if jobs > 1 else ""
    return f"({printable(where(main_edge(edges)))}{others})"


def where(edge: Edge) -> str:
    """Return an edge's file and line, or its job and step, followed by any caveats."""
    if edge.file is None:
        location = f"{edge.job}, {edge.step}" if edge.step else edge.job
    else:
        location = edge.file.rpartition("/")[2] + (f":{edge.line}" if edge.line else "")
    remarks = (
        edge.space and f"space {edge.space}",
        edge.basis == "manual" and edge.kind != SEMANTIC and "manual",
        edge.assumed and ASSUMED,
        edge.model_derived and "model-derived",
        edge.run_state and f"run {edge.run_state}",
    )
    return ", ".join([location, *(remark for remark in remarks if remark)])


def lines_of(root: Branch) -> Iterator[str]:
    """Yield the lines of a tree."""
    roots = deque([root])
    while roots:
        top = roots.popleft()
        if top is not root:
            yield ""
        pending = [(top, "", "", 0)]
        while pending:
            branch, lead, indent, level = pending.pop()
            if level == _MAX_INDENT and branch.children:
                yield f"{lead}{branch.text}  (continued below)"
                roots.append(branch)
                continue
            yield lead + branch.text
            for position, child in enumerate(reversed(branch.children)):
                corner, below = ("├", "│   ") if position else ("└", "    ")
                pending.append((child, f"{indent}{corner}{'╌╌' if child.dashed else '──'} ", indent + below, level + 1))

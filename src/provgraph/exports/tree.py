"""A trace as a tree. Each object is opened once, where it is nearest to the origin."""

import re
import shlex
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from provgraph.exports.plain import counted, printable, shortened
from provgraph.model.answers import Edge, Node, TraceData
from provgraph.model.revisions import COLUMN_CONTROL, DATA, ROW_CONTROL

_MARKS = {DATA: "", COLUMN_CONTROL: "[column control] ", ROW_CONTROL: "[row control] "}
_STOPS = {"depth": "cut by depth", COLUMN_CONTROL: "only column control", ROW_CONTROL: "only row control"}
_ONLY_NAMES = re.compile(r'(?:\w++|"[^"]*+"|`[^`]*+`|\[[^\]]*+\]|\.|\*|; )*+')  # passing on tells the reader nothing
_EXPRESSION_WIDTH = 48
_LISTED = 6  # names in one line of things shown elsewhere
_MAX_INDENT = 40  # levels; a longer chain starts again at the margin


@dataclass(slots=True)
class _Branch:
    text: str
    dashed: bool = False
    children: list["_Branch"] = field(default_factory=list)


def as_tree(trace: TraceData, command: str = "provgraph") -> str:
    """`command` is how the user calls provgraph, for the line that says how to go on."""
    lines = list(_lines(_Layout(trace).root))
    return "\n".join([*lines, "", *_summary(trace), *_references(trace), *_advice(trace, command)]) + "\n"


class _Layout:
    def __init__(self, trace: TraceData) -> None:
        self.upstream = trace.direction == "upstream"
        self.nodes = {node.id: node for node in trace.nodes}
        self.stops = {stop.id: stop.reason for stop in trace.stops}
        self.namespaces = len({node.namespace for node in trace.nodes}) > 1
        self.onward: defaultdict[str, dict[str, list[Edge]]] = defaultdict(dict)
        for edge in trace.edges:
            near, far = (edge.target_id, edge.source_id) if self.upstream else (edge.source_id, edge.target_id)
            self.onward[near].setdefault(far, []).append(edge)
        for start, end in trace._hops:
            self.onward[start].setdefault(end, [])
        origin = trace.nodes[0]
        self.parents = self._parents(origin.id)
        self.root = _Branch(self._name(origin) + self._flags(origin))
        pending = [(origin.id, self.root)]
        while pending:
            pending += self._open(*pending.pop())

    def _parents(self, origin: str) -> dict[str, str]:
        """Data places an object if it can, so that the data flow reads the same in every mode."""
        parents = {origin: ""}
        for data_only in (True, False):
            queue = deque(parents)
            while queue:
                near = queue.popleft()
                for far, edges in self.onward[near].items():
                    is_data = any(edge.kind == DATA for edge in edges) or (not edges and self.nodes[far].via == "data")
                    if far not in parents and (is_data or not data_only):
                        parents[far] = near
                        queue.append(far) if edges else queue.appendleft(far)
        return parents

    def _open(self, near: str, branch: _Branch) -> Iterator[tuple[str, _Branch]]:
        elsewhere: defaultdict[str, list[Node]] = defaultdict(list)
        ends: list[Node] = []
        order = sorted(
            self.onward[near].items(), key=lambda item: list(_MARKS).index(item[1][0].kind) if item[1] else 3
        )
        for far, edges in sorted(order, key=lambda item: not any(edge.kind == DATA for edge in item[1])):
            node = self.nodes[far]
            if self.parents[far] != near:
                if edges:
                    elsewhere[self._marks(edges)].append(node)
            elif not edges and node.column is not None and not self.onward[far] and far not in self.stops:
                ends.append(node)
            else:
                dashed = all(edge.kind != DATA for edge in edges) and (bool(edges) or node.via == "control")
                child = _Branch(self._described(node, edges), dashed)
                branch.children.append(child)
                yield far, child
        if ends:
            names = ", ".join(printable(node.column or "") for node in ends)
            branch.children.append(_Branch(f"{counted(len(ends), 'column')} with no further edges: {names}"))
        for marks, nodes in elsewhere.items():
            text = f"{marks}{self._listed(nodes)}  (shown elsewhere)"
            branch.children.append(_Branch(text, bool(marks) and "data" not in marks))

    def _marks(self, edges: list[Edge]) -> str:
        kinds = [kind for kind in _MARKS if any(edge.kind == kind for edge in edges)]
        return _MARKS[kinds[0]] if len(kinds) == 1 else f"[{' + '.join(kinds).replace('-', ' ')}] "

    def _name(self, node: Node) -> str:
        return printable(f"{node.name} ({node.namespace})" if self.namespaces else node.name)

    def _flags(self, node: Node) -> str:
        flags = ["dataset level"] if node.dataset_level else []
        if node.id in self.stops:
            flags.append(_STOPS[self.stops[node.id]])
        return f"  <{', '.join(flags)}>" if flags else ""

    def _described(self, node: Node, edges: list[Edge]) -> str:
        if not edges:
            lead = "" if node.column is not None else "the dataset " if node.via == "data" else "the rows of "
            return lead + self._name(node) + self._flags(node)
        edge = next((edge for edge in edges if edge.kind == DATA), edges[0])
        parts = [self._marks(edges) + self._name(node) + self._flags(node)]
        if edge.expression and not (edge.kind == DATA and _ONLY_NAMES.fullmatch(edge.expression)):
            parts.append(shortened(edge.expression, _EXPRESSION_WIDTH))
        jobs = len({edge.job for edge in edges})
        where = printable((edge.file or edge.job).rpartition("/")[2]) + (f":{edge.line}" if edge.line else "")
        others = f" and {counted(jobs - 1, 'other job')}" if jobs > 1 else ""
        parts.append(f"({where}{others})")
        return "  ".join(parts)

    def _listed(self, nodes: list[Node]) -> str:
        columns: defaultdict[str, list[str]] = defaultdict(list)
        for node in nodes[:_LISTED]:
            columns[node.dataset if node.column is not None else ""].append(node.column or node.dataset)
        names = [
            ", ".join(some)
            if not dataset
            else f"{dataset}.{some[0]}"
            if len(some) == 1
            else f"{dataset}.{{{', '.join(some)}}}"
            for dataset, some in columns.items()
        ]
        return printable(", ".join(names)) + (f" and {len(nodes) - _LISTED} more" if len(nodes) > _LISTED else "")


def _lines(root: _Branch) -> Iterator[str]:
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


def _summary(trace: TraceData) -> Iterator[str]:
    others = trace.nodes[1:]
    control = sum(edge.kind != DATA for edge in trace.edges)
    if not trace.edges:
        yield f"No {'data ' if trace.control == 'none' else ''}edges lead {trace.direction}."
        return
    columns = counted(sum(node.column is not None for node in others), "column")
    datasets = counted(len({(node.namespace, node.dataset) for node in others}), "dataset")
    edges = counted(len(trace.edges) - control, "data edge") + (
        f" and {counted(control, 'control edge')}" if control else ""
    )
    yield f"{trace.direction.title()}: {columns} in {datasets}, over {edges}."
    if any(node.dataset_level for node in others):
        yield "<dataset level> lies beyond a job whose columns are not known, so it may or may not be involved."


def _references(trace: TraceData) -> Iterator[str]:
    lines: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for reference in trace.references:
        lines[f"{reference.dataset}.{reference.column}", reference.file].append(reference.line)
    if lines:
        yield ""
        yield "Named and then discarded. These statements have no edge from the column, but break without it:"
        for (name, file), numbers in lines.items():
            yield printable(f"  {name}  ({file}:{', '.join(map(str, numbers))})")


def _advice(trace: TraceData, command: str) -> Iterator[str]:
    if trace.truncated:
        yield "The trace is cut by its depth. Raise --depth, or leave it out, to see the rest."
    names = {node.id: node.name for node in trace.nodes}
    stops = [stop for stop in trace.stops if stop.reason != "depth"]
    if stops:
        upstream = trace.direction == "upstream"
        which = printable(names[stops[0].id]) + (f" and {counted(len(stops) - 1, 'other column')}" if stops[1:] else "")
        yield f"The trace ends at {which}, with only control {'inputs' if upstream else 'outputs'}. To go on:"
        column_only = trace.control_kind != "row" and all(stop.reason == COLUMN_CONTROL for stop in stops)
        origin = trace.nodes[0]
        words = ["lineage" if upstream else "impact", trace.origin if trace.origin.isprintable() else origin.id]
        words += ["--namespace", origin.namespace] if origin.namespace != "default" else []
        words += ["--control", "complete", *(["--control-kind", "column"] if column_only else [])]
        yield printable(f"  {command} {shlex.join(words)}")

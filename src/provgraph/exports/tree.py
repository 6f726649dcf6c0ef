"""A trace as a tree. Each object is opened once, where it is nearest to the origin."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from provgraph.exports.plain import counted, printable, shortened
from provgraph.exports.trace_notes import notes
from provgraph.model.answers import Edge, Node, TraceData, full_name
from provgraph.model.revisions import COLUMN_CONTROL, DATA, ROW_CONTROL, SEMANTIC

_MARKS = {DATA: "", SEMANTIC: "", COLUMN_CONTROL: "[column control] ", ROW_CONTROL: "[row control] "}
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
    return "\n".join([*lines, "", *notes(trace, command)]) + "\n"


class _Layout:
    def __init__(self, trace: TraceData) -> None:
        self.upstream = trace.direction == "upstream"
        self.flow = trace.flow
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
                    is_data = (
                        any(edge.kind == self.flow for edge in edges) if edges else self.nodes[far].via == self.flow
                    )
                    if far not in parents and (is_data or not data_only):
                        parents[far] = near
                        queue.append(far) if edges else queue.appendleft(far)
        return parents

    def _open(self, near: str, branch: _Branch) -> Iterator[tuple[str, _Branch]]:
        elsewhere: defaultdict[str, list[Node]] = defaultdict(list)
        ends: list[Node] = []
        for far, edges in sorted(self.onward[near].items(), key=lambda item: _rank(item[1])):
            node = self.nodes[far]
            if self.parents[far] != near:
                if edges:
                    elsewhere[self._marks(edges)].append(node)
            elif not edges and node.column is not None and not self.onward[far] and far not in self.stops:
                ends.append(node)
            else:
                dashed = all(edge.kind != self.flow for edge in edges) and (bool(edges) or node.via == "control")
                child = _Branch(self._described(node, edges), dashed)
                branch.children.append(child)
                yield far, child
        if ends:
            names = ", ".join(printable(node.column or "") for node in ends)
            branch.children.append(_Branch(f"{counted(len(ends), ends[0].type)} with no further edges: {names}"))
        for marks, nodes in elsewhere.items():
            text = f"{marks}{self._listed(nodes)}  (shown elsewhere)"
            branch.children.append(_Branch(text, bool(marks) and "data" not in marks))

    def _marks(self, edges: list[Edge]) -> str:
        kinds = [kind for kind in _MARKS if any(edge.kind == kind for edge in edges)]
        return _MARKS[kinds[0]] if len(kinds) == 1 else f"[{' + '.join(kinds).replace('-', ' ')}] "

    def _name(self, node: Node) -> str:
        return printable(full_name(self._owner(node), node.column, node.state is not None))

    def _owner(self, node: Node) -> str:
        """A version is shown where there are others, in the form that selects it."""
        plain = node.version is None or (node.version <= 1 and node.state != "superseded")
        return (f"{node.namespace}:" if self.namespaces else "") + node.dataset + ("" if plain else f"@{node.version}")

    def _flags(self, node: Node) -> str:
        flags = [f"{'dataset' if node.state is None else 'document'} level"] if node.dataset_level else []
        flags += [node.state] if node.state in ("superseded", "deleted", "archived", "unrecorded") else []
        if node.id in self.stops:
            flags.append(_STOPS[self.stops[node.id]])
        return f"  <{', '.join(flags)}>" if flags else ""

    def _described(self, node: Node, edges: list[Edge]) -> str:
        if not edges:
            noun = (
                "the rows of " if node.via == "control" else "the dataset " if node.state is None else "the document "
            )
            return ("" if node.column is not None else noun) + self._name(node) + self._flags(node)
        edge = next((edge for edge in edges if edge.kind == DATA), edges[0])
        parts = [self._marks(edges) + self._name(node) + self._flags(node)]
        if edge.expression and not (edge.kind == DATA and _ONLY_NAMES.fullmatch(edge.expression)):
            parts.append(_excerpt(edge.expression, edge.source_column))
        jobs = len({edge.job for edge in edges})
        others = f" and {counted(jobs - 1, 'other job')}" if jobs > 1 else ""
        return "  ".join([*parts, f"({printable(where(edge))}{others})"])

    def _listed(self, nodes: list[Node]) -> str:
        columns: defaultdict[str, list[str]] = defaultdict(list)
        for node in nodes[:_LISTED]:
            columns[self._owner(node)].append(node.column or "")
        names = [owner for owner, some in columns.items() if "" in some]
        for owner, some in columns.items():
            if some := [column for column in some if column]:
                names.append(f"{owner}.{some[0]}" if len(some) == 1 else f"{owner}.{{{', '.join(some)}}}")
        return printable(", ".join(names)) + (f" and {len(nodes) - _LISTED} more" if len(nodes) > _LISTED else "")


def where(edge: Edge) -> str:
    if edge.file is None:
        place = f"{edge.job}, {edge.step}" if edge.step else edge.job
    else:
        place = edge.file.rpartition("/")[2] + (f":{edge.line}" if edge.line else "")
    remarks = (
        edge.space and f"space {edge.space}",
        edge.basis == "manual" and edge.kind != SEMANTIC and "manual",
        edge.model_derived and "model-derived",
        edge.run_state and f"run {edge.run_state}",
    )
    return ", ".join([place, *(remark for remark in remarks if remark)])


def _rank(edges: list[Edge]) -> int:
    """Data first, then control, then what is reached without an edge."""
    return min((list(_MARKS).index(edge.kind) for edge in edges), default=len(_MARKS))


def _excerpt(expression: str, column: str | None) -> str:
    """Of a long expression, the part that names the source."""
    place = expression.lower().find((column or "").lower())
    if place + len(column or "") < _EXPRESSION_WIDTH:
        return shortened(expression, _EXPRESSION_WIDTH)
    start = expression.rfind(" ", 0, max(place - 6, 0)) + 1
    return "…" + shortened(expression[max(start, place - 20) :], _EXPRESSION_WIDTH - 1)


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

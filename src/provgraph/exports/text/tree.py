"""A trace as a tree. Each object is opened once, where it is nearest to the origin.

Exact paths come first. What is reached only at dataset level follows them, as a line for each dataset.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator

from provgraph.exports.text.branches import (
    MARKS,
    STOPS,
    Branch,
    Names,
    braced,
    column_of,
    flagged,
    foremost,
    lines_of,
    marks,
    place,
)
from provgraph.exports.text.plain import counted, printable, shortened
from provgraph.exports.text.trace_notes import notes
from provgraph.model.field_paths import outermost
from provgraph.model.lineage import DATA
from provgraph.model.results import Edge, Node, TraceData, edge_name
from provgraph.records.terms import dataset_iri

_ONLY_NAMES = re.compile(r'(?:\w++|"[^"]*+"|`[^`]*+`|\[[^\]]*+\]|\.|\*|; )*+')  # passing on tells the reader nothing
_RANKS = {kind: rank for rank, kind in enumerate(MARKS)}
_EXPRESSION_WIDTH = 48
_LISTED = 6  # names in one line of things shown elsewhere

_Onward = defaultdict[str, dict[str, list[Edge]]]  # by the nearer end, then by the other; a hop has no edges


def as_tree(trace: TraceData, command: str = "provgraph") -> str:
    """`command` is how the user calls provgraph, for the line that says how to go on."""
    exact = _Layout(trace)
    beyond = _datasets_beyond(trace, exact) if len(exact.parents) < len(trace.nodes) else {}
    if own := beyond.pop(dataset_iri(trace.nodes[0].id), None):
        exact.root.children += own.children
    lines = list(lines_of(exact.root))
    lines += ["", "At dataset level:"] * bool(beyond)
    lines += (line for root in beyond.values() for line in lines_of(root))
    return "\n".join([*lines, "", *notes(trace, command)]) + "\n"


def _ends(trace: TraceData, edge: Edge) -> tuple[str, str]:
    """Return the end that is nearer to the origin, and the other."""
    return (edge.target_id, edge.source_id) if trace.direction == "upstream" else (edge.source_id, edge.target_id)


class _Layout:
    """The tree of what is reached exactly. That of a document holds all, as its properties are few."""

    def __init__(self, trace: TraceData) -> None:
        self.upstream = trace.direction == "upstream"
        self.flow = trace.flow
        self.nodes = {node.id: node for node in trace.nodes}
        self.stops = {stop.id: stop.reason for stop in trace.stops}
        self.names = Names(trace)
        self.onward: _Onward = defaultdict(dict)
        self.continuing: set[str] = set()  # the columns from which an opaque edge leads on
        for edge in trace.edges:
            near, far = _ends(trace, edge)
            self.onward[near].setdefault(far, []).append(edge)
        for start, end in trace._hops:
            self.onward[start].setdefault(end, [])
        origin = trace.nodes[0]
        if origin.state is None and any(node.dataset_level for node in trace.nodes):
            self._keep_exact(trace)
        self.parents = self._parents(origin.id)
        self.root = Branch(self.names.of(origin) + self._flags(origin))
        pending = [(origin.id, self.root)]
        while pending:
            pending += self._open(*pending.pop())

    def _keep_exact(self, trace: TraceData) -> None:
        origin, whole = trace.nodes[0].id, self.onward
        covered = {name: set(columns) for name, columns in trace._covered.items()}
        crossing = defaultdict(list)  # by dataset, what each of its opaque edges covers
        for edge in (edge for edge in trace.edges if edge.opaque):
            crossing[_ends(trace, edge)[0]].append(
                covered.get(edge_name(edge.source_id, edge.target_id, edge.kind), ())
            )
        self.onward = defaultdict(dict)
        for near, others in whole.items():
            for far, edges in others.items():
                node, exact = self.nodes[far], [edge for edge in edges if not edge.opaque]
                # Only the origin, and rows that are controlled, stand for their columns exactly.
                spreads = near == origin or node.column is None or node.via != self.flow
                if not node.dataset_level and (exact or (not edges and spreads)):
                    self.onward[near][far] = exact
        for column, dataset in (hop for hop in trace._hops if self.nodes[hop[1]].column is None):
            if dataset != dataset_iri(origin) and any(column not in columns for columns in crossing[dataset]):
                self.continuing.add(column)
            if not any(self.onward[dataset].values()) or not self.upstream:
                self.onward[column].pop(dataset, None)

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

    def _open(self, near: str, branch: Branch) -> Iterator[tuple[str, Branch]]:
        elsewhere: defaultdict[tuple[str, bool], list[Node]] = defaultdict(list)
        ends: list[Node] = []
        for far, edges in sorted(self.onward[near].items(), key=lambda item: self._order(*item)):
            node = self.nodes[far]
            if self.parents[far] != near:
                if edges:
                    elsewhere[marks(edges), foremost(edges).assumed].append(node)
            elif not edges and node.column is not None and not self.onward[far] and not self._flags(node, False):
                ends.append(node)
            else:
                dashed = all(edge.kind != self.flow for edge in edges) and (bool(edges) or node.via == "control")
                child = Branch(self._described(node, edges), dashed)
                branch.children.append(child)
                yield far, child
        if ends:
            names = ", ".join(map(column_of, ends))
            branch.children.append(Branch(f"{counted(len(ends), ends[0].type)} with no further edges: {names}"))
        for (kinds, assumed), nodes in elsewhere.items():
            text = f"{kinds}{self.listed(nodes)}  ({'assumed, ' * assumed}shown elsewhere)"
            branch.children.append(Branch(text, bool(kinds) and "data" not in kinds))

    def _order(self, far: str, edges: list[Edge]) -> tuple[int, bool]:
        """Columns come before whole datasets, and certain edges before assumed ones."""
        node = self.nodes[far]
        is_member = not edges and node.column is not None and node.state is None
        return -1 if is_member else _rank(edges), bool(edges) and foremost(edges).assumed

    def _flags(self, node: Node, of_state: bool = True) -> str:
        flags = ["document level"] * (of_state and node.dataset_level)
        flags += [node.state] if of_state and node.state in ("superseded", "deleted", "archived", "unrecorded") else []
        flags += [STOPS[self.stops[node.id]]] if node.id in self.stops else []
        return flagged(flags + ["goes on at dataset level"] * (node.id in self.continuing))

    def _described(self, node: Node, edges: list[Edge]) -> str:
        if not edges:
            noun = (
                "the rows of " if node.via == "control" else "the dataset " if node.state is None else "the document "
            )
            return ("" if node.column is not None else noun) + self.names.of(node) + self._flags(node)
        edge = foremost(edges)
        far, near = _fields(edges)[:: 1 if self.upstream else -1]
        lead = printable(f"[.{braced(near)}] ") if near else ""
        parts = [marks(edges) + lead + self.names.of(node, node.fields or far) + self._flags(node)]
        if edge.expression and not (edge.kind == DATA and _ONLY_NAMES.fullmatch(edge.expression)):
            parts.append(_excerpt(edge.expression, edge.source_column))
        return "  ".join([*parts, place(edges)])

    def listed(self, nodes: list[Node]) -> str:
        columns: defaultdict[str, list[str]] = defaultdict(list)
        for node in nodes[:_LISTED]:
            columns[self.names.dataset(node)].append(column_of(node))
        names = [owner for owner, some in columns.items() if "" in some]
        for owner, some in columns.items():
            if some := [column for column in some if column]:
                names.append(f"{owner}.{braced(some)}")
        return ", ".join(names) + (f" and {len(nodes) - _LISTED} more" if len(nodes) > _LISTED else "")


def _datasets_beyond(trace: TraceData, exact: _Layout) -> dict[str, Branch]:
    """Return trees of the datasets that the exact tree leaves out, by the dataset in it that each starts from."""
    shown: dict[str, Node] = {}
    folded = defaultdict(list)
    for node in trace.nodes:
        if node.id in exact.parents:
            shown.setdefault(dataset_iri(node.id), node)
        elif node.dataset_level or node.column is not None:  # and so no dataset that only leads on for a column
            folded[dataset_iri(node.id)].append(node)
    onward: _Onward = defaultdict(dict)
    for edge in trace.edges if folded else ():
        near, far = _ends(trace, edge)
        if edge.opaque or near not in exact.parents or far not in exact.parents:
            onward[dataset_iri(near)].setdefault(dataset_iri(far), []).append(edge)
    roots = {iri: Branch(exact.names.dataset(node)) for iri, node in shown.items() if iri in onward}
    queue = deque(roots.items())
    while queue:
        near, branch = queue.popleft()
        seen = []
        for far, edges in sorted(onward.pop(near, {}).items(), key=lambda item: _rank(item[1])):
            if far in folded:
                dashed = all(edge.kind != DATA for edge in edges)
                branch.children.append(Branch(_folded(folded.pop(far), edges, exact), dashed))
                queue.append((far, branch.children[-1]))
            elif near in roots and far != near and any(edge.opaque for edge in edges):
                seen.append(exact.nodes[far])
        if seen:
            branch.children.append(Branch(f"{exact.listed(seen)}  (shown elsewhere)"))
    return {iri: root for iri, root in roots.items() if root.children}


def _folded(nodes: list[Node], edges: list[Edge], exact: _Layout) -> str:
    reasons = {exact.stops.get(node.id) for node in nodes}
    flags = ["dataset level", *(STOPS[reason] for reason in ("depth", "assumed") if reason in reasons)]
    columns = [column_of(node) for node in nodes if node.column is not None]
    listed = ", ".join(columns) if len(columns) <= _LISTED // 2 else counted(len(columns), "column")
    kinds = "" if any(edge.kind == DATA for edge in edges) else marks(edges)
    return "  ".join(filter(None, (kinds + exact.names.dataset(nodes[0]) + flagged(flags), listed, place(edges))))


def _fields(edges: list[Edge]) -> tuple[tuple[str, ...], ...]:
    """Return the paths that some edges between two columns read, and those that they write."""
    if not (edges[0].source_field or edges[0].target_field) and len(edges) == 1:
        return (), ()
    return outermost(one.source_field or "" for one in edges), outermost(one.target_field or "" for one in edges)


def _rank(edges: list[Edge]) -> int:
    """Data first, then control, then what is reached without an edge."""
    return min([_RANKS[edge.kind] for edge in edges]) if edges else len(_RANKS)


def _excerpt(expression: str, column: str | None) -> str:
    """Of a long expression, the part that names the source."""
    place = expression.lower().find((column or "").lower())
    if place + len(column or "") < _EXPRESSION_WIDTH:
        return shortened(expression, _EXPRESSION_WIDTH)
    start = expression.rfind(" ", 0, max(place - 6, 0)) + 1
    return "…" + shortened(expression[max(start, place - 20) :], _EXPRESSION_WIDTH - 1)

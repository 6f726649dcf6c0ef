"""Writes a trace as a tree. Each object is expanded once, where it is nearest to the origin.

Exact paths come first. Objects that are reached only at dataset level follow, with a line for each dataset.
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
    kind_marks,
    lines_of,
    location_note,
    main_edge,
)
from provgraph.exports.text.notes import notes
from provgraph.exports.text.plain import counted, printable, shortened
from provgraph.model.field_paths import outermost
from provgraph.model.lineage import DATA
from provgraph.model.results import Edge, Node, TraceData, edge_name
from provgraph.records.terms import dataset_iri

# An expression that only passes columns on tells the reader nothing.
_ONLY_NAMES = re.compile(r'(?:\w++|"[^"]*+"|`[^`]*+`|\[[^\]]*+\]|\.|\*|; )*+')
_RANKS = {kind: rank for rank, kind in enumerate(MARKS)}
_EXPRESSION_WIDTH = 48
_MAX_LISTED = 6  # names in a line of objects that are shown elsewhere

_Onward = defaultdict[str, dict[str, list[Edge]]]  # by the nearer end, then by the other; a hop has no edges


def as_tree(trace: TraceData, command: str = "provgraph") -> str:
    """Return the tree and its notes. `command` is how the user runs provgraph, for use in a suggested command."""
    exact = _ExactTree(trace)
    beyond = _datasets_beyond(trace, exact) if len(exact.parents) < len(trace.nodes) else {}
    if from_origin := beyond.pop(dataset_iri(trace.nodes[0].id), None):
        exact.root.children += from_origin.children
    lines = list(lines_of(exact.root))
    lines += ["", "At dataset level:"] * bool(beyond)
    lines += (line for root in beyond.values() for line in lines_of(root))
    return "\n".join([*lines, "", *notes(trace, command)]) + "\n"


def _ends(trace: TraceData, edge: Edge) -> tuple[str, str]:
    """Return the end that is nearer to the origin, and the other."""
    return (edge.target_id, edge.source_id) if trace.direction == "upstream" else (edge.source_id, edge.target_id)


class _ExactTree:
    """The tree of the objects that are reached exactly. A document's tree holds all, as its properties are few."""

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
        """Drop the edges and hops that only hold at dataset level, and note the columns where the trace continues."""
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
                # Only the origin, and a dataset under row control, reach their columns exactly.
                spreads = near == origin or node.column is None or node.via != self.flow
                if not node.dataset_level and (exact or (not edges and spreads)):
                    self.onward[near][far] = exact
        for column, dataset in (hop for hop in trace._hops if self.nodes[hop[1]].column is None):
            if dataset != dataset_iri(origin) and any(column not in columns for columns in crossing[dataset]):
                self.continuing.add(column)
            if not any(self.onward[dataset].values()) or not self.upstream:
                self.onward[column].pop(dataset, None)

    def _parents(self, origin: str) -> dict[str, str]:
        """Return each object's parent. Data edges are preferred, so that data flow reads the same in every mode."""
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
        """Add an object's children to its branch, and yield those that are still to be expanded."""
        elsewhere: defaultdict[tuple[str, bool], list[Node]] = defaultdict(list)
        ends: list[Node] = []
        for far, edges in sorted(self.onward[near].items(), key=lambda item: self._order(*item)):
            node = self.nodes[far]
            if self.parents[far] != near:
                if edges:
                    elsewhere[kind_marks(edges), main_edge(edges).assumed].append(node)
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
        """Return a child's sort key: columns before whole datasets, and certain edges before assumed ones."""
        node = self.nodes[far]
        is_member = not edges and node.column is not None and node.state is None
        return -1 if is_member else _rank(edges), bool(edges) and main_edge(edges).assumed

    def _flags(self, node: Node, of_state: bool = True) -> str:
        flags = ["document level"] * (of_state and node.dataset_level)
        flags += [node.state] if of_state and node.state in ("superseded", "deleted", "archived", "unrecorded") else []
        flags += [STOPS[self.stops[node.id]]] if node.id in self.stops else []
        return flagged(flags + ["continues at dataset level"] * (node.id in self.continuing))

    def _described(self, node: Node, edges: list[Edge]) -> str:
        if not edges:
            noun = (
                "the rows of " if node.via == "control" else "the dataset " if node.state is None else "the document "
            )
            return ("" if node.column is not None else noun) + self.names.of(node) + self._flags(node)
        edge = main_edge(edges)
        far, near = _fields(edges)[:: 1 if self.upstream else -1]
        lead = printable(f"[.{braced(near)}] ") if near else ""
        parts = [kind_marks(edges) + lead + self.names.of(node, node.fields or far) + self._flags(node)]
        if edge.expression and not (edge.kind == DATA and _ONLY_NAMES.fullmatch(edge.expression)):
            parts.append(_shorten_expression(edge.expression, edge.source_column))
        return "  ".join([*parts, location_note(edges)])

    def listed(self, nodes: list[Node]) -> str:
        """Return the names of the first few nodes on one line, grouped by dataset."""
        columns: defaultdict[str, list[str]] = defaultdict(list)
        for node in nodes[:_MAX_LISTED]:
            columns[self.names.dataset(node)].append(column_of(node))
        names = [owner for owner, labels in columns.items() if "" in labels]
        for owner, labels in columns.items():
            if labels := [column for column in labels if column]:
                names.append(f"{owner}.{braced(labels)}")
        return ", ".join(names) + (f" and {len(nodes) - _MAX_LISTED} more" if len(nodes) > _MAX_LISTED else "")


def _datasets_beyond(trace: TraceData, exact: _ExactTree) -> dict[str, Branch]:
    """Return trees of the datasets that the exact tree leaves out, by the dataset in it that each starts from."""
    shown: dict[str, Node] = {}
    folded = defaultdict(list)
    for node in trace.nodes:
        if node.id in exact.parents:
            shown.setdefault(dataset_iri(node.id), node)
        elif node.dataset_level or node.column is not None:  # not a dataset that is only passed through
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
                branch.children.append(Branch(_dataset_line(folded.pop(far), edges, exact), dashed))
                queue.append((far, branch.children[-1]))
            elif near in roots and far != near and any(edge.opaque for edge in edges):
                seen.append(exact.nodes[far])
        if seen:
            branch.children.append(Branch(f"{exact.listed(seen)}  (shown elsewhere)"))
    return {iri: root for iri, root in roots.items() if root.children}


def _dataset_line(nodes: list[Node], edges: list[Edge], exact: _ExactTree) -> str:
    reasons = {exact.stops.get(node.id) for node in nodes}
    flags = ["dataset level", *(STOPS[reason] for reason in ("depth", "assumed") if reason in reasons)]
    columns = [column_of(node) for node in nodes if node.column is not None]
    listed = ", ".join(columns) if len(columns) <= _MAX_LISTED // 2 else counted(len(columns), "column")
    kinds = "" if any(edge.kind == DATA for edge in edges) else kind_marks(edges)
    return "  ".join(
        filter(None, (kinds + exact.names.dataset(nodes[0]) + flagged(flags), listed, location_note(edges)))
    )


def _fields(edges: list[Edge]) -> tuple[tuple[str, ...], ...]:
    """Return the paths that some edges between two columns read, and those that they write."""
    if not (edges[0].source_field or edges[0].target_field) and len(edges) == 1:
        return (), ()
    return outermost(edge.source_field or "" for edge in edges), outermost(edge.target_field or "" for edge in edges)


def _rank(edges: list[Edge]) -> int:
    """Return a sort key: data first, then control, then what is reached without an edge."""
    return min([_RANKS[edge.kind] for edge in edges]) if edges else len(_RANKS)


def _shorten_expression(expression: str, column: str | None) -> str:
    """Return an expression, or if it is long, the part that names the source column."""
    position = expression.lower().find((column or "").lower())
    if position + len(column or "") < _EXPRESSION_WIDTH:
        return shortened(expression, _EXPRESSION_WIDTH)
    start = expression.rfind(" ", 0, max(position - 6, 0)) + 1
    return "…" + shortened(expression[max(start, position - 20) :], _EXPRESSION_WIDTH - 1)

"""Collapses a flow graph into edges between stored objects, and the steps that explain them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from provgraph.model.lineage import (
    COLUMN_CONTROL,
    COPY,
    DATA,
    MASKED,
    ROW_CONTROL,
    UNMASKED,
    Flows,
    ProcessEdge,
    ProcessStep,
    either_effect,
)
from provgraph.model.names import Name, typeable
from provgraph.readers.flow.nodes import ASSUMED, EXACT, EXPRESSION, JOINED, OPAQUE, PRESENT, Field, Node, Origin

MAX_STEPS_PER_EDGE = 10
# A recursive query can nest without end, and a chain of queries can double its paths. Past these, paths are cut short.
_MAX_NESTING = 20
_MAX_VISITS = 5_000
_FIELD_NAME = re.compile(r"[\w.$#]+")
# Twice as quick as the classes themselves. Each takes all the fields.
_new_edge, _new_step = partial(tuple.__new__, ProcessEdge), partial(tuple.__new__, ProcessStep)

Describe = Callable[[Origin], tuple[str, int]]  # gives the text and the line that a step shows
_Dataset = tuple[str, tuple[str, ...]]
_Fields = tuple[Node, ...]  # the nodes that each take a field of a value, from the source on
_Leaf = tuple[Name, str, str]  # a source, its extent, and the path that is read inside it
_Edge = tuple[Name, Name, str, str, str, str]  # source, target, kind, extent, source field and target field
_Steps = tuple[Node | None, ...]


class DatasetWrite(NamedTuple):
    """What a statement or a mapping puts into a stored dataset."""

    dataset: Name
    fields: Sequence[tuple[Name, Node]]
    rows: Node
    unplaced: Sequence[Node] = ()  # values whose target column is not known

    def roots(self) -> list[tuple[Name, Node]]:
        """Return each node that is written, with the column or the dataset that it is written to."""
        return [*self.fields, *((self.dataset, node) for node in (*self.unplaced, self.rows))]


class Collapsed(NamedTuple):
    steps: tuple[ProcessStep, ...]
    edges: tuple[ProcessEdge, ...]

    def ends(self) -> set[Name]:
        """Return every source and target of an edge."""
        return {name for edge in self.edges for name in (edge.source, edge.target)}


def collapse(writes: Sequence[DatasetWrite], describe: Describe | None = None, flow_order: bool = False) -> Collapsed:
    """Return the edges from the graph's sources to what is written, and the steps that they pass.

    The graph may have cycles. `describe` and `flow_order` are as for `list_steps`.
    """
    finder = _EdgeFinder()
    for write in writes:
        finder.add(write)
    on_edges = (node for nodes in finder.found.values() for node in nodes)
    steps, positions = list_steps(writes, describe, flow_order, on_edges)
    edges = finder.opaque_flows.attach(finder.edges(positions), [write.dataset for write in writes])
    return Collapsed(steps, edges)


class _Nesting(NamedTuple):
    """Where a walk from a target is among nested fields."""

    taken: _Fields = ()
    target: tuple[str, ...] = ()
    direct: bool = True  # a struct that is built here lands in the target as it is


_WHOLE = _Nesting()
_COMPUTED = _Nesting(direct=False)


def _widest(outer: str, inner: str) -> str:
    """Return the extent of a source that lies behind two nodes."""
    return inner if outer == EXACT or inner == OPAQUE or (outer == ASSUMED and inner != EXACT) else outer


def _taken(node: Node, outer: _Fields, visits: int) -> _Fields:
    """Return the fields that are read of a node's data inputs, given those that are read of the node."""
    if not node.path:
        return () if node.path is None else outer
    return (node,) if node in outer or visits > _MAX_VISITS else (node, *outer)


def _dotted(taken: _Fields) -> str:
    return typeable(name for node in taken for name in node.path or ()) if taken else ""


def _is_copy(step: Origin | None) -> bool:
    """Return whether a step only names a field, and so says nothing of how a value is computed."""
    return step is None or not step.computes or (step.syntax is None and bool(_FIELD_NAME.fullmatch(step.text)))


class _EdgeFinder:
    def __init__(self) -> None:
        self.found: dict[_Edge, dict[Node, None]] = {}  # with the steps that explain each
        self.opaque_flows = _OpaqueFlows()
        self._effects: dict[tuple[Name, Name, str, str], str] = {}  # what holds on every path from source to target
        self._filled: dict[_Dataset, set[str | None]] = {}  # the columns that are written
        self._closures: dict[Node, tuple[_Leaf, ...]] = {}

    def add(self, write: DatasetWrite) -> None:
        self._filled.setdefault(write.dataset[:2], set()).update(column.column for column, _ in write.fields)
        for column, node in write.fields:
            self._value(node, column, EXACT)
        for node in write.unplaced:
            self._value(node, write.dataset, OPAQUE)
        self._control([write.rows], None, write.dataset, ROW_CONTROL, EXACT)

    def _value(self, root: Node, target: Name, extent: str) -> None:
        """Walk the data inputs, keeping the computing steps nearest to the target (outer) and the source (inner)."""
        pending: list[tuple[Node, str, str, Node | None, Node | None, _Nesting]]
        pending = [(root, extent, COPY, None, None, _WHOLE)]
        seen: set[tuple[Node, str, str, _Nesting]] = set()
        while pending:
            node, extent, effect, outer, inner, nesting = pending.pop()
            built = node.members if nesting.direct else None
            if built is not None and (len(nesting.target) >= _MAX_NESTING or len(seen) > _MAX_VISITS):
                built = None
            if node.effect != COPY and built is None and effect not in (MASKED, UNMASKED):
                effect = node.effect
            if node.extent != EXACT:
                extent = _widest(extent, node.extent)
            into = typeable(nesting.target) if nesting.target else ""
            if node.source is not None:
                path = _dotted(nesting.taken)
                self._record((node.source, target, DATA, extent, path, into), (inner, outer))
                if (known := self._effects.setdefault((node.source, target, path, into), effect)) != effect:
                    self._effects[node.source, target, path, into] = either_effect(known, effect)
            elif (visit := (node, extent, effect, nesting)) not in seen:
                seen.add(visit)
                if node.origin is not None and (node.origin.computes or outer is None):
                    if outer is None or _is_copy(outer.origin):
                        inner = outer = node
                    elif not _is_copy(node.origin):
                        inner = node
                if node.control:
                    self._control(node.control, node if node.origin else inner, target, COLUMN_CONTROL, extent, into)
                if built is not None:
                    for item in reversed(built.items):
                        place = (*nesting.target, item.column.name) if isinstance(item, Field) else nesting.target
                        pending.append((item.node, extent, effect, outer, inner, _Nesting((), place)))
                    continue
                if node.path is None and not nesting.target:
                    nesting = _COMPUTED
                elif node.path != ():
                    nesting = _Nesting(_taken(node, nesting.taken, len(seen)), nesting.target, False)
                pending.extend([(part, extent, effect, outer, inner, nesting) for part in reversed(node.data)])

    def _control(
        self, roots: list[Node], holder: Node | None, target: Name, kind: str, extent: str, into: str = ""
    ) -> None:
        """Add a control edge from each source behind the roots. Its step is its condition, or else `holder`."""
        pending = [(root, extent) for root in reversed(roots)]
        seen = set()
        while pending:
            node, extent = visit = pending.pop()
            if visit in seen:
                continue
            seen.add(visit)
            if node.origin is None and node.source is None and not node.path:
                if node.extent != EXACT:
                    extent = _widest(extent, node.extent)
                pending.extend([(part, extent) for part in reversed(node.data + node.control)])
                continue
            step = holder
            # A mapping's unknown step may decide the rows with no condition around it, and is then shown itself.
            if node.origin and (node.origin.role != EXPRESSION or (holder is None and node.origin.syntax is None)):
                step = node
            self._cache_inputs(node)
            for source, known, path in self._closure(node):
                if known == PRESENT and extent == OPAQUE:  # what an unknown step reads says nothing of one column
                    self._record((source, target.whole(), ROW_CONTROL, PRESENT, "", ""), (step,))
                else:
                    if extent != EXACT and known not in (PRESENT, JOINED):
                        known = _widest(extent, known)
                    self._record((source, target, kind, known, path, into), (step,))

    def _cache_inputs(self, condition: Node) -> None:
        """Cache the sources of a condition's inputs, so that the next one in a chain of queries need not walk it."""
        for value in condition.control:
            for part in value.data:
                if part.origin is not None and part.origin.computes:
                    self._closure(part)

    def _closure(self, root: Node) -> tuple[_Leaf, ...]:
        """Return every source that feeds or controls a node."""
        if root not in self._closures:
            leaves: dict[_Leaf, None] = {}
            pending: list[tuple[Node, str, _Fields]] = [(root, EXACT, ())]
            seen: set[tuple[Node, str, _Fields]] = set()
            while pending:
                node, extent, taken = pending.pop()
                if node.extent != EXACT:
                    extent = _widest(extent, node.extent)
                if node.source is not None:
                    path = _dotted(taken) if taken else ""
                    leaves[node.source, node.extent if node.extent == PRESENT else extent, path] = None
                elif extent == EXACT and not taken and node in self._closures:
                    leaves.update(dict.fromkeys(self._closures[node]))
                elif (visit := (node, extent, taken)) not in seen:
                    seen.add(visit)
                    if node.control:
                        pending.extend([(part, extent, ()) for part in reversed(node.control)])
                    if node.data:
                        taken = _taken(node, taken, len(seen)) if taken or node.path else ()
                        pending.extend([(part, extent, taken) for part in reversed(node.data)])
            self._closures[root] = tuple(leaves)
        return self._closures[root]

    def _record(self, edge: _Edge, steps: _Steps) -> None:
        if edge[3] != EXACT:
            self.opaque_flows.add(*edge[:4], steps)
        if edge[3] == OPAQUE:
            edge = (edge[0].whole(), edge[1].whole(), DATA if edge[2] == DATA else ROW_CONTROL, OPAQUE, "", "")
        elif edge[4] and edge[0].column is None:
            edge = (*edge[:4], "", edge[5])
        known = self.found.setdefault(edge, {})
        for step in steps:
            if step is not None and len(known) < MAX_STEPS_PER_EDGE:
                known[step] = None

    def edges(self, positions: Mapping[Node, int]) -> tuple[ProcessEdge, ...]:
        """Return each edge once, with the dataset-level edges beside them. One certain path makes an edge certain."""
        flows = {(s[:2], t[:2], kind, extent): None for s, t, kind, extent, _, _ in self.found}
        certain = {flow[:3] for flow in flows if flow[3] in (EXACT, OPAQUE)}
        controlled = {(source, target) for source, target, kind in certain if kind != DATA}
        reached = self._reached_columns()
        edges: dict[tuple[Name, Name, str, str, str], ProcessEdge] = {}
        for (source, target, kind, extent, path, into), nodes in self.found.items():
            if extent in (PRESENT, JOINED):
                pair = (source[:2], target[:2])
                is_needless = pair in controlled if extent == JOINED else self._covers(reached[pair], target)
                if is_needless or pair[0] == pair[1]:
                    continue
            earlier = edges.get(key := (source, target, kind, path, into))
            if extent == OPAQUE or earlier is None or (earlier.assumed and extent != ASSUMED):
                steps = tuple({positions[node]: None for node in nodes})
                between_columns = kind == DATA and source.column is not None and target.column is not None
                effect = self._effects.get((source, target, path, into), "") if between_columns else ""
                edges[key] = _new_edge(
                    (source, target, kind, steps, extent == OPAQUE, effect, extent == ASSUMED, path, into, None)
                )
        for start, end, kind, extent in flows:
            if kind == DATA and start != end and extent in (EXACT, ASSUMED, OPAQUE):
                beside = ProcessEdge(Name(*start), Name(*end), DATA, assumed=(start, end, DATA) not in certain)
                edges.setdefault((beside.source, beside.target, DATA, "", ""), beside)
        return tuple(edges.values())

    def _reached_columns(self) -> dict[tuple[_Dataset, _Dataset], set[str | None]]:
        """Return the columns that each PRESENT source has a certain edge to. None stands for the whole target."""
        reached: dict[tuple[_Dataset, _Dataset], set[str | None]] = {
            (source[:2], target[:2]): set() for source, target, _, extent, _, _ in self.found if extent == PRESENT
        }
        for source, target, _, extent, _, _ in self.found if reached else ():
            if extent in (EXACT, OPAQUE) and (columns := reached.get((source[:2], target[:2]))) is not None:
                columns.add(target.column)
        return reached

    def _covers(self, reached: set[str | None], target: Name) -> bool:
        """Return whether a source's other edges already lead to all of a target, so that PRESENT adds nothing.

        They do not if the source gives rows to a column that takes nothing else from it, such as a constant.
        """
        if None in reached or target.column in reached:
            return True
        return target.column is None and bool(reached) and reached >= self._filled[target[:2]]


class _OpaqueFlows:
    """Records which columns each opaque edge stands between, so that a trace from any other need not cross it."""

    def __init__(self) -> None:
        # By the opaque edge's datasets and whether it is data: the ends of each flow, with the steps of each path.
        self._flows: defaultdict[tuple[Name, Name, bool], set[tuple[Name, Name, _Steps]]] = defaultdict(set)
        self._placed: set[tuple[Name, Name, bool, _Steps]] = set()  # a source column, and the dataset it lands in
        self._resolved: set[tuple[Name, bool, _Steps]] = set()  # a target

    def add(self, source: Name, target: Name, kind: str, extent: str, steps: _Steps) -> None:
        is_data = kind == DATA
        if extent == OPAQUE:
            self._flows[source.whole(), target.whole(), is_data].add((source, target, steps))
        elif extent == ASSUMED and source.column is not None:
            self._placed.add((source, target.whole(), is_data, steps))
            self._resolved.add((target, is_data, steps))

    def attach(self, edges: tuple[ProcessEdge, ...], written: Sequence[Name]) -> tuple[ProcessEdge, ...]:
        """Return the edges, the opaque ones with their flows. `written` has the dataset of each write."""
        if not self._flows:
            return edges
        writes = Counter(written)  # what one branch of a MERGE leaves unplaced may land in another's columns
        return tuple(
            edge._replace(flows=self._unresolved(edge, writes[edge.target] > 1)) if edge.opaque else edge
            for edge in edges
        )

    def _unresolved(self, edge: ProcessEdge, has_branches: bool) -> Flows | None:
        """Return an opaque edge's flows, except those whose source an assumed edge names."""
        is_data, flows = edge.kind == DATA, set()
        for source, target, steps in self._flows[edge.source, edge.target, is_data]:
            if source.column is not None and target.column is None:
                flows.add((source.column, "", (source, target, is_data, steps) in self._placed))
            elif (target, is_data, steps) not in self._resolved or (is_data and target.column is None):
                flows.add((source.column or "", target.column or "", False))
        return None if has_branches and any(not target for _, target, _ in flows) else tuple(sorted(flows))


# The sources, the steps, and the names of the steps that only pass a value on.
_Inputs = tuple[dict[Name, None], dict[Node, None], dict[str, None]]


def list_steps(
    writes: Sequence[DatasetWrite],
    describe: Describe | None = None,
    flow_order: bool = False,
    required: Iterable[Node] = (),
) -> tuple[tuple[ProcessStep, ...], dict[Node, int]]:
    """Return the steps that lead to what is written, and the position of each node among them.

    A column that is only passed on is not a step, except where it lands in a target or is `required`. `describe` is
    for origins that hold syntax in place of text. With `flow_order`, each step comes after those whose results it
    takes, as in a drawn mapping.
    """
    targets: dict[Node, dict[Name, None]] = {}
    for write in writes:
        for target, root in write.roots():
            for node in _nearest([root])[1]:
                targets.setdefault(node, {})[target] = None
    positions: dict[Node, int] = {}
    shared: dict[object, int] = {}
    drafts: list[tuple[Origin, _Inputs, dict[Name, None]]] = []
    for node, inputs in (_sources_first if flow_order else _targets_first)([*targets, *required]):
        assert node.origin is not None
        # The columns of one `*` share a step only if no other step lies behind them.
        positions[node] = position = shared.setdefault(node if inputs[1] else id(node.origin), len(drafts))
        if position == len(drafts):
            drafts.append((node.origin, inputs, {}))
        else:
            drafts[position][1][0].update(inputs[0])
        if node in targets:
            drafts[position][2].update(targets[node])
    steps = []
    for origin, (reads, after, passed), written in drafts:
        text, line = describe(origin) if describe else (origin.text, origin.line)
        scope = origin.scope
        if passed and origin.role == EXPRESSION and (way := [name for name in reversed(passed) if name != scope]):
            scope = f"{scope}, by way of {', '.join(way)}"
        earlier = tuple({positions[node]: None for node in after}) if after else ()
        steps.append(_new_step((origin.role, text, line, scope, origin.name, tuple(reads), earlier, tuple(written))))
    return tuple(steps), positions


def _targets_first(pending: list[Node]) -> Iterator[tuple[Node, _Inputs]]:
    """Yield the given steps, then those behind them, each with its inputs."""
    seen = set()
    for node in pending:
        if node not in seen:
            seen.add(node)
            inputs = _nearest(node.data + node.control, computing=True)
            pending += inputs[1]
            yield node, inputs


def _sources_first(last: list[Node]) -> Iterator[tuple[Node, _Inputs]]:
    """Yield each step after those whose results it takes. A step that feeds itself is not its own input."""
    inputs: dict[Node, _Inputs] = {}
    pending = [(node, False) for node in reversed(last)]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            yield node, inputs[node]
        elif node not in inputs:
            inputs[node] = _nearest(node.data + node.control, computing=True)
            inputs[node][1].pop(node, None)
            pending += [(node, True), *((step, False) for step in reversed(inputs[node][1]))]


def _nearest(roots: list[Node], computing: bool = False) -> _Inputs:
    """Return what the roots are, or lead to without passing a step. With `computing`, a mere copy is not a step."""
    sources: dict[Name, None] = {}
    steps: dict[Node, None] = {}
    passed: dict[str, None] = {}
    pending = roots[::-1]
    seen = set()
    while pending:
        node = pending.pop()
        if node.source is not None:
            if node.extent != PRESENT:
                sources[node.source] = None
        elif node.origin is not None and (node.origin.computes or not computing):
            steps[node] = None
        elif node not in seen and node.extent != JOINED:
            seen.add(node)
            if node.through:
                passed.update(dict.fromkeys(reversed(node.through)))
            pending += (node.data + node.control)[::-1]
    return sources, steps, passed

"""Collapses a statement's flow into edges between lasting objects, and the steps that explain them."""

from collections.abc import Iterable
from typing import NamedTuple

from provgraph.model.lineage import (
    COLUMN_CONTROL,
    COPY,
    DATA,
    MASKED,
    ROW_CONTROL,
    UNMASKED,
    Process,
    ProcessEdge,
    ProcessStep,
    Reference,
    either_effect,
)
from provgraph.model.names import Name, typeable
from provgraph.readers.flow.nodes import ASSUMED, EXACT, JOINED, OPAQUE, PRESENT, Field, Node, Origin
from provgraph.readers.sql.context import Context, Write
from provgraph.readers.sql.unknown_flows import UnknownFlows
from provgraph.readers.sql.wording import generator_for, written

MAX_STEPS_PER_EDGE = 10

_Dataset = tuple[str, tuple[str, ...]]
_Fields = tuple[Node, ...]  # the nodes that each take a field of a value, from the source on
_Leaf = tuple[Name, str, str]  # a source, what is known of it, and the path that is read inside it
_Edge = tuple[Name, Name, str, str, str, str]  # source, target, kind, extent, source field and target field


class _Nesting(NamedTuple):
    """Where a walk from a target stands among nested fields."""

    taken: _Fields = ()
    target: tuple[str, ...] = ()
    direct: bool = True  # a struct that is built here lands in the target as it is


_WHOLE = _Nesting()
_COMPUTED = _Nesting(direct=False)
# A recursive query can nest without end, and a chain of queries can double its paths. Past these, paths are cut short.
_MAX_NESTING = 20
_MAX_VISITS = 5_000


def process_of(context: Context, operation: str) -> Process:
    builder = _Builder(context)
    for write in context.writes:
        builder.add(write)
    steps = builder.steps()
    links = builder.unknown.described(builder.links(), [write.table.name for write in context.writes])
    linked = {name for link in links for name in (link.source, link.target)}
    references = (
        Reference(name, context.statement.line_of(syntax))
        for name, syntax in (context.inferred | context.named).items()
        if name not in linked
    )
    targets = tuple(dict.fromkeys(write.table.name for write in context.writes))
    return Process(operation, context.statement.piece.line, targets, steps, links, tuple(references))


def _widest(outer: str, inner: str) -> str:
    return inner if outer == EXACT or inner == OPAQUE or (outer == ASSUMED and inner != EXACT) else outer


def _taken(node: Node, outer: _Fields, visits: int) -> _Fields:
    """The fields that are read of a node's data inputs, given those that are read of the node."""
    if not node.path:
        return () if node.path is None else outer
    return (node,) if node in outer or visits > _MAX_VISITS else (node, *outer)


def _dotted(taken: _Fields) -> str:
    return typeable(name for node in taken for name in node.path or ()) if taken else ""


class _Builder:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.edges: dict[_Edge, dict[Node, None]] = {}
        self.effects: dict[tuple[Name, Name, str, str], str] = {}  # what holds on every way from a source to a target
        self.unknown = UnknownFlows()
        self.positions: dict[Node, int] = {}
        self.written: dict[Node, dict[Name, None]] = {}
        self.filled: dict[Name, set[str]] = {}  # the columns that are written, by dataset
        self.closures: dict[Node, tuple[_Leaf, ...]] = {}

    def add(self, write: Write) -> None:
        dataset = write.table.name
        for column, node in (*write.fields, *write.inferred):
            write.table.column(column)
            self.filled.setdefault(dataset, set()).add(column.key)
            self._value(node, dataset.child(column.key), EXACT)
        for node in write.unplaced:
            self._value(node, dataset, OPAQUE)
        self._note_writers([write.rows], dataset)
        self._control([write.rows], None, dataset, ROW_CONTROL, EXACT)

    def _value(self, root: Node, target: Name, extent: str) -> None:
        """Walks the data inputs, keeping the computing steps nearest to the target and to the source."""
        self._note_writers([root], target)
        pending: list[tuple[Node, str, str, Node | None, Node | None, _Nesting]]
        pending = [(root, extent, COPY, None, None, _WHOLE)]
        seen: set[tuple[Node, str, str, _Nesting]] = set()
        while pending:
            node, extent, effect, outer, inner, nesting = pending.pop()
            built = node.members if nesting.direct else None
            if built is not None and (len(nesting.target) >= _MAX_NESTING or len(seen) > _MAX_VISITS):
                built = None
            if effect not in (MASKED, UNMASKED) and node.effect != COPY and built is None:
                effect = node.effect
            extent = _widest(extent, node.extent)
            into = typeable(nesting.target) if nesting.target else ""
            if node.source is not None:
                path = _dotted(nesting.taken)
                self._edge((node.source, target, DATA, extent, path, into), (inner, outer))
                if (known := self.effects.setdefault((node.source, target, path, into), effect)) != effect:
                    self.effects[node.source, target, path, into] = either_effect(known, effect)
            elif (node, extent, effect, nesting) not in seen:
                seen.add((node, extent, effect, nesting))
                if node.origin is not None and (node.origin.computes or outer is None):
                    inner = node
                    if outer is None or not (outer.origin and outer.origin.computes):
                        outer = node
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
        self, roots: list[Node], blamed: Node | None, target: Name, kind: str, extent: str, into: str = ""
    ) -> None:
        """Gives each source the condition that it stands in, or else the step that holds the roots."""
        pending = [(root, extent) for root in reversed(roots)]
        seen = set()
        while pending:
            node, extent = pending.pop()
            if (node, extent) in seen:
                continue
            seen.add((node, extent))
            if node.origin is None and node.source is None and not node.path:
                pending.extend((part, _widest(extent, node.extent)) for part in reversed(node.data + node.control))
                continue
            step = node if node.origin and node.origin.role != "expression" else blamed
            self._close_inputs(node)
            for source, known, path in self._closure(node):
                known = known if known in (PRESENT, JOINED) else _widest(extent, known)
                self._edge((source, target, kind, known, path, into), (step,))

    def _close_inputs(self, condition: Node) -> None:
        """The next condition in a chain of queries finds its inputs' sources here, and need not walk the chain."""
        for value in condition.control:
            for part in value.data:
                if part.origin is not None and part.origin.computes:
                    self._closure(part)

    def _closure(self, root: Node) -> tuple[_Leaf, ...]:
        """Every source that feeds or controls a node."""
        if root not in self.closures:
            leaves: dict[_Leaf, None] = {}
            pending: list[tuple[Node, str, _Fields]] = [(root, EXACT, ())]
            seen: set[tuple[Node, str, _Fields]] = set()
            while pending:
                node, extent, taken = pending.pop()
                extent = _widest(extent, node.extent)
                if node.source is not None:
                    leaves[node.source, node.extent if node.extent == PRESENT else extent, _dotted(taken)] = None
                elif extent == EXACT and not taken and node in self.closures:
                    leaves.update(dict.fromkeys(self.closures[node]))
                elif (node, extent, taken) not in seen:
                    seen.add((node, extent, taken))
                    if node.control:
                        pending.extend([(part, extent, ()) for part in reversed(node.control)])
                    taken = _taken(node, taken, len(seen)) if taken or node.path else ()
                    pending.extend([(part, extent, taken) for part in reversed(node.data)])
            self.closures[root] = tuple(leaves)
        return self.closures[root]

    def _edge(self, edge: _Edge, steps: Iterable[Node | None]) -> None:
        if edge[3] != EXACT:
            self.unknown.add(*edge[:4], steps)
        if edge[3] == OPAQUE:
            edge = (edge[0].whole(), edge[1].whole(), DATA if edge[2] == DATA else ROW_CONTROL, OPAQUE, "", "")
        elif edge[4] and edge[0].column is None:
            edge = (*edge[:4], "", edge[5])
        known = self.edges.setdefault(edge, {})
        for step in steps:
            if step is not None and len(known) < MAX_STEPS_PER_EDGE:
                known[step] = None

    def _note_writers(self, roots: list[Node], target: Name) -> None:
        for node in _nearest(roots)[1]:
            self.written.setdefault(node, {})[target] = None

    def steps(self) -> tuple[ProcessStep, ...]:
        """Columns that are only passed on are no steps, except where they land in the target."""
        merged: dict[tuple[int, str], int] = {}
        drafts: list[tuple[Origin, dict[Name, None], dict[Node, None], dict[Name, None]]] = []
        pending = [*self.written, *(node for nodes in self.edges.values() for node in nodes)]
        for node in pending:
            if node in self.positions or node.origin is None:
                continue
            # The columns of one `*` share a step only if no other step lies behind them.
            reads, after = _nearest(node.data + node.control, computing=True)
            key = (id(node if after else node.origin), node.origin.role)
            self.positions[node] = position = merged.setdefault(key, len(drafts))
            if position == len(drafts):
                drafts.append((node.origin, {}, {}, {}))
            _, all_reads, all_after, all_writes = drafts[position]
            all_reads.update(reads)
            all_after.update(after)
            all_writes.update(self.written.get(node, {}))
            pending += after
        generator = generator_for(self.context.rules)
        lines = [origin.statement.line_of(origin.syntax) for origin, *_ in drafts]
        return tuple(
            ProcessStep(
                origin.role,
                origin.text or written(origin.syntax, generator),
                line,
                origin.scope,
                origin.name,
                tuple(reads),
                tuple(dict.fromkeys(self.positions[node] for node in after)),
                tuple(writes),
            )
            for (origin, reads, after, writes), line in zip(drafts, lines, strict=True)
        )

    def links(self) -> tuple[ProcessEdge, ...]:
        """An edge that holds by any certain way is certain."""
        flows = dict.fromkeys((s[:2], t[:2], kind, extent) for s, t, kind, extent, _, _ in self.edges)
        firm = {flow[:3] for flow in flows if flow[3] in (EXACT, OPAQUE)}
        linked = {(source, target) for source, target, _ in firm}
        controlled = {(source, target) for source, target, kind in firm if kind != DATA}
        linked -= self._partly_reached()
        links: dict[tuple[Name, Name, str, str, str], ProcessEdge] = {}
        for (source, target, kind, extent, path, into), nodes in self.edges.items():
            pair = (source[:2], target[:2])
            if extent in (PRESENT, JOINED) and (
                pair[0] == pair[1] or pair in (linked if extent == PRESENT else controlled)
            ):
                continue
            earlier = links.get(key := (source, target, kind, path, into))
            if extent == OPAQUE or earlier is None or (earlier.assumed and extent != ASSUMED):
                steps = tuple(dict.fromkeys(self.positions[node] for node in nodes))
                between_columns = kind == DATA and source.column is not None and target.column is not None
                effect = self.effects.get((source, target, path, into), "") if between_columns else ""
                links[key] = ProcessEdge(
                    source, target, kind, steps, extent == OPAQUE, effect, extent == ASSUMED, path, into
                )
        for one, other, kind, extent in flows:
            if kind == DATA and one != other and extent in (EXACT, ASSUMED, OPAQUE):
                beside = ProcessEdge(Name(*one), Name(*other), DATA, assumed=(one, other, DATA) not in firm)
                links.setdefault((beside.source, beside.target, DATA, "", ""), beside)
        return tuple(links.values())

    def _partly_reached(self) -> set[tuple[_Dataset, _Dataset]]:
        """Sources that give rows to a column which takes nothing else from them, such as a constant."""
        reached: dict[tuple[_Dataset, _Dataset], set[str | None]] = {
            (source[:2], target[:2]): set()
            for source, target, kind, extent, _, _ in self.edges
            if extent == PRESENT and kind == ROW_CONTROL
        }
        for source, target, _, extent, _, _ in self.edges:
            if extent in (EXACT, OPAQUE) and (columns := reached.get((source[:2], target[:2]))) is not None:
                columns.add(target.column)  # None stands for all of them
        return {
            pair
            for pair, columns in reached.items()
            if None not in columns and not columns.issuperset(self.filled.get(Name(*pair[1]), ()))
        }


def _nearest(roots: list[Node], computing: bool = False) -> tuple[dict[Name, None], dict[Node, None]]:
    """The sources and the steps that the roots are, or lead to without passing another step."""
    sources: dict[Name, None] = {}
    steps: dict[Node, None] = {}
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
            pending.extend(reversed(node.data + node.control))
    return sources, steps

"""Collapses a mapping's graph into edges between lasting objects, and the steps that explain them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from provgraph.model.lineage import (
    COLUMN_CONTROL,
    COPY,
    DATA,
    MASKED,
    ROW_CONTROL,
    Process,
    ProcessEdge,
    ProcessStep,
    Reference,
)
from provgraph.model.names import Name
from provgraph.readers.etl.fields import ASSUMED, EXACT, EXPRESSION, OPAQUE, PRESENT, Node

MAX_STEPS_PER_EDGE = 10
_FIELD = re.compile(r"[\w.$#]+")


class Write(NamedTuple):
    """What a mapping puts into a lasting dataset."""

    dataset: Name
    fields: Sequence[tuple[Name, Node]]
    rows: Node
    unplaced: Sequence[Node] = ()  # values whose target column is not known


def resolve(operation: str, name: str, line: int, writes: Sequence[Write], named: Mapping[Name, int]) -> Process:
    """One process for a whole mapping. `named` gives the line of each column that it would break without."""
    edges = _Edges()
    written: dict[Node, dict[Name, None]] = {}
    for write in writes:
        values = [*write.fields, *((write.dataset, value) for value in write.unplaced)]
        for target, value in values:
            edges.value(value, target, OPAQUE if target.column is None else EXACT)
        edges.control([write.rows], None, write.dataset, ROW_CONTROL, EXACT)
        for target, node in (*values, (write.dataset, write.rows)):
            for step in _nearest([node]).steps:
                written.setdefault(step, {})[target] = None
    steps, positions = _steps(written)
    links = edges.links(positions)
    linked = {one for link in links for one in (link.source, link.target)}
    filled = {target: line for write in writes for target, _ in write.fields}
    references = (Reference(one, at) for one, at in (filled | dict(named)).items() if one not in linked)
    targets = tuple(dict.fromkeys(write.dataset for write in writes))
    return Process(operation, line, targets, steps, links, tuple(references), name)


class _Edges:
    def __init__(self) -> None:
        self._found: dict[tuple[Name, Name, str, str], dict[Node, None]] = {}
        self._effects: dict[tuple[Name, Name], str] = {}  # what holds on every way from a source to a target
        self._closures: dict[Node, tuple[tuple[Name, str], ...]] = {}

    def value(self, root: Node, target: Name, extent: str) -> None:
        """Walks the data inputs, keeping the computing steps nearest to the target and to the source."""
        pending: list[tuple[Node, str, str, Node | None, Node | None]] = [(root, extent, COPY, None, None)]
        seen = set()
        while pending:
            node, extent, effect, outer, inner = pending.pop()
            effect = node.effect if effect != MASKED and node.effect != COPY else effect
            extent = _widest(extent, node.extent)
            if node.source is not None:
                self._add(node.source, target, DATA, extent, (inner, outer))
                if self._effects.setdefault((node.source, target), effect) != effect:
                    self._effects[node.source, target] = ""
            elif (node, extent, effect) not in seen:
                seen.add((node, extent, effect))
                if step := _step_at(node):
                    if outer is None or not _computes(outer):
                        inner = outer = step
                    elif _computes(step):
                        inner = step
                if node.control:
                    self.control(node.control, step or inner, target, COLUMN_CONTROL, extent)
                pending.extend((part, extent, effect, outer, inner) for part in reversed(node.data))

    def control(self, roots: list[Node], blamed: Node | None, target: Name, kind: str, extent: str) -> None:
        """Gives each source the condition that it stands in, or else the step that holds the roots."""
        pending = [(root, extent) for root in reversed(roots)]
        seen = set()
        while pending:
            node, extent = entry = pending.pop()
            if entry in seen:
                continue
            seen.add(entry)
            step = _step_at(node)
            if step is None and node.source is None:
                inner = _widest(extent, node.extent)
                pending.extend((part, inner) for part in reversed(node.data + node.control))
                continue
            if step is None or (blamed and step.origin and step.origin.role == EXPRESSION):
                step = blamed
            for source, known in self._closure(node):
                if known == PRESENT and extent == OPAQUE:  # an unknown step's inputs tell nothing of one column
                    self._add(source, target.whole(), ROW_CONTROL, PRESENT, (step,))
                else:
                    self._add(source, target, kind, known if known == PRESENT else _widest(extent, known), (step,))

    def _closure(self, root: Node) -> tuple[tuple[Name, str], ...]:
        """Every source that feeds or controls a node."""
        if root not in self._closures:
            leaves: dict[tuple[Name, str], None] = {}
            pending, seen = [(root, EXACT)], set()
            while pending:
                node, extent = entry = pending.pop()
                if node.source is not None:
                    leaves[node.source, extent if node.extent == EXACT else node.extent] = None
                elif extent == EXACT and node in self._closures:
                    leaves.update(dict.fromkeys(self._closures[node]))
                elif entry not in seen:
                    seen.add(entry)
                    pending.extend((part, _widest(extent, node.extent)) for part in (node.data + node.control)[::-1])
            self._closures[root] = tuple(leaves)
        return self._closures[root]

    def _add(self, source: Name, target: Name, kind: str, extent: str, steps: Iterable[Node | None]) -> None:
        if extent == OPAQUE:
            source, target, kind = source.whole(), target.whole(), DATA if kind == DATA else ROW_CONTROL
        known = self._found.setdefault((source, target, kind, extent), {})
        known.update((step, None) for step in steps if step is not None and len(known) < MAX_STEPS_PER_EDGE)

    def links(self, positions: Mapping[Node, int]) -> tuple[ProcessEdge, ...]:
        firm = [key[:3] for key in self._found if key[3] in (EXACT, OPAQUE)]
        reached = {(source.whole(), end) for source, target, _ in firm for end in (target, target.whole())}
        links: dict[tuple[Name, Name, str], ProcessEdge] = {}
        for (source, target, kind, extent), nodes in self._found.items():
            if extent == PRESENT and (source == target.whole() or (source, target) in reached):
                continue
            earlier = links.get((source, target, kind))
            if extent == OPAQUE or earlier is None or (earlier.assumed and extent != ASSUMED):
                steps = tuple(dict.fromkeys(positions[node] for node in nodes if node in positions))
                between_columns = kind == DATA and source.column is not None and target.column is not None
                effect = self._effects[source, target] if between_columns else ""
                links[source, target, kind] = ProcessEdge(
                    source, target, kind, steps, extent == OPAQUE, effect, extent == ASSUMED
                )
        for one, other, kind, extent in sorted(self._found, key=lambda edge: edge[3] == ASSUMED):
            source, target = one.whole(), other.whole()
            if kind == DATA and extent != PRESENT and source != target:
                links.setdefault((source, target, DATA), ProcessEdge(source, target, DATA, assumed=extent == ASSUMED))
        return tuple(links.values())


def _widest(outer: str, inner: str) -> str:
    """What is known of a source behind two nodes."""
    return inner if inner == OPAQUE or (inner == ASSUMED and outer == EXACT) else outer


def _computes(step: Node) -> bool:
    return step.origin is not None and not _FIELD.fullmatch(step.origin.text)


def _step_at(node: Node) -> Node | None:
    if node.origin is not None:
        return node
    return node.shown[0] if node.shown and node.shown[0].origin else None


class _Near(NamedTuple):
    sources: dict[Name, None]
    steps: dict[Node, None]
    passed: dict[str, None]


def _inputs(node: Node) -> list[Node]:
    return node.data + node.control if node.shown is None else node.shown


def _nearest(roots: list[Node]) -> _Near:
    """The sources and the steps that the roots are, or lead to without passing another step."""
    near = _Near({}, {}, {})
    pending, seen = roots[::-1], set()
    while pending:
        node = pending.pop()
        if node.source is not None:
            if node.extent != PRESENT:
                near.sources[node.source] = None
        elif node.origin is not None:
            near.steps[node] = None
        elif node not in seen:
            seen.add(node)
            near.passed.update(dict.fromkeys(reversed(node.through)))
            pending.extend(reversed(_inputs(node)))
    return near


def _in_flow_order(last: Iterable[Node]) -> Iterator[tuple[Node, _Near]]:
    """Each step after those whose results it takes."""
    found: dict[Node, _Near] = {}
    pending = [(node, False) for node in reversed(list(last))]
    while pending:
        node, ready = pending.pop()
        if ready:
            yield node, found[node]
        elif node not in found:
            found[node] = _nearest(_inputs(node))
            pending += [(node, True), *((step, False) for step in reversed(found[node].steps))]


def _steps(written: Mapping[Node, Mapping[Name, None]]) -> tuple[tuple[ProcessStep, ...], dict[Node, int]]:
    ordered = list(_in_flow_order(written))
    positions = {node: position for position, (node, _) in enumerate(ordered)}
    steps = []
    for node, near in ordered:
        assert node.origin is not None
        role, text, line, scope, name = node.origin
        way = [one for one in reversed(near.passed) if one != scope]
        if way and role == EXPRESSION:
            scope = f"{scope}, by way of {', '.join(way)}"
        after = tuple(positions[step] for step in near.steps if step is not node)
        steps.append(
            ProcessStep(role, text, line, scope, name, tuple(near.sources), after, tuple(written.get(node, ())))
        )
    return tuple(steps), positions

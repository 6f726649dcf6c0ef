"""Finds the columns that an opaque edge does not stand for, because the column edges beside it cover them.

`SELECT * FROM s` without the DDL of `s` gives an opaque edge, and a column edge for each column that is known to pass
through. A trace from such a column has its answer, and does not go on to the whole of the other dataset.

`INSERT INTO t SELECT a FROM s` is assumed to fill `t.a`. If `t` is known to have another column, `s.a` may be what
fills that, so it still reaches it at dataset level.

Every statement that gives the opaque edge must cover a column. In lineage from ETL tools, reports, events and exports,
only assumed edges and edges between columns of one name cover.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from provgraph.index.rows import Cover
from provgraph.model.lineage import DATA, Flows, Process, ProcessEdge
from provgraph.model.names import Name
from provgraph.records.terms import object_iri


class Coverage:
    """The coverage of one process's opaque edges."""

    def __init__(self, process: Process, companions: Sequence[Process] = ()) -> None:
        """`companions` are other processes that describe the same work, as an event's SQL does."""
        self._process = process
        self._companions = companions if process.basis != "parsed" else ()

    def of(self, opaque: ProcessEdge) -> Cover:
        """Return the columns that an opaque edge does not stand for."""
        edges = self._column_edges[opaque.target]
        if opaque.flows is None:
            return self._by_names(opaque, edges)
        filled = {edge.target for edge in edges} | self._written[opaque.target]
        covered, known = _by_flows(opaque, opaque.flows, edges, filled)
        read = None if known is None else _iris(known)
        if not any(edge.assumed for edge in edges):
            return Cover(_iris(covered), [], read, False, [], [])
        unplaced = opaque.kind == DATA and any(not target for _, target, _ in opaque.flows)
        placed = {edge.source for edge in edges if unplaced and edge.assumed and _passes_through(edge, opaque)}
        items = (step.name for step in self._process.steps if placed and step.name and opaque.target in step.writes)
        named = {opaque.target.child(name.lower()) for name in items} - covered
        return Cover([], _iris(covered), read, True, _iris(placed), _iris(named))

    @cached_property
    def _written(self) -> defaultdict[Name, set[Name]]:
        """The written objects, by dataset. A column that is given a constant has a step, but no edge."""
        by_dataset = defaultdict(set)
        for name in (name for step in self._process.steps for name in step.writes):
            by_dataset[name.whole()].add(name)
        return by_dataset

    @cached_property
    def _column_edges(self) -> defaultdict[Name, list[ProcessEdge]]:
        by_target = defaultdict(list)
        for edge in (edge for process in (self._process, *self._companions) for edge in process.edges):
            if edge.source.column is not None or edge.target.column is not None:
                by_target[edge.target.whole()].append(edge)
        return by_target

    def _by_names(self, opaque: ProcessEdge, edges: list[ProcessEdge]) -> Cover:
        """Cover only the columns that pass through, for a reader that does not say what its opaque edge stands for."""
        passed = [edge for edge in edges if opaque.kind == DATA and _passes_through(edge, opaque)]

        def ends(edges: list[ProcessEdge]) -> set[Name]:
            return _covered_ends({edge.source for edge in edges}, {edge.target for edge in edges}, opaque)

        certain = ends([edge for edge in passed if not edge.assumed])
        placed = {edge.source for edge in passed} - certain
        return Cover(_iris(certain), _iris(ends(passed) - certain), None, False, _iris(placed), [])


def _by_flows(
    opaque: ProcessEdge, flows: Flows, edges: list[ProcessEdge], filled: set[Name]
) -> tuple[set[Name], list[Name] | None]:
    """Return the covered columns, and the only source columns that the edge may stand for, if those are known."""
    unresolved = [(source, target) for source, target, guessed in flows if not guessed]
    read, written = {source for source, _ in unresolved}, {target for _, target in unresolved}
    targets = {name for name in filled if name.column is not None and name.column not in written}
    if opaque.kind != DATA and "" in written:  # row control holds for all columns
        targets.clear()
    if "" not in read:
        sources = {edge.source for edge in edges if edge.source.whole() == opaque.source}
    elif opaque.kind == DATA and all(source or not target for source, target in unresolved):  # a `*`
        sources = {edge.source for edge in edges if _passes_through(edge, opaque)}
    else:
        sources = set()
    sources = {name for name in sources if name.column is not None and name.column not in read}
    known = "" not in read and opaque.source != opaque.target
    return _covered_ends(sources, targets, opaque), [opaque.source.child(key) for key in read] if known else None


def _iris(names: Iterable[Name]) -> list[str]:
    return sorted(map(object_iri, names))


def _covered_ends(sources: set[Name], targets: set[Name], opaque: ProcessEdge) -> set[Name]:
    """Return the columns covered at either end. An edge from a dataset to itself needs a column covered at both."""
    return sources & targets if opaque.source == opaque.target else sources | targets


def _passes_through(edge: ProcessEdge, opaque: ProcessEdge) -> bool:
    """Return whether a data edge from the opaque edge's source is assumed, or joins two columns of one name."""
    source, target = edge.source.column, edge.target.column
    if edge.kind != DATA or edge.source.whole() != opaque.source or source is None or target is None:
        return False
    return edge.assumed or source.lower() == target.lower()


def covered_by_all(
    covers: Sequence[Cover], sources: Collection[str], targets: Collection[str], certain: bool
) -> set[str]:
    """Return the columns that every statement of an opaque edge covers, of all those that its two ends have."""
    by_statement = []
    for cover in covers:
        covered = set(cover.certain) if certain else {*cover.certain, *cover.assumed}
        if cover.read is not None and not (certain and cover.read_assumed):
            covered.update(set(sources).difference(cover.read))
        if not covered.union(cover.named).issuperset(targets):  # the assumption leaves a column unexplained
            covered.difference_update(cover.placed)
        by_statement.append(covered)
    return set.intersection(*by_statement) if by_statement else set()

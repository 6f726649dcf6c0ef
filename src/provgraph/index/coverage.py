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
    def __init__(self, process: Process, beside: Sequence[Process] = ()) -> None:
        """The processes `beside` it tell of the same work, as an event's SQL does."""
        self._process = process
        self._beside = beside if process.basis != "parsed" else ()

    def of(self, opaque: ProcessEdge) -> Cover:
        links = self._column_links[opaque.target]
        if opaque.flows is None:
            return self._by_names(opaque, links)
        filled = {link.target for link in links} | self._written[opaque.target]
        covered, known = _by_flows(opaque, opaque.flows, links, filled)
        read = None if known is None else _iris(known)
        if not any(link.assumed for link in links):
            return Cover(_iris(covered), [], read, False, [], [])
        unplaced = opaque.kind == DATA and any(not target for _, target, _ in opaque.flows)
        placed = {link.source for link in links if unplaced and link.assumed and _passes_through(link, opaque)}
        items = (step.name for step in self._process.steps if placed and step.name and opaque.target in step.writes)
        named = {opaque.target.child(name.lower()) for name in items} - covered
        return Cover([], _iris(covered), read, True, _iris(placed), _iris(named))

    @cached_property
    def _written(self) -> defaultdict[Name, set[Name]]:
        """By dataset. A column that is given a constant has a step, but no edge."""
        found = defaultdict(set)
        for name in (name for step in self._process.steps for name in step.writes):
            found[name.whole()].add(name)
        return found

    @cached_property
    def _column_links(self) -> defaultdict[Name, list[ProcessEdge]]:
        found = defaultdict(list)
        for link in (link for process in (self._process, *self._beside) for link in process.links):
            if link.source.column is not None or link.target.column is not None:
                found[link.target.whole()].append(link)
        return found

    def _by_names(self, opaque: ProcessEdge, links: list[ProcessEdge]) -> Cover:
        """Where a reader does not say what the edge stands for, only columns that pass through it are covered."""
        passed = [link for link in links if opaque.kind == DATA and _passes_through(link, opaque)]

        def ends(links: list[ProcessEdge]) -> set[Name]:
            return _both({link.source for link in links}, {link.target for link in links}, opaque)

        certain = ends([link for link in passed if not link.assumed])
        placed = {link.source for link in passed} - certain
        return Cover(_iris(certain), _iris(ends(passed) - certain), None, False, _iris(placed), [])


def _by_flows(
    opaque: ProcessEdge, flows: Flows, links: list[ProcessEdge], filled: set[Name]
) -> tuple[set[Name], list[Name] | None]:
    """Return the covered columns, and the only source columns that the edge may stand for, if those are known."""
    left = [(source, target) for source, target, guessed in flows if not guessed]
    read, written = {source for source, _ in left}, {target for _, target in left}
    targets = {name for name in filled if name.column is not None and name.column not in written}
    if opaque.kind != DATA and "" in written:  # row control holds for all columns
        targets.clear()
    if "" not in read:
        sources = {link.source for link in links if link.source.whole() == opaque.source}
    elif opaque.kind == DATA and all(source or not target for source, target in left):  # a `*`
        sources = {link.source for link in links if _passes_through(link, opaque)}
    else:
        sources = set()
    sources = {name for name in sources if name.column is not None and name.column not in read}
    known = "" not in read and opaque.source != opaque.target
    return _both(sources, targets, opaque), [opaque.source.child(key) for key in read] if known else None


def _iris(names: Iterable[Name]) -> list[str]:
    return sorted(map(object_iri, names))


def _both(sources: set[Name], targets: set[Name], opaque: ProcessEdge) -> set[Name]:
    """An edge from a dataset to itself has each column at both ends."""
    return sources & targets if opaque.source == opaque.target else sources | targets


def _passes_through(link: ProcessEdge, opaque: ProcessEdge) -> bool:
    source, target = link.source.column, link.target.column
    if link.kind != DATA or link.source.whole() != opaque.source or source is None or target is None:
        return False
    return link.assumed or source.lower() == target.lower()


def covered_by_all(
    covers: Sequence[Cover], sources: Collection[str], targets: Collection[str], certain: bool
) -> set[str]:
    """Return the columns that every statement of an opaque edge covers, of all those that its two ends have."""
    found = []
    for cover in covers:
        covered = set(cover.certain) if certain else {*cover.certain, *cover.assumed}
        if cover.read is not None and not (certain and cover.read_assumed):
            covered.update(set(sources).difference(cover.read))
        if not covered.union(cover.named).issuperset(targets):  # the assumption leaves a column unexplained
            covered.difference_update(cover.placed)
        found.append(covered)
    return set.intersection(*found) if found else set()

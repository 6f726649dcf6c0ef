"""Finds the columns that an opaque edge does not stand for, because the column edges beside it cover them.

`SELECT * FROM s` without the DDL of `s` gives an opaque edge, and a column edge for each column that is known to pass
through. A trace from such a column has its answer, and does not go on to the whole of the other dataset.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from provgraph.model.names import Name
from provgraph.model.revisions import DATA, Link, Process

_STEPS_KEPT = 10  # readers list no more for an edge, so with this many, others may be missing


class Coverage:
    def __init__(self, process: Process, beside: Sequence[Process] = ()) -> None:
        """The processes `beside` it tell of the same work, as an event's SQL does."""
        self._process = process
        self._beside = beside if process.basis != "parsed" else ()

    def of(self, opaque: Link) -> dict[Name, bool]:
        """Return the covered columns at both ends of an opaque edge, each with whether that rests on assumed edges."""
        links = [link for link in self._column_links if link.target.whole() == opaque.target]
        certain = self._covered(opaque, [link for link in links if not link.assumed])
        return {column: column not in certain for column in sorted(self._covered(opaque, links) | certain)}

    @cached_property
    def _column_links(self) -> list[Link]:
        links = [*self._process.links, *(link._replace(steps=()) for one in self._beside for link in one.links)]
        return [link for link in links if link.source.column or link.target.column]

    def _covered(self, opaque: Link, links: list[Link]) -> set[Name]:
        targets: defaultdict[Name, list[Link]] = defaultdict(list)
        sources: defaultdict[Name, list[Link]] = defaultdict(list)
        for link in links:
            if link.target.column is not None:
                targets[link.target].append(link)
            if link.source.column is not None and link.source.whole() == opaque.source:
                sources[link.source].append(link)
        guessed = {step for link in links if link.assumed and _alike(link, opaque) for step in link.steps}
        if opaque.kind != DATA:  # it holds for every column, unless all of its conditions have edges of their own
            return {*targets, *sources} if opaque.steps and guessed.issuperset(opaque.steps) else set()
        if self._process.basis == "parsed" and 0 < len(opaque.steps) < _STEPS_KEPT:
            ends = self._by_steps(opaque, targets, sources, guessed)
        else:
            passed = [link for own in sources.values() for link in own if _passes_through(link)]
            ends = {link.target for link in passed}, {link.source for link in passed}
        # An edge from a dataset to itself has each column at both ends.
        return ends[0] & ends[1] if opaque.source == opaque.target else ends[0] | ends[1]

    def _by_steps(
        self, opaque: Link, targets: dict[Name, list[Link]], sources: dict[Name, list[Link]], guessed: set[int]
    ) -> tuple[set[Name], set[Name]]:
        """A column is covered if each step of the opaque edge that touches it also gives it a column edge."""
        steps = self._process.steps
        covered = [{column for column, own in side.items() if _data(own)} for side in (targets, sources)]
        for position in opaque.steps:
            written = {name for step in _closure(position, self._takers.__getitem__) for name in steps[step].writes}
            read = {name for step in _closure(position, lambda step: steps[step].after) for name in steps[step].reads}
            unplaced = opaque.target in written
            if position in guessed and not unplaced:  # a name that several tables might hold, and one is taken to
                continue
            touched = (
                written or targets.keys(),
                sources.keys() if opaque.source in read or not read else read,
            )
            for columns, side, names in zip(covered, (targets, sources), touched, strict=True):
                for column in columns.intersection(names):
                    if not (unplaced and any(position in link.steps for link in _data(side[column]))):
                        columns.remove(column)
        return covered[0], covered[1]

    @cached_property
    def _takers(self) -> defaultdict[int, list[int]]:
        takers = defaultdict(list)
        for position, step in enumerate(self._process.steps):
            for earlier in step.after:
                takers[earlier].append(position)
        return takers


def _data(links: list[Link]) -> list[Link]:
    return [link for link in links if link.kind == DATA]


def _alike(first: Link, second: Link) -> bool:
    return (first.kind == DATA) == (second.kind == DATA)


def _passes_through(link: Link) -> bool:
    source, target = link.source.column or "", link.target.column
    return link.kind == DATA and target is not None and (link.assumed or source.lower() == target.lower())


def _closure(start: int, onward: Callable[[int], Iterable[int]]) -> set[int]:
    found, pending = {start}, [start]
    while pending:
        new = set(onward(pending.pop())) - found
        found |= new
        pending += new
    return found

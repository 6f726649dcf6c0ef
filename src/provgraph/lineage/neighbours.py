"""The edges that leave some objects in one direction: looked up for a few, and read by dataset for many."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, repeat
from operator import attrgetter

from provgraph.lineage.datasets import OPAQUE_PREDICATES, PREDICATES
from provgraph.lineage.edges import Key
from provgraph.lineage.index import Writing, entries
from provgraph.lineage.legs import Link
from provgraph.lineage.objects import Objects
from provgraph.lineage.templates import run
from provgraph.model.revisions import SEMANTIC, stands_apart
from provgraph.records.terms import dataset_iri

UNREAD = ""  # the basis of a link that was looked up, and that stands for the edges of all jobs

_WIDE = 100  # objects in one level, from which reading their datasets' edges may be quicker than asking for their own
_HUB = 500  # edges of fewer objects, from which it may be quicker too
_KINDS = {predicate: kind for table in (PREDICATES, OPAQUE_PREDICATES) for kind, predicate in table.items()}

Writings = Iterable[tuple[str | None, Writing]]


def basis_in_words(basis: str, by_model: bool, run_state: str | None) -> str:
    """With whatever casts doubt on it, after commas."""
    return basis + ", model-derived" * by_model + (f", run {run_state}" if run_state else "")


def links_in(writings: Writings, opaque_keys: set[Key], texts: dict[str, str]) -> Iterator[Link]:
    """One for each edge. `opaque_keys` gains those that any claim calls opaque."""
    reported = set()  # a job that writes a dataset under two names has two claims on it
    one = texts.setdefault
    for space, writing in writings:
        claim, run_state = writing["claim"], writing.get("run_state")
        for source, target, kind, opaque, basis, by_model, *_ in writing["edges"]:
            if opaque:
                opaque_keys.add((source, target, kind))
            if claim:
                edge = (space, writing["job"], source, target, kind, basis, stands_apart(basis, opaque))
                if edge in reported:
                    continue
                reported.add(edge)
            known = basis_in_words(basis, by_model, run_state) if by_model or run_state else basis
            yield tuple.__new__(
                Link, (one(source, source), one(target, target), one(kind, kind), opaque, one(known, known))
            )


class Neighbours:
    """`read` gives the edges into some datasets. Without it, all are looked up."""

    def __init__(
        self, objects: Objects, upstream: bool, templates: Sequence[str], read: Callable[[list[str]], Writings] | None
    ) -> None:
        self._graphs, self._upstream, self._templates, self._reader = objects.graphs, upstream, templates, read
        self.owner = cache(dataset_iri)
        self.opaque: set[Key] = set()  # as any job has it
        self.is_wide = False  # whether some level's edges were read by dataset
        self._looked_up: dict[str, Sequence[Link]] = {}
        self._met: defaultdict[str, list[Link]] = defaultdict(list)  # in the datasets that were read
        self._whole: set[str] = set()  # the datasets that have all their links there, and so have their columns
        self._read: set[str] = set()
        self._texts: dict[str, str] = {}

    def shared(self, texts: Collection[str]) -> Iterator[str]:
        """One copy of each. A wide walk waits for memory more than for the processor."""
        return map(self._texts.setdefault, texts, texts)

    def of(self, iris: Collection[str]) -> Iterator[Link]:
        """For objects that were fetched."""
        return chain.from_iterable(map(self._looked_up.get, iris, map(self._met.get, iris, repeat(()))))

    def fetch(self, iris: Collection[str]) -> None:
        if datasets := set(map(self.owner, iris)) - self._whole:
            lacking = [iri for iri in dict.fromkeys(iris) if self.owner(iri) in datasets and iri not in self._looked_up]
            self._looked_up |= self._look_up_or_read(lacking, set(map(self.owner, lacking))) if lacking else {}

    def _look_up_or_read(self, iris: list[str], datasets: set[str]) -> dict[str, list[Link]]:
        """A dataset's packed edges cost about as much to read as one object's to look up, and they hold the details.

        So they are read where there are no more of them than objects, or than edges.
        """
        if self._reader is None:
            return self._linked(iris, self._look_up(iris, None))
        if len(iris) < (1 if self.is_wide else _WIDE) and len(rows := self._look_up(iris, _HUB)) < _HUB:
            return self._linked(iris, rows)
        written = datasets if self._upstream else {iri for _, iri in entries(self._graphs, "feeds", datasets)}
        unread = sorted(written - self._read)
        if len(unread) > len(iris) and len(rows := self._look_up(iris, len(unread))) < len(unread):
            return self._linked(iris, rows)
        met, near = self._met, attrgetter("target" if self._upstream else "source")
        for link in links_in(self._reader(unread), self.opaque, self._texts):
            if link.kind != SEMANTIC:
                met[near(link)].append(link)
        self._read.update(unread)
        self._whole |= datasets
        self.is_wide = True
        return {}

    def _look_up(self, iris: list[str], limit: int | None) -> list[tuple[str, ...]]:
        """If there are fewer rows than `limit`, they are all."""
        return [row for name in self._templates for row in sorted(run(self._graphs, name, "node", iris, limit=limit))]

    def _linked(self, iris: list[str], rows: list[tuple[str, ...]]) -> dict[str, list[Link]]:
        keys: dict[str, dict[Key, None]] = {iri: {} for iri in iris}
        for iri, predicate, other in rows:
            key = (other, iri, _KINDS[predicate]) if self._upstream else (iri, other, _KINDS[predicate])
            keys[iri][key] = None
            if predicate != PREDICATES[key[2]]:
                self.opaque.add(key)
        return {iri: [Link(*key, False, UNREAD) for key in own] for iri, own in keys.items()}

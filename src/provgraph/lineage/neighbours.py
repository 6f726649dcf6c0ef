"""The edges that leave some objects in one direction: looked up for a few, and read by dataset for many."""

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, repeat
from operator import attrgetter

from provgraph.index.coverage import covered_by_all
from provgraph.index.datasets import KINDS, PREDICATES
from provgraph.index.rows import Cover, Writing, entries
from provgraph.lineage.edges import Key, reported_key
from provgraph.lineage.objects import Objects
from provgraph.lineage.templates import run
from provgraph.lineage.walk_edges import Link
from provgraph.model.lineage import SEMANTIC
from provgraph.records.terms import dataset_iri

UNREAD = ""  # the basis of a link that was looked up, and that stands for the edges of all jobs

_WIDE = 100  # objects in one level, from which reading their datasets' edges may be quicker than asking for their own
_HUB = 500  # edges of fewer objects, from which it may be quicker too

Writings = Iterable[tuple[str | None, Writing]]
Opaque = dict[Key, list[Cover]]  # the edges that any job calls opaque


def basis_in_words(basis: str, by_model: bool, run_state: str | None, assumed: bool) -> str:
    """With whatever casts doubt on it, after commas."""
    return basis + ", assumed" * assumed + ", model-derived" * by_model + (f", run {run_state}" if run_state else "")


def links_in(writings: Writings, opaque_keys: Opaque, texts: dict[str, str], certain: bool = False) -> Iterator[Link]:
    """One for each edge. `opaque_keys` gains the opaque ones; with `certain`, as if there were no assumed edges."""
    reported = set()
    one = texts.setdefault
    for space, writing in writings:
        claim, run_state = writing["claim"], writing.get("run_state")
        for packed in writing["edges"]:
            source, target, kind, opaque, basis, by_model, _, _, effect, assumed, read, wrote, covers = packed
            if opaque and not (certain and assumed):
                opaque_keys.setdefault((source, target, kind), []).extend(covers or ())
            if claim:
                if (edge := reported_key(space, writing["job"], packed)) in reported:
                    continue
                reported.add(edge)
            if by_model or run_state or assumed:
                basis = basis_in_words(basis, by_model, run_state, assumed)
            source, target, kind, basis = one(source, source), one(target, target), one(kind, kind), one(basis, basis)
            yield tuple.__new__(Link, (source, target, kind, opaque, basis, assumed, read, wrote, effect))


class Neighbours:
    """`read` gives the edges into some datasets. Without it, all are looked up."""

    def __init__(
        self,
        objects: Objects,
        upstream: bool,
        templates: Sequence[str],
        read: Callable[[list[str]], Writings] | None,
        certain: bool,
    ) -> None:
        self._graphs, self._upstream, self._templates, self._reader = objects.graphs, upstream, templates, read
        self.owner = cache(dataset_iri)
        self.opaque: Opaque = {}
        self._objects, self._certain = objects, certain
        self._covered: dict[Key, frozenset[str]] = {}
        self.is_wide = False  # whether some level's edges were read by dataset
        self._looked_up: dict[str, Sequence[Link]] = {}
        self._met: defaultdict[str, list[Link]] = defaultdict(list)  # in the datasets that were read
        self._whole: set[str] = set()  # the datasets that have all their links there, and so have their columns
        self._read: set[str] = set()
        self._texts: dict[str, str] = {}
        self._details: dict[str, dict[Key, list[Link]]] = {}  # by the dataset that they lead into

    def shared(self, texts: Collection[str]) -> Iterator[str]:
        """One copy of each. A wide walk waits for memory more than for the processor."""
        return map(self._texts.setdefault, texts, texts)

    def of(self, iris: Collection[str]) -> Iterator[Link]:
        """For objects that were fetched."""
        return chain.from_iterable(map(self._looked_up.get, iris, map(self._met.get, iris, repeat(()))))

    def detailed(self, links: Iterable[Link], keys: Container[Key] | None = None) -> list[Link]:
        """Replace the links that were looked up, or only those with some keys, by each job's own."""
        links = list(links)
        unread = {link[:3] for link in links if link.basis == UNREAD and (keys is None or link[:3] in keys)}
        if not unread or self._reader is None:
            return links
        lacking = sorted({self.owner(target) for _, target, _ in unread} - self._details.keys())
        self._details |= {dataset: defaultdict(list) for dataset in lacking}
        for link in links_in(self._reader(lacking), self.opaque, self._texts, self._certain):
            self._details[self.owner(link.target)][link[:3]].append(link)
        kept = [link for link in links if link[:3] not in unread]
        return kept + [link for key in sorted(unread) for link in self._details[self.owner(key[1])][key]]

    def covered(self, key: Key) -> frozenset[str]:
        """Return the columns, at both ends, that an opaque edge does not stand for."""
        if key not in self._covered:
            covers = [Cover(*cover) for cover in self.opaque.get(key, ())]
            ends: list[Collection[str]] = [(), ()]
            if any(cover.read is not None or cover.placed for cover in covers):
                self._objects.fetch(key[:2])
                ends = [self._objects.cards[iri]["columns"] for iri in key[:2]]
            self._covered[key] = frozenset(covered_by_all(covers, ends[0], ends[1], self._certain))
        return self._covered[key]

    def reads_known_columns(self, key: Key) -> bool:
        """Return whether an opaque edge stands only for columns of its source that have names."""
        covers = [Cover(*cover) for cover in self.opaque.get(key, ())]
        return bool(covers) and all(one.read is not None and not (self._certain and one.read_assumed) for one in covers)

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
        for link in links_in(self._reader(unread), self.opaque, self._texts, self._certain):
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
        """An edge that is opaque, assumed or between fields is read in full, as the rules ask more of it."""
        keys: dict[Key, None] = {}
        marked: set[Key] = set()
        for iri, predicate, other in rows:
            key = (other, iri, KINDS[predicate]) if self._upstream else (iri, other, KINDS[predicate])
            keys[key] = None
            if predicate != PREDICATES[key[2]]:
                marked.add(key)
        if self._reader is None:  # a document's edge can only be opaque
            self.opaque |= {key: [] for key in marked}
        links = [Link(*key, False, UNREAD) for key in keys]
        found: dict[str, list[Link]] = {iri: [] for iri in iris}
        for link in self.detailed(links, marked) if marked else links:
            found[link.target if self._upstream else link.source].append(link)
        return found

"""Tags: which objects were given one, and how far it spreads along data edges."""

from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import asdict
from itertools import product
from typing import NamedTuple

from provgraph.index.canonical_names import naming
from provgraph.index.settings import declared
from provgraph.lineage import trace
from provgraph.lineage.neighbours import EdgeLookup
from provgraph.lineage.objects import Objects
from provgraph.lineage.templates import run
from provgraph.lineage.walk_edges import EdgeSummary
from provgraph.model.curation import Tagged
from provgraph.model.field_paths import carried
from provgraph.model.lineage import COPY, DATA, MASKED, UNMASKED
from provgraph.model.names import Name
from provgraph.records.terms import dataset_iri, is_column

KIND = "tag"
_DEEPEST = 4  # parts of a field's path, past which a tag holds for the whole column


class _Carrier(NamedTuple):
    """An object that a tag has reached."""

    iri: str
    origin: str
    field: str = ""  # the part of a column that has the tag
    covered: Container[str] = ()  # the columns of a dataset that the edge into it does not stand for
    hidden: bool = False  # it holds the value masked, and has no tag unless a decryption follows


class Marking(NamedTuple):
    key: str  # of its declaration; a file's has none
    tag: str
    iri: str  # under today's mappings
    label: str  # the object's name when it was tagged
    stop: bool  # the object does not take the tag from upstream


def markings(objects: Objects) -> list[Marking]:
    names = naming(objects.index)
    return [
        Marking(key, said["tag"], names.iri(name, said["parts"]), said["label"], said["stop"])
        for key, said in declared(objects.index, KIND).items()
        for name in [Name(said["namespace"], tuple(said["dataset"]), said["column"])]
    ]


def all_markings(objects: Objects) -> list[Marking]:
    """Return those that users and files give, with each tag in one spelling. A user's stop overrules a file."""
    given = markings(objects)
    stopped = {(one.tag.casefold(), one.iri) for one in given if one.stop}
    in_files = sorted((tag, iri) for iri, tag in run(objects.graphs, "internal/tags"))
    given += (Marking("", tag, iri, "", False) for tag, iri in in_files if (tag.casefold(), iri) not in stopped)
    spellings: dict[str, str] = {}
    return [one._replace(tag=spellings.setdefault(one.tag.casefold(), one.tag)) for one in given]


def tagged(objects: Objects, tag: str | None = None) -> list[Tagged]:
    """Every object that has a tag, or that one."""
    given = [one for one in all_markings(objects) if tag is None or one.tag.casefold() == tag.casefold()]
    found = _Spreading(objects, None).of(given)
    return sorted(found, key=lambda one: (one.tag, one.namespace, one.name))


def tags_of(objects: Objects, iri: str) -> list[Tagged]:
    if not (given := all_markings(objects)):
        return []
    upstream = trace.reach(objects, iri, True, "none", None, None, DATA).nodes.depths
    datasets = set(map(dataset_iri, upstream))
    found = _Spreading(objects, datasets).of([one for one in given if dataset_iri(one.iri) in datasets], iri)
    return sorted(found, key=lambda one: (one.tag, one.name))


class _Spreading:
    """Follows tags downstream, by the rules of a trace. With `datasets`, only within those."""

    def __init__(self, objects: Objects, datasets: Container[str] | None) -> None:
        self._objects, self._datasets = objects, datasets
        self._lookup = EdgeLookup(objects, upstream=False)
        self._leaving: dict[str, list[EdgeSummary]] = {}

    def of(self, given: list[Marking], only: str | None = None) -> Iterator[Tagged]:
        """Return the objects that have the tags, or `only` one object and its columns."""
        objects = self._objects
        objects.fetch(one.iri for one in given)
        by_tag = defaultdict(list)
        for one in given:
            by_tag[one.tag].append(one)
        for tag, own in by_tag.items():
            origins = sorted({one.iri for one in own if not one.stop and objects.has(one.iri)})
            for iri, (origin, unsure, assumed) in self._reached(origins, {one.iri for one in own if one.stop}).items():
                if only in (None, iri, dataset_iri(iri)):
                    inherited = None if origin == iri else objects[origin].name
                    yield Tagged(
                        **asdict(objects[iri]), tag=tag, inherited_from=inherited, dataset_level=unsure, assumed=assumed
                    )

    def _reached(self, origins: list[str], stops: set[str]) -> dict[str, tuple[str, bool, bool]]:
        """Return each object with its nearest origin, and whether an opaque and an assumed edge lie on the way.

        The surest way to an object counts, so the ways are followed in that order.
        """
        reached: dict[str, tuple[str, bool, bool]] = {}
        seen: set[tuple[str, str, bool]] = set()
        levels: dict[tuple[bool, ...], list[_Carrier]] = {doubts: [] for doubts in product((False, True), repeat=2)}
        levels[False, False] = [_Carrier(iri, iri) for iri in origins]
        for unsure, assumed in levels:
            while level := levels[unsure, assumed]:
                levels[unsure, assumed] = []
                self._objects.fetch(one.iri for one in level)
                level = [*level, *(member for one in level for member in self._members(one))]
                level = [
                    one for one in level if one.iri == one.origin or stops.isdisjoint((one.iri, dataset_iri(one.iri)))
                ]
                self._fetch({iri for one in level for iri in (one.iri, dataset_iri(one.iri))})
                for one in level:
                    if (one.iri, one.field, one.hidden) not in seen:
                        seen.add((one.iri, one.field, one.hidden))
                        if not one.hidden:
                            reached.setdefault(one.iri, (one.origin, unsure, assumed))
                        for link, onward in self._onward(one):
                            levels[unsure or link.opaque, assumed or link.assumed].append(onward)
        return reached

    def _members(self, one: _Carrier) -> Iterator[_Carrier]:
        columns = () if is_column(one.iri) else self._objects.cards[one.iri]["columns"]
        return (_Carrier(column, one.origin, hidden=one.hidden) for column in columns if column not in one.covered)

    def _fetch(self, iris: set[str]) -> None:
        lacking = sorted(iris - self._leaving.keys())
        self._leaving |= {iri: [] for iri in lacking}
        self._lookup.fetch(lacking)
        links = [link for link in self._lookup.leaving(lacking) if link.kind == DATA]
        inside = (link for link in links if self._datasets is None or dataset_iri(link.target) in self._datasets)
        for link in sorted(self._lookup.by_job(inside)):
            # The rest only stand beside column edges, or count rows.
            if link.opaque or is_column(link.source):
                self._leaving[link.source].append(link)

    def _onward(self, one: _Carrier) -> Iterator[tuple[EdgeSummary, _Carrier]]:
        for link in self._leaving[one.iri] if is_column(one.iri) else ():
            field = carried(one.field, link.source_field, link.target_field, link.effect == COPY)
            if field is not None:  # a cycle may nest a field in itself for ever
                field = field if field.count(".") < _DEEPEST else ""
                yield link, _Carrier(link.target, one.origin, field, hidden=_is_hidden(one, link))
        for link in self._leaving[dataset_iri(one.iri)]:
            covered = self._lookup.covered(link[:3])
            if one.iri not in covered:
                yield link, _Carrier(link.target, one.origin, covered=covered, hidden=_is_hidden(one, link))


def _is_hidden(carrier: _Carrier, link: EdgeSummary) -> bool:
    return link.effect == MASKED or (carrier.hidden and link.effect != UNMASKED)

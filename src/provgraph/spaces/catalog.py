"""The columns of every dataset, from all the files that define it."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, partial, reduce
from typing import Any

from provgraph.lineage.mappings import Mappings
from provgraph.model.evidence import COLUMNS, SHARDS, STATED, Wildcard, question, subject_of, unpacked
from provgraph.model.names import FACT, Column, Name
from provgraph.model.namesakes import namesake_facts
from provgraph.model.revisions import Definition
from provgraph.model.shapes import HARVESTED, UNKNOWN, Shape, altered
from provgraph.spaces.inference import inferred_columns

INFERENCE = "\0inference"  # the job that defines what follows from all the others' facts

Namespaces = Mapping[str, Mapping[str, Any]]  # as they are declared


class SpaceCatalog:
    """Names that the mappings make one have one shape. Symlinks play no part, as any run may change them."""

    def __init__(self, definitions: Mapping[str, Sequence[Definition]], namespaces: Namespaces | None = None) -> None:
        self.namespaces = namespaces or {}
        self._mappings = Mappings(self.namespaces)
        self._keys: dict[Name, Name] = {}
        self._by_job: dict[str, Sequence[Definition]] = {}
        self._by_dataset: defaultdict[Name, dict[str, list[Definition]]] = defaultdict(dict)
        for job, own in definitions.items():
            self.replace(job, own)

    def key(self, dataset: Name) -> Name:
        """The same for all the names of a dataset."""
        if dataset not in self._keys and (table := subject_of(dataset)):
            self._keys[dataset] = question(dataset.dataset[2], self.key(table))
        elif dataset not in self._keys:
            mapped = self._mappings.mapped(dataset)
            # What is known of a routine names tables as they are seen from its own database.
            usable = mapped and (dataset.dataset[0] or not self._is_remote(dataset, mapped.name))
            self._keys[dataset] = mapped.name if mapped and usable else dataset
        return self._keys[dataset]

    def _is_remote(self, written: Name, key: Name) -> bool:
        own = self._mappings.bound_to(written.namespace) or self._mappings.label(written.namespace)
        return key.namespace not in (own, written.namespace)

    def replace(self, job: str, definitions: Sequence[Definition]) -> set[Name]:
        """Set what a job defines, and give the keys of the datasets whose shape may have changed."""
        before = self._by_job.get(job, ())
        if list(before) == list(definitions):
            return set()
        self._by_job[job] = definitions
        before, definitions = ([*some, *namesake_facts(job, some)] for some in (before, definitions))
        for definition in before:
            self._by_dataset[self.key(definition.dataset)].pop(job, None)
        for definition in definitions:
            self._by_dataset[self.key(definition.dataset)].setdefault(job, []).append(definition)
        return {self.key(definition.dataset) for definition in (*before, *definitions)}

    def inferences(self) -> list[Definition]:
        """Return what follows from the facts that the jobs state now. The job `INFERENCE` is to define it."""
        stated = {
            (definition.dataset.namespace, column)
            for name, by_job in self._by_dataset.items()
            if name.dataset == (*FACT, STATED)
            for own in by_job.values()
            for definition in own
            for column in definition.columns
        }
        written: dict[Name, Name] = {}  # a name for each key, as a key need not be its own key

        def named(namespace: str, parts: list[str]) -> Name:
            name = Name(namespace, tuple(parts))
            written.setdefault(key := self.key(name), name)
            return key

        facts = [unpacked(column, partial(named, namespace)) for namespace, column in sorted(stated)]
        answers = [(COLUMNS, *pair) for pair in inferred_columns(facts, cache(self._removed)).items()]
        answers += ((SHARDS, fact.table, self._shards(fact.table)) for fact in facts if isinstance(fact, Wildcard))
        return [
            Definition(question(kind, written[table]), "add", tuple(columns.values()))
            for kind, table, columns in answers
            if columns
        ]

    def _changes(self, key: Name) -> list[Definition]:
        return [change for own in self._by_dataset.get(key, {}).values() for change in own]

    def _removed(self, key: Name) -> set[str]:
        """Return the keys of the columns that some job drops from a dataset or renames."""
        changes = self._changes(key)
        dropped = {column.key for change in changes if change.action == "drop" for column in change.columns}
        return dropped.union(change.columns[0].key for change in changes if change.action == "rename")

    def _shards(self, wildcard: Name) -> dict[str, Column]:
        *schema, pattern = wildcard.dataset
        return {
            last: Column(last, last)
            for name in self._by_dataset
            if (last := name.dataset[-1]).startswith(pattern[:-1]) and not last.endswith("*")
            if name[:2] == (wildcard.namespace, (*schema, last))
            if any(change.action == "create" for change in self._changes(name))
        }

    def definitions(self, job: str) -> Sequence[Definition]:
        return self._by_job.get(job, ())

    def defined(self) -> list[Name]:
        return [name for name, by_job in self._by_dataset.items() if by_job]

    def shape(self, dataset: Name, asker: str) -> Shape:
        """What the other jobs say. Their alterations apply in the order of their names, as migrations' do.

        Where a harvest defines the dataset, only the harvest counts.
        """
        by_job = self._by_dataset.get(key := self.key(dataset))
        if not by_job:
            return UNKNOWN
        if dataset.dataset[:2] == FACT:
            pooled = (change for job, own in by_job.items() if job != asker for change in own)
            return Shape(tuple(sorted({column for change in pooled for column in change.columns})), complete=False)
        harvests = [job for job, own in by_job.items() if own[-1].action == HARVESTED]
        jobs = sorted(harvests or by_job, key=_natural) if len(by_job) > 1 else list(by_job)
        creators = [job for job in jobs if any(change.action == "create" for change in by_job[job])]
        alterers = [job for job in jobs if job not in creators]
        if asker in alterers:  # a migration does not see the later ones
            del alterers[alterers.index(asker) :]
        alterations = [change for job in alterers for change in by_job[job]]
        shapes = {job: reduce(altered, [*by_job[job], *alterations], UNKNOWN) for job in creators if job != asker}
        shape = _agreed(shapes) if shapes else reduce(altered, alterations, UNKNOWN)
        if (shape.stands_for or shape.history) and self._is_remote(dataset, key):
            shape = shape._replace(stands_for=(), history=())  # those names mean something else from here
        return shape._replace(harvested=True) if harvests and harvests != [asker] else shape


def _natural(job: str) -> tuple[list[str], str]:
    """V2 comes before V10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", job)], job


def _agreed(shapes: dict[str, Shape]) -> Shape:
    if len(shapes) == 1:
        return next(iter(shapes.values()))
    complete = {job: shape for job, shape in shapes.items() if shape.complete}
    columns: dict[str, Column] = {}
    for shape in (*complete.values(), *shapes.values()):
        columns |= {column.key: column for column in shape.columns if column.key not in columns}
    agree = all([column.key for column in shape.columns] == list(columns) for shape in complete.values())
    history = max(shape.history for shape in shapes.values())
    return Shape(tuple(columns.values()), bool(complete), () if agree else tuple(shapes), history=history)


class RecordingCatalog:
    """One job's view, which remembers what it was told, so that a later change is noticed."""

    def __init__(self, catalog: SpaceCatalog, job: str) -> None:
        self._catalog = catalog
        self._job = job
        self.told: dict[Name, Shape] = {}

    def shape(self, dataset: Name) -> Shape:
        if dataset not in self.told:
            self.told[dataset] = self._catalog.shape(dataset, self._job)
        return self.told[dataset]

"""One side of a comparison: what exists in a space, and who uses it.

A side is a copy of the index with no graphs, filled by the code of a real load. Only the datasets that revised jobs
name are compared, so the cost follows the change.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from sys import maxsize
from typing import Generic, NamedTuple, TypeVar

from provgraph.index.jobs import failures
from provgraph.index.rows import ReferenceRow
from provgraph.index.use_outline import UseOutline
from provgraph.index.uses import dataset_uses, job_datasets, references_in
from provgraph.lineage.catalog.space_catalog import INFERENCE, SpaceCatalog
from provgraph.lineage.edges import by_name, edges_into
from provgraph.lineage.objects import Objects
from provgraph.lineage.sides import Side
from provgraph.model.errors import ProvgraphError
from provgraph.model.lineage import COPY, DATA, RETIRED, SEMANTIC
from provgraph.model.migrations import JOURNAL
from provgraph.model.names import Column, Name
from provgraph.model.results import Edge, Node, Reference
from provgraph.model.routines import SIGNATURE
from provgraph.model.schemas import Shape
from provgraph.quality.diff.impacts import Impacts
from provgraph.readers.files.companions import Nearby
from provgraph.readers.files.text import decode
from provgraph.readers.projects.dbt.jobs import listing_of
from provgraph.readers.projects.dbt.nodes import DbtNode
from provgraph.readers.registry import Source
from provgraph.readers.sql import lexer
from provgraph.records.terms import dataset_iri, script_iri

PUBLISHED = ("model", "report")  # the types of dataset that hold measures, metrics and the fields of reports

_STAR = re.compile(r"(?:^|\.)\*(?:$| (?:except|exclude|replace|rename)\b)", re.IGNORECASE)
_NAME = re.compile(rf"(?:(?:[^\W\d]\w*+|{lexer.QUOTED_NAME})\.?)+")
_CAST = re.compile(r"(?:TRY_|SAFE_)?CAST\((.+) AS ([\w ]+(?:\([\w, ]+\))?)\)", re.IGNORECASE | re.DOTALL)
_V = TypeVar("_V")


class JobReference(NamedTuple):
    """A statement that names an object without an edge."""

    job: str
    line: int
    statement: str  # its operation and name, if it writes nothing


class ByObject(Generic[_V]):
    """A value for each object, which `read` gives for some datasets and their columns when one is first asked for."""

    def __init__(self, read: Callable[[set[str]], Iterable[tuple[str, _V]]], default: Callable[[], _V]) -> None:
        self._read, self._default = read, default
        self._values: dict[str, _V] = {}
        self._members: dict[str, list[str]] = {}  # of each dataset that has been read, the objects with a value
        self._seen: set[str] = set()  # by `among`, so their datasets have been read

    def fetch(self, datasets: Iterable[str]) -> None:
        """Read some datasets together, which is quicker than one by one."""
        if missing := {dataset for dataset in datasets if dataset not in self._members}:
            values = dict(self._read(missing))
            self._values |= values
            self._members |= {dataset: [] for dataset in missing}
            for iri in values:
                self._members[dataset_iri(iri)].append(iri)

    def members(self, dataset: str) -> list[str]:
        """Return those of a dataset and its columns that have a value."""
        self.fetch([dataset])
        return self._members[dataset]

    def among(self, iris: Collection[str]) -> set[str]:
        """Return those of some objects that have a value."""
        self.fetch(map(dataset_iri, unseen := set(iris) - self._seen))
        self._seen |= unseen
        return self._values.keys() & iris

    def __contains__(self, iri: str) -> bool:
        if iri not in self._values and (dataset := dataset_iri(iri)) not in self._members:
            self.fetch([dataset])
        return iri in self._values

    def __getitem__(self, iri: str) -> _V:
        return self._values[iri] if iri in self._values or iri in self else self._default()


class State:
    """One side of a comparison. Its edges and columns are read only for the datasets that are asked about."""

    def __init__(self, side: Side) -> None:
        self.snapshot = snapshot = side.snapshot
        self.label, self.files, self.file_of = side.label, side.files, side.file_of
        self.programs, self.dbt_parts = side.programs, side.dbt_parts
        self.objects = Objects(snapshot)
        self.objects.fetch()
        self.uses = UseOutline(snapshot.index)
        in_force = {iri: state for iri, state in side.in_force.items() if state.status != RETIRED}
        self._names = {iri: state.name for iri, state in in_force.items()}
        self.jobs = {state.name: state for state in in_force.values()}
        self.attempts = self.jobs | {state.name: state for state in failures(snapshot.index).values()}
        self.inputs = ByObject[list[Edge]](self._read_inputs, list)
        self.outputs = ByObject[list[Edge]](self._read_outputs, list)
        self.readers = ByObject[set[str]](partial(_jobs_by_object, self.outputs), set)
        self.writers = ByObject[set[str]](partial(_jobs_by_object, self.inputs), set)
        self._reference_rows = ByObject[list[ReferenceRow]](self._read_reference_rows, list)
        self.references = ByObject[list[JobReference]](self._read_references, list)
        self.declared = ByObject[str](self._read_declared, str)  # what a definition lists, with its type if known
        self.existing = ByObject[bool](self._read_existing, bool)
        self.naming_jobs: defaultdict[str, set[str]] = defaultdict(set)  # jobs, by dataset
        for dataset, keys in self.uses.naming_assertions.items():
            self.naming_jobs[dataset] = {self._names[job] for job, _ in keys if job in self._names}
        self.creators: defaultdict[str, set[str]] = defaultdict(set)
        self.definers: defaultdict[str, set[str]] = defaultdict(set)  # those that alter it too
        self.routines: dict[Name, str] = {}  # with the job that defines each
        self.gone: dict[str, Column] = {}  # what migrations have removed, as `Shape.gone` gives it
        self.migrations: set[str] = set()  # jobs
        self.complete: set[str] = set()  # the datasets whose columns are all known
        self._shapes: defaultdict[str, dict[Name, Shape]] = defaultdict(dict)  # by dataset, under its written names
        self._edges_from: defaultdict[str, list[Edge]] = defaultdict(list)  # by dataset, among the inputs read so far
        self.text = cache(self._text)
        self.lines = cache(lambda job: self.text(job).split("\n"))
        self._lines_by_word = cache(self._words)
        self._starts = cache(lambda job: sorted(statement.line for statement in self.files[job].statements))
        self._add_definitions()

    def _read_inputs(self, datasets: set[str]) -> Iterable[tuple[str, list[Edge]]]:
        inputs = defaultdict(list)
        for edge in sorted(edges_into(self.objects, datasets), key=by_name):
            if edge.kind != SEMANTIC:
                inputs[edge.target_id].append(edge)
                self._edges_from[dataset_iri(edge.source_id)].append(edge)
        return inputs.items()

    def _read_outputs(self, datasets: set[str]) -> Iterable[tuple[str, list[Edge]]]:
        self.inputs.fetch(self.uses.fed_by(datasets))
        outputs = defaultdict(list)
        for dataset in datasets:
            for edge in sorted(self._edges_from[dataset], key=by_name):
                outputs[edge.source_id].append(edge)
        return outputs.items()

    def _read_reference_rows(self, datasets: set[str]) -> Iterable[tuple[str, list[ReferenceRow]]]:
        rows = defaultdict(list)
        for row in references_in(self.snapshot.index, datasets):
            for iri in {row.object, dataset_iri(row.object)}:
                rows[iri].append(row)
        return rows.items()

    def _read_references(self, datasets: set[str]) -> Iterator[tuple[str, list[JobReference]]]:
        self._reference_rows.fetch(datasets)
        for iri in (iri for dataset in datasets for iri in self._reference_rows.members(dataset)):
            rows = (row for row in self._reference_rows[iri] if row.job in self._names)
            yield iri, [JobReference(self._names[row.job], row.line, row.statement) for row in rows]

    def _read_declared(self, datasets: set[str]) -> Iterator[tuple[str, str]]:
        for dataset, use in dataset_uses(self.snapshot.index, datasets):
            if use["type"] not in PUBLISHED or not (job := self._names.get(use["job"])):
                continue
            # A report may name a field that its model lacks. A dbt project names only those that it has.
            if self.jobs[job].reader == "dbt" or job in self.writers[dataset] or job not in self.users(dataset):
                yield from ((iri, "") for iri in (dataset, *use["columns"]))
        for dataset in datasets:
            for name, shape in self._shapes.get(dataset, {}).items():
                yield dataset, ""
                yield from ((self.iri(name.child(column.key)), column.type) for column in shape.columns)

    def _read_existing(self, datasets: set[str]) -> Iterator[tuple[str, bool]]:
        """Yield what is declared or written. A definition outweighs a write to a column that it lacks."""
        self.declared.fetch(datasets)
        self.inputs.fetch(datasets - self.complete)
        for dataset in datasets:
            if dataset not in self.complete and (written := self.inputs.members(dataset)):
                yield from ((iri, True) for iri in (dataset, *written) if iri not in self.gone)
            yield from ((iri, True) for iri in self.declared.members(dataset))

    def _add_definitions(self) -> None:
        names = self.uses.naming
        catalog = SpaceCatalog({name: state.definitions for name, state in self.jobs.items()}, names.mappings.declared)
        catalog.replace(INFERENCE, catalog.inferences())
        self._key, self.iri = catalog.key, names.iri
        self.shape_of = cache(lambda name: catalog.shape(name, ""))
        for job, change in ((job, definition) for job, state in self.jobs.items() for definition in state.definitions):
            if (name := change.dataset).kind == "fact":
                self.migrations |= {job} if name.fact_kind == JOURNAL else set()
                continue
            shape, iri = self.shape_of(name), names.iri(name)
            self.gone |= {names.iri(name.child(column.key)) if column.key else iri: column for column in shape.gone}
            if shape.is_gone:  # the earlier migrations still define it
                continue
            self.definers[iri].add(job)
            if change.action == "create":
                self.creators[iri].add(job)
                if name.routine_suffix == SIGNATURE:
                    self.routines[catalog.key(name)] = job
            if self.objects.has(iri) and len(self.definers[iri]) == 1:
                self._shapes[iri][name] = shape
                self.complete |= {iri} if shape.complete else set()

    def differences(self, other: "State") -> set[str]:
        """Return the datasets whose edges, uses or definitions may be different in another state."""
        revised = {
            str(script_iri(job))
            for first, second in ((self.attempts, other.attempts), (self.jobs, other.jobs))
            for job in first.keys() | second.keys()
            if job not in first or job not in second or first[job].revision != second[job].revision
        }
        datasets = self.uses.differences(other.uses, revised)
        datasets |= {dataset_iri(iri) for iri in self.gone.keys() ^ other.gone.keys()}
        for first, second in ((self._shapes, other._shapes), (self.creators, other.creators)):
            datasets |= {iri for iri in first.keys() | second.keys() if first.get(iri) != second.get(iri)}
        return datasets

    @cached_property
    def _impacts(self) -> Impacts:
        return Impacts(self.objects, self.uses)

    def impact(self, iri: str) -> tuple[list[Node], list[Reference]]:
        """Return what depends on an object, by data or control, and the statements that name any of that."""
        reached = self._impacts.of(iri)
        depths, describe = reached.nodes.depths, reached.nodes.describe
        named = sorted(
            map(describe, self._reference_rows.among(depths)),
            key=lambda node: (node.id != iri, node.depth, node.dataset, node.column or "", node.id),
        )
        references = reached.references(node.id for node in named) if named else []
        return [describe(other) for other, depth in depths.items() if depth], references

    def writes_anything(self, job: str) -> bool:
        iri = script_iri(job)
        return bool(job_datasets(self.snapshot.index, [iri])[iri].writes)

    def users(self, iri: str) -> set[str]:
        return self.readers[iri] | {reference.job for reference in self.references[iri]}

    def callers(self, routine: Name) -> list[str]:
        return sorted(job for job, state in self.jobs.items() if routine in map(self._key, state.consulted))

    def feeds(self, iri: str) -> list[Edge]:
        """Return the data edges into an object."""
        return [edge for edge in self.inputs[iri] if edge.kind == DATA]

    def unknown_sources(self, dataset: str) -> set[str]:
        """Return the datasets that fill this one in ways that are not known by column."""
        return {edge.source_id for edge in self.feeds(dataset) if edge.opaque}

    def kind_of(self, iri: str) -> str:
        """Return the type of the dataset that an object is or belongs to."""
        return self.objects.datasets[dataset_iri(iri)]["type"]

    def declared_type(self, column: str) -> str:
        """Return the type that DDL gives a column, or else the cast that makes it."""
        types = {_cast_in(edge.expression or "") for edge in self.feeds(column)}
        return self.declared[column] or (types.pop() if len(types) == 1 else "")

    def type_of(self, column: str) -> str:
        """Return a column's own type, or else that of the column that it copies."""
        seen = set()
        while not (declared := self.declared_type(column)) and column not in seen:
            seen.add(column)
            edges = self.feeds(column)
            if len(edges) == 1 and edges[0].effect == COPY and not edges[0].paths:
                column = edges[0].source_id
        return declared

    def with_columns(self, iri: str) -> list[str]:
        """Return a column, or a dataset and its columns."""
        return [iri, *(self.objects.datasets[iri]["columns"] if iri in self.objects.datasets else ())]

    def dbt_nodes(self, job: str) -> list[DbtNode]:
        """Return the nodes that a file of a dbt project holds."""
        if (state := self.jobs.get(job)) and state.reader == "dbt":
            original = partial(self.snapshot.log.original, self.snapshot.space)
            with suppress(ProvgraphError):
                kept = {
                    pattern: {path: original(digest) for path, digest in files} for pattern, files in state.companions
                }
                listing = listing_of(Source(job, b"", state.settings, nearby=Nearby(kept))) or {"nodes": {}}
                return [DbtNode(key, fields) for key, fields in listing["nodes"].items()]
        return []

    def has_failed_yaml(self) -> bool:
        """Return whether a dbt project lacks what one of its YAML files says."""
        return any(
            is_yaml(job) and state.status == "other-error"
            for job, state in self.attempts.items()
            if state.reader == "dbt"
        )

    def _words(self, job: str) -> dict[str, list[int]]:
        """Return the lines of each folded word of a job's file."""
        lines = defaultdict(list)
        for number, text in enumerate(self.lines(job), 1):
            for token in words_in(text):
                lines[token].append(number)
        return lines

    def lines_with(self, job: str, name: str) -> list[int]:
        """Return the lines of a job's file that have the last word of a name."""
        return self._lines_by_word(job).get("".join(words_in(name)[-1:]), [])

    def statement_at(self, job: str, line: int) -> range:
        """Return the lines from the start of a statement to that of the next."""
        starts = self._starts(job)
        position = bisect_right(starts, line)
        return range(starts[position - 1] if position else 1, starts[position] if position < len(starts) else maxsize)

    def line_of(self, job: str, name: str, start: int = 1) -> int | None:
        """Return the first line of a job's file, from `start` on, that has a name as a word."""
        return next((line for line in self.lines_with(job, name) if line >= start), None)

    def _text(self, job: str) -> str:
        """Return the job's file as it was last seen, if a copy is kept."""
        if state := self.attempts.get(job):
            with suppress(ProvgraphError):
                return decode(self.snapshot.log.original(self.snapshot.space, state.content), state.settings.encoding)
        return ""


def _jobs_by_object(edges: ByObject[list[Edge]], datasets: set[str]) -> Iterable[tuple[str, set[str]]]:
    """Return the jobs that give each object's edges. A dataset has those of its columns too."""
    edges.fetch(datasets)
    jobs: defaultdict[str, set[str]] = defaultdict(set)
    for dataset in datasets:
        for iri in edges.members(dataset):
            jobs[iri] |= (own := {edge.job for edge in edges[iri]})
            jobs[dataset] |= own
    return jobs.items()


def is_star(edge: Edge) -> bool:
    """Return whether a `*` makes the edge, so that its statement does not name the column."""
    texts = (edge.expression or "").split("; ")
    return edge.source_column == edge.target_column and all(_STAR.search(text) for text in texts)


def is_yaml(job: str) -> bool:
    return job.lower().endswith((".yml", ".yaml"))


def computation(expression: str) -> tuple[str, ...]:
    """Return the steps of an edge's expression that do more than pass a column on."""
    return tuple(text for text in expression.split("; ") if not (_NAME.fullmatch(text) or _STAR.search(text)))


def _cast_in(expression: str) -> str:
    """Return the type of a value that is cast once, and otherwise only passed on.

    >>> _cast_in("CAST(a + 1 AS DECIMAL(9, 2)); t.b"), _cast_in("CAST(a AS INT) + CAST(b AS INT)")
    ('DECIMAL(9, 2)', '')
    """
    steps = computation(expression)
    if len(steps) != 1 or not (cast := _CAST.fullmatch(steps[0])):
        return ""
    depth = 0
    for character in cast[1]:
        if (depth := depth + (character == "(") - (character == ")")) < 0:
            return ""
    return cast[2]


def words_in(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def word(name: str, after: str = "") -> re.Pattern[str]:
    """Return a pattern for a name as a whole word, in any case. `after` is a pattern for what precedes it."""
    return re.compile(rf"{after}(?<!\w){re.escape(name)}(?!\w)", re.IGNORECASE)

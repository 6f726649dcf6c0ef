"""One side of a comparison: what exists in a space, and who uses it."""

import re
from bisect import bisect_right
from collections import defaultdict
from contextlib import suppress
from functools import cache, partial
from sys import maxsize
from typing import NamedTuple

from provgraph.index.canonical_names import naming
from provgraph.index.jobs import failures, job_states
from provgraph.index.uses import dataset_uses, job_datasets, references_in
from provgraph.lineage.catalog.space_catalog import INFERENCE, SpaceCatalog
from provgraph.lineage.edges import all_edges
from provgraph.lineage.objects import Objects
from provgraph.lineage.sides import Side
from provgraph.model.errors import ProvgraphError
from provgraph.model.lineage import COPY, DATA, RETIRED, SEMANTIC
from provgraph.model.migrations import JOURNAL
from provgraph.model.names import Column, Name
from provgraph.model.results import Edge
from provgraph.model.routines import SIGNATURE
from provgraph.readers.files.companions import Nearby
from provgraph.readers.files.text import decode
from provgraph.readers.projects.dbt.jobs import listing_of
from provgraph.readers.projects.dbt.nodes import DbtNode
from provgraph.readers.registry import Source
from provgraph.readers.sql import lexer
from provgraph.records.documents.names import is_versioned
from provgraph.records.terms import dataset_iri, script_iri

PUBLISHED = ("model", "report")  # the types of dataset that hold measures, metrics and the fields of reports

_STAR = re.compile(r"(?:^|\.)\*(?:$| (?:except|exclude|replace|rename)\b)", re.IGNORECASE)
_NAME = re.compile(rf"(?:(?:[^\W\d]\w*+|{lexer.QUOTED_NAME})\.?)+")
_CAST = re.compile(r"(?:TRY_|SAFE_)?CAST\((.+) AS ([\w ]+(?:\([\w, ]+\))?)\)", re.IGNORECASE | re.DOTALL)


class JobReference(NamedTuple):
    """A statement that names an object without an edge."""

    job: str
    line: int
    statement: str  # its operation and name, if it writes nothing


class State:
    """One side of a comparison, with its edges, definitions and jobs arranged for looking up."""

    def __init__(self, side: Side) -> None:
        self.snapshot = snapshot = side.snapshot
        self.label, self.files, self.file_of = side.label, side.files, side.file_of
        self.programs, self.dbt_parts = side.programs, side.dbt_parts
        self.objects = Objects(snapshot)
        self.jobs = {state.name: state for state in job_states(snapshot.index).values() if state.status != RETIRED}
        self.attempts = self.jobs | {state.name: state for state in failures(snapshot.index).values()}
        self.inputs: defaultdict[str, list[Edge]] = defaultdict(list)
        self.outputs: defaultdict[str, list[Edge]] = defaultdict(list)
        self.readers: defaultdict[str, set[str]] = defaultdict(set)  # jobs, by object
        self.writers: defaultdict[str, set[str]] = defaultdict(set)
        self.references: defaultdict[str, list[JobReference]] = defaultdict(list)
        self.naming_jobs: defaultdict[str, set[str]] = defaultdict(set)  # jobs, by dataset
        self.creators: defaultdict[str, set[str]] = defaultdict(set)
        self.definers: defaultdict[str, set[str]] = defaultdict(set)  # those that alter it too
        self.routines: dict[Name, str] = {}  # with the job that defines each
        self.declared: dict[str, str] = {}  # what a definition lists, each with its type if that is known
        self.gone: dict[str, Column] = {}  # what migrations have removed, as `Shape.gone` gives it
        self.migrations: set[str] = set()  # jobs
        self.complete: set[str] = set()  # the datasets whose columns are all known
        self.text = cache(self._text)
        self.lines = cache(lambda job: self.text(job).split("\n"))
        self._lines_by_word = cache(self._words)
        self._starts = cache(lambda job: sorted(statement.line for statement in self.files[job].statements))
        self._add_edges()
        self._add_uses()
        self._add_definitions()
        # A definition outweighs a write to a column that it lacks.
        written = (iri for iri, edges in self.inputs.items() if edges and dataset_iri(iri) not in self.complete)
        self.existing = {member for iri in written for member in (iri, dataset_iri(iri))} | self.declared.keys()
        self.existing -= self.gone.keys() - self.declared.keys()

    def _add_edges(self) -> None:
        for edge in all_edges(self.objects):
            if edge.kind != SEMANTIC and not is_versioned(edge.target_id):
                for jobs, iri in ((self.readers, edge.source_id), (self.writers, edge.target_id)):
                    jobs[iri].add(edge.job)
                    jobs[dataset_iri(iri)].add(edge.job)
                self.outputs[edge.source_id].append(edge)
                self.inputs[edge.target_id].append(edge)

    def _add_uses(self) -> None:
        names = {str(script_iri(name)): name for name in self.jobs}
        for reference in references_in(self.snapshot.index):
            for iri in {reference.object, dataset_iri(reference.object)} if reference.job in names else ():
                self.references[iri].append(JobReference(names[reference.job], reference.line, reference.statement))
        for dataset, use in dataset_uses(self.snapshot.index):
            if not (job := names.get(use["job"])):
                continue
            self.naming_jobs[dataset].add(job)
            only_reads = job in self.users(dataset) and job not in self.writers[dataset]
            # A report may name a field that its model lacks. A dbt project names only those that it has.
            if use["type"] in PUBLISHED and (self.jobs[job].reader == "dbt" or not only_reads):
                self.declared |= dict.fromkeys((dataset, *use["columns"]), "")

    def _add_definitions(self) -> None:
        names = naming(self.snapshot.index)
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
                self.declared |= {iri: ""} | {
                    names.iri(name.child(column.key)): column.type for column in shape.columns
                }
                self.complete |= {iri} if shape.complete else set()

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
        return self.declared.get(column) or (types.pop() if len(types) == 1 else "")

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

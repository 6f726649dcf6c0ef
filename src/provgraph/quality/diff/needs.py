"""Finds what still needs an object that is removed, narrowed or no longer filled."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from math import inf

from provgraph.model.lineage import ROW_CONTROL, Problem
from provgraph.model.names import Name
from provgraph.model.quality import Need
from provgraph.model.results import Edge, full_name
from provgraph.quality.diff.changes import Change
from provgraph.quality.diff.problems import is_mistake, missing_name
from provgraph.quality.diff.states import PUBLISHED, JobReference, State, is_star, word
from provgraph.readers.files.json import texts_at
from provgraph.records.terms import dataset_iri, is_column

_TEST = re.compile(r"but the test (\S+) names it")
_AGGREGATE = re.compile(r"(?:SUM|MIN|MAX|AVG|COUNT|MEDIAN)\(")
_SECTIONS = {"entities": "entity", "dimensions": "dimension", "exposures": "exposure", "saved_queries": "saved query"}
_SECTION = re.compile(rf"^\s*({'|'.join(_SECTIONS)}):", re.MULTILINE)
_PART = re.compile(r"(.+?\.tmdl):(\d+), ")
_TEST_LINES = 5  # within which a test in YAML has its arguments
_RESOLVING = ("sql", "dbt")  # the readers that report each name which is not there


class Needs:
    def __init__(self, change: Change) -> None:
        self._change, self._before, self._after = change, change.before, change.after
        self.explained: set[tuple[str, Problem]] = set()  # the new problems that a removal accounts for
        self._passed_to, self._own_needs = cache(self._star_targets), cache(self._of_one_removed)
        self._earlier_readers = cache(self._before.readers.__getitem__)

    def of_removed(self, removed: str) -> list[Need]:
        """Return what needs a removed object. A `*` passes the removal on to whoever reads its result."""
        reached, seen = [removed], {removed}
        needs: list[Need] = []
        for iri in reached:
            needs += self._own_needs(iri)
            for target in self._passed_to(iri):
                if target not in seen:
                    seen.add(target)
                    reached.append(target)
        if not is_column(removed):  # an edge between tables has the line of its statement
            name = self._before.objects[removed].dataset.rpartition(".")[2]
            needs = [self._at_name(need, name) if need.kind in ("job", "model") else need for need in needs]
        return self._completed(needs, reached)

    def _star_targets(self, iri: str) -> list[str]:
        return [edge.target_id for edge in self._before.outputs[iri] if self._passes_on(edge)]

    def _of_one_removed(self, iri: str) -> list[Need]:
        needs = list(self._uses(iri, writes=not is_column(iri) or iri in self._before.declared))
        needs += (*self._failures(iri), *self._uses_of_namesakes(iri))
        return [*needs, *self._tests_of(iri), *self._keys_of(iri)] if is_column(iri) else needs

    def _at_name(self, need: Need, name: str) -> Need:
        return replace(need, line=self._after.line_of(need.job, name, need.line) or need.line) if need.line else need

    def _keys_of(self, column: str) -> Iterator[Need]:
        """Yield the incremental model or snapshot whose configuration still names its own column."""
        after, subject = self._after, self._before.objects[column]
        for job in sorted(after.creators[dataset_iri(column)]):
            for node in after.dbt_nodes(job):
                is_keyed = node.kind == "snapshot" or node.materialized == "incremental"
                if is_keyed and node.identifier.casefold() == subject.dataset.rpartition(".")[2].casefold():
                    for key in ("unique_key", "updated_at", "check_cols", "event_time"):
                        if any(map(word(subject.column or "").search, texts_at(node.fields, "config", key))):
                            yield self.of_job(job, after.line_of(job, key) or 1)

    def _tests_of(self, column: str) -> Iterator[Need]:
        """Yield the tests that still have the column in an expression, where a word need not be a column."""
        after, name = self._after, self._before.objects[column].column or ""
        tests = {
            (reference.job, reference.statement) for reference in self._before.references[column] if reference.statement
        }
        references = after.references[dataset_iri(column)]
        for test in (reference for reference in references if (reference.job, reference.statement) in tests):
            end = min(
                (
                    reference.line
                    for reference in references
                    if reference.job == test.job and reference.line > test.line
                ),
                default=inf,
            )
            line = after.line_of(test.job, name, test.line)
            if line and line < min(end, test.line + _TEST_LINES):
                yield self._need_of_reference(test)

    def of_changed(self, iri: str, writes: bool) -> list[Need]:
        """Return what needs an object. With `writes`, jobs that fill it need it too, unless they define it."""
        return self._completed([*self._uses(iri, writes), *self._uses_of_namesakes(iri)], [iri])

    def of_routine(self, routine: Name) -> list[Need]:
        """Return a routine's callers.

        A migration may have called it before another dropped it, so one counts only if it now has a problem.
        """
        name, jobs = routine.dataset[-1], self._after.callers(routine)
        new = ((job, problem) for job in jobs for problem in self._change.problems.get(job, ()))
        failing = [(job, problem) for job, problem in new if missing_name(problem) == name.casefold()]
        self.explained.update(failing)
        jobs = [
            job
            for job in jobs
            if job in dict(failing) or job not in self._after.migrations or not self._after.shape_of(routine).gone
        ]
        return [self.of_job(job, self._after.line_of(job, name)) for job in jobs]

    def _passes_on(self, edge: Edge) -> bool:
        """Return whether a `*` makes the edge, and its target goes with its source. A table's own columns stay."""
        return is_column(edge.target_id) and is_star(edge) and edge.target_id in self._change.removed

    def _uses(self, iri: str, writes: bool) -> Iterator[Need]:
        """Yield what still has an edge with the object, or names it."""
        after = self._after
        owners = after.definers[dataset_iri(iri)] if is_column(iri) else set()
        for member in after.with_columns(iri):
            edges = [
                *after.outputs[member],
                *(edge for edge in after.inputs[member] if writes and edge.job not in owners),
            ]
            yield from (self._need_of_edge(edge, after) for edge in edges if not self._passes_on(edge))
        fillers = set() if writes else after.writers[dataset_iri(iri)]
        yield from (
            self._need_of_reference(reference)
            for reference in after.references[iri]
            if reference.job not in fillers | owners
        )

    def namesakes(self, dataset: str) -> Iterator[str]:
        """Yield what is likely to be the same table, named without its schema or by another connection."""
        if not self._before.creators[dataset] or not self._before.objects.has(dataset):
            return
        subject, after = self._before.objects[dataset], self._after
        for twin in self._undefined[subject.dataset.rpartition(".")[2].casefold()]:
            other = after.objects[twin]
            names = [f".{table.dataset.casefold()}" for table in (subject, other)]
            if other.namespace == subject.namespace:
                is_same = names[0] != names[1] and names[0].endswith(names[1]) and not after.writers[twin]
            else:
                unbound = all(after.jobs[job].settings.namespace != other.namespace for job in after.naming_jobs[twin])
                is_same = (
                    unbound and bool(after.naming_jobs[twin]) and max(names, key=len).endswith(min(names, key=len))
                )
            if is_same:
                yield twin

    def _uses_of_namesakes(self, iri: str) -> Iterator[Need]:
        before, after = self._before, self._after
        subject, makers = before.objects[iri], before.writers[dataset_iri(iri)] | before.definers[dataset_iri(iri)]
        for twin in self.namesakes(dataset_iri(iri)):
            columns = after.objects.datasets[twin]["columns"]
            alike = (
                [column for column, name in columns.items() if name.casefold() == subject.column.casefold()]
                if subject.column
                else [twin]
            )
            for namesake in alike:
                uses = [need for need in self._uses(namesake, writes=True) if need.job not in makers]
                yield from (
                    replace(need, assumed=True)
                    for need in self._completed(uses, [namesake] * before.objects.has(namesake))
                )

    @cached_property
    def _undefined(self) -> defaultdict[str, list[str]]:
        """The tables that nothing defines, by the last part of their names. Declared namespaces are left out."""
        after, tables = self._after, defaultdict(list)
        loaded = {state.settings.namespace for state in after.jobs.values()}
        for iri, row in after.objects.datasets.items():
            is_apart = row["namespace"] in after.objects.mappings.declared and row["namespace"] not in loaded
            if row["type"] == "dataset" and not after.creators[iri] and not is_apart:
                tables[row["parts"][-1].casefold()].append(iri)
        return tables

    def _failures(self, iri: str) -> Iterator[Need]:
        """Yield what names an object that is gone, and so has a problem in place of its edge."""
        change, before, after = self._change, self._before, self._after
        name, dataset = before.objects[iri].column or before.objects[iri].dataset.rpartition(".")[2], dataset_iri(iri)
        outputs = [edge for member in before.with_columns(iri) for edge in before.outputs[member]]
        earlier = before.users(iri) | before.writers[iri]
        for job in sorted((earlier | after.naming_jobs[dataset]) & after.files.keys()):
            new = change.problems.get(job, [])
            problems = [problem for problem in new if missing_name(problem) == name.casefold()]
            if problems and after.attempts[job].reader == "sql":  # other tables may lack a column of that name too
                lines = after.lines_with(job, before.objects[dataset].dataset)
                near = [
                    problem
                    for problem in problems
                    if any(line in after.statement_at(job, problem.line) for line in lines)
                ]
                problems = near or problems * (job in earlier and (change.is_untouched(job) or not lines))
            untouched = job in earlier and change.is_untouched(job)
            edges = [edge for edge in outputs if edge.job == job]
            if untouched and not problems:
                problems = [
                    problem for problem in new if is_mistake(problem) and not (missing_name(problem) and is_column(iri))
                ]
                yield from (self._need_of_edge(edge, before) for edge in edges if self._is_misread(edge))
            self.explained.update((job, problem) for problem in problems)
            yield from self._of_problems(job, problems, edges)

    def _is_misread(self, edge: Edge) -> bool:
        """Return whether an unedited statement, which may still be valid, has stopped reading a column."""
        after = self._after
        if (
            not edge.source_column
            or edge.job not in after.writers[dataset_iri(edge.target_id)]
            or self._passes_on(edge)
        ):
            return False
        if is_star(edge):
            return edge.target_id in after.declared and not after.feeds(edge.target_id)
        if after.jobs[edge.job].reader not in _RESOLVING:
            return True
        # The name is now taken for a column of another table, whose DDL is not known.
        return any(
            other.source_column == edge.source_column and not self._before.objects.has(other.source_id)
            for other in after.inputs[edge.target_id]
            if other.job == edge.job and other.source_id not in after.declared
        )

    def _of_problems(self, job: str, problems: list[Problem], edges: list[Edge]) -> Iterator[Need]:
        """Yield the needs behind some problems. The edge that a problem replaces names its measure or field."""
        before, after = self._before, self._after
        untouched = self._change.is_untouched(job)
        published = [
            edge
            for edge in edges
            if before.kind_of(edge.target_id) in PUBLISHED and after.objects.has(edge.target_id)
            if (untouched or not after.feeds(edge.target_id)) and (edge.source_column or edge.opaque)
        ]
        for problem in problems:
            if test := _TEST.search(problem.message):
                yield replace(self.of_job(job, problem.line), kind="test", name=test[1])
            elif published:
                for edge in published:
                    need = self._need_of_edge(edge, before)
                    yield _in_part(need if untouched else replace(need, line=problem.line), problem)
            else:
                yield _in_part(self.of_job(job, problem.line), problem)

    def _completed(self, needs: list[Need], origins: list[str]) -> list[Need]:
        """Return one need for each thing and file, followed by what is built on them."""
        merged: dict[tuple[str, str | None, str], Need] = {}
        needs = sorted(needs, key=lambda need: (not need.direct, need.assumed, need.job, need.line or 0))
        for need in (*needs, *self._built_on(origins, needs)):
            merged.setdefault((need.kind, need.name, need.job), need)
        return list(merged.values())

    def _built_on(self, origins: list[str], needs: list[Need]) -> Iterator[Need]:
        """Yield the tests, measures, metrics and reports further down, which fail or go stale with those needs."""
        before, after, jobs = self._before, self._after, {need.job for need in needs}
        if not needs:
            return
        starts = set(origins).union(*map(before.with_columns, before.objects.datasets.keys() & origins))
        read = (iri for iri in starts if not jobs.isdisjoint(self._earlier_readers(iri)))
        all_assumed = all(need.assumed for need in needs)
        pending = [(iri, all_assumed) for iri in sorted(read)]
        seen = set(starts)
        for iri, assumed in pending:
            if iri not in starts and is_column(iri):
                tests = (
                    self._need_of_reference(reference) for reference in after.references[iri] if reference.statement
                )
                yield from (replace(test, direct=False, assumed=assumed) for test in tests)
            edges = [edge for edge in before.outputs[iri] if iri not in starts or edge.job in jobs]
            if iri not in starts:
                edges += (edge for edge in before.outputs[dataset_iri(iri)] if edge.opaque)
            for edge in edges:
                target = edge.target_id
                if (
                    target in seen
                    or not after.objects.has(target)
                    or edge.job not in after.naming_jobs[dataset_iri(target)]
                ):
                    continue
                is_published = before.kind_of(target) in PUBLISHED
                if is_published and (edge.source_column or edge.opaque):
                    need = self._need_of_edge(self._as_it_is_now(edge), before)
                    yield replace(need, direct=False, assumed=assumed or edge.assumed)
                    seen.add(target)
                if is_column(target) and edge.kind != ROW_CONTROL:
                    seen.add(target)
                    pending.append((target, assumed or edge.assumed))

    def _as_it_is_now(self, edge: Edge) -> Edge:
        """Return the edge with the line that it has after the change."""
        return next((new for new in self._after.inputs[edge.target_id] if new.source_id == edge.source_id), edge)

    def of_job(self, job: str, line: int | None) -> Need:
        state = self._after.jobs.get(job)
        file = self._after.file_of(job) if job in self._after.files else None
        kind, name = "job", None
        if state and state.reader == "dbt" and job.lower().endswith((".sql", ".py")):
            kind, name = (
                "model" if self._after.writes_anything(job) else "test",
                job.rpartition("/")[2].rpartition(".")[0],
            )
        return Need(kind, name, job, file, line if file else None)

    def _need_of_edge(self, edge: Edge, state: State) -> Need:
        need = replace(self.of_job(edge.job, edge.line), assumed=edge.assumed)
        kind, in_dbt = state.kind_of(edge.target_id), edge.job in state.jobs and state.jobs[edge.job].reader == "dbt"
        if kind not in PUBLISHED or (kind == "model" and not edge.target_column):
            return need
        if not in_dbt:
            is_field = kind == "model"
            name = full_name(edge.target_dataset, edge.target_column if is_field else None, False)
            return replace(need, kind="field" if is_field else "report", name=name)
        above = "\n".join(state.lines(edge.job)[: edge.line])
        sections = [_SECTIONS[key] for key in _SECTION.findall(above)]
        if kind == "report":
            return replace(
                need, kind="saved query" if sections[-1:] == ["saved query"] else "exposure", name=edge.target_dataset
            )
        if edge.target_dataset == "metrics":
            role = "metric"
        elif any(_AGGREGATE.match(feed.expression or "") for feed in state.feeds(edge.target_id)):
            role = "measure"
        else:
            role = "entity" if sections[-1:] == ["entity"] else "dimension"
        return replace(need, kind=role, name=edge.target_column)

    def _need_of_reference(self, reference: JobReference) -> Need:
        need = self.of_job(reference.job, reference.line)
        is_test = reference.statement.startswith("dbt test ")
        return replace(need, kind="test", name=reference.statement.removeprefix("dbt test ")) if is_test else need


def _in_part(need: Need, problem: Problem) -> Need:
    """Point a need at one file of a TMDL folder. That is one job, whose problems start with their file and line."""
    if need.file and (part := _PART.match(problem.message)):
        return replace(need, file=posixpath.join(posixpath.dirname(need.file), part[1]), line=int(part[2]))
    return need

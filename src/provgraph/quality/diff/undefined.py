"""Finds reads of tables that nothing defines, where that is a mistake and not just a source without DDL."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from provgraph.model.quality import Remark
from provgraph.quality.diff.changes import Change
from provgraph.quality.diff.problems import asks_for_ddl
from provgraph.quality.diff.states import State, is_yaml
from provgraph.readers.projects.dbt.nodes import Ref, refs_in
from provgraph.records.terms import is_column


def undeclared_sources(change: Change) -> dict[str, list[Remark]]:
    """Return, by job, the calls of dbt's `source` that no YAML file declares, unless that was so before."""
    before, after = change.before, change.after
    calls = list(_undeclared(after, (iri for iri in _tables(after) if iri in change.touched)))
    if not calls or not any(_yaml_jobs(before, iri) for iri in list(before.naming_jobs)):
        return {}
    earlier = {ref.within for _, ref in _undeclared(before, _tables(before))}
    remarks = defaultdict(list)
    for job, ref in calls:
        if ref.within not in earlier and change.covers(job) and not after.has_failed_yaml():
            message = f"it needs the source {ref.within}.{ref.name}, which no YAML file declares."
            remarks[job].append(Remark(after.file_of(job), after.line_of(job, ref.name), message))
    return remarks


def _undeclared(state: State, tables: Iterable[str]) -> Iterator[tuple[str, Ref]]:
    """Yield each job and undeclared source. The reader takes such a source for the table that its call spells."""
    for iri in tables:
        name = f".{state.objects[iri].dataset}".casefold()
        for job in sorted(state.naming_jobs[iri]) if not _yaml_jobs(state, iri) else ():
            for ref in refs_in(state.text(job)) if state.jobs[job].reader == "dbt" else ():
                is_named = ref.function == "source" and name.endswith(f".{ref.within}.{ref.name}".casefold())
                if is_named and job in state.users(iri):
                    yield job, ref


def _yaml_jobs(state: State, dataset: str) -> list[str]:
    jobs = state.naming_jobs[dataset]
    return [job for job in jobs if state.jobs[job].reader == "dbt" and is_yaml(job)]


def undefined_tables(change: Change) -> Iterator[Remark]:
    """Yield the first uses of tables that nothing defines, in a schema all of whose other tables are defined."""
    before, after = change.before, change.after
    schemas: defaultdict[tuple[str, str], list[bool]] = defaultdict(list)
    for iri in _tables(before):
        schemas[_schema(before, iri)].append(bool(before.creators[iri]))
    for iri in _tables(after):
        is_new = not before.objects.has(iri) and not after.creators[iri] and not _yaml_jobs(after, iri)
        if is_new and (defined := schemas[_schema(after, iri)]) and all(defined):
            name = after.objects[iri].dataset
            for job in _users_without_errors(change, iri):
                if change.covers(job) and (line := after.line_of(job, name.rpartition(".")[2])):
                    message = f"{name} is assumed not to exist: no file defines it, unlike the other tables beside it."
                    yield Remark(after.file_of(job), line, message)


def _users_without_errors(change: Change, iri: str) -> set[str]:
    """Return the table's users, but for those with a new problem that says more."""
    jobs = change.after.users(iri) | change.after.writers[iri]
    return {job for job in jobs if all(map(asks_for_ddl, change.problems.get(job, ())))}


def _tables(state: State) -> list[str]:
    rows = state.objects.datasets
    return [iri for iri, row in rows.items() if row["type"] in ("dataset", "table", "view") and not is_column(iri)]


def _schema(state: State, iri: str) -> tuple[str, str]:
    table = state.objects[iri]
    return table.namespace, table.dataset.rpartition(".")[0].casefold()

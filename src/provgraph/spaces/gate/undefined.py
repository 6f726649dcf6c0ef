"""Finds reads of tables that nothing defines, where that is a mistake and not just a source without DDL."""

import re
from collections import defaultdict
from collections.abc import Iterator

from provgraph.model.quality import Remark
from provgraph.records.terms import is_column
from provgraph.spaces.gate.changes import Change
from provgraph.spaces.gate.problems import asks_for_ddl
from provgraph.spaces.gate.states import State, word


def undeclared_sources(change: Change) -> Iterator[str]:
    """Yield the dbt sources that have left the YAML files, and that a model still takes with `source`."""
    before, after = change.before, change.after
    for iri in list(before.mentioners):
        if _yaml_jobs(before, iri) and not _yaml_jobs(after, iri) and iri not in change.removed:
            name = re.escape(before.objects[iri].dataset.rpartition(".")[2])
            call = re.compile(rf"""\bsource\s*\([^)]*['"]{name}['"]\s*\)""", re.IGNORECASE)
            if any(call.search(after.text(job)) for job in after.users(iri)):
                yield iri


def _yaml_jobs(state: State, dataset: str) -> list[str]:
    jobs = state.mentioners[dataset]
    return [job for job in jobs if state.jobs[job].reader == "dbt" and job.lower().endswith((".yml", ".yaml"))]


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
            for job in _sound_users(change, iri):
                text = after.text(job)
                if change.covers(job) and (found := word(name.rpartition(".")[2]).search(text)):
                    message = f"{name} is assumed not to exist: no file defines it, unlike the other tables beside it."
                    yield Remark(after.file_of(job), text.count("\n", 0, found.start()) + 1, message)


def _sound_users(change: Change, iri: str) -> set[str]:
    """Return the table's users, but for those with a new problem that says more."""
    jobs = change.after.users(iri) | change.after.writers[iri]
    return {job for job in jobs if all(map(asks_for_ddl, change.problems.get(job, ())))}


def _tables(state: State) -> list[str]:
    cards = state.objects.cards
    return [iri for iri, card in cards.items() if card["type"] in ("dataset", "table", "view") and not is_column(iri)]


def _schema(state: State, iri: str) -> tuple[str, str]:
    own = state.objects[iri]
    return own.namespace, own.dataset.rpartition(".")[0].casefold()

"""Finds what an edited script drops or renames, which the space keeps as the order of the files is unknown."""

import re
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from provgraph.model.lineage import Definition
from provgraph.model.names import Name
from provgraph.model.schemas import UNKNOWN, Shape, altered
from provgraph.quality.diff.changes import Change
from provgraph.quality.diff.states import State
from provgraph.readers.sql import lexer

_COMMENT_OR_TEXT = re.compile(rf"{lexer.COMMENT}|{lexer.STRING}")
NAME = r"""[\w.$"`\[\]]+"""
_REMOVAL = re.compile(
    rf"\bdrop\s+(?:materialized\s+)?(?:table|view)\s+(?:if\s+exists\s+)?({NAME}(?:\s*,\s*{NAME})*)"
    rf"|\balter\s+(?:table|view)\s+(?:if\s+exists\s+)?({NAME})\s+rename\s+to\b|\brename\s+table\s+({NAME})",
    re.IGNORECASE,
)
UNDOING = re.compile(r"(?<![a-z])(?:down|undo|rollback|teardown|uninstall)(?![a-z])|(?:^|/)u[\d._]+__", re.IGNORECASE)


class ScriptRemoval(NamedTuple):
    iri: str
    job: str
    line: int | None
    detail: str


def script_removals(change: Change) -> Iterator[ScriptRemoval]:
    """Yield the tables and columns that edited scripts newly remove."""
    after = change.after
    for job in sorted(after.jobs):
        if after.jobs[job].reader == "sql" and not change.is_untouched(job) and change.covers(job):
            removals = (*_tables(change, job), *_columns(change, job)) if not UNDOING.search(job) else ()
            yield from (
                removal
                for removal in removals
                if removal.iri not in change.removed and change.before.objects.has(removal.iri)
            )


def _tables(change: Change, job: str) -> Iterator[ScriptRemoval]:
    """Yield the tables that a script newly drops or renames, unless it or another script builds them again."""
    before, after = change.before, change.after
    earlier = _removed_names(before.text(job))
    names = {name: line for name, line in _removed_names(after.text(job)).items() if name not in earlier}
    for iri, row in after.objects.datasets.items() if names and job not in after.migrations else ():
        line = names.get(".".join(row["parts"]).casefold()) or names.get(row["parts"][-1].casefold())
        is_rebuilt = row["type"] != "view" and after.creators[iri] & after.writers[iri]
        if line and not is_rebuilt and job not in after.creators[iri] | after.writers[iri]:
            yield ScriptRemoval(
                iri, job, line, "the script drops or renames it, and is assumed to run before its users"
            )


def _removed_names(text: str) -> dict[str, int]:
    code = _COMMENT_OR_TEXT.sub(lambda match: "\n" * match[0].count("\n") or " ", text)
    names, line, position = {}, 1, 0
    for match in _REMOVAL.finditer(code):
        line, position = line + code.count("\n", position, match.start()), match.start()
        for name in re.sub(r"""[\s"`\[\]]""", "", match[match.lastindex or 0]).casefold().split(","):
            names[name] = line
    return names


def _columns(change: Change, job: str) -> Iterator[ScriptRemoval]:
    """Yield the columns that a script drops from a table without DDL, or leaves out of one of two definitions."""
    before, after = change.before, change.after
    old, new = (_definitions(state, job) for state in (before, after))
    for name, definitions in new.items():
        dataset, shape = after.iri(name), reduce(altered, definitions, UNKNOWN)
        if definitions == old.get(name) or not after.objects.has(dataset):
            continue
        line = after.line_of(job, name.dataset[-1])
        if dataset not in after.complete:
            for definition in (definition for definition in definitions if definition not in old.get(name, ())):
                for column in {"drop": definition.columns, "rename": definition.columns[:1]}.get(definition.action, ()):
                    if column.key not in _keys(shape):
                        yield ScriptRemoval(
                            after.iri(name.child(column.key)), job, line, "the script drops or renames it"
                        )
        elif shape.complete and (others := after.creators[dataset] - {job} - _series_of(after, job)):
            had = reduce(altered, old[name], UNKNOWN) if name in old else before.shape_of(name)
            for key in _keys(had) - _keys(shape):
                detail = f"it is left out here, though {after.file_of(min(others))} defines the table too"
                yield ScriptRemoval(after.iri(name.child(key)), job, line, detail)


def new_types(change: Change) -> Iterator[ScriptRemoval]:
    """Yield the columns that get a type, and whose earlier type no file gives."""
    before, after = change.before, change.after
    for job in (job for job in sorted(after.jobs) if not change.is_untouched(job) and change.covers(job)):
        old = _definitions(before, job)
        for name, definitions in _definitions(after, job).items():
            new = (
                definition
                for definition in definitions
                if definition.action == "retype" and definition not in old.get(name, ())
            )
            for column in (column for definition in new for column in definition.columns):
                if before.users(iri := after.iri(name.child(column.key))) and not before.type_of(iri):
                    yield ScriptRemoval(iri, job, after.line_of(job, column.name), column.type)


def altered_columns(change: Change) -> Iterator[tuple[str, str]]:
    """Yield the dataset and name of each column that is newly dropped, renamed or retyped in a table without DDL."""
    before, after = change.before, change.after
    for job in (job for job in sorted(after.jobs) if not change.is_untouched(job) and change.covers(job)):
        old = _definitions(before, job)
        for name, definitions in _definitions(after, job).items() if not UNDOING.search(job) else ():
            for definition in definitions if after.iri(name) not in before.complete else ():
                if definition.action in ("drop", "rename", "retype") and definition not in old.get(name, ()):
                    columns = definition.columns[:1] if definition.action == "rename" else definition.columns
                    yield from ((after.iri(name), column.name) for column in columns)


def _series_of(state: State, job: str) -> set[str]:
    """Return the jobs whose order with this one is known."""
    return state.migrations if job in state.migrations else set()


def _definitions(state: State, job: str) -> dict[Name, list[Definition]]:
    tables: dict[Name, list[Definition]] = {}
    for definition in state.jobs[job].definitions if job in state.jobs else ():
        if definition.dataset.is_table:
            tables.setdefault(definition.dataset, []).append(definition)
    return tables


def _keys(shape: Shape) -> set[str]:
    return {column.key for column in shape.columns}

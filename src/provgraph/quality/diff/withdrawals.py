"""Finds what an edited script takes away although the space still has it, as no order of the files is known."""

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


class Withdrawal(NamedTuple):
    iri: str
    job: str
    line: int | None
    detail: str


def withdrawals(change: Change) -> Iterator[Withdrawal]:
    after = change.after
    for job in sorted(after.jobs):
        if after.jobs[job].reader == "sql" and not change.is_untouched(job) and change.covers(job):
            found = (*_tables(change, job), *_columns(change, job)) if not UNDOING.search(job) else ()
            yield from (one for one in found if one.iri not in change.removed and change.before.objects.has(one.iri))


def _tables(change: Change, job: str) -> Iterator[Withdrawal]:
    """Yield the tables that a script newly drops or renames, unless it or another script builds them again."""
    before, after = change.before, change.after
    earlier = _removed_names(before.text(job))
    names = {name: line for name, line in _removed_names(after.text(job)).items() if name not in earlier}
    for iri, card in after.objects.cards.items() if names and job not in after.migrations else ():
        line = names.get(".".join(card["parts"]).casefold()) or names.get(card["parts"][-1].casefold())
        is_rebuilt = card["type"] != "view" and after.creators[iri] & after.writers[iri]
        if line and not is_rebuilt and job not in after.creators[iri] | after.writers[iri]:
            yield Withdrawal(iri, job, line, "the script drops or renames it, and is assumed to run before its users")


def _removed_names(text: str) -> dict[str, int]:
    code = _COMMENT_OR_TEXT.sub(lambda found: "\n" * found[0].count("\n") or " ", text)
    names, line, position = {}, 1, 0
    for found in _REMOVAL.finditer(code):
        line, position = line + code.count("\n", position, found.start()), found.start()
        for name in re.sub(r"""[\s"`\[\]]""", "", found[found.lastindex or 0]).casefold().split(","):
            names[name] = line
    return names


def _columns(change: Change, job: str) -> Iterator[Withdrawal]:
    """Yield the columns that a script drops from a table without DDL, or leaves out of one of two definitions."""
    before, after = change.before, change.after
    old, new = (_definitions(state, job) for state in (before, after))
    for name, definitions in new.items():
        dataset, shape = after.iri(name), reduce(altered, definitions, UNKNOWN)
        if definitions == old.get(name) or not after.objects.has(dataset):
            continue
        line = after.line_of(job, name.dataset[-1])
        if dataset not in after.complete:
            for one in (one for one in definitions if one not in old.get(name, ())):
                for column in {"drop": one.columns, "rename": one.columns[:1]}.get(one.action, ()):
                    if column.key not in _keys(shape):
                        yield Withdrawal(after.iri(name.child(column.key)), job, line, "the script drops or renames it")
        elif shape.complete and (others := after.creators[dataset] - {job} - _series_of(after, job)):
            had = reduce(altered, old[name], UNKNOWN) if name in old else before.shape_of(name)
            for key in _keys(had) - _keys(shape):
                detail = f"it is left out here, though {after.file_of(min(others))} defines the table too"
                yield Withdrawal(after.iri(name.child(key)), job, line, detail)


def new_types(change: Change) -> Iterator[Withdrawal]:
    """Yield the columns that get a type, and whose earlier type no file gives."""
    before, after = change.before, change.after
    for job in (job for job in sorted(after.jobs) if not change.is_untouched(job) and change.covers(job)):
        old = _definitions(before, job)
        for name, definitions in _definitions(after, job).items():
            new = (one for one in definitions if one.action == "retype" and one not in old.get(name, ()))
            for column in (column for one in new for column in one.columns):
                if before.users(iri := after.iri(name.child(column.key))) and not before.type_of(iri):
                    yield Withdrawal(iri, job, after.line_of(job, column.name), column.type)


def altered_columns(change: Change) -> Iterator[tuple[str, str]]:
    """Yield the dataset and name of each column that is newly dropped, renamed or retyped in a table without DDL."""
    before, after = change.before, change.after
    for job in (job for job in sorted(after.jobs) if not change.is_untouched(job) and change.covers(job)):
        old = _definitions(before, job)
        for name, definitions in _definitions(after, job).items() if not UNDOING.search(job) else ():
            for one in definitions if after.iri(name) not in before.complete else ():
                if one.action in ("drop", "rename", "retype") and one not in old.get(name, ()):
                    columns = one.columns[:1] if one.action == "rename" else one.columns
                    yield from ((after.iri(name), column.name) for column in columns)


def _series_of(state: State, job: str) -> set[str]:
    """Return the jobs whose order with this one is known."""
    return state.migrations if job in state.migrations else set()


def _definitions(state: State, job: str) -> dict[Name, list[Definition]]:
    tables: dict[Name, list[Definition]] = {}
    for one in state.jobs[job].definitions if job in state.jobs else ():
        if one.dataset.dataset[0]:
            tables.setdefault(one.dataset, []).append(one)
    return tables


def _keys(shape: Shape) -> set[str]:
    return {column.key for column in shape.columns}

"""Reads one SQL script."""

import re
from collections.abc import Set
from importlib.metadata import version
from pathlib import PurePosixPath

from provgraph.model.errors import InputError, ProvgraphError
from provgraph.model.names import Name
from provgraph.model.revisions import Problem, Process, Reading, Settings
from provgraph.model.shapes import Catalog
from provgraph.readers.registry import Source
from provgraph.readers.sql import statements
from provgraph.readers.sql.detection import detect_dialect
from provgraph.readers.sql.dialects import GENERIC, rules_for
from provgraph.readers.sql.parsing import SqlSyntaxError, Statement, fragment_of
from provgraph.readers.sql.processes import process_of
from provgraph.readers.sql.script import Context
from provgraph.readers.sql.sequence import parsed_statements
from provgraph.readers.sql.tables import Tables, schema_parts
from provgraph.readers.text import check_encoding, decode

EDITION = f"1+sqlglot-{version('sqlglot')}"

_SUFFIXES = {".sql", ".ddl", ".dml", ".hql", ".psql", ".pgsql", ".tsql", ".bteq", ".pls", ".pkb", ".pks", ".prc"}
_COMMENTS = re.compile(r"--[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_OPENING = re.compile(
    r"(?:\s|\\\w[^\n]*\n|(?:set|use|rem|prompt)\s[^\n]*\n|go\b|begin\s*;)*+"
    r"(?:(?:create|alter|drop)\s+(?:\w+\s+){0,4}?(?:table|view|schema|proc|procedure|function|package|trigger)\s"
    r"|insert\s+(?:into|overwrite)\s|merge\s+into\s|delete\s+from\s|update\s+\S+\s+(?:\w+\s+){0,2}set\s"
    r"|with\s+(?:recursive\s+)?\S+\s*(?:\([^)]*\)\s*)?as\s*\(|select\s[^;]{0,5000}?\bfrom\s)",
    re.IGNORECASE,
)
_DEFINES = re.compile(r"\b(?:table|view)\s+(?:if\s+(?:not\s+)?exists\s+)?(?:[^\s(;]*\.)?[\"`\[]?(\w+)")
_USES = re.compile(r"\b(?:from|join|into|update|using|like)\s+(?:[^\s(;]*\.)?[\"`\[]?(\w+)|,\s*(\w+)")


def check(settings: Settings) -> None:
    schema_parts(settings.default_schema, rules_for(settings.dialect or GENERIC))
    check_encoding(settings.encoding)


def recognises(source: Source) -> bool:
    if PurePosixPath(source.job).suffix.lower() in _SUFFIXES:
        return True
    try:
        text = decode(source.content, source.settings.encoding)
    except InputError:
        return False
    return bool(_OPENING.match(_COMMENTS.sub(" ", text[:50_000])))


def survey(source: Source) -> tuple[Set[str], Set[str]]:
    text = _COMMENTS.sub(" ", source.content.decode("latin-1").replace("\0", "")).lower()
    return set(_DEFINES.findall(text)), {first or other for first, other in _USES.findall(text)}


def read(source: Source, catalog: Catalog) -> Reading:
    return read_text(decode(source.content, source.settings.encoding), source, catalog)


def read_text(text: str, source: Source, catalog: Catalog) -> Reading:
    """Read SQL that stands for the source, as it is after preprocessing or when it is embedded in another format."""
    rules = rules_for(source.settings.dialect or detect_dialect(text))
    tables = Tables(source.job, rules, source.settings, catalog)
    parsed = list(parsed_statements(text, rules))
    script = [statement for statement in parsed if isinstance(statement, Statement)]
    failures = [error for error in parsed if isinstance(error, InputError)]
    doomed = statements.doomed(script, tables)
    processes: list[Process] = []
    unresolved: list[Problem] = []
    for position, statement in enumerate(script):
        context = Context(rules, tables, statement, doomed=position in doomed)
        try:
            processes.append(process_of(context, statements.run(context)))
        except Exception as error:  # whatever goes wrong in one statement must not cost the others
            failures.append(_placed(error, statement))
        else:
            unresolved += context.unresolved
    kept = _worth_keeping(processes)
    problems = [*unresolved, *(Problem(error.line, str(error), error.fragment) for error in failures)]
    return Reading(
        status=_status(failures, bool(unresolved), bool(kept or tables.definitions)),
        dialect=rules.name,
        datasets=tables.datasets(_names_in(kept)),
        definitions=tuple(tables.definitions),
        processes=kept,
        problems=tuple(sorted(dict.fromkeys(problems), key=lambda problem: problem.line)),
    )


def _placed(error: Exception, statement: Statement) -> InputError:
    if isinstance(error, RecursionError):
        error = InputError("the statement is nested too deeply to trace.", 0)
    elif not isinstance(error, InputError):
        cause = str(error) if isinstance(error, ProvgraphError) else f"{type(error).__name__}: {error}"
        error = InputError(f"this form of statement cannot be traced ({cause}).", 0)
    error.line = error.line or statement.piece.line
    error.fragment = fragment_of(statement.piece, error.line)
    return error


def _worth_keeping(processes: list[Process]) -> tuple[Process, ...]:
    """Drops what says nothing new: a column that goes on through a temporary table, or the thousandth VALUES."""
    linked = {link.source for process in processes for link in process.links}
    seen: set[tuple[tuple[Name, ...], tuple[Name, ...]]] = set()
    kept = []
    for process in processes:
        if not process.targets:
            process = process._replace(references=tuple(r for r in process.references if r.column not in linked))
        signature = (process.targets, tuple(reference.column for reference in process.references))
        if process.links or (any(signature) and signature not in seen):
            seen.add(signature)
            kept.append(process)
    return tuple(dict.fromkeys(kept))


def _names_in(processes: tuple[Process, ...]) -> set[Name]:
    names: set[Name] = set()
    for process in processes:
        names.update(process.targets, (reference.column for reference in process.references))
        names.update(name for link in process.links for name in (link.source, link.target))
        names.update(name for step in process.steps for name in (*step.reads, *step.writes))
    return names


def _status(failures: list[InputError], unresolved: bool, found_some: bool) -> str:
    if not failures:
        return "missing-metadata" if unresolved else "success"
    if found_some:
        return "partial"
    return "syntax-error" if any(isinstance(error, SqlSyntaxError) for error in failures) else "other-error"

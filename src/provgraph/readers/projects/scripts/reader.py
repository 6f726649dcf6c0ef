"""Reads a SQL script in the context of its folder, and tells other files which tables it uses.

A query's table, a widget's default and the neighbours' dialect come from facts that all the files state. So any order
of the files, and any split into loads, gives the same edges.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from provgraph.model.lineage import Definition, Reading
from provgraph.model.names import Column, Name, fact_name
from provgraph.model.schemas import Catalog, Shape
from provgraph.readers.database.comments import with_comments
from provgraph.readers.files.companions import CompanionFiles, RecordingNearby
from provgraph.readers.files.text import decode
from provgraph.readers.projects.scripts.assumptions import (
    with_assumed_tables,
    with_missing_metadata,
    with_written_names,
)
from provgraph.readers.projects.scripts.defaults import Defaults, defaults_for
from provgraph.readers.projects.scripts.dialect_votes import dialect_facts, dialect_of_folder, dialect_of_neighbours
from provgraph.readers.projects.scripts.partial_names import PartialNameCatalog, unquoted
from provgraph.readers.projects.scripts.queries import QueryFile
from provgraph.readers.projects.scripts.usage import TableName, use_facts
from provgraph.readers.registry import Source
from provgraph.readers.sql.dialects import GENERIC, rules_for
from provgraph.readers.sql.migrations.reader import placement_in
from provgraph.readers.sql.parse.detect_dialect import dialect_scores
from provgraph.readers.sql.preprocess import reader as preprocessing

_MISFIT = re.compile(r"is not a column of|values are given for")
_INCLUDE_TAG = re.compile(r"""\{%[-+]?\s*(include|extends|import|from)\s+["']([^"'\n]+)["']""")
_FILES_IN_NOTE = 3


def read(source: Source, catalog: Catalog) -> Reading:
    """Return a script's reading. A harvested script is the database's own text, and has no context."""
    if source.settings.harvest:
        return _read_with_comments(source, catalog)
    return _unless_included(_read_in_best_dialect(source, catalog), source, catalog)


def _read_in_best_dialect(source: Source, catalog: Catalog) -> Reading:
    """Read a script in the given dialect, or else in the one that its text or its neighbours show."""
    settings = source.settings
    text = decode(source.content, settings.encoding)
    if settings.dialect or settings.rules:
        given = _Script(text, source, catalog, settings.dialect).reading()
        return (_read_in_folder_dialect(text, source, catalog) or given) if _has_syntax_error(given) else given
    scores = dialect_scores(text)
    possible = [dialect for dialect, score in scores.items() if score == max(scores.values())]
    sure = len(possible) == 1
    dialect = None if sure else dialect_of_neighbours(settings.namespace, source.job, catalog, possible)
    reading = _parsed_as(dialect, text, source, catalog) if dialect else None
    reading = reading or _Script(text, source, catalog, next(iter(possible), None)).reading()
    if not possible:
        return reading
    facts = dialect_facts(settings.namespace, source.job, (sure and reading.dialect) or possible[0], sure)
    return replace(reading, definitions=(*reading.definitions, *facts))


def _has_syntax_error(reading: Reading) -> bool:
    return any(problem.status == "syntax-error" for problem in reading.problems)


def _parsed_as(dialect: str, text: str, source: Source, catalog: Catalog) -> Reading | None:
    """Return the reading in this dialect, if all of the file parses in it."""
    in_dialect = replace(source, settings=replace(source.settings, dialect=dialect))
    reading = _Script(text, in_dialect, catalog, dialect).reading()
    return None if _has_syntax_error(reading) else reading


def _read_in_folder_dialect(text: str, source: Source, catalog: Catalog) -> Reading | None:
    """Read a script in the dialect that its folder is named after, if its text agrees. Otherwise return None.

    A repository may keep a folder for each database.
    """
    given, dialect = source.settings.dialect, dialect_of_folder(source.job)
    if not given or dialect is None or rules_for(dialect).family == rules_for(given).family:
        return None
    scores = dialect_scores(text)
    if scores.get(dialect, 0) <= scores.get(rules_for(given).name, 0):
        return None
    reading = _parsed_as(dialect, text, source, catalog)
    message = f"it does not parse as {given}, and is read as {dialect}, which its folder names."
    return with_missing_metadata(reading, [1], message) if reading and reading.usable else None


def ask_companions(source: Source, catalog: Catalog) -> None:
    """Ask for the nearby files that reading a script would ask for.

    Only a template is really read, as it may include others.
    """
    text = decode(source.content, source.settings.encoding)
    placement_in(source, text)
    if "{%" in text:
        read(source, catalog)
    else:
        defaults_for(text, source, catalog)
        QueryFile(source, catalog, lambda _: Reading("success")).reading(text)


def _read_with_comments(source: Source, catalog: Catalog) -> Reading:
    reading = preprocessing.read(source, catalog)
    return with_comments(reading, source, catalog) if reading.usable else reading


class _Script:
    """Reads a script in one dialect, with defaults for its variables and with partial names resolved."""

    def __init__(self, text: str, source: Source, catalog: Catalog, dialect: str | None) -> None:
        self._text = text
        self._catalog = catalog
        self._defaults = defaults_for(text, source, catalog)
        variables = tuple(sorted((*source.settings.variables, *self._defaults.values.items())))
        schema = source.settings.default_schema or self._defaults.database
        self._source = replace(source, settings=replace(source.settings, variables=variables, default_schema=schema))
        self._has_projects = rules_for(dialect or GENERIC).has_projects
        self._resolved: dict[Name, Name] = {}  # the partial names of the latest reading, with their tables
        self._templates: CompanionFiles = {}  # those that it has read

    def reading(self) -> Reading:
        reading = QueryFile(self._source, self._catalog, self._read).reading(self._text)
        if not reading.usable:
            return reading
        written = {}
        for dataset in reading.datasets:
            for name in (name for name, table in self._resolved.items() if table == dataset.name):
                table = written[dataset.name] = _as_written(name, dataset.written)
                message = f"{table.label} is not defined, so it is assumed to be the only table that fits" + (
                    "." if dataset.label.lower() == table.label.lower() else f", {dataset.label}."
                )
                reading = with_assumed_tables(reading, {dataset.name}, message)
        reading = _with_examples(reading, self._defaults, set(written))
        reading = with_written_names(reading, {resolved: table.name for resolved, table in written.items()})
        facts = (
            *self._defaults.facts,
            *use_facts(reading, self._source.job, self._catalog, written),
            *_inclusion_facts(self._text, self._source, self._templates),
        )
        return replace(
            reading, definitions=(*reading.definitions, *facts), notes=(*self._defaults.notes, *reading.notes)
        )

    def _read(self, overrides: dict[Name, Shape]) -> Reading:
        """Read the script, and retry without each partial name whose table's columns do not fit how it is used."""
        refused: set[Name] = set()
        while True:
            view = PartialNameCatalog(
                self._catalog, self._source.job, self._defaults.examples.values(), self._has_projects
            )
            view.overrides, view.refused = overrides, refused
            nearby = RecordingNearby(self._source.nearby)
            reading = _read_with_comments(replace(self._source, nearby=nearby), view)
            created = {definition.dataset for definition in reading.definitions if definition.action == "create"}
            wrong = (
                view.conflicts(reading.datasets) | (view.resolved.keys() & created) | _misfits(reading, view.resolved)
            )
            if not wrong:
                self._resolved, self._templates = view.resolved, nearby.answers
                return reading
            refused |= wrong


def _misfits(reading: Reading, resolved: dict[Name, Name]) -> set[Name]:
    """Return the partial names whose tables have problems with their columns."""
    errors = [problem.message for problem in reading.problems if resolved and _MISFIT.search(problem.message)]
    labels = {dataset.name: dataset.label for dataset in reading.datasets} if errors else {}
    return {
        name
        for name, table in resolved.items()
        if any(labels.get(table, table.dataset[-1]) in message for message in errors)
    }


def _as_written(name: Name, spellings: tuple[str, ...]) -> TableName:
    split = (tuple(unquoted(spelling).split(".")) for spelling in spellings)
    return TableName(name, next((parts for parts in split if len(parts) == len(name.dataset)), name.dataset))


def _with_examples(reading: Reading, defaults: Defaults, reported: set[Name]) -> Reading:
    """Mark as assumed the edges of tables named by a sample command, which shows only one way to run the file."""
    if not defaults.examples and not defaults.database:
        return reading
    values = "|".join(re.escape(value.rstrip("/")) for value in defaults.examples.values())
    from_value = re.compile(rf"(?<![^\W_])(?:{values})(?![^\W_])" if values else r"(?!)", re.IGNORECASE)
    tables = {dataset.name for dataset in reading.datasets if from_value.search(dataset.label)} - reported
    options = ["--var"] if tables else []
    if defaults.database:
        notes = (f"Taken from the command in its comment: the database {defaults.database}.", *reading.notes)
        short = {
            dataset.name for dataset in reading.datasets if any("." not in spelling for spelling in dataset.written)
        }
        reading, tables, options = (
            replace(reading, notes=notes),
            tables | short,
            options + ["--default-schema"] * bool(short),
        )
    has_columns = any(edge.source.column for process in reading.processes for edge in process.edges)
    labels = ", ".join(dataset.label for dataset in reading.datasets if dataset.name in tables)
    message = (
        f"names are assumed from the command in its comment: {labels}. Give the real ones with {' and '.join(options)}."
    )
    return with_assumed_tables(reading, tables, message) if has_columns or not reading.definitions else reading


def _inclusion_fact(namespace: str, job: str) -> Name:
    return fact_name(namespace, "part", posixpath.normpath(job))


def _inclusion_facts(text: str, source: Source, templates: CompanionFiles) -> Iterator[Definition]:
    """Yield a fact for each template that the script includes or extends. Importing macros does not count."""
    contents = {path: content for files in templates.values() for path, content in files.items()}
    texts = [text, *(decode(content, source.settings.encoding) for content in contents.values())] if contents else []
    tags = [(tag, posixpath.basename(name).casefold()) for text in texts for tag, name in _INCLUDE_TAG.findall(text)]
    for path in contents:
        file_tags = {tag for tag, name in tags if name == posixpath.basename(path).casefold()}
        if not file_tags or file_tags - {"import", "from"}:
            part = _inclusion_fact(source.settings.namespace, posixpath.join(posixpath.dirname(source.job), path))
            yield Definition(part, "add", (Column(source.job, "extends" if "extends" in file_tags else ""),))


def _unless_included(reading: Reading, source: Source, catalog: Catalog) -> Reading:
    """Return the reading, or an empty one if other templates include the file, as its SQL then counts in those.

    An included query that fills a table, by its path or by `--target`, keeps its own lineage.
    """
    includers = catalog.shape(_inclusion_fact(source.settings.namespace, source.job)).columns
    if not includers:
        return reading
    is_table = any(
        name.is_table for process in reading.processes if process.operation == "SELECT" for name in process.targets
    )
    if is_table and not any(includer.name for includer in includers):
        return reading
    more = f" and {len(includers) - _FILES_IN_NOTE} more" if len(includers) > _FILES_IN_NOTE else ""
    note = f"It is read as part of {', '.join(includer.key for includer in includers[:_FILES_IN_NOTE])}{more}."
    return Reading("success", reading.dialect, notes=(note,))

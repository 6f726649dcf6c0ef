"""Reads a SQL script with what its surroundings say, and tells other files what it uses."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from provgraph.model.lineage import Definition, Reading
from provgraph.model.names import Column, Name, fact_name
from provgraph.model.schemas import Catalog, Shape
from provgraph.readers.database.comments import with_comments
from provgraph.readers.files.companions import Answers, Noting
from provgraph.readers.files.text import decode
from provgraph.readers.projects.scripts.assumptions import assuming, reporting, with_written_names
from provgraph.readers.projects.scripts.defaults import Defaults, defaults_for
from provgraph.readers.projects.scripts.dialect_votes import dialect_facts, folders_dialect, neighbours_dialect
from provgraph.readers.projects.scripts.partial_names import LooseNames, unquoted
from provgraph.readers.projects.scripts.queries import QueryFile
from provgraph.readers.projects.scripts.usage import TableName, use_facts
from provgraph.readers.registry import Source
from provgraph.readers.sql.dialects import GENERIC, rules_for
from provgraph.readers.sql.migrations.reader import standing_in
from provgraph.readers.sql.parse.detect_dialect import dialect_scores
from provgraph.readers.sql.preprocess import reader as preprocessing

_MISFIT = re.compile(r"is not a column of|values are given for")
_TAG = re.compile(r"""\{%[-+]?\s*(include|extends|import|from)\s+["']([^"'\n]+)["']""")
_SHOWN = 3


def read(source: Source, catalog: Catalog) -> Reading:
    """A harvest is a database's own text, and has no surroundings."""
    if source.settings.harvest:
        return _commented(source, catalog)
    return unless_part(_in_its_dialect(source, catalog), source, catalog)


def _in_its_dialect(source: Source, catalog: Catalog) -> Reading:
    settings = source.settings
    text = decode(source.content, settings.encoding)
    if settings.dialect or settings.rules:
        given = _Script(text, source, catalog, settings.dialect).reading()
        return (_as_its_folder(text, source, catalog) or given) if _has_syntax_error(given) else given
    scores = dialect_scores(text)
    possible = [dialect for dialect, score in scores.items() if score == max(scores.values())]
    sure = len(possible) == 1
    dialect = None if sure else neighbours_dialect(settings.namespace, source.job, catalog, possible)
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
    told = replace(source, settings=replace(source.settings, dialect=dialect))
    reading = _Script(text, told, catalog, dialect).reading()
    return None if _has_syntax_error(reading) else reading


def _as_its_folder(text: str, source: Source, catalog: Catalog) -> Reading | None:
    """A repository may keep a folder for each database. Both the folder's name and the file's words must tell."""
    given, dialect = source.settings.dialect, folders_dialect(source.job)
    if not given or dialect is None or rules_for(dialect).family == rules_for(given).family:
        return None
    scores = dialect_scores(text)
    if scores.get(dialect, 0) <= scores.get(rules_for(given).name, 0):
        return None
    reading = _parsed_as(dialect, text, source, catalog)
    message = f"it does not parse as {given}, and is read as {dialect}, which its folder names."
    return reporting(reading, [1], message) if reading and reading.usable else None


def ask_companions(source: Source, catalog: Catalog) -> None:
    """Ask for the files around a script that reading it would. Only a template is parsed, as it may include others."""
    text = decode(source.content, source.settings.encoding)
    standing_in(source, text)
    if "{%" in text:
        read(source, catalog)
    else:
        defaults_for(text, source, catalog)
        QueryFile(source, catalog, lambda _: Reading("success")).reading(text)


def _commented(source: Source, catalog: Catalog) -> Reading:
    reading = preprocessing.read(source, catalog)
    return with_comments(reading, source, catalog) if reading.usable else reading


class _Script:
    def __init__(self, text: str, source: Source, catalog: Catalog, dialect: str | None) -> None:
        self._text = text
        self._catalog = catalog
        self._defaults = defaults_for(text, source, catalog)
        variables = tuple(sorted((*source.settings.variables, *self._defaults.values.items())))
        schema = source.settings.default_schema or self._defaults.database
        self._source = replace(source, settings=replace(source.settings, variables=variables, default_schema=schema))
        self._has_projects = rules_for(dialect or GENERIC).family == "bigquery"
        self._taken: dict[Name, Name] = {}  # the loose names of the latest reading, with their tables
        self._templates: Answers = {}  # those that it has read

    def reading(self) -> Reading:
        reading = QueryFile(self._source, self._catalog, self._read).reading(self._text)
        if not reading.usable:
            return reading
        written = {}
        for dataset in reading.datasets:
            for name in (name for name, table in self._taken.items() if table == dataset.name):
                table = written[dataset.name] = _as_written(name, dataset.written)
                message = f"{table.label} is defined nowhere, and is assumed to be the only table that it can be" + (
                    "." if dataset.label.lower() == table.label.lower() else f", {dataset.label}."
                )
                reading = assuming(reading, {dataset.name}, message)
        reading = _with_examples(reading, self._defaults, set(written))
        reading = with_written_names(reading, {taken: table.name for taken, table in written.items()})
        facts = (
            *self._defaults.facts,
            *use_facts(reading, self._source.job, self._catalog, written),
            *part_facts(self._text, self._source, self._templates),
        )
        return replace(
            reading, definitions=(*reading.definitions, *facts), notes=(*self._defaults.notes, *reading.notes)
        )

    def _read(self, own: dict[Name, Shape]) -> Reading:
        """A loose name is not taken for a table whose columns do not fit the way in which the file uses it."""
        refused: set[Name] = set()
        while True:
            view = LooseNames(self._catalog, self._source.job, self._defaults.examples.values(), self._has_projects)
            view.own, view.refused = own, refused
            nearby = Noting(self._source.nearby)
            reading = _commented(replace(self._source, nearby=nearby), view)
            created = {one.dataset for one in reading.definitions if one.action == "create"}
            wrong = view.conflicts(reading.datasets) | (view.taken.keys() & created) | _misfits(reading, view.taken)
            if not wrong:
                self._taken, self._templates = view.taken, nearby.answers
                return reading
            refused |= wrong


def _misfits(reading: Reading, taken: dict[Name, Name]) -> set[Name]:
    faults = [problem.message for problem in reading.problems if taken and _MISFIT.search(problem.message)]
    labels = {dataset.name: dataset.label for dataset in reading.datasets} if faults else {}
    return {name for name, table in taken.items() if any(labels.get(table, table.dataset[-1]) in one for one in faults)}


def _as_written(name: Name, spellings: tuple[str, ...]) -> TableName:
    split = (tuple(unquoted(spelling).split(".")) for spelling in spellings)
    return TableName(name, next((parts for parts in split if len(parts) == len(name.dataset)), name.dataset))


def _with_examples(reading: Reading, defaults: Defaults, reported: set[Name]) -> Reading:
    """A sample command shows one way to run the file, so the edges of what it names are assumed."""
    if not defaults.examples and not defaults.database:
        return reading
    values = "|".join(re.escape(value.rstrip("/")) for value in defaults.examples.values())
    from_value = re.compile(rf"(?<![^\W_])(?:{values})(?![^\W_])" if values else r"(?!)", re.IGNORECASE)
    tables = {one.name for one in reading.datasets if from_value.search(one.label)} - reported
    options = ["--var"] if tables else []
    if defaults.database:
        notes = (f"Taken from the command in its comment: the database {defaults.database}.", *reading.notes)
        short = {one.name for one in reading.datasets if any("." not in spelling for spelling in one.written)}
        reading, tables, options = (
            replace(reading, notes=notes),
            tables | short,
            options + ["--default-schema"] * bool(short),
        )
    has_columns = any(link.source.column for process in reading.processes for link in process.links)
    labels = ", ".join(one.label for one in reading.datasets if one.name in tables)
    message = (
        f"names are assumed from the command in its comment: {labels}. Give the real ones with {' and '.join(options)}."
    )
    return assuming(reading, tables, message) if has_columns or not reading.definitions else reading


def _part_fact(namespace: str, job: str) -> Name:
    return fact_name(namespace, "part", posixpath.normpath(job))


def part_facts(text: str, source: Source, templates: Answers) -> Iterator[Definition]:
    """Yield a fact for each of the templates that a run has read, unless it only imports that one's macros."""
    found = {path: content for files in templates.values() for path, content in files.items()}
    texts = [text, *(decode(content, source.settings.encoding) for content in found.values())] if found else []
    tags = [(tag, posixpath.basename(name).casefold()) for one in texts for tag, name in _TAG.findall(one)]
    for path in found:
        own = {tag for tag, name in tags if name == posixpath.basename(path).casefold()}
        if not own or own - {"import", "from"}:
            part = _part_fact(source.settings.namespace, posixpath.join(posixpath.dirname(source.job), path))
            yield Definition(part, "add", (Column(source.job, "extends" if "extends" in own else ""),))


def unless_part(reading: Reading, source: Source, catalog: Catalog) -> Reading:
    """Return the reading, or one without lineage if the file is only a part of others.

    An included query that stands for a table, by its path or by `--target`, is more than a part.
    """
    wholes = catalog.shape(_part_fact(source.settings.namespace, source.job)).columns
    if not wholes:
        return reading
    is_table = any(name.is_table for one in reading.processes if one.operation == "SELECT" for name in one.targets)
    if is_table and not any(whole.name for whole in wholes):
        return reading
    more = f" and {len(wholes) - _SHOWN} more" if len(wholes) > _SHOWN else ""
    note = f"It is read as part of {', '.join(whole.key for whole in wholes[:_SHOWN])}{more}."
    return Reading("success", reading.dialect, notes=(note,))

"""Reads a script so that its bare SELECT writes the table that `--target`, or else the file's path, names."""

import re
from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.model.lineage import Reading
from provgraph.model.names import Name, result_name
from provgraph.model.schemas import UNKNOWN, Catalog, Shape
from provgraph.readers.projects.scripts.assumptions import (
    as_guess,
    lacking_columns,
    with_assumed_tables,
    with_missing_metadata,
)
from provgraph.readers.projects.scripts.path_matches import Match, match
from provgraph.readers.projects.scripts.paths import GENERIC_STEMS, TablePath, stem_of, target_parts
from provgraph.readers.projects.scripts.schemas import Schema, schema_beside, with_schema
from provgraph.readers.projects.scripts.usage import PathMatch, TableName, claim_fact, defined_tables
from provgraph.readers.registry import Source
from provgraph.readers.sql.dialects import GENERIC, Rules, rules_for
from provgraph.readers.sql.tables import Tables

Read = Callable[[dict[Name, Shape]], Reading]  # reads the file, given shapes that override the catalog's

_LISTED = 6  # columns in one note
_WRITES = re.compile(
    r"^[ \t]*(?:insert\s+(?:into|overwrite)|merge\s+into|create\s+(?:or\s+\w+\s+)?(?:table|view|proc|procedure))\s",
    re.IGNORECASE | re.MULTILINE,
)


class QueryFile:
    """A script that may be the query of a table."""

    def __init__(self, source: Source, catalog: Catalog, read: Read) -> None:
        self._source = source
        self._job, self._namespace = source.job, source.settings.namespace
        self._catalog = catalog
        self._read = read
        self._rules = rules_for(source.settings.dialect or GENERIC)
        self._schema: Schema | None = None
        self._errors: list[str] = []

    def reading(self, text: str) -> Reading:
        """Return the script's reading.

        The table is chosen first, and the file is read again only if its content changes that choice.
        """
        may_be_query = not _WRITES.search(text)
        if may_be_query or stem_of(self._job).lower() in GENERIC_STEMS:
            try:
                self._schema = schema_beside(self._source)
            except InputError as error:
                self._errors.append(str(error))
        if self._source.settings.target:
            reading = self._with_schema_file(self._read_by_target(self._source.settings.target))
        else:
            reading = self._read_by_path() if may_be_query else self._with_schema_file(self._read({}))
        for message in self._errors if reading.usable else ():
            reading = with_missing_metadata(reading, [1], message)
        return reading

    def _read_into(self, table: TableName | None, suffix: str = "") -> Reading:
        """Read the script with its result dataset as a synonym of the table, if there is one."""
        if table is None:
            return self._read({})
        result = result_name(self._namespace, self._job, suffix)
        known = {result: UNKNOWN._replace(stands_for=table.parts())}
        if table.name in self._defined_tables(table):
            return self._read(known)
        return self._read(known | {table.name: self._schema.shape(self._rules) if self._schema else UNKNOWN})

    def _defined_tables(self, table: TableName) -> set[Name]:
        """Return the tables with the same last name that other files' DDL defines."""
        return defined_tables(self._catalog, self._namespace, table.name.dataset[-1], by_target=False)

    def _read_by_path(self) -> Reading:
        """Read the script into the table that its path fits, if it is a single SELECT."""
        guess = match(self._job, self._namespace, self._rules, self._catalog, ())
        reading = self._read_into(guess.table)
        self._rules = rules_for(reading.dialect or GENERIC)
        if not _is_bare(reading, guess.table):
            return self._with_schema_file(self._read({}) if guess.table else reading)
        inputs = [name for name in reading.inputs() if name.is_table]
        best = match(self._job, self._namespace, self._rules, self._catalog, inputs)
        if best.table and (lacking := self._lacking_columns(reading, best)):
            listed = ", ".join(lacking[:_LISTED])
            note = f"It is not assumed to fill {best.table.label}, as it lacks columns that are read there: {listed}."
            best = Match(PathMatch(self._job), facts=best.facts)
            reading = self._read({}) if guess.table else reading
            reading = replace(reading, notes=(*reading.notes, note))
        elif best.table != guess.table:
            reading = self._read_into(best.table)
        reading = self._with_schema_file(reading, proves=best.table is None)
        reading = as_guess(reading, best.table.name) if best.table else reading
        fact = claim_fact(self._namespace, TablePath.of(self._job).parts[-1], best.claim)
        return _with_match_problem(replace(reading, definitions=(*reading.definitions, fact, *best.facts)), best)

    def _lacking_columns(self, reading: Reading, best: Match) -> list[str]:
        """Return the columns that disprove a match. A schema file may list more columns than the query selects."""
        created = [
            definition for definition in self._with_schema_file(reading).definitions if definition.action == "create"
        ]
        written = [definition for definition in created if definition.dataset in reading.outputs()]
        return [name for definition in written for name in lacking_columns(definition, best.spellings, self._catalog)]

    def _read_by_target(self, pattern: str) -> Reading:
        """Read the script into the table that the pattern names. Of several bare SELECTs, the last one fills it."""
        is_helper = stem_of(self._job).lower() not in GENERIC_STEMS and "{stem}" not in pattern
        if is_helper and self._source.nearby("query.sql"):  # such as checks.sql, whose folder is another file's table
            return self._read({})
        try:
            table = self._target_table(pattern, self._rules)
        except InputError as error:
            reading = self._read({})
            self._errors += [str(error)] if _results(reading) else []
            return reading
        reading = self._read_into(table)
        self._rules = rules_for(reading.dialect or GENERIC)
        later, guess = _results(reading), table
        table = self._target_table(pattern, self._rules)
        if later or table != guess:
            reading = self._read_into(table, max(later, key=lambda suffix: (len(suffix), suffix), default=""))
        if not any(process.operation == "SELECT" and table.name in process.targets for process in reading.processes):
            return reading
        definitions = reading.definitions
        if table.name in self._defined_tables(table):  # that file says which columns it has
            definitions = tuple(definition for definition in definitions if definition.dataset != table.name)
        claim = claim_fact(self._namespace, table.name.dataset[-1], PathMatch(self._job, stated=True))
        return replace(reading, definitions=(*definitions, claim))

    def _target_table(self, pattern: str, rules: Rules) -> TableName:
        """Return the table that a target pattern gives this file."""
        parts = [exp.Identifier(this=text, quoted=quoted) for text, quoted in target_parts(pattern, self._job)]
        syntax = exp.Table(**dict(zip(("this", "db", "catalog"), reversed(parts), strict=False)))
        tables = Tables(self._job, rules, self._source.settings, self._catalog)
        table = tables.named(tables.full_name(syntax))
        return TableName(table.name, table.parts[-len(table.name.dataset) :])

    def _with_schema_file(self, reading: Reading, proves: bool = True) -> Reading:
        """Apply the schema file, if the script creates exactly one table, view or result."""
        names = {dataset.name for dataset in reading.datasets if dataset.type in ("table", "view", "result")}
        created = {definition.dataset for definition in reading.definitions if definition.action == "create"} & names
        if self._schema is None or len(created) != 1 or not reading.usable:
            return reading
        return with_schema(reading, created.pop(), self._schema, rules_for(reading.dialect or GENERIC), proves)


def _results(reading: Reading) -> list[str]:
    """Return the suffixes of the script's result datasets."""
    return [dataset.name.dataset[-1] for dataset in reading.datasets if dataset.type == "result"]


def _is_bare(reading: Reading, table: TableName | None) -> bool:
    """Return whether all that the file writes is the result of its first SELECT."""
    outputs = reading.outputs()
    if len(outputs) != 1 or any(process.targets and process.operation != "SELECT" for process in reading.processes):
        return False
    return outputs[0] == table.name if table else _results(reading) == [""]


def _with_match_problem(reading: Reading, best: Match) -> Reading:
    """Report a match as an assumption, or a tie as missing metadata."""
    if best.table:
        message = (
            f"the query is assumed to fill {best.table.label}, which other files read and none defines, "
            "as its path ends like that name. Confirm it with --target."
        )
        return with_assumed_tables(reading, {best.table.name}, message)
    if best.ties:
        message = f"its path fits {' and '.join(best.ties)} alike, so it fills neither. Name its table with --target."
        return with_missing_metadata(
            reading, [process.line for process in reading.processes if process.targets], message
        )
    return reading

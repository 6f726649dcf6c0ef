"""Reads a script so that its bare SELECT writes the table which `--target`, or else the file's path, names."""

import re
from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.model.lineage import Reading
from provgraph.model.names import Name, result_name
from provgraph.model.schemas import UNKNOWN, Catalog, Shape
from provgraph.readers.projects.scripts.assumptions import as_guess, assuming, lacking_columns, reporting
from provgraph.readers.projects.scripts.path_matches import Match, match
from provgraph.readers.projects.scripts.paths import GENERIC_STEMS, TablePath, stem_of, target_parts
from provgraph.readers.projects.scripts.schemas import Schema, schema_beside, with_schema
from provgraph.readers.projects.scripts.usage import PathMatch, TableName, claim_fact, defined_tables
from provgraph.readers.registry import Source
from provgraph.readers.sql.dialects import GENERIC, Rules, rules_for
from provgraph.readers.sql.tables import Tables

Read = Callable[[dict[Name, Shape]], Reading]  # reads the file, given some shapes that it knows better than the catalog

_LISTED = 6  # columns in one note
_WRITES = re.compile(
    r"^[ \t]*(?:insert\s+(?:into|overwrite)|merge\s+into|create\s+(?:or\s+\w+\s+)?(?:table|view|proc|procedure))\s",
    re.IGNORECASE | re.MULTILINE,
)


class QueryFile:
    def __init__(self, source: Source, catalog: Catalog, read: Read) -> None:
        self._source = source
        self._job, self._namespace = source.job, source.settings.namespace
        self._catalog = catalog
        self._read = read
        self._rules = rules_for(source.settings.dialect or GENERIC)
        self._schema: Schema | None = None
        self._faults: list[str] = []

    def reading(self, text: str) -> Reading:
        """The table is chosen before the file is read. It is read again only if what it holds changes the choice."""
        may_be_query = not _WRITES.search(text)
        if may_be_query or stem_of(self._job).lower() in GENERIC_STEMS:
            try:
                self._schema = schema_beside(self._source)
            except InputError as error:
                self._faults.append(str(error))
        if self._source.settings.target:
            reading = self._described(self._targeted(self._source.settings.target))
        else:
            reading = self._matched() if may_be_query else self._described(self._read({}))
        for fault in self._faults if reading.usable else ():
            reading = reporting(reading, [1], fault)
        return reading

    def _into(self, table: TableName | None, suffix: str = "") -> Reading:
        if table is None:
            return self._read({})
        result = result_name(self._namespace, self._job, suffix)
        known = {result: UNKNOWN._replace(stands_for=table.parts())}
        if table.name in self._ddl(table):
            return self._read(known)
        return self._read(known | {table.name: self._schema.shape(self._rules) if self._schema else UNKNOWN})

    def _ddl(self, table: TableName) -> set[Name]:
        return defined_tables(self._catalog, self._namespace, table.name.dataset[-1], by_target=False)

    def _matched(self) -> Reading:
        guess = match(self._job, self._namespace, self._rules, self._catalog, ())
        reading = self._into(guess.table)
        self._rules = rules_for(reading.dialect or GENERIC)
        if not _is_bare(reading, guess.table):
            return self._described(self._read({}) if guess.table else reading)
        inputs = [name for name in reading.inputs() if name.is_table]
        found = match(self._job, self._namespace, self._rules, self._catalog, inputs)
        if found.table and (lacking := self._lacking(reading, found)):
            listed = ", ".join(lacking[:_LISTED])
            note = f"It is not taken to fill {found.table.label}, as it lacks columns that are read there: {listed}."
            found = Match(PathMatch(self._job), facts=found.facts)
            reading = self._read({}) if guess.table else reading
            reading = replace(reading, notes=(*reading.notes, note))
        elif found.table != guess.table:
            reading = self._into(found.table)
        reading = self._described(reading, proves=found.table is None)
        reading = as_guess(reading, found.table.name) if found.table else reading
        fact = claim_fact(self._namespace, TablePath.of(self._job).parts[-1], found.claim)
        return _reported(replace(reading, definitions=(*reading.definitions, fact, *found.facts)), found)

    def _lacking(self, reading: Reading, found: Match) -> list[str]:
        """Return the columns that disprove a match. A schema beside the query may list more than that selects."""
        created = [one for one in self._described(reading).definitions if one.action == "create"]
        written = [one for one in created if one.dataset in reading.outputs()]
        return [name for one in written for name in lacking_columns(one, found.spellings, self._catalog)]

    def _targeted(self, pattern: str) -> Reading:
        """Of several bare SELECTs the last is the table, as it is a script's result."""
        is_helper = stem_of(self._job).lower() not in GENERIC_STEMS and "{stem}" not in pattern
        if is_helper and self._source.nearby("query.sql"):  # such as checks.sql, whose folder is another file's table
            return self._read({})
        try:
            table = self._named(pattern, self._rules)
        except InputError as error:
            reading = self._read({})
            self._faults += [str(error)] if _results(reading) else []
            return reading
        reading = self._into(table)
        self._rules = rules_for(reading.dialect or GENERIC)
        later, guess = _results(reading), table
        table = self._named(pattern, self._rules)
        if later or table != guess:
            reading = self._into(table, max(later, key=lambda suffix: (len(suffix), suffix), default=""))
        if not any(one.operation == "SELECT" and table.name in one.targets for one in reading.processes):
            return reading
        definitions = reading.definitions
        if table.name in self._ddl(table):  # that file says which columns it has
            definitions = tuple(one for one in definitions if one.dataset != table.name)
        claim = claim_fact(self._namespace, table.name.dataset[-1], PathMatch(self._job, stated=True))
        return replace(reading, definitions=(*definitions, claim))

    def _named(self, pattern: str, rules: Rules) -> TableName:
        parts = [exp.Identifier(this=text, quoted=quoted) for text, quoted in target_parts(pattern, self._job)]
        syntax = exp.Table(**dict(zip(("this", "db", "catalog"), reversed(parts), strict=False)))
        tables = Tables(self._job, rules, self._source.settings, self._catalog)
        table = tables.named(tables.full_name(syntax))
        return TableName(table.name, table.parts[-len(table.name.dataset) :])

    def _described(self, reading: Reading, proves: bool = True) -> Reading:
        """A schema belongs to the one table, view or result that the file creates."""
        names = {one.name for one in reading.datasets if one.type in ("table", "view", "result")}
        created = {one.dataset for one in reading.definitions if one.action == "create"} & names
        if self._schema is None or len(created) != 1 or not reading.usable:
            return reading
        return with_schema(reading, created.pop(), self._schema, rules_for(reading.dialect or GENERIC), proves)


def _results(reading: Reading) -> list[str]:
    """Return the suffixes of the script's result datasets."""
    return [dataset.name.dataset[-1] for dataset in reading.datasets if dataset.type == "result"]


def _is_bare(reading: Reading, table: TableName | None) -> bool:
    """Return whether all that the file writes is the result of its first SELECT."""
    outputs = reading.outputs()
    if len(outputs) != 1 or any(one.targets and one.operation != "SELECT" for one in reading.processes):
        return False
    return outputs[0] == table.name if table else _results(reading) == [""]


def _reported(reading: Reading, found: Match) -> Reading:
    if found.table:
        message = (
            f"the query is assumed to fill {found.table.label}, which other files read and none defines, "
            "as its path ends like that name. Confirm it with --target."
        )
        return assuming(reading, {found.table.name}, message)
    if found.doubts:
        message = (
            f"its path fits {' and '.join(found.doubts)} alike, so it fills neither. Name its table with --target."
        )
        return reporting(reading, [one.line for one in reading.processes if one.targets], message)
    return reading

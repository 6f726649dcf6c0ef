"""Reads each action of a Dataform file as the statements that Dataform would run for it."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.model.lineage import Definition, Problem, Reading
from provgraph.model.names import Column, Dataset, Name, fact_name
from provgraph.model.schemas import Catalog
from provgraph.readers.files.json import Object, object_at, objects_at, text_at, texts_at
from provgraph.readers.merge_readings import merged, with_problems
from provgraph.readers.projects.dataform.compiler import compiled, project_of
from provgraph.readers.projects.models import (
    ExtendedCatalog,
    ModelMetadata,
    annotated_table,
    as_test,
    created_table,
    with_keys,
    with_metadata,
    with_test,
)
from provgraph.readers.registry import Source
from provgraph.readers.sql import lexer
from provgraph.readers.sql.dialects import rules_for
from provgraph.readers.sql.preprocess.lines import MappedText, all_at, joined, starting_at
from provgraph.readers.sql.preprocess.pipeline import Draft
from provgraph.readers.sql.preprocess.reader import read_draft
from provgraph.readers.sql.tables import Tables

MAX_ACTIONS = 5000  # of one file
_DIALECTS = {"sqldatawarehouse": "tsql", "presto": "trino"} | {
    name: name for name in ("snowflake", "redshift", "postgres")
}
_CREATED = {"table": "TABLE", "incremental": "TABLE", "view": "VIEW", "inline": "VIEW"}
_MARKER = re.compile(r"pg_ref_(\d+)_|pg_self_")
_LEAD = re.compile(rf"(?>(?:\s|{lexer.COMMENT}|#[^\n]*)*)", re.DOTALL)


class Target(NamedTuple):
    database: str
    schema: str
    name: str

    @classmethod
    def of(cls, holder: Any) -> "Target":
        return cls(*(text_at(holder, key) for key in cls._fields))


class ActionFile:
    """Compiles and reads one Dataform file."""

    def __init__(self, text: str, source: Source, catalog: Catalog) -> None:
        project = project_of(source)
        self._source, self._catalog = source, catalog
        self._settings = project.settings if project else {}
        self._root = posixpath.normpath(posixpath.join(posixpath.dirname(source.job), project.root)) if project else ""
        self._rules = rules_for(_DIALECTS.get(text_at(self._settings, "warehouse"), "bigquery"))
        self._compiled = compiled(text, source, project)
        self._actions = objects_at(self._compiled, "actions")
        self._problems = [Problem(line or 1, message) for line, message in self._compiled["faults"]]
        if len(self._actions) > MAX_ACTIONS:
            raise InputError(f"it defines more than {MAX_ACTIONS:,} actions, which is the limit.")
        # For the refs of other files: each action's name as it is written, and its table.
        self._published = [
            (Target.of(action["target"]), self._table(action))
            for action in self._actions
            if action["config"]["type"] not in ("assertion", "test") and text_at(action, "target", "name")
        ]

    def reading(self) -> Reading:
        if self._problems and not self._actions:
            return Reading("other-error", self._rules.name, problems=tuple(dict.fromkeys(self._problems)))
        reading = merged([self._action(action) for action in self._actions])
        reading = with_problems(reading, self._problems)
        facts = (
            Definition(self._fact(written.name), "add", (Column(json.dumps([written, table]), ""),))
            for written, table in dict.fromkeys(self._published)
        )
        return replace(reading, dialect=self._rules.name, definitions=(*reading.definitions, *facts))

    def _fact(self, name: str) -> Name:
        return fact_name(self._source.settings.namespace, "dataform", self._root, name)

    def _table(self, action: Object) -> Target:
        """Return the action's table. The project's suffixes and prefix apply to all but declarations."""
        database, schema, name = target = Target.of(action["target"])
        if action["config"]["type"] == "declaration":
            return target
        affixes = [text_at(self._settings, key) for key in ("databaseSuffix", "schemaSuffix", "tablePrefix")]
        pairs = ((database, database and affixes[0]), (schema, affixes[1]), (affixes[2], name))
        return Target(*("_".join(filter(None, pair)) for pair in pairs))

    def _resolved(self, wanted: Target, line: int) -> Target:
        """Return the table that a `ref` means. If no single action matches, guess from the defaults and report it."""
        others = (json.loads(column.key) for column in self._catalog.shape(self._fact(wanted.name)).columns)
        published = [*self._published, *((Target(*written), Target(*table)) for written, table in others)]
        tables = {table for written, table in published if all(map(_fits, wanted, written))}
        if len(tables) == 1:
            return tables.pop()
        database, schema = (text_at(self._settings, key) for key in ("defaultDatabase", "defaultSchema"))
        guess = Target(wanted.database or database, wanted.schema or schema, wanted.name or "{{ ref }}")
        cause = "several actions have" if tables else "no loaded file defines or declares"
        message = f'{cause} the name "{wanted.name}", so its ref is assumed to be {".".join(filter(None, guess))}.'
        self._problems.append(Problem(line, message, status="missing-metadata"))
        return guess

    def _syntax(self, table: Target) -> exp.Table:
        """Return a table as syntax.

        BigQuery's projects need quotes, and elsewhere plain words fold case as in Dataform.
        """
        quotes = self._rules.has_projects
        parts = [exp.Identifier(this=part, quoted=quotes or not part.isidentifier()) for part in table if part]
        return exp.Table(**dict(zip(("this", "db", "catalog"), reversed(parts), strict=False)))

    def _sql_name(self, table: Target) -> str:
        if self._rules.has_projects:
            return f"`{'.'.join(filter(None, table)).replace('`', '')}`"
        return self._syntax(table).sql(self._rules.parser)

    def _action(self, action: Object) -> Reading:
        config, table, line = action["config"], self._table(action), action["line"]
        kind = text_at(config, "type")
        if not table.name or kind not in (*_CREATED, "declaration", "operations", "assertion", "test"):
            cause = f'the type "{kind}" is not one of Dataform\'s' if table.name else "an action has no name"
            return Reading("other-error", problems=(Problem(line, f"{cause}."),))
        if config.get("disabled") is True or kind == "test":
            return Reading("success", notes=(f"{table.name} is {'a unit test' if kind == 'test' else 'disabled'}.",))
        if kind == "declaration":
            return self._declared(table, _metadata(config))
        readings: list[Reading] = []
        for sections in action["runs"]:
            created = f"CREATE {_CREATED[kind]} {self._sql_name(table)} AS " if kind in _CREATED else ""
            script = self._script(sections, table, created, is_incremental=bool(readings))
            catalog = ExtendedCatalog(self._catalog, readings[0]) if readings else self._catalog
            readings.append(self._read(script, catalog))
        reading = merged(readings)
        if kind == "assertion":
            return as_test(reading, table.name)
        dataset = created_table(reading, table.name)
        return _with_config(reading, dataset, config, line) if dataset else reading

    def _declared(self, target: Target, metadata: ModelMetadata) -> Reading:
        """Read a declaration. Its documented columns may be incomplete, so it does not define the table."""
        tables = Tables(self._source.job, self._rules, self._source.settings, self._catalog)
        table = tables.named(tables.full_name(self._syntax(target)))
        columns = tuple(map(self._rules.word, metadata.columns))
        return Reading(
            "success", datasets=(annotated_table(Dataset(table.name, table.parts, "table", columns=columns), metadata),)
        )

    def _script(self, sections: Object, table: Target, created: str, is_incremental: bool) -> MappedText:
        """Join an action's sections into one script, with `created` in front of its query."""

        def parts() -> Iterator[MappedText]:
            for name in ("pre_operations", "", "post_operations"):
                text = self._section(sections.get(name, ()), table)
                start = lead.end() if (lead := _LEAD.match(text.text)) else 0
                if start == len(text.text):
                    continue
                prefix = "" if name else created
                if prefix and is_incremental and (where := sections.get("incremental_where")):
                    prefix += "SELECT * FROM ("
                    text = joined([text, all_at("\n) AS new_rows WHERE ", where[0][1]), self._section(where, table)])
                yield MappedText(text.text[:start] + prefix + text.text[start:], text.lines)
                yield all_at("\n;\n", text.lines[-1])

        return joined(parts())

    def _section(self, pieces: list[list[Any]], table: Target) -> MappedText:
        """Join the pieces of a section, with table names in place of the markers of `ref` and `self`."""

        def text_of(text: str, line: int, is_code: bool) -> MappedText:
            def name(marker: re.Match[str]) -> str:
                wanted = marker[1] and Target.of(self._compiled["refs"][int(marker[1])])
                return self._sql_name(self._resolved(wanted, line) if wanted else table)

            return all_at(_MARKER.sub(name, text), line) if is_code else starting_at(text, line)

        return joined(text_of(*piece) for piece in pieces)

    def _read(self, script: MappedText, catalog: Catalog) -> Reading:
        if not script.text.strip():
            return Reading("success")
        return read_draft(Draft(self._source, script, self._rules.name), catalog, changed=True)


def _fits(wanted: str, written: str) -> bool:
    return wanted in ("", written)


def _metadata(config: Object) -> ModelMetadata:
    columns = object_at(config, "columns")
    return ModelMetadata(
        description=text_at(config, "description"),
        columns={name: text_at(column, "description") or text_at(column) for name, column in columns.items()},
        tags=texts_at(config, "tags"),
        column_tags={name: texts_at(column, "tags") for name, column in columns.items()},
    )


def _with_config(reading: Reading, table: Dataset, config: Object, line: int) -> Reading:
    """Add the config's unique key, assertions and metadata to the reading of the query."""
    if config["type"] == "incremental":
        keys = texts_at(config, "uniqueKey")
        reading = with_keys(reading, table, keys, f"uniqueKey: {', '.join(keys)}", line)
    for test, value in object_at(config, "assertions").items():
        names = re.findall(r"\w+", re.sub(lexer.STRING, "", json.dumps(value, ensure_ascii=False)))
        reading = with_test(reading, table, f"{table.parts[-1]} {test}", names, line)
    return with_metadata(reading, table, _metadata(config))

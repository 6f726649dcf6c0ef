"""Reads the columns of a query's table from a BigQuery schema beside it, in YAML or JSON."""

import glob
import json
import posixpath
import re
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.model.evidence import PROVED, SAME_NAME, Holds, evidence_definition
from provgraph.model.lineage import Definition, Reading
from provgraph.model.names import Column, Name
from provgraph.model.schemas import Shape
from provgraph.readers.files.text import decode
from provgraph.readers.files.yaml import parse_yaml
from provgraph.readers.projects.scripts.paths import GENERIC_STEMS, folders_of, stem_of
from provgraph.readers.registry import Source
from provgraph.readers.sql.dialects import Rules

_FOLDER_SCHEMAS = ("schema.yaml", "schema.yml", "schema.json")
_FILE_SCHEMAS = (
    "{}.schema.yaml",
    "{}.schema.json",
    "{}_schema.yaml",
    "{}_schema.json",
    "schemas/{}.json",
    "../schemas/{}.json",
)
_CUSTOM_TAG = re.compile(r"(?<=[:-] )![a-z][\w-]*(?=\s)")  # such as !include
_MAX_DEPTH = 20


class SchemaField(NamedTuple):
    name: str
    type: str
    description: str


class Schema(NamedTuple):
    fields: tuple[SchemaField, ...]
    complete: bool
    description: str = ""

    def shape(self, rules: Rules) -> Shape:
        columns = (rules.column(exp.Identifier(this=field.name))._replace(type=field.type) for field in self.fields)
        return Shape(tuple(columns), self.complete)


def schema_beside(source: Source) -> Schema | None:
    """Return the schema that belongs to the file. Raises `InputError` if that cannot be parsed."""
    stem = stem_of(source.job)
    names = (
        _FOLDER_SCHEMAS if stem.lower() in GENERIC_STEMS else [name.format(glob.escape(stem)) for name in _FILE_SCHEMAS]
    )
    for name in (*names, *(_FOLDER_SCHEMAS if folders_of(source.job)[-1:] == (stem,) else ())):
        for path, content in source.nearby(name).items():
            try:
                if schema := _parsed(content, path.lower().endswith(".json"), source.settings.encoding):
                    return schema
            except InputError as error:
                raise InputError(f"{path}:{error.line} gives no columns, as {error}") from None
    return None


def is_schema_file(job: str) -> bool:
    """Return whether a file is named like a schema file."""
    return bool(re.search(r"(?i)(?:\A|[._])schema\.(?:ya?ml|json)\Z", posixpath.basename(job)))


@lru_cache(maxsize=4096)  # a file may be read several times in one load
def _parsed(content: bytes, is_json: bool, encoding: str | None) -> Schema | None:
    text = decode(content, encoding)
    try:
        document = json.loads(text) if is_json else parse_yaml(_CUSTOM_TAG.sub("", text).encode(), "utf-8")
    except json.JSONDecodeError as error:
        raise InputError(f"the JSON is malformed: {error.msg}.", error.lineno) from None
    except RecursionError:
        raise InputError("it is nested too deeply.") from None
    description = _text(document, "description")
    for key in ("schema", "fields"):  # `bq show` puts the list of fields inside both
        document = document.get(key, document) if isinstance(document, dict) else document
    if not isinstance(document, list):
        return None
    named = {_text(entry, "name").lower(): entry for entry in document if _text(entry, "name")}
    fields = tuple(
        SchemaField(_text(entry, "name"), _type(entry, 0), _text(entry, "description")) for entry in named.values()
    )
    return Schema(fields, len(fields) == len(document), description) if fields else None


def _text(entry: Any, key: str) -> str:
    value = entry.get(key) if isinstance(entry, dict) else None
    return value.strip() if isinstance(value, str) else ""


def _type(entry: dict[str, Any], depth: int) -> str:
    """Return a field's type in BigQuery's SQL."""
    kind, members = _text(entry, "type").upper(), entry.get("fields")
    if (
        members
        and isinstance(members, list)
        and depth < _MAX_DEPTH
        and all(_text(member, "name") for member in members)
    ):
        kind = f"STRUCT<{', '.join(_text(member, 'name') + ' ' + _type(member, depth + 1) for member in members)}>"
    return f"ARRAY<{kind}>" if _text(entry, "mode").upper() == "REPEATED" else kind


def with_schema(reading: Reading, table: Name, schema: Schema, rules: Rules, proves: bool = True) -> Reading:
    """Return the reading with the schema's columns and descriptions on a table that it creates.

    The query's own columns always count, as a schema may be out of date. A view has no others, if all of its own are
    known. Unless `proves` is true, the schema's columns are only assumed.
    """
    dataset = next(dataset for dataset in reading.datasets if dataset.name == table)
    created = next(
        definition
        for definition in reading.definitions
        if definition.dataset == table and definition.action == "create"
    )
    selected = {column.key: column for column in created.columns}
    listed = {column.key: column for column in schema.shape(rules).columns}
    descriptions = {"": schema.description} | dict(
        zip(listed, (field.description for field in schema.fields), strict=False)
    )
    if created.complete and dataset.type != "table":
        columns = {key: listed.get(key, column) for key, column in selected.items()}
    else:
        columns = listed | {key: column for key, column in selected.items() if key not in listed}
    definition = Definition(table, "create", tuple(columns.values()), created.complete or schema.complete)
    # What the schema lists and the query does not name comes through its `*`, which the load's inference follows.
    reason = PROVED if proves else SAME_NAME
    holds = (
        [] if created.complete else [Holds(Column(key, column.name), table, reason) for key, column in listed.items()]
    )
    facts = [evidence_definition(table.namespace, holds)] if holds else []
    shown = {key: Column(key, column.name) for key, column in columns.items()}
    shown |= {column.key: column for column in dataset.columns}
    descriptions |= dict(dataset.descriptions)
    described = replace(
        dataset,
        columns=tuple(shown.values()),
        descriptions=tuple((key, descriptions[key]) for key in ("", *shown) if descriptions.get(key)),
    )
    return replace(
        reading,
        definitions=(*(definition if other is created else other for other in reading.definitions), *facts),
        datasets=tuple(described if other is dataset else other for other in reading.datasets),
    )

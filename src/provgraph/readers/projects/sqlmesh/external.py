"""Reads the columns of a project's external tables from `external_models.yaml`."""

import re
from collections import Counter

from sqlglot import exp
from sqlglot.errors import SqlglotError

from provgraph.model.errors import InputError
from provgraph.model.lineage import Definition, Problem, Reading
from provgraph.model.names import Column, Dataset
from provgraph.model.schemas import Catalog
from provgraph.readers.files.json import object_at, text_at
from provgraph.readers.files.yaml import parse_yaml
from provgraph.readers.merge_readings import with_problems
from provgraph.readers.projects.models import ModelMetadata, annotated_table
from provgraph.readers.registry import Source
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.tables import Tables

_FILE = re.compile(r"(?i)(?:\A|/)external_models(?:/[^/]+)?\.ya?ml\Z")
_ENTRY = re.compile(rb"- name: \S+\.\S+\s+columns:")


def lists_external_models(source: Source) -> bool:
    """Return whether the file lists external models. Older versions of SQLMesh call it `schema.yaml`."""
    return bool(_FILE.search(source.job) or (source.job.endswith("schema.yaml") and _ENTRY.match(source.content)))


def read_external(source: Source, rules: Rules, catalog: Catalog) -> Reading:
    entries = parse_yaml(source.content, source.settings.encoding) or []
    if not isinstance(entries, list):
        raise InputError("it must be a list of tables, each with a name and columns.")
    tables, datasets, definitions, problems = Tables(source.job, rules, source.settings, catalog), {}, {}, []
    for entry in entries:
        try:
            table = tables.named(tables.full_name(exp.to_table(text_at(entry, "name"), dialect=rules.parser)))
        except (SqlglotError, InputError):
            problems.append(Problem(getattr(entry, "line", 1), "this entry has no valid table name."))
            continue
        columns = tuple(
            rules.column(exp.Identifier(this=name.strip('"'), quoted=not (name.islower() or name.isupper())))._replace(
                type=str(kind or "")
            )
            for name, kind in object_at(entry, "columns").items()
        )
        described = {name: str(text) for name, text in object_at(entry, "column_descriptions").items()}
        dataset = Dataset(
            table.name, table.parts, "table", columns=tuple(column._replace(type="") for column in columns)
        )
        datasets[table.name] = annotated_table(dataset, ModelMetadata(text_at(entry, "description"), described))
        definitions[table.name] = Definition(table.name, "create", columns, bool(columns))
    synonyms = _short_names(list(datasets.values()), tables)
    reading = Reading("success", rules.name, tuple(datasets.values()), (*definitions.values(), *synonyms))
    return with_problems(reading, problems)


def _short_names(datasets: list[Dataset], tables: Tables) -> list[Definition]:
    """Return a synonym without the catalog for each table, as the file has catalogs and models mostly do not."""
    counts = Counter(dataset.name.dataset[-2:] for dataset in datasets)
    synonyms = []
    for dataset in datasets:
        if len(keys := dataset.name.dataset) == 3 and counts[keys[1:]] == 1:
            parts = tuple(map(Column, keys, dataset.parts))
            synonyms.append(Definition(tables.named(parts[1:]).name, "synonym", parts))
    return synonyms

"""Reads a SQLMesh model as the statement that would create its table, and an audit as a test."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sqlglot import exp
from sqlglot.errors import SqlglotError

from provgraph.model.errors import InputError, UsageError
from provgraph.model.lineage import Problem, Reading
from provgraph.model.names import Column, Dataset
from provgraph.model.schemas import Catalog
from provgraph.readers.files.text import decode
from provgraph.readers.merge_readings import merged, with_problems
from provgraph.readers.projects.models import (
    ExtendedCatalog,
    ModelMetadata,
    as_test,
    created_table,
    with_keys,
    with_metadata,
    with_test,
)
from provgraph.readers.projects.scripts.paths import folders_of, stem_of
from provgraph.readers.projects.sqlmesh.blocks import Block, as_plain_sql, blocks, with_prefix
from provgraph.readers.projects.sqlmesh.external import read_external
from provgraph.readers.projects.sqlmesh.macros import Macros, literal
from provgraph.readers.projects.sqlmesh.project_files import seed_columns
from provgraph.readers.projects.sqlmesh.syntax import call, items, properties, uncommented, unquoted
from provgraph.readers.projects.summaries import summary
from provgraph.readers.registry import Source
from provgraph.readers.sql import lexer
from provgraph.readers.sql.dialects import Rules, rules_for
from provgraph.readers.sql.parse.detect_dialect import detect_dialect
from provgraph.readers.sql.preprocess import reader as scripts
from provgraph.readers.sql.preprocess.source_map import restored
from provgraph.readers.sql.tables import Tables

MAX_BLUEPRINTS = 500
_MAX_VARIABLES = 100
_VARIABLE = re.compile(r"""@\{?(\w+)\b(?!\()|\bvar\(\s*['"](\w+)""", re.IGNORECASE)
_COLUMN_COMMENT = re.compile(r"^(?:(?!--)[^\n])*?(\w+)[\"`]?[ \t]*,?[ \t]*(?:--([^\n]*)|/\*([^\n]*?)\*/)", re.MULTILINE)


class ProjectFile:
    """Reads one file of a SQLMesh project."""

    def __init__(self, text: str, source: Source, catalog: Catalog) -> None:
        self._text, self._source, self._catalog = text, source, catalog
        wanted = sorted({(marked or named).lower() for marked, named in _VARIABLE.findall(text)})
        self._project = summary(source.nearby, "sqlmesh", *wanted[:_MAX_VARIABLES])
        self._header: dict[str, str] | None = None  # the properties of the file's model
        self._defaults = self._project.get("defaults", {})
        self._variables = self._project.get("variables", {}) | dict(source.settings.variables)

    def reading(self) -> Reading:
        if not self._source.job.lower().endswith(".sql"):
            reading = read_external(self._source, self._rules({}, 1), self._catalog)
        else:
            file_blocks = blocks(self._text)
            self._header = next((block.properties for block in file_blocks if block.kind == "model"), None)
            readings: list[Reading] = []
            for block in file_blocks:
                readings += self._block(block)
                self._catalog = ExtendedCatalog(self._catalog, readings[-1])  # an audit reads the model above it
            reading = merged(readings)
        errors = [Problem(1, self._project["fault"], status="missing-metadata")] if "fault" in self._project else []
        return with_problems(reading, errors)

    def _rules(self, header: dict[str, str], line: int) -> Rules:
        stated = unquoted(header.get("dialect", "")) or str(self._defaults.get("dialect", ""))
        try:
            dialect = stated.partition(",")[0].strip().lower()  # its options follow a comma
            return rules_for(dialect or self._source.settings.dialect or detect_dialect(self._text))
        except UsageError as error:
            raise InputError(str(error), line) from None

    def _block(self, block: Block) -> list[Reading]:
        """Return a reading for each blueprint, and for both outcomes of the conditions that cannot be evaluated."""
        rules = self._rules((self._header or {}) | block.properties, block.line)
        if block.kind == "metric":
            return [Reading("partial", rules.name, problems=(Problem(block.line, "METRIC is not traced."),))]
        values = {name.lower(): literal(value) for name, value in self._variables.items()}
        values |= {name.lower(): f"@{name}" for name in re.findall(r"(?i)\bdeclare\s+@(\w+)", block.body)}
        header = block.properties.get("blueprints", "")
        blueprints = items(Macros(values, lambda _: None, True).value(header)) if header else [""]
        if len(blueprints) > MAX_BLUEPRINTS or blueprints[0:1] == [] or "{{" in blueprints[0]:
            raise InputError(
                f"its blueprints must be a list of 1 to {MAX_BLUEPRINTS} that needs no Python.", block.line
            )
        readings = []
        for blueprint in blueprints:
            for guess in (True, False):
                macros = Macros(values | properties(", ".join(items(blueprint))), partial(self._columns, rules), guess)
                read = self._model if block.kind == "model" else self._audit
                readings.append(read(block, macros, rules))
                if not macros.guessed:
                    break
        return readings

    def _columns(self, rules: Rules, name: str) -> list[str] | None:
        """Return a table's columns as SQL, or None unless all are known."""
        tables = Tables(self._source.job, rules, self._source.settings, self._catalog)
        try:
            shape = tables.shape(tables.find(exp.to_table(name, dialect=rules.parser)))
        except (SqlglotError, InputError):
            return None
        return [_quoted(column.name, rules) for column in shape.columns] if shape.complete else None

    def _model(self, block: Block, macros: Macros, rules: Rules) -> Reading:
        header = {key: str(value) for key, value in self._defaults.items()} | block.properties
        if not macros.holds(unquoted(header.get("enabled", "true"))):
            return Reading("success", rules.name, notes=("The model is disabled.",))
        name = macros.values["this_model"] = _table_name(macros.value(header.get("name", ""))) or self._name_by_path()
        kind, kind_arguments = call(macros.value(header.get("kind", "VIEW")))
        kind, options = kind.upper(), properties(kind_arguments)
        columns = items(macros.value(header.get("columns", "")))
        created = f"CREATE {'VIEW' if kind in ('VIEW', 'EMBEDDED') else 'TABLE'} {name}"
        problems = []
        if kind == "SEED" and not columns and not (columns := self._seed(options, rules)):
            message = f"the seed {unquoted(options.get('path', ''))} was not found, so its columns are not known."
            problems.append(Problem(block.line, message, status="missing-metadata"))
        created += f" ({' '.join(', '.join(columns).split())})" if columns else ""
        body = as_plain_sql(macros.expanded(block.body))
        script = with_prefix(body, f"{created} AS ")
        if script is None and kind not in ("SEED", "EXTERNAL"):
            raise InputError("the model has no query.", block.line)
        script = script or body[: block.line - 1] + f"{created};" + body[block.line - 1 :]
        reading = with_problems(self._read(script, macros, rules), problems)
        table = created_table(reading, re.sub(r'["`\[\]]', "", name).rpartition(".")[2].replace("${", "@").rstrip("}"))
        return _with_properties(reading, table, block, header, kind, options) if table else reading

    def _name_by_path(self) -> str:
        """Return the name that SQLMesh infers from the path of a model without one."""
        folders = folders_of(self._source.job)
        below = folders[len(folders) - folders[::-1].index("models") :] if "models" in folders else folders[-1:]
        return ".".join([*below[-2:], stem_of(self._source.job)])

    def _seed(self, options: dict[str, str], rules: Rules) -> list[str]:
        path = unquoted(options.get("path", "")).replace("$root/", self._project.get("root", "../"))
        delimiter = unquoted(properties(", ".join(items(options.get("csv_settings", "")))).get("delimiter", ","))
        return [f"{_quoted(name, rules)} text" for name in seed_columns(self._source.nearby, path, delimiter)]

    def _audit(self, block: Block, macros: Macros, rules: Rules) -> Reading:
        """Read an audit as a test.

        One on `@this_model` in a file of its own may apply to any model, so it gives nothing.
        """
        if self._header is None and "this_model" in block.body:
            return Reading("success", rules.name)
        name, model = unquoted(block.properties.get("name", "audit")), self._header or {}
        macros.values["this_model"] = _table_name(macros.value(model.get("name", ""))) or self._name_by_path()
        macros.values |= properties(", ".join(items(block.properties.get("defaults", ""))))
        for audit, given in map(call, items(model.get("audits", ""))):
            macros.values |= properties(given) if audit.lower() == name.lower() else {}
        script = with_prefix(as_plain_sql(macros.expanded(block.body)), "")
        return as_test(self._read(script or "", macros, rules), name)

    def _read(self, script: str, macros: Macros, rules: Rules) -> Reading:
        library = self._jinja_macros(script)
        for name, value in self._variables.items():
            if not isinstance(value, str):  # Jinja is given only text
                text = json.dumps(value).replace("\\", "\\\\")
                script = re.sub(rf"""(?i)\bvar\(\s*['"]{name}['"][^()\n]*\)""", text, script)
        variables = {name: unquoted(value) for name, value in macros.values.items() if "@" not in value}
        settings = replace(
            self._source.settings,
            dialect=rules.name,
            encoding="utf-8",
            variables=tuple(sorted(variables.items())),
            rules=(),
        )
        source = replace(self._source, content=(library + script).encode(), settings=settings)
        reading, above = scripts.read(source, self._catalog), library.count("\n")
        reading = replace(reading, notes=tuple(note for note in reading.notes if "Taken for constants" not in note))
        return restored(reading, lambda line: max(line - above, 1), _spelling(macros), by_model=False)

    def _jinja_macros(self, script: str) -> str:
        """Return the project's Jinja macros, to put above a script that uses Jinja."""
        if "{{" not in script and "{%" not in script:
            return ""
        root = self._project.get("root")
        patterns = (f"{root}macros/*.sql", f"{root}macros/*/*.sql") if root is not None else ()
        texts = [decode(content) for pattern in patterns for content in self._source.nearby(pattern).values()]
        definitions = re.findall(r"(?s)\{%[-+]?\s*macro\b.*?endmacro\s*[-+]?%\}", "\n".join(texts))
        return "".join(f"{definition}\n" for definition in definitions)


def _spelling(macros: Macros) -> Callable[[str], str]:
    """Return a function that restores the `@name` spelling of the variables that have no value."""
    return partial(re.compile(rf"\$\{{({'|'.join(macros.unfilled)})\}}").sub, r"@\1")


def _table_name(text: str) -> str:
    return unquoted(text) if text.startswith("'") or "." in unquoted(text) else text


def _quoted(name: str, rules: Rules) -> str:
    """Quote a column's name, in case it is a keyword. A plain word is first folded as the database would fold it."""
    return exp.Identifier(this=rules.word(name).name if name.isidentifier() else name, quoted=True).sql(rules.parser)


def _with_properties(
    reading: Reading, table: Dataset, block: Block, header: dict[str, str], kind: str, options: dict[str, str]
) -> Reading:
    """Add the model's keys, audits and metadata to the reading of its query."""
    if kind.startswith("SCD_TYPE_2"):
        names = [unquoted(options.get(f"{name}_name", name)) for name in ("valid_from", "valid_to")]
        reading, table = _with_columns(reading, table, names)
    for option in ("unique_key", "time_column"):
        text = " ".join(options.get(option, "").split())
        reading = with_keys(reading, table, _words(text), f"{option} {text}", block.line)
    for audit in items(header.get("audits", "")):
        name, given = call(audit)
        reading = with_test(reading, table, name, _words(re.sub(r"\w+\s*:=", "", given)), block.line)
    for key in ("grain", "grains", "references", "partitioned_by", "clustered_by"):
        reading = with_test(reading, table, key, _words(header.get(key, "")), block.line)
    comments = {
        match[1]: (match[2] or match[3] or "").strip()
        for match in _COLUMN_COMMENT.finditer(re.sub(r"::\s*\w+(?:\([\d, ]*\))?", "", block.body))
    }
    described = properties(", ".join(items(header.get("column_descriptions", ""))))
    metadata = ModelMetadata(
        description=unquoted(header.get("description", "")) or block.comment,
        columns={name: unquoted(text) for name, text in described.items()} or comments,
        tags=[unquoted(tag) for tag in items(header.get("tags", ""))],
        owner=unquoted(header.get("owner", "")),
    )
    return with_metadata(reading, table, metadata)


def _words(text: str) -> list[str]:
    return [
        quoted or bare for quoted, bare in re.findall(rf"{lexer.STRING}|[\"`]([^\"`]*)[\"`]|(\w+)", uncommented(text))
    ]


def _with_columns(reading: Reading, table: Dataset, names: list[str]) -> tuple[Reading, Dataset]:
    """Return the reading and the table with columns that SQLMesh fills itself."""
    rules = rules_for(reading.dialect or "ansi")
    added: tuple[Column, ...] = tuple(
        column for column in map(rules.word, names) if column.key not in {existing.key for existing in table.columns}
    )
    table = replace(table, columns=table.columns + added)
    definitions = (
        definition._replace(columns=definition.columns + added) if definition.dataset == table.name else definition
        for definition in reading.definitions
    )
    datasets = (table if dataset.name == table.name else dataset for dataset in reading.datasets)
    return replace(reading, definitions=tuple(definitions), datasets=tuple(datasets)), table

"""Reads the lineage of a model or a snapshot: its SELECT, and what its materialisation adds."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from provgraph.model.errors import InputError
from provgraph.model.lineage import (
    COLUMN_CONTROL,
    DATA,
    ROW_CONTROL,
    Definition,
    Problem,
    Process,
    ProcessEdge,
    ProcessStep,
    Reading,
    Reference,
    StatementReport,
)
from provgraph.model.names import Column, Dataset, Name
from provgraph.model.schemas import UNKNOWN, Shape
from provgraph.readers.files.json import member, object_at, texts_at
from provgraph.readers.merge_readings import merged, with_problems
from provgraph.readers.projects.dbt.compiler import Compiler
from provgraph.readers.projects.dbt.nodes import DbtNode, refs_in
from provgraph.readers.projects.dbt.templates import Compiled
from provgraph.readers.projects.jinja.branches import read_all_branches
from provgraph.readers.projects.jinja.macro_calls import FilledText, fill_unknown_macros
from provgraph.readers.sql import lexer
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.preprocess.lines import MappedText

_CONFIG_SCOPE = "its configuration"  # the scope of steps that are not in the SQL
_IDENTIFIER = re.compile(rf"""{lexer.STRING}|["`]([^"`]+)["`]|(\w+)\b(?!\s*[(.])""")
_KEYLESS = ("append", "insert_overwrite", "microbatch")


def model_reading(compiler: Compiler, node: DbtNode) -> Reading:
    """Return a model's lineage. If its SQL cannot be read, it still has dataset-level edges from its parents."""
    if node.is_ephemeral:
        return _ephemeral_reading(compiler, node)
    model = _Model(compiler, node)
    try:
        if node.text("language") not in ("", "sql"):
            raise InputError(f"it is written in {node.text('language')}, so only its tables are traced.")
        if not (node.raw.strip() or node.compiled.strip()):
            raise InputError("it has no SQL.")
        reading = model.query(compiler.compiled(node))
    except InputError as error:
        reading = Reading("partial", problems=(Problem(error.line, str(error)),))
    return model.finished(reading)


def _ephemeral_reading(compiler: Compiler, node: DbtNode) -> Reading:
    """Return only the errors of an ephemeral model, at its own lines.

    Its lineage is part of each model that uses it.
    """
    try:
        renderings = compiler.compiled(node).renderings
    except InputError as error:
        return Reading("partial", problems=(Problem(error.line, str(error)),))

    def read(text: MappedText) -> Reading:
        sql = fill_unknown_macros(text, renderings.calls, compiler.rules, in_dbt=True)
        return compiler.read(sql.text, "CREATE TEMPORARY VIEW pg_query AS ")

    errors = [
        problem for problem in read_all_branches(renderings, read).problems if problem.status != "missing-metadata"
    ]
    return with_problems(Reading("success"), errors)


class _Model:
    def __init__(self, compiler: Compiler, node: DbtNode) -> None:
        self._compiler, self._node, self._relations = compiler, node, compiler.relations
        self._name = self._relations.dataset(node).name
        self._operation = f"dbt {node.kind}"
        self._branches: list[FilledText] = []
        self._partly_known: list[str] = []
        self._defaulted_variables: list[str] = []  # variables with defaults that the project may override
        self._lines = {ref: node.raw.count("\n", 0, node.raw.find(ref.name)) + 1 for ref in refs_in(node.raw)}

    def query(self, compiled: Compiled) -> Reading:
        """Read the model's SELECT, along each of its branches."""
        self._partly_known = compiled.partly_known
        self._lines |= compiled.lines
        self._defaulted_variables = compiled.defaulted if self._compiler.job.settings.get("lacks_variables") else []
        reading = self._read(compiled)
        if self._name in reading.inputs():  # an incremental model reads the columns that it makes
            self._relations.file_tables[self._name] = self._shape(reading)
            reading = self._read(compiled)
        return reading

    def _read(self, compiled: Compiled) -> Reading:
        def read(text: MappedText) -> Reading:
            self._branches.append(
                sql := fill_unknown_macros(text, compiled.renderings.calls, self._compiler.rules, in_dbt=True)
            )
            opening = f"CREATE VIEW {self._node.text('relation_name')} AS "
            return sql.reported(self._compiler.read(sql.text, opening))

        return read_all_branches(compiled.renderings, read)

    def _shape(self, reading: Reading) -> Shape:
        created = (
            definition
            for definition in reading.definitions
            if definition.dataset == self._name and definition.action == "create"
        )
        return next((Shape(definition.columns, definition.complete) for definition in created), UNKNOWN)

    def finished(self, reading: Reading) -> Reading:
        """Complete the reading of the SELECT with the model's parents, materialisation, metadata and problems."""
        node, name, shape = self._node, self._name, self._shape(reading)
        main = next((process for process in reading.processes if process.targets == (name,)), None)
        others = [process for process in reading.processes if process is not main]
        parents = self._parents()
        problems = self._metadata_problems()
        read = {*reading.inputs(), *(dataset.name for dataset in reading.datasets)}
        hidden = self._tables(table for branch in self._branches for table in branch.tables)
        if main is None:
            main = _with_unknown_columns(Process(self._operation, 1, (name,)), parents)
        else:
            main, added = _with_materialisation(main, node, shape.columns, self._compiler.rules)
            shape = shape._replace(columns=tuple({column.key: column for column in (*shape.columns, *added)}.values()))
            hidden += [table for table in self._tables(self._partly_known) if table.name in read]
            main = _with_unknown_columns(main, dict.fromkeys(hidden, main.line))
            unread = [
                Reference(parent.name, line)
                for parent, line in parents.items()
                if parent.name not in read and parent not in hidden
            ]
            main = main._replace(references=(*main.references, *unread))
            if hidden:
                shape = shape._replace(complete=False)
        through_macros = {
            dataset.name for dataset in self._tables(table for branch in self._branches for table in branch.queried)
        }
        is_assumed = self._defaulted_variables or node.fields.get("name_varies")
        edges = (
            edge._replace(assumed=True) if is_assumed or edge.source.whole() in through_macros else edge
            for edge in main.edges
        )
        main = main._replace(operation=self._operation, routine=node.name, edges=tuple(edges))
        catalogued = self._relations.catalogued(node)
        defined = Shape(catalogued) if catalogued and not shape.complete else shape
        self._relations.file_tables[name] = defined
        problems += self._contract_violations(shape) if shape.complete else ()
        documented = () if defined.complete else self._relations.documented(node)
        model_dataset = self._relations.described_dataset(node, (*defined.columns, *shape.columns, *documented))
        reading = with_problems(reading if reading.usable else replace(reading, status="partial"), problems)
        failed = next((problem.status for problem in reading.problems if problem.status != "missing-metadata"), None)
        report = StatementReport(main.line, self._operation, reading.status if shape.columns or not failed else failed)
        definitions = [definition for definition in reading.definitions if definition.dataset != name]
        definitions.append(Definition(name, "create", defined.columns, defined.complete))
        reading = replace(reading, definitions=tuple(definitions), processes=(*others, main), statements=(report,))
        return merged([Reading("success", datasets=(model_dataset, *parents, *hidden)), reading])

    def _contract_violations(self, shape: Shape) -> Iterator[Problem]:
        """Yield a problem for each column on which the model and its enforced contract disagree."""
        node = self._node
        if node.kind != "model" or member(node.fields, "config", "contract", "enforced") is not True:
            return
        listed = {name.partition(".")[0].strip('"`').lower() for name in object_at(node.fields, "columns")}
        selected = {column.name.lower() for column in shape.columns}
        messages = [
            f'"{missing}" is not a column of {node.name}, but its contract lists it.' for missing in listed - selected
        ]
        if listed and len(self._branches) == 1:  # otherwise it has the columns of all that it may render to
            messages += (f'"{extra}" is not a column of the contract of {node.name}.' for extra in selected - listed)
        yield from (Problem(1, message, status="missing-metadata") for message in sorted(messages))

    def _tables(self, written: Iterable[str]) -> list[Dataset]:
        """Return the tables with these names, skipping CTEs, subqueries and unknown names."""
        tables = []
        for name in dict.fromkeys(written):
            try:
                tables += (
                    [] if name.startswith(("__dbt__cte__", "(")) or "{{" in name else [self._relations.table(name)]
                )
            except InputError:
                continue
        return tables

    def _parents(self) -> dict[Dataset, int]:
        """Return the tables that the model depends on, also through ephemeral models, with the lines of their refs."""
        compiler, node = self._compiler, self._node
        lines = {
            referenced.id: line
            for ref, line in self._lines.items()
            if (referenced := compiler.index.find(ref, node.package))
        }
        pending = {key: lines.get(key, 1) for key in node.parents}
        parents: dict[Dataset, int] = {}
        seen = set(pending)
        while pending:
            line = pending.pop(key := next(iter(pending)))
            if (parent := compiler.nodes.get(key)) and parent.has_table:
                parents.setdefault(self._relations.dataset(parent), line)
            elif parent:
                pending |= {inner: line for inner in parent.parents if inner not in seen}
                seen.update(parent.parents)
        return {dataset: line for dataset, line in parents.items() if dataset.name != self._name}

    def _metadata_problems(self) -> list[Problem]:
        """Return a problem for each missing parent, and for each assumption about the model."""
        messages = {}
        for key in self._node.parents:
            parent = self._compiler.nodes.get(key)
            if parent is None:
                messages[f"it depends on {key}, whose table the manifest does not give."] = 1
            elif parent.fields.get("missing"):
                line = next((line for ref, line in self._lines.items() if ref.name == parent.name), 1)
                cause = "It may be disabled, or in a package that is not installed."
                messages[
                    f"the project has no model {parent.name}, so it is assumed to be a table of that name. {cause}"
                ] = line
        for name in self._defaulted_variables[:1]:
            advice = f"Run `dbt compile`, or give it a value with --var {name}=VALUE."
            cause = "it is not compiled, and a manifest holds no variables"
            messages[f"{cause}, so {name} is assumed to have its default. {advice}"] = 1
        if self._node.fields.get("name_varies"):
            advice = "Give its variables values with --var."
            messages[
                f"its table's name depends on an unknown condition, so the first branch's name is assumed. {advice}"
            ] = 1
        for table in self._tables(self._partly_known):
            advice = "Run `dbt docs generate`, or load the DDL."
            messages[f"it lists the columns of {table.label}, but not all of those are known. {advice}"] = 1
        return [Problem(line, message, status="missing-metadata") for message, line in messages.items()]


def _with_unknown_columns(process: Process, sources: dict[Dataset, int]) -> Process:
    """Add an opaque edge from each of these tables, for column edges that are not known."""
    target = process.targets[0]
    steps = list(process.steps)
    edges = dict.fromkeys(process.edges)
    names: set[Name] = {target, *(edge.source for edge in edges if edge.opaque and edge.kind == DATA)}
    for source, line in sources.items():
        if source.name not in names:
            names.add(source.name)
            edges = {edge: None for edge in edges if edge[:3] != (source.name, target, DATA)}
            edges[ProcessEdge(source.name, target, DATA, (len(steps),), opaque=True)] = None
            steps.append(
                ProcessStep(
                    "expression",
                    f"depends on {source.label}",
                    line,
                    _CONFIG_SCOPE,
                    reads=(source.name,),
                    writes=(target,),
                )
            )
    return process._replace(steps=tuple(steps), edges=tuple(edges))


def _with_materialisation(
    process: Process, node: DbtNode, columns: Sequence[Column], rules: Rules
) -> tuple[Process, tuple[Column, ...]]:
    """Add the edges of an incremental model's key or a snapshot's history. Also return the columns that dbt adds."""
    table, key = process.targets[0], ", ".join(texts_at(node.fields, "config", "unique_key"))
    if node.kind != "snapshot":
        if node.materialized == "incremental" and key and node.text("config", "incremental_strategy") not in _KEYLESS:
            process = _with_step(process, "key", key, _columns_in(key, columns), table, ROW_CONTROL)
        return process, ()

    stamp = node.text("config", "updated_at")
    checked = (
        ", ".join(texts_at(node.fields, "config", "check_cols")) if node.text("config", "strategy") == "check" else ""
    )
    changes = [column.key for column in columns] if checked == "all" else _columns_in(checked or stamp, columns)
    process = _with_step(process, "key", key, _columns_in(key, columns), table, ROW_CONTROL)
    process = _with_step(process, "changes", checked or stamp, changes, table, ROW_CONTROL)
    meta_columns = {"dbt_scd_id": f"{key}, {stamp}".strip(", ")}
    meta_columns |= dict.fromkeys(("dbt_updated_at", "dbt_valid_from", "dbt_valid_to"), stamp)
    if node.text("config", "hard_deletes") == "new_record":
        meta_columns["dbt_is_deleted"] = ""
    added = []
    for usual, text in meta_columns.items():
        column = rules.word(node.text("config", "snapshot_meta_column_names", usual) or usual)
        shown = f"hash({text})" if usual == "dbt_scd_id" else text
        process = _with_step(process, "expression", shown, _columns_in(text, columns), table.child(column.key), DATA)
        added.append(column)
    return process, tuple(added)


def _columns_in(expression: str, columns: Sequence[Column]) -> list[str]:
    """Return the keys of the columns that an expression mentions."""
    words = {(quoted or bare).lower() for quoted, bare in _IDENTIFIER.findall(expression)}
    return [column.key for column in columns if column.name.lower() in words]


def _with_step(process: Process, role: str, text: str, keys: Sequence[str], target: Name, kind: str) -> Process:
    """Add a step with edges to `target` from all the sources of these columns of the model."""
    named = {target.child(key) for key in keys}
    into_columns = [edge for edge in process.edges if edge.target in named]
    if not into_columns:
        return process
    after = tuple(position for position, step in enumerate(process.steps) if named.intersection(step.writes))
    step = ProcessStep(
        role, text, max(step.line for step in process.steps), _CONFIG_SCOPE, after=after, writes=(target,)
    )
    edges = {(*edge[:3], edge.source_field, edge.target_field): edge for edge in process.edges}
    for edge in into_columns:
        edge_kind = COLUMN_CONTROL if kind == DATA and edge.kind != DATA else kind
        added = ProcessEdge(
            edge.source, target, edge_kind, (len(process.steps),), assumed=edge.assumed, source_field=edge.source_field
        )
        edges.setdefault((edge.source, target, edge_kind, edge.source_field, ""), added)
    return process._replace(steps=(*process.steps, step), edges=tuple(edges.values()))

"""The lineage of a model or a snapshot."""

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
from provgraph.readers.projects.jinja.branches import union_of
from provgraph.readers.projects.jinja.macro_calls import Filled, filled
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.preprocess.lines import Text

CONFIG = "its configuration"  # the scope of steps that are not in the SQL
_IDENTIFIER = re.compile(r"""'[^']*'|["`]([^"`]+)["`]|(\w+)\b(?!\s*[(.])""")
_KEYLESS = ("append", "insert_overwrite", "microbatch")


def model_reading(compiler: Compiler, node: DbtNode) -> Reading:
    """Whatever goes wrong with its SQL, the model stays between its tables."""
    if node.is_ephemeral:
        return _ephemeral(compiler, node)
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


def _ephemeral(compiler: Compiler, node: DbtNode) -> Reading:
    """Its lineage is part of each model that uses it. Only here can its own mistakes be given their lines."""
    try:
        renderings = compiler.compiled(node).renderings
    except InputError as error:
        return Reading("partial", problems=(Problem(error.line, str(error)),))

    def read(text: Text) -> Reading:
        sql = filled(text, renderings.calls, compiler.rules, in_dbt=True)
        return compiler.read(sql.text, "CREATE TEMPORARY VIEW pg_query AS ")

    faults = [one for one in union_of(renderings, read).problems if one.status != "missing-metadata"]
    return with_problems(Reading("success"), faults)


class _Model:
    def __init__(self, compiler: Compiler, node: DbtNode) -> None:
        self._compiler, self._node, self._relations = compiler, node, compiler.relations
        self._name = self._relations.dataset(node).name
        self._operation = f"dbt {node.kind}"
        self._branches: list[Filled] = []
        self._partly_known: list[str] = []
        self._doubtful: list[str] = []  # the variables that the project may set, for all that its manifest says
        self._lines = {ref: node.raw.count("\n", 0, node.raw.find(ref.name)) + 1 for ref in refs_in(node.raw)}

    def query(self, compiled: Compiled) -> Reading:
        self._partly_known = compiled.partly_known
        self._lines |= compiled.lines
        self._doubtful = compiled.defaulted if self._compiler.job.settings.get("lacks_variables") else []
        reading = self._read(compiled)
        if self._name in reading.inputs():  # an incremental model reads the columns that it makes
            self._relations.own[self._name] = self._shape(reading)
            reading = self._read(compiled)
        return reading

    def _read(self, compiled: Compiled) -> Reading:
        def read(text: Text) -> Reading:
            self._branches.append(sql := filled(text, compiled.renderings.calls, self._compiler.rules, in_dbt=True))
            opening = f"CREATE VIEW {self._node.text('relation_name')} AS "
            return sql.reported(self._compiler.read(sql.text, opening))

        return union_of(compiled.renderings, read)

    def _shape(self, reading: Reading) -> Shape:
        found = (one for one in reading.definitions if one.dataset == self._name and one.action == "create")
        return next((Shape(one.columns, one.complete) for one in found), UNKNOWN)

    def finished(self, reading: Reading) -> Reading:
        node, name, shape = self._node, self._name, self._shape(reading)
        main = next((process for process in reading.processes if process.targets == (name,)), None)
        others = [process for process in reading.processes if process is not main]
        parents = self._parents()
        problems = self._doubts()
        read = {*reading.inputs(), *(one.name for one in reading.datasets)}
        hidden = self._tables(table for branch in self._branches for table in branch.tables)
        if main is None:
            main = _with_unknown_columns(Process(self._operation, 1, (name,)), parents)
        else:
            main, added = materialized(main, node, shape.columns, self._compiler.rules)
            shape = shape._replace(columns=tuple({one.key: one for one in (*shape.columns, *added)}.values()))
            hidden += [one for one in self._tables(self._partly_known) if one.name in read]
            main = _with_unknown_columns(main, dict.fromkeys(hidden, main.line))
            unread = [
                Reference(one.name, line) for one, line in parents.items() if one.name not in read and one not in hidden
            ]
            main = main._replace(references=(*main.references, *unread))
            if hidden:
                shape = shape._replace(complete=False)
        flowing = {one.name for one in self._tables(table for branch in self._branches for table in branch.queried)}
        doubtful = self._doubtful or node.fields.get("name_varies")
        links = (one._replace(assumed=True) if doubtful or one.source.whole() in flowing else one for one in main.links)
        main = main._replace(operation=self._operation, routine=node.name, links=tuple(links))
        catalogued = self._relations.catalogued(node)
        defined = Shape(catalogued) if catalogued and not shape.complete else shape
        self._relations.own[name] = defined
        problems += self._breaches(shape) if shape.complete else ()
        documented = () if defined.complete else self._relations.documented(node)
        own = self._relations.own_dataset(node, (*defined.columns, *shape.columns, *documented))
        reading = with_problems(reading if reading.usable else replace(reading, status="partial"), problems)
        failed = next((one.status for one in reading.problems if one.status != "missing-metadata"), None)
        report = StatementReport(main.line, self._operation, reading.status if shape.columns or not failed else failed)
        definitions = [one for one in reading.definitions if one.dataset != name]
        definitions.append(Definition(name, "create", defined.columns, defined.complete))
        reading = replace(reading, definitions=tuple(definitions), processes=(*others, main), statements=(report,))
        return merged([Reading("success", datasets=(own, *parents, *hidden)), reading])

    def _breaches(self, shape: Shape) -> Iterator[Problem]:
        """dbt builds a model under an enforced contract only if it has just the columns that its YAML lists."""
        node = self._node
        if node.kind != "model" or member(node.fields, "config", "contract", "enforced") is not True:
            return
        listed = {name.partition(".")[0].strip('"`').lower() for name in object_at(node.fields, "columns")}
        made = {one.name.lower() for one in shape.columns}
        messages = [f'"{one}" is not a column of {node.name}, but its contract lists it.' for one in listed - made]
        if listed and len(self._branches) == 1:  # otherwise it has the columns of all that it may render to
            messages += (f'"{one}" is not a column of the contract of {node.name}.' for one in made - listed)
        yield from (Problem(1, message, status="missing-metadata") for message in sorted(messages))

    def _tables(self, written: Iterable[str]) -> list[Dataset]:
        found = []
        for name in dict.fromkeys(written):
            try:
                found += [] if name.startswith(("__dbt__cte__", "(")) or "{{" in name else [self._relations.table(name)]
            except InputError:
                continue
        return found

    def _parents(self) -> dict[Dataset, int]:
        """The tables that it depends on, past ephemeral models, each with the line of its `ref`."""
        compiler, node = self._compiler, self._node
        lines = {one.id: line for ref, line in self._lines.items() if (one := compiler.index.find(ref, node.package))}
        pending = {key: lines.get(key, 1) for key in node.parents}
        found: dict[Dataset, int] = {}
        seen = set(pending)
        while pending:
            line = pending.pop(key := next(iter(pending)))
            if (parent := compiler.nodes.get(key)) and parent.has_table:
                found.setdefault(self._relations.dataset(parent), line)
            elif parent:
                pending |= {inner: line for inner in parent.parents if inner not in seen}
                seen.update(parent.parents)
        return {dataset: line for dataset, line in found.items() if dataset.name != self._name}

    def _doubts(self) -> list[Problem]:
        messages = {}
        for key in self._node.parents:
            parent = self._compiler.nodes.get(key)
            if parent is None:
                messages[f"it depends on {key}, whose table the manifest does not give."] = 1
            elif parent.fields.get("missing"):
                line = next((line for ref, line in self._lines.items() if ref.name == parent.name), 1)
                cause = "It may be disabled, or in a package that is not installed."
                messages[
                    f"the project has no model {parent.name}, so it is taken for a table of that name. {cause}"
                ] = line
        for name in self._doubtful[:1]:
            advice = f"Run `dbt compile`, or give it a value with --var {name}=VALUE."
            cause = "it is not compiled, and a manifest holds no variables"
            messages[f"{cause}, so {name} is assumed to have its default. {advice}"] = 1
        if self._node.fields.get("name_varies"):
            advice = "Give its variables values with --var."
            messages[
                f"a condition that cannot be known decides its table's name, so the first is assumed. {advice}"
            ] = 1
        for table in self._tables(self._partly_known):
            advice = "Run `dbt docs generate`, or load the DDL."
            messages[f"it lists the columns of {table.label}, but not all of those are known. {advice}"] = 1
        return [Problem(line, message, status="missing-metadata") for message, line in messages.items()]


def _with_unknown_columns(process: Process, sources: dict[Dataset, int]) -> Process:
    """The process with an edge from each table that stands for column edges which are not known."""
    target = process.targets[0]
    steps = list(process.steps)
    links = dict.fromkeys(process.links)
    names: set[Name] = {target, *(link.source for link in links if link.opaque and link.kind == DATA)}
    for source, line in sources.items():
        if source.name not in names:
            names.add(source.name)
            links = {link: None for link in links if link[:3] != (source.name, target, DATA)}
            links[ProcessEdge(source.name, target, DATA, (len(steps),), opaque=True)] = None
            steps.append(
                ProcessStep(
                    "expression", f"depends on {source.label}", line, CONFIG, reads=(source.name,), writes=(target,)
                )
            )
    return process._replace(steps=tuple(steps), links=tuple(links))


def materialized(
    process: Process, node: DbtNode, columns: Sequence[Column], rules: Rules
) -> tuple[Process, tuple[Column, ...]]:
    """The process with those added, and the columns that dbt adds."""
    table, key = process.targets[0], ", ".join(texts_at(node.fields, "config", "unique_key"))
    if node.kind != "snapshot":
        if node.materialized == "incremental" and key and node.text("config", "incremental_strategy") not in _KEYLESS:
            process = _with_step(process, "key", key, _columns_in(key, columns), table, ROW_CONTROL)
        return process, ()

    stamp = node.text("config", "updated_at")
    checked = (
        ", ".join(texts_at(node.fields, "config", "check_cols")) if node.text("config", "strategy") == "check" else ""
    )
    changes = [one.key for one in columns] if checked == "all" else _columns_in(checked or stamp, columns)
    process = _with_step(process, "key", key, _columns_in(key, columns), table, ROW_CONTROL)
    process = _with_step(process, "changes", checked or stamp, changes, table, ROW_CONTROL)
    made = {"dbt_scd_id": f"{key}, {stamp}".strip(", ")}
    made |= dict.fromkeys(("dbt_updated_at", "dbt_valid_from", "dbt_valid_to"), stamp)
    if node.text("config", "hard_deletes") == "new_record":
        made["dbt_is_deleted"] = ""
    added = []
    for usual, text in made.items():
        column = rules.word(node.text("config", "snapshot_meta_column_names", usual) or usual)
        shown = f"hash({text})" if usual == "dbt_scd_id" else text
        process = _with_step(process, "expression", shown, _columns_in(text, columns), table.child(column.key), DATA)
        added.append(column)
    return process, tuple(added)


def _columns_in(expression: str, columns: Sequence[Column]) -> list[str]:
    words = {(quoted or bare).lower() for quoted, bare in _IDENTIFIER.findall(expression)}
    return [column.key for column in columns if column.name.lower() in words]


def _with_step(process: Process, role: str, text: str, keys: Sequence[str], target: Name, kind: str) -> Process:
    """Whatever lies behind some of the model's columns also lies behind the target."""
    named = {target.child(key) for key in keys}
    behind = [link for link in process.links if link.target in named]
    if not behind:
        return process
    after = tuple(position for position, step in enumerate(process.steps) if named.intersection(step.writes))
    step = ProcessStep(role, text, max(one.line for one in process.steps), CONFIG, after=after, writes=(target,))
    links = {(*link[:3], link.source_field, link.target_field): link for link in process.links}
    for link in behind:
        own = COLUMN_CONTROL if kind == DATA and link.kind != DATA else kind
        added = ProcessEdge(
            link.source, target, own, (len(process.steps),), assumed=link.assumed, source_field=link.source_field
        )
        links.setdefault((link.source, target, own, link.source_field, ""), added)
    return process._replace(steps=(*process.steps, step), links=tuple(links.values()))

"""Reads a manifest's nodes in dependency order, so that each model knows the columns of those before it."""

import re
from dataclasses import replace

from provgraph.model.errors import InputError
from provgraph.model.names import Column, Dataset, Name
from provgraph.model.revisions import DATA, Definition, Link, Problem, Process, Reading, StatementReport, Step
from provgraph.model.shapes import Shape
from provgraph.readers.dbt import jinja
from provgraph.readers.dbt.manifest import BUILT, Manifest, Node
from provgraph.readers.dbt.materializing import CONFIG, materialized
from provgraph.readers.dbt.relations import Relations
from provgraph.readers.loose_json import objects_at, text_at
from provgraph.readers.preprocessing.passwords import masked_sql, masked_text, may_have_passwords
from provgraph.readers.registry import Source
from provgraph.readers.sql.reader import read_text

_SEVERITY = ("success", "missing-metadata", "partial")
_LISTED = 5
_MOVES_DATA = re.compile(r"\b(?:insert|update|merge|delete|call|exec(?:ute)?)\s", re.IGNORECASE)
_COMMENT = re.compile(r"--[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)


class Project:
    def __init__(self, manifest: Manifest, source: Source, relations: Relations) -> None:
        self.manifest = manifest
        self.source = source
        self.relations = relations
        self.tables: dict[str, Name] = {}  # by node
        self.datasets: dict[Name, Dataset] = {}
        self.definitions: dict[Name, Definition] = {}
        self.processes: list[Process] = []
        self.problems: list[Problem] = []
        self.statuses: dict[str, str] = {}  # by node
        self.notes: list[str] = []
        self.uncompiled: list[str] = []
        self.hooked: list[str] = []

    def read(self) -> Reading:
        nodes = list(self.manifest.in_order())
        for action in (self._declare, self._trace):
            for node in nodes:
                try:
                    action(node)
                except InputError as error:
                    self._report(node, str(error))
        for node in nodes:
            if node.id in self.tables:
                one = self.datasets[self.tables[node.id]]
                told = dict(one.descriptions) | dict(self.relations.descriptions(node, one.columns))
                keys = ("", *(column.key for column in one.columns))
                self.datasets[one.name] = replace(one, descriptions=tuple((k, told[k]) for k in keys if k in told))
        if self.uncompiled:
            self.notes.append(f"Not compiled, and read with ref() and source() filled in: {_some(self.uncompiled)}.")
        if self.hooked:
            self.notes.append(f"Hooks that use macros are not traced: {_some(self.hooked)}.")
        return Reading(
            max(self.statuses.values(), key=_SEVERITY.index, default="success"),
            self.relations.rules.name,
            tuple(self.datasets.values()),
            tuple(self.definitions.values()),
            tuple(dict.fromkeys(self.processes)),
            tuple(dict.fromkeys(self.problems)),
            statements=tuple(
                StatementReport(node.line, _operation(node), self.statuses[node.id])
                for node in nodes
                if node.id in self.statuses
            ),
            notes=tuple(dict.fromkeys(self.notes)),
        )

    def _declare(self, node: Node) -> None:
        if not node.has_table:
            return
        dataset = self.relations.dataset(node)
        self.tables[node.id] = dataset.name
        self._add(dataset)
        if node.kind not in BUILT:
            self._settle(node, Shape((), complete=False))

    def _trace(self, node: Node) -> None:
        if node.kind == "exposure":
            self._exposure(node)
        elif node.kind == "operation":
            self._hook(node, node.compiled or node.raw)
        elif node.kind in BUILT and node.id in self.tables:
            self._model(node)
        for when in ("pre-hook", "post-hook") if node.id in self.tables else ():
            for hook in objects_at(node.fields, "config", when):
                self._hook(node, text_at(hook, "sql"))

    def _settle(self, node: Node, found: Shape) -> None:
        """Where SQL does not give all the columns, the catalog may, or other files, or at last the documentation."""
        name, catalogued = self.tables[node.id], self.relations.catalogued(node)
        shape, defines = found, node.kind != "source"
        if not found.complete and catalogued:
            shape, defines = Shape(catalogued), True
        elif not found.complete:
            shape = self.relations.shape(name)
            defines = defines and not shape.complete
            known = {
                one.name.lower(): one for one in (*self.relations.documented(node), *found.columns, *shape.columns)
            }
            shape = shape if shape.complete else Shape(tuple(known.values()), complete=False)
        self.relations.shapes[name] = shape
        self._add(replace(self.datasets[name], columns=(*shape.columns, *found.columns)))
        if defines:
            self.definitions[name] = Definition(name, "create", shape.columns, shape.complete)

    def _model(self, node: Node) -> None:
        self.statuses.setdefault(node.id, "success")
        name, sql = self.tables[node.id], self._sql_of(node)
        statement = f"CREATE VIEW {self.relations.written(node)} AS {sql}"
        reading = self._read(statement) if sql else Reading("other-error")
        if name in reading.inputs():  # an incremental model reads the columns that it makes
            self._settle(node, _shape_in(reading, name))
            reading = self._read(statement)
            self.relations.shapes.pop(name)
        self._take(node, reading)
        shape = _shape_in(reading, name)
        main = next((process for process in reading.processes if process.targets == (name,)), None)
        self.processes += (self._placed(node, process) for process in reading.processes if process is not main)
        if main:
            main, added = materialized(main, node, shape.columns, self.relations.rules)
            shape = shape._replace(columns=tuple({one.key: one for one in (*shape.columns, *added)}.values()))
            self.processes.append(self._placed(node, main)._replace(operation=_operation(node)))
        self._settle(node, shape)
        # Macros may read a parent while they compile, and leave only its values in the SQL.
        code = _COMMENT.sub(" ", sql) if main and reading.status in _SEVERITY[:2] else ""
        read = {*reading.inputs(), *(one.name for one in reading.datasets)} if main else set()
        self._depend(node, name, [key for key in self._parents(node) if not self._is_in(key, code, read)])

    def _is_in(self, key: str, code: str, read: set[Name]) -> bool:
        return self.tables[key] in read or self.relations.written(self.manifest.nodes[key]) in code

    def _sql_of(self, node: Node) -> str:
        if node.text("language") not in ("", "sql"):
            self._report(node, f"it is written in {node.text('language')}, so only its tables are traced.")
            return ""
        if node.compiled.strip():
            return node.compiled
        try:
            sql = jinja.compiled(node.raw, node, self.manifest, self.relations.written)
        except jinja.NeedsDbtError as tag:
            self._report(node, "it is not compiled, so only its tables are traced. Run `dbt compile`.", str(tag))
            return ""
        if not sql.strip():
            self._report(node, "it has no SQL, so only its tables are traced. Run `dbt compile`.")
            return ""
        self.uncompiled.append(node.name)
        return sql

    def _hook(self, node: Node, raw: str) -> None:
        try:
            sql = jinja.compiled(raw, node, self.manifest, self.relations.written)
        except jinja.NeedsDbtError as tag:
            if _MOVES_DATA.search(raw):
                self._report(node, "a hook that changes data uses Jinja, and is not traced.", str(tag))
            else:
                self.hooked.append(node.name)
            return
        if _MOVES_DATA.search(sql):
            reading = self._read(sql)
            self._take(node, reading)
            self.processes += (self._placed(node, process) for process in reading.processes)

    def _exposure(self, node: Node) -> None:
        self.statuses.setdefault(node.id, "success")
        name = Name(self.source.settings.namespace, ("", "report", self.source.job, node.id))
        text = "\n\n".join(filter(None, (node.text(field).strip() for field in ("label", "description", "url"))))
        self._add(Dataset(name, (node.name,), "report", descriptions=(("", masked_text(text)),) if text else ()))
        self._depend(node, name, self._parents(node))

    def _parents(self, node: Node) -> list[str]:
        keys = self.manifest.behind(node.parents)
        for key in keys:
            if key not in self.tables:
                message = f"it depends on {key}, whose table the manifest does not give."
                self._report(node, message, status="missing-metadata")
        return [key for key in keys if key in self.tables]

    def _depend(self, node: Node, target: Name, parents: list[str]) -> None:
        sources = tuple(dict.fromkeys(self.tables[key] for key in parents if self.tables[key] != target))
        if sources:
            text = "depends on " + ", ".join(self.manifest.nodes[key].name for key in parents)
            step = Step("expression", text, 1, CONFIG, reads=sources, writes=(target,))
            links = tuple(Link(source, target, DATA, (0,), opaque=True) for source in sources)
            self.processes.append(self._placed(node, Process(_operation(node), 1, (target,), (step,), links)))

    def _read(self, sql: str) -> Reading:
        sql = masked_sql(sql, self.relations.rules.family) if may_have_passwords(sql) else sql
        return read_text(sql, self.source, self.relations)

    def _take(self, node: Node, reading: Reading) -> None:
        for dataset in reading.datasets:
            self._add(dataset)
        for problem in reading.problems:
            message = problem.message.replace("Load the DDL", "Put catalog.json beside the manifest, or load the DDL")
            self._report(node, f"line {problem.line} of its SQL: {message}", problem.fragment, problem.status)
        self.notes += reading.notes

    def _placed(self, node: Node, process: Process) -> Process:
        """The manifest holds the SQL on one line, so steps are put in order and say their own lines."""
        order = sorted(range(len(process.steps)), key=lambda position: process.steps[position].line)
        moved = {old: new for new, old in enumerate(order)}
        steps = (
            step._replace(
                line=node.line,
                scope=", ".join(filter(None, (step.scope, f"SQL line {step.line}" * (step.scope != CONFIG)))),
                after=tuple(moved[position] for position in step.after),
            )
            for step in map(process.steps.__getitem__, order)
        )
        return process._replace(
            line=node.line,
            steps=tuple(steps),
            links=tuple(one._replace(steps=tuple(moved[position] for position in one.steps)) for one in process.links),
            references=tuple(one._replace(line=node.line) for one in process.references),
            routine=node.name,
        )

    def _add(self, new: Dataset) -> None:
        old = self.datasets.get(new.name, new)
        columns: dict[str, Column] = {}
        for key, spelling, _ in (*old.columns, *new.columns):
            columns.setdefault(key, Column(key, spelling))
        written = tuple(dict.fromkeys((*old.written, *new.written)))
        kind = new.type if old.type == "dataset" else old.type
        self.datasets[new.name] = replace(old, type=kind, written=written, columns=tuple(columns.values()))

    def _report(self, node: Node, message: str, fragment: str = "", status: str = "other-error") -> None:
        fragment = re.sub(r"\ACREATE VIEW \S+ AS ?", "", fragment)
        message = masked_text(f"{node.kind} {node.name}: {message}")
        self.problems.append(Problem(node.line, message, masked_text(fragment), status))
        worst = (self.statuses.get(node.id, "success"), status if status in _SEVERITY else "partial")
        self.statuses[node.id] = max(worst, key=_SEVERITY.index)


def _shape_in(reading: Reading, name: Name) -> Shape:
    found = (Shape(one.columns, one.complete) for one in reading.definitions if one.dataset == name)
    return next(found, Shape((), complete=False))


def _operation(node: Node) -> str:
    return f"dbt {node.kind}"


def _some(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED} more" if names[_LISTED:] else "")

"""Turns a node's template into SQL, and reads that SQL."""

import re
from dataclasses import replace
from functools import cached_property
from typing import Any

from provgraph.model.errors import InputError
from provgraph.model.lineage import DATA, ROW_CONTROL, Process, ProcessEdge, Reading, Settings
from provgraph.model.names import Name
from provgraph.model.schemas import UNKNOWN, Catalog
from provgraph.readers.files.json import Object
from provgraph.readers.projects.dbt import templates
from provgraph.readers.projects.dbt.jobs import Job
from provgraph.readers.projects.dbt.nodes import DbtNode, Index
from provgraph.readers.projects.dbt.relations import Relations, written_name
from provgraph.readers.projects.dbt.templates import Compiled
from provgraph.readers.projects.jinja.renderings import Renderings
from provgraph.readers.projects.jinja.sandbox import sandboxed
from provgraph.readers.registry import Source
from provgraph.readers.sql.dialects import Rules, rules_for
from provgraph.readers.sql.preprocess.lines import Text, aligned, all_at
from provgraph.readers.sql.preprocess.pipeline import Draft
from provgraph.readers.sql.preprocess.reader import read_draft

_CATALOG = "Run `dbt docs generate`, or load the DDL"
_LISTING = re.compile(r'Give it one with --var "(?:columns of|each (?:value|table)|the result of) [^"]*"\.')
_STAND_IN = re.compile(r"(?:\bdbt_\w+\(\)|\{\{ type of \S+ \}\})(?:, )?", re.IGNORECASE)


class Compiler:
    """Serves all the nodes of one file."""

    def __init__(self, source: Source, job: Job, catalog: Catalog) -> None:
        self.job = job
        self.rules = rules_for(job.settings["dialect"])
        self.source = replace(source, settings=_connected(source.settings, job.settings["target"], self.rules))
        self.nodes = job.related | {node.id: node for node in job.nodes}
        self.relations = Relations(source.job, self.rules, self.source.settings, catalog, self.nodes.values())

    @cached_property
    def index(self) -> Index:
        return Index(self.nodes.values(), self.job.settings["name"])

    def rendered(self, node: DbtNode, template: str) -> Compiled:
        if "{{" not in template and "{%" not in template and "{#" not in template:
            return _ready(aligned(template, template))
        return sandboxed(templates.compile_node, self.job.shared, node, template, self.job.related, answer=self._answer)

    def compiled(self, node: DbtNode) -> Compiled:
        """What dbt compiled is the truth, but it is one branch only. A checkout's last build only fills gaps."""
        if node.text("error"):
            raise InputError(node.text("error"), node.line)
        built = node.compiled if node.compiled.strip() else node.text("last_compiled")
        if not built.strip():
            return self.rendered(node, node.raw)
        if not node.compiled.strip() or "is_incremental" in node.raw:
            try:
                own = self.rendered(node, node.raw)
            except InputError:
                pass
            else:
                texts, calls = [text.text for text in own.renderings.texts], own.renderings.calls
                whole = not own.partly_known and not any(call in text for call in calls for text in texts)
                if built.split() in (text.split() for text in texts) or (whole and not node.compiled.strip()):
                    return own
        return _ready(aligned(node.raw or built, built))

    def read(self, sql: Text, opening: str = "") -> Reading:
        """`opening` is put before the first word, and makes a query a statement that names its table."""
        draft = Draft(self.source, sql._replace(text=opening + sql.text), self.rules.name)
        reading = read_draft(draft, self.relations, changed=True)
        problems = (
            replace(
                one,
                fragment=one.fragment.removeprefix(opening.strip()).strip(),
                message=_LISTING.sub(_CATALOG + ".", re.sub(r"Load (?:the|their) DDL", _CATALOG, one.message)),
            )
            for one in reading.problems
        )
        notes = (_STAND_IN.sub("", note) for note in reading.notes)  # the stand-ins' functions are no user's
        kept = tuple(note.replace(", .", ".") for note in notes if not note.endswith(": ."))
        return replace(without_placeholders(reading), problems=tuple(problems), notes=kept)

    def _answer(self, question: str, subject: str) -> Any:
        if question == "shared":
            return self.job.blobs.answer(question, subject)
        try:
            if subject.startswith("("):
                reading = self.read(all_at(subject, 1), "CREATE VIEW pg_query AS ")
                found = next((one for one in reading.definitions if one.dataset.dataset[-1] == "pg_query"), None)
                shape = UNKNOWN._replace(columns=found.columns, complete=found.complete) if found else UNKNOWN
            else:
                shape = self.relations.shape(self.relations.table(subject).name)
        except InputError:
            shape = UNKNOWN
        return [(column.name, column.type) for column in shape.columns], shape.complete


def _connected(settings: Settings, target: Object, rules: Rules) -> Settings:
    """dbt connects to the target's database, so a name that leaves the database out means a table there."""
    schema = target.get("schema") if rules.family not in ("postgres", "tsql") else None
    parts = [target.get("database"), schema or rules.built_in_schema]
    own = written_name(DbtNode("", {"schema": parts[0], "alias": parts[1]}), rules, {}) if all(parts) else None
    return replace(settings, dialect=rules.name, default_schema=settings.default_schema or own)


def _ready(sql: Text) -> Compiled:
    return Compiled(Renderings([sql], {}, []), [], [], {}, [])


def without_placeholders(reading: Reading) -> Reading:
    """Such a column stands for many, so it is traced by its table. Such a table's edges are not certain."""
    columns = {one.name.child(column.key) for one in reading.datasets for column in one.columns if "{{" in column.name}
    tables = {one.name for one in reading.datasets if "{{" in one.parts[-1]}
    if not columns and not tables:
        return reading
    datasets = (
        replace(one, columns=tuple(column for column in one.columns if one.name.child(column.key) not in columns))
        for one in reading.datasets
    )
    definitions = []
    for one in reading.definitions:
        named = tuple(column for column in one.columns if one.dataset.child(column.key) not in columns)
        definitions.append(one._replace(columns=named, complete=one.complete and named == one.columns))
    processes = (_process_without_placeholders(process, columns, tables) for process in reading.processes)
    return replace(reading, datasets=tuple(datasets), definitions=tuple(definitions), processes=tuple(processes))


def _process_without_placeholders(process: Process, columns: set[Name], tables: set[Name]) -> Process:
    def widened(names: tuple[Name, ...]) -> tuple[Name, ...]:
        return tuple(dict.fromkeys(name.whole() if name in columns else name for name in names))

    links: dict[object, ProcessEdge] = {}
    for link in sorted(process.links, key=lambda link: not columns.isdisjoint(link[:2])):
        if not columns.isdisjoint(link[:2]):
            kind = DATA if link.kind == DATA else ROW_CONTROL
            link = ProcessEdge(link.source.whole(), link.target.whole(), kind, link.steps, opaque=True)
        link = link._replace(assumed=True) if link.source.whole() in tables else link
        links[link[:3], link.source_field, link.target_field] = link
    return process._replace(
        steps=tuple(step._replace(reads=widened(step.reads), writes=widened(step.writes)) for step in process.steps),
        links=tuple(links.values()),
        references=tuple(one for one in process.references if one.column not in columns),
    )

"""Renders a node's template to SQL, and reads that SQL."""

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
from provgraph.readers.projects.dbt.targets import session_schema
from provgraph.readers.projects.dbt.templates import Compiled
from provgraph.readers.projects.jinja.renderings import Renderings
from provgraph.readers.registry import Source
from provgraph.readers.sandbox import sandboxed
from provgraph.readers.sql.dialects import Rules, rules_for
from provgraph.readers.sql.preprocess.lines import MappedText, aligned, all_at
from provgraph.readers.sql.preprocess.pipeline import Draft
from provgraph.readers.sql.preprocess.reader import read_draft

QUERY_VIEW = "pg_query"  # a query that fills no table is read as a view of this name
QUERY_AS_VIEW = f"CREATE VIEW {QUERY_VIEW} AS "
_CATALOG_ADVICE = "Run `dbt docs generate`, or load the DDL"
_VAR_ADVICE = re.compile(r'Give it one with --var "(?:columns of|each (?:value|table)|the result of) [^"]*"\.')
_STAND_IN = re.compile(r"(?:\bdbt_\w+\(\)|\{\{ type of \S+ \}\})(?:, )?", re.IGNORECASE)


class Compiler:
    """Compiles and reads the nodes of one file."""

    def __init__(self, source: Source, job: Job, catalog: Catalog) -> None:
        self.job = job
        self.rules = rules_for(job.settings["dialect"])
        self.source = replace(source, settings=_with_target_schema(source.settings, job.settings["target"], self.rules))
        self.nodes = job.related | {node.id: node for node in job.nodes}
        self.relations = Relations(source.job, self.rules, self.source.settings, catalog, self.nodes.values())

    @cached_property
    def index(self) -> Index:
        return Index(self.nodes.values(), self.job.settings["name"])

    def rendered(self, node: DbtNode, template: str) -> Compiled:
        """Render a template in a node's scope."""
        if "{{" not in template and "{%" not in template and "{#" not in template:
            return _plain_sql(aligned(template, template))
        return sandboxed(templates.compile_node, self.job.shared, node, template, self.job.related, answer=self._answer)

    def compiled(self, node: DbtNode) -> Compiled:
        """Return a node's SQL, from dbt's own compilation or from rendering it here.

        A manifest's compiled SQL is authoritative, but has only one branch of an incremental model. A checkout's last
        build is used only where rendering leaves gaps.
        """
        if node.text("error"):
            raise InputError(node.text("error"), node.line)
        built = node.compiled if node.compiled.strip() else node.text("last_compiled")
        if not built.strip():
            return self.rendered(node, node.raw)
        if not node.compiled.strip() or "is_incremental" in node.raw:
            try:
                rendered = self.rendered(node, node.raw)
            except InputError:
                pass
            else:
                texts, calls = [text.text for text in rendered.renderings.texts], rendered.renderings.calls
                is_complete = not rendered.partly_known and not any(call in text for call in calls for text in texts)
                if built.split() in (text.split() for text in texts) or (is_complete and not node.compiled.strip()):
                    return rendered
        return _plain_sql(aligned(node.raw or built, built))

    def read(self, sql: MappedText, opening: str = "") -> Reading:
        """Read rendered SQL. `opening` is put in front of it, to turn a query into a statement that names its table."""
        draft = Draft(self.source, sql._replace(text=opening + sql.text), self.rules.name)
        reading = read_draft(draft, self.relations, changed=True)
        problems = (
            replace(
                problem,
                fragment=problem.fragment.removeprefix(opening.strip()).strip(),
                message=_VAR_ADVICE.sub(
                    _CATALOG_ADVICE + ".", re.sub(r"Load (?:the|their) DDL", _CATALOG_ADVICE, problem.message)
                ),
            )
            for problem in reading.problems
        )
        notes = (_STAND_IN.sub("", note) for note in reading.notes)  # the stand-ins' functions are not the user's
        kept = tuple(note.replace(", .", ".") for note in notes if not note.endswith(": ."))
        return replace(_without_placeholders(reading), problems=tuple(problems), notes=kept)

    def _answer(self, question: str, subject: str) -> Any:
        """Answer the sandbox: return shared JSON by its digest, or the columns of a table or a parenthesised query."""
        if question == "shared":
            return self.job.blobs.answer(question, subject)
        try:
            if subject.startswith("("):
                reading = self.read(all_at(subject, 1), QUERY_AS_VIEW)
                view = next(
                    (definition for definition in reading.definitions if definition.dataset.dataset[-1] == QUERY_VIEW),
                    None,
                )
                shape = UNKNOWN._replace(columns=view.columns, complete=view.complete) if view else UNKNOWN
            else:
                shape = self.relations.shape(self.relations.table(subject).name)
        except InputError:
            shape = UNKNOWN
        return [(column.name, column.type) for column in shape.columns], shape.complete


def _with_target_schema(settings: Settings, target: Object, rules: Rules) -> Settings:
    """Return the settings with the target's database as the default, since that is what dbt connects to."""
    parts = [target.get("database"), session_schema(target, rules)]
    target_schema = (
        written_name(DbtNode("", {"schema": parts[0], "alias": parts[1]}), rules, {}) if all(parts) else None
    )
    return replace(settings, dialect=rules.name, default_schema=settings.default_schema or target_schema)


def _plain_sql(sql: MappedText) -> Compiled:
    """Wrap SQL that needs no rendering."""
    return Compiled(Renderings([sql], {}, []), [], [], {}, [])


def _without_placeholders(reading: Reading) -> Reading:
    """Remove the placeholders that a loop over warehouse values leaves in place of names.

    Such a column represents many, so its edges become dataset-level. The edges of such a table become assumed.
    """
    columns = {
        dataset.name.child(column.key)
        for dataset in reading.datasets
        for column in dataset.columns
        if "{{" in column.name
    }
    tables = {dataset.name for dataset in reading.datasets if "{{" in dataset.parts[-1]}
    if not columns and not tables:
        return reading
    datasets = (
        replace(
            dataset,
            columns=tuple(column for column in dataset.columns if dataset.name.child(column.key) not in columns),
        )
        for dataset in reading.datasets
    )
    definitions = []
    for definition in reading.definitions:
        named = tuple(column for column in definition.columns if definition.dataset.child(column.key) not in columns)
        definitions.append(
            definition._replace(columns=named, complete=definition.complete and named == definition.columns)
        )
    processes = (_process_without_placeholders(process, columns, tables) for process in reading.processes)
    return replace(reading, datasets=tuple(datasets), definitions=tuple(definitions), processes=tuple(processes))


def _process_without_placeholders(process: Process, columns: set[Name], tables: set[Name]) -> Process:
    def widened(names: tuple[Name, ...]) -> tuple[Name, ...]:
        return tuple(dict.fromkeys(name.whole() if name in columns else name for name in names))

    edges: dict[object, ProcessEdge] = {}
    for edge in sorted(process.edges, key=lambda edge: not columns.isdisjoint(edge[:2])):
        if not columns.isdisjoint(edge[:2]):
            kind = DATA if edge.kind == DATA else ROW_CONTROL
            edge = ProcessEdge(edge.source.whole(), edge.target.whole(), kind, edge.steps, opaque=True)
        edge = edge._replace(assumed=True) if edge.source.whole() in tables else edge
        edges[edge[:3], edge.source_field, edge.target_field] = edge
    return process._replace(
        steps=tuple(step._replace(reads=widened(step.reads), writes=widened(step.writes)) for step in process.steps),
        edges=tuple(edges.values()),
        references=tuple(reference for reference in process.references if reference.column not in columns),
    )

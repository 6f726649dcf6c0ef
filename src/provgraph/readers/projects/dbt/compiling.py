"""Turns a node's template into SQL, and reads that SQL."""

import re
from dataclasses import replace
from functools import cached_property
from typing import Any

from provgraph.model.errors import InputError
from provgraph.model.revisions import Reading
from provgraph.model.shapes import UNKNOWN, Catalog
from provgraph.readers.preprocessing.lines import Text, aligned, all_at
from provgraph.readers.preprocessing.pipeline import Draft
from provgraph.readers.preprocessing.reader import read_draft
from provgraph.readers.projects.dbt import rendering
from provgraph.readers.projects.dbt.jobs import Job
from provgraph.readers.projects.dbt.nodes import Index, Node
from provgraph.readers.projects.dbt.relations import Relations
from provgraph.readers.projects.dbt.rendering import Compiled
from provgraph.readers.projects.jinja.renderings import Renderings
from provgraph.readers.projects.jinja.sandbox import sandboxed
from provgraph.readers.registry import Source
from provgraph.readers.sql.dialects import rules_for

_STAND_IN = re.compile(r"(?:\bdbt_\w+\(\)|\{\{ type of \S+ \}\})(?:, )?", re.IGNORECASE)


class Compiler:
    """Serves all the nodes of one file."""

    def __init__(self, source: Source, job: Job, catalog: Catalog) -> None:
        self.job = job
        self.rules = rules_for(job.settings["dialect"])
        self.source = replace(source, settings=replace(source.settings, dialect=self.rules.name))
        self.nodes = job.related | {node.id: node for node in job.nodes}
        self.relations = Relations(source.job, self.rules, source.settings, catalog, self.nodes.values())

    @cached_property
    def index(self) -> Index:
        return Index(self.nodes.values(), self.job.settings["name"])

    def rendered(self, node: Node, template: str) -> Compiled:
        if "{{" not in template and "{%" not in template and "{#" not in template:
            return _ready(aligned(template, template))
        return sandboxed(rendering.compile_node, self.job.shared, node, template, self.job.related, answer=self._answer)

    def compiled(self, node: Node) -> Compiled:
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
                message=re.sub(r"Load (?:the|their) DDL", "Run `dbt docs generate`, or load the DDL", one.message),
            )
            for one in reading.problems
        )
        notes = (_STAND_IN.sub("", note) for note in reading.notes)  # the stand-ins' functions are no user's
        kept = tuple(note.replace(", .", ".") for note in notes if not note.endswith(": ."))
        return replace(_with_guessed_names(reading), problems=tuple(problems), notes=kept)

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


def _with_guessed_names(reading: Reading) -> Reading:
    """A name that only the warehouse knows stands for some columns or tables, so its edges are not certain."""
    unnamed = {one.name.child(column.key) for one in reading.datasets for column in one.columns if "{{" in column.name}
    for one in (one for one in reading.datasets if "{{" in one.parts[-1]):
        unnamed |= {one.name, *(one.name.child(column.key) for column in one.columns)}
    processes = (
        process._replace(
            links=tuple(
                link._replace(assumed=link.assumed or not unnamed.isdisjoint(link[:2])) for link in process.links
            )
        )
        for process in reading.processes
    )
    return replace(reading, processes=tuple(processes)) if unnamed else reading


def _ready(sql: Text) -> Compiled:
    return Compiled(Renderings([sql], {}, []), [], [], {})

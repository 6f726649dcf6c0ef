"""Finds what may need a removed object in the parts of a dbt project that give no lineage."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import PurePosixPath

from provgraph.model.errors import InputError
from provgraph.model.quality import Remark
from provgraph.quality.diff.changes import Change
from provgraph.quality.diff.states import State, is_yaml, word
from provgraph.readers.files.json import Object, object_at, objects_at, text_at
from provgraph.readers.files.yaml import parse_yaml
from provgraph.readers.projects.dbt.macros import blocks_in
from provgraph.readers.projects.dbt.nodes import DbtNode, refs_in
from provgraph.readers.sql import lexer
from provgraph.records.terms import dataset_iri

_JINJA = re.compile(r"\{%-?\s*(set(?=\s+\w+\s*-?%)|call)\b.*?\bend\1\b|\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_HARMLESS = re.compile(rf"\{{#.*?#\}}|{lexer.LINE_COMMENT}|\b(?:except|exclude\w*)\s*=\s*\[[^]]*\]", re.DOTALL)
_NAMES_COLUMNS = re.compile(
    r".*hook|(?:cluster|partition|order|distribute)\w*|indexes|sort|dist|merge_\w+|\w+predicates"
)
_SPINE = "metricflow_time_spine"


def unread_dbt_users(change: Change, removed: Collection[str]) -> Iterator[Remark]:
    """Yield the tests, macros, analyses and settings that mention both a model and the column that it has lost."""
    parts = _Parts(change)
    for iri in removed if any(state.reader == "dbt" for state in change.after.jobs.values()) else ():
        for job, line, what in parts.naming(iri):
            message = f"{what} seems to need {change.before.objects[iri].name}, and is not read."
            yield Remark(change.after.file_of(job), line, message)


class _Parts:
    def __init__(self, change: Change) -> None:
        self._before, self._after = change.before, change.after
        self._nodes = cache(self._after.dbt_nodes)
        self._entries = cache(lambda section, key: list(_entries(self._after, section, key)))

    def naming(self, iri: str) -> Iterator[tuple[str, int | None, str]]:
        """Yield the job, line and description of each part that names an object."""
        before, after, dataset = self._before, self._after, dataset_iri(iri)
        subject = before.objects[iri]
        table = subject.dataset.rpartition(".")[2].casefold()
        nodes = (node for job in before.creators[dataset] for node in before.dbt_nodes(job))
        models = {node.name for node in nodes if node.identifier.casefold() == table}
        if not subject.column:  # an alias may have changed, and then `ref` still finds the model
            models -= {PurePosixPath(job).stem for job in after.jobs}
        else:
            models |= {table}

        def has_column(text: str) -> bool:
            return not subject.column or bool(word(subject.column).search(_HARMLESS.sub("", text)))

        def refers(text: str) -> bool:
            return any(ref.name in models for ref in refs_in(_HARMLESS.sub("", text)))

        for job, text in after.dbt_parts.items():
            if not is_yaml(job) and refers(text) and has_column(text):
                yield job, _line(text, subject.column or table), "it"
        for job, test in self._entries("unit_tests", "unit_tests"):
            rows = [given for given in objects_at(test, "given") if refers(text_at(given, "input"))]
            rows += [object_at(test, "expect")] * (text_at(test, "model") in models)
            if any(
                has_column(str(fixture.get("rows", "")) + self._fixture(text_at(fixture, "fixture")))
                for fixture in rows
            ):
                yield job, getattr(test, "line", None), f"the unit test {text_at(test, 'name')}"
        if not subject.column:
            return
        for job, entry in self._entries("models", "time_spine"):
            if text_at(entry, "name") in models and has_column(str(object_at(entry, "time_spine"))):
                yield job, getattr(entry, "line", None), "the time spine"
        for job in sorted(after.naming_jobs[dataset]):
            for node in self._nodes(job):
                for call in _JINJA.finditer(node.raw):
                    if refers(call[0]) and has_column(call[0]):
                        yield job, node.raw.count("\n", 0, call.start()) + 1, "its Jinja"
                is_tested = set(node.text("attached_node").split(".")[2:]) & models
                if is_tested and has_column(self._test_sql(node)):
                    yield job, node.line, f"the test {node.name}"
                for key, value in object_at(node.fields, "config").items() if node.name in models else ():
                    values = list(value.values()) if isinstance(value, dict) else value
                    if _NAMES_COLUMNS.fullmatch(key) and has_column(str(values)):
                        yield job, after.line_of(job, key), f"its {key}"

    def _fixture(self, name: str) -> str:
        return " ".join(text for job, text in self._after.dbt_parts.items() if name and PurePosixPath(job).stem == name)

    def _test_sql(self, test: DbtNode) -> str:
        """Return the SQL and the arguments of a generic test, if the project defines it."""
        name = test.text("test_metadata", "name").rpartition(".")[2]
        bodies = [
            text[start:end]
            for text in self._after.dbt_parts.values()
            if name and name in text
            for kind, wanted in (("test", name), ("macro", f"test_{name}"))
            for block, start, end in blocks_in(text, kind)
            if block == wanted
        ]
        arguments = object_at(test.fields, "test_metadata", "kwargs").values() if bodies else ()
        return "\n".join([*(_JINJA.sub(" ", body) for body in bodies), *map(str, arguments)])


def lost_time_spine(change: Change) -> Iterator[Remark]:
    """Yield an error if a project with semantic models has lost its time spine, as dbt refuses that."""
    before, after = change.before, change.after
    layers = (iri for iri, row in after.objects.datasets.items() if row["type"] == "model")
    jobs = sorted(job for iri in layers for job in after.naming_jobs[iri] if after.jobs[job].reader == "dbt")
    if (
        jobs
        and change.covers(*jobs)
        and (old := _spines(before))
        and not _spines(after)
        and not after.has_failed_yaml()
    ):
        message = f"its metrics need a time spine, and the project no longer has {min(old)} as one."
        yield Remark(after.file_of(jobs[0]), after.line_of(jobs[0], "semantic_models"), message)


def _spines(state: State) -> set[str]:
    marked = {text_at(entry, "name") for _, entry in _entries(state, "models", "time_spine") if "time_spine" in entry}
    return {_SPINE, *marked} & {PurePosixPath(job).stem for job in state.attempts if not is_yaml(job)}


def _entries(state: State, section: str, having: str) -> Iterator[tuple[str, Object]]:
    """Yield the entries of one section of those YAML files of a project that have some text."""
    texts = {job: state.text(job) for job, revision in state.jobs.items() if revision.reader == "dbt" and is_yaml(job)}
    for job, text in {**state.dbt_parts, **texts}.items():
        with suppress(InputError):  # the load has reported it
            document = parse_yaml(text.encode()) if is_yaml(job) and having in text else {}
            yield from ((job, entry) for entry in objects_at(document, section))


def _line(text: str, name: str) -> int | None:
    match = word(name).search(text)
    return text.count("\n", 0, match.start()) + 1 if match else None

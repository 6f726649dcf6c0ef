"""Reads the SQL of an event, under the names of datasets that events know. It invents none."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from itertools import accumulate

from sqlglot import exp

from provgraph.model.errors import InputError, ProvgraphError, UsageError
from provgraph.model.events import Query, Ref
from provgraph.model.lineage import Process, Reading, Settings
from provgraph.model.names import Column, Dataset, Name
from provgraph.model.schemas import UNKNOWN, Shape
from provgraph.readers.openlineage.known import Known, Parts, Resolver
from provgraph.readers.openlineage.names import Names, scheme
from provgraph.readers.openlineage.processes import Parsed
from provgraph.readers.openlineage.secrets import LEFT_OUT, MAX_LENGTH
from provgraph.readers.openlineage.work import Work
from provgraph.readers.projects.jinja.sandbox import Limit, sandboxed
from provgraph.readers.registry import Source
from provgraph.readers.sql.dialects import GENERIC, Rules, rules_for
from provgraph.readers.sql.reader import read_text

_LIMIT = Limit("the parser", 5)
_SIMPLE_LENGTH = 4000
_DIALECTS = {"hive": "spark", "awsathena": "athena", "unitycatalog": "databricks"}

Resolve = Callable[[Parts], Known | None]

_failures: dict[bytes, str] = {}  # of queries that ran past the limit, which each later run of their job would repeat


@dataclass(frozen=True, slots=True)
class _Catalog:
    resolve: Resolve
    fields: dict[Ref, dict[str, str]]  # those that the run's own lineage names, by their lower case
    rules: Rules
    trusting: bool  # that a schema lists every column

    def shape(self, dataset: Name) -> Shape:
        known = self.resolve(dataset.dataset) if dataset.is_table else None
        if known is None:
            return UNKNOWN
        listed = {name.lower(): name for name in known.columns}
        more = [name for key, name in self.fields.get(known.ref, {}).items() if key not in listed and "." not in key]
        complete = self.trusting and known.complete and not more
        return Shape(tuple(map(self._column, (*known.columns, *more))), complete)

    def _column(self, name: str) -> Column:
        mixed = name not in (name.lower(), name.upper())
        return Column(self.rules.column(exp.Identifier(this=name, quoted=mixed)).key, name)


def parse_query(query: Query, work: Work, own: list[Known], resolver: Resolver, names: Names) -> Parsed:
    if len(query.text) > MAX_LENGTH or query.text == LEFT_OUT:
        return Parsed(problems=(f"Its SQL is longer than {MAX_LENGTH:,} characters, and is not read.",))
    fields: dict[Ref, dict[str, str]] = {}
    for ref, output in work.outputs.items():
        for flow in output.stated:
            for owner, field in ((ref, flow.target_field), (flow.source, flow.source_field)):
                if field:
                    fields.setdefault(owner, {}).setdefault(field.lower(), field)
    try:
        reading = _limited_reading(query, own, resolver, fields)
        if _settle_namesakes(reading, work, resolver):  # their columns are known now
            reading = _limited_reading(query, own, resolver, fields)
    except Exception as error:  # the event is in the log, so nothing may stop its indexing
        reason = str(error) if isinstance(error, ProvgraphError) else type(error).__name__
        return Parsed(problems=(f"Its SQL cannot be read: {reason}",))
    return _translated(reading, work, own, resolver, fields, names)


def _settle_namesakes(reading: Reading, work: Work, resolver: Resolver) -> bool:
    """Where an input and an output share a name, as in a transfer, one that is only read means the input."""
    tables = [dataset for dataset in reading.datasets if dataset.type not in ("result", "file")]
    taken = {known.ref for dataset in tables if (known := resolver.resolve(_parts(dataset)))}
    read = {link.source.whole() for process in reading.processes for link in process.links}
    written, settled = set(reading.outputs()), False
    for dataset in tables:
        sides = {*(work.inputs if dataset.name in read else ()), *(work.outputs if dataset.name in written else ())}
        settled |= resolver.settle(_parts(dataset), sides - taken)
        if known := resolver.resolve(_parts(dataset)):  # its columns are asked for without a schema such as `public`
            settled |= resolver.settle(dataset.name.dataset, {known.ref})
    return settled


def _parts(dataset: Dataset) -> Parts:
    """Those that are written, in the case that the dialect folds them to."""
    folded = {part.lower(): part for part in dataset.name.dataset}
    return tuple(folded.get(part.lower(), part) for part in dataset.parts)


def _dialect(query: Query, own: list[Known]) -> str | None:
    schemes = (scheme(namespace) for one in reversed(own) for namespace, _ in one.spellings())
    for word in filter(None, (query.dialect, *schemes)):
        try:
            return rules_for(_DIALECTS.get(word, word) if word != query.dialect else word).name
        except UsageError:
            continue
    return None


def _limited_reading(query: Query, own: list[Known], resolver: Resolver, fields: dict[Ref, dict[str, str]]) -> Reading:
    """Return the reading, made in the sandbox unless the query is too simple to take long."""
    dialect = _dialect(query, own)
    if _is_simple(query.text):
        return _best_reading(resolver.resolve, query.text, dialect, fields)
    key = sha256(repr((query, own)).encode()).digest()
    if key not in _failures:
        try:
            return sandboxed(_best_reading, query.text, dialect, fields, answer=resolver.resolve, limit=_LIMIT)
        except InputError as error:
            if "the limit" not in str(error):
                raise
            _failures[key] = str(error)
    raise InputError(_failures[key])


def _is_simple(text: str) -> bool:
    """Stars multiply columns, and the parser may try each level of parentheses in several ways."""
    depths = accumulate(1 if mark == "(" else -1 for mark in re.findall(r"[()]", text[:_SIMPLE_LENGTH]))
    return len(text) <= _SIMPLE_LENGTH and text.count("*") <= 2 and max(depths, default=0) <= 8


def _best_reading(resolve: Resolve, text: str, dialect: str | None, fields: dict[Ref, dict[str, str]]) -> Reading:
    """Producers misname dialects, and send schemas that lack columns."""
    resolve = cache(resolve)

    def read(dialect: str | None, trusting: bool) -> Reading:
        catalog = _Catalog(resolve, fields, rules_for(dialect or GENERIC), trusting)
        return read_text(text, Source("query", b"", Settings(dialect=dialect)), catalog)

    best = read(dialect, True)
    if dialect and any(problem.status == "syntax-error" for problem in best.problems):
        best = min(best, read(None, True), key=lambda reading: len(reading.problems))
    if best.problems:
        best = min(best, read(best.dialect, False), key=lambda reading: len(reading.problems))
    return best


def _translated(
    reading: Reading, work: Work, own: list[Known], resolver: Resolver, fields: dict[Ref, dict[str, str]], names: Names
) -> Parsed:
    problems = [f"Line {problem.line} of its SQL: {problem.message}" for problem in reading.problems]
    linked = {name.whole() for process in reading.processes for link in process.links for name in (link[0], link[1])}
    written = [name for name in reading.outputs() if name in linked]
    meant: dict[Name, Name] = {}
    for dataset in reading.datasets:
        if dataset.type == "result":  # as in dbt, where the query is the model's SELECT
            known = own[0] if len(work.outputs) == 1 and written == [dataset.name] else None
        elif dataset.type == "file":
            known = next((one for one in own if dataset.label in _addresses(one.ref)), None)
        else:
            known = resolver.resolve(_parts(dataset))
        if known is None:
            if dataset.name in linked and dataset.type != "result":
                problems.append(f"Its SQL names {dataset.label}, which events do not know as one dataset.")
            continue
        if work.outputs and dataset.name in written and names.of(known.ref) not in map(names.of, work.outputs):
            problems.append(f"Its SQL writes {dataset.label}, which the run does not list as an output.")
        spelled = {name.lower(): name for name in known.columns} | fields.get(known.ref, {})
        meant[dataset.name] = names.of(known.ref)
        for key, name, _ in dataset.columns:
            field = name if name in known.columns and name.lower() not in fields.get(known.ref, {}) else None
            meant[dataset.name.child(key)] = names.of(known.ref, field or spelled.get(name.lower(), name))
    return Parsed(tuple(_renamed(process, meant) for process in reading.processes), tuple(problems))


def _addresses(ref: Ref) -> Iterator[str]:
    path = ref.name.strip("/")
    yield from (ref.name, f"{ref.namespace.rstrip('/')}/{path}", f"{ref.namespace}:///{path}")


def _renamed(process: Process, meant: dict[Name, Name]) -> Process:
    def kept(names: tuple[Name, ...]) -> tuple[Name, ...]:
        return tuple(meant[name] for name in names if name in meant)

    return process._replace(
        targets=kept(process.targets),
        steps=tuple(step._replace(reads=kept(step.reads), writes=kept(step.writes)) for step in process.steps),
        links=tuple(
            link._replace(source=meant[link.source], target=meant[link.target], flows=None)
            for link in process.links
            if link.source in meant and link.target in meant
        ),
        references=tuple(one._replace(column=meant[one.column]) for one in process.references if one.column in meant),
    )

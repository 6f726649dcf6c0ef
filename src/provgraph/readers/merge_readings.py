"""Makes one reading of several: the branches of a template, or the parts of a project's file."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from provgraph.model.lineage import Definition, Flows, Problem, Process, ProcessEdge, Reading, StatementReport
from provgraph.model.names import Column, Dataset, Name

_SEVERITY = ("success", "missing-metadata", "partial", "other-error", "syntax-error")

Item = TypeVar("Item")


def merged(readings: Sequence[Reading]) -> Reading:
    if len(readings) == 1:
        return readings[0]
    datasets: dict[Name, Dataset] = {}
    processes: dict[object, Process] = {}
    statements: dict[object, StatementReport] = {}
    for reading in readings:
        for dataset in reading.datasets:
            datasets[dataset.name] = _dataset(datasets[dataset.name], dataset) if dataset.name in datasets else dataset
        seen: dict[object, int] = {}  # a loop writes several statements from one line
        for process in reading.processes:
            key: Any = (process.operation, process.line, process.targets, process.routine)
            seen[key] = seen.get(key, 0) + 1
            key = (key, seen[key])
            processes[key] = _process(processes[key], process) if key in processes else process
        for report in reading.statements:
            seen[report[:2]] = seen.get(report[:2], 0) + 1
            key = (report[:2], seen[report[:2]])
            statements[key] = max(statements.get(key, report), report, key=lambda one: _SEVERITY.index(one.status))
    status = max((reading.status for reading in readings), key=_SEVERITY.index, default="success")
    found = any(reading.usable and (reading.processes or reading.definitions) for reading in readings)
    return Reading(
        status="partial" if found and status in _SEVERITY[3:] else status,
        dialect=next((reading.dialect for reading in readings if reading.dialect), None),
        datasets=tuple(datasets.values()),
        definitions=_definitions(readings),
        processes=tuple(processes.values()),
        problems=tuple(sorted(_distinct(one.problems for one in readings), key=lambda problem: problem.line)),
        calls=_distinct(reading.calls for reading in readings),
        statements=tuple(sorted(statements.values(), key=lambda report: report.line)),
        notes=_distinct(reading.notes for reading in readings),
        rewrites=_distinct(reading.rewrites for reading in readings),
    )


def with_problems(reading: Reading, problems: Sequence[Problem]) -> Reading:
    """Return the reading with more problems, and with the status that they call for."""
    if not problems:
        return reading
    worst = "missing-metadata" if all(one.status == "missing-metadata" for one in problems) else "partial"
    status = max(reading.status, worst, key=_SEVERITY.index)
    return replace(reading, status=status, problems=_distinct([reading.problems, problems]))


def _distinct(groups: Iterable[Iterable[Item]]) -> tuple[Item, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))


def _columns(first: Sequence[Column], second: Sequence[Column]) -> tuple[Column, ...]:
    keys = {column.key for column in first}
    return (*first, *(column for column in second if column.key not in keys))


def _dataset(first: Dataset, second: Dataset) -> Dataset:
    columns = _columns(first.columns, second.columns)
    descriptions = dict(second.descriptions) | dict(first.descriptions)
    keys = ("", *(column.key for column in columns))
    return replace(
        first,
        type=second.type if first.type == "dataset" else first.type,
        written=_distinct([first.written, second.written]),
        columns=columns,
        descriptions=tuple((key, descriptions[key]) for key in keys if key in descriptions),
        tags=_distinct([first.tags, second.tags]),
        owners=_distinct([first.owners, second.owners]),
    )


def _definitions(readings: Sequence[Reading]) -> tuple[Definition, ...]:
    """A table that branches create with different columns has them all."""
    found: dict[object, Definition] = {}
    for definition in _distinct(reading.definitions for reading in readings):
        pooled = definition.action == "create" and definition.dataset.is_table
        key = definition.dataset if pooled else definition
        if (other := found.setdefault(key, definition)) is not definition:
            complete = other.complete and definition.complete
            found[key] = other._replace(columns=_columns(other.columns, definition.columns), complete=complete)
    return tuple(found.values())


def _flows(opaque: list[ProcessEdge]) -> Flows | None:
    known = [link.flows for link in opaque if link.flows is not None]
    return tuple(sorted({flow for flows in known for flow in flows})) if known and len(known) == len(opaque) else None


def _process(first: Process, second: Process) -> Process:
    steps = list(first.steps)
    known = {step[:5]: position for position, step in reversed(list(enumerate(steps)))}
    moved = []
    for step in second.steps:
        moved.append(known.get(step[:5], len(steps)))
        if step[:5] not in known:
            steps.append(step._replace(reads=(), after=(), writes=()))
    for position, step in zip(moved, second.steps, strict=True):
        own = steps[position]
        steps[position] = own._replace(
            reads=_distinct([own.reads, step.reads]),
            after=_distinct([own.after, (moved[inner] for inner in step.after if moved[inner] != position)]),
            writes=_distinct([own.writes, step.writes]),
        )
    links: dict[object, ProcessEdge] = {}
    renumbered = (link._replace(steps=tuple(moved[position] for position in link.steps)) for link in second.links)
    for link in (*first.links, *renumbered):
        key = (link[:3], link.source_field, link.target_field)
        if (other := links.setdefault(key, link)) is not link:
            links[key] = link._replace(
                steps=_distinct([other.steps, link.steps]),
                opaque=other.opaque or link.opaque,
                effect=link.effect if link.effect == other.effect else "",
                assumed=other.assumed and link.assumed,
                flows=_flows([one for one in (other, link) if one.opaque]),
            )
    linked = {name for link in links.values() for name in link[:2]}
    references = tuple(one for one in _distinct([first.references, second.references]) if one.column not in linked)
    return first._replace(steps=tuple(steps), links=tuple(links.values()), references=references)

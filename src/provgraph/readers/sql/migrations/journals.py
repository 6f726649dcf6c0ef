"""Turns a migration's reading into its journal, and keeps only the part of it that holds after the last migration."""

import json
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from provgraph.model import migrations
from provgraph.model.facts import facts_of
from provgraph.model.lineage import Definition, Problem, Process, ProcessEdge, Reading, Reference
from provgraph.model.migrations import (
    Answer,
    EndState,
    Event,
    Journal,
    Label,
    SeriesPosition,
    keyed,
)
from provgraph.model.names import Column, Dataset, Name, fact_name
from provgraph.model.schemas import Catalog
from provgraph.readers.merge_readings import with_problems
from provgraph.readers.sql.migrations.removed_objects import problem_about
from provgraph.readers.sql.migrations.superseded import Superseded
from provgraph.readers.sql.statements import marks
from provgraph.readers.sql.statements.dataset_edges import is_beside, with_dataset_links


@dataclass(slots=True)
class _Entry:
    """An event, with the process that it was made from."""

    event: Event
    process: Process | None = None
    routine: "_Entry | None" = None  # whose body contains it
    end_state: EndState | None = None
    journaled: bool = True
    last_line: int = 0  # of a routine
    messages: Sequence[str] = ()  # of the problems in a routine


# These events are not statements, so they do not keep their line from being superseded.
_NOT_STATEMENTS = (migrations.KEEP, migrations.NEED, migrations.ASK, migrations.INHERIT)


def at_the_end(reading: Reading, job: str, namespace: str, position: SeriesPosition, catalog: Catalog) -> Reading:
    """Return the reading as it is after the last migration, by the catalog's answers, with its journal added."""
    calls = _direct_calls(reading)
    questions = (Event(migrations.ASK, 0, (), json.dumps([migrations.RESHAPES, name])) for name in calls)
    entries = [*_entries(reading, calls.keys()), *map(_Entry, questions), _Entry(_kept(reading))]
    journaled = [entry for entry in entries if entry.journaled]
    answers = dict(facts_of(catalog.shape(fact_name(namespace, migrations.END_STATES, job)), Answer))
    for entry, (key, _) in zip(journaled, keyed(entry.event for entry in journaled), strict=True):
        entry.end_state = answers.get(key.statement) or answers.get(key.content)
    events = [entry.event for entry in journaled]
    labels = _labels(reading.datasets)
    named = {name for event in events for name in _names_in(event)}
    journal = Journal(position, tuple(events), tuple((name, label) for name, label in labels.items() if name in named))
    labels = labels | {name: label for entry in journaled if entry.end_state for name, label in entry.end_state.labels}
    processes = tuple(dict.fromkeys(filter(None, map(_remaining, entries))))
    reading = _superseded(entries).without(reading)
    missing = [
        problem_about(labels.get(name), name, why, entry.process, entry.event.line)
        for entry in journaled
        if entry.end_state
        for name, why in entry.end_state.missing
    ]
    missing += (
        Problem(line, f"what {name} alters or drops when this migration calls it is not followed.")
        for name, line in calls.items()
        if name in answers
    )
    reading = replace(
        reading,
        datasets=_datasets(reading, processes, entries[-1], labels),
        definitions=(
            *reading.definitions,
            Definition(fact_name(namespace, migrations.JOURNAL, job), "add", (), facts=(journal,)),
        ),
        processes=processes,
    )
    return with_problems(reading, missing)


def _entries(reading: Reading, called: Collection[str]) -> Iterator[_Entry]:
    """Yield the event for each mark and each process, in order."""
    routine: _Entry | None = None
    filling: _Entry | None = None
    for process in reading.processes:
        pending, filling = filling, None
        if process.operation.startswith(marks.MARK):
            action, uses = process.operation[1:], tuple(name for name, _ in process.references)
            entry = _Entry(Event(action, process.line, process.targets, process.steps[0].text, uses))
            if action == marks.END and routine:
                routine.last_line, routine.messages = process.line, [step.text for step in process.steps[1:]]
                detail = json.loads(routine.event.detail)
                callees = sorted({call.callee for call in reading.calls if call.caller == detail[2]})
                routine.event = routine.event._replace(detail=json.dumps([*detail, callees]))
            routine = entry if action == migrations.ROUTINE else None
            if action in (migrations.TABLE, migrations.VIEW) and marks.QUERY in entry.event.detail.split():
                filling = entry
            if action != marks.END:
                yield entry
        elif pending and pending.event.names[0] in process.targets:
            event = _move(process)
            pending.process = process
            pending.event = pending.event._replace(edges=event.edges, names=(*pending.event.names, *event.uses))
        else:
            entry = _Entry(_move(process), process, routine)
            if routine:
                if routine.event.names[1:]:
                    entry.event = entry.event._replace(action=migrations.TRIGGERED)
                else:  # what a migration's own call moves stays moved when the routine is dropped
                    writes = any(name.kind != "routine" for name in process.targets)
                    entry.journaled = writes and json.loads(routine.event.detail)[2] in called
                    entry.event = entry.event._replace(detail=migrations.ROUTINE)
            yield entry


def _direct_calls(reading: Reading) -> dict[str, int]:
    """Return the routines that the migration runs, each with a line. A view or a trigger only names its function."""
    starts = sorted({report.line for report in reading.statements})
    naming = {report.line for report in reading.statements if report.operation in ("CREATE VIEW", "CREATE TRIGGER")}
    naming -= {report.line for report in reading.statements if report.operation in ("CALL", "SELECT")}
    direct = (call for call in reading.calls if not call.caller and starts)
    return {
        call.callee: call.line for call in direct if starts[max(bisect_right(starts, call.line) - 1, 0)] not in naming
    }


def in_order_of_lines(reading: Reading) -> Reading:
    """Sort the processes of a template by line, so that what each branch adds is in its position."""
    groups: list[list[Process]] = []
    in_routine = False
    for process in reading.processes:
        groups += [] if in_routine else [[]]
        groups[-1].append(process)
        if process.operation in (marks.MARK + migrations.ROUTINE, marks.MARK + marks.END):
            in_routine = process.operation != marks.MARK + marks.END
    return replace(
        reading, processes=tuple(process for group in sorted(groups, key=lambda g: g[0].line) for process in group)
    )


def _move(process: Process) -> Event:
    """Return the event for a process that moves data."""
    edges = tuple(edge._replace(steps=(), flows=None) for edge in process.edges if not is_beside(edge))
    uses = [name for name, _ in process.references] + [name for step in process.steps for name in step.reads]
    return Event(migrations.MOVE, process.line, process.targets, "", tuple(dict.fromkeys(uses)), edges)


def _kept(reading: Reading) -> Event:
    """Return the event that lists all that the file has defined or described by its end."""
    names = [
        name
        for definition in reading.definitions
        if definition.dataset.is_table and definition.action != "remove"
        for name in (
            definition.dataset,
            *(definition.dataset.child(column.key) for column in definition.columns if _has_columns(definition)),
        )
    ]
    for dataset in reading.datasets:
        for key, _ in (*dataset.descriptions, *dataset.tags, *dataset.owners):
            names += (dataset.name, dataset.name.child(key)) if key else (dataset.name,)
    return Event(migrations.KEEP, 0, (), "", tuple(dict.fromkeys(names)))


def _has_columns(definition: Definition) -> bool:
    return definition.action not in ("synonym", "history", "base")


def _names_in(event: Event) -> Iterator[Name]:
    for name in (*event.names, *event.uses, *(end for edge in event.edges for end in (edge.source, edge.target))):
        yield from (name, name.whole())


def _labels(datasets: Sequence[Dataset]) -> dict[Name, Label]:
    labels = {dataset.name: Label(dataset.parts) for dataset in datasets}
    return labels | {
        dataset.name.child(key): Label(dataset.parts, name) for dataset in datasets for key, name, _ in dataset.columns
    }


def _is_void(entry: _Entry | None) -> bool:
    return bool(entry and entry.end_state and entry.end_state.void)


def _remaining(entry: _Entry) -> Process | None:
    """Return what remains of an entry's process after the last migration, under the last names."""
    process, end_state = entry.process, entry.end_state
    if process is None or _is_void(entry) or (_is_void(entry.routine) and not (end_state and entry.event.detail)):
        return None
    if end_state is None:
        return process
    sources, targets = dict(end_state.names), dict(end_state.targets)
    original = [edge for edge in process.edges if not is_beside(edge)]
    edges = [_with_steps(edge, original[position]) for position, edge in end_state.edges]
    steps = tuple(
        step._replace(reads=_renamed(step.reads, sources), writes=_renamed(step.writes, targets))
        for step in process.steps
    )
    references = [Reference(new, line) for name, line in process.references if (new := sources.get(name, name))]
    references += (Reference(name, process.line) for name, _ in end_state.missing)
    written = _renamed(process.targets, targets)
    return process._replace(
        targets=written,
        steps=steps if edges else (),
        edges=with_dataset_links(edges),
        references=tuple(dict.fromkeys(references)),
    )


def _with_steps(edge: ProcessEdge, original: ProcessEdge) -> ProcessEdge:
    return edge._replace(steps=original.steps, flows=original.flows if edge[:2] == original[:2] else None)


def _renamed(names: Sequence[Name], last: Mapping[Name, Name | None]) -> tuple[Name, ...]:
    return tuple(dict.fromkeys(filter(None, (last.get(name, name) for name in names))))


def _superseded(entries: Sequence[_Entry]) -> Superseded:
    superseded = Superseded()
    for entry in entries:
        event = entry.event
        if event.action == migrations.ROUTINE:
            _, signature, label, *_ = json.loads(event.detail)
            superseded.add_problems(event.line, entry.last_line, entry.messages if _is_void(entry) else ())
            superseded.add_routine((event.uses or event.names)[0], signature, label, _is_void(entry))
            superseded.add_span(event.line, entry.last_line, _is_void(entry))
        if entry.routine is None and event.action not in _NOT_STATEMENTS:
            superseded.add_statement(event.line, _is_void(entry))
        if event.action in (migrations.TABLE, migrations.VIEW):
            superseded.add_table(event.names[0], _is_void(entry))
    return superseded


def _datasets(
    reading: Reading, processes: Sequence[Process], kept: _Entry, labels: Mapping[Name, Label]
) -> tuple[Dataset, ...]:
    """Return the datasets that are still named, under their last names."""
    last = {name: name for name in kept.event.uses} | dict(kept.end_state.names if kept.end_state else ())
    names = list(filter(None, last.values()))
    names += (definition.dataset for definition in reading.definitions if not definition.dataset.is_table)
    for process in processes:
        names += (*process.targets, *(name for name, _ in process.references))
        names += (name for edge in process.edges for name in (edge.source, edge.target))
        names += (name for step in process.steps for name in (*step.reads, *step.writes))
    before = {dataset.name: dataset for dataset in reading.datasets}
    defined = {new: before[old] for old, new in last.items() if new and old in before}
    columns: dict[Name, dict[str, Column]] = {name.whole(): {} for name in names if name.whole() in labels}
    for dataset in before.values():  # a result's columns are in no journal
        if not dataset.name.is_table and dataset.name in columns:
            names += (dataset.name.child(column.key) for column in dataset.columns)
    for name in names:
        if name.column is not None and name in labels:
            columns[name.whole()][name.column] = Column(name.column, labels[name].column)

    def carried(old: Name, pairs: tuple[tuple[str, str], ...]) -> tuple[tuple[str, str], ...]:
        renamed = ((last.get(old.child(key) if key else old), text) for key, text in pairs)
        return tuple((name.column or "", text) for name, text in renamed if name)

    def described(name: Name) -> Dataset:
        named_columns = tuple(columns[name].values())
        if (old := defined.get(name)) is None:
            plain = before.get(name)
            kind = plain.type if plain and not name.is_table else "dataset"
            return Dataset(name, labels[name].parts, kind, plain.written if plain else (), named_columns)
        remarks = (carried(old.name, pairs) for pairs in (old.descriptions, old.tags, old.owners))
        return Dataset(
            name, labels[name].parts, old.type, old.written if old.name == name else (), named_columns, *remarks
        )

    return tuple(map(described, columns))

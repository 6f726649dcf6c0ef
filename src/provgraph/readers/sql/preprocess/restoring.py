"""Makes a reading of preprocessed text speak of the original file."""

from collections.abc import Callable
from dataclasses import replace

from provgraph.model.lineage import Call, Process, Reading, Reference
from provgraph.model.names import Column


def restored(reading: Reading, line: Callable[[int], int], text: Callable[[str], str], by_model: bool) -> Reading:
    """`line` and `text` map what users see. The keys that identify objects stay as they are."""

    def columns(some: tuple[Column, ...]) -> tuple[Column, ...]:
        return tuple(column._replace(name=text(column.name), type=text(column.type)) for column in some)

    def process(one: Process) -> Process:
        steps = tuple(
            step._replace(text=text(step.text), line=line(step.line), scope=text(step.scope), name=text(step.name))
            for step in one.steps
        )
        return one._replace(
            line=line(one.line),
            steps=steps,
            references=tuple(Reference(column, line(place)) for column, place in one.references),
            routine=text(one.routine),
            model_derived=by_model,
        )

    problems = (
        replace(one, line=line(one.line), message=text(one.message), fragment=text(one.fragment))
        for one in reading.problems
    )
    datasets = (
        replace(
            one, parts=tuple(map(text, one.parts)), written=tuple(map(text, one.written)), columns=columns(one.columns)
        )
        for one in reading.datasets
    )
    calls = (Call(text(caller), text(callee), line(place)) for caller, callee, place in reading.calls)
    # Several lines may come from one, which can make two processes, calls or problems equal.
    return replace(
        reading,
        datasets=tuple(datasets),
        definitions=tuple(one._replace(columns=columns(one.columns)) for one in reading.definitions),
        processes=tuple(dict.fromkeys(map(process, reading.processes))),
        problems=tuple(dict.fromkeys(problems)),
        calls=tuple(dict.fromkeys(calls)),
        statements=tuple(one._replace(line=line(one.line)) for one in reading.statements),
        notes=tuple(map(text, reading.notes)),
    )

"""Maps a reading of preprocessed text back to the original file."""

from collections.abc import Callable
from dataclasses import replace

from provgraph.model.facts import respelled
from provgraph.model.lineage import Call, Process, Reading, Reference
from provgraph.model.names import Column


def restored(reading: Reading, line: Callable[[int], int], text: Callable[[str], str], by_model: bool) -> Reading:
    """Return the reading with `line` and `text` applied to all that users see. The keys of objects are unchanged."""

    def columns(originals: tuple[Column, ...]) -> tuple[Column, ...]:
        return tuple(column._replace(name=text(column.name), type=text(column.type)) for column in originals)

    def process(original: Process) -> Process:
        steps = tuple(
            step._replace(text=text(step.text), line=line(step.line), scope=text(step.scope), name=text(step.name))
            for step in original.steps
        )
        return original._replace(
            line=line(original.line),
            steps=steps,
            references=tuple(Reference(column, line(place)) for column, place in original.references),
            routine=text(original.routine),
            model_derived=by_model,
        )

    problems = (
        replace(problem, line=line(problem.line), message=text(problem.message), fragment=text(problem.fragment))
        for problem in reading.problems
    )
    datasets = (
        replace(
            dataset,
            parts=tuple(map(text, dataset.parts)),
            written=tuple(map(text, dataset.written)),
            columns=columns(dataset.columns),
        )
        for dataset in reading.datasets
    )
    calls = (Call(text(caller), text(callee), line(place)) for caller, callee, place in reading.calls)
    # Several lines may come from one, which can make two processes, calls or problems equal.
    return replace(
        reading,
        datasets=tuple(datasets),
        definitions=tuple(respelled(table, text) for table in reading.definitions),
        processes=tuple(dict.fromkeys(map(process, reading.processes))),
        problems=tuple(dict.fromkeys(problems)),
        calls=tuple(dict.fromkeys(calls)),
        statements=tuple(report._replace(line=line(report.line)) for report in reading.statements),
        notes=tuple(map(text, reading.notes)),
    )

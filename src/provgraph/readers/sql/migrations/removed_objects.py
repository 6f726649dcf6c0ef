"""Reports a job that still names what migrations have removed, and drops the edges that it cannot have."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from provgraph.model.lineage import Problem, Process, Reading, Reference
from provgraph.model.migrations import GONE, ROUTINE, Label, final
from provgraph.model.names import Name
from provgraph.model.schemas import UNKNOWN, Shape
from provgraph.readers.merge_readings import with_problems
from provgraph.readers.sql.statements.dataset_edges import is_beside, with_dataset_links
from provgraph.readers.sql.statements.marks import END, MARK, with_messages


def problem_about(label: Label | None, name: Name, why: str, process: Process | None, line: int) -> Problem:
    """Return the problem for a removed object, at the first line that reads it."""
    shown = ".".join(filter(None, (*label.parts, label.column) if label else (*name.dataset, name.column)))
    lines = [step.line for step in process.steps if name in step.reads] if process else []
    return Problem(min(lines, default=line), f"{shown} {GONE}: {why}.", status="missing-metadata")


def without_gone(reading: Reading, answers: Mapping[Name, Shape], migration: bool = False) -> Reading:
    """Return the reading without its edges to and from removed objects, and with a problem for each such object.

    `answers` is what the catalog said while the file was read. A migration's routines asked for the end state.
    """
    if not any(shape.gone for shape in answers.values()):
        return reading
    created = {definition.dataset for definition in reading.definitions if definition.action == "create"}
    datasets = {dataset.name: dataset for dataset in reading.datasets}
    problems = list(_dropped_routines(reading, answers, migration))

    followed: list[Name] = []  # the current trigger's table. A trigger follows its table through renames

    messages: list[str] = []  # of the problems since the last mark

    def checked(process: Process) -> Process:
        if process.operation.startswith(MARK):
            followed[:] = process.targets[1:] if process.operation == MARK + ROUTINE else ()
            process = with_messages(process, messages) if process.operation == MARK + END else process
            messages.clear()
            return process

        def gone(name: Name) -> tuple[Name, str] | None:
            whole = name.whole()
            late = migration and bool(process.routine)
            shape = (
                answers.get(final(whole), UNKNOWN)
                if late
                else UNKNOWN
                if whole in created
                else answers.get(whole, UNKNOWN)
            )
            why = next((removal for removal in shape.gone if removal.key in ("", name.column)), None)
            return None if why is None or whole in followed else (name if why.key else whole, why.name)

        named = [*process.targets, *(name for name, _ in process.references)]
        named += (name for edge in process.edges if not edge.assumed for name in (edge.source, edge.target))
        missing = dict(filter(None, map(gone, named)))
        edges = [edge for edge in process.edges if not (gone(edge.source) or gone(edge.target))]
        if not missing and len(edges) == len(process.edges):
            return process
        for name, why in missing.items():
            dataset = datasets[name.whole()]
            column = next((column.name for column in dataset.columns if column.key == name.column), "")
            problems.append(problem_about(Label(dataset.parts, column), name, why, process, process.line))
            messages.append(problems[-1].message)
        return process._replace(
            targets=tuple(name for name in process.targets if not gone(name)),
            edges=with_dataset_links(edge for edge in edges if not is_beside(edge)),
            references=tuple(
                dict.fromkeys((*process.references, *(Reference(name, process.line) for name in missing)))
            ),
        )

    processes = tuple(map(checked, reading.processes))
    lines = {problem.line for problem in problems}
    starts = {max((report.line for report in reading.statements if report.line <= line), default=0) for line in lines}
    statements = tuple(
        report._replace(status="missing-metadata") if report.line in starts and report.status == "success" else report
        for report in reading.statements
    )
    return with_problems(replace(reading, processes=processes, statements=statements), problems)


def _dropped_routines(reading: Reading, answers: Mapping[Name, Shape], migration: bool) -> Iterator[Problem]:
    for name, shape in answers.items():
        if shape.is_gone and name.kind == "routine":
            for caller, callee, line in reading.calls:
                if callee.lower().rpartition(".")[2] == name.dataset[-1].lower() and (caller or not migration):
                    yield Problem(line, f"{callee} {GONE}: {shape.gone[0].name}.", status="missing-metadata")

"""Marks the tables that a harvest defines, and applies forced binding: a file may name only those."""

from dataclasses import replace

from provgraph.model.lineage import Definition, Problem, Reading, StatementReport
from provgraph.model.names import Column, Dataset, Name
from provgraph.model.schemas import HARVESTED, Catalog

_FORCED_BINDING = "Forced binding: none of its edges are stored until everything that it names is harvested."


def with_harvest_marks(reading: Reading) -> Reading:
    """Add a definition that marks each table or view which the file creates, alters or describes as harvested.

    The mark holds its type and number of comments, for the counts of a harvest.
    """
    defined = {definition.dataset for definition in reading.definitions}
    marks = (
        Definition(
            dataset.name, HARVESTED, (Column("type", dataset.type), Column("comments", str(len(dataset.descriptions))))
        )
        for dataset in reading.datasets
        if dataset.name.is_table and (dataset.name in defined or dataset.descriptions)
    )
    return replace(reading, definitions=(*reading.definitions, *marks))


def with_forced_binding(reading: Reading, catalog: Catalog) -> Reading:
    """Return the reading if all that it names and does not create is harvested, or else one with only its problems."""
    created = {definition.dataset for definition in reading.definitions if definition.action == "create"}
    lines = _first_lines(reading)
    problems = [
        Problem(lines.get(name, lines.get(dataset.name, 1)), f"{what} is not harvested.", status="missing-metadata")
        for dataset in reading.datasets
        if dataset.name.is_table and dataset.name not in created
        for name, what in _unharvested(dataset, catalog)
    ]
    unresolved = [problem for problem in reading.problems if problem.status == "missing-metadata"]
    if not problems and not unresolved:
        return reading
    return Reading(
        "missing-metadata",
        reading.dialect,
        problems=tuple(sorted((*problems, *reading.problems), key=lambda problem: problem.line)),
        statements=_failed(reading.statements, {problem.line for problem in problems}),
        notes=(_FORCED_BINDING,),
        rewrites=reading.rewrites,
    )


def _unharvested(dataset: Dataset, catalog: Catalog) -> list[tuple[Name, str]]:
    """Return the dataset, or those of its columns that are not harvested, each with words for a message."""
    shape = catalog.shape(dataset.name)
    if not shape.harvested:
        return [(dataset.name, f"the table {dataset.label}")]
    known = {column.key.casefold() for column in shape.columns}
    return [
        (dataset.name.child(column.key), f"the column {dataset.label}.{column.name}")
        for column in dataset.columns
        if shape.complete and column.key.casefold() not in known
    ]


def _first_lines(reading: Reading) -> dict[Name, int]:
    """Return the first line on which each dataset and column is named."""
    lines: dict[Name, int] = {}
    for process in reading.processes:
        named = [(name, step.line) for step in process.steps for name in step.reads]
        named += process.references
        named += ((name, process.line) for link in process.edges for name in (link.source, link.target))
        named += ((name, process.line) for name in process.targets)
        for name, line in named:
            lines.setdefault(name, line)
            lines.setdefault(name.whole(), line)
    return lines


def _failed(statements: tuple[StatementReport, ...], lines: set[int]) -> tuple[StatementReport, ...]:
    """Mark the statements that hold these lines as missing metadata."""
    starts = {max((statement.line for statement in statements if statement.line <= line), default=0) for line in lines}
    return tuple(
        statement._replace(status="missing-metadata")
        if statement.line in starts and statement.status == "success"
        else statement
        for statement in statements
    )

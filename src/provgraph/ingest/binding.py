"""Marks what a harvest defines, and holds other files to it."""

from dataclasses import replace

from provgraph.model.lineage import Definition, Problem, Reading, StatementReport
from provgraph.model.names import Column, Dataset, Name
from provgraph.model.schemas import HARVESTED, Catalog

_UNBOUND = "Forced binding: none of its edges are stored until all that it names is harvested."


def marked(reading: Reading) -> Reading:
    """Each table or view that it creates, alters or describes gets a mark, which holds what a harvest counts."""
    defined = {one.dataset for one in reading.definitions}
    marks = (
        Definition(one.name, HARVESTED, (Column("type", one.type), Column("comments", str(len(one.descriptions)))))
        for one in reading.datasets
        if one.name.dataset[0] and (one.name in defined or one.descriptions)
    )
    return replace(reading, definitions=(*reading.definitions, *marks))


def bound(reading: Reading, catalog: Catalog) -> Reading:
    """The reading as it is if all that it names, and does not itself create, is harvested. Otherwise only why not."""
    own = {one.dataset for one in reading.definitions if one.action == "create"}
    lines = _first_lines(reading)
    problems = [
        Problem(lines.get(name, lines.get(dataset.name, 1)), f"{what} is not harvested.", status="missing-metadata")
        for dataset in reading.datasets
        if dataset.name.dataset[0] and dataset.name not in own
        for name, what in _unharvested(dataset, catalog)
    ]
    unresolved = [one for one in reading.problems if one.status == "missing-metadata"]
    if not problems and not unresolved:
        return reading
    return Reading(
        "missing-metadata",
        reading.dialect,
        problems=tuple(sorted((*problems, *reading.problems), key=lambda problem: problem.line)),
        statements=_failed(reading.statements, {problem.line for problem in problems}),
        notes=(_UNBOUND,),
        rewrites=reading.rewrites,
    )


def _unharvested(dataset: Dataset, catalog: Catalog) -> list[tuple[Name, str]]:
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
    lines: dict[Name, int] = {}
    for process in reading.processes:
        named = [(name, step.line) for step in process.steps for name in step.reads]
        named += process.references
        named += ((name, process.line) for link in process.links for name in (link.source, link.target))
        named += ((name, process.line) for name in process.targets)
        for name, line in named:
            lines.setdefault(name, line)
            lines.setdefault(name.whole(), line)
    return lines


def _failed(statements: tuple[StatementReport, ...], lines: set[int]) -> tuple[StatementReport, ...]:
    starts = {max((one.line for one in statements if one.line <= line), default=0) for line in lines}
    return tuple(
        one._replace(status="missing-metadata") if one.line in starts and one.status == "success" else one
        for one in statements
    )

"""Marks the edges that rest on a guess about a table's name, and reports the guess."""

from bisect import bisect_right
from collections.abc import Collection
from dataclasses import replace

from provgraph.model.lineage import Problem, ProcessEdge, Reading
from provgraph.model.names import Name


def assuming(reading: Reading, tables: Collection[Name], message: str) -> Reading:
    """Return the reading with every edge of these tables assumed. One problem, at the first of them, says why."""

    def touches(link: ProcessEdge) -> bool:
        return link.source.whole() in tables or link.target.whole() in tables

    lines = [process.line for process in reading.processes if any(map(touches, process.links))]
    processes = tuple(
        process._replace(links=tuple(link._replace(assumed=True) if touches(link) else link for link in process.links))
        for process in reading.processes
    )
    return reporting(replace(reading, processes=processes), lines, message) if lines else reading


def reporting(reading: Reading, lines: Collection[int], message: str) -> Reading:
    """Return the reading with metadata missing in the statements at these lines."""
    starts = sorted(statement.line for statement in reading.statements)
    affected = {starts[max(bisect_right(starts, line) - 1, 0)] for line in lines} if starts else set()
    statements = tuple(
        statement._replace(status="missing-metadata")
        if statement.line in affected and statement.status == "success"
        else statement
        for statement in reading.statements
    )
    problems = (*reading.problems, Problem(min(lines), message, status="missing-metadata"))
    return replace(
        reading,
        status="missing-metadata" if reading.status == "success" else reading.status,
        statements=statements,
        problems=tuple(sorted(problems, key=lambda problem: problem.line)),
    )

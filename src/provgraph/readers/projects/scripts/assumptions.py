"""Handles guesses about a table's name.

The edges that depend on a guess are marked as assumed, and it is reported. A guess proves nothing about other files,
but those can disprove it.
"""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from provgraph.model.evidence import (
    COLUMNS,
    FILLED,
    PROVED,
    SAME_NAME,
    STATED,
    ColumnFact,
    Holds,
    Star,
    StarSource,
    evidence_definition,
    question,
)
from provgraph.model.lineage import Definition, Problem, ProcessEdge, Reading
from provgraph.model.names import Column, Name
from provgraph.model.schemas import Catalog
from provgraph.readers.sql.evidence import guessed_columns


def lacking_columns(created: Definition, tables: Iterable[Name], catalog: Catalog) -> list[str]:
    """Return the columns that other statements prove the tables to have, and that a query does not select."""
    keys = {column.key for column in created.columns}
    known = (column for table in tables for column in catalog.shape(question(COLUMNS, table)).columns)
    return (
        sorted({column.name for column in known if column.type == PROVED and column.key not in keys})
        if created.complete
        else []
    )


def as_guess(reading: Reading, table: Name) -> Reading:
    """Return the reading of a query that is assumed to fill a table, with the table's columns only assumed too."""

    def weakened(fact: ColumnFact) -> Iterator[ColumnFact]:
        yield fact._replace(creates=False) if isinstance(fact, Star) and fact.table == table else fact

    definitions = []
    for definition in _with_changed_facts(reading, weakened).definitions:
        if definition.dataset != table or definition.action != "create":
            definitions.append(definition)
            continue
        columns = tuple(Column(column.key, column.name) for column in definition.columns)
        holds = [Holds(column, table, FILLED) for column in columns]
        definitions.append(Definition(table, "create", (), False))
        definitions += [evidence_definition(table.namespace, holds)] if holds else []
        definitions += [Definition(guessed_columns(table), "add", columns)] if definition.complete else []
    return replace(reading, definitions=tuple(definitions))


def with_written_names(reading: Reading, written: Mapping[Name, Name]) -> Reading:
    """Move the reading's column evidence from the guessed tables to the names that the file spells."""

    def source_of(source: StarSource) -> StarSource:
        if source.table is None or source.table not in written:
            return source
        return source._replace(table=written[source.table], namesakes=(source.table, *source.namesakes))

    def moved(fact: ColumnFact) -> Iterator[ColumnFact]:
        if isinstance(fact, Holds) and fact.table in written and fact.reason == PROVED:
            yield from (fact._replace(table=written[fact.table]), fact._replace(reason=SAME_NAME))
        elif isinstance(fact, Star):
            yield fact._replace(sources=tuple(map(source_of, fact.sources)))
        else:
            yield fact

    return _with_changed_facts(reading, moved) if written else reading


def _with_changed_facts(reading: Reading, change: Callable[[ColumnFact], Iterable[ColumnFact]]) -> Reading:
    """Return the reading with each of its column facts replaced by what `change` yields."""

    def restated(stated: Definition) -> Definition:
        if stated.dataset.fact_kind != STATED:
            return stated
        facts = (fact for fact in stated.facts if isinstance(fact, ColumnFact))
        return stated._replace(facts=tuple(new for fact in facts for new in change(fact)))

    return replace(reading, definitions=tuple(map(restated, reading.definitions)))


def with_assumed_tables(reading: Reading, tables: Collection[Name], message: str) -> Reading:
    """Mark every edge of these tables as assumed, and add one problem, at the first of them, that says why."""

    def touches(edge: ProcessEdge) -> bool:
        return edge.source.whole() in tables or edge.target.whole() in tables

    lines = [process.line for process in reading.processes if any(map(touches, process.edges))]
    processes = tuple(
        process._replace(edges=tuple(edge._replace(assumed=True) if touches(edge) else edge for edge in process.edges))
        for process in reading.processes
    )
    return with_missing_metadata(replace(reading, processes=processes), lines, message) if lines else reading


def with_missing_metadata(reading: Reading, lines: Collection[int], message: str) -> Reading:
    """Add a missing-metadata problem, and give that status to the statements at these lines."""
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

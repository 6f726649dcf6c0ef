"""Keeps a guess about a table's name from proving anything in other files, and lets those files disprove it."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from provgraph.model.evidence import (
    COLUMNS,
    FILLED,
    PROVED,
    SAME_NAME,
    STATED,
    Fact,
    Holds,
    Star,
    StarSource,
    packed,
    question,
    unpacked,
)
from provgraph.model.lineage import Definition, Problem, ProcessEdge, Reading
from provgraph.model.names import Column, Name, fact_name
from provgraph.model.schemas import Catalog
from provgraph.readers.sql.evidence import guessed_columns


def lacking_columns(created: Definition, tables: Iterable[Name], catalog: Catalog) -> list[str]:
    """Return the columns that other statements prove the tables to have, and that a query does not select."""
    keys = {column.key for column in created.columns}
    known = (column for table in tables for column in catalog.shape(question(COLUMNS, table)).columns)
    return sorted({one.name for one in known if one.type == PROVED and one.key not in keys}) if created.complete else []


def as_guess(reading: Reading, table: Name) -> Reading:
    """Return the reading of a query that is assumed to fill a table, with its columns as assumptions too."""

    def weakened(fact: Fact) -> Iterator[Fact]:
        yield fact._replace(creates=False) if isinstance(fact, Star) and fact.table == table else fact

    definitions = []
    for one in _restated(reading, weakened).definitions:
        if one.dataset != table or one.action != "create":
            definitions.append(one)
            continue
        columns = tuple(Column(column.key, column.name) for column in one.columns)
        holds = tuple(packed(Holds(column, table, FILLED)) for column in columns)
        definitions.append(Definition(table, "create", (), False))
        definitions += [Definition(fact_name(table.namespace, STATED), "add", holds, False)] if holds else []
        definitions += [Definition(guessed_columns(table), "add", columns)] if one.complete else []
    return replace(reading, definitions=tuple(definitions))


def with_written_names(reading: Reading, written: Mapping[Name, Name]) -> Reading:
    """Return the reading with its proofs about the names as it spells them, not the tables that they are taken for."""

    def source_of(source: StarSource) -> StarSource:
        if source.table is None or source.table not in written:
            return source
        return source._replace(table=written[source.table], namesakes=(source.table, *source.namesakes))

    def moved(fact: Fact) -> Iterator[Fact]:
        if isinstance(fact, Holds) and fact.table in written and fact.reason == PROVED:
            yield from (fact._replace(table=written[fact.table]), fact._replace(reason=SAME_NAME))
        elif isinstance(fact, Star):
            yield fact._replace(sources=tuple(map(source_of, fact.sources)))
        else:
            yield fact

    return _restated(reading, moved) if written else reading


def _restated(reading: Reading, change: Callable[[Fact], Iterable[Fact]]) -> Reading:
    def restated(stated: Definition) -> Definition:
        namespace = stated.dataset.namespace
        if stated.dataset != fact_name(namespace, STATED):
            return stated
        facts = (unpacked(column, lambda parts: Name(namespace, tuple(parts))) for column in stated.columns)
        return stated._replace(columns=tuple(packed(new) for fact in facts for new in change(fact)))

    return replace(reading, definitions=tuple(map(restated, reading.definitions)))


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

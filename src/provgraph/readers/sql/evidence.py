"""What one script shows of tables without DDL, and what the whole load has found out about them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from provgraph.model.evidence import (
    COLUMNS,
    ONLY_CANDIDATE,
    PROVED,
    REASONS,
    SAME_NAME,
    Candidates,
    ColumnFact,
    Holds,
    Star,
    StarSource,
    evidence_definition,
    question,
)
from provgraph.model.lineage import Definition, Settings
from provgraph.model.names import Column, Name, fact_name
from provgraph.model.schemas import Catalog
from provgraph.readers.flow.nodes import Gap, Node, assumed


def guessed_columns(table: Name) -> Name:
    """Return the name of the fact that lists all columns of the queries which are only assumed to fill a table."""
    return fact_name(table.namespace, "guessed-columns", *table.dataset)


class Choice(NamedTuple):
    """The unknown columns that a column is taken to be among."""

    gap: Gap
    reason: str


class Evidence:
    """The facts that a script states never depend on what it is told, or they could keep each other alive."""

    def __init__(self, settings: Settings, catalog: Catalog) -> None:
        self._namespace = settings.namespace
        self._catalog = catalog
        self._unused = settings.forced_binding  # there only the harvest counts
        self._second_hand = False
        self._facts: dict[ColumnFact, None] = {}
        self._proved: set[tuple[Name, str]] = set()
        self._told: dict[Name, dict[str, Column]] = {}

    def state(self, fact: ColumnFact) -> None:
        if not self._second_hand:
            self._facts[fact] = None

    def state_column(self, table: Name, column: Column, reason: str = PROVED) -> None:
        if not (self._second_hand or self._unused or (table, column.key) in self._proved):
            self.state(Holds(Column(column.key, column.name), table, reason))
            if reason == PROVED:
                self._proved.add((table, column.key))

    def state_candidates(
        self, gaps: Sequence[Gap], column: Column, nested: bool = False, unqualified: Gap | None = None
    ) -> None:
        if all(gap.table for gap in gaps):
            tables = tuple(sorted({gap.table for gap in gaps if gap.table}))
            self.state(Candidates(Column(column.key, column.name), tables, nested, unqualified and unqualified.table))

    def state_star(self, table: Name, gaps: Sequence[Gap], creates: bool) -> None:
        sources = (StarSource(gap.table, gap.namesakes, tuple(sorted(gap.hidden))) for gap in gaps)
        self.state(Star(table, tuple(sources), creates))

    def take(self, gap: Gap, column: Column, reason: str = PROVED) -> Node:
        """Return the value of a column that can only be in this gap, and state that it is."""
        if gap.table:
            self.state_column(gap.table, column, reason)
        for table in gap.namesakes:
            self.state_column(table, column, SAME_NAME)
        return gap.resolve(column) if reason == PROVED else self.value(Choice(gap, reason), column)

    def value(self, choice: Choice, column: Column) -> Node:
        """Return the value of a column that was chosen by evidence. It is a new node, so naming it proves nothing."""
        before, self._second_hand = self._second_hand, True
        try:
            value = choice.gap.resolve(column)
        finally:
            self._second_hand = before
        return Node([value]) if choice.reason == PROVED else assumed([value])

    def columns(self, table: Name) -> dict[str, Column]:
        """Return the columns that the load has inferred for a table, each with its reason as its type."""
        if table not in self._told:
            known = () if self._unused else self._catalog.shape(question(COLUMNS, table)).columns
            self._told[table] = {column.key: column for column in known}
        return self._told[table]

    def columns_in(self, gaps: Iterable[Gap]) -> list[Column]:
        found = {
            key: Column(key, column.name)
            for gap in gaps
            for table in filter(None, (*gap.namesakes, gap.table))
            for key, column in self.columns(table).items()
            if gap.may_hold(key)
        }
        return list(found.values())

    def choose(self, gaps: Sequence[Gap], key: str) -> Choice | None:
        """Return the gap that has the best reason to hold a column, unless none has one or two have the same."""
        found = []
        for gap in gaps:
            if (gap.table, key) in self._proved:
                found.append(Choice(gap, PROVED))
            elif gap.table and (column := self.columns(gap.table).get(key)):
                found.append(Choice(gap, column.type))
            elif any(key in self.columns(table) for table in gap.namesakes):
                found.append(Choice(gap, SAME_NAME))
        found.sort(key=lambda choice: REASONS.index(choice.reason))
        return found[0] if found and all(other.reason != found[0].reason for other in found[1:]) else None

    def by_elimination(self, gaps: Sequence[Gap], key: str) -> Choice | None:
        """Return the one gap that is left, if the queries that are assumed to fill the others lack the column."""
        left = [gap for gap in gaps if not (gap.table and self.is_guessed_to_lack(gap.table, key))]
        return Choice(left[0], ONLY_CANDIDATE) if len(left) == 1 and left[0].label else None

    def is_guessed_to_lack(self, table: Name, key: str) -> bool:
        """Return whether queries are assumed to fill the table, and none of them selects the column."""
        listed = () if self._unused else self._catalog.shape(guessed_columns(table)).columns
        return bool(listed) and all(column.key != key for column in listed)

    def definitions(self) -> list[Definition]:
        return [evidence_definition(self._namespace, self._facts)] if self._facts else []

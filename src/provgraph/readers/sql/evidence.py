"""Collects what one script shows about tables without DDL, and looks up what the whole load has inferred about them."""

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
    """The gap that a column is resolved to, with the reason."""

    gap: Gap
    reason: str


class Evidence:
    """The facts that one script states about columns, and the inferences that it is given.

    A stated fact never depends on an inference. Otherwise facts could keep each other alive after their source is gone.
    """

    def __init__(self, settings: Settings, catalog: Catalog) -> None:
        self._namespace = settings.namespace
        self._catalog = catalog
        self._disabled = settings.forced_binding  # with forced binding, only the harvest counts
        self._uses_inference = False
        self._facts: dict[ColumnFact, None] = {}
        self._proved: set[tuple[Name, str]] = set()
        self._inferred: dict[Name, dict[str, Column]] = {}

    def state(self, fact: ColumnFact) -> None:
        """Record a fact, unless it would follow from an inference."""
        if not self._uses_inference:
            self._facts[fact] = None

    def state_column(self, table: Name, column: Column, reason: str = PROVED) -> None:
        """Record that a table has a column."""
        if not (self._uses_inference or self._disabled or (table, column.key) in self._proved):
            self.state(Holds(Column(column.key, column.name), table, reason))
            if reason == PROVED:
                self._proved.add((table, column.key))

    def state_candidates(
        self, gaps: Sequence[Gap], column: Column, nested: bool = False, unqualified: Gap | None = None
    ) -> None:
        """Record that one of the gaps' tables has a column."""
        if all(gap.table for gap in gaps):
            tables = tuple(sorted({gap.table for gap in gaps if gap.table}))
            self.state(Candidates(Column(column.key, column.name), tables, nested, unqualified and unqualified.table))

    def state_star(self, table: Name, gaps: Sequence[Gap], creates: bool) -> None:
        """Record that a table is filled by a `*` over the gaps."""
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
        """Return the value of a column that evidence has placed. It is a new node, so naming it proves nothing."""
        before, self._uses_inference = self._uses_inference, True
        try:
            value = choice.gap.resolve(column)
        finally:
            self._uses_inference = before
        return Node([value]) if choice.reason == PROVED else assumed([value])

    def columns(self, table: Name) -> dict[str, Column]:
        """Return the columns that the load has inferred for a table, each with its reason as its type."""
        if table not in self._inferred:
            known = () if self._disabled else self._catalog.shape(question(COLUMNS, table)).columns
            self._inferred[table] = {column.key: column for column in known}
        return self._inferred[table]

    def columns_in(self, gaps: Iterable[Gap]) -> list[Column]:
        """Return the columns that the load has inferred for the gaps' tables."""
        columns = {
            key: Column(key, column.name)
            for gap in gaps
            for table in filter(None, (*gap.namesakes, gap.table))
            for key, column in self.columns(table).items()
            if gap.may_hold(key)
        }
        return list(columns.values())

    def choose(self, gaps: Sequence[Gap], key: str) -> Choice | None:
        """Return the gap with the strongest reason to hold a column, or None if there is no reason or a tie."""
        choices = []
        for gap in gaps:
            if (gap.table, key) in self._proved:
                choices.append(Choice(gap, PROVED))
            elif gap.table and (column := self.columns(gap.table).get(key)):
                choices.append(Choice(gap, column.type))
            elif any(key in self.columns(table) for table in gap.namesakes):
                choices.append(Choice(gap, SAME_NAME))
        choices.sort(key=lambda choice: REASONS.index(choice.reason))
        return choices[0] if choices and all(other.reason != choices[0].reason for other in choices[1:]) else None

    def by_elimination(self, gaps: Sequence[Gap], key: str) -> Choice | None:
        """Return the one gap that is left, if the queries that are assumed to fill the others lack the column."""
        left = [gap for gap in gaps if not (gap.table and self.is_guessed_to_lack(gap.table, key))]
        return Choice(left[0], ONLY_CANDIDATE) if len(left) == 1 and left[0].label else None

    def is_guessed_to_lack(self, table: Name, key: str) -> bool:
        """Return whether queries are assumed to fill the table, and none of them selects the column."""
        listed = () if self._disabled else self._catalog.shape(guessed_columns(table)).columns
        return bool(listed) and all(column.key != key for column in listed)

    def definitions(self) -> list[Definition]:
        """Return the definition that passes the script's facts to the load, if it has any."""
        return [evidence_definition(self._namespace, self._facts)] if self._facts else []

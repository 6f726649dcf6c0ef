"""The facts that statements show about tables without DDL.

A file states only what it shows first-hand. What follows from the facts of all files is inferred afresh from them, so
no conclusion can outlive its source.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from provgraph.model.lineage import Definition
from provgraph.model.names import Column, Name, fact_name

# The kinds of fact name. Files define the first, and ask for the others.
STATED = "evidence"
COLUMNS = "inferred-columns"  # each column's type is the reason why the table is thought to have it
SHARDS = "shards"  # the columns are the last parts of the names that a wildcard table matches

# The reasons, strongest first. All but the first are assumptions.
PROVED = ""
SAME_NAME = "same name"
ONLY_CANDIDATE = "only candidate"
PREFIX = "prefix"
UNQUALIFIED = "unqualified"
RENAMED = "renamed"
MACRO = "macro"
BESIDE_MACRO = "beside macro"
FILLED = "filled"  # a value of this name is put into the table, which says nothing of the table's other sources
REASONS = (PROVED, SAME_NAME, ONLY_CANDIDATE, PREFIX, UNQUALIFIED, RENAMED, MACRO, BESIDE_MACRO, FILLED)


class Holds(NamedTuple):
    """The fact that a table has a column."""

    column: Column
    table: Name
    reason: str = PROVED


class Candidates(NamedTuple):
    """The fact that one of the tables has a column. Unless they are in nested queries, the others do not."""

    column: Column
    tables: tuple[Name, ...]
    nested: bool = False
    unqualified: Name | None = None  # the only one whose columns the query selects without a qualifier


class StarSource(NamedTuple):
    """One run of unknown columns in a `*`."""

    table: Name | None  # the table that has every one of them
    namesakes: tuple[Name, ...]  # tables that are assumed to have them too, such as the later sides of a UNION
    hidden: tuple[str, ...]  # the keys of columns that are left out


class Star(NamedTuple):
    """The fact that a table's columns, apart from the listed ones, come from a `*` over unknown columns."""

    table: Name
    sources: tuple[StarSource, ...]
    creates: bool  # otherwise it inserts, and names are only assumed to match


class Wildcard(NamedTuple):
    """The fact that a query reads all tables whose names start as this one does before its `*`."""

    table: Name


ColumnFact = Holds | Candidates | Star | Wildcard


def question(kind: str, table: Name) -> Name:
    """Return the name under which the catalog gives the `COLUMNS` or the `SHARDS` of a table."""
    return fact_name(table.namespace, kind, *table.dataset)


def subject_of(name: Name) -> Name | None:
    """Return the table that a `question` asks about, or None for any other name."""
    asks = name.fact_kind in (COLUMNS, SHARDS)
    return Name(name.namespace, name.fact_key) if asks else None


def evidence_definition(namespace: str, facts: Iterable[ColumnFact]) -> Definition:
    """Return the definition with which a file states facts. Their tables must be in the same namespace."""
    return Definition(fact_name(namespace, STATED), "add", (), False, tuple(facts))


def with_tables(fact: ColumnFact, rename: Callable[[Name], Name]) -> ColumnFact:
    """Return the fact with `rename` applied to each of its tables."""
    match fact:
        case Holds(column, table, reason):
            return Holds(column, rename(table), reason)
        case Candidates(column, tables, nested, unqualified):
            return Candidates(column, tuple(map(rename, tables)), nested, unqualified and rename(unqualified))
        case Star(table, sources, creates):
            renamed = (
                StarSource(source.table and rename(source.table), tuple(map(rename, source.namesakes)), source.hidden)
                for source in sources
            )
            return Star(rename(table), tuple(renamed), creates)
    return Wildcard(rename(fact.table))

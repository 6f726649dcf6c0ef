"""What statements show of tables that have no DDL, and how those facts travel between files.

A file states only what it shows first-hand. What follows from the facts of all files is inferred afresh from them, so
no conclusion can outlive its source.
"""

import json
from collections.abc import Callable
from typing import NamedTuple

from provgraph.model.names import FACT, Column, Name, fact_name

# The kinds of fact name. Files define the first, and ask for the others.
STATED = "evidence"
COLUMNS = "inferred-columns"  # each column's type is the reason why the table is taken to have it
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
    """The table has the column."""

    column: Column
    table: Name
    reason: str = PROVED


class Candidates(NamedTuple):
    """One of the tables has the column. Unless they stand in nested queries, the others do not."""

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
    """The columns of a table, apart from those that are listed, come from a `*` over unknown columns."""

    table: Name
    sources: tuple[StarSource, ...]
    creates: bool  # otherwise it inserts, and names are only assumed to match


class Wildcard(NamedTuple):
    """A query reads all tables whose names start as this one does before its `*`."""

    table: Name


Fact = Holds | Candidates | Star | Wildcard


def question(kind: str, table: Name) -> Name:
    """Return the name under which the catalog gives the `COLUMNS` or the `SHARDS` of a table."""
    return fact_name(table.namespace, kind, *table.dataset)


def subject_of(name: Name) -> Name | None:
    """Return the table that a `question` asks about, or None for any other name."""
    asks = name.dataset[:2] == FACT and name.dataset[2] in (COLUMNS, SHARDS)
    return Name(name.namespace, name.dataset[3:]) if asks else None


def packed(fact: Fact) -> Column:
    """Return the fact as a column of a definition. Its tables are in that definition's namespace."""
    name = ""
    parts: list[object]
    match fact:
        case Holds(column, table, reason):
            name, parts = column.name, ["holds", column.key, table.dataset, reason]
        case Candidates(column, tables, nested, plain):
            listed = [table.dataset for table in tables]
            name, parts = column.name, ["candidates", column.key, listed, nested, plain and plain.dataset]
        case Star(table, sources, creates):
            runs = [(s.table and s.table.dataset, [other.dataset for other in s.namesakes], s.hidden) for s in sources]
            parts = ["star", table.dataset, runs, creates]
        case Wildcard(table):
            parts = ["wildcard", table.dataset]
    return Column(json.dumps(parts, separators=(",", ":")), name)


def unpacked(stored: Column, named: Callable[[list[str]], Name]) -> Fact:
    """Return the fact that `packed` wrote. `named` makes a table's name of its parts."""
    kind, *parts = json.loads(stored.key)
    if kind == "holds":
        return Holds(Column(parts[0], stored.name), named(parts[1]), parts[2])
    if kind == "candidates":
        return Candidates(
            Column(parts[0], stored.name), tuple(map(named, parts[1])), parts[2], parts[3] and named(parts[3])
        )
    if kind == "star":
        sources = (
            StarSource(named(table) if table else None, tuple(map(named, others)), tuple(hidden))
            for table, others, hidden in parts[1]
        )
        return Star(named(parts[0]), tuple(sources), parts[2])
    return Wildcard(named(parts[0]))

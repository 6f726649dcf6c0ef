"""Lineage is checked against what SQLite does: change a source column, and see which results change."""

import os
import sqlite3
from collections import Counter
from contextlib import closing
from random import Random

import pytest

import provgraph
from tests.readers.sql.random_sql import TABLES, Writer
from tests.support import arrows

SEEDS = int(os.environ.get("SOUNDNESS_SEEDS", "80"))
DDL = [f"CREATE TABLE {table} ({', '.join(f'{name} INTEGER' for name in names)})" for table, names in TABLES.items()]
SOURCES = [(table, name) for table, names in TABLES.items() for name in names]

pytestmark = pytest.mark.skipif(sqlite3.sqlite_version_info < (3, 39), reason="this SQLite has no FULL JOIN")


def values(random):
    return [random.choice([0, 1, 1, 2, 2, 3, None]) for _ in range(6)]


def execute(statements, data, names):
    """The multiset of each column of `o`, and the source columns that SQLite itself resolved a name to."""
    read = set()

    def note(action, table, column, *_):
        if action == sqlite3.SQLITE_READ:
            read.add((table, column))
        return sqlite3.SQLITE_OK

    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(";".join(DDL))
        for table, own in TABLES.items():
            rows = zip(*(data[table, name] for name in own), strict=True)
            database.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", rows)
        database.set_authorizer(note)
        database.executescript(";".join(statements))
        return {name: Counter(database.execute(f"SELECT {name} FROM o")) for name in names}, read


def impact(space, source):
    return {node.column for node in space.impact(".".join(source), control="complete").nodes if node.dataset == "o"}


@pytest.mark.parametrize("seed", sorted({*range(SEEDS), 451}))  # that one has a branch of constants
def test_whatever_changes_is_in_the_impact_and_unused_columns_have_none(seed, space, load):
    random = Random(seed)
    statements, names = Writer(random).script()
    script = ";\n".join(statements)
    report = load({"ddl.sql": ";".join(DDL), "script.sql": script}, dialect="sqlite")
    assert [file.problems for file in report.files] == [[], []], script

    impacts = {source: impact(space, source) for source in SOURCES}
    for _ in range(3):
        data = {source: values(random) for source in SOURCES}
        before, read = execute(statements, data, names)
        for source in SOURCES:
            if not impacts[source] >= set(names):
                after, _ = execute(statements, data | {source: values(random)}, names)
                assert {name for name in names if before[name] != after[name]} <= impacts[source], (source, script)

    # SQLite does not tell of the columns that USING and NATURAL compare.
    compared = {"k"} if "USING" in script else set()
    compared |= {name for own in TABLES.values() for name in own} if "NATURAL" in script else set()
    for source in SOURCES:
        if source not in read and source[1] not in compared:
            assert impacts[source] == set(), (source, script)


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_without_ddl_no_certain_edge_is_wrong_and_none_is_lost_silently(seed, space, load):
    script = ";\n".join(Writer(Random(seed)).script()[0])
    load({"ddl.sql": ";".join(DDL), "script.sql": script}, dialect="sqlite")
    with provgraph.open(":memory:") as bare:
        report = load(script, into=bare, dialect="sqlite")
        edges = list(bare.edges())
    known = arrows(edge for edge in space.edges() if edge.source_column)
    found = arrows(edge for edge in edges if edge.source_column and not edge.assumed)
    assert found <= known, script
    assert found == known or not report.ok or any(edge.opaque for edge in edges), script

"""Large statements load whole, and those that would crash or hang the parser are refused."""

import pytest

from tests.support import arrows

DEEP = 5000


@pytest.mark.parametrize(
    ("dialect", "sql", "message"),
    [
        ("postgres", "SELECT " + "(" * DEEP + "x" + ")" * DEEP, "nested more than 100 deep"),
        ("postgres", "SELECT " + "(a.end + " * DEEP + "x" + ")" * DEEP, "nested more than 100 deep"),
        ("postgres", "SELECT " + "CASE WHEN f THEN " * DEEP + "x" + " END" * DEEP, "nested more than 100 deep"),
        ("postgres", "SELECT " + "NOT " * DEEP + "x", "nested more than 100 deep"),
        ("duckdb", "FROM " * DEEP + "a", "nested more than 100 deep"),
        ("spark", "SELECT CAST(x AS " + "array<" * DEEP + "int" + ">" * DEEP + ")", "types are nested more than 10"),
        ("postgres", "SELECT " + "date(" * 40 + "x" + ")" * 40, "types are nested more than 10"),
        ("mysql", "SELECT 1 FROM a" + " JOIN b" * 40 + " ON true" * 40, "more than 10 joins lack ON"),
        ("bigquery", "FROM a" + " |> SET x = 1" * DEEP, "more than 200 pipe operators"),
    ],
    ids=lambda value: value[:24],
)
def test_statement_past_a_limit_is_refused_and_the_others_are_traced(dialect, sql, message, space, load):
    (file,) = load(f"{sql};\nCREATE TABLE o AS SELECT x FROM a", dialect=dialect).files
    assert [(problem.line, message in problem.message) for problem in file.problems] == [(1, True)]
    assert arrows(space.edges()) == {"a.x -> o.x data"}


@pytest.mark.parametrize(
    "query",
    [
        "SELECT x" + " + x - x" * DEEP + " AS x FROM a",
        "SELECT x" + "::int" * DEEP + " AS x FROM a",
        "SELECT x FROM (" * 99 + "SELECT x FROM a" + ") s" * 99,
        "WITH c0 AS (SELECT x FROM a)"
        + "".join(f", c{n + 1} AS (SELECT l.x + r.x AS x FROM c{n} l JOIN c{n} r ON true)" for n in range(200))
        + " SELECT x FROM c200",
    ],
    ids=["sum", "casts", "subqueries", "CTEs that each read the last twice"],
)
def test_long_query_is_traced(query, space, load):
    assert load(f"CREATE TABLE o AS {query}").ok
    assert arrows(space.edges()) == {"a.x -> o.x data"}


@pytest.mark.parametrize("join", ["JOIN", "INNER JOIN", "LEFT OUTER JOIN"])
def test_many_joins_without_a_condition_are_traced(join, space, load):
    joins = " ".join(f"{join} t{n}" for n in range(40))
    where = " AND ".join(f"t{n}.id = a.id" for n in range(40))
    assert load(f"CREATE TABLE o AS SELECT a.x FROM a {joins} WHERE {where}", dialect="hive").ok
    controls = {f"{table}.id -> o row-control" for table in ("a", *(f"t{n}" for n in range(40)))}
    assert arrows(space.edges()) == {"a.x -> o.x data", *controls}


def test_every_branch_of_a_long_union_is_traced(space, load):
    assert load("CREATE TABLE o AS " + " UNION ALL ".join(f"SELECT x FROM t{n}" for n in range(1000))).ok
    assert arrows(space.edges()) == {f"t{n}.x -> o.x data" for n in range(1000)}


def test_every_column_of_a_wide_table_is_traced(space, load):
    columns = ", ".join(f"c{n} int" for n in range(3000))
    assert load(f"CREATE TABLE a ({columns}); CREATE TABLE o AS SELECT * FROM a").ok
    assert arrows(space.edges()) == {f"a.c{n} -> o.c{n} data" for n in range(3000)}


def test_stars_that_double_at_each_level_are_refused(space, load):
    query = "SELECT *, * FROM (" * 30 + "SELECT x FROM a" + ") q" * 30
    (file,) = load(f"CREATE VIEW v AS {query};\nCREATE TABLE o AS SELECT x FROM a").files
    assert ["more than 100,000 columns" in problem.message for problem in file.problems] == [True]
    assert "a.x -> o.x data" in arrows(space.edges())

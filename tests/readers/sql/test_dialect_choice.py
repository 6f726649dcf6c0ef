"""A file of unknown dialect is never misread silently."""

import pytest

from tests.support import arrow


@pytest.mark.parametrize(
    ("sql", "difference"),
    [
        ('SELECT x FROM a WHERE k = "open"', "does not use a.open as row-control"),
        ("SELECT total = x FROM a", "does not use a.total as data"),
        ("SELECT x, user FROM a", "does not use a.user as data"),
        ("SELECT x + 1 AS n, n * 2 AS m FROM a", "does not use a.n as data"),
        ("SELECT x # y\nAS p FROM a", "does not use a.y as data"),
        ("SELECT x FROM STREAM a", "does not use stream.x as data"),
        ("SELECT UNIQUE x FROM a", "does not use a.unique as data"),
        ("SELECT BINARY x FROM a", "does not use a.binary as data"),
        ("SELECT x [y] FROM a", "does not use a.y as data"),
        ("SELECT CONVERT(money, x) AS p FROM a", "does not use a.money as data"),
    ],
)
def test_statement_that_dialects_read_differently_is_reported(sql, difference, load):
    (file,) = load(f"CREATE VIEW plain AS SELECT z FROM b;\n{sql}", dialect=None).files
    (problem,) = file.problems
    assert (file.status, problem.line) == ("missing-metadata", 2)
    assert difference in problem.message
    assert "Give --dialect" in problem.message


def test_only_the_disputed_edges_are_assumed(space, load):
    load('CREATE VIEW v AS SELECT x FROM a WHERE k = "open"', dialect=None)
    assert {arrow(edge): edge.assumed for edge in space.edges() if edge.source_column} == {
        "a.x -> v.x data": False,
        "a.k -> v row-control": False,
        "a.open -> v row-control": True,
    }


@pytest.mark.parametrize(
    "sql",
    [
        'SELECT "x" FROM "a"',  # a string is not a table
        'SELECT x AS "Total" FROM a',
        'CREATE TABLE a (x INT, open INT); SELECT x FROM a WHERE open = 1 -- "open" # [1]',
        'SELECT str_to_date(x, y) FROM a WHERE k = "open"',
        "SELECT x, count(*), max(y) FROM a WHERE xs[1] = 'it''s' GROUP BY x",
        "CREATE TABLE a (total INT, x INT); SELECT CASE WHEN total = x THEN 1 END AS p FROM a",
    ],
)
def test_nothing_is_reported_where_the_dialects_that_fit_agree(sql, load):
    assert load(sql, dialect=None).files[0].problems == []


def test_given_dialect_is_not_questioned(load):
    assert load('SELECT x FROM a WHERE k = "open"', dialect="postgres").ok

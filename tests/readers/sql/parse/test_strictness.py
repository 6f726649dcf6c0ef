"""SQL that a database would refuse is reported, and odd but valid SQL is not."""

import pytest

DDL = "CREATE TABLE a (id INT, x INT, y INT); CREATE TABLE b (id INT, z INT);\n"


@pytest.mark.parametrize(
    ("dialect", "sql", "message"),
    [
        ("postgres", "INSERT INTO b (id, id) SELECT x, y FROM a", "names a column twice"),
        ("postgres", "INSERT INTO b (id, z) VALUES (1, 2), (3)", "differ in length"),
        ("postgres", "SELECT x FROM a ORDER BY 5", "there is no column 5"),
        ("snowflake", "SELECT x FROM a GROUP BY 3", "there is no column 3"),
        ("mysql", "SELECT a.x FROM a, b a", 'two tables of one FROM are named "a"'),
        ("postgres", "CREATE TABLE o AS SELECT * FROM a JOIN b ON a.id = b.id", 'two columns named "id"'),
        ("postgres", "SELECT sum(x) OVER (PARTITION BY) FROM a", "something is missing"),
        ("postgres", "WITH c AS (SELECT x FROM a), c AS (SELECT y FROM a) SELECT * FROM c", "two CTEs"),
        ("snowflake", "SELECT x FROM a, WHERE y = 1", "something is missing"),
        ("tsql", "SELECT (SELECT id, z FROM b) m FROM a", "selects several columns"),
        ("postgres", "MERGE INTO b USING a ON b.id = a.id WHEN MATCHED THEN UPDATE", "UPDATE has no SET"),
        ("teradata", "SEL m AS n, n AS m FROM a", "is not a column"),
    ],
)
def test_broken_statement_is_reported(dialect, sql, message, load):
    (file,) = load(DDL + sql, dialect=dialect).files
    assert file.problems
    assert all(problem.line == 2 and message in problem.message for problem in file.problems), file.problems


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", "SELECT x FROM a" + "".join(f" JOIN b b{n} USING (id)" for n in range(20))),
        ("postgres", "SELECT x FROM a" + "".join(f" NATURAL LEFT OUTER JOIN b b{n}" for n in range(20))),
        ("snowflake", "SELECT x FROM a" + "".join(f" JOIN LATERAL FLATTEN(a.y) f{n}" for n in range(20))),
        ("bigquery", "SELECT x FROM a" + "".join(f" LEFT JOIN a.y f{n}" for n in range(20))),
        ("postgres", "SELECT " + "CAST(" * 25 + "x" + " AS date)" * 25 + " FROM a"),
        ("mysql", "SELECT " + "DATE(x) + " * 40 + "1 FROM a"),
        ("snowflake", "SELECT x:from::int m, x:order.where n, x:when, x:in, x:on, x:select, x:as FROM a"),
        ("postgres", "SELECT x FROM a ORDER BY y USING >"),
        ("tsql", "SELECT TRY_PARSE(y AS date USING 'en-US') d, IDENTITY(int, 1, 1) AS i INTO o FROM a"),
        ("mysql", "SELECT DATE_FORMAT(x, GET_FORMAT(DATE, 'EUR')) FROM a"),
        ("oracle", "SELECT CURSOR(SELECT id, z FROM b) m FROM a"),
    ],
    ids=lambda value: value[:40],
)
def test_valid_statement_is_not_reported(dialect, sql, load):
    (file,) = load(DDL + sql, dialect=dialect).files
    assert not file.problems

import doctest

import pytest

from provgraph.readers.sql import tables
from provgraph.readers.sql.dialects import dialect_names, rules_for
from provgraph.readers.sql.parse.detect_dialect import detect_dialect
from tests.support import arrows

KEEP_CASE = {"clickhouse", "druid", "fabric"}


@pytest.mark.parametrize("dialect", dialect_names())
def test_every_dialect_traces_a_plain_script_with_its_own_quotes(dialect, space, load):
    parser = rules_for(dialect).parser
    quoted = f"{parser.IDENTIFIER_START}unit price{parser.IDENTIFIER_END}"
    script = f"CREATE TABLE a ({quoted} INT, k INT); CREATE VIEW o AS SELECT {quoted} AS p FROM a WHERE k > 0"
    assert load(script, dialect=dialect).ok
    assert set(map(str.lower, arrows(space.edges()))) == {"a.unit price -> o.p data", "a.k -> o row-control"}


@pytest.mark.parametrize("dialect", dialect_names())
def test_case_of_an_unquoted_column_matters_only_where_the_database_keeps_it(dialect, load):
    report = load("CREATE TABLE a (x INT); CREATE VIEW o AS SELECT X FROM a", dialect=dialect)
    assert report.files[0].status == ("missing-metadata" if dialect in KEEP_CASE else "success")


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("ansi", "SELECT x FROM a -- NOLOCK\nWHERE y = 'varchar2 `q`'"),
        ("postgres", "SELECT x::int, xs[i] AS e FROM a"),
        ("tsql", "SELECT ISNULL(x, 0) FROM a"),
        ("tsql", "SELECT DATEDIFF(day, s, e) FROM a"),
        ("oracle", "SELECT x FROM a, b WHERE a.k = b.k(+)"),
        ("mysql", "SELECT `x` FROM a"),
        ("hive", "SELECT `x` FROM a LATERAL VIEW explode(xs) e AS y"),
        ("spark", "CREATE TABLE o USING delta PARTITIONED BY (x) AS SELECT x FROM a"),
        ("snowflake", "SELECT v:name::string, DATEDIFF(day, s, e) FROM a"),
        ("bigquery", "SELECT `x` FROM `p.d.a`"),
        ("redshift", "CREATE TABLE o DISTKEY (x) AS SELECT x::int, getdate() FROM a"),
        ("duckdb", "SELECT x::int FROM read_csv('a.csv')"),
        ("teradata", "CREATE MULTISET TABLE a (x INT) PRIMARY INDEX (x)"),
        ("sqlite", "CREATE TABLE a (x INTEGER PRIMARY KEY AUTOINCREMENT)"),
        ("clickhouse", "CREATE TABLE a (`x` UInt32) ENGINE = MergeTree"),
    ],
)
def test_dialect_is_told_by_its_signs(dialect, sql):
    assert detect_dialect(sql) == dialect


def test_example_of_a_struct_type_runs():
    assert doctest.testmod(tables) == (0, 1)

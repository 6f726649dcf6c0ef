import ast
import doctest
import re
from dataclasses import fields
from pathlib import Path

import pytest

from provgraph.readers.sql import table_state
from provgraph.readers.sql.dialects import Rules, dialect_names, rules_for
from provgraph.readers.sql.parse.detect_dialect import detect_dialect
from tests.support import arrows

KEEP_CASE = {"clickhouse", "druid", "fabric"}
SQL_READER = Path(table_state.__file__).parent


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
def test_dialect_is_detected_from_its_syntax(dialect, sql):
    assert detect_dialect(sql) == dialect


def test_example_of_a_struct_type_runs():
    assert doctest.testmod(table_state) == (0, 1)


def comparisons_of_dialects(code):
    """Return the lines that compare a dialect's name or family with something."""
    comparisons = (node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Compare))
    return [
        node.lineno
        for node in comparisons
        if any(re.search(r"\b(?:family|rules\.name)\)?$", ast.unparse(side)) for side in (node.left, *node.comparators))
    ]


def test_comparison_of_a_dialect_is_recognised():
    code = 'a = run.rules.family == "tsql"\nb = family in NAMES\nc = "hive" != rules.name\nd = CODE.get(key) == name'
    assert comparisons_of_dialects(code) == [1, 2, 3]


def test_sql_reader_asks_for_traits_and_never_compares_dialects():
    files = {path.relative_to(SQL_READER).as_posix(): path.read_text() for path in SQL_READER.rglob("*.py")}
    places = [
        f"{name}:{line}"
        for name, code in files.items()
        if "family" in code or "rules.name" in code
        for line in comparisons_of_dialects(code)
    ]
    assert not places, "Add a trait to Rules in dialects.py, and test that."


def test_every_trait_is_used_and_names_real_dialects():
    code = "".join(path.read_text() for path in SQL_READER.parent.rglob("*.py"))
    attributes = set(re.findall(r"\.(\w+)", code))
    traits = {trait.name: set(trait.metadata["by_dialect"]) for trait in fields(Rules) if trait.metadata}
    assert traits.keys() - attributes == set()
    assert set().union(*traits.values()) - set(dialect_names()) == set()

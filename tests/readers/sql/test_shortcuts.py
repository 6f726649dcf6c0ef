"""What makes reading quick must not change what is read."""

import random
import re

import pytest

import provgraph
from provgraph.readers.sql import lexer, table_state
from provgraph.readers.sql.dialects import dialect_names, rules_for
from provgraph.readers.sql.routines.syntax import boundaries

PARTS = [
    *(
        "select",
        "End",
        "CASE",
        "in\u017fert",
        "go",
        "GO 2",
        "print",
        "retry:",
        "e",
        "N",
        "q",
        "nq",
        "a_1",
        "é",
        "12",
        "x",
    ),
    *("--", "-- COMMAND ----------", "//", "/*", "*/", "$a$", "$$", "\\g", "[a]", "'''", "\n", "\n", " ", " ", " "),
    *"'\"`;/-#$@.:,()[]=<>*+|\t\r",
]


def texts(count):
    generator = random.Random(7)
    return ["".join(generator.choices(PARTS, k=12)) for _ in range(count)]


@pytest.mark.parametrize("dialect", dialect_names())
def test_plain_run_passes_nothing_that_may_end_a_statement(dialect):
    syntax = rules_for(dialect).syntax
    scanner, plain_run = boundaries._scanner(syntax, ";"), boundaries._plain_run(syntax, ";")
    for text in texts(150):
        for start in range(len(text)):
            match = scanner.search(text, start)
            assert match is None or plain_run.match(text, start).end() <= match.start(), text


@pytest.mark.parametrize("dialect", ["postgres", "oracle", "tsql", "mysql", "bigquery", "snowflake", "databricks"])
def test_comments_are_blanked_alike_without_the_search_for_signs(dialect, monkeypatch):
    def pieces():
        return [lexer.SqlText(text, rules_for(dialect)).piece(0, len(text)) for text in texts(500)]

    quick = pieces()
    monkeypatch.setattr(lexer, "_MARK_SIGN", re.compile(""))
    assert quick == pieces()


def test_scripts_that_share_a_table_leave_no_trace_in_each_other(tmp_path):
    scripts = [
        "CREATE TABLE o1 AS SELECT * FROM t",
        "CREATE TABLE o2 AS SELECT s.x, e FROM t LATERAL VIEW explode(items) AS e WHERE a > 1",
        "ALTER TABLE t ADD COLUMNS (z INT); CREATE TABLE o3 AS SELECT z, a FROM t",
        "CREATE TABLE o4 AS SELECT missing FROM t",
        "UPDATE t SET a = s.y WHERE a = 1",
        "CREATE TABLE o5 AS WITH RECURSIVE r AS (SELECT * FROM t UNION ALL SELECT * FROM r) SELECT s, a FROM r",
    ]
    (tmp_path / "t.sql").write_text("CREATE TABLE t (a INT, s STRUCT<x: INT, y: INT>, items ARRAY<INT>)")

    def edges(script):
        (tmp_path / "use.sql").write_text(script)
        with provgraph.open(":memory:") as space:
            space.load(tmp_path, dialect="spark", workers=1)
            return list(space.edges())

    alone = []
    for script in scripts:
        table_state._first_use.cache_clear()
        alone.append(edges(script))
    assert sum(map(len, alone)) > 15
    assert [edges(script) for script in scripts * 2] == alone * 2
    assert table_state._first_use.cache_info().hits >= len(scripts)

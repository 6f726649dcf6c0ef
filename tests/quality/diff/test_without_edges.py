"""Needs that leave no edge: statements that move no data, unplaced names, and the parts of dbt that build nothing."""

import pytest

import provgraph
from tests.support import write

V1, V2 = "db/V1__a.sql", "db/V2__b.sql"
SCHEMA = {V1: "CREATE TABLE t (id int, a text, b int);\nCREATE SEQUENCE s;"}
DROP_A = {V2: "ALTER TABLE t DROP COLUMN a"}


def needs(diff):
    return [(need.file, need.line) for one in diff.changes for need in one.needs]


@pytest.mark.parametrize(
    ("statement", "names_a"),
    [
        ("REFRESH MATERIALIZED VIEW CONCURRENTLY t", False),
        ("TRUNCATE TABLE u, public.t", False),
        ("CREATE TEMP TABLE x (LIKE t)", False),
        ("GRANT SELECT ON t TO bob", False),
        ("GRANT SELECT (a) ON TABLE t TO bob", True),
        ("ANALYZE t (a)", True),
        ('LOCK TABLE "t" IN SHARE MODE', False),
        ("CREATE TABLE c (n text REFERENCES t (a))", True),
        ("CREATE TABLE c (a int REFERENCES t (id))", False),
        ("CREATE UNIQUE INDEX i ON t USING btree (lower(a))", True),
        ("COMMENT ON TABLE t IS 'a'", False),
        ("COMMENT ON COLUMN t.a IS 'b'", True),
    ],
)
def test_a_statement_that_moves_no_data(statement, names_a, compared):
    files = SCHEMA | {"job.sql": f"SELECT 1;\n{statement};"}
    diff = compared(files, {V2: "DROP TABLE t"})
    assert (diff.status, needs(diff)) == (1, [("pr/job.sql", 2)])
    assert compared(files, DROP_A).status == names_a


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ({"job.sql": "-- TRUNCATE t;\nSELECT 'x; TRUNCATE t'; TRUNCATE other.t"}, 0),
        ({"job.sql": "CREATE TEMP TABLE t (n int); TRUNCATE t"}, 0),
        ({"db/V1.1__c.sql": "CREATE INDEX i ON t (a); GRANT SELECT ON t TO bob"}, 0),
        ({"db/V1.1__c.sql": "CREATE PROCEDURE p() LANGUAGE plpgsql AS $$ BEGIN LOCK t; END $$"}, 3),
    ],
)
def test_what_only_looks_like_a_need(files, status, compared):
    assert compared(SCHEMA | files, {V2: "TRUNCATE t;\nDROP TABLE t"}).status == status


@pytest.mark.parametrize(
    ("edits", "status"),
    [
        ({V2: "DROP SEQUENCE s"}, 1),
        ({V2: "ALTER SEQUENCE s RENAME TO z"}, 1),
        ({V1: "CREATE TABLE t (id int, a text, b int)"}, 1),
        ({V2: "DROP SEQUENCE s; CREATE SEQUENCE s"}, 0),
        ({V2: "ALTER SEQUENCE s RESTART"}, 0),
        ({V2: "DROP SEQUENCE s", "job.sql": "SELECT 1 -- nextval('s')"}, 0),
    ],
)
def test_a_sequence(edits, status, compared):
    assert compared(SCHEMA | {"job.sql": "INSERT INTO t (id) SELECT nextval('s')"}, edits).status == status


@pytest.mark.parametrize(("parameters", "status"), [("n int, m int", 1), ("", 1), ("n int, m int DEFAULT 1", 0)])
def test_a_function_with_other_parameters(parameters, status, compared):
    create = "CREATE FUNCTION f({}) RETURNS int LANGUAGE sql AS $$ SELECT 1 $$;"
    files = {V1: SCHEMA[V1] + create.format("n int"), "job.sql": "SELECT f(coalesce(id, b)) FROM t"}
    assert compared(files, {V2: "DROP FUNCTION f(int);" + create.format(parameters)}).status == status


@pytest.mark.parametrize("schema", [{}, SCHEMA])
def test_a_name_that_may_be_the_dropped_column(schema, compared):
    files = schema | {"job.sql": "SELECT a FROM t JOIN u ON u.id = t.id"}
    diff = compared(files, DROP_A)
    assert diff.status in ((1, 3) if schema else (3,))
    assert [one for one in diff.changes if (one.change, one.column) == ("added", None)] == []
    assert compared(files, {V2: "ALTER TABLE t DROP COLUMN b"}).status == 0


def test_an_unplaced_name_behind_a_connection(compared):
    report = """<Report xmlns="http://schemas.microsoft.com/sqlserver/reporting/2016/01/reportdefinition">
    <DataSources><DataSource Name="d"><ConnectionProperties><DataProvider>SQL</DataProvider>
    <ConnectString>Server=srv;Database=db</ConnectString></ConnectionProperties></DataSource></DataSources>
    <DataSets><DataSet Name="q"><Query><DataSourceName>d</DataSourceName>
    <CommandText>SELECT a FROM t JOIN u ON u.id = t.id</CommandText></Query>
    <Fields><Field Name="a"><DataField>a</DataField></Field></Fields></DataSet></DataSets></Report>"""
    diff = compared(SCHEMA | {"r.rdl": report}, DROP_A, "tsql")
    assert (diff.status, [one.file for one in diff.unchecked]) == (3, ["pr/r.rdl"])


def test_a_migration_is_compared_with_its_whole_series(commit, tmp_path):
    commit(SCHEMA)
    write(tmp_path, DROP_A)
    changes = provgraph.diff(V2, "main", dialect="postgres").changes
    assert [(one.change, one.dataset, one.column) for one in changes] == [("removed", "t", "a")]


def test_a_column_under_a_power_bi_measure(compared):
    table = (
        "table S\n\n\tmeasure Tot = SUM(S[Qty])\n\n\tcolumn {}\n\t\tsourceColumn: b\n\n\tpartition S = m\n\t\tsource = "
    )
    table += 'Sql.Database("srv", "db"){{[Schema="dbo",Item="t"]}}[Data]\n'
    files = {"M/definition/model.tmdl": "model Model\n", (path := "M/definition/tables/S.tmdl"): table.format("Qty")}
    diff = compared(files, {path: table.format("Q")})
    assert (diff.status, needs(diff)) == (1, [(f"pr/{path}", 3)])


A, YAML = "models/a.sql", "models/a.yml"
DBT = {"dbt_project.yml": "name: p", A: "select 1 as id, 2 as x, 3 as spare"}
CONTRACT = "models: [{name: a, config: {contract: {enforced: true}}, columns: [{name: id}, {name: x}, {name: spare}]}]"
OWN_TEST = "{% test pos(model) %}select * from {{ model }} where x < 0{% endtest %}"
READER = {"models/b.sql": "select id from {{ ref('a') }}"}
UNIT = "unit_tests: [{{name: u, model: {}, given: [{{input: \"ref('a')\", {}}}], expect: {{rows: [{}]}}}}]"


@pytest.mark.parametrize(
    "parts",
    [
        {YAML: "models: [{name: a, tests: [pos]}]", "tests/generic/pos.sql": OWN_TEST},
        {YAML: "models: [{name: a, tests: [pos]}]", "macros/pos.sql": OWN_TEST},
        READER | {YAML: UNIT.format("b", "rows: [{id: 1, x: 2}]", "")},
        READER | {YAML: UNIT.format("b", "format: csv, fixture: f", ""), "tests/fixtures/f.csv": "id,x\n1,2"},
        {YAML: UNIT.format("a", "rows: []", "{x: 1}")},
        {"analyses/q.sql": "select x from {{ ref('a') }}"},
        {"macros/m.sql": "{% macro m() %}{% do run_query('select x from ' ~ ref('a')) %}{% endmacro %}"},
        {"models/b.sql": "{% set all = dbt_utils.get_column_values(ref('a'), 'x') %}select id from {{ ref('a') }}"},
        {YAML: "models: [{name: a, config: {cluster_by: [x]}}]"},
    ],
)
def test_a_part_of_dbt_that_is_not_read(parts, compared):
    assert compared(DBT | parts, {A: "select 1 as id, 3 as spare"}, "duckdb").status == 3
    assert compared(DBT | parts, {A: "select 1 as id, 2 as x"}, "duckdb").status == 0


@pytest.mark.parametrize(
    ("items", "status"),
    [("1 as id, 2 as x", 1), ("1 as id, 2 as x, 3 as spare, 4 as y", 1), ("3 as spare, 2 as X, 1 as id", 0)],
)
def test_an_enforced_contract(items, status, compared):
    assert compared(DBT | {YAML: CONTRACT}, {A: f"select {items}"}, "duckdb").status == status
    assert compared(DBT | {YAML: CONTRACT.replace("true", "false")}, {A: f"select {items}"}, "duckdb").status == 0


LAYER = """semantic_models:
- {name: m, model: "ref('a')", defaults: {agg_time_dimension: day}, dimensions: [{name: day, type: time, expr: x}]}"""
SPINE = "models/metricflow_time_spine.sql"
OTHER_SPINE = {"models/days.sql": "select 1 as d", "models/days.yml": "models: [{name: days, time_spine: {}}]"}


@pytest.mark.parametrize(
    ("edits", "status"),
    [
        ({YAML: LAYER.replace("name: day", "name: date")}, 1),
        ({YAML: LAYER.replace("day", "date")}, 0),
        ({SPINE: None}, 1),
        ({SPINE: None, YAML: None}, 0),
        ({SPINE: None} | OTHER_SPINE, 0),
    ],
)
def test_the_times_of_a_semantic_model(edits, status, compared):
    assert compared(DBT | {YAML: LAYER, SPINE: "select 1 as date_day"}, edits, "duckdb").status == status

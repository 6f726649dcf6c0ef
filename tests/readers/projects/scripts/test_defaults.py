"""What a script takes from its context: variables' defaults, partial names' tables, and a dialect."""

import pytest

import provgraph
from tests.readers.projects.scripts.test_queries import data
from tests.support import write

COPY = "insert into ${db}.t (a) select a from s"
USAGE = """-- Usage:
--   spark3-sql -f copy.hql \\
--     -d source_table=raw.rides -d "target_table=anna.fares" \\
--     -d year=2024
insert overwrite table ${target_table} select cents from ${source_table} where year = ${year}
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("databricks.yml", "variables:\n  db: {default: sales, description: x}"),
        (
            "databricks.yml",
            "variables: {db: {default: x}}\ntargets:\n  prod: {variables: {db: y}}\n"
            "  dev: {default: true, variables: {db: sales}}",
        ),
        ("snowflake.yml", "env: {db: sales}"),
        ("schemachange-config.yml", "vars: {db: sales}"),
        ("flyway.toml", '[flyway.placeholders]\ndb = "sales"'),
        ("conf/flyway.conf", "flyway.url=x\r\nflyway.placeholders.db=sales\r\n"),
        ("liquibase.properties", "parameter.db: sales"),
        (
            "dw.sqlproj",
            '<Project xmlns="urn:x"><SqlCmdVariable Include="DB">'
            "<DefaultValue>sales</DefaultValue></SqlCmdVariable></Project>",
        ),
        ("config/config.json", '{"D": {"b": "sales"}}'),
    ],
)
def test_a_settings_file_fills_a_name(space, tmp_path, name, content):
    report = space.load(write(tmp_path / "p", {"sql/a/copy.sql": COPY, name: content}))
    assert data(space) == {"s.a sales.t.a"}
    assert next(file for file in report.files if file.path.endswith("copy.sql")).notes == [
        f"Taken from ../../{name}: db=sales."
    ]


def test_the_users_value_wins_and_a_changed_default_is_noticed(space, tmp_path):
    folder = write(tmp_path / "p", {"copy.sql": COPY, "vars.yml": "db: sales"})
    space.load(folder)
    write(folder, {"vars.yml": "db: other"})
    space.load(folder)
    assert data(space) == {"s.a other.t.a"}
    space.load(folder, variables={"DB": "mine"})
    assert data(space) == {"s.a mine.t.a"}


def test_no_secret_of_a_settings_file_is_stored(disk, tmp_path):
    settings = "db: sales\npassword: hunter2x\nhost: unused9x\napi_token: token7x\nphrase: quoted5x"
    script = COPY + " where b = '${phrase}'; select a from ${api_token}.u"
    disk.load(write(tmp_path / "p", {"copy.sql": script, "config.yml": settings}))
    assert "s.a sales.t.a" in data(disk)
    (revision,) = disk.revisions("copy.sql")
    stored = [disk.original("copy.sql", companion=name) for name in revision.companions]
    assert stored == [b'{"config.yml": {"db": "sales"}}']


def test_a_widgets_default_fills_the_same_variable_in_every_notebook(load, space):
    first = "CREATE WIDGET TEXT db DEFAULT 'sales';\ncreate table ${db}.t as select a from s"
    load({"b.sql": "create view v as select * from identifier(:db || '.t')"}, dialect="databricks")
    load({"a.sql": first}, dialect="databricks")
    assert data(space) == {"s.a sales.t.a", "sales.t.a v.a"}


def test_sample_command_gives_assumed_names_that_match_their_ddl(load, space):
    ddl = "-- hive -f create.hql --database mart\ncreate table fares (fare int)"
    report = load({"copy.hql": USAGE, "create.hql": ddl}, dialect="spark")
    assert data(space) == {"raw.rides.cents mart.fares.fare?"}
    assert "year = ${year}" in {edge.expression for edge in space.edges()}
    assert [file.status for file in report.files] == ["missing-metadata", "success"]
    load({"copy.hql": USAGE}, dialect="spark", variables={"source_table": "a.b", "target_table": "mart.fares"})
    assert data(space) == {"a.b.cents mart.fares.fare"}


@pytest.mark.parametrize(
    ("dialect", "script", "table"),
    [
        ("databricks", "insert into identifier(:c || '.' || :d || '_x.t') (a) select a from s", "${c}.${d}_x.t"),
        ("databricks", "insert into identifier(concat('${c}',\n'.t')) (a) select a from s", "${c}.t"),
        (
            "databricks",
            "declare variable d string default 'm';\ninsert into identifier(d || '.t') (a) select a from s",
            "m.t",
        ),
        ("snowflake", "set n = 'M.T';\ninsert into identifier($n) (a) select a from s", "M.T"),
        ("postgres", "insert into {db}.t (a) select a from s where b = '{x}'", "{db}.t"),
        ("bigquery", "insert into `{project}.d.t` (a) select a from s", "{project}.d.t"),
        ("bigquery", "insert into `{{.Project}}.d.t` (a) select a from s", "{{.Project}}.d.t"),
        ("bigquery", "insert into `@project`.@cdm.t (a) select a from s where b = @row.b", "@project.@cdm.t"),
        ("tsql", "insert into @cdm.t (a) select a from s where b = 'x @y.z'", "@cdm.t"),
        ("postgres", "insert into <% ctx.env.db %>.t (a) select a from s", "<% ctx.env.db %>.t"),
    ],
)
def test_a_name_that_is_put_together_has_column_lineage(load, space, dialect, script, table):
    load(script, dialect=dialect)
    assert {edge.lower() for edge in data(space)} == {f"s.a {table}.a".lower()}


@pytest.mark.parametrize("columns", ["${columns}\n ${constraints}", "b int, ${more}"])
def test_variable_may_be_a_tables_column_list(load, space, columns):
    load(f"create table t ({columns});\ninsert into t (a) select a from s", dialect="databricks")
    assert data(space) == {"s.a t.a"}


@pytest.mark.parametrize(("defined", "read"), [("sales.t", "${db}.t"), ("${db}.t", "sales.t")])
def test_name_with_a_variable_resolves_to_the_only_table_that_fits(load, space, defined, read):
    load({"v.sql": f"create view v as select * from {read}"})
    load({"ddl.sql": f"create table {defined} (a int)"})
    assert data(space) == {f"{defined}.a v.a?"}


@pytest.mark.parametrize(
    "others",
    [
        {"more.sql": "create table archive.t (a int)"},
        {"more.sql": "create view w as select a from ${raw}.t"},
        {"v.sql": "insert into sales.t select a from ${db}.t; create view v as select a from ${db}.t"},
        {"ddl.sql": "create table sales.t (b int)"},
    ],
)
def test_ambiguous_partial_name_is_not_resolved(load, space, others):
    load({"ddl.sql": "create table sales.t (a int)", "v.sql": "create view v as select a from ${db}.t"} | others)
    assert "${db}.t.a v.a" in data(space)


def test_file_without_dialect_keywords_takes_its_neighbours_dialect(tmp_path):
    files = {
        "dw/views/plain.sql": "create view v as select Id from T",
        "dw/views/casts.sql": "create view w as select id::int as id from t",
        "dw/tables/t.sql": "create transient table t (id variant)",
        "other/far/plain.sql": "create view x as select id from u",
    }
    write(tmp_path, files)
    for loads in ([list(files)], [[name] for name in files]):
        with provgraph.open(":memory:") as space:
            for paths in loads:
                space.load(paths)
            dialects = {file.path: file.dialect for file in space.report().files}
            assert dialects == dict.fromkeys(files, "snowflake") | {"other/far/plain.sql": "ansi"}


def test_a_file_that_does_not_parse_is_tried_as_the_database_that_its_folder_names(load, space):
    query = "create view v as select $1::int as a from @stage/rides (file_format => 'csv') t"
    report = load({"Snowflake_CSV/v.sql": query, "other/v.sql": query}, dialect="databricks")
    assert [(file.status, file.dialect) for file in report.files] == [
        ("missing-metadata", "snowflake"),
        ("syntax-error", "databricks"),
    ]
    assert "does not parse as databricks" in report.files[0].problems[0].message


def test_a_variable_may_follow_a_schema_that_ends_in_a_digit(load, space):
    load("insert into dw_10.${table} (a) select a from s")
    assert data(space) == {"s.a dw_10.${table}.a"}

import re

import pytest

from provgraph.readers.sql.preprocess.variables import substituted
from tests.support import arrows, names, shared


@pytest.mark.parametrize(
    ("dialect", "name"),
    [
        ("hive", "${db}.orders"),
        ("hive", "${hiveconf:db}.orders"),
        ("hive", "${hivevar:db}.orders"),
        ("hive", "`${db}`.orders"),
        ("hive", "${${which}}.orders"),
        ("tsql", "$(db).orders"),
        ("tsql", "[$(DB)].orders"),
        ("oracle", "&db..orders"),
        ("oracle", "&&DB..orders"),
        ("snowflake", "&db.orders"),
        ("snowflake", "&{db}.orders"),
        ("postgres", ":db.orders"),
        ("postgres", ':"db".orders'),
        ("postgres", "{{ db }}.orders"),
        ("postgres", "{{params.db}}.orders"),
        ("postgres", "{{ var('db', 'other') }}.orders"),
        ("postgres", "{{ var('absent', 'sales') }}.orders"),
        ("postgres", "{{ absent | default('sales') }}.orders"),
        ("postgres", "{{ source('sales', 'orders') }}"),
        ("postgres", "${absent:-sales}.orders"),
    ],
)
def test_a_given_value_names_a_table(load, space, dialect, name):
    variables = {"db": "sales", "which": "db"}
    report = load(f"INSERT INTO t (id) SELECT id FROM {name};", dialect=dialect, variables=variables)
    assert report.ok
    assert {edge.lower() for edge in arrows(space.edges())} == {"sales.orders.id -> t.id data"}


@pytest.mark.parametrize(
    ("dialect", "setting", "name"),
    [
        ("hive", "SET hivevar:t={};", "${t}"),
        ("hive", "set hiveconf:t = {};", "${hiveconf:t}"),
        ("spark", "SET t={};", "${t}"),
        ("hive", "SET hivevar:u={};\nSET hivevar:t=${{u}};", "${hivevar:t}"),
        ("oracle", "DEFINE t = {}", "&t"),
        ("oracle", "def T='{}'", "&&t"),
        ("tsql", ':setvar t "{}"', "$(t)"),
        ("postgres", "\\set t {}", ":t"),
        ("postgres", "\\set u '{}'\n\\set t :u", ':"t"'),
        ("postgres", "{{% set t = '{}' %}}", "{{ t }}"),
        (None, "DEFINE t = {}", "&t"),
        (None, ":setvar t {}", "$(t)"),
    ],
)
def test_a_script_sets_its_own_variables_in_order(load, space, dialect, setting, name):
    parts = (f"{setting.format(n)}\nINSERT INTO to_{n} (id) SELECT id FROM {name};\n" for n in ("a", "b"))
    assert load("".join(parts), dialect=dialect).ok
    assert {edge.lower() for edge in arrows(space.edges())} == {"a.id -> to_a.id data", "b.id -> to_b.id data"}


def test_the_scripts_own_value_wins_and_that_is_noted(load, space):
    (file,) = load("\\set t a\nCREATE VIEW v AS SELECT id FROM :t;", variables={"t": "b"}).files
    assert arrows(space.edges()) == {"a.id -> v.id data"}
    assert "sets t itself" in file.notes[0]


def test_a_psql_default_yields_to_the_given_value(load, space):
    load("\\if :{?t}\n\\else\n\\set t a\n\\endif\nCREATE VIEW v AS SELECT id FROM :t;", variables={"t": "b"})
    assert arrows(space.edges()) == {"b.id -> v.id data"}


@pytest.mark.parametrize(
    ("family", "text"),
    [
        ("postgres", "SELECT a::x, b ::x, c[1:x], d[:x], ':x', e && f, g &x, '{{1,2},{3,4}}' -- :x ${x}"),
        ("postgres", "DO $$ BEGIN y :=x; z := 'it''s'; END $$; /* &x */"),
        ("oracle", "BEGIN :new.x := :old.x; y:=x; END;"),
        ("oracle", "SELECT 'AT&x', 'a=1&x=2', 'salt & pepper', 'R &unknown', q'[it's :x]' FROM dual WHERE a = :bound"),
        ("oracle", "BEGIN SELECT a INTO :x FROM t WHERE b = :x; :x := 1; END;"),
        ("postgres", "SELECT date &x, zone&x, ' &x' FROM t"),
        ("oracle", "SET DEFINE OFF\nSELECT ' &x' FROM dual"),
        ("oracle", "PROMPT Don't\nSELECT ':x' FROM dual"),
        ("tsql", "SELECT flags &x, flags&x, geography::x() FROM t"),
        ("mysql", "SELECT 'it\\'s :x', a &&x; done:x"),
        ("snowflake", 'SELECT v:x, v:a.b:x, v[0]:x, f(v):x, "v":x FROM t'),
        ("hive", "CREATE TABLE t (s STRUCT<a:x>)"),
        ("postgres", "COPY t FROM stdin;\n1\t:x it's\n\\.\nSELECT ':x'"),
    ],
)
def test_what_only_looks_like_a_variable_stays(family, text):
    assert substituted(text, family, {"x": "BROKEN", "new": "BROKEN", "old": "BROKEN"}, [], True).text == text


def test_a_definition_counts_after_a_command_that_has_no_semicolon():
    text = "SET VERIFY ON\nDEFINE a = 1\nDEFINE b = 2\nSPOOL out\nACCEPT b\nSELECT &a, &b"
    assert substituted(text, "oracle", {}, [], True).text.endswith("SELECT 1, &b")


def test_psql_quotes_a_value():
    assert substituted("""SELECT :'x', :"x" """, "postgres", {"x": "o'k"}, [], True).text == """SELECT 'o''k', "o'k" """


@pytest.mark.parametrize(
    ("dialect", "ending"),
    [
        ("hive", "WHERE day = ${day}"),
        ("hive", "WHERE day = '${day}'"),
        ("hive", "WHERE day = 20${yy}${mm}"),
        ("hive", "WHERE day BETWEEN ${first} AND ${last}"),
        ("hive", "WHERE day IN (${days})"),
        ("hive", "WHERE day IN ${days}"),
        ("hive", "WHERE day > date_sub('2020-01-01', ${n})"),
        ("hive", "WHERE day > current_date - INTERVAL ${n} DAY"),
        ("oracle", "WHERE day > sysdate - INTERVAL '$(n)' DAY"),
        ("postgres", "WHERE day > now() - INTERVAL :'span'"),
        ("postgres", "WHERE day > now() - INTERVAL '${span}'"),
        ("hive", "WHERE CAST(day AS ${type}) > 0"),
        ("hive", "WHERE day > ${n}.5 LIMIT ${rows}"),
        ("postgres", "WHERE day > now() - INTERVAL '{{ n }} days'"),
        ("postgres", "WHERE day IS DISTINCT FROM {{ macros.ds_add(ds, -7) }}"),
        ("postgres", "WHERE day = '{{ var('day') }}'"),
        ("postgres", "WHERE day = DATE :'day'"),
        ("postgres", "WHERE day = :day"),
        ("oracle", "WHERE day = &1"),
        ("oracle", "WHERE day > EXTRACT(YEAR FROM &when)"),
        ("tsql", "WHERE day = $(Day)"),
    ],
)
def test_a_value_that_is_not_given_is_never_taken_for_a_column(load, space, dialect, ending):
    assert load(f"INSERT INTO t (id) SELECT id FROM s {ending};", dialect=dialect).ok
    assert {edge.lower() for edge in arrows(space.edges())} == {"s.id -> t.id data", "s.day -> t row-control"}
    assert not any(re.search("(?i)pgvar|pgbare|[0-9]{9}", edge.expression) for edge in space.edges() if edge.expression)


def test_an_expression_shows_its_variable_as_written_and_a_note_lists_it(load, space):
    (file,) = load("CREATE VIEW v AS SELECT ${rate} * net AS gross FROM s;", dialect="hive").files
    assert {edge.expression for edge in space.edges() if edge.source_column} == {"${rate} * net"}
    assert file.notes == ["Taken for constants, as they have no value: ${rate}."]


@pytest.mark.parametrize(
    ("dialect", "written", "shown"),
    [
        ("hive", "${hiveconf:db}.s", "${hiveconf:db}.s"),
        ("hive", "s_${db}", "s_${db}"),
        ("tsql", "[$(db)].dbo.s", "$(db).dbo.s"),
        ("oracle", "&db..s", "&db.S"),
        ("postgres", ":db.s", ":db.s"),
        ("postgres", "{{ db }}", "{{ db }}"),
    ],
)
def test_a_name_without_a_value_is_traced_and_reported(load, space, dialect, written, shown):
    (file,) = load(f"\nINSERT INTO t (id)\nSELECT x.id FROM {written} x;", dialect=dialect).files
    assert {edge.source_dataset for edge in space.edges()} == {shown}
    assert (file.status, [problem.line for problem in file.problems]) == ("missing-metadata", [3])
    assert "--var db=VALUE" in file.problems[0].message
    assert written in file.problems[0].fragment.replace("&db.", "&db..")


def test_files_that_share_a_variable_share_its_tables(load, space):
    files = {"a.hql": "CREATE TABLE ${hiveconf:db}.s (id INT);", "b.hql": "CREATE VIEW v AS SELECT * FROM ${db}.s;"}
    load(files, dialect="hive")
    assert arrows(space.edges()) == {"${hiveconf:db}.s.id -> v.id data"}
    assert load(files, dialect="hive", variables={"db": "d"}).ok
    assert arrows(space.edges()) == {"d.s.id -> v.id data"}


def test_a_whole_name_without_a_value_never_joins_two_files(load, space):
    load({"a.hql": "INSERT INTO ${t} (id) SELECT id FROM s;", "b.hql": "CREATE VIEW v AS SELECT id FROM ${t};"})
    assert names(space.lineage("v.id")) == {"v.id", "${t}.id"}


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id, ${more} FROM s",
        "SELECT id FROM s WHERE ${more}",
        "SELECT id FROM s WHERE ${more} = 1",
        "SELECT id FROM s ${more}",
        "SELECT id FROM s;\n${more}",
    ],
)
def test_a_variable_that_may_hide_columns_is_reported(load, space, query):
    (file,) = load(f"CREATE VIEW v AS {query};", dialect="hive").files
    assert arrows(space.edges()) - {"s -> v row-control"} == {"s.id -> v.id data"}
    assert [problem.message[:20] for problem in file.problems] == ["${more} has no value"]


def test_a_variable_that_touches_no_lineage_is_not_reported(load):
    assert load("GRANT SELECT ON &owner..t TO &reader;\nCREATE VIEW v AS SELECT id FROM s;", dialect="oracle").ok


def test_only_the_statements_that_a_missing_name_touches_are_marked(load, space):
    load(
        "INSERT INTO t (a)\nSELECT a FROM ${d}.s;\nINSERT INTO t (a) SELECT a FROM s;\nDELETE FROM ${d}.s WHERE a = 1;"
    )
    statuses = [(one.line, one.status) for one in space.report().files[0].statements]
    assert statuses == [(1, "missing-metadata"), (3, "success"), (4, "missing-metadata")]


def test_a_variable_in_dynamic_sql_or_in_a_routines_name_is_traced(load, space):
    load("CREATE PROC [$(s)].p AS\nEXEC('INSERT t (a) SELECT a FROM $(db).dbo.s');\nEXEC [$(s)].q", dialect="tsql")
    assert arrows(space.edges()) == {"$(db).dbo.s.a -> t.a data"}
    assert [(row["caller"], row["callee"]) for row in space.query(template="routine-calls")] == [("$(s).p", "$(s).q")]


def test_lines_point_into_the_original_when_a_value_has_several(load):
    (file,) = load("SELECT ${columns}\nFROM s;\nSELEC nothing at all;", variables={"columns": "a,\nb,\nc"}).files
    assert [problem.line for problem in file.problems] == [3]


@pytest.mark.parametrize(
    ("script", "variables", "cause"),
    [
        ("SELECT ${a} FROM s;", {"a": "${b}", "b": "x${a}"}, "refers to itself"),
        ("SET hivevar:a=xx;\n" + "SET hivevar:a=${a}${a};\n" * 60 + "SELECT ${a};", {}, "the limit"),
    ],
)
def test_a_value_that_expands_forever_is_refused(load, script, variables, cause):
    (file,) = load(script, dialect="hive", variables=variables).files
    assert file.status == "other-error"
    assert cause in file.problems[0].message


@pytest.mark.parametrize(
    "variables", [{}, {"dbname": "spot", "huser": "/user/spot", "y": 2016, "data_location": "/in"}]
)
def test_every_hive_statement_that_moves_data_yields_lineage(space, variables):
    folder = shared("corpus/sql/hive")
    report = space.load(folder, dialect="hive", variables=variables)
    assert {file.status for file in report.files} <= {"success", "missing-metadata"}
    assert all("has no value" in problem.message for file in report.files for problem in file.problems)
    moving = [(file.path, one.line) for file in space.report().files for one in file.statements if one.moves_data]
    traced = space.query(
        "SELECT DISTINCT ?path ?line { GRAPH ?job { ?job rdfs:label ?path . "
        "?edge a prov:Derivation ; pg:inProcess/pg:line ?line } }"
    )
    assert sorted((row["path"], row["line"]) for row in traced) == moving
    assert len(moving) >= sum(path.read_text().upper().count("INSERT ") for path in folder.rglob("*.hql")) > 0
    database = variables.get("dbname", "${hiveconf:dbname}")
    assert any(edge.target_dataset == f"{database}.dns" and edge.target_column == "ip_src" for edge in space.edges())

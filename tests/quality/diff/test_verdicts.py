import shutil
import sqlite3
from contextlib import closing

import pytest

import provgraph
from provgraph.exports.text.diff import FORMATS
from tests.support import shared, write

DDL = "CREATE TABLE rides (id int, cents bigint, note varchar(20));"
USE = {"ddl.sql": DDL, "fares.sql": "CREATE VIEW fares AS\nSELECT cents FROM rides"}
DBT = {"dbt_project.yml": "name: shop", "models/fct.sql": "select id,\n  fare from {{ ref('stg') }}"}
STG = "models/stg.sql"
SOURCE = "sources: [{name: raw, tables: [{name: rides}]}]"
BOARD = "exposures: [{name: board, type: dashboard, owner: {name: a}, depends_on: [\"ref('stg')\"]}]"


def staging(items):
    return {STG: f"select {items} from {{{{ source('raw', 'rides') }}}}"}


def needs(diff):
    return [(need.kind, need.name, need.file, need.line) for one in diff.changes for need in one.needs]


def places(remarks):
    return [(one.file, one.line) for one in remarks]


def test_the_checkout_case():
    diff = provgraph.diff(*(shared(f"cases/projects/dbt-checkout/{side}") for side in ("pr", "base")))
    removed, added = diff.changes
    assert (removed.column, removed.details, removed.assumed) == ("fare", ["renamed to fare_eur"], False)
    assert (added.column, needs(diff)) == ("fare_eur", [("model", "fct_rides", "models/fct_rides.sql", 1)])
    assert (diff.status, diff.errors, diff.unchecked) == (1, [], [])


def test_a_test_a_measure_a_metric_and_an_exposure_are_named(tmp_path):
    base = shared("cases/projects/dbt-metrics")
    model = shutil.copytree(base, "pr", copy_function=shutil.copyfile) and tmp_path / "pr/models/fct_rides.sql"
    model.write_text(model.read_text().replace(" fare,", ""))
    diff = provgraph.diff("pr", base)
    assert sorted(needs(diff)) == [
        ("exposure", "board_pack", "pr/models/props.yml", 21),
        ("measure", "fare_sum", "pr/models/props.yml", 17),
        ("metric", "takings", "pr/models/props.yml", 19),
        ("test", "not_null_fct_rides_fare", "pr/models/props.yml", 10),
    ]
    assert (len(diff.changes), diff.errors, diff.unchecked) == (1, [], [])


@pytest.mark.parametrize(
    ("old", "new", "removed", "kinds"),
    [
        ("name: fare_sum", "name: fare_total", "fare_sum", ["metric", "exposure"]),
        ("name: takings", "name: income", "takings", ["exposure"]),
    ],
)
def test_a_measure_or_metric_that_is_renamed(old, new, removed, kinds, tmp_path):
    base = shared("cases/projects/dbt-metrics")
    file = shutil.copytree(base, "pr", copy_function=shutil.copyfile) and tmp_path / "pr/models/props.yml"
    file.write_text(file.read_text().replace(old, new))
    diff = provgraph.diff("pr", base)
    assert [(one.column, [need.kind for need in one.needs]) for one in diff.changes if one.breaking] == [
        (removed, kinds)
    ]
    assert diff.errors == []


@pytest.mark.parametrize(
    ("before", "after", "status", "assumed"),
    [
        ("id, cents as fare", "id", 1, False),
        ("*, cents as fare", "*", 1, True),
        ("*", "* exclude (fare)", 1, True),
        ("id, cents as fare", "*", 3, False),
        ("id, cents as fare", "id, {{ columns_of_rides() }}", 3, False),
        ("id, cents as fare", "id, {% if %}", 3, False),
        ("id, fare", "*", 0, False),
        ("id, cents as fare", "id, case when cents > 0 then 1 end as fare", 0, False),
        ("*", "*, 1 as one", 0, False),
        ("id, cents as fare", "id, cents + tip as fare", 0, False),
        ("id, cast(cents as bigint) as fare", "id, cast(cents as int) as fare", 1, False),
        ("id, cents::decimal(12, 4) as fare", "id, cents::decimal(12, 2) as fare", 1, False),
        ("id, cast(cents as int) as fare", "id, cast(cents as bigint) as fare", 0, False),
    ],
)
def test_models_over_a_source_without_ddl(before, after, status, assumed, compared):
    diff = compared(DBT | staging(before), staging(after), "duckdb")
    assert (diff.status, any(one.assumed for one in diff.changes)) == (status, assumed)
    assert needs(diff) == [("model", "fct", "pr/models/fct.sql", 2)] * (status == 1)


def test_a_star_over_another_unknown_table_is_not_checked(compared):
    diff = compared(DBT | staging("*"), {STG: "select * from {{ source('raw', 'trips') }}"})
    assert (diff.status, places(diff.unchecked)) == (3, [("pr/models/fct.sql", 1), ("pr/models/fct.sql", 2)])


@pytest.mark.parametrize(
    ("edits", "removed"),
    [
        ({STG: None}, "stg"),
        ({STG: "{{ config(enabled=false) }} select 1 as id, 2 as fare"}, "stg"),
    ],
)
def test_a_model_that_goes(edits, removed, compared):
    diff = compared(DBT | staging("id, fare") | {"models/sources.yml": SOURCE}, edits)
    assert ([one.dataset for one in diff.changes if one.breaking], diff.errors) == ([removed], [])


@pytest.mark.parametrize("declared", [SOURCE, SOURCE.replace("raw,", "raw, schema: lake,")])
def test_a_source_that_is_no_longer_declared(declared, compared):
    files = DBT | staging("id, fare") | {"models/sources.yml": declared}
    diff = compared(files, {"models/sources.yml": declared.replace("rides", "trips")})
    assert (diff.status, diff.changes, places(diff.errors)) == (1, [], [("pr/models/stg.sql", 1)])


@pytest.mark.parametrize(("expression", "status"), [("tip >= 0", 1), ("fare >= 0", 0)])
def test_a_column_in_the_expression_of_a_test(expression, status, compared):
    test = "models:\n- name: stg\n  data_tests:\n  - dbt_utils.expression_is_true: {{expression: {}}}"
    files = DBT | staging("id, fare, tip") | {"models/tests.yml": test.format("tip > 0")}
    diff = compared(files, staging("id, fare") | {"models/tests.yml": test.format(expression)})
    assert (diff.status, [need[0] for need in needs(diff)]) == (status, ["test"] * status)


def test_yaml_that_is_malformed_is_unchecked_and_breaks_no_metric(compared):
    measures = "semantic_models: [{name: s, model: \"ref('stg')\", measures: [{name: paid, agg: sum, expr: fare}]}]"
    metrics = "metrics: [{name: takings, type: simple, type_params: {measure: paid}},\n"
    metrics += "  {name: twice, type: derived, type_params: {expr: takings * 2, metrics: [takings]}}]"
    diff = compared(
        DBT | staging("id, fare") | {"models/a.yml": measures, "models/b.yml": metrics}, {"models/a.yml": "a: ["}
    )
    assert (diff.status, [one.file for one in diff.unchecked]) == (3, ["pr/models/a.yml"])


@pytest.mark.parametrize(("materialized", "status"), [("incremental", 1), ("table", 0)])
def test_the_key_of_an_incremental_model(materialized, status, compared):
    config = f"\n{{{{ config(materialized='{materialized}', unique_key=['id', 'day']) }}}}\n"
    files = {"dbt_project.yml": "name: shop", STG: config + staging("id, day")[STG]}
    assert needs(compared(files, {STG: config + staging("id")[STG]})) == [("model", "stg", f"pr/{STG}", 2)] * status


def test_an_old_mistake_in_other_words_is_not_new(compared):
    assert compared(DBT | staging("id"), {STG: "{{ config(schema='x') }}" + staging("id, fares")[STG]}).ok


def test_a_profile_of_another_target_is_not_a_change(compared):
    profile = "shop: {{target: a, outputs: {{a: {{type: postgres, dbname: d, schema: {}}}}}}}"
    files = (
        DBT
        | staging("id, fare")
        | {"dbt_project.yml": "name: shop\nprofile: shop", "profiles.yml": profile.format("dev")}
    )
    assert compared(files, {"profiles.yml": profile.format("pr_17")}).changes == []


def test_a_model_that_moves_takes_its_refs_along(compared):
    diff = compared(DBT | staging("id, fare"), {STG: "{{ config(alias='rides2') }}" + staging("id, fare")[STG]})
    assert diff.ok


def test_a_list_that_a_macro_makes_follows_its_table(compared):
    listing = {"models/fct.sql": "select {{ dbt_utils.star(ref('stg')) }} from {{ ref('stg') }}"}
    assert compared(DBT | staging("id, fare") | listing, staging("id")).ok


def test_an_exposure_may_need_any_column_and_does_need_its_model(compared, tmp_path):
    files = {"dbt_project.yml": "name: shop", "models/board.yml": BOARD} | staging("id, fare")
    diff = compared(files, staging("id"))
    assert (diff.status, places(diff.unchecked)) == (3, [("pr/models/board.yml", 1)])
    (tmp_path / "pr" / STG).unlink()
    assert needs(provgraph.diff("pr", "base")) == [("exposure", "board", "pr/models/board.yml", 1)]


@pytest.mark.parametrize(
    ("more", "edits", "place"),
    [
        ({}, {"new.sql": "\nSELEC 1 FROM"}, ("pr/new.sql", 2)),
        ({}, {"fares.sql": "CREATE VIEW fares AS\nSELECT (cents FROM rides"}, ("pr/fares.sql", 2)),
        ({}, {"v2.py": "def upgrade():\n    op.drop_column('rides', 'cents')"}, ("pr/v2.py", 2)),
        ({}, {"new.sql": "DO $$ BEGIN EXECUTE current_setting('q'); END $$"}, ("pr/new.sql", 1)),
        ({"bad.sql": "SELECT (note FROM rides"}, {"ddl.sql": DDL.replace("note", "remark")}, ("pr/bad.sql", 1)),
        ({"bad.sql": "SELECT (a FROM t"}, {"bad.sql": "SELECT (b FROM t"}, ("pr/bad.sql", 1)),
        ({"bad.sql": "CREATE VIEW v AS SELECT (a FROM t"}, {"bad.sql": None}, ("pr/bad.sql", None)),
        ({"a.py": "\nrun('SELECT note FROM rides')"}, {"ddl.sql": DDL.replace("note", "remark")}, ("pr/a.py", 2)),
    ],
)
def test_what_is_not_read_is_not_passed(more, edits, place, compared):
    diff = compared(USE | more, edits)
    assert (diff.status, places(diff.unchecked)) == (3, [place])
    for text in (render(diff) for render in FORMATS.values()):
        assert place[0] in text
        assert not any(words in text for words in ("nothing breaks", "0 breaking", "no change"))


def test_the_command_exits_with_3_for_it(compared, run):
    compared(USE, {"new.sql": "SELEC 1 FROM"})
    assert run("diff", "pr", "--against", "base").code == 3


def test_an_unread_part_that_the_change_does_not_touch_is_passed(compared):
    text = "SELECT (a FROM elsewhere;\nCREATE VIEW v AS SELECT {} FROM rides;"
    edits = {"mixed.sql": text.format("id, cents"), "ddl.sql": DDL.replace("note", "remark")}
    assert compared(USE | {"mixed.sql": text.format("id")}, edits).ok


def test_a_break_over_assumed_edges_says_so(compared, run):
    files = {"fill.sql": "INSERT INTO t SELECT a, b FROM s", "use.sql": "CREATE VIEW v AS SELECT b FROM t"}
    diff = compared(files, {"fill.sql": "INSERT INTO t SELECT a FROM s"})
    assert [(one.column, one.assumed) for one in diff.changes if one.breaking] == [("b", True)]
    heading = run("diff", "pr", "--against", "base", "--format", "markdown").out.partition("\n")[0]
    assert heading == "## Lineage: breaking changes, if what is assumed holds"


def test_a_name_that_would_be_taken_for_another_tables_still_breaks(compared):
    files = {"ddl.sql": DDL, "v.sql": "CREATE VIEW v AS SELECT note FROM rides r JOIN riders p ON p.ride = r.id"}
    assert needs(compared(files, {"ddl.sql": DDL.replace("note", "remark")})) == [("job", None, "pr/v.sql", 1)]


@pytest.mark.parametrize(("table", "status"), [("ridez", 1), ("other.rides", 0), ("pg_catalog.pg_class", 0)])
def test_a_table_that_nothing_defines_among_tables_that_all_are(table, status, compared):
    assert compared(USE, {"new.sql": f"CREATE VIEW n AS SELECT id FROM {table}"}).status == status


def test_a_report_is_named_with_its_field(compared):
    report = """<Report xmlns="http://schemas.microsoft.com/sqlserver/reporting/2016/01/reportdefinition"><DataSets>
<DataSet Name="Notes"><Query><CommandText>SELECT note FROM rides</CommandText></Query>
<Fields><Field Name="note"><DataField>note</DataField></Field></Fields></DataSet></DataSets><Body><ReportItems>
<Textbox Name="Note"><Value>=Fields!note.Value</Value></Textbox></ReportItems></Body></Report>"""
    diff = compared({"ddl.sql": DDL, "notes.rdl": report}, {"ddl.sql": DDL.replace("note", "remark")}, "tsql")
    assert [(one.column, one.assumed) for one in diff.changes if one.breaking] == [("note", True)]
    assert ("report", "notes", "pr/notes.rdl") in [need[:3] for need in needs(diff)]


def test_a_table_that_is_read_without_its_schema(compared):
    files = USE | {"ddl.sql": DDL.replace("rides", "sales.rides")}
    diff = compared(files, {"ddl.sql": files["ddl.sql"].replace("cents", "pence")})
    assert [(one.column, one.assumed, one.breaks) for one in diff.changes if one.breaking] == [
        ("cents", True, ["pr/fares.sql"])
    ]


def test_ddl_that_a_harvest_outweighs_is_not_passed(disk, run, tmp_path):
    with closing(sqlite3.connect("live.db")) as database:
        database.execute(DDL)
    assert run("harvest", "live", "sqlite:///live.db", "--namespace", "default").code == 0
    disk.load(write(tmp_path / "sql", USE), dialect="sqlite")
    write(tmp_path / "sql", {"ddl.sql": DDL.replace("cents", "pence")})
    assert places(disk.diff_folder("sql").unchecked) == [("sql/ddl.sql", None)]


def test_a_column_that_is_still_filled_but_no_longer_listed(compared):
    files = {"ddl.sql": DDL, "fill.sql": "INSERT INTO rides (note) SELECT x FROM s"}
    diff = compared(files, {"ddl.sql": "CREATE TABLE rides (LIKE elsewhere, id int)"})
    assert [(one.column, one.assumed) for one in diff.changes if one.breaking] == [("note", True)]


def test_aliases_and_ctes_are_not_a_change(compared):
    view = "CREATE VIEW fares AS WITH c AS (SELECT * FROM rides) SELECT c.cents FROM c"
    assert compared(USE, {"fares.sql": view}).changes == []


def test_namesakes_in_one_file_keep_their_own_lines(compared):
    ddl = "CREATE TABLE a (\n  {0} int\n);\nCREATE TABLE b (\n  {0} int\n);"
    views = "CREATE VIEW v AS SELECT x FROM a;\nCREATE VIEW w AS WITH c AS (SELECT * FROM b) SELECT x FROM c;"
    diff = compared({"ddl.sql": ddl.format("x"), "views.sql": views}, {"ddl.sql": ddl.format("y")})
    assert [(one.line, [need.line for need in one.needs]) for one in diff.changes if one.breaking] == [
        (2, [1]),
        (5, [2]),
    ]

import shutil
from pathlib import Path

import pytest

from provgraph.index.jobs import job_states
from tests.support import arrows, names, shared, write

BIKES = Path(__file__).with_name("bikes")
SEED = {"seeds/s.csv": "id,a,b\n1,2,3\n"}


@pytest.fixture
def checkout(space, tmp_path):
    """Write a project's files, and load its folder. A name without a folder is a model."""

    def checkout(files, project="", into=space, **options):
        files = {
            name if "/" in name or name.endswith(".yml") else f"models/{name}.sql": text for name, text in files.items()
        }
        write(tmp_path / "p", {"dbt_project.yml": f"name: p\n{project}", **files})
        return {file.job or file.path: file for file in into.load("p", **{"dialect": "duckdb", **options}).files}

    return checkout


def problems(files):
    return [(job, one.line, one.message) for job, file in files.items() for one in file.problems]


def test_case_with_an_undefined_macro(space):
    files = space.load(shared("cases/projects/dbt-checkout/base")).files
    assert "raw.rides.cents" in names(space.lineage("fct_rides.fare", certain=True))
    assert ["to_euro" in one.message for file in files for one in file.problems] == [True]
    assert {(e.source_column, e.assumed) for e in space.lineage("fct_rides.tip").edges} == {
        ("tip", False),
        ("tip_cents", True),
    }


def test_case_with_metrics(space):
    assert space.load(shared("cases/projects/dbt-metrics")).ok
    assert "bikes.raw.rides.cents" in names(space.lineage("takings"))
    assert "board_pack" in names(space.impact("raw.rides.cents"))
    assert "bikes.raw.rides.cents" in names(space.lineage("board_pack"))
    assert "board_pack" not in names(space.impact("raw.rides.rider_email"))
    assert "bikes.prod.fct_rides.rider_email" in {one.name for one in space.tags("pii")}
    assert [one.name for one in space.search("fare_sum")] == ["semantic_rides.fare_sum"]


def test_case_with_a_hint(space):
    assert space.load(shared("cases/projects/dbt-hint")).ok
    expected = {"prod.c.takings", "prod.b.fare", "prod.a.fare", "raw.rides.cents"}
    assert names(space.lineage("c.takings")) == {f"bikes.{name}" for name in expected}
    assert [(one.job.rpartition("/")[2], one.line) for one in space.impact("prod.a").references] == [("c.sql", 1)]


def test_whole_project(space, tmp_path):
    space.load(shutil.copytree(BIKES, tmp_path / "b"))
    edges = {edge.replace("bikes.", "") for edge in arrows(space.edges())}
    assert {
        "raw.ride_events.tip_cents -> prod.rides_clean.fare data",  # identifier, alias, var and dispatch
        "prod.bike_list.colour -> prod_fleet.bikes_in_use.label data",  # a package, its var, and the dispatch order
        "prod.bike_list.model -> prod_marts.bike_facts.bike_model data",  # a seed's header, by introspection
        "prod.rides_clean.fare -> prod_marts.takings.cash_fare data",  # a loop, past an ephemeral model
        "prod.rides_clean.due -> prod_marts.ride_log row-control",  # is_incremental()
        "prod_marts.riders_v2.home -> prod_marts.homes.home data",
        "prod_marts.riders_v1.city -> prod_marts.homes.city data",
        "raw.riders.country -> prod.stg_riders.country data",  # through a `*`
        "raw.riders.changed -> history.rider_history.dbt_valid_from data",
        "prod_fleet.bikes_in_use.label -> prod.bike_history row-control",
        "semantic_rides.bike -> metrics.red_rides column-control",
        "prod_marts.ride_log -> semantic_rides.ride_count data",
        "metrics.per_red_ride -> board_pack data",
        "metrics.revenue -> by_bike data",
    } <= edges
    assert [edge for edge in edges if "old_fares" in edge or "look" in edge or "paid_rides" in edge] == []
    assert {(e.file, e.line) for e in space.lineage("rides_clean.fare").edges} == {
        ("b/models/staging/stg_rides.sql", 13)
    }
    assert ("b/tests/no_negative_fares.sql", 1) in {
        (one.file, one.line) for one in space.impact("ride_log.fare").references
    }
    assert space.explain("raw.ride_events").description == "One row for each ride."
    assert {one.name for one in space.tags("mart")} >= {"bikes.prod_marts.takings"}
    assert {file.status for file in space.load("b").files} == {"unchanged", "skipped", "missing-metadata"}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select {{ dbt_utils.star(ref('s'), except=['A'], prefix='x_') }} from {{ ref('s') }}", "id:x_id b:x_b"),
        ("select {{ dbt_utils.generate_surrogate_key(['a', 'b']) }} as k from {{ ref('s') }}", "a:k b:k"),
        (
            "select {{ dbt_utils.safe_divide('a', 'b') }} as k, {{ dbt_utils.safe_add(['id']) }} z from {{ ref('s') }}",
            "a:k b:k id:z",
        ),
        ("{{ dbt_utils.union_relations([ref('s'), ref('s')], exclude=['id']) }}", "a:a b:b"),
        ("{{ dbt_utils.unpivot(ref('s'), exclude=['id'], value_name='v') }}", "id:id a:v b:v"),
        ("{{ dbt_utils.deduplicate(ref('s'), 'id', 'a desc') }}", "id:id a:a b:b"),
        (
            "select {{ dbt_utils.pivot('a', ['x y'], then_value='b', quote_identifiers=false) }} from {{ ref('s') }}",
            "b:x_y",
        ),
        ("select {{ dbt_utils.get_url_host('a') }} as k from {{ ref('s') }} {{ dbt_utils.group_by(1) }}", "a:k"),
        (
            "select {{ datediff('a', 'b', 'day') }} as k, {{ dbt.last_day('id', 'month') }} as z from {{ ref('s') }}",
            "a:k b:k id:z",
        ),
        ("select {{ dbt.listagg('a', order_by_clause='order by b') }} as k from {{ ref('s') }}", "a:k"),
        (
            "select a from ({{ dbt_utils.date_spine('day', '1', '2') }}) d join {{ ref('s') }} on date_day = b",
            "a:a",
        ),
    ],
)
@pytest.mark.parametrize("dialect", ["duckdb", "snowflake", "bigquery", "postgres", "databricks", "tsql"])
def test_stand_ins(checkout, space, sql, expected, dialect):
    files = checkout({**SEED, "m": sql}, dialect=dialect)
    assert (problems(files), files["p/models/m.sql"].notes) == ([], [])
    data = {edge.lower() for edge in arrows(space.edges()) if edge.endswith("data")}
    assert data == {"s.{} -> m.{} data".format(*pair.split(":")) for pair in expected.split()}


@pytest.mark.parametrize("seed", ['\ufeffid,"a b"\r\n1,2', "id;a b\n1;2", "id\ta b\r1\t2"])
def test_seed_has_the_columns_of_its_header(checkout, space, seed):
    checkout({"seeds/s.csv": seed, "m": "select * from {{ ref('s') }}"})
    assert arrows(space.edges()) == {"s.id -> m.id data", "s.a b -> m.a b data"}


def test_star_of_a_table_without_ddl_passes_what_is_taken_from_it(checkout, space):
    star = "select {{ dbt_utils.star(source('raw', 't'), except=['b']) }} from {{ source('raw', 't') }}"
    checkout({"m": star, "n": "select a from {{ ref('m') }}"})
    assert "raw.t.a" in names(space.lineage("n.a", certain=True))


def test_columns_that_only_the_warehouse_names_are_reached_by_their_table(checkout, space):
    pivot = """select id {% for v in dbt_utils.get_column_values(ref('s'), 'a') %}
    , sum(case when a = '{{ v }}' then b end) as {{ v }}_total {% endfor %} from {{ ref('s') }} group by 1"""
    files = checkout({**SEED, "m": pivot, "n": "select card_total from {{ ref('m') }}"})
    assert {job for job, *_ in problems(files)} == {"p/models/m.sql"}
    assert "s" in {node.dataset for node in space.lineage("n.card_total").nodes}
    assert [edge for edge in arrows(space.edges()) if "{{" in edge] == []


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("{{ other.dedupe(ref('s'), 'id') }}", {"id", "a", "b"}),
        ("with d as ({{ other.dedupe(ref('s')) }}) select a from d", {"a"}),
        ("select {{ other.fill([{'name': 'a', 'datatype': 'b'}]) }} from {{ ref('s') }}", {"a"}),
        ("select {{ broken('b') }} as b from {{ ref('s') }}", {"b"}),
    ],
)
def test_macro_that_cannot_be_run_passes_on_what_it_is_given(checkout, space, sql, expected):
    files = checkout({**SEED, "m": sql, "macros/b.sql": "{% macro broken(c) %}{{ 1 / 0 }}{% endmacro %}"})
    assert [job for job, *_ in problems(files)] == ["p/models/m.sql"]
    assert {(e.source_column, e.target_column, e.assumed) for e in space.edges() if e.source_column} == {
        (c, c, True) for c in expected
    }


@pytest.mark.parametrize("table", ["{{ ref('s') }}", "raw.t"])
@pytest.mark.parametrize("inner", ["select * {{ other.more() }} from TABLE", "{{ other.extend(TABLE) }}"])
def test_unknown_macro_may_add_columns(checkout, space, inner, table):
    inner = inner.replace("(TABLE)", "(source('raw', 't'))" if table == "raw.t" else "(ref('s'))").replace(
        "TABLE", table
    )
    files = checkout({**SEED, "m": f"with w as ({inner}) select a, added from w", "n": "select added from m"})
    assert [message for *_, message in problems(files) if "is not a column" in message] == []
    assert {"s", "raw.t"} & {node.dataset for node in space.lineage("n.added").nodes}
    assert [
        edge
        for edge in space.edges()
        if edge.source_column == "added" and edge.source_dataset != "m" and not edge.assumed
    ] == []
    assert {"s.a", "raw.t.a"} & names(space.lineage("m.a"))


def test_fivetran_staging_model_without_its_package(checkout, space):
    columns = "[{'name': 'id', 'alias': 'key', 'datatype': 'int'}, {'name': 'a', 'datatype': 'int'}]"
    fill = f"fivetran_utils.fill_staging_columns(adapter.get_columns_in_relation(ref('tmp')), {columns})"
    fields = "select {{ " + fill + " }} {{ fivetran_utils.source_relation(x=1) }} from base"
    sql = "with base as (select * from {{ ref('tmp') }}), f as (" + fields + ") select key, a, source_relation from f"
    checkout({"tmp": "select * from {{ source('raw', 't') }}", "m": sql})
    assert "raw.t.id" in names(space.lineage("m.key"))
    assert all(edge.assumed for edge in space.edges() if edge.source_column)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("with s as (select b as a from raw.t) select s.a from {{ ref('s') }}", "a:a"),
        ("select {% if load_relation(this) is none %} a {% else %} b {% endif %} as v from {{ ref('s') }}", "a:v b:v"),
        ("select {{ 'a' if adapter.get_relation(none, 'x', 'y') else 'b' }} as v from {{ ref('s') }}", "a:v b:v"),
        ("select {{ 'a' if load_relation(ref('s')) else 'b' }} as v from {{ ref('s') }}", "a:v"),
        (
            "select 1 z {% for c in adapter.get_columns_in_relation(ref('s')) if c.dtype == 'INT' %}, {{ c.name }}"
            "{% endfor %} from {{ ref('s') }}",
            "id:id a:a b:b",
        ),
        ("select a, b{{ other.more() }} from {{ ref('s') }}", "a:a b:b"),
    ],
)
def test_model_has_the_columns_that_dbt_may_give_it(checkout, space, sql, expected):
    checkout({**SEED, "m": sql})
    found = {edge for edge in arrows(space.edges()) if edge.endswith("data")}
    assert found == {"s.{} -> m.{} data".format(*pair.split(":")) for pair in expected.split()}
    assert "pg_target" not in str(space.edges()) + str(space.explain("m"))


@pytest.mark.parametrize("padding", [0, 2000])
def test_many_tests_of_many_columns_types_leave_the_model_traced(checkout, space, padding):
    columns = [f"c{number}" for number in range(30)]
    tests = "".join(f"{{% elif c.dtype == 't{number}' %}}'{number}'" for number in range(20))
    loop = "{% for c in adapter.get_columns_in_relation(ref('wide')) %}"
    sql = f"select 1 z {loop}, {{{{ c.name }}}} || {{% if false %}}{tests}{{% else %}}'{'x' * padding}'{{% endif %}}"
    sql += f" || '{'x' * padding}' as {{{{ c.name }}}}{{% endfor %}} from {{{{ ref('wide') }}}}"
    checkout({"wide": f"select {', '.join(columns)} from raw.t", "m": sql})
    assert arrows(space.edges()) >= {f"wide.{name} -> m.{name} data" for name in columns}
    (file,) = (one for one in space.report().files if one.path.endswith("m.sql"))
    assert (file.status, "Not every test of a type" in str(file.notes)) == ("success", bool(padding))


def test_installed_package_is_built_and_its_own_tests_are_not(checkout, space):
    package = {
        "dbt_project.yml": "name: k\nvars: {column: a}",
        "macros/pick.sql": "{% macro pick() %}{{ var('column') }}{% endmacro %}",
        "models/picked.sql": "select {{ k.pick() }} as v from {{ ref('s') }}",
        "integration_tests/dbt_project.yml": "name: k_tests\n",
        "integration_tests/models/x.sql": "select id from {{ ref('s') }}",
    }
    checkout({**SEED, **{f"dbt_packages/k/{name}": text for name, text in package.items()}}, "vars: {k: {column: b}}")
    assert arrows(space.edges()) == {"s.b -> picked.v data"}


def test_package_is_read_as_the_project_inside_it_builds_it(checkout, space):
    files = {
        "m": "{{ config(enabled=var('on', false), schema='core') }} select a from {{ ref('input') }}",
        "try/dbt_project.yml": "name: try\nvars: {'on': true}",
        "try/packages.yml": "packages: [{local: ../}]",
        "try/models/input.sql": "select b as a from raw.t",
    }
    assert problems(checkout(files)) == []
    assert arrows(space.edges()) == {"raw.t.b -> input.a data", "input.a -> core.m.a data"}


def test_model_that_is_disabled_or_deleted_is_retired(checkout, space, tmp_path):
    files = {**SEED, "m": "{{ config(enabled=var('m', true)) }} select a from {{ ref('s') }}", "n": "select b from s"}
    checkout(files)
    (tmp_path / "p/models/n.sql").unlink()
    after = checkout({}, variables={"m": "false"})
    assert [after[f"p/models/{name}.sql"].status for name in "mn"] == ["retired"] * 2
    assert space.edges() == []


def test_edit_makes_revisions_only_of_what_it_reaches(checkout):
    macro = "{% macro c() %}COLUMN{% endmacro %}"
    checkout(
        {**SEED, "macros/c.sql": macro.replace("COLUMN", "a"), "m": "select {{ c() }} v from s", "n": "select b from s"}
    )
    files = checkout({"macros/c.sql": macro.replace("COLUMN", "b"), "seeds/s.csv": "id,a,b\n9,9,9\n"})
    assert [job for job, file in files.items() if file.status == "success"] == ["p/models/m.sql"]


def test_one_model_is_loaded_as_part_of_its_project(checkout, space, tmp_path):
    files = {
        "dbt_project.yml": "name: p\nmodels: {p: {+schema: x}}",
        "models/deep/er/m.sql": "select a from {{ ref('n') }}",
    }
    write(tmp_path / "p", files | {"models/n.sql": "{{ config(alias='o') }} select 1 as a"})
    assert [file.job for file in space.load("p/models/deep/er/m.sql").files] == ["p/models/deep/er/m.sql"]
    assert arrows(space.edges()) == {"x.o.a -> x.m.a data"}


def test_stored_model_is_read_again_when_ddl_comes(checkout, load, space, tmp_path):
    macro = (
        "{% macro all(t) %}{{ adapter.get_columns_in_relation(t) | map(attribute='name') | join('+') }}{% endmacro %}"
    )
    checkout({"macros/all.sql": macro, "m": "select {{ all(source('raw', 't')) }} as v from {{ source('raw', 't') }}"})
    assert "raw.t -> m data opaque" in arrows(space.edges())
    shutil.rmtree(tmp_path / "p")
    load("CREATE TABLE raw.t (a int, b int)", dialect="duckdb")
    assert arrows(space.edges()) == {"raw.t.a -> m.v data", "raw.t.b -> m.v data"}


def test_model_does_not_merge_with_the_source_of_its_name(checkout, space):
    checkout({"t": "{{ config(schema='raw') }} select a from {{ source('raw', 't') }}"})
    assert arrows(space.edges()) == {"raw.t.a -> target_raw.t.a data"}


def test_ref_reaches_another_project_of_the_load(space, tmp_path):
    files = {"a/dbt_project.yml": "name: a", "a/models/m.sql": "{{ config(alias='o') }} select x from t"}
    files |= {"b/dbt_project.yml": "name: b", "b/models/n.sql": "select x from {{ ref('a', 'm') }}"}
    assert space.load(write(tmp_path / "all", files)).ok
    assert arrows(space.edges()) == {"t.x -> o.x data", "o.x -> n.x data"}


@pytest.mark.parametrize(
    ("files", "job", "line", "message"),
    [
        ({"bad": "select 1\nfrom {{ ref('nothing') }}"}, "models/bad.sql", 2, "no model nothing"),
        ({"bad": "select\n{% if %} from {{ ref('s') }}"}, "models/bad.sql", 2, "syntax error in Jinja"),
        ({"bad": "select\n\n{{ ref.__globals__ }}"}, "models/bad.sql", 3, "internals"),
        ({"bad": "\n{{ exceptions.raise_compiler_error('no ' ~ 1) }}"}, "models/bad.sql", 2, "no 1"),
        ({"bad": "select\n{{ var('c') }} as v from s"}, "models/bad.sql", 2, "--var c=VALUE"),
        (
            {"bad": "{{ config(alias='p' if env_var('e') else 'q') }} select a from s"},
            "models/bad.sql",
            1,
            "table's name",
        ),
        (
            {"bad": "{{ config(materialized='ephemeral') }} select * from {{ ref('bad') }}"},
            "models/bad.sql",
            1,
            "itself",
        ),
        ({"models/x.yml": "models:\n  - name: [\n"}, "models/x.yml", 3, "YAML is malformed"),
        (
            {"models/x.yml": "models:\n- name: m\n  columns:\n  - {name: z, tests: [unique]}"},
            "models/x.yml",
            4,
            '"z" is not a column of m',
        ),
        ({"models/x.yml": "metrics:\n- {name: x, type_params: {measure: y}}"}, "models/x.yml", 2, "measure y"),
        ({"models/more/m.sql": "select 1"}, "models/more/m.sql", 1, "named m too"),
        ({"models/bad.py": "def model(dbt, s): return dbt.ref('s')"}, "models/bad.py", 1, "written in python"),
    ],
)
def test_bad_file_is_reported_and_others_still_load(checkout, space, files, job, line, message):
    found = problems(checkout({**SEED, "m": "select a from {{ ref('s') }}", **files}))
    assert [(place, number, message in text) for place, number, text in found] == [(f"p/{job}", line, True)], found
    assert "s.a -> m.a data" in arrows(space.edges())


def test_damaged_project_file_leaves_the_stored_lineage(checkout, space):
    checkout({"m": "select a from t"}, "models: {p: {+schema: x}}")
    assert checkout({}, "models: {p: {")["p/dbt_project.yml"].status == "other-error"
    assert arrows(space.edges()) == {"t.a -> x.m.a data"}


def test_profile_gives_names_and_never_its_password(checkout, disk, tmp_path):
    profile = "p: {target: dev, outputs: {dev: {type: postgres, dbname: dw, schema: me, password: hunter2}}}"
    files = checkout(
        {"profiles.yml": profile, "m": "select a from t", "seeds/s.csv": "pin\nrow-of-data"},
        "profile: p",
        into=disk,
        dialect=None,
    )
    assert (files["p/models/m.sql"].dialect, arrows(disk.edges())) == ("postgres", {"dw.public.t.a -> dw.me.m.a data"})
    log = disk._store.log()
    with disk._store.reading() as snapshot:
        states = job_states(snapshot.index).values()
    digests = [*(one.content for one in states), *(d for one in states for _, own in one.companions for _, d in own)]
    stored = b"".join(log.original(disk._store.space_id(), digest) for digest in digests)
    assert b"select a" in stored and b"hunter2" not in stored and b"row-of-data" not in stored


def test_diff_names_the_model_that_breaks(disk, tmp_path):
    for name in ("base", "pr"):
        shutil.copytree(shared(f"cases/projects/dbt-checkout/{name}"), tmp_path / name)
    disk.load("base")
    changes = {one.column: one.breaks for one in disk.diff_folder("pr", against="base").changes if one.breaking}
    assert changes["fare"] == ["base/models/fct_rides.sql"]

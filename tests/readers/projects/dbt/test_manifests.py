import json

import pytest

from tests.support import arrows, names, shared, write


def model(name, sql, *parents, kind="model", compiled=True, **config):
    node = {
        **{"resource_type": kind, "package_name": "p", "name": name, "alias": name, "database": None, "schema": "s"},
        **{"config": {"materialized": "table", **config}, "depends_on": {"nodes": list(parents)}},
        "compiled_code" if compiled else "raw_code": sql,
    }
    return {f"{kind}.p.{name}": node}


def source(name, **fields):
    return {f"source.p.{name}": {"name": name, "source_name": "app", "schema": "raw", "identifier": name, **fields}}


def manifest(nodes, sources=None, adapter="postgres", **sections):
    metadata = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json", "adapter_type": adapter}
    whole = {"metadata": metadata, "nodes": nodes, "sources": sources or source("orders"), **sections}
    return json.dumps(whole, indent=1)


def catalog(schema, name, *columns):
    listed = {one: {"name": one, "index": n, "comment": f"the {one}"} for n, one in enumerate(columns)}
    entry = {"metadata": {"schema": schema, "name": name, "type": "BASE TABLE"}, "columns": listed}
    metadata = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/catalog/v1.json"}
    return json.dumps({"metadata": metadata, "nodes": {}, "sources": {"x": entry}})


def descriptions(space):
    return {row["text"] for row in space.query("SELECT ?text WHERE { ?object pg:description ?text }")}


def by_job(report):
    return {file.job: file for file in report.files}


ORDERS = "source.p.orders"
STARRED = model("a", "select * from s.b", "model.p.b") | model("b", "select * from raw.orders", ORDERS)


def test_star_is_expanded_in_dependency_order(load, space):
    nodes = model("a", "select * from s.b", "model.p.b") | model("b", "select id as n from raw.orders", ORDERS)
    assert load({"manifest.json": manifest(nodes)}).files[0].status == "success"
    assert arrows(space.edges()) == {"raw.orders.id -> s.b.n data", "s.b.n -> s.a.n data"}


def test_star_of_a_source_waits_for_a_catalog(space, tmp_path):
    write(tmp_path, {"target/manifest.json": manifest(STARRED)})
    (problem,) = by_job(space.load("target"))["models/b.sql"].problems
    assert (problem.line, problem.status, "dbt docs generate" in problem.message) == (1, "missing-metadata", True)
    assert arrows(space.edges()) == {"raw.orders -> s.b data opaque", "s.b -> s.a data opaque"}

    write(tmp_path, {"target/catalog.json": catalog("raw", "orders", "Id")})
    assert {file.status for file in space.load("target").files} == {"success", "skipped", "unchanged"}
    assert arrows(space.edges()) == {"raw.orders.Id -> s.b.Id data", "s.b.Id -> s.a.Id data"}
    assert descriptions(space) == {"the Id"}


def test_catalog_of_another_target_is_not_used(load):
    report = load({"manifest.json": manifest(STARRED), "catalog.json": catalog("dev", "orders", "id")})
    assert by_job(report)["models/b.sql"].status == "missing-metadata"


def test_damaged_catalog_is_named(load):
    report = load({"manifest.json": manifest({}), "catalog.json": catalog("raw", "orders", "id")[:-9]})
    assert any("catalog.json is left out" in problem.message for file in report.files for problem in file.problems)


def test_ddl_in_other_files_gives_the_columns_of_sources(load, space):
    load({"manifest.json": manifest(STARRED), "z.sql": "CREATE TABLE raw.orders (id int)"})
    assert arrows(space.edges()) == {"raw.orders.id -> s.b.id data", "s.b.id -> s.a.id data"}


def test_uncompiled_model_is_rendered_from_its_source(load, space):
    nodes = model("e", "select id from {{ source('app', 'orders') }}", ORDERS, compiled=False, materialized="ephemeral")
    sql = "{{ config(post_hook='analyze {{ this }}') }} {# note #} select e.id from {{ ref('e') }} e"
    nodes |= model("a", sql, "model.p.e", compiled=False)
    nodes |= model("b", "select {{ cents('id') }} from {{ ref('e') }}", "model.p.e", compiled=False)
    macro = {"name": "cents", "package_name": "p", "macro_sql": "{% macro cents(c) %}{{ c }} * 100 as n{% endmacro %}"}
    assert load({"manifest.json": manifest(nodes, macros={"macro.p.cents": macro})}).ok
    assert arrows(space.edges()) == {"raw.orders.id -> s.a.id data", "raw.orders.id -> s.b.n data"}


def test_each_model_is_a_job_with_its_own_lines(load, space):
    nodes = model("a", "select\n  1 as one,\n  id * 2 as n\nfrom raw.orders", ORDERS)
    raw = "{{ config(\n tags='x'\n) }}\nselect\n  1 as one,\n  id * {{ 2 }} as n\nfrom {{ source('app', 'orders') }}"
    nodes["model.p.a"] |= {"raw_code": raw, "original_file_path": "models/marts/a.sql"}
    load({"target/manifest.json": manifest(nodes)})
    assert {(e.job, e.file, e.line) for e in space.edges() if e.source_column} == {(*["models/marts/a.sql"] * 2, 6)}


def test_model_that_leaves_the_manifest_is_retired(load, space):
    kept = model("a", "select id from raw.orders", ORDERS)
    load({"manifest.json": manifest(kept | model("b", "select id from raw.orders", ORDERS))})
    files = by_job(load({"manifest.json": manifest(kept)}))
    assert (files["models/a.sql"].status, files["models/b.sql"].status) == ("unchanged", "retired")
    assert arrows(space.edges()) == {"raw.orders.id -> s.a.id data"}


@pytest.mark.parametrize("damage", ["Access denied", manifest({})[:-9], ""])
def test_damaged_manifest_retires_no_model(space, tmp_path, damage):
    space.load(write(tmp_path / "p", {"manifest.json": manifest(model("a", "select id from raw.orders", ORDERS))}))
    assert not space.load(write(tmp_path / "p", {"manifest.json": damage})).ok
    assert arrows(space.edges()) == {"raw.orders.id -> s.a.id data"}


def test_model_that_was_not_compiled_is_not_sure_of_its_variables(load, space):
    nodes = model("a", "select {{ var('c', 'id') }} as v from {{ source('app', 'orders') }}", ORDERS, compiled=False)
    (problem,) = by_job(load({"manifest.json": manifest(nodes)}))["models/a.sql"].problems
    assert "--var c=VALUE" in problem.message and all(e.assumed for e in space.edges() if e.source_column)
    assert load({"manifest.json": manifest(nodes)}, variables={"c": "n"}).ok
    assert arrows(space.edges()) == {"raw.orders.n -> s.a.v data"}


def test_name_without_a_database_is_in_the_targets(load, space):
    nodes = model("b", "select 1 as id") | model("a", "select id from s.b", "model.p.b")
    load({"manifest.json": manifest({key: node | {"database": "dw"} for key, node in nodes.items()})})
    assert arrows(space.edges()) == {"dw.s.b.id -> dw.s.a.id data"}


def test_path_in_a_manifest_stays_in_its_project(load):
    nodes = model("a", "select id from raw.orders", ORDERS)
    nodes["model.p.a"]["original_file_path"] = "..\\..\\/etc/a.sql"
    assert "p/etc/a.sql" in by_job(load({"p/target/manifest.json": manifest(nodes)}))


def test_python_and_broken_models_keep_their_tables(load, space):
    nodes = model("py", "def model(dbt, session): ...", ORDERS) | model("bad", "select from from raw.orders (", ORDERS)
    nodes["model.p.py"]["language"] = "python"
    files = load({"manifest.json": manifest(nodes)}).files
    assert arrows(space.edges()) == {"raw.orders -> s.py data opaque", "raw.orders -> s.bad data opaque"}
    assert {(one.job, one.status) for one in files if one.problems} == {
        (f"models/{n}.sql", "partial") for n in ("py", "bad")
    }


def test_parent_that_the_sql_does_not_read_is_a_reference(load, space):
    load({"manifest.json": manifest(model("a", '-- depends_on: "raw"."orders"\nselect 1 as n', ORDERS))})
    assert space.edges() == []
    assert [(one.dataset, one.column, one.job) for one in space.impact("orders").references] == [
        ("raw.orders", None, "models/a.sql")
    ]


def test_incremental_model_reads_itself_and_merges_on_its_key(load, space):
    sql = "select id as n, seen from raw.orders where seen > (select max(seen) from s.a)"
    assert load({"manifest.json": manifest(model("a", sql, ORDERS, materialized="incremental", unique_key="n"))}).ok
    assert {edge for edge in arrows(space.edges()) if "control" in edge} == {
        f"{column} -> s.a row-control" for column in ("raw.orders.id", "raw.orders.seen", "s.a.seen")
    }


def test_snapshot_has_the_columns_that_dbt_adds(load, space):
    config = {"strategy": "timestamp", "unique_key": "id", "updated_at": "seen"}
    config["snapshot_meta_column_names"] = {"dbt_valid_to": "until"}
    nodes = model("h", "select id, seen from raw.orders", ORDERS, kind="snapshot", **config)
    load({"manifest.json": manifest(nodes | model("a", "select * from s.h", "snapshot.p.h"))})
    assert {
        "raw.orders.id -> s.h.dbt_scd_id data",
        "raw.orders.seen -> s.h.until data",
        "raw.orders.id -> s.h row-control",
        "s.h.dbt_valid_from -> s.a.dbt_valid_from data",
    } <= arrows(space.edges())


def test_exposure_is_a_report_of_the_models_behind_its_metrics(load, space):
    nodes = model("a", "select id from raw.orders", ORDERS)
    nodes["model.p.a"] |= {"description": "All orders", "columns": {"ID": {"name": "ID", "description": "Its key"}}}
    measure = {"name": "ids", "agg": "count", "expr": "id"}
    sections = {
        "semantic_models": {"semantic_model.p.m": {"depends_on": {"nodes": ["model.p.a"]}, "measures": [measure]}},
        "metrics": {"metric.p.n": {"type_params": {"measure": {"name": "ids"}}}},
        "exposures": {"exposure.p.kpis": {"name": "kpis", "depends_on": {"nodes": ["metric.p.n"]}}},
    }
    load({"manifest.json": manifest(nodes, **sections)})
    assert "kpis" in names(space.impact("orders.id"))
    assert {row["name"] for row in space.query("SELECT ?name WHERE { [] a pg:Report ; rdfs:label ?name }")} == {"kpis"}
    assert descriptions(space) == {"All orders", "Its key"}


def test_hooks_are_traced_or_named(load, space):
    hooks = [{"sql": "insert into s.log (n) select id from {{ this }}"}, {"sql": "{{ grant_all() }}"}]
    nodes = model("a", "select id from raw.orders", ORDERS, **{"post-hook": hooks})
    file = by_job(load({"manifest.json": manifest(nodes)}))["models/a.sql"]
    assert "s.a.id -> s.log.n data" in arrows(space.edges())
    assert file.notes == ["A hook is not traced, as the macro grant_all is not defined."]


def test_adapter_gives_the_dialect(load, space):
    nodes = model("a", "with t as (select top 1 [id] from raw.orders) select n = id from t", ORDERS)
    file = by_job(load({"manifest.json": manifest(nodes, adapter="sqlserver")}, dialect="oracle"))["models/a.sql"]
    assert (file.dialect, arrows(space.edges())) == ("tsql", {"raw.orders.id -> s.a.n data"})


def test_passwords_are_left_out(load, space):
    sql = "select id, 'host=h password=hunter2' as link from raw.orders"
    load({"manifest.json": manifest(model("a", sql, ORDERS))})
    assert "hunter2" not in space.query("SELECT * WHERE { ?s ?p ?o }").render("json")


@pytest.mark.parametrize(
    ("text", "message"),
    [(manifest({})[:-9], "malformed"), (manifest(None), 'no "nodes"'), (manifest({"model.p.a": 1}), "not an object")],
)
def test_damaged_manifest_is_refused(load, text, message):
    (file,) = load({"manifest.json": text}).files
    assert file.status == "other-error" and message in file.problems[0].message


def test_public_manifests(space):
    files = space.load(shared("corpus/etl/dbt")).files
    assert [file.path.rpartition("/")[2] for file in files if file.status == "skipped"] == ["snowflake-catalog.json"]
    assert [(file.job, file.problems) for file in files if file.problems] == []
    assert sum(file.job.endswith("/customers.sql") for file in files if file.job) == 4  # one is disabled
    found = {edge.lower().replace("analytics__build.util.", "") for edge in arrows(space.edges())}
    assert {
        "raw_orders.user_id -> stg_orders.customer_id data",
        "raw_payments.amount -> stg_payments.amount data",
        "stg_payments.amount -> customers.customer_lifetime_value data",
        "stg_orders.order_date -> customers.first_order data",
        "stg_payments.order_id -> customers row-control",
        "stg_orders.customer_id -> customers row-control",
    } <= found
    assert "stg_orders.customer_id -> customers.customer_id data" not in found

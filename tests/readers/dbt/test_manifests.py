import json

import pytest

from tests.support import arrows, names, shared, write


def model(name, sql, *parents, kind="model", compiled=True, **config):
    node = {
        **{"resource_type": kind, "name": name, "alias": name, "database": None, "schema": "s"},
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


ORDERS = "source.p.orders"
STARRED = model("a", "select * from s.b", "model.p.b") | model("b", "select * from raw.orders", ORDERS)


def test_star_is_expanded_in_dependency_order(load, space):
    nodes = model("a", "select * from s.b", "model.p.b") | model("b", "select id as n from raw.orders", ORDERS)
    assert load({"manifest.json": manifest(nodes)}).files[0].status == "success"
    assert arrows(space.edges()) == {"raw.orders.id -> s.b.n data", "s.b.n -> s.a.n data"}


def test_star_of_a_source_waits_for_a_catalog(space, tmp_path):
    write(tmp_path, {"target/manifest.json": manifest(STARRED)})
    (file,) = space.load("target").files
    assert file.status == "missing-metadata"
    assert "model b: line 1 of its SQL" in file.problems[0].message and "catalog.json" in file.problems[0].message
    assert arrows(space.edges()) == {"raw.orders -> s.b data opaque", "s.b -> s.a data opaque"}

    write(tmp_path, {"target/catalog.json": catalog("raw", "orders", "Id")})
    assert {file.status for file in space.load("target").files} == {"success", "skipped"}
    assert arrows(space.edges()) == {"raw.orders.Id -> s.b.Id data", "s.b.Id -> s.a.Id data"}
    assert descriptions(space) == {"the Id"}


def test_catalog_of_another_target_is_not_used(load):
    report = load({"manifest.json": manifest(STARRED), "catalog.json": catalog("dev", "orders", "id")})
    assert {file.status for file in report.files} == {"missing-metadata", "skipped"}


def test_damaged_catalog_is_named(load):
    report = load({"manifest.json": manifest({}), "catalog.json": catalog("raw", "orders", "id")[:-9]})
    assert any("catalog.json is left out" in problem.message for file in report.files for problem in file.problems)


def test_ddl_in_other_files_gives_the_columns_of_sources(load, space):
    load({"manifest.json": manifest(STARRED), "z.sql": "CREATE TABLE raw.orders (id int)"})
    assert arrows(space.edges()) == {"raw.orders.id -> s.b.id data", "s.b.id -> s.a.id data"}


def test_uncompiled_model_is_read_if_its_jinja_is_only_references(load, space):
    nodes = model("e", "select id from {{ source('app', 'orders') }}", ORDERS, compiled=False, materialized="ephemeral")
    sql = "{{ config(post_hook='analyze {{ this }}') }} {# note #} select e.id from {{- ref('e') -}} e"
    nodes |= model("a", sql, "model.p.e", compiled=False)
    nodes |= model("b", "select {{ cents('id') }} from {{ ref('e') }}", "model.p.e", compiled=False)
    (file,) = load({"manifest.json": manifest(nodes)}).files
    assert arrows(space.edges()) == {"raw.orders.id -> s.a.id data", "raw.orders -> s.b data opaque"}
    assert (file.status, [problem.fragment for problem in file.problems]) == ("partial", ["{{ cents('id') }}"])


def test_python_and_broken_models_keep_their_tables(load, space):
    nodes = model("py", "def model(dbt, session): ...", ORDERS) | model("bad", "select from from raw.orders (", ORDERS)
    nodes["model.p.py"]["language"] = "python"
    (file,) = load({"manifest.json": manifest(nodes)}).files
    assert arrows(space.edges()) == {"raw.orders -> s.py data opaque", "raw.orders -> s.bad data opaque"}
    assert file.status == "partial"
    assert {problem.message.partition(":")[0] for problem in file.problems} == {"model py", "model bad"}


def test_parent_that_only_a_macro_reads_is_kept(load, space):
    load({"manifest.json": manifest(model("a", '-- depends_on: "raw"."orders"\nselect 1 as n', ORDERS))})
    assert arrows(space.edges()) == {"raw.orders -> s.a data opaque"}


def test_incremental_model_reads_itself_and_merges_on_its_key(load, space):
    sql = "select id as n, seen from raw.orders where seen > (select max(seen) from s.a)"
    (file,) = load(
        {"manifest.json": manifest(model("a", sql, ORDERS, materialized="incremental", unique_key="n"))}
    ).files
    assert file.status == "success"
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
    sections = {
        "semantic_models": {"semantic_model.p.m": {"depends_on": {"nodes": ["model.p.a"]}}},
        "metrics": {"metric.p.n": {"depends_on": {"nodes": ["semantic_model.p.m"]}}},
        "exposures": {"exposure.p.kpis": {"name": "kpis", "depends_on": {"nodes": ["metric.p.n"]}}},
    }
    load({"manifest.json": manifest(nodes, **sections)})
    assert "kpis" in names(space.impact("orders.id"))
    assert {row["name"] for row in space.query("SELECT ?name WHERE { [] a pg:Report ; rdfs:label ?name }")} == {"kpis"}
    assert descriptions(space) == {"All orders", "Its key"}


def test_hooks_are_traced_or_named(load, space):
    hooks = [{"sql": "insert into s.log (n) select id from {{ this }}"}, {"sql": "{{ grant_all() }}"}]
    (file,) = load(
        {"manifest.json": manifest(model("a", "select id from raw.orders", ORDERS, **{"post-hook": hooks}))}
    ).files
    assert "s.a.id -> s.log.n data" in arrows(space.edges())
    assert file.notes == ["Hooks that use macros are not traced: a."]


def test_adapter_gives_the_dialect(load, space):
    nodes = model("a", "with t as (select top 1 [id] from raw.orders) select n = id from t", ORDERS)
    (file,) = load({"manifest.json": manifest(nodes, adapter="sqlserver")}, dialect="oracle").files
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
    statuses = {file.path.rpartition("/")[2]: file.status for file in space.load(shared("corpus/etl/dbt")).files}
    assert statuses.pop("snowflake-catalog.json") == "skipped"
    assert statuses.pop("bigquery-manifest-v4-uncompiled.json") == "partial"
    assert set(statuses.values()) == {"success"}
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

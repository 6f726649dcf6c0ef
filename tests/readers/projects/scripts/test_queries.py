"""Files of one SELECT that fill tables, and the schemas beside them."""

import json
import random
from itertools import pairwise
from pathlib import Path

import pytest

import provgraph
from tests.support import arrows, shared, write

FARES = "select ride_id, cents / 100 as fare from raw.rides"
VIEW = "create view mart.fares as select * from mart.fares_v1"
SCHEMA = "fields:\n- {name: ride_id, type: INTEGER, description: The ride}\n- {name: fare, type: FLOAT}\n"


def data(space):
    """The data edges between columns. An assumed one ends with a question mark."""
    edges = (edge for edge in space.edges() if edge.source_column and edge.kind == "data")
    return {
        f"{e.source_dataset}.{e.source_column} {e.target_dataset}.{e.target_column}" + "?" * e.assumed for e in edges
    }


def written(space, job):
    """A result that has a namesake is shown by its path."""
    return {edge.target_dataset.replace(job, Path(job).stem) for edge in space.edges() if edge.job == job}


def test_the_templated_project_is_one_chain(space):
    report = space.load(shared("cases/projects/templated"), dialect="bigquery")
    assert {file.status for file in report.files} <= {"success", "missing-metadata", "skipped"}
    assert ("raw.rides", "cents") in {(node.dataset, node.column) for node in space.lineage("mart.fares.fare").nodes}
    assert "raw.rides.day -> mart.tips row-control" in arrows(space.edges())
    assert "mart.fares_v1.ride_id mart.fares.ride_id?" in data(space)


def test_a_matched_query_has_assumed_edges_and_says_why(load, space):
    report = load({"mart/fares_v1/query.sql": FARES, "view.sql": VIEW}, dialect="bigquery")
    assert data(space) == {
        "raw.rides.ride_id mart.fares_v1.ride_id?",
        "raw.rides.cents mart.fares_v1.fare?",
        "mart.fares_v1.ride_id mart.fares.ride_id?",
        "mart.fares_v1.fare mart.fares.fare?",
    }
    assert [file.status for file in report.files] == ["missing-metadata", "missing-metadata"]
    assert "assumed to fill mart.fares_v1" in report.files[0].problems[0].message


@pytest.mark.parametrize(
    ("path", "table", "expected"),
    [
        ("mart/fares.sql", "mart.fares", "mart.fares"),
        ("fares.sql", "mart.fares", "mart.fares"),
        ("sql/fares.sql", "mart.fares", "mart.fares"),
        ("fares/query.sql", "mart.fares", "mart.fares"),
        ("jobs/02_mart.fares.sql", "mart.fares", "mart.fares"),
        ("mart/daily/Fares.sql", "mart.fares", "mart.fares"),
        ("a/fares.sql", "fares", "fares"),
        ("a/fares.sql", "{{ db }}.fares", "{{ db }}.fares"),
        ("staging/fares.sql", "mart.fares", "fares"),
        ("staging/fares/query.sql", "mart.fares", "query"),
        ("sql/staging.fares.sql", "mart.fares", "staging.fares"),
        ("sql/rides.sql", "raw.rides", "rides"),
        ("raw/rides.sql", "raw.rides", "rides"),
        ("sql/tips.sql", "raw.tips", "tips"),
    ],
)
def test_a_path_must_end_like_the_table(load, space, path, table, expected):
    load({path: FARES, "reports/v.sql": f"create view v as select fare from {table}"})
    assert written(space, path) == {expected}


@pytest.mark.parametrize(
    "other", ["create table mart.fares (fare int)", "insert into mart.fares (fare) select a from elsewhere"]
)
def test_a_table_that_another_file_defines_or_fills_is_not_matched(load, space, other):
    load({"mart/fares.sql": FARES, "v.sql": "create view v as select fare from mart.fares"})
    assert written(space, "mart/fares.sql") == {"mart.fares"}
    load({"other.sql": other})
    assert written(space, "mart/fares.sql") == {"fares"}


def test_the_match_ends_when_the_table_is_no_longer_read(load, space):
    load({"mart/fares.sql": FARES, "v.sql": "create view v as select fare from mart.fares"})
    load({"v.sql": "create view v as select fare from elsewhere"})
    assert written(space, "mart/fares.sql") == {"fares"}


def test_a_file_of_two_queries_is_not_matched(load, space):
    load({"mart/fares.sql": f"{FARES};\n{FARES}", "v.sql": "create view v as select fare from mart.fares"})
    assert written(space, "mart/fares.sql") == {"fares", "fares#2"}


def test_two_tables_that_fit_alike_are_reported(load, space):
    report = load({"fares.sql": FARES, "v.sql": "create view v as select a.x, b.y from a.fares a, b.fares b"})
    assert written(space, "fares.sql") == {"fares"}
    assert "fits a.fares and b.fares alike" in report.files[0].problems[0].message


def test_any_order_and_split_gives_the_same_edges(tmp_path):
    files = {
        "p/stg/rides/query.sql": "select id, cents from `p.raw.rides`",
        "p/old/rides/query.sql": "select id, pence as cents from `p.raw.old`",
        "p/mart/fares/query.sql": "select * from `p.stg.rides`",
        "p/mart/total/query.sql": "select sum(cents) as total from mart.fares",
        "p/mart/shown/view.sql": "create view `p.mart.shown` as select * from `p.mart.total`",
        "sql/total.sql": "select wrong as total from elsewhere",
    }
    write(tmp_path, files)
    chance = random.Random(1)
    for _ in range(5):
        paths = chance.sample(list(files), len(files))
        cuts = [0, *sorted(chance.sample(range(1, len(paths)), chance.randint(0, 4))), len(paths)]
        with provgraph.open(":memory:") as space:
            for start, end in pairwise(cuts):
                space.load(paths[start:end], dialect="bigquery")
            assert {edge for edge in data(space) if ".id" not in edge} == {
                "p.raw.rides.cents p.stg.rides.cents?",
                "p.raw.old.pence query.cents",
                "p.stg.rides.cents p.mart.fares.cents?",
                "p.mart.fares.cents p.mart.total.total?",
                "p.mart.total.total p.mart.shown.total?",
                "elsewhere.wrong sql/total.sql.total",
            }


@pytest.mark.parametrize(
    ("pattern", "table"),
    [("{grandparent}.{parent}", "mart.fares"), ("dw.{parent}_{stem}", "dw.fares_query"), ('"DW".{parent}', "DW.fares")],
)
def test_a_target_names_the_table_for_certain(load, space, pattern, table):
    assert load({"mart/fares/query.sql": FARES}, target=pattern).ok
    assert data(space) == {f"raw.rides.ride_id {table}.ride_id", f"raw.rides.cents {table}.fare"}


def test_a_target_takes_the_last_query_and_leaves_other_statements(load, space):
    load({"fares.sql": f"insert into log (a) select a from s;\nselect b from s;\n{FARES}"}, target="mart.{stem}")
    assert {"s.a log.a", "s.b fares.sql.b", "raw.rides.cents mart.fares.fare"} <= data(space)


def test_a_check_beside_a_query_does_not_fill_its_table(load, space):
    files = {"mart/fares/query.sql": FARES, "mart/fares/checks.sql": "select fare < 0 as bad from mart.fares"}
    load(files, target="{grandparent}.{parent}")
    assert written(space, "mart/fares/checks.sql") == {"checks"}


def test_ddl_keeps_its_columns_under_a_target(load, space):
    ddl = "create table mart.fares (fare int, ride_id int, note text)"
    assert load(
        {"fares.sql": FARES, "ddl.sql": ddl, "w.sql": "create view w as select * from mart.fares"}, target="mart.{stem}"
    ).ok
    assert "mart.fares.note w.note" in data(space)


@pytest.mark.parametrize("pattern", ["{folder}.{stem}", "a.b.c.d", "mart.", "mart.{stem", "a b"])
def test_a_bad_pattern_is_a_usage_error(run, tmp_path, pattern):
    write(tmp_path, {"q.sql": FARES})
    ran = run("load", "q.sql", "--target", pattern)
    assert ran.code == 2
    assert "{grandparent}" in ran.err


def test_a_path_too_short_for_the_pattern_is_reported(load):
    (file,) = load({"q.sql": FARES}, target="{parent}.{stem}").files
    assert "needs a {parent} folder" in file.problems[0].message


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("schema.yaml", SCHEMA),
        ("schema.yml", SCHEMA.replace("FLOAT}", "FLOAT, description: !include {file: x}}")),
        ("schema.json", json.dumps([{"name": "ride_id", "description": "The ride"}, {"name": "fare"}])),
        (
            "schema.json",
            json.dumps({"schema": {"fields": [{"name": "ride_id", "description": "The ride"}, {"name": "fare"}]}}),
        ),
    ],
)
def test_a_schema_gives_columns_and_descriptions(space, tmp_path, name, content):
    files = {"mart/fares_v1/query.sql": "select * from raw.rides", f"mart/fares_v1/{name}": content, "v.sql": VIEW}
    space.load(write(tmp_path / "p", files), dialect="bigquery")
    assert "mart.fares_v1.fare mart.fares.fare?" in data(space)
    assert "The ride" in repr(space.describe("mart.fares_v1.ride_id"))


def test_a_changed_schema_is_noticed_by_tasks_workers_and_diff(space, tmp_path):
    files = {"fares_v1.sql": "select * from raw.rides", "fares_v1.schema.yaml": SCHEMA, "v.sql": VIEW}
    space.add_task("t", write(tmp_path / "p", files), dialect="bigquery", target="mart.{stem}")
    space.run_task("t", workers=2)
    assert "mart.fares_v1.fare mart.fares.fare" in data(space)
    write(tmp_path / "p", {"fares_v1.schema.yaml": SCHEMA.replace("fare,", "price,")})
    assert "price" in repr(space.diff_folder(tmp_path / "p", against="t"))
    assert space.run_task("t").reread["t/fares_v1.sql"] == "companion"
    assert "mart.fares_v1.price mart.fares.price" in data(space)


def test_a_broken_schema_is_reported_and_the_query_still_counts(space, tmp_path):
    files = {"fares/query.sql": FARES, "fares/schema.yaml": "fields:\n- {name: a\n"}
    report = space.load(write(tmp_path / "p", files), target="{parent}")
    assert "schema.yaml:3 gives no columns, as the YAML is malformed" in report.files[0].problems[0].message
    assert "raw.rides.cents fares.fare" in data(space)


def test_a_schema_says_which_columns_come_through_a_star(space, tmp_path):
    files = {"fares/query.sql": "select *, cents / 100 as fare from raw.rides", "fares/schema.yaml": SCHEMA}
    space.load(write(tmp_path / "p", files), dialect="bigquery", target="{parent}")
    assert data(space) >= {"raw.rides.ride_id fares.ride_id", "raw.rides.cents fares.fare"}
    assert not any(edge.startswith("raw.rides.fare") for edge in data(space))


def test_files_that_build_on_each_other_fill_their_schema_whatever_their_folders(load, space):
    files = {
        "basics/age.sql": "select years from raw.people",
        "scores/risk.sql": "select years as risk from derived.age",
        "scores/final/total.sql": "select risk as total from derived.risk",
        "reports/people.sql": "select total from derived.total",
    }
    load(files)
    assert [written(space, job) for job in files] == [{"derived.age"}, {"derived.risk"}, {"derived.total"}, {"people"}]


def test_table_read_by_a_file_of_the_same_name_is_not_matched(load, space):
    load({"sql/staged/orders.sql": "select id from raw.orders", "sql/orders.sql": "select id from staged.orders"})
    assert data(space) == {"raw.orders.id staged.orders.id?", "staged.orders.id sql/orders.sql.id"}

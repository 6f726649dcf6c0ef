import json
import re

import pytest

from tests.support import write


def test_a_load_ends_with_what_was_found_and_what_would_help(run, tmp_path):
    files = {
        "LICENSE": "MIT",
        "logo.png": b"\x89PNG\0",
        "mart/fares.sql": "select cents as fare from raw.rides",
        "a.sql": "create view a as select fare from mart.fares",
        "b.sql": "create view b as select * from raw.rides",
        "c.sql": "create view c as select * from raw.rides; select from from",
    }
    ran = run("load", write(tmp_path / "p", files).name, "--dialect", "postgres")
    lines = ran.out.splitlines()
    assert lines[-4] == "skipped          2 files: It is in no format that provgraph reads."
    assert lines[-3].endswith(" certain, 1 assumed. Could not read 1 of 5 statements.")
    assert lines[-1] == "Would help most (2 files): load the DDL of raw.rides."
    assert "LICENSE" not in ran.out + ran.err


def test_a_large_load_shows_a_sample_of_its_problems_with_failures_first(run, tmp_path):
    files = {f"q{n}.sql": f"create view v{n} as select a from ${{db}}.t{n}" for n in range(60)}
    ran = run("load", write(tmp_path / "p", files | {"z.sql": "select from from"}).name, "--dialect", "postgres")
    assert len((ran.out + ran.err).splitlines()) < 30
    assert "z.sql:1: syntax error" in ran.err
    assert "Not shown: 51 more problems." in ran.err
    assert ran.out.endswith("Would help most (60 files): give --var db=VALUE.\n")


def test_queries_that_fill_no_table_suggest_a_target(run, tmp_path):
    write(tmp_path / "p", {f"mart/t{n}/query.sql": "select a from s" for n in range(3)})
    assert run("load", "p").out.endswith("--target '{grandparent}.{parent}'.\n")
    assert "Would help" not in run("load", "p", "--target", "{grandparent}.{parent}").out


def edges(run):
    found = json.loads(run("edges", "--format", "json").out)
    return {(one["source_dataset"], one["target_dataset"], one["assumed"]) for one in found}


@pytest.mark.parametrize(
    ("table", "pattern"), [("fares", "{stem}"), ("sql.fares", "{parent}.{stem}"), ("mart.fares", "mart.{stem}")]
)
def test_the_suggested_target_confirms_the_matches(run, tmp_path, table, pattern):
    files = {"sql/fares.sql": "select a from raw.rides", "sql/v.sql": f"create view v as select a from {table}"}
    write(tmp_path / "p", files)
    assert re.findall(r"--target '(.*)'", run("load", "p").out) == [pattern]
    run("load", "p", "--target", pattern)
    assert edges(run) == {("raw.rides", table, False), (table, "v", False)}


@pytest.mark.parametrize(
    "files",
    [
        {"src/fares.sql": "select a from rides", "pages/rides.sql": "select a from fares, rides", "x/y.sql": "table s"},
        {"a/x.sql": "select a from s", "a/y.sql": "select a from s", "d.sql": "create table a.x as select b from t"},
    ],
    ids=["short names", "a table of another file"],
)
def test_no_target_is_suggested_where_it_would_do_harm(run, tmp_path, files):
    write(tmp_path / "p", files)
    printed = run("load", "p").out
    assert "column edge" in printed
    assert "--target" not in printed

"""The `--target` that a load suggests loses no edge."""

import json
import re

import pytest

from tests.support import write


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

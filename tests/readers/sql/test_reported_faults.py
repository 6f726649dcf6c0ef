"""Faults that users have reported against other lineage tools."""

import json

import pytest

from tests.support import SHARED

PATH = SHARED / "cases/sql.jsonl"
CASES = [json.loads(line) for line in PATH.read_text(encoding="utf-8").splitlines()] if PATH.exists() else []


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case_gives_exactly_its_edges(case, space, load):
    report = load({"ddl.sql": case["ddl"], "script.sql": case["sql"]}, dialect=case["dialect"])
    assert [file.problems for file in report.files] == [[], []]
    edges = {
        (f"{e.source_dataset}.{e.source_column}", ".".join(filter(None, (e.target_dataset, e.target_column))), e.kind)
        for e in space.edges()
        if e.source_column
    }
    assert {tuple(map(str.lower, edge)) for edge in edges} == set(map(tuple, case["edges"]))

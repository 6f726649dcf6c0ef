"""Faults that users have reported, against this tool and others.

A case names a table by the last part of its name, and the result of a bare SELECT `_result`. It lists only the edges
that start at a column. An empty dialect is to be detected.
"""

import pytest

from tests.support import shared, shared_cases

PATH = "cases/sql.jsonl"
CASES = shared_cases(PATH)
UNDEFINED = ("* cannot be expanded", "a part of a name is not known until this runs", "}} has no value")


def end_of(dataset, column):
    table = {"script": "_result"}.get(dataset, dataset.rpartition(".")[2])
    return ".".join(filter(None, (table, column))).lower()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case_gives_exactly_its_edges(case, space, load):
    shared(PATH)
    files = {name: case[key] for name, key in (("ddl.sql", "ddl"), ("script.sql", "sql")) if case[key]}
    report = load(files, dialect=case["dialect"] or None)
    edges = {
        (end_of(e.source_dataset, e.source_column), end_of(e.target_dataset, e.target_column), e.kind)
        for e in space.edges()
        if e.source_column
    }
    problems = [problem for file in report.files for problem in file.problems]
    assert edges == set(map(tuple, case["edges"])), problems
    # Nothing is reported, except that a case does not define all of its tables and variables.
    assert [one for one in problems if not any(cause in one.message for cause in UNDEFINED)] == []

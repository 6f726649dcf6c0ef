import csv
import json

import pytest

from tests.support import write

FILES = {
    "good.sql": "CREATE VIEW v AS SELECT a FROM s;\nGRANT SELECT ON v TO reader;",
    "part.sql": "CREATE VIEW w AS SELECT a FROM s;\n\nINSERT INTO t\nSELECT a FROM (s;",
    "unsure.sql": "CREATE VIEW x AS SELECT z FROM s, t;",
    "wrong.sql": "SELECT ((;",
    "empty.sql": "",
}


@pytest.fixture
def shown(load, disk, run):
    load(FILES, into=disk)
    return lambda *words: run("report", *words)


def test_files_are_counted_by_status(shown):
    found = json.loads(shown("--format", "json").out)
    assert set(found["file_counts"].values()) == {1}
    assert {file["path"]: file["status"] for file in found["files"]} == {
        "empty.sql": "other-error",
        "good.sql": "success",
        "part.sql": "partial",
        "unsure.sql": "missing-metadata",
        "wrong.sql": "syntax-error",
    }


def test_text_shows_the_failed_fragments_and_leaves_out_what_went_well(shown):
    text = shown().out
    assert "part.sql:4: syntax error" in text
    assert "SELECT a FROM (s" in text
    assert "good.sql" not in text
    assert text.splitlines()[-1].split()[:2] == ["total", "5"]


def test_one_job_is_found_by_the_ending_of_its_path(shown):
    assert [file["path"] for file in json.loads(shown("part", "--format", "json").out)["files"]] == ["part.sql"]
    assert "No job is named" in shown("other").err


def test_csv_has_every_problem(shown):
    rows = list(csv.DictReader(shown("--format", "csv").out.splitlines()))
    assert {row["path"] for row in rows} == set(FILES)
    assert [(row["line"], row["fragment"]) for row in rows if row["path"] == "part.sql"][-1] == (
        "4",
        "SELECT a FROM (s",
    )


def test_an_unreadable_file_is_listed_until_it_is_fixed(shown, disk, tmp_path):
    disk.load(write(tmp_path, {"good.sql": "SELECT (("}) / "good.sql", dialect="postgres")
    disk.rebuild()
    (file,) = disk.report("good.sql").files
    assert (file.status, file.revision, file.revision_in_force) == ("syntax-error", 2, 1)
    assert "revision 1 stays in force" in shown().out
    disk.load(write(tmp_path, FILES) / "good.sql", dialect="postgres")
    assert disk.report("good.sql").ok


def test_each_statement_has_its_status(shown):
    found = json.loads(shown("--format", "json").out)
    statements = {file["path"]: [(one["line"], one["status"]) for one in file["statements"]] for file in found["files"]}
    assert statements == {
        "empty.sql": [],
        "good.sql": [(1, "success")],
        "part.sql": [(1, "success"), (3, "syntax-error")],
        "unsure.sql": [(1, "missing-metadata")],
        "wrong.sql": [(1, "syntax-error")],
    }
    assert list(found["statement_counts"].values()) == [2, 0, 2, 1, 0]
    assert "1 of 2 statements traced in full" in shown().out


def test_csv_puts_a_problem_beside_its_statement(shown):
    rows = csv.DictReader(shown("part.sql", "--format", "csv").out.splitlines())
    assert [(row["statement_line"], row["status"], row["line"]) for row in rows] == [
        ("1", "success", ""),
        ("3", "syntax-error", "4"),
    ]

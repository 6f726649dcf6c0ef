import contextlib
import csv
import json
import os
import subprocess
import sys

import pytest

from tests.support import ROOT, arrows, write

GOOD = "CREATE VIEW v AS SELECT a FROM s;"
BAD = {
    "absent.sql": (None, "absent.sql:1: there is no such file"),
    "empty.sql": (" \n", "empty.sql:1: the file is empty"),
    "binary.sql": (b"PK\n\x03\x04\0\0\x01", "binary.sql:2: the file is binary"),
    "noise.sql": (bytes(range(1, 30)) * 9, "noise.sql:1: the file is binary"),
    "broken.sql": ("\nCREATE VIEW v AS\nSELECT a FROM (s;", "broken.sql:3: syntax error"),
    "letter.txt": ("Dear reader", "letter.txt:1: the file is in no format"),
    "x" * 300: (None, ":1: the file cannot be read"),
}


@pytest.mark.parametrize("name", BAD, ids=lambda name: name[:12])
def test_a_bad_file_gives_file_line_and_cause_and_harms_nothing(run, disk, tmp_path, name):
    content, message = BAD[name]
    write(tmp_path, {"good.sql": GOOD} | ({} if content is None else {name: content}))
    together, alone = run("load", "good.sql", name), run("load", name)
    assert (together.code, alone.code) == (3, 1)
    assert message in together.err
    assert message in alone.err
    assert arrows(disk.edges()) == {"s.a -> v.a data"}


@pytest.mark.parametrize(("files", "said"), [({}, "holds no files"), ({"a.md": "# A"}, "Nothing was loaded")])
def test_a_folder_with_nothing_to_read_fails_and_makes_no_store(run, tmp_path, files, said):
    (tmp_path / "in").mkdir()
    ran = run("load", write(tmp_path / "in", files))
    assert (ran.code, said in ran.err, (tmp_path / ".provgraph").exists()) == (1, True, False)


def test_the_summary_names_the_dialect_and_what_was_skipped(run, tmp_path):
    write(tmp_path, {"in/a.sql": "SELECT TOP 1 a FROM [dbo].[s]\nGO", "in/notes.md": "# Notes"})
    ran = run("load", "in")
    assert ran.code == 0
    assert all(
        part in ran.out for part in ("1 file: It is in no format", "2 files: 1 success, 1 skipped", "Read as tsql (1)")
    )


def test_the_summary_does_not_offer_to_override_a_dbt_adapter(run):
    manifest = str(ROOT / "data/demo/manifest.json")
    assert "Read as postgres (3); --dialect overrides that for SQL scripts." in run("load", manifest).out
    file = json.loads(run("load", manifest, "--dialect", "mysql", "--format", "json").out)["files"][0]
    assert file["dialect"] == "postgres"


def test_json_and_csv_hold_each_problem(run, tmp_path):
    write(tmp_path, {"a.sql": f"{GOOD}\nSELECT a FROM (s;"})
    (file,) = json.loads(run("load", "a.sql", "--format", "json").out)["files"]
    (row,) = csv.DictReader(run("load", "a.sql", "--format", "csv").out.splitlines())
    (problem,) = file["problems"]
    assert (file["path"], file["status"], problem["line"], problem["fragment"]) == (
        "a.sql",
        "partial",
        2,
        row["fragment"],
    )
    assert (row["line"], row["fragment"]) == ("2", "SELECT a FROM (s")


def test_variables_come_from_the_command_line(run, disk, tmp_path):
    write(tmp_path, {"a.sql": "CREATE VIEW v AS SELECT a FROM ${db}.s WHERE ${test};"})
    assert run("load", "a.sql", "--var", "db").code == 2
    assert run("load", "a.sql", "--var", "db=d", "--var", "test=b = 1").code == 0
    assert arrows(disk.edges()) == {"d.s.a -> v.a data", "d.s.b -> v row-control"}


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar_and_stdout_only_the_result(tmp_path):
    write(tmp_path, {"in/first.sql": GOOD, "in/second.sql": GOOD})
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "provgraph", "load", "in", "--workers", "2", "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as load:
        os.close(terminal)
        shown = b""
        with os.fdopen(screen, "rb", buffering=0) as reading, contextlib.suppress(OSError):
            while chunk := reading.read(4096):
                shown += chunk
        assert len(json.load(load.stdout)["files"]) == 2
    assert b"Storing 2 records" in shown

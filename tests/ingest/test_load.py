import shutil
import subprocess
import sys

import pytest

import provgraph
from tests.support import arrows, write

A = "CREATE VIEW v AS SELECT a FROM s;"
B = "CREATE VIEW v AS SELECT b FROM s;"
BROKEN = "CREATE VIEW v AS\nSELECT ((;"


def statuses(report):
    return [file.status for file in report.files]


def history(space):
    return [(row["number"], row["status"]) for row in space.query(template="revisions")]


@pytest.mark.parametrize("script", [A, f"{A}\n{BROKEN}", BROKEN, "", "SELECT id FROM a, b;"])
def test_loading_again_adds_no_record_and_reports_the_same_problems(load, space, script):
    (first,) = load(script).files
    edges = space.edges()
    (again,) = load(script).files
    assert (again.status, again.problems) == (first.status.replace("success", "unchanged"), first.problems)
    assert (len(list(space.records())), space.edges()) == (1, edges)


def test_an_edited_file_loses_the_edges_that_it_no_longer_has(load, space):
    load(A)
    load(B)
    assert arrows(space.edges()) == {"s.b -> v.b data"}
    load("-- nothing is left")
    assert space.edges() == []


def test_going_back_is_a_third_revision(load, space):
    for script in (A, B, A):
        load(script)
    assert history(space) == [(1, "success"), (2, "success"), (3, "success")]
    assert len({record.id for record in space.records()}) == 3
    assert arrows(space.edges()) == {"s.a -> v.a data"}


def test_other_settings_make_a_new_revision(load, space):
    load(A)
    assert statuses(load(A, default_schema="x")) == ["success"]
    assert arrows(space.edges()) == {"x.s.a -> x.v.a data"}


@pytest.mark.parametrize("order", [1, -1])
def test_a_drop_and_a_create_retire_no_other_files_lineage(load, space, order):
    files = [{"fill.sql": "INSERT INTO t (a) SELECT a FROM s;"}, {"reset.sql": "DROP TABLE t; CREATE TABLE t (a int);"}]
    for one in files[::order]:
        load(one)
    assert arrows(space.edges()) == {"s.a -> t.a data"}


@pytest.mark.parametrize("content", [BROKEN, b"\x00\x01\x02"])
def test_a_file_that_fails_whole_keeps_its_edges(load, space, content):
    load(A)
    (file,) = load(content).files
    assert file.notes == ["Its previous revision stays in force."]
    assert arrows(space.edges()) == {"s.a -> v.a data"}


def test_a_file_that_is_restored_to_what_it_was_clears_its_failure(load, space):
    for script in (A, BROKEN, A, BROKEN, A):
        load(script)
    assert history(space) == [(1, "success"), (2, "syntax-error"), (3, "success"), (4, "syntax-error"), (5, "success")]
    assert space.report().ok


def test_moving_a_checkout_with_its_store_doubles_nothing(tmp_path, monkeypatch):
    write(tmp_path, {"here/sql/v.sql": A})
    with provgraph.open("here/.provgraph") as space:
        space.load("here/sql")
    shutil.move("here", "there")
    monkeypatch.chdir("there/sql")
    with provgraph.open() as space:
        assert statuses(space.load("v.sql")) == ["unchanged"]
        assert [job.name for job in space.jobs()] == ["sql/v.sql"]


def test_the_original_is_kept_byte_for_byte(load, space):
    content = f"{A}\r\n".encode("utf-16")
    load(content)
    (row,) = space.query("SELECT ?digest { ?file pg:sha256 ?digest }")
    assert space._store.log().original(space._store.space_id(), row["digest"]) == content


def test_a_load_that_comes_between_is_taken_into_account(disk, tmp_path):
    write(tmp_path, {"v.sql": "CREATE VIEW v AS SELECT * FROM s;", "ddl.sql": "CREATE TABLE s (a int);"})

    def progress(done, total, what):
        if what.startswith("Storing"):
            with provgraph.open() as other:
                other.load("ddl.sql")

    assert disk.load("v.sql", progress=progress).ok
    assert arrows(disk.edges()) == {"s.a -> v.a data"}


def test_processes_that_load_at_once_lose_and_double_nothing(disk, tmp_path):
    files = {f"views/{n}.sql": f"CREATE VIEW v{n} AS SELECT * FROM s;" for n in range(5)}
    write(tmp_path, {**files, "ddl.sql": "CREATE TABLE s (a int);", "both.sql": A})
    command = [sys.executable, "-m", "provgraph", "load", "both.sql"]
    loads = [subprocess.Popen([*command, path], stdout=subprocess.DEVNULL) for path in ("views", "ddl.sql")]
    assert {one.wait() for one in loads} <= {0, 3}
    assert arrows(disk.edges()) == {f"s.a -> v{n}.a data" for n in ("", *range(5))}
    assert len({record.id for record in disk.records()}) == len(list(disk.records()))
    assert disk.report().ok


def test_a_namesake_in_another_schema_is_noted(load):
    report = load({"ddl.sql": "CREATE TABLE sales.s (a int);", "v.sql": A})
    assert "kept apart from sales.s" in report.files[1].notes[0]


@pytest.mark.parametrize(
    "options",
    [
        {"dialect": "postgress"},
        {"namespace": " "},
        {"encoding": "rot13"},
        {"workers": 0},
        {"variables": {"": "x"}},
        {"variables": {"x": None}},
        {"variables": {"x": "\udcff"}},
        {"rules": "absent.toml"},
        {"rules": ["shell"]},
    ],
    ids=ascii,
)
def test_a_wrong_option_is_refused_before_a_store_is_made(load, disk, options):
    with pytest.raises(provgraph.UsageError):
        load(A, into=disk, **options)
    assert not disk.folder.exists()


def test_a_fact_about_a_routine_is_not_a_namesake_of_a_table(load):
    script = "CREATE TABLE w (v int); CREATE PROCEDURE w() LANGUAGE sql AS $$ CREATE TEMP TABLE w (v int) $$;"
    assert load(script).files[0].notes == []

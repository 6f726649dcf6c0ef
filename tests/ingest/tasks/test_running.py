import os
import shutil

import pytest

import provgraph
from provgraph.model.current_user import authenticated_user
from tests.support import arrows, write

FILES = {
    "ddl.sql": "CREATE TABLE s (a int);",
    "views/v.sql": "CREATE VIEW v AS SELECT * FROM s;",
    "views/w.sql": "CREATE VIEW w AS SELECT b FROM other;",
}


@pytest.fixture
def source(space, tmp_path):
    space.add_task("t", write(tmp_path / "sql", FILES), dialect="postgres")
    assert space.run_task("t").counts == {"success": 3}
    return tmp_path / "sql"


def statuses(run):
    return {file.path: file.status for file in run.files if file.status != "unchanged"}


def test_an_import_with_nothing_changed_parses_nothing_and_a_full_one_stores_no_revision(space, source):
    assert (space.run_task("t").parsed, space.run_task("t", "full").parsed) == (0, 3)
    assert [one.number for one in space.revisions("v.sql")] == [1]


def test_a_changed_file_costs_itself_and_what_depends_on_it(space, source):
    write(source, {"ddl.sql": "CREATE TABLE s (a int, c int);"})
    assert space.run_task("t").reread == {"t/ddl.sql": "content", "t/views/v.sql": "upstream"}
    assert "s.c -> v.c data" in arrows(space.edges())


def test_an_edit_that_keeps_the_size_and_the_time_is_noticed(space, source):
    before = (source / "views/w.sql").stat()
    write(source, {"views/w.sql": FILES["views/w.sql"].replace(" b ", " c ")})
    os.utime(source / "views/w.sql", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert statuses(space.run_task("t")) == {"t/views/w.sql": "success"}


def test_other_settings_read_every_file_again(space, source):
    space.set_task("t", default_schema="dw")
    assert set(space.run_task("t").reread.values()) == {"settings"}
    assert arrows(space.edges()) == {"dw.s.a -> dw.v.a data", "dw.other.b -> dw.w.b data"}


def test_a_deleted_file_is_retired_and_may_come_back(space, source):
    (source / "views/w.sql").unlink()
    assert statuses(space.run_task("t")) == {"t/views/w.sql": "retired"}
    assert arrows(space.edges()) == {"s.a -> v.a data"}
    assert "t/views/w.sql" not in [file.path for file in space.report().files]
    assert space.original("w.sql").decode() == FILES["views/w.sql"]
    assert statuses(space.run_task("t")) == {}
    write(source, FILES)
    space.run_task("t")
    assert [one.status for one in space.revisions("w.sql")] == ["success", "retired", "success"]
    assert "other.b -> w.b data" in arrows(space.edges())


def test_a_file_that_is_now_excluded_is_retired(space, source):
    space.set_task("t", exclude="W.*")
    assert statuses(space.run_task("t")) == {"t/views/w.sql": "retired"}


def test_moving_the_source_doubles_nothing(space, source, tmp_path):
    space.set_task("t", source=source.rename(tmp_path / "moved"))
    assert space.run_task("t").counts == {"unchanged": 3}


@pytest.mark.parametrize("left", [None, {}, {"README.md": "# Moved"}, {".keep": ""}])
def test_a_missing_or_empty_source_is_an_error_and_retires_nothing(space, source, left):
    before = space.edges()
    shutil.rmtree(source)
    if left is not None:
        write(source, left).mkdir(exist_ok=True)
    for mode in ("incremental", "full"):
        run = space.run_task("t", mode)
        assert (run.status, str(source) in run.error) == ("failed", True)
    assert space.edges() == before
    assert [run.status for run in space.task_runs("t")] == ["success", "failed", "failed"]


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_what_is_behind_a_broken_link_is_not_retired(space, source, tmp_path):
    space.set_task("t", include="*.sql")
    (source / "views").rename(tmp_path / "mount")
    (source / "views").symlink_to(tmp_path / "mount")
    assert space.run_task("t").counts == {"unchanged": 3}
    before = space.edges()
    shutil.rmtree(tmp_path / "mount")
    assert space.run_task("t").status == "partial"
    assert space.edges() == before


def test_a_file_that_is_no_longer_recognised_fails_and_keeps_its_lineage(space, source):
    write(source, {"x.txt": "CREATE VIEW x AS SELECT a FROM s;"})
    space.run_task("t")
    write(source, {"x.txt": "CREA"})
    assert statuses(space.run_task("t")) == {"t/x.txt": "other-error"}
    assert "s.a -> x.a data" in arrows(space.edges())


def test_a_file_with_problems_is_reported_every_time_and_parsed_once(space, source):
    write(source, {"bad.sql": "SELECT a FROM (s;"})
    first, second = space.run_task("t"), space.run_task("t")
    assert (first.parsed, second.parsed, second.status, second.failed) == (1, 0, "partial", ["t/bad.sql"])
    assert second.files[0].problems == first.files[0].problems != []


def test_a_rerun_reads_the_failed_files_alone(space, source):
    write(source, {"bad.sql": "SELECT a FROM (s;"})
    space.run_task("t")
    write(source, {"bad.sql": "SELECT a FROM s;", "views/w.sql": "SELECT 1;", "new.sql": "SELECT 2;"})
    (source / "views/v.sql").unlink()
    run = space.run_task("t", "failed")
    assert ([(file.path, file.status) for file in run.files], run.ok) == ([("t/bad.sql", "success")], True)
    assert arrows(space.edges()) == {"s.a -> v.a data", "other.b -> w.b data", "s.a -> bad.a data"}


def test_a_trial_reads_a_sample_with_its_ddl_and_stores_nothing(disk, tmp_path):
    views = {f"v{n:02}.sql": f"CREATE VIEW v{n} AS SELECT * FROM s;" for n in range(19)}
    trial = disk.try_task("t", 2, source=write(tmp_path / "sql", {**views, "z.sql": FILES["ddl.sql"]}))
    assert (trial.total, [file.path for file in trial.files], trial.ok) == (20, ["t/v00.sql", "t/v10.sql"], True)
    assert arrows(trial.edges) == {"s.a -> v0.a data", "s.a -> v10.a data"}
    assert not disk.folder.exists()


def test_a_trial_of_a_stored_task_changes_neither_it_nor_the_lineage(space, source):
    records = len(list(space.records()))
    assert "x.s.a -> x.v.a data" in arrows(space.try_task("t", default_schema="x").edges)
    assert "s.a -> v.a data" in arrows(space.try_task("t").edges)
    assert len(list(space.records())) == records


def test_two_tasks_may_read_one_folder_and_removing_one_retires_only_its_own(space, source):
    space.add_task("eu", source, namespace="eu")
    space.run_task("eu")
    assert {edge.target_namespace for edge in space.edges()} == {"default", "eu"}
    space.remove_task("t")
    assert {edge.target_namespace for edge in space.edges()} == {"eu"}
    assert [task.name for task in space.tasks()] == ["eu"]


@pytest.mark.parametrize("name", ["sql", "other"])
def test_a_task_takes_over_files_that_were_loaded_by_hand(space, tmp_path, name):
    space.load(write(tmp_path / "sql", FILES))
    space.add_task(name, "sql")
    assert space.run_task(name).ok
    (tmp_path / "sql/views/w.sql").unlink()
    space.run_task(name)
    assert {(edge.job, edge.target_dataset) for edge in space.edges()} == {(f"{name}/views/v.sql", "v")}


def test_a_task_and_a_load_never_overwrite_each_others_jobs(space, source, load):
    (refused,) = load({"t/views/w.sql": "SELECT 1;"}).files
    assert 'belongs to the task "t"' in refused.problems[0].message
    load({"t/x.sql": "CREATE VIEW x AS SELECT a FROM s;"})
    write(source, {"x.sql": "SELECT 1;"})
    assert statuses(space.run_task("t")) == {"t/x.sql": "other-error"}
    assert {"other.b -> w.b data", "s.a -> x.a data"} <= arrows(space.edges())


def test_a_task_takes_only_files_of_its_kind_and_event_files_only_once(space, source):
    event = """{"eventType": "COMPLETE", "eventTime": "2026-01-01T00:00:00Z", "producer": "urn:p", "schemaURL": "urn:s",
        "run": {"runId": "0176a8c2-fe01-7439-87e6-56a1a1b4029f"}, "job": {"namespace": "n", "name": "j"},
        "inputs": [{"namespace": "n", "name": "i"}], "outputs": [{"namespace": "n", "name": "o"}]}"""
    write(source, {"run.json": event})
    assert statuses(space.run_task("t")) == {"t/run.json": "skipped"}
    space.add_task("events", source, kind="openlineage")
    assert [space.run_task("events").counts for _ in range(2)] == [
        {"skipped": 3, "success": 1},
        {"skipped": 3, "unchanged": 1},
    ]


def test_a_revision_keeps_its_file_its_run_and_its_user(space, source):
    edited = "-- caf\xe9\r\nCREATE TABLE s (a int, c int);".encode("cp1252")
    write(source, {"ddl.sql": edited})
    token = authenticated_user.set("ann")
    try:
        space.run_task("t")
    finally:
        authenticated_user.reset(token)
    space.rebuild()
    assert [(one.task_run, one.user) for one in space.revisions("v.sql")] == [("t#1", None), ("t#2", "ann")]
    assert (space.original("ddl.sql"), space.original("ddl.sql", 1)) == (edited, FILES["ddl.sql"].encode())
    assert (space.task_runs()[-1].user, space.run_task("t").parsed) == ("ann", 0)
    with pytest.raises(provgraph.UnknownNameError, match="have one: 1, 2"):
        space.original("ddl.sql", 3)


def test_a_script_without_a_dialect_has_that_of_its_space(space, load):
    space.set_profile(dialect="SQLServer")
    assert load("SELECT a FROM s;", dialect=None).files[0].dialect == "tsql"

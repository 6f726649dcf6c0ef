import os

import pytest

from provgraph.ingest import discover
from tests.support import arrows, write

SQL = "CREATE VIEW v AS SELECT a FROM s;"


def statuses(report):
    return {file.path.replace("\\", "/"): file.status for file in report.files}


def test_files_are_told_apart_by_content_and_every_other_is_listed(space, tmp_path):
    files = {"a.SQL": SQL, "deep/b.txt": SQL, "README.md": "# Views", "logo.png": b"\x89PNG\0\0", ".git/c.sql": SQL}
    report = space.load(write(tmp_path / "in", files).name)
    assert statuses(report) == {
        "in/README.md": "skipped",
        "in/a.SQL": "success",
        "in/logo.png": "skipped",
        "in/deep/b.txt": "success",
    }
    assert all(file.notes for file in report.files if file.status == "skipped")


def test_a_file_is_one_job_however_it_is_reached(space, tmp_path):
    write(tmp_path, {"in/a.sql": SQL})
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    (tmp_path / "link.sql").symlink_to(tmp_path / "in/a.sql")
    assert len(space.load("in", "in/../in/a.sql", "link.sql", tmp_path / "in").files) == 1
    assert [job.name for job in space.jobs()] == ["in/a.sql"]


def test_a_store_inside_the_folder_is_not_read(run, tmp_path):
    write(tmp_path, {"a.sql": SQL})
    run("--store", "kept", "load", ".")
    assert run("--store", "kept", "load", ".").out.startswith("1 file: 1 unchanged")


@pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and names that are not Unicode")
def test_odd_entries_cost_only_themselves(space, tmp_path):
    folder = write(tmp_path / "in", {"a.sql": SQL, os.fsdecode(b"caf\xe9.sql"): SQL})
    (folder / "gone.sql").symlink_to("nowhere.sql")
    (folder / "self.sql").symlink_to("self.sql")
    os.mkfifo(folder / "pipe.sql")
    found = [file.status for file in space.load("in").files]
    assert found == ["success", "success", "other-error", "skipped", "other-error"]


def test_a_file_past_the_limit_is_refused_and_stays_in_the_report(load, space, monkeypatch):
    load(SQL)
    monkeypatch.setattr(discover, "MAX_FILE_BYTES", 100)
    for _ in range(2):
        (file,) = load(SQL * 10).files
        assert "the limit" in file.problems[0].message
    assert [(file.status, file.revision) for file in space.report().files] == [("other-error", 2)]
    assert arrows(space.edges()) == {"s.a -> v.a data"}


def test_a_refused_file_keeps_its_message_when_its_ddl_changes(load, space, monkeypatch):
    load("CREATE VIEW v AS SELECT * FROM s;")
    monkeypatch.setattr(discover, "MAX_FILE_BYTES", 100)
    load(SQL * 10)
    for columns in ("a int", "a int, b int"):
        load({"ddl.sql": f"CREATE TABLE s ({columns});"})
        assert "the limit" in space.report("script.sql").files[0].problems[0].message
    assert arrows(space.edges()) == {"s.a -> v.a data", "s.b -> v.b data"}


def test_a_loaded_file_that_is_no_longer_recognised_says_that_its_edges_stay(space, tmp_path):
    space.load(write(tmp_path / "in", {"a.txt": SQL}))
    (file,) = space.load(write(tmp_path / "in", {"a.txt": "No more."})).files
    assert (file.status, file.notes[-1]) == ("other-error", "Its previous revision stays in force.")

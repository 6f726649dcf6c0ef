import pytest

from tests.support import arrows, write


@pytest.fixture
def bound(space, tmp_path):
    ddl = write(tmp_path / "ddl", {"all.sql": "CREATE TABLE s (a int, b int); CREATE TABLE t (a int);"})
    space.harvest("db", ddl, dialect="postgres")

    def run(files):
        if len(space.tasks()) == 1:
            space.add_task("jobs", tmp_path / "jobs", dialect="postgres", forced_binding=True)
        write(tmp_path / "jobs", files)
        return space.run_task("jobs")

    return run


def test_forced_binding_fails_a_file_and_lists_each_name_that_is_not_harvested(bound, space):
    run = bound(
        {
            "bad.sql": "INSERT INTO t SELECT a FROM s;\nINSERT INTO nowhere (a) SELECT x FROM unknown;\n"
            "INSERT INTO t (zz) SELECT s.typo FROM s;",
            "good.sql": "CREATE TEMP TABLE w AS SELECT b FROM s; CREATE VIEW v AS SELECT b FROM w;",
        }
    )
    assert (run.status, run.failed) == ("partial", ["jobs/bad.sql"])
    for line, name in [(2, "nowhere"), (2, "unknown"), (3, "zz"), (3, "typo")]:
        assert any(one.line == line and name in one.message for one in run.files[0].problems), name
    assert arrows(space.edges()) == {"s.b -> v.b data"}


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 1 FROM unknown;",
        "DELETE FROM unknown;",
        "INSERT INTO t SELECT a FROM s WHERE typo > 0;",
        "INSERT INTO t SELECT a FROM (SELECT a, typo FROM s) x;",
        "UPDATE t SET typo = 1;",
        "ALTER TABLE t ADD COLUMN c int; UPDATE t SET c = a;",
    ],
)
def test_a_name_counts_wherever_it_appears(bound, sql):
    assert bound({"bad.sql": sql}).status == "failed"


def test_a_table_that_only_another_script_creates_is_not_harvested(bound):
    assert bound({"a.sql": "CREATE TABLE own (a int);", "b.sql": "SELECT a FROM own;"}).failed == ["jobs/b.sql"]


def test_a_later_harvest_binds_the_file_without_its_source(bound, space, tmp_path):
    assert not bound({"a.sql": "INSERT INTO t SELECT x FROM late;"}).ok
    (tmp_path / "jobs/a.sql").unlink()
    space.harvest("db", write(tmp_path / "ddl", {"late.sql": "CREATE TABLE late (x int);"}))
    assert arrows(space.edges()) == {"late.x -> t.a data"}


def test_no_script_changes_a_harvested_table_for_the_others(bound, space, load):
    load({"a.sql": "CREATE TABLE s (z int);", "b.sql": "ALTER TABLE s DROP COLUMN b;", "c.sql": "SELECT * FROM s;"})
    assert arrows(space.edges()) == {"s.a -> c.a data", "s.b -> c.b data"}

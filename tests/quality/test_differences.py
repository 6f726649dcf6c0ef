import json
import shutil

import pytest

from tests.support import write

FILES = {
    "ddl.sql": "CREATE TABLE a (x int, name varchar(10), spare int, named int)",
    "stage.sql": "CREATE TABLE b AS SELECT x, name FROM (SELECT x, name, named FROM a) s WHERE x > 0",
    "mart.sql": "CREATE VIEW c AS SELECT x + 1 AS y, name FROM b",
}


@pytest.fixture(params=["load", "task"])
def folder(request, run, tmp_path):
    write(tmp_path / "sql", FILES)
    if request.param == "task":
        run("task", "add", "sql", "sql", "--dialect", "postgres")
    assert (
        run(*(["task", "run", "sql"] if request.param == "task" else ["load", "sql", "--dialect", "postgres"])).code
        == 0
    )
    return tmp_path / "sql"


def edited(folder, name, old, new):
    write(folder, {name: FILES[name].replace(old, new)})


def summary(diff):
    return {(one.change, one.dataset, one.column, one.breaking) for one in diff.changes}


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("ddl.sql", "CREATE", "-- a comment\ncreate"), set()),
        (("ddl.sql", "spare", "fresh"), {("removed", "a", "spare", False), ("added", "a", "fresh", False)}),
        (("ddl.sql", ", named int", ""), {("removed", "a", "named", True)}),
        (("ddl.sql", "(10)", "(20)"), {("changed", "a", "name", False)}),
        (("ddl.sql", "(10)", "(5)"), {("changed", "a", "name", True)}),
        (("stage.sql", "x > 0", "x > 1"), {("changed", "b", None, False)}),
        (("stage.sql", "SELECT x, name FROM (", "SELECT x, '' AS name FROM ("), {("changed", "b", "name", True)}),
        (
            ("stage.sql", "SELECT x, name FROM (", "SELECT x FROM ("),
            {("removed", "b", "name", True)},
        ),
        (("mart.sql", ", name", ""), {("removed", "c", "name", False)}),
    ],
)
def test_a_working_folder_is_compared_and_not_stored(edit, expected, folder, disk, run):
    stored = run("records", "--format", "json").out
    edited(folder, *edit)
    assert summary(disk.diff_folder(folder)) == expected
    assert run("diff", ".").code == any(breaking for *_, breaking in expected)
    assert run("records", "--format", "json").out == stored


def test_a_column_that_goes_with_its_readers_breaks_nothing(folder, disk):
    edited(folder, "stage.sql", "SELECT x, name FROM (", "SELECT x FROM (")
    edited(folder, "mart.sql", ", name", "")
    assert not disk.diff_folder(folder).breaking


def test_a_file_that_is_deleted_or_no_longer_parses_is_breaking(folder, disk):
    edited(folder, "mart.sql", "SELECT", "SELEC")
    diff = disk.diff_folder(folder)
    assert (diff.breaking, [file.path for file in diff.problems]) == (True, ["sql/mart.sql"])
    write(folder, FILES)
    (folder / "stage.sql").unlink()
    assert ("removed", "b", None, True) in summary(disk.diff_folder(folder))


def test_another_checkout_is_matched_and_markdown_keeps_names_as_text(folder, run, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "pull/request")
    edited(copy, "ddl.sql", "x int", '"`<b>@all" int')
    ran = run("diff", copy, "--format", "markdown")
    assert ran.code == 1
    assert (
        "- **Breaking: removed** `a.x` in `pull/request/ddl.sql:1`\n"
        "  - needed by `pull/request/stage.sql:1`\n  - feeds `b`: `x`\n  - feeds `c`: `y`\n" in ran.out
    )
    assert "`` a.`<b>@all ``" in ran.out
    assert run("diff", copy, "--format", "markdown", "--against", "sql").out == ran.out


def test_revisions_and_times_are_compared(load, space):
    load(FILES)
    then = space.revisions("mart.sql")[0].time
    load({"stage.sql": FILES["stage.sql"].replace("SELECT x,", "SELECT -x AS x,", 1)})
    load({"ddl.sql": FILES["ddl.sql"].replace(", spare int", "")})
    (change,) = space.diff(job="stage.sql").changes
    assert (change.column, change.details, [node.name for node in change.downstream]) == (
        "x",
        ["was x", "now -x"],
        ["c.y"],
    )
    assert summary(space.diff(then)) == {("changed", "b", "x", False), ("removed", "a", "spare", False)}
    assert summary(space.diff(0, 1, job="mart.sql")) == {("added", "c", None, False)}


def test_wrong_usage(folder, run):
    assert [run("diff", *words).code for words in ([], ["--from", "1"], ["sql", "--job", "x"], ["nowhere"])] == [2] * 4
    assert "Its latest is 1" in run("diff", "--job", "mart.sql", "--from", "7").err
    assert json.loads(run("diff", "--from", "now", "--format", "json").out)["changes"] == []


WIDER = {
    "ddl.sql": "CREATE TABLE a (x int, y int, z int); CREATE TABLE f (x int, y int);",
    "all.sql": "CREATE VIEW v AS SELECT * FROM a",
    "use.sql": "INSERT INTO f (x, y) SELECT x, twice(y) FROM v",
    "copy.sql": "CREATE TABLE g (x int, y int); INSERT INTO g SELECT * FROM f",
    "twice.sql": "CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS $$ SELECT n * 2 $$",
}


@pytest.mark.parametrize(
    ("name", "old", "new", "breaking", "breaks"),
    [
        ("ddl.sql", ", z int", "", False, {}),
        ("ddl.sql", "a (x int, ", "a (", True, {"a.x": ["use.sql"], "v.x": ["use.sql"]}),
        ("ddl.sql", "f (x int, y int", "f (x int", True, {"f.y": ["copy.sql", "use.sql"]}),
        ("ddl.sql", "y int);", "y int, z int);", True, {}),
        ("ddl.sql", "CREATE TABLE f (x int, y int);", "", True, {"f.None": ["copy.sql", "use.sql"]}),
        ("ddl.sql", "z int", "z numeric(12)", False, {}),
        ("ddl.sql", "f (x int", "f (x smallint", True, {"f.x": ["copy.sql", "use.sql"]}),
        ("twice.sql", "twice", "double_it", True, {"twice().None": ["use.sql"]}),
        ("use.sql", "SELECT x", "SELECT typo", True, {}),
        ("use.sql", "FROM v", "FROM v; DO $$ BEGIN EXECUTE current_setting('q'); END $$", False, {}),
    ],
)
def test_stars_writers_and_routines(name, old, new, breaking, breaks, space, load, tmp_path):
    load(WIDER, dialect="postgres")
    then = space.revisions(name)[0].time
    load({name: WIDER[name].replace(old, new)}, dialect="postgres")
    diff = space.diff(then)
    found = {f"{one.dataset}.{one.column}": one.breaks for one in diff.changes if one.breaking}
    assert (diff.breaking, {key: found.get(key) for key in breaks}) == (breaking, breaks)
    if breaks or not breaking:  # one file's revisions do not show the problems of others
        assert space.diff(job=name).breaking == breaking

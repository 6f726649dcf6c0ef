"""Loading a folder brings the space up to date with it."""

import random
import shutil

import pytest

import provgraph
from provgraph.readers.sql.preprocess import reader as sql_reader
from tests.support import ROOT, arrows, write

A, B = "CREATE VIEW a AS SELECT x FROM s", "CREATE VIEW b AS SELECT y FROM s"
A_EDGE, B_EDGE = "s.x -> a.x data", "s.y -> b.y data"


@pytest.fixture
def sql(tmp_path):
    return write(tmp_path / "sql", {"a.sql": A, "sub/b.sql": B})


def statuses(report):
    return {file.job or file.path: file.status for file in report.files}


def jobs(space):
    return {edge.job for edge in space.edges()}


def test_deleted_file_is_retired_and_the_load_says_so(sql, run, disk):
    run("load", "sql")
    (sql / "sub/b.sql").unlink()
    ran = run("load", "sql")
    assert (ran.code, "retired          sql/sub/b.sql: It is no longer in its folder." in ran.out) == (0, True)
    assert arrows(disk.edges()) == {A_EDGE}


def test_last_file_of_a_folder_is_retired_but_a_missing_folder_retires_nothing(sql, space):
    space.load("sql")
    shutil.move(sql, "elsewhere")
    assert (statuses(space.load("sql")), len(jobs(space))) == ({"sql": "other-error"}, 2)
    sql.mkdir()
    assert (space.load("sql").ok, space.edges()) == (True, [])


@pytest.mark.parametrize(
    ("old", "new", "loaded", "expected"),
    [
        ("sql/a.sql", "sql/z.sql", "sql", {"sql/z.sql", "sql/sub/b.sql"}),
        ("sql/a.sql", "z.sql", "z.sql", {"z.sql", "sql/sub/b.sql"}),
        ("sql", "queries", "queries", {"queries/a.sql", "queries/sub/b.sql"}),
    ],
)
def test_renamed_file_leaves_no_edges_behind(sql, disk, old, new, loaded, expected):
    disk.load("sql")
    shutil.move(old, new)
    if old == "sql":
        (sql.with_name(new) / "sub/b.sql").write_text(B + " -- edited too")
    disk.load(loaded)
    assert jobs(disk) == expected


def test_load_retires_only_in_its_own_folder(sql, disk, tmp_path):
    write(
        tmp_path,
        {"sql2/c.sql": "CREATE VIEW c AS SELECT z FROM s", "sql/.hidden/d.sql": "CREATE VIEW d AS SELECT w FROM s"},
    )
    write(tmp_path, {"sql/e.py": "cursor.execute('CREATE VIEW e AS SELECT v FROM s')"})
    disk.load_demo()
    disk.load("sql", "sql2", "sql/.hidden/d.sql", "sql/e.py")
    before = jobs(disk)
    for path in ("sql/sub", "sql", "."):
        assert "retired" not in statuses(disk.load(path)).values()
    assert jobs(disk) == before >= {"sql/e.py", "sql/.hidden/d.sql", "demo/dw_facts.sql"}


def test_what_is_behind_a_broken_link_is_not_known_to_be_gone(sql, space):
    space.load("sql")
    shutil.rmtree(sql / "sub")
    (sql / "sub").symlink_to("unmounted")
    assert not space.load("sql").ok
    assert arrows(space.edges()) == {A_EDGE, B_EDGE}


@pytest.mark.parametrize("empty", [b"", b" \r\n", "\n".encode("utf-16"), b"-- nothing\n"])
@pytest.mark.parametrize("by", ["sql", "sql/a.sql", "task"])
def test_emptied_script_loses_its_edges(sql, space, empty, by):
    def load():
        return space.run_task("t") if by == "task" else space.load(by)

    if by == "task":
        space.add_task("t", "sql")
    load()
    (sql / "a.sql").write_bytes(empty)
    load()
    assert A_EDGE not in arrows(space.edges())


def test_file_that_is_no_longer_recognised_keeps_its_edges(space, tmp_path):
    shutil.copy(ROOT / "data/demo/staging_spend.xml", write(tmp_path / "etl", {"a.sql": A}))
    space.load("etl")
    before = space.edges()
    (tmp_path / "etl/staging_spend.xml").write_text("Access denied")
    assert (statuses(space.load("etl"))["etl/staging_spend.xml"], space.edges()) == ("other-error", before)


@pytest.mark.parametrize("format", ["turtle", "trig", "prov-xml", "prov-json", "openlineage", "records"])
def test_own_export_among_the_sources_brings_no_edge_back(sql, disk, format):
    disk.load(".")
    disk.export("exported", format=format)
    write(sql, {"a.sql": "CREATE VIEW a AS SELECT z FROM s"})
    assert disk.load(".").ok
    assert arrows(disk.edges()) == {"s.z -> a.z data", B_EDGE}


@pytest.mark.parametrize("name", ["a.sql~", "a.sql.orig", "a.sql.BAK", "#a.sql#", "a_LOCAL_4711.sql"])
def test_copy_that_an_editor_has_left_is_read_only_if_named(sql, space, name):
    write(sql, {name: "CREATE VIEW a AS SELECT old FROM s"})
    assert (space.load("sql").ok, arrows(space.edges())) == (True, {A_EDGE, B_EDGE})
    space.load(sql / name)
    assert "s.old -> a.old data" in arrows(space.edges())


@pytest.mark.parametrize(("old", "new", "loaded"), [("sql", "etl", "etl"), ("sql", "etl", "."), ("sql/sub", "b", ".")])
def test_folder_that_moves_keeps_its_options(disk, tmp_path, old, new, loaded):
    write(tmp_path / "sql", {"sub/a.sql": "CREATE VIEW a AS SELECT x FROM ${db}.s", "sub/b.sql": B})
    disk.load("sql", namespace="eu", variables={"db": "p"})
    shutil.move(old, new)
    next((tmp_path / new).rglob("b.sql")).write_text(B + " -- edited too")
    disk.load(loaded)
    edges = disk.edges()
    assert (len(jobs(disk)), arrows(edges)) == (2, {"p.s.x -> a.x data", B_EDGE})
    assert {(edge.target_namespace, edge.job.split("/")[0]) for edge in edges} == {("eu", new)}


def test_file_that_joins_another_folder_is_read_like_its_new_neighbours(disk, tmp_path):
    write(tmp_path, {"eu/a.sql": A, "us/b.sql": B})
    for name in ("eu", "us"):
        disk.load(name, namespace=name)
    shutil.move("eu/a.sql", "us")
    disk.load("us")
    assert {(edge.job, edge.target_namespace) for edge in disk.edges()} == {("us/a.sql", "us"), ("us/b.sql", "us")}


def test_options_that_are_left_out_keep_their_values(space, tmp_path):
    files = {"a.sql": "CREATE VIEW a AS SELECT TOP 1 x FROM ${db}.${t}", "b.tpl": "CREATE VIEW b AS SELECT y FROM @s@"}
    rules = [{"type": "regex", "files": ["*.tpl"], "pattern": "@", "replacement": ""}]
    options = {"dialect": "tsql", "namespace": "eu", "default_schema": "d", "variables": {"db": "p", "t": "q"}}
    space.load(write(tmp_path / "sql", files), rules=rules, **options)
    before = space.edges()
    assert (set(statuses(space.load("sql")).values()), space.edges()) == ({"unchanged"}, before)

    write(tmp_path / "sql", {"new/c.tpl": "CREATE VIEW c AS SELECT z FROM @s@"})
    space.load("sql", variables={"t": "r"})
    assert arrows(space.edges()) == {"p.r.x -> d.a.x data", "d.s.y -> d.b.y data", "d.s.z -> d.c.z data"}
    assert {edge.target_namespace for edge in space.edges()} == {"eu"}

    space.load("sql/a.sql", reset=True, dialect="tsql")
    assert {edge.target_namespace for edge in space.edges() if edge.job == "sql/a.sql"} == {"default"}


def test_options_of_one_folder_do_not_spread_to_another(sql, space):
    space.load("sql/sub", namespace="eu")
    space.load(".")
    assert {(edge.job, edge.target_namespace) for edge in space.edges()} == {
        ("sql/sub/b.sql", "eu"),
        ("sql/a.sql", "default"),
    }


@pytest.mark.parametrize(("first", "tables"), [("sql/a.sql", {"a"}), ("sql", {"a", "b", "c"})])
def test_target_of_one_file_does_not_spread_to_its_neighbours(space, tmp_path, first, tables):
    write(tmp_path / "sql", {"a.sql": "SELECT x FROM s"})
    space.load(first, target="dw.{stem}")
    for name in "bc":
        space.load(write(tmp_path / "sql", {f"{name}.sql": "SELECT x FROM s"}))
    written = {edge.target_dataset for edge in space.edges()}
    assert {name[3:] for name in written if name.startswith("dw.")} == tables


def test_changed_namespace_says_how_many_jobs_moved(sql, run):
    run("load", "sql", "--namespace", "eu")
    assert '2 jobs moved from the namespace "eu" to "us". To keep both' in run("load", "sql", "--namespace", "us").err


def test_dbt_project_keeps_its_options(space, tmp_path):
    files = {"dbt_project.yml": "name: p", "models/m.sql": "select {{ var('c', 'a') }} as v from s"}
    space.load(write(tmp_path / "p", files), variables={"c": "b"}, dialect="duckdb")
    write(tmp_path / "p", {"models/n.sql": "select {{ var('c', 'a') }} as v from s"})
    space.load("p")
    assert arrows(space.edges()) == {"s.b -> m.v data", "s.b -> n.v data"}


def test_file_of_a_task_is_not_loaded_beside_it(sql, space):
    space.add_task("nightly", "sql")
    space.run_task("nightly")
    assert all('task "nightly"' in file.problems[0].message for file in space.load("sql").files)
    assert jobs(space) == {"nightly/a.sql", "nightly/sub/b.sql"}


def test_new_edition_makes_a_revision_only_where_the_reading_differs(sql, disk, monkeypatch):
    shutil.copy(ROOT / "data/demo/staging_spend.xml", sql)
    disk.load("sql")
    monkeypatch.setattr(sql_reader, "EDITION", sql_reader.EDITION + "+next")
    read = []

    def load():
        read.clear()
        return disk.load("sql", progress=lambda done, total, what: read.append(what))

    assert set(statuses(load()).values()) == {"unchanged"}
    assert {"sql/a.sql", "sql/staging_spend.xml"} <= set(read)
    assert [len(disk.revisions(job)) for job in ("a.sql", "staging_spend.xml")] == [1, 1]
    load()
    assert "sql/a.sql" not in read


def random_file(chance, name):
    """A view, a table or an insert over a few tables, so that files keep changing what others mean."""
    source, columns = f"t{chance.randrange(4)}", ", ".join(chance.sample("abcd", chance.randint(1, 3)))
    own = name.replace("/", "_").removesuffix(".sql")
    return chance.choice(
        [
            f"CREATE VIEW {own} AS SELECT {columns} FROM {source}",
            f"CREATE VIEW {own} AS SELECT * FROM {source} JOIN u ON u.k = 1",
            f"CREATE TABLE {source} ({columns.replace(',', ' int,')} int)",
            f"INSERT INTO {source} SELECT {columns} FROM u",
            f"DROP TABLE IF EXISTS {own}; CREATE TABLE {own} AS SELECT {columns} FROM m{chance.randrange(2)}",
            f"CREATE VIEW {own} AS SELECT {{% if x %}} a {{% else %}} b {{% endif %}} AS v FROM {source}",
            "",
        ]
    )


def random_migration(chance):
    view, table, (one, other) = f"m{chance.randrange(2)}", f"t{chance.randrange(4)}", chance.sample("abcd", 2)
    return chance.choice(
        [
            f"CREATE OR REPLACE VIEW {view} AS SELECT {one}, {other} FROM {table}",
            f"DROP VIEW IF EXISTS {view}",
            f"ALTER TABLE {table} ADD COLUMN {one} int",
            f"ALTER TABLE {table} RENAME COLUMN {one} TO {other}",
            f"ALTER TABLE {table} DROP COLUMN {one}",
            f"DROP TABLE {table}",
        ]
    )


@pytest.mark.parametrize("seed", range(6))
def test_any_history_of_a_folder_gives_the_edges_of_a_fresh_load(space, tmp_path, seed, rounds):
    chance, folder = random.Random(seed), write(tmp_path / "p", {"first.sql": A})
    names = [f"{sub}{letter}.sql" for sub in ("", "x/", "x/y/") for letter in "fgh"]
    space.load("p", dialect="postgres", namespace="n")
    seen = set()
    for step in range(14 * rounds):
        files, name = sorted(folder.rglob("*.sql")), chance.choice(names)
        action = chance.choice(["write", "write", "write", "migrate", "migrate", "rename", "delete"])
        if action == "write" or not files:
            write(folder, {name: random_file(chance, name)})
        elif action == "migrate":
            write(folder, {f"migrations/V{step + 1}__change.sql": random_migration(chance)})
        elif action == "rename":
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            chance.choice(files).replace(folder / name)
        else:
            chance.choice(files).unlink()
        space.load("p")
        with provgraph.open(":memory:") as fresh:
            fresh.load("p", dialect="postgres", namespace="n")
            expected = fresh.edges() if list(folder.rglob("*.sql")) and any(fresh.jobs()) else []
        assert sorted(space.edges(), key=repr) == sorted(expected, key=repr), step
        seen.add(len(expected))
    assert len(seen) > 2


def test_copy_of_the_sample_gets_jobs_of_its_own_and_keeps_them(sql, disk, tmp_path):
    shutil.copytree(ROOT / "data/demo", tmp_path / "data/demo")
    disk.load_demo()
    sample = disk.edges()
    assert all(
        job.startswith("data/demo/") for job in statuses(disk.load("data/demo", dialect="postgres", namespace="c"))
    )
    assert [edge for edge in disk.edges() if edge.job.startswith("demo/")] == sample
    disk.load("sql")
    assert set(statuses(disk.load("data/demo")).values()) == {"unchanged"}


def test_sample_lends_no_options_and_is_not_missing_from_a_diff(sql, disk, tmp_path):
    disk.load_demo()
    disk.load(".", namespace="eu")
    assert disk.diff_folder(".").changes == []
    write(tmp_path, {"new/c.sql": "CREATE VIEW c AS SELECT z FROM s", "demo/d.sql": "CREATE VIEW d AS SELECT w FROM s"})
    disk.load(".")
    assert {edge.target_namespace for edge in disk.edges() if edge.job in ("new/c.sql", "demo/d.sql")} == {"eu"}


def test_file_in_a_folder_and_namespace_named_demo_is_retired_like_any_other(space, tmp_path):
    space.load(write(tmp_path / "demo", {"a.sql": A, "b.sql": B}), namespace="demo")
    (tmp_path / "demo/b.sql").unlink()
    space.load("demo")
    assert arrows(space.edges()) == {A_EDGE}


@pytest.mark.parametrize("follows", [False, True])
def test_project_keeps_its_jobs_when_its_store_moves_to_another_folder(tmp_path, follows):
    old, new = write(tmp_path / "old", {"sql/a.sql": A}), write(tmp_path / "new", {"other/b.sql": B})
    with provgraph.open(old / ".provgraph") as space:
        space.load(old / "sql")
    shutil.move(old / ".provgraph", new)
    with provgraph.open(new / ".provgraph") as space:
        assert statuses(space.load(old / "sql")) == {"sql/a.sql": "unchanged"}
        folder = shutil.move(old / "sql", new) if follows else old / "sql"
        space.load(new / "other")
        assert statuses(space.load(folder)) == {"sql/a.sql": "unchanged"}
        assert jobs(space) == {"sql/a.sql", "other/b.sql" if follows else "@new/other/b.sql"}

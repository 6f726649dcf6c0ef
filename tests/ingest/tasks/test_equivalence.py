"""Whatever is done to a source, an incremental import ends where a full one does."""

import random
import signal
import subprocess

import pytest

import provgraph
from provgraph.ingest.tasks.variables import task_to_run
from tests.support import in_process, write

COLUMNS = ["a", "b", "c", "d"]


def script(chance, broken):
    one, other, third = chance.sample([f"t{n}" for n in range(5)], 3)
    columns = ", ".join(f"{name} int" for name in chance.sample(COLUMNS, chance.randint(1, 3)))
    forms = [
        f"CREATE TABLE {one} ({columns});",
        f"CREATE TABLE {one} ({columns});",
        f"ALTER TABLE {one} ADD COLUMN {chance.choice(COLUMNS)} int;",
        # Views only read lower numbers: tables that define each other have no one answer.
        f"CREATE VIEW {max(one, other)} AS SELECT * FROM {min(one, other)};",
        f"INSERT INTO {one} SELECT * FROM {other};",
        f"SELECT {chance.choice(COLUMNS)} FROM {one} JOIN {other} ON {one}.a = {other}.a;",
        f"INSERT INTO {third} (a) SELECT ${{column}} FROM {one}; SELECT a FROM ({other};",
    ]
    return chance.choice(forms + ["SELECT a FROM (;"] * broken)


def edit(chance, folder, spaces, broken):
    files = sorted(path for path in folder.glob("*/*.sql") if path.name != "keep.sql")
    path = folder / chance.choice(["ddl", "jobs"]) / f"f{chance.randrange(6)}.sql"
    match chance.choice(["write"] * 5 + ["delete", "rename", "settings", "binding"]):
        case "write":
            path.write_text(script(chance, broken))
        case "delete" if files:
            chance.choice(files).unlink()
        case "rename" if files:
            chance.choice(files).replace(path)
        case "settings":
            settings = {"variables": {"column": chance.choice(COLUMNS)}, "exclude": f"f{chance.randrange(6)}.sql"}
            for space in spaces:
                space.set_task("jobs", **settings)
        case "binding":
            forced = chance.random() < 0.5
            for space in spaces:
                space.set_task("jobs", forced_binding=forced)


def state(space):
    files = [(file.path, file.status, file.problems, file.statements) for file in space.report().files]
    objects = sorted((one.namespace, one.dataset, one.column or "", one.type) for one in space.search("t"))
    return sorted(map(repr, space.edges())), files, objects


def with_tasks(folder):
    space = provgraph.open(":memory:")
    space.add_task("ddl", folder / "ddl", kind="database", dialect="postgres")
    space.add_task("jobs", folder / "jobs", dialect="postgres")
    return space


@pytest.mark.parametrize("seed", range(6))
def test_an_incremental_import_ends_in_the_same_state_as_a_full_one(seed, tmp_path):
    """A file that fails whole keeps its last good edges, which a new space cannot know. Half the seeds have none."""
    chance, broken = random.Random(seed), seed % 2
    write(tmp_path, {"ddl/keep.sql": "CREATE TABLE t (a int);", "jobs/keep.sql": "SELECT a FROM t;"})
    incremental, full = with_tasks(tmp_path), with_tasks(tmp_path)
    saved = 0
    for _ in range(8):
        for _ in range(4):
            edit(chance, tmp_path, (incremental, full), broken)
        for name in chance.sample(["ddl", "jobs"], 2):
            saved += full.run_task(name, "full").parsed - incremental.run_task(name).parsed
        assert state(incremental) == state(full)
    assert saved > 0
    if not broken:
        fresh = provgraph.open(":memory:")
        (tmp_path / "setup.toml").write_text(incremental.setup())
        if any(change.change == "missing" for change in fresh.apply_setup("setup.toml")):  # it is in no stored name
            with incremental._reading() as snapshot:
                fresh.set_task("jobs", variables=task_to_run(snapshot, "jobs").variables)
        for task in fresh.tasks():
            fresh.run_task(task.name, "full")
        assert state(incremental) == state(fresh)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs kill -9")
@pytest.mark.parametrize(("moment", "revision"), [("parsing", "old"), ("committing", "old"), ("indexing", "new")])
def test_an_import_that_is_killed_leaves_each_file_at_its_old_or_its_new_revision(disk, tmp_path, moment, revision):
    def views(column, count):
        return {f"v{n}.sql": f"CREATE VIEW v{n} AS SELECT {column} FROM s;" for n in range(count)}

    disk.add_task("t", write(tmp_path / "sql", views("old", 4)), dialect="postgres")
    disk.run_task("t")
    (write(tmp_path / "sql", views("new", 3)) / "v3.sql").unlink()
    code = """
        import os, signal, sys, zlib
        import provgraph
        from provgraph.storage import replay

        def dying(function, after):
            def call(*arguments):
                if (calls := calls_by.get(function, 0)) == after:
                    os.kill(os.getpid(), signal.SIGKILL)
                calls_by[function] = calls + 1
                return function(*arguments)
            return call

        def progress(done, total, what):
            if sys.argv[1] == "parsing" and done == 2:
                os.kill(os.getpid(), signal.SIGKILL)
            if what.startswith("Storing") and sys.argv[1] == "committing":
                zlib.compress = dying(zlib.compress, 5)  # the four records are written, and one original
            elif what.startswith("Storing"):
                replay._index = dying(replay._index, 0)

        calls_by = {}
        provgraph.open().run_task("t", progress=progress)
    """
    assert in_process(code, moment, stderr=subprocess.DEVNULL).wait(100) == -signal.SIGKILL

    def columns():
        return [edge.source_column for edge in disk.edges() if edge.source_column]

    assert columns() == (["old"] * 4 if revision == "old" else ["new"] * 3)
    assert disk.run_task("t").ok
    assert columns() == ["new"] * 3
    assert [run.status for run in disk.task_runs()] == ["success", "unfinished", "success"]

import random

import pytest

import provgraph
from provgraph.ingest import plan
from provgraph.ingest.file_order import in_order
from provgraph.ingest.load import read_again
from provgraph.lineage.catalog.space_catalog import SpaceCatalog
from tests.support import arrows, write

STAR = {"v.sql": "CREATE VIEW v AS SELECT * FROM s;"}


def ddl(columns):
    return {"ddl.sql": f"CREATE TABLE s ({', '.join(f'{name} int' for name in columns)});"}


def test_loading_the_missing_ddl_later_fixes_the_files_that_needed_it(load, space, tmp_path):
    files = {"v.sql": "CREATE VIEW v AS SELECT a, b FROM s, t;", "w.sql": "CREATE VIEW w AS SELECT * FROM v;"}
    assert load(files).files[0].status == "missing-metadata"
    (tmp_path / "v.sql").unlink()
    report = load({"ddl.sql": "CREATE TABLE s (a int); CREATE TABLE t (b int);"})
    assert [(file.path, file.status) for file in report.files] == [("ddl.sql", "success"), ("v.sql", "success")]
    assert {"s.a -> v.a data", "t.b -> v.b data", "v.a -> w.a data"} <= arrows(space.edges())
    assert space.report().ok


def test_a_new_column_flows_through_stored_files(load, space):
    load({**ddl("a"), **STAR, "w.sql": "CREATE VIEW w AS SELECT * FROM v;"})
    load(ddl("b"))
    assert arrows(space.edges()) == {"s.b -> v.b data", "v.b -> w.b data"}


@pytest.mark.parametrize("together", [True, False])
def test_the_revision_in_force_follows_new_ddl_while_its_file_is_still_broken(load, disk, together):
    broken = {"v.sql": "SELECT ((;"}
    load({**ddl("a"), **STAR}, into=disk)
    for files in [broken | ddl("b")] if together else [broken, ddl("b")]:
        load(files, into=disk)
    records = len(list(disk.records()))
    load(broken | ddl("b"), into=disk)
    assert disk.rebuild() == records
    assert arrows(disk.edges()) == {"s.b -> v.b data"}
    assert disk.report("v.sql").files[0].status == "syntax-error"


def test_definitions_that_feed_each_other_without_end_are_stopped(load, space):
    files = {"a.sql": "CREATE TABLE a AS SELECT * FROM b;", "b.sql": "CREATE TABLE b AS SELECT *, 1 + 1 FROM a;"}
    report = load(files)
    assert any("in a cycle" in problem.message for file in report.files for problem in file.problems)
    assert load(files) == report
    assert len(list(space.records())) == 2


def test_files_wait_only_for_those_that_define_what_they_use():
    surveys = {"a": ({"a"}, {"z"}), "b": ({"b"}, {"a"}), "c": (set(), {"z"}), "y": (set(), set()), "z": ({"z"}, set())}
    assert list(in_order(surveys).items()) == [("y", 0), ("z", 0), ("a", 2), ("c", 2), ("b", 3)]


def warehouse(chance):
    """Files that lean on each other's definitions, under names that say nothing of their order."""

    def columns():
        return chance.sample("abcde", chance.randint(1, 3))

    scripts = [f"CREATE TABLE t{n} ({', '.join(f'{name} int' for name in columns())});" for n in range(3)]
    for n in range(3, 9):
        one, other = (f"t{place}" for place in chance.sample(range(n), 2))
        scripts.append(
            chance.choice(
                [
                    f"CREATE VIEW t{n} AS SELECT * FROM {one};",
                    f"DROP TABLE IF EXISTS t{n}; CREATE TABLE t{n} AS SELECT *, 1 AS k{n} FROM {one} WHERE a > 0;",
                    f"CREATE TABLE t{n} AS SELECT {', '.join(columns())} FROM {one}, {other};",
                    f"CREATE TABLE t{n} AS SELECT * FROM {one} UNION SELECT * FROM {other};",
                    f"CREATE TABLE t{n} (LIKE {one}); INSERT INTO t{n} SELECT * FROM {other};",
                    f"INSERT INTO {one} SELECT * FROM {other};",
                    f"INSERT INTO {one} (a, b) SELECT * FROM {other};",
                    f"ALTER TABLE t{chance.randrange(3)} ADD COLUMN z{n} int;",
                ]
            )
        )
    return {f"{place}.sql": script for place, script in zip(chance.sample(range(9), 9), scripts, strict=True)}


@pytest.mark.parametrize("seed", range(30))
def test_any_order_and_any_split_into_loads_gives_the_same_edges(space, tmp_path, seed):
    chance = random.Random(seed)
    files = warehouse(chance)
    write(tmp_path, files)
    space.load(files, dialect="postgres")
    assert space.edges()
    with provgraph.open(":memory:") as other:
        names = chance.sample(list(files), len(files))
        while names:
            size = chance.randint(1, 4)
            other.load(names[:size], dialect="postgres")
            del names[:size]
        assert other.edges() == space.edges()
        records = len(list(other.records()))
        other.load(files, dialect="postgres")
        assert len(list(other.records())) == records


@pytest.mark.parametrize("workers", [1, 2])
def test_a_mapping_lets_files_see_each_others_columns_without_their_sources(load, space, tmp_path, workers):
    load({"ddl.sql": "CREATE TABLE s (a int);"}, namespace="dw")
    load({"v.sql": "CREATE VIEW v AS SELECT * FROM sales.public.s;"}, namespace="DW-link")
    (tmp_path / "v.sql").unlink()
    space.set_namespace("dw", type="postgres", database="sales", connections=["DW-link"])
    files = {f"{name}.sql": "SELECT * FROM sales.public.s;" for name in "xy"}
    load(files, namespace="DW-link", workers=workers)
    assert {(edge.source_column, edge.target_dataset) for edge in space.edges() if edge.source_column} == {
        ("a", name) for name in "vxy"
    }
    space.unbind("dw", "DW-link")
    read_again(space._store)
    assert [edge for edge in space.edges() if edge.source_column] == []


@pytest.mark.parametrize("joins_the_top", [False, True])
def test_a_rename_above_a_chain_of_stars_reads_each_view_once(space, load, monkeypatch, joins_the_top):
    join = " WHERE EXISTS (SELECT 1 FROM v0)" * joins_the_top  # which makes every view stale at once
    views = {f"v{n}.sql": f"CREATE VIEW v{n} AS SELECT * FROM v{n - 1}{join}" for n in range(1, 61)}
    load({"v0.sql": "CREATE TABLE v0 (price int)", **views})
    reads, inferences = [], []
    read_input, infer = plan.read_input, SpaceCatalog.inferences
    monkeypatch.setattr(plan, "read_input", lambda *given: reads.append(1) or read_input(*given))
    monkeypatch.setattr(SpaceCatalog, "inferences", lambda catalog: inferences.append(1) or infer(catalog))
    load({"v0.sql": "CREATE TABLE v0 (cost int)"})
    assert "v59.cost -> v60.cost data" in arrows(space.edges())
    assert len(reads) == 61
    assert len(inferences) <= 4

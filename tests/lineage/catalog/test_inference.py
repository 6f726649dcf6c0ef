"""What a load finds out about tables without DDL depends on its files alone, and not on how they came."""

import runpy
from collections import Counter
from random import Random

import pytest

import provgraph
from provgraph.ingest import plan
from tests.readers.etl import kettle_xml as kettle
from tests.readers.sql.marked_edges import marked_arrows
from tests.support import ROOT, shared, write

BENCHMARK = runpy.run_path(ROOT / "benchmarks/bench_without_ddl.py")
COLUMNS = ("x", "y", "a_p", "a_q", "b_p")
FORMS = (
    "CREATE VIEW {own} AS SELECT * FROM {one}",
    "CREATE VIEW {own} AS SELECT * FROM {one} UNION ALL SELECT * FROM {other}",
    "CREATE VIEW {own} AS SELECT * FROM {one} JOIN {other} USING (k)",
    "CREATE VIEW {own} AS SELECT {column} FROM {one}",
    "CREATE VIEW {own} AS SELECT {column} FROM {one}, {other}",
    "CREATE VIEW {own} AS SELECT k FROM {one} WHERE EXISTS (SELECT 1 FROM {other} WHERE {column} = k)",
    "SELECT {column} FROM {one}",
    "SELECT {column} FROM {one}, {other}",
    "INSERT INTO {other} SELECT {column} FROM {one}",
    "INSERT INTO {other} SELECT * FROM {one}",
)


def script(random, number):
    """A view reads only tables and earlier views, as in a database. Inserts may close a cycle."""
    one, other = random.sample(["a", "b", "c", *(f"v{earlier}" for earlier in range(number))], 2)
    return random.choice(FORMS).format(own=f"v{number}", one=one, other=other, column=random.choice(COLUMNS))


def in_one_load(files):
    with provgraph.open(":memory:") as space:
        space.load(list(files), dialect="postgres")
        return marked_arrows(space.edges())


@pytest.mark.parametrize("seed", range(25))
def test_any_order_split_and_edit_gives_the_edges_of_one_load(seed, space, load):
    random = Random(seed)
    files = {f"{random.random():.6f}_{number}.sql": script(random, number) for number in range(8)}
    names = list(files)
    waiting = random.sample(names, len(names))
    while waiting:
        size = random.randint(1, 3)
        load({name: files[name] for name in waiting[:size]})
        del waiting[:size]
    assert marked_arrows(space.edges()) == in_one_load(files), files
    for number in random.sample(range(len(names)), 3):
        files[names[number]] = random.choice([script(random, number), "SELECT 1"])
        load({names[number]: files[names[number]]})
        assert marked_arrows(space.edges()) == in_one_load(files), files


@pytest.mark.parametrize("seed", range(15))
def test_the_order_of_statements_in_a_file_does_not_matter(seed, tmp_path):
    random = Random(seed)
    scripts = [script(random, 0).replace("v0", f"v{number}") for number in range(8)]
    scripts = [text for text in scripts if not text.startswith("SELECT")]  # results are numbered by their order
    files = {"one.sql": ";\n".join(scripts), "other.sql": ";\n".join(random.sample(scripts, len(scripts)))}
    write(tmp_path, files)
    assert in_one_load(["one.sql"]) == in_one_load(["other.sql"])


def test_facts_do_not_keep_each_other_alive(space, load):
    load(
        {
            "proof.sql": "SELECT x FROM a",
            "one.sql": "CREATE VIEW v AS SELECT x FROM a, b",
            "two.sql": "CREATE VIEW w AS SELECT x FROM a, b; CREATE VIEW everything AS SELECT * FROM a",
        }
    )
    assert {"a.x -> v.x data", "a.x -> w.x data", "a.x -> everything.x data"} <= marked_arrows(space.edges())
    load({"proof.sql": "SELECT 1"})
    assert [edge for edge in space.edges() if edge.source_column] == []


def test_a_chain_of_stars_costs_one_more_read_and_ddl_costs_none(space, load, monkeypatch):
    reads, read_input = Counter(), plan.read_input

    def counted(given, catalog):
        reads[given.source.job] += 1
        return read_input(given, catalog)

    monkeypatch.setattr(plan, "read_input", counted)
    files = {f"{number}.sql": f"CREATE VIEW v{number + 1} AS SELECT * FROM v{number}" for number in range(60)}
    files["end.sql"] = "CREATE VIEW result AS SELECT x FROM v60"
    load(files, workers=1)
    assert max(reads.values()) == 2
    assert {f"v{number}.x -> v{number + 1}.x data" for number in range(60)} <= marked_arrows(space.edges())
    reads.clear()
    with provgraph.open(":memory:") as other:
        assert load(files | {"ddl.sql": "CREATE TABLE v0 (x int)"}, into=other, workers=1).ok
    assert set(reads.values()) == {1}


def test_workers_are_told_what_is_inferred(space, load):
    load({"a.sql": "CREATE VIEW v AS SELECT x FROM a, b", "b.sql": "SELECT x FROM b"}, workers=2)
    assert "b.x -> v.x data" in marked_arrows(space.edges())


def test_later_ddl_replaces_an_assumption(space, load):
    load("INSERT INTO t SELECT a FROM s")
    assert marked_arrows(space.edges()) == {"s.a -> t.a data assumed", "s -> t data opaque"}
    load({"ddl.sql": "CREATE TABLE t (p int)"})
    assert marked_arrows(space.edges()) == {"s.a -> t.p data"}


def test_a_stored_load_is_settled_when_it_is_opened_again(tmp_path):
    write(tmp_path, {"sql/a.sql": "CREATE VIEW v AS SELECT x FROM a, b", "sql/b.sql": "SELECT x FROM b"})
    for expected in ("success", "unchanged"):
        with provgraph.open(tmp_path / "store") as space:
            assert {file.status for file in space.load("sql", dialect="postgres").files} == {expected}


def test_evidence_follows_namespace_mappings_and_marks_etl_edges(space, tmp_path):
    query = kettle.query(sql="SELECT x, b_name FROM a, b")
    files = {
        "etl/a.ktr": kettle.transformation(query, kettle.table("t", p="x", q="b_name")),
        "q.sql": "SELECT x FROM a",
    }
    write(tmp_path, files)
    space.set_namespace("dw", type="postgres", connections=["DB"])
    space.load("etl")
    space.load("q.sql", namespace="dw", dialect="postgres")
    edges = marked_arrows(edge for edge in space.edges() if edge.target_dataset.endswith("t") and edge.source_column)
    assert edges == {"a.x -> t.p data", "b.b_name -> t.q data assumed"}


def test_forced_binding_takes_no_assumption(space, tmp_path):
    space.harvest("db", write(tmp_path / "ddl", {"all.sql": "CREATE TABLE s (a int)"}), dialect="postgres")
    space.add_task("jobs", write(tmp_path / "jobs", {"a.sql": "INSERT INTO t SELECT a FROM s"}), forced_binding=True)
    assert space.run_task("jobs").failed == ["jobs/a.sql"]
    assert list(space.edges()) == []


@pytest.mark.parametrize(("corpus", "share"), [("TPC-DS", 0.99), ("MIMIC-IV", 0.99), ("Procedures", 0.8)])
def test_a_corpus_gives_its_edges_without_ddl(corpus, share):
    score = BENCHMARK["score"](shared("corpus/sql"), BENCHMARK["CORPORA"][corpus])
    assert score.certain - score.right == set()
    assert score.found >= share
    assert score.wrong <= 0.02
    assert score.assumed, "the DDL is hidden"

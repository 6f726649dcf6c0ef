"""The index is SQL tables with spans, and the graphs hold only documented terms."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pyoxigraph as ox
import pytest

import provgraph
from provgraph.index.uses import edges_into
from provgraph.records.terms import PG
from provgraph.storage.log import Entry
from tests.storage.sample import fill
from tests.support import ROOT, arrows

TABLES = "CREATE TABLE s (a int, b int);"
VIEWS = "CREATE VIEW v AS SELECT a FROM s; CREATE VIEW w AS SELECT {} AS x FROM s"


def rows(space, query):
    with space._reading() as snapshot:
        return snapshot.index.rows(query)


def test_the_graphs_hold_only_terms_of_the_ontologies(space, tmp_path):
    fill(space, tmp_path)
    documented = {quad.subject.value for path in ROOT.glob("ontologies/*.ttl") for quad in ox.parse(path=path)}
    query = "SELECT DISTINCT ?term { { ?s ?term ?o } UNION { ?s a ?term } }"
    own = {str(row["term"]) for row in space.query(query) if str(row["term"]).startswith("urn:provgraph:")}
    assert PG + "dataFrom" in own
    assert own - documented == set()
    graphs = {str(row["g"]) for row in space.query("SELECT DISTINCT ?g { GRAPH ?g { ?s ?p ?o } }")}
    assert {name for name in graphs if not name.startswith("urn:provgraph:id:")} == {PG + "current"}


def test_a_revision_writes_only_the_rows_that_it_changes(space, load):
    load({"tables.sql": TABLES})
    load({"views.sql": VIEWS.format("a")})
    load({"views.sql": VIEWS.format("a + 1")})
    query = "SELECT since, until, text FROM dataset_use JOIN expression ON use_id = id ORDER BY 1, 2"
    assert rows(space, query) == [(2, None, "a"), (2, 3, "a"), (3, None, "a + 1")]


def test_the_past_of_files_is_read_from_the_spans_and_not_from_records(space, load, monkeypatch):
    load({"tables.sql": TABLES, "views.sql": VIEWS.format("a")})
    then = datetime.now(UTC)
    load(
        {"tables.sql": TABLES + "CREATE TABLE u (a int)", "views.sql": VIEWS.format("b"), "new.sql": "SELECT b FROM s"}
    )
    monkeypatch.setattr(Entry, "xml", None)
    assert arrows(space.edges(as_of=then)) == {"s.a -> v.a data", "s.a -> w.x data"}
    assert space.search("u", as_of=then) == []


def test_a_mapping_updates_rows_in_place_in_the_past_too(space, load):
    load({"v.sql": "CREATE VIEW v AS SELECT a FROM s"}, namespace="old")
    then = datetime.now(UTC)
    load({"v.sql": "CREATE VIEW v AS SELECT b FROM s"}, namespace="old")
    query = "SELECT id, since, until, written_dataset, written FROM dataset_use ORDER BY id"
    written = rows(space, query)
    space.set_namespace("dw", connections=["old"])
    assert rows(space, query) == written
    for edges, arrow in ((space.edges(), "s.b -> v.b data"), (space.edges(as_of=then), "s.a -> v.a data")):
        assert (arrows(edges), {edge.source_namespace for edge in edges}) == ({arrow}, {"dw"})
    space.delete_namespace("dw")
    assert rows(space, "SELECT count(written_source), count(*) FROM edge") == [(0, 4)]


def test_edges_that_a_mapping_makes_alike_are_shown_once(space, load):
    load("INSERT INTO t (x) SELECT a FROM s; INSERT INTO sales.public.t (x) SELECT a + 1 FROM s", namespace="dw")
    space.set_namespace("dw", type="postgres", database="sales")
    (edge,) = (edge for edge in space.edges() if edge.source_column)
    assert sorted(edge.expression.split("; ")) == ["a", "a + 1"]
    with space._reading() as snapshot:
        assert len(edges_into(snapshot.index)) == 1
    assert [job.edges for job in space.jobs()] == [2]


def test_verify_finds_a_changed_row(disk, load):
    load({"tables.sql": TABLES, "views.sql": VIEWS.format("a")}, into=disk)
    with closing(sqlite3.connect(disk.folder / "graphs/1/index.sqlite")) as index, index:
        index.execute("UPDATE expression SET text = 'forged'")
    assert all('table "expression"' in fault.message for fault in disk.verify().faults)
    assert not disk.verify().ok
    disk.rebuild()
    assert disk.verify().ok


@pytest.mark.parametrize("harm", ["DROP TABLE edge", "DELETE FROM watermark", "UPDATE watermark SET sequence = 1"])
def test_a_damaged_index_is_rebuilt_by_the_next_read(harm, disk, load):
    load({"tables.sql": TABLES, "views.sql": VIEWS.format("b")}, into=disk)
    with closing(sqlite3.connect(disk.folder / "graphs/1/index.sqlite")) as index, index:
        index.execute(harm)
    with provgraph.open(disk.folder) as again:
        assert arrows(again.edges()) == {"s.a -> v.a data", "s.b -> w.x data"}


@pytest.mark.parametrize("table", ["edge", "edge_traits", "expression", "dataset_column"])
def test_a_rebuild_in_the_middle_of_a_read_mixes_no_rows(table, disk, load):
    for name, source in (("z", "old"), ("b", "bs"), ("z", "zs"), ("a", "cs")):  # a rebuild numbers these otherwise
        load({f"{name}.sql": f"CREATE TABLE {name} AS SELECT {source}_x + 1 AS y FROM {source}"}, into=disk)
    expected = disk.edges()
    with closing(sqlite3.connect(disk.folder / "graphs/1/index.sqlite")) as index, index:
        index.execute(f"DROP TABLE {table}")
    assert disk.edges() == expected


def test_a_cell_that_is_not_json_gives_an_error_once_and_then_a_rebuild(disk, load):
    load({"tables.sql": TABLES, "views.sql": VIEWS.format("b")}, into=disk)
    with closing(sqlite3.connect(disk.folder / "graphs/1/index.sqlite")) as index, index:
        index.execute("UPDATE job SET settings = '{'")
    with pytest.raises(provgraph.StoreError, match="Try again: it will be rebuilt"):
        disk.jobs()
    assert len(disk.jobs()) == 2

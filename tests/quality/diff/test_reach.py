"""A diff does only the work that a change reaches, and says what it would after all of it."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

import provgraph
from provgraph.ingest import plan
from provgraph.lineage.objects import Objects
from provgraph.lineage.sides import Side, Sides
from provgraph.lineage.trace import trace
from provgraph.quality.diff.compare import compare
from provgraph.quality.diff.states import State
from tests.quality.diff.random_projects import edited_project
from tests.support import arrows, write

MARTS = {
    f"{mart}{n}.sql": f"CREATE VIEW {mart}{n} AS SELECT * FROM {mart}{n - 1}" if n else f"CREATE TABLE {mart}0 (x int)"
    for mart in "ab"
    for n in range(4)
}


@pytest.fixture
def reads(monkeypatch):
    """The jobs that are read from now on."""
    jobs, read_input = [], plan.read_input
    monkeypatch.setattr(
        plan, "read_input", lambda given, *rest: jobs.append(given.source.job) or read_input(given, *rest)
    )
    return jobs


@pytest.fixture
def fetched(monkeypatch):
    """The names of the datasets whose incoming edges are read from now on."""
    names, edges_into = set(), Objects.edges_into

    def noting(objects, datasets):
        names.update(objects[iri].dataset for iri in datasets if objects.has(iri))
        return edges_into(objects, datasets)

    monkeypatch.setattr(Objects, "edges_into", noting)
    return names


@pytest.mark.parametrize("seed", range(20))
def test_impacts_are_those_of_a_trace(space, load, seed):
    load(edited_project(seed)[0])
    with space._reading() as snapshot:
        state = State(Side.of(snapshot, "now"))
        for iri in (iri for dataset in state.objects.datasets for iri in state.with_columns(dataset)):
            expected = trace(Objects(snapshot), iri, False, "complete", None, None)
            nodes, references = state.impact(iri)
            assert set(nodes) == {node for node in expected.nodes if node.depth}
            assert references == expected.references


@pytest.mark.parametrize("seed", range(20))
def test_a_diff_is_that_of_all_datasets_and_of_a_real_load(space, tmp_path, monkeypatch, seed):
    before, after = edited_project(seed)
    space.load(write(tmp_path / "sql", before), dialect="postgres")
    for name in before.keys() - after.keys():
        (tmp_path / "sql" / name).unlink()
    diff = space.diff_folder(write(tmp_path / "sql", after))
    with space._reading() as snapshot:
        stored = Side.of(snapshot, diff.before, copy=True)
    then = datetime.now(UTC)
    space.load("sql")
    assert replace(space.diff(then), before=diff.before, after=diff.after) == diff
    monkeypatch.setattr(State, "differences", lambda *sides: {i for side in sides for i in side.objects.datasets})
    with space._reading() as snapshot:
        assert diff == compare(Sides(stored, Side.of(snapshot, diff.after), is_stored=True))


def test_no_edit_reads_no_file_and_no_edge(disk, tmp_path, reads, fetched):
    disk.load(write(tmp_path / "sql", MARTS | {"lacks_ddl.sql": "CREATE VIEW v AS SELECT p FROM q, r"}))
    reads.clear()
    assert disk.diff_folder("sql").ok
    assert (reads, fetched) == ([], set())


def test_an_edit_reads_what_it_reaches_and_leaves_the_space_unchanged(disk, tmp_path, reads, fetched):
    disk.load(write(tmp_path / "sql", MARTS))
    reads.clear()
    diff = disk.diff_folder(write(tmp_path / "sql", {"a2.sql": "CREATE VIEW a2 AS SELECT x AS y FROM a1"}))
    assert {(change.change, change.dataset) for change in diff.changes} == {
        (change, view) for change in ("added", "removed") for view in ("a2", "a3")
    }
    assert (reads, fetched) == (["sql/a2.sql", "sql/a3.sql"], {"a1", "a2", "a3"})
    assert "a2.x -> a3.x data" in arrows(disk.impact("a0.x").edges)


def test_a_checkout_that_equals_its_revision_is_not_read(commit, reads):
    commit(MARTS)
    assert provgraph.diff(".", "main").ok
    assert reads == []

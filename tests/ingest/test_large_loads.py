"""A large load packs its records while they wait, and indexes them a batch at a time."""

import pytest

import provgraph
from provgraph.records import backlog
from provgraph.storage import replay


@pytest.fixture
def scripts(tmp_path):
    folder = tmp_path / "sql"
    folder.mkdir()
    (folder / "t0.sql").write_text("CREATE TABLE t0 (x int, y int)")
    for n in range(1, 6):
        (folder / f"t{n}.sql").write_text(f"CREATE TABLE t{n} AS SELECT x + y AS x, y FROM t{n - 1} WHERE y > 'é'")
    return folder


def loaded(store, scripts):
    with provgraph.open(store) as space:
        assert space.load(scripts).ok
        assert space.verify().faults == []
        return space.edges(), [record.id for record in space.records()]


def test_packed_and_batched_records_give_the_same_store(tmp_path, scripts, monkeypatch):
    expected = loaded(tmp_path / "whole", scripts)
    monkeypatch.setattr(backlog, "PLAIN_BYTES", 10_000)
    monkeypatch.setattr(replay, "_BATCH_BYTES", 1)
    monkeypatch.setattr(replay, "_HUGE_BYTES", 1)
    assert loaded(tmp_path / "batched", scripts) == expected
    assert len(expected[0]) == 25


def test_indexing_that_is_cut_short_goes_on_from_its_last_batch(tmp_path, scripts, monkeypatch):
    expected, _ = loaded(tmp_path / "whole", scripts)
    monkeypatch.setattr(replay, "_BATCH_BYTES", 1)
    index, begun = replay._index, []

    def failing_once(snapshot, *rest):
        begun.append(snapshot.head.sequence)
        if len(begun) == 4:
            raise KeyboardInterrupt
        index(snapshot, *rest)

    monkeypatch.setattr(replay, "_index", failing_once)
    with provgraph.open(tmp_path / "cut") as space:
        with pytest.raises(KeyboardInterrupt):
            space.load(scripts)
        assert space.edges() == expected
    assert begun == [0, 1, 2, 3, 3, 4, 5]

"""A writer's commits are indexed under one lock, until someone else wants it."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import provgraph
from provgraph.ingest.recorder import numbered_records
from provgraph.model.errors import StoreError
from provgraph.model.pipeline_events import Execution, Version, Write
from provgraph.records.terms import mint
from provgraph.storage import background_indexer, replay, store

TIME = "2026-01-02T03:04:05Z"
JOB = Execution(mint("x", 1), "flow", "user", TIME)


@pytest.fixture
def space_store(tmp_path):
    with provgraph.open(tmp_path / "store") as space:
        yield space._store


def committed(space_store, number):
    write = Write(JOB, None, TIME, Version("default", f"/{number}"), (Version("default", f"/{number - 1}"),))
    return space_store.commit(lambda latest: list(numbered_records([write], latest)))


def wait_until(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_consecutive_commits_open_the_graphs_once(space_store, monkeypatch):
    space_store.index(committed(space_store, 1))
    commits = [committed(space_store, number) for number in (2, 3, 4)]
    runner, snapshots = background_indexer.BackgroundIndexer(space_store), []

    def slow(snapshot, indexer, commit):
        replay.catch_up(snapshot, indexer, commit)
        snapshots.append(snapshot)
        wait_until(lambda: runner._pending or commit is commits[-1])

    monkeypatch.setattr(store, "catch_up", slow)
    for commit in commits:
        runner.index(commit)
    runner.finish()
    assert [snapshot is snapshots[0] for snapshot in snapshots] == [True] * 3
    assert space_store.graphs_head() == commits[-1].after


def test_indexer_releases_the_lock_for_a_waiting_reader(space_store):
    first, *later = (committed(space_store, number) for number in (1, 2, 3))
    readers = []

    def following(_):
        readers.append(pool.submit(space_store.graphs_head))
        wait_until(lambda: not space_store.backends.may_keep_lock(first.space))
        return later[len(readers) - 1]

    with ThreadPoolExecutor() as pool:
        space_store.index(first, following)
    assert [reader.result() for reader in readers] == [later[0].after]


def test_indexing_failure_reaches_the_writer_and_the_next_commit_catches_up(space_store, monkeypatch):
    def failing(*_):
        raise StoreError("no room")

    runner = background_indexer.BackgroundIndexer(space_store)
    with monkeypatch.context() as patch:
        patch.setattr(store, "catch_up", failing)
        runner.index(committed(space_store, 1))
        with pytest.raises(StoreError, match="no room"):
            runner.index(committed(space_store, 2))
    runner.index(last := committed(space_store, 3))
    runner.finish()
    assert space_store.graphs_head() == last.after

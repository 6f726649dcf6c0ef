"""A writer's commits are indexed under one lock, until someone else wants it."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import provgraph
from provgraph.ingest.recorder import numbered_records
from provgraph.model.errors import StoreError
from provgraph.model.pipeline_events import Execution, Version, Write
from provgraph.records.terms import mint
from provgraph.storage import relay, replay, store

TIME = "2026-01-02T03:04:05Z"
JOB = Execution(mint("x", 1), "flow", "user", TIME)


@pytest.fixture
def own(tmp_path):
    with provgraph.open(tmp_path / "store") as space:
        yield space._store


def committed(own, number):
    write = Write(JOB, None, TIME, Version("default", f"/{number}"), (Version("default", f"/{number - 1}"),))
    return own.commit(lambda latest: list(numbered_records([write], latest)))


def wait_until(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_commits_that_come_in_time_share_one_opening(own, monkeypatch):
    own.index(committed(own, 1))
    commits = [committed(own, number) for number in (2, 3, 4)]
    runner, snapshots = relay.Relay(own), []

    def slow(snapshot, indexer, commit):
        replay.catch_up(snapshot, indexer, commit)
        snapshots.append(snapshot)
        wait_until(lambda: runner._offered or commit is commits[-1])

    monkeypatch.setattr(store, "catch_up", slow)
    for commit in commits:
        runner.index(commit)
    runner.finish()
    assert [one is snapshots[0] for one in snapshots] == [True] * 3
    assert own.graphs_head() == commits[-1].after


def test_a_waiting_reader_ends_the_run(own):
    first, *later = (committed(own, number) for number in (1, 2, 3))
    readers = []

    def following(_):
        readers.append(pool.submit(own.graphs_head))
        wait_until(lambda: not own.parts.may_keep_lock(first.space))
        return later[len(readers) - 1]

    with ThreadPoolExecutor() as pool:
        own.index(first, following)
    assert [reader.result() for reader in readers] == [later[0].after]


def test_a_failure_reaches_the_writer_and_the_next_commit_makes_up_for_it(own, monkeypatch):
    def failing(*_):
        raise StoreError("no room")

    runner = relay.Relay(own)
    with monkeypatch.context() as patch:
        patch.setattr(store, "catch_up", failing)
        runner.index(committed(own, 1))
        with pytest.raises(StoreError, match="no room"):
            runner.index(committed(own, 2))
    runner.index(last := committed(own, 3))
    runner.finish()
    assert own.graphs_head() == last.after

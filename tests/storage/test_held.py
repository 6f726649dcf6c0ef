"""A server's store, which keeps the embedded graphs open between operations."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import provgraph
from provgraph.api.hosting.loans import borrowed_space, lending
from provgraph.api.hosting.store import HostedStore
from provgraph.ingest.events import commit_events, prepare, store_events
from provgraph.storage import checkpoints, lease
from provgraph.storage.backends import lock_file
from provgraph.storage.locks import read_locked
from provgraph.storage.oxigraph import Oxigraph
from tests.server.serving import event
from tests.support import arrows

EDGES = "SELECT ?source { GRAPH <urn:provgraph:ns#current> { ?column <urn:provgraph:ns#dataFrom> ?source } }"


def indexed(space, event):
    store_events(space._store, [prepare(event)])


@pytest.fixture
def space(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "_IDLE_SECONDS", 600)
    with HostedStore(tmp_path, "default").open_space("default") as space:
        indexed(space, event("feed"))
        assert space._store.is_held()
        yield space


def test_events_and_traces_share_one_handle(space, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(Oxigraph, "__init__")
        indexed(space, event("next", "clean", "mart"))
        assert len(space.lineage("mart.id").edges) == 2
    assert space.verify().ok


def test_other_readers_and_writers_get_their_turn(space):
    with provgraph.open(space.folder) as local:
        assert arrows(local.edges()) == {"raw.id -> clean.id data"}
        indexed(space, event("second", "clean", "mart"))
        indexed(local, event("third", "mart", "report"))
    assert len(space.lineage("report.id").edges) == 3


def test_a_reader_without_write_access_gets_its_turn(space):
    with read_locked(lock_file(space.folder, space._store.space_id()), timeout=60):
        assert not space._store.is_held()


def test_a_lease_ends_when_nothing_is_written(space, monkeypatch):
    monkeypatch.setattr(lease, "_IDLE_SECONDS", 0)
    indexed(space, event("next", "clean", "mart"))
    for thread in threading.enumerate():
        if thread.name == "provgraph-lease":
            thread.join(60)
    assert not space._store.is_held()


def test_every_reader_sees_what_was_committed_before_it_and_one_watermark(space):
    def write():
        for number in range(12):
            commit_events(space._store, [prepare(event(f"job{number}", "raw", f"t{number}"))])
            assert len(space.impact("raw.id").edges) == number + 2

    def read(reader):
        for _ in range(12):
            with reader._reading() as snapshot:
                ((in_index,),) = snapshot.index.rows("SELECT count(*) FROM dataset")
                assert in_index == len(snapshot.graphs.select(EDGES)) // 2 + 1 == snapshot.head.sequence + 1

    with provgraph.open(space.folder) as local, ThreadPoolExecutor(3) as pool:
        for future in [pool.submit(write), pool.submit(read, space), pool.submit(read, local)]:
            future.result()
    assert space.verify().ok


@pytest.mark.parametrize("tries", [3, 0], ids=["linked", "by the engine"])
def test_a_copy_has_unflushed_events_and_no_later_ones(space, monkeypatch, tries):
    monkeypatch.setattr(checkpoints, "_TRIES", tries)
    commit_events(space._store, [prepare(event("second", "clean", "mart"))])
    opener, _, head = space._store.copy_graphs()
    indexed(space, event("third", "mart", "report"))
    assert (head.sequence, len(opener().select(EDGES))) == (2, 4)


def test_pruning_erases_what_open_graphs_and_their_copies_held(space):
    indexed(space, event("payroll", "salaries_of_staff", "pay"))
    space._store.copy_graphs()
    space.prune(job="payroll", force=True)
    files = [path for path in space.folder.glob("*/**/*") if path.is_file() and path.parent.name != "locks"]
    assert [path for path in files if b"salaries_of_staff" in path.read_bytes()] == []
    assert arrows(space.edges()) == {"raw.id -> clean.id data"}


def test_a_borrower_traces_without_opening_the_graphs(space, monkeypatch):
    commit, _ = commit_events(space._store, [prepare(event("second", "clean", "mart"))])
    monkeypatch.delattr(Oxigraph, "__init__")
    with lending(space) as answer, borrowed_space(space.folder, space.name, commit.after, answer) as borrower:
        assert len(borrower.lineage("mart.id").edges) == 2


def test_a_loan_ends_though_the_borrower_never_returns_it(space):
    with lending(space) as answer:
        assert answer("borrow", space._store.log().head(space._store.space_id()))
    indexed(space, event("second", "clean", "mart"))
    assert len(space.lineage("mart.id").edges) == 2


def test_events_that_wait_while_their_space_is_deleted_leave_no_graphs(space):
    commit, _ = commit_events(space._store, [prepare(event("late"))])
    with provgraph.open(space.folder) as local:
        local.delete_space()
    with pytest.raises(provgraph.StoreError, match="has just been deleted"):
        space._store.index(commit)
    assert list(space.folder.glob("graphs/*")) == []

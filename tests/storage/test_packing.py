"""Events are stored as deltas and their shared quads are loaded once, which no answer may show."""

import json
import random
import zlib

import pytest

import provgraph
from provgraph.ingest import event_files
from provgraph.ingest.events import commit_events, prepare, store_events
from provgraph.storage.packing import base_position
from tests.events import at, event
from tests.storage.sample import tamper
from tests.support import quads_of, write


def run(number, note="", job="job", flow="a -> b"):
    return event("COMPLETE", number, flow, run=f"r{number}", job=job, run_facets={"note": {"text": note}})


def entries(space):
    store = space._store
    return [entry for entry in store.log().entries(store.space_id()) if entry.header.type == "openlineage"]


def bases(space):
    return [base_position(entry.packed) for entry in entries(space)]


def indexed(space, *events):
    store_events(space._store, [*map(prepare, events)])


def test_a_record_is_whole_unless_its_job_has_one_like_it(space):
    noise = random.Random(1).randbytes(3000).hex()
    space.emit([run(0), run(1, job="other"), run(2)])
    for made in (run(3), run(4, noise), run(5, noise)):
        space.emit(made)
    assert bases(space) == [None, None, 1, 1, None, 5]
    assert len(entries(space)[-1].packed) < 300
    assert space.verify().ok


@pytest.mark.parametrize("name", ["sqlite+embedded", "postgres+embedded"])
def test_deltas_outlive_their_base_which_is_erased(name, setups, tmp_path):
    space = setups(name).open()
    space.emit([run(0, "Qx7secretZ"), *map(run, range(1, 5))])
    before = [entry.xml for entry in entries(space)]
    assert space.prune(before=at(2)).removed == 2
    space.emit(run(5))
    assert bases(space) == [None, 3, 3, 3]
    assert b"Qx7secretZ" not in zlib.decompress(entries(space)[0].packed)
    space.backup(tmp_path / "copy")
    with provgraph.open(tmp_path / "restored") as restored:
        restored.restore(tmp_path / "copy")
        for copy in (space, restored):
            assert [entry.xml for entry in entries(copy)][:3] == before[2:]
            assert copy.verify().ok


def test_a_base_may_be_pruned_while_its_delta_is_read(space, monkeypatch):
    space.emit([run(0), run(1)])
    log, last = space._store.log(), entries(space)[-1]
    packed = log._packed

    def after_pruning(*arguments):
        monkeypatch.undo()
        space.prune(before=at(1))
        return packed(*arguments)

    monkeypatch.setattr(log, "_packed", after_pruning)
    assert log.entry(space._store.space_id(), last.header.id).xml == last.xml


@pytest.mark.parametrize(("sequence", "damaged"), [(1, [1, 2, 3]), (2, [2])])
def test_damage_is_reported_and_stops_no_new_event(disk, sequence, damaged):
    disk.emit([run(0), run(1), run(2)])
    tamper(disk, f"UPDATE records SET xml = substr(xml, 1, 40) WHERE sequence = {sequence}")
    disk.emit(run(3))
    assert [fault.record for fault in disk.verify().faults if fault.check == "record"] == damaged


def test_shared_quads_are_handed_over_once(space):
    commits = [commit_events(space._store, [prepare(run(number))])[0] for number in range(2)]
    assert [bool(record.shared_quads) for commit in commits for record in commit.records] == [True, False]


@pytest.mark.parametrize("removal", ["prune", "withdraw", "both", "delete"])
def test_shared_quads_are_loaded_again_once_they_have_gone(disk, removal):
    indexed(disk, run(0))
    if removal in ("withdraw", "both"):
        disk.amend(next(disk.records("job")).id, "a test run", withdraw=True)
    if removal in ("prune", "both"):
        disk.prune(job="job", force=True)
    if removal == "delete":
        disk._store.delete_space()
    indexed(disk, run(0))
    assert bool(disk.edges()) == (removal in ("prune", "delete"))
    indexed(disk, run(1))
    assert disk.query("ASK { [] a pg:EventShape }")
    assert disk.verify().ok


@pytest.mark.parametrize("indexed_bytes", [0, 12_000, 10**9])
def test_commits_of_a_file_are_indexed_together_whoever_writes_between(disk, tmp_path, monkeypatch, indexed_bytes):
    monkeypatch.setattr(event_files, "_BATCH_BYTES", 0)
    monkeypatch.setattr(event_files, "_INDEXED_BYTES", indexed_bytes)
    lines = "".join(json.dumps(run(number, flow=f"a -> b{number % 3}")) + "\n" for number in range(8))

    def between(done, total, message):
        if message.startswith("Stored 4 "):
            with provgraph.open(disk.folder) as other:
                other.emit(run(9, job="other"))

    event_files.load_event_files(disk._store, [(write(tmp_path, {"events": lines}) / "events", "events")], between)
    assert disk._store.graphs_head().sequence == 9
    quads = quads_of(disk)
    disk.rebuild()
    assert quads_of(disk) == quads

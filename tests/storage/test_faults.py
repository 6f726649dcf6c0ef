"""Nothing acknowledged is lost, nothing is half there, and no one waits for ever. `--faults 50` runs these long."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import closing

import pytest

from provgraph.storage.store import Store
from tests.storage.sample import event, on_disk
from tests.storage.victim import DOCUMENTS, INTERRUPTED, REFUSED, TABLES
from tests.support import ROOT, write

TASKS = ["load", "record", "prune", "rebuild"]
PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def may_mount(folder):
    trial = [*PRIVATE_MOUNTS, "mount", "-t", "tmpfs", "small", folder]
    return shutil.which("unshare") and subprocess.run(trial, capture_output=True).returncode == 0


@pytest.fixture(scope="module")
def victims(tmp_path_factory):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": environment}
    folder, command = tmp_path_factory.mktemp("victims"), [sys.executable, "-m", "tests.storage.victim"]
    if may_mount(folder):
        command = [*PRIVATE_MOUNTS, *command, "--may-mount"]
    with subprocess.Popen(command, cwd=folder, **options) as process:

        def run(space, task, numbers, signal=None, after=0, room=None, dies_at=None):
            if task == "prune":
                space.emit([event(n, f"doomed{n}", f"secret{n}x") for n in numbers])
                space.edges()
            if room:
                space.close()
            if room and task == "rebuild":
                shutil.rmtree(space.folder / "graphs")  # or the old graphs would give up their room
            secrets = {name: value for name, value in os.environ.items() if name.startswith(("PG", "PROVGRAPH_"))}
            asked = {"folder": str(space.folder), "task": task, "numbers": numbers, "environment": secrets}
            print(
                json.dumps(asked | {"signal": signal, "after": after, "room": room, "dies_at": dies_at}),
                file=process.stdin,
                flush=True,
            )
            return json.loads(process.stdout.readline())

        yield run


def started(setup):
    space = setup.open()
    space.emit(event(100_000))
    space.edges()
    return space


def check(space, numbers):
    acknowledged = {line for path in space.folder.parent.glob("ack*") for line in path.read_text().splitlines()}
    edges = space.edges()
    space.close()  # reading its files would take this process's locks away
    sources = Counter(edge.source_dataset for edge in edges if edge.source_column)
    targets = Counter(edge.target_dataset.rpartition("/")[0] for edge in edges)
    for n in numbers:
        assert sources[f"a{n}"] in ((TABLES,) if f"load {n}" in acknowledged else (0, TABLES))
        assert targets[f"/{n}"] == DOCUMENTS or f"record {n}" not in acknowledged
        assert any(edge.target_dataset == f"clean{n}" for edge in edges) or f"emit {n}" not in acknowledged
        assert sources[f"secret{n}x"] == 0 or f"prune {n}" not in acknowledged
        assert sources[f"secret{n}x"] or not on_disk(space.folder, f"secret{n}x")
    assert sources["raw"] >= 1
    writes = [record.id for record in space.records() if record.type == "write"]
    assert max(Counter(writes).values(), default=1) == 1
    assert space.verify().faults == []


def interrupt(victims, space, task, how, times):
    chance = random.Random(f"{task} {how}")
    (code,), seconds = victims(space, task, [0])
    assert code == 0
    for n in range(1, times + 1):
        (code,), _ = victims(space, task, [n], how, chance.uniform(0, seconds))
        assert code in (0, -signal.SIGKILL if how == signal.SIGKILL else INTERRUPTED)
        check(space, [0, n])


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_an_embedded_store_survives_an_interruption_at_any_point(how, task, victims, setups, rounds):
    interrupt(victims, started(setups("sqlite+embedded")), task, how, 2 * rounds)


@pytest.mark.parametrize("task", TASKS)
def test_a_shared_store_survives_a_kill_at_any_point(task, victims, setups, rounds):
    interrupt(victims, started(setups("postgres+virtuoso")), task, signal.SIGKILL, rounds)


@pytest.mark.parametrize("step", ["remove", "add", "move_mark"])
def test_a_kill_between_the_two_watermarks_loses_nothing_and_needs_no_rebuild(step, setup, victims, monkeypatch):
    space = started(setup)
    old = {f"scripts1/{i}.sql": f"CREATE TABLE t1_{i} AS SELECT old FROM a1" for i in range(TABLES)}
    space.load(write(space.folder.parent, old) / "scripts1", dialect="postgres")
    assert victims(space, "load", [1], dies_at=step)[0] == [-signal.SIGKILL]
    store = space._store
    with closing(store.backends.derived.open_index(store.space_id(), writable=True)) as index:
        ((indexed,),) = index.rows("SELECT sequence FROM watermark")
    assert store.graphs_head().sequence == indexed - TABLES

    monkeypatch.setattr(Store, "_start_empty", None)
    assert {edge.source_column for edge in space.impact("a1").edges} == {None, "x"}
    assert not space.query("ASK { ?column rdfs:label 'a1.old' }", scope="current")
    assert space.verify().faults == []


@pytest.mark.parametrize("task", TASKS)
def test_a_full_disk_gives_an_error_and_the_store_goes_on_afterwards(task, victims, setups, rounds):
    space, chance = started(setups("sqlite+embedded")), random.Random(task)
    codes = []
    for n in range(2 * rounds):
        codes += victims(space, task, [n], room=chance.randrange(1000, 300_000) if n else 33_000)[0]
        check(space, [n])
    assert REFUSED in codes
    assert set(codes) <= {0, REFUSED}


@pytest.mark.parametrize("name", ["sqlite+embedded", "postgres+oxigraph"])
def test_eight_processes_write_and_read_at_once_and_start_the_store_together(name, victims, setups, rounds):
    space = setups(name).open()
    for first in range(0, 8 * (1 + rounds // 10), 8):
        numbers = list(range(first, first + 8))
        assert victims(space, "everything", numbers)[0] == [0] * 8
        check(space, numbers)
        assert [change.version for change in space.history("/shared")] == list(range(1, first + 9))

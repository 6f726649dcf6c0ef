"""Workers, and a reader that another package adds, which is also how a worker is made to die."""

import os
import random
import subprocess
import sys

import pytest

import provgraph
from provgraph.ingest import workers
from provgraph.readers.registry import Source, readers
from tests.ingest.test_plan import warehouse
from tests.support import arrows, write

READER = """
import os
from provgraph.model.errors import InputError
from provgraph.model.names import Name
from provgraph.readers.sql.reader import read_text

EDITION = "1"

def check(settings): pass
def recognises(source): return source.job.endswith(".copy")
def survey(source): return set(), set()

def read(source, catalog):
    print("A reader may print.")
    origin, target = source.content.decode().split()
    if origin == "undefined" and catalog.shape(Name("default", (origin,))).complete:
        raise InputError("it is defined.")
    if origin == "die":
        os._exit(9)
    return read_text(f"CREATE VIEW {target} AS SELECT id AS process_{os.getpid()} FROM {origin}", source, catalog)
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    def install(entry_points="copy = copy_reader"):
        files = {
            "copy_reader.py": READER,
            "copy_reader-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: copy-reader\nVersion: 1\n",
            "copy_reader-1.dist-info/entry_points.txt": f"[provgraph.readers]\n{entry_points}\n",
        }
        monkeypatch.syspath_prepend(write(tmp_path / "site", files))
        readers.cache_clear()

    yield install
    readers.cache_clear()
    sys.modules.pop("copy_reader", None)


def processes(space):
    return {int(edge.target_column.partition("_")[2]) for edge in space.edges() if edge.target_column}


def test_another_package_adds_a_reader_and_a_small_load_stays_in_this_process(load, space, package):
    package()
    assert load({"a.copy": "s a", "b.copy": "s b"}).ok
    assert processes(space) == {os.getpid()}


def test_a_reader_that_raises_costs_only_the_file(load, package):
    package()
    broken, good = load({"a.copy": "three words here", "b.copy": "s b"}).files
    assert (broken.status, good.status) == ("other-error", "success")
    assert "the copy reader failed" in broken.problems[0].message


def test_a_file_that_later_ddl_makes_fail_has_no_edges_as_in_one_load(load, space, package):
    package()
    load({"a.copy": "undefined a"})
    assert space.edges()
    assert load("CREATE TABLE undefined (id int);").files[1].problems
    assert space.edges() == []


@pytest.mark.parametrize("entry_point", ["odd = no_such_module", "odd = os", "sql = copy_reader"])
def test_a_reader_that_cannot_be_loaded_is_named_and_left_out(load, package, entry_point):
    package(entry_point)
    with pytest.warns(UserWarning, match="is left out"):
        assert load("SELECT 1;").ok


def test_a_worker_that_dies_costs_only_its_file(load, space, package):
    package()
    files = {f"{n}.copy": f"{'die' if n == 1 else 's'} v{n}" for n in range(6)}
    report = load(files, workers=2)
    assert [file.status for file in report.files] == ["success", "other-error", *["success"] * 4]
    assert "died (exit status 9)" in report.files[1].problems[0].message
    assert os.getpid() not in processes(space)


def test_files_are_read_here_if_no_worker_can_start(load, space, package, monkeypatch):
    package()
    monkeypatch.setattr(sys, "executable", "no-such-python")
    assert load({"a.copy": "s a", "b.copy": "s b"}, workers=2).ok
    assert processes(space) == {os.getpid()}


def test_only_a_large_load_is_worth_workers(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    file = workers.Input("sql", Source("a", b" " * 4000, None))
    assert [workers.worker_count([file] * count, None) for count in (100, 300, 5000)] == [1, 3, 8]


def test_workers_give_the_records_that_one_process_gives(space, tmp_path):
    for seed in range(5):
        files = warehouse(random.Random(seed))
        write(tmp_path / "in", {f"{seed}/{name}": f"SET search_path = s{seed};\n{sql}" for name, sql in files.items()})
    alone = space.load("in", dialect="postgres", workers=1)
    seen = []
    with provgraph.open(":memory:") as other:
        assert other.load("in", dialect="postgres", workers=2, progress=lambda *now: seen.append(now[2])) == alone
        assert [record.id for record in other.records()] == [record.id for record in space.records()]
    assert {file.job for file in alone.files} <= set(seen)


def test_a_script_without_a_main_guard_runs_once(disk, tmp_path):
    script = "import provgraph\nprint('ran')\nprovgraph.open().load('in', workers=2)"
    write(tmp_path, {"main.py": script} | {f"in/{n}.sql": f"CREATE VIEW {n} AS SELECT id FROM s;" for n in "ab"})
    ran = subprocess.run([sys.executable, "-X", "dev", "main.py"], capture_output=True, text=True, check=True)
    assert (ran.stdout, ran.stderr) == ("ran\n", "")
    assert arrows(disk.edges()) == {"s.id -> a.id data", "s.id -> b.id data"}

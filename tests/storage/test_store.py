import hashlib
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import provgraph
from provgraph.index.update import INDEXER
from provgraph.storage.store import Store
from tests.storage.sample import files_in, tamper
from tests.support import arrows, in_process, quads_of, write

ONE = {"one.sql": "CREATE TABLE b AS SELECT x FROM a"}
TWO = {"two.sql": "CREATE TABLE c AS SELECT x FROM b"}
BOTH = {"a.x -> b.x data", "b.x -> c.x data"}


def test_reading_never_creates_a_store(disk, tmp_path):
    with pytest.raises(provgraph.StoreError, match="There is no store at"):
        disk.edges()
    assert list(tmp_path.iterdir()) == []


def test_each_digest_is_chained_to_all_before_it(disk, load):
    load(ONE | TWO, into=disk)
    chain = ""
    for record in disk.records():
        assert record.digest == hashlib.sha256(record.xml.encode()).hexdigest()
        chain = hashlib.sha256((chain + record.digest).encode()).hexdigest()
        assert record.chain == chain
    assert record.sequence == 2


def test_graphs_that_are_behind_catch_up_before_a_read(disk, load, tmp_path):
    load(ONE, into=disk)
    shutil.copytree(disk.folder / "graphs", tmp_path / "old")
    load(TWO, into=disk)
    whole = quads_of(disk)
    shutil.rmtree(disk.folder / "graphs")
    (tmp_path / "old").rename(disk.folder / "graphs")
    assert arrows(disk.edges()) == BOTH
    assert quads_of(disk) == whole


@pytest.mark.parametrize("pattern", ["", "*/CURRENT", "*/MANIFEST-*", "*/*.sst", "*/index.sqlite"])
@pytest.mark.parametrize("harm", ["delete", "overwrite"])
def test_lost_or_corrupt_graphs_are_rebuilt(pattern, harm, disk, load):
    load(ONE | TWO, into=disk)
    if not pattern:
        shutil.rmtree(disk.folder / "graphs")
    for path in (disk.folder / "graphs").glob(pattern) if pattern else ():
        path.unlink() if harm == "delete" else path.write_bytes(b"rubbish" * 50)
    assert arrows(disk.edges()) == BOTH


def test_graphs_of_another_log_are_not_trusted(disk, load, tmp_path):
    load(ONE, into=disk)
    with provgraph.open("other") as other:
        load(TWO, into=other)
    shutil.rmtree(disk.folder / "graphs")
    shutil.copytree(tmp_path / "other/graphs", disk.folder / "graphs")
    assert arrows(disk.edges()) == {"a.x -> b.x data"}


def test_graphs_of_another_index_version_are_rebuilt(disk, load):
    load(ONE, into=disk)
    seen = []
    newer = INDEXER._replace(version=999, update=lambda *given: seen.extend(given[1].records) or INDEXER.update(*given))
    with closing(Store(disk.folder, "default", newer)) as store, store.reading() as snapshot:
        assert snapshot.head.sequence == len(seen) == 1


@pytest.mark.parametrize("step", ["add", "move_mark"])
def test_a_process_that_dies_while_indexing_loses_nothing(step, disk, load, tmp_path):
    load(ONE, into=disk)
    write(tmp_path, TWO)
    code = """
        import os, sys, provgraph
        from provgraph.storage.oxigraph import Oxigraph
        setattr(Oxigraph, sys.argv[1], lambda *_: os._exit(9))
        provgraph.open().load("two.sql")
    """
    assert in_process(code, step).wait(120) == 9
    assert arrows(disk.edges()) == BOTH


def test_a_newer_store_is_refused_untouched(disk, load):
    load(ONE, into=disk)
    tamper(disk, "PRAGMA user_version = 99")
    before = files_in(disk.folder)
    with pytest.raises(provgraph.StoreError, match=r"format version 99.*Upgrade provgraph"):
        provgraph.open()
    assert files_in(disk.folder) == before


@pytest.mark.parametrize("content", ["database", "text"])
def test_file_that_is_not_a_store_is_refused_untouched(content, tmp_path):
    path = tmp_path / "store.sqlite"
    if content == "text":
        path.write_text("not a database at all, " * 20)
    else:
        with closing(sqlite3.connect(path)) as db:
            db.execute("CREATE TABLE mine (x)")
    before = path.read_bytes()
    with pytest.raises(provgraph.StoreError, match=r"store\.sqlite"):
        provgraph.open(tmp_path)
    assert path.read_bytes() == before


def test_a_damaged_record_stops_a_rebuild_before_the_graphs_go(disk, load):
    load(ONE | TWO, into=disk)
    tamper(disk, "UPDATE records SET xml = x'00' WHERE sequence = 2")
    with pytest.raises(provgraph.StoreError, match="Record 2 is damaged"):
        disk.rebuild()
    assert arrows(disk.edges()) == BOTH


def test_a_query_in_one_space_cannot_see_another(disk, load):
    load(ONE, into=disk)
    with provgraph.open(space="test") as other:
        with pytest.raises(provgraph.StoreError, match=r'no space "test"\. Its spaces are: default'):
            other.edges()
        load(TWO, into=other)
        assert arrows(other.edges()) == {"b.x -> c.x data"}
        assert not other.query('ASK { ?s ?p "a.x" }')
        assert [record.sequence for record in other.records()] == [1]
    assert disk.query('ASK { ?s ?p "a.x" }')


def test_an_idle_space_or_a_kept_error_blocks_nobody(disk, load):
    load(ONE, into=disk)
    with pytest.raises(provgraph.QueryError) as kept:
        disk.query("SELECT nonsense")
    assert in_process("import provgraph; provgraph.open().rebuild()").wait(120) == 0
    assert arrows(disk.edges()) == {"a.x -> b.x data"}
    assert kept.value


@pytest.mark.parametrize("kind", ["space", "disk"])
def test_threads_may_share_a_space(kind, request, tmp_path):
    space = request.getfixturevalue(kind)
    write(tmp_path, {f"{n}.sql": f"CREATE TABLE t{n} AS SELECT x FROM a" for n in range(6)})
    with ThreadPoolExecutor(3) as pool:
        counts = list(pool.map(lambda n: space.load(f"{n}.sql") and len(space.impact("a.x").edges), range(6)))
    assert min(counts) >= 1
    assert len(space.impact("a.x").edges) == 6


def test_engine_logs_do_not_pile_up(disk, load):
    for n in range(4):
        load(f"CREATE TABLE b AS SELECT x{n} FROM a", into=disk)
    assert list(disk.folder.rglob("LOG.old.*")) == []


def test_process_that_lost_its_locks_by_copying_the_log_gets_an_error(disk, tmp_path):
    def elsewhere(name):
        script = write(tmp_path, {f"{name}.sql": f"CREATE TABLE {name} AS SELECT x FROM a"}) / f"{name}.sql"
        subprocess.run([sys.executable, "-m", "provgraph", "--store", disk.folder, "load", script], check=True)

    elsewhere("b")
    assert len(disk.impact("a.x").edges) == 1
    shutil.copytree(disk.folder, tmp_path / "copy")
    elsewhere("c")
    with pytest.raises(provgraph.StoreError, match="no longer sees what others write"):
        disk.impact("a.x")
    disk.close()
    assert len(disk.impact("a.x").edges) == 2

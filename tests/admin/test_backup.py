import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import provgraph
from provgraph.ingest.events import prepare
from tests.servers import free_port
from tests.storage.sample import answers, event, files_in, tamper
from tests.support import write


def test_a_restored_store_has_every_space_setting_and_template_and_the_same_answers(sample, run):
    write(sample.folder, {"queries/mine.rq": "ASK {}"})
    sample._store.log().change_setting("user/ann", lambda _: "hash")
    sample.prune(before="2100-01-01")
    with provgraph.open(space="second") as second:
        second.emit(event(5))
    assert run("backup", "copy").code == run("restore", "copy", "--store", "restored").code == 0
    with provgraph.open("restored") as restored, provgraph.open("restored", "second") as second:
        assert answers(restored) == answers(sample)
        assert restored.verify() == sample.verify()
        assert restored.query(template="mine")
        assert restored._store.log().settings("") == sample._store.log().settings("")
        assert restored._store.log().setting("user/ann") == "hash"
        assert len(second.edges()) == 2


@pytest.mark.parametrize("name", ["sqlite+embedded", "postgres+embedded"])
def test_a_backup_during_writes_is_of_one_moment(name, setups):
    setup, stop = setups(name), threading.Event()
    space = setup.open()
    space.emit([event(0), event(1)])

    def keep_writing(writer=setup.open()):  # noqa: B008
        for number in range(2, 100_000, 2):
            writer.emit([event(number), event(number + 1)])
            if stop.wait(0.005):
                return

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(keep_writing)
        try:
            copies = [space.backup(f"copy{number}") for number in range(3)]
        finally:
            stop.set()
        writing.result()
    assert [copy.records % 2 for (copy,) in copies] == [0, 0, 0]
    target = setups(name).open() if setup.database else provgraph.open("restored")
    shutil.rmtree(target.folder / "graphs", ignore_errors=True)
    assert target.restore("copy2") == copies[2]
    assert target.verify().ok
    assert space.verify(copies[2][0].head).ok


def test_nothing_is_replaced_and_no_damage_is_copied(disk, run, tmp_path):
    disk.emit(event(1))
    disk.backup("copy")
    whole = (tmp_path / "copy").read_bytes()
    write(tmp_path, {"short": whole[: len(whole) // 2], "text": "no backup", "empty": ""})
    assert "replaces nothing" in run("backup", "copy").err
    assert "replaces nothing" in run("restore", "copy").err
    assert "cannot be written" in run("backup", "nowhere/copy").err
    for name in ("short", "text", "empty", "missing"):
        ran = run("restore", name, "--store", "new")
        assert (ran.code, name in ran.err) == (1, True)
    tamper(disk, "UPDATE records SET xml = x'00'")
    assert "Record 1 does not match its digest" in run("backup", "second").err
    assert sorted(path.name for path in tmp_path.iterdir()) == [".provgraph", "copy", "empty", "short", "text"]
    assert (tmp_path / "copy").read_bytes() == whole


def test_restoring_replaces_no_template_and_no_backup_goes_where_it_would_be_deleted(disk, run, tmp_path):
    disk.emit(event(1))
    write(tmp_path, {".provgraph/queries/mine.rq": "ASK {}", "new/queries/mine.rq": "ASK { ?newer ?p ?o }"})
    disk.backup("copy")
    assert "replaces nothing" in run("restore", "copy", "--store", "new").err
    assert list(files_in("new").values()) == [b"ASK { ?newer ?p ?o }"]
    assert "empties by itself" in run("backup", disk.folder / "graphs/copy").err


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE records SET type = 'pruned', xml = NULL",
        "UPDATE records SET xml = 5",
        "DELETE FROM spaces",
        "INSERT INTO settings VALUES ('template/mine.rq', 'x')",
    ],
)
def test_a_damaged_backup_is_not_restored(statement, disk, tmp_path):
    disk.emit(event(1))
    disk.backup("copy")
    with closing(sqlite3.connect("copy")) as db, db:
        db.execute(statement)
    with pytest.raises(provgraph.StoreError, match="The backup copy is damaged"):
        provgraph.open("new").restore("copy")
    assert not (tmp_path / "new").exists()


def test_what_a_killed_backup_or_restore_left_goes_with_the_next_try(disk, tmp_path):
    disk.emit(event(1))
    left = ("copy.0123abcd.unfinished", "new/store.sqlite.0123abcd.unfinished-journal", "other.0123abcd.unfinished")
    write(tmp_path, dict.fromkeys(left, "records"))
    disk.backup("copy")
    with provgraph.open("new") as new:
        new.restore("copy")
    assert [path.name for path in tmp_path.rglob("*.unfinished*")] == ["other.0123abcd.unfinished"]


def test_one_command_moves_a_store_and_running_processes_follow(sample, setups, run):
    setup, before = setups("postgres+virtuoso"), answers(sample)
    log, graphs = setup.tables["log"]["url"], setup.tables["graphs"]
    late = sample._store.log()
    words = ("move", "--log", log, "--graphs", graphs["url"], "--graphs-update", graphs["update_url"])
    assert run(*words).code == 0
    assert sorted(path.name for path in sample.folder.iterdir()) == [".gitignore", "locks", "store.toml"]
    with pytest.raises(provgraph.StoreError, match="has just been moved"):
        late.append(1, lambda _: [prepare(event(7))], {})
    assert answers(sample) == answers(setup.open()) == before
    assert setup.open("second").emit(event(8)) == sample.emit(event(8)) == 1
    settings = sample.folder / "store.toml"
    settings.write_text(settings.read_text().replace("timeout = 60", "timeout = 90"))
    assert run(*words).code == 0
    assert "timeout = 90" in settings.read_text()
    assert sample.verify().ok

    with provgraph.open("other") as other:
        other.emit(event(1))
        with pytest.raises(provgraph.StoreError, match="holds another store"):
            other.move(log=log)
        shutil.copy(sample.folder / "store.toml", other.folder)
        with pytest.raises(provgraph.StoreError, match="has records that the database lacks"):
            other.move(log=log)


def test_a_move_that_cannot_be_made_changes_nothing(disk, run):
    disk.emit(event(1))
    disk.edges()
    nobody = f"127.0.0.1:{free_port()}"
    for words, code, said in [
        ([], 2, "Say where"),
        (["--log", f"mysql://{nobody}/a"], 2, "must start with postgresql://"),
        (["--log", f"postgresql://a:hunter2@{nobody}/a"], 2, "use PGPASSWORD"),
        (["--log", f"postgresql://a@{nobody}/a"], 1, "cannot be used"),
        (["--graphs", f"http://{nobody}/sparql"], 1, "does not answer"),
    ]:
        ran = run("move", *words)
        assert (ran.code, said in ran.err, "hunter2" in ran.err) == (code, True, False)
    assert "store.toml" not in {path.name for path in files_in(disk.folder)}
    assert disk.emit(event(2)) == 1


def test_a_newer_log_in_postgresql_is_refused_even_by_who_has_it_open(setups):
    setup = setups("postgres+embedded")
    space = setup.open()
    space.emit(event(1))
    database = space._store.log().database
    database.rows("UPDATE format SET version = 99")
    for work in (lambda: space.emit(event(2)), lambda: setup.open().edges()):
        with pytest.raises(provgraph.StoreError, match="format version 99"):
            work()
    assert database.rows("SELECT count(*) FROM records") == [(1,)]

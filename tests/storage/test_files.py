"""A store's folder as others meet it: its modes, git, a plain copy of the log, and a user who cannot write."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

import provgraph
from provgraph.server.limits import Limits
from provgraph.server.service import Service
from provgraph.storage import job_liveness
from tests.events import event
from tests.storage.waiting import eventually
from tests.support import arrows

FIRST, SECOND = {"1.sql": "CREATE TABLE b AS SELECT x FROM a"}, {"2.sql": "CREATE TABLE c AS SELECT x FROM b"}
posix = pytest.mark.skipif(os.name != "posix", reason="modes are POSIX's")


def mode(path):
    return Path(path).stat().st_mode & 0o777


@posix
@pytest.mark.parametrize("existing", [False, True])
def test_stores_and_backups_are_readable_only_by_their_owner(disk, load, run, existing):
    if existing:
        disk.folder.mkdir(0o755)
    load(FIRST, into=disk)
    disk.backup("backup")
    run("restore", "backup", "--store", "restored")
    assert (mode(disk.folder), mode("restored"), mode("backup")) == (0o755 if existing else 0o700, 0o700, 0o600)
    for folder in (disk.folder, Path("restored")):
        assert [child.name for child in folder.iterdir() if mode(child) & 0o077] == [".gitignore"]


@pytest.mark.skipif(not shutil.which("git"), reason="git is not here")
@pytest.mark.parametrize("store", [".provgraph", "."])
def test_git_ignores_a_store_except_for_its_templates(load, store):
    Path(".gitignore").write_text("*.sql")
    subprocess.run(["git", "init", "-q"], check=True)
    with provgraph.open(store) as space:
        load(FIRST, into=space)
        (space.folder / "queries").mkdir()
        (space.folder / "queries/mine.rq").write_text("ASK {}")
        offered = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], text=True)
    assert set(offered.split()) == {".gitignore", Path(store, "queries/mine.rq").as_posix()}


def copied(folder):
    """The edges of a copy of the log's file alone, made by another process."""
    copy = Path(tempfile.mkdtemp(dir="."))
    code = "import shutil, sys; shutil.copy(*sys.argv[1:])"
    subprocess.run([sys.executable, "-c", code, folder / "store.sqlite", copy], check=True)
    with provgraph.open(copy) as space:
        return len(list(space.records())), len(space.users())


def test_log_file_holds_every_commit_while_another_space_is_open(disk, load):
    load(FIRST, into=disk)
    with provgraph.open(disk.folder) as idle:
        idle.edges()
        load(SECOND, into=disk)
        assert copied(disk.folder) == (2, 0)
        with disk.job("flow") as job, job.step("map") as step:
            step.record("/b.json", "/a.json")
        assert copied(disk.folder) == (7, 0)
        disk.add_user("ann", ["reader"])
        assert copied(disk.folder) == (7, 1)
        with idle._store.backends.frozen_log() as log:  # as a backup holds it
            log.spaces()
            disk.add_user("bob", ["reader"])
        assert copied(disk.folder) == (7, 2)
        disk.emit(event("COMPLETE", 1, "a -> b"))
        eventually(lambda: copied(disk.folder) == (8, 2))


@pytest.mark.parametrize("then", ["read", "write", "rebuild"])
def test_a_log_that_was_cut_short_fails_until_the_loss_is_accepted(disk, load, run, then):
    load(FIRST | SECOND, into=disk)
    with closing(sqlite3.connect(disk.folder / "store.sqlite")) as database, database:
        database.execute("DELETE FROM records WHERE sequence = 2")
    assert run("verify").code == 1
    {"read": disk.edges, "write": lambda: load(SECOND, into=disk), "rebuild": disk.rebuild}[then]()
    ran = run("verify")
    assert (ran.code, "has had 2 records" in ran.out, "--accept-loss" in ran.out) == (1, True, True)
    disk.backup("backup")
    run("restore", "backup", "--store", "restored")
    assert run("verify", "--store", "restored").code == 1
    assert run("rebuild", "--accept-loss").code == run("verify").code == 0


# Python itself may lie where only root can read, so every module is imported, on a copy, before root is given up.
READER = """
import json, os, sys
import provgraph

def use(store, backup):
    with provgraph.open(store) as space:
        found = [sorted(node.name for node in space.lineage("c.x").nodes), space.verify().ok]
        found += [space.backup(backup)[0].records, len(space.query("SELECT * { ?c pg:dataFrom ?s }"))]
        space.export(backup + ".ttl")
        for change in (space.rebuild, lambda: space.load(backup + ".ttl"), lambda: space.add_user("a", ["reader"])):
            try:
                change()
            except provgraph.ProvgraphError as error:
                found.append("read-only for this user" in str(error))
        return found

use(sys.argv[2], "rehearsal")
if os.getuid() == 0:
    os.setgroups([]), os.setgid(65534), os.setuid(65534)
print(json.dumps(use(sys.argv[1], os.environ["TMPDIR"] + "/backup")))
"""


def listing(folder):
    return {path: path.stat().st_size for path in folder.rglob("*")}


@posix
@pytest.mark.parametrize("state", ["closed", "log-alone", "behind", "open", "killed", "writable-folder"])
def test_a_read_only_store_is_traced_verified_and_backed_up_by_a_user_who_is_not_root(load, state):
    with tempfile.TemporaryDirectory() as name, provgraph.open(Path(name, "store")) as owner:
        top, store = Path(name), owner.folder
        load(FIRST, into=owner)
        shutil.copytree(store / "graphs", "earlier")
        load(SECOND, into=owner)
        owner.backup("spare.backup")
        provgraph.open("spare").restore("spare.backup")
        if state == "killed":  # a commit is in the write-ahead log alone, and its shared memory was not kept
            owner._store.log().database.rows("INSERT INTO settings VALUES ('a', 'b')")
            subprocess.run(["cp", "-r", store, store := top / "copy"], check=True)
            (store / "store.sqlite-shm").unlink()
        if state != "open":
            owner.close()
        if state in ("log-alone", "behind"):
            shutil.rmtree(store / "graphs"), shutil.rmtree(store / "locks")
        if state == "behind":
            shutil.copytree("earlier", store / "graphs")
        (top / "temporary").mkdir()
        for path in (top, store, *store.rglob("*")):
            path.chmod(0o555 if path.is_dir() else 0o444)
        for path in (top / "temporary", *[store] * (state == "writable-folder")):
            path.chmod(0o777)
        before = listing(store)
        ran = subprocess.run(
            [sys.executable, "-c", READER, store, "spare"],
            env={**os.environ, "TMPDIR": str(top / "temporary")},
            capture_output=True,
            text=True,
            check=False,
        )
        assert ran.stderr == ""
        assert json.loads(ran.stdout) == [["a.x", "b.x", "c.x"], True, 2, 4, True, True, True]
        assert listing(store) == before
        assert sorted(path.name for path in (top / "temporary").iterdir()) == ["backup", "backup.ttl"]
        with provgraph.open("restored") as restored:
            restored.restore(top / "temporary/backup")
            assert arrows(restored.edges()) == {"a.x -> b.x data", "b.x -> c.x data"}


def test_a_server_starts_on_a_read_only_store_and_copies_its_graphs_elsewhere(disk, load, monkeypatch):
    load(FIRST, into=disk)
    disk.close()
    before = listing(disk.folder)
    monkeypatch.setattr("provgraph.storage.backends.is_read_only", lambda _: True)
    with closing(Service(disk.folder, "default", Limits())) as service:
        with service.checkpoints.current(service.space("default")) as opener:
            assert opener().solve("ASK { ?t pg:dataFrom ?s }", None).rows[0][0].value == "true"
        assert listing(disk.folder) == before


def test_a_reader_without_a_lock_sees_what_the_owner_writes_later(disk, load, monkeypatch):
    load(FIRST, into=disk)
    disk.close()
    with monkeypatch.context() as patched:
        patched.setattr("provgraph.storage.backends.is_read_only", lambda _: True)
        reader = provgraph.open(disk.folder)
    with reader:
        assert len(arrows(reader.edges())) == 1
        load(SECOND, into=disk)
        disk.close()
        assert len(arrows(reader.edges())) == 2


def test_the_graphs_of_a_space_that_another_machine_deleted_are_removed(setups, load):
    setup = setups("postgres+embedded")
    kept = setup.open("kept")
    with provgraph.open(kept.folder, "gone") as gone:
        load(FIRST, into=kept), load(FIRST, into=gone)
    setup.open("gone").delete_space()
    with provgraph.open(kept.folder, "kept") as again:
        assert len(arrows(again.edges())) == 1
    assert [path.name for path in (kept.folder / "graphs").iterdir()] == ["1"]


def test_a_job_on_another_machine_runs_until_its_lease_ends(setups, monkeypatch):
    setup = setups("postgres+embedded")
    other = setup.open()
    with setup.open().job("f"):
        assert [job.status for job in other.jobs()] == ["running"]
        monkeypatch.setattr(job_liveness, "LEASE_SECONDS", -1)
        job_liveness.renew_leases(other._store.log(), [other.jobs()[0].id])
        assert [job.status for job in other.jobs()] == ["interrupted"]
    assert [job.status for job in other.jobs()] == ["finished"]

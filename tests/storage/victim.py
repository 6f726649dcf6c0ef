"""Forks processes that work on a store, and interrupts them. Forking spares each the time of starting Python.

Each line of input asks for some at once, and is answered with their exit codes and the seconds that they took.
"""

import gc
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
import traceback
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path

import provgraph
from provgraph.storage import replay
from tests.storage.sample import event
from tests.support import write

REFUSED, INTERRUPTED = 3, 4
TABLES, DOCUMENTS = 4, 6


def acknowledge(space, what):
    with (space.folder.parent / f"acknowledged-{os.getpid()}").open("a") as file:
        file.write(f"{what}\n")


def load(space, n):
    folder = space.folder.parent / f"scripts{n}"
    write(folder, {f"{i}.sql": f"CREATE TABLE t{n}_{i} AS SELECT x FROM a{n}" for i in range(TABLES)})
    space.load(folder, dialect="postgres", workers=1)
    acknowledge(space, f"load {n}")


def record(space, n):
    with space.job(f"flow{n}") as job, job.step("copy") as step:
        for i in range(DOCUMENTS):
            step.record(f"/{n}/{i}", sources=["/shared"])
        step.record("/shared", sources=[f"/{n}/source"])
    acknowledge(space, f"record {n}")
    space.emit(event(n, f"job{n}", target=f"clean{n}"))
    acknowledge(space, f"emit {n}")


def prune(space, n):
    space.prune(job=f"doomed{n}", force=True)
    acknowledge(space, f"prune {n}")


def rebuild(space, n):
    space.rebuild()


def everything(space, n):
    load(space, n)
    assert len(space.impact(f"a{n}.x").edges) == TABLES
    record(space, n)
    assert len(space.lineage(f"/{n}/0", depth=1).edges) == 1


def die_while_applying_the_queue(step):
    """Kill this process once the index has committed, at one of the steps that bring the graphs up to it."""
    index = replay._index

    def dying(snapshot, *arguments):
        transaction = snapshot.index.transaction

        @contextmanager
        def then_die():
            with transaction():
                yield
            setattr(snapshot.graphs, step, lambda *_: os.kill(os.getpid(), signal.SIGKILL))

        snapshot.index.transaction = then_die
        index(snapshot, *arguments)

    replay._index = dying


def work(folder, task, n, limit, dies_at):
    if dies_at:
        die_while_applying_the_queue(dies_at)
    if limit:  # no file may grow past it, which fails writes as a full disk does
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    signal.alarm(240)  # nobody waits for ever
    space = provgraph.open(folder)
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        globals()[task](space, n)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    except KeyboardInterrupt:
        space.jobs()  # a notebook goes on with the same object
        return INTERRUPTED
    return 0


def child(*arguments):
    code = 1
    try:
        code = work(*arguments)
    except provgraph.StoreError as error:
        print(error, file=sys.stderr)
        code = REFUSED
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


@contextmanager
def small_disk(folder, room):
    """The folder is meanwhile a file system of its own, with so many bytes free. Only the victims see it."""
    shutil.move(folder, "aside")
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "small", folder], check=True)
    shutil.copytree("aside", folder, dirs_exist_ok=True)
    shutil.rmtree("aside")
    subprocess.run(["mount", "-o", f"remount,size={shutil.disk_usage(folder).used + room}", folder], check=True)
    yield
    shutil.copytree(folder, "aside")
    subprocess.run(["umount", folder], check=True)
    folder.rmdir()
    shutil.move("aside", folder)


def warm_up():
    """Imports and caches, which each child would otherwise pay for, and spend most of its interrupted time in."""
    for module in ("postgres", "remote.graphs"):
        import_module(f"provgraph.storage.{module}")
    with provgraph.open(":memory:") as warm:
        script = write(Path.cwd(), {"warm.sql": "CREATE TABLE b AS SELECT x FROM a"}) / "warm.sql"
        warm.load(script, dialect="postgres")
        warm.emit(event(0))
        with warm.job("flow") as job, job.step("copy") as step:
            step.record("/b", sources=["/a"])
        warm.lineage("/b"), warm.impact("a.x"), warm.prune(job="copy", force=True)
    gc.freeze()


def serve(may_mount):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warm_up()
    for asked in map(json.loads, sys.stdin):
        os.environ.update(asked["environment"])
        started = time.monotonic()
        folder, room = Path(asked["folder"]), asked["room"]
        with small_disk(folder, room) if room and may_mount else nullcontext():
            limit = None if may_mount else room
            pids = [os.fork() or child(folder, asked["task"], n, limit, asked["dies_at"]) for n in asked["numbers"]]
            if asked["signal"]:
                time.sleep(asked["after"])
                for pid in pids:
                    os.kill(pid, asked["signal"])
            codes = [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids]
        print(json.dumps([codes, time.monotonic() - started]), flush=True)


if __name__ == "__main__":
    serve("--may-mount" in sys.argv)

"""Forks processes that work on a store, and interrupts them. Forking spares each the time of starting Python.

Each line of input asks for some at once, and is answered with their exit codes and the seconds that they took.
"""

import json
import os
import resource
import signal
import sys
import time
import traceback
from pathlib import Path

import provgraph
from tests.storage.sample import event
from tests.support import write

REFUSED, INTERRUPTED = 3, 4
TABLES, DOCUMENTS = 8, 10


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


def work(folder, task, n, room):
    if room:  # no file may grow past it, which fails writes as a full disk does
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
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


def serve():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with provgraph.open(":memory:") as warm:
        warm.load(write(Path.cwd(), {"warm.sql": "SELECT x FROM a"}) / "warm.sql", dialect="postgres")
        warm.emit(event(0))
    for asked in map(json.loads, sys.stdin):
        os.environ.update(asked["environment"])
        started = time.monotonic()
        pids = [os.fork() or child(asked["folder"], asked["task"], n, asked["room"]) for n in asked["numbers"]]
        if asked["signal"]:
            time.sleep(asked["after"])
            for pid in pids:
                os.kill(pid, asked["signal"])
        codes = [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids]
        print(json.dumps([codes, time.monotonic() - started]), flush=True)


if __name__ == "__main__":
    serve()

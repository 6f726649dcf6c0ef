"""Tracks whether a pipeline job's process is still running. No record can say so, as a killed process writes none.

On the store's machine a job holds a file lock, which the system releases with its process. A job on another machine
renews a lease.
"""

import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from provgraph.records.terms import ID
from provgraph.storage.background import Alarm
from provgraph.storage.files import LOCKS, subfolder
from provgraph.storage.locks import hold_exclusive, is_held
from provgraph.storage.log import Log
from provgraph.storage.store import Store

LEASE = "lease/"  # settings, by job: the time until which it counts as running
LEASE_SECONDS = 60.0
RENEWAL_SECONDS = 15.0


@contextmanager
def mark_running(store: Store, job: str) -> Iterator[None]:
    """Mark a job as running. Enter this before the job's first record, and leave it after its last."""
    log = store.log(create=True)
    if store.folder is None:  # it ends with the process
        yield
    elif store.backends.configuration.log:
        renew_leases(log, [job])
        with Alarm(lambda: renew_leases(store.log(), [job])).repeating(RENEWAL_SECONDS):
            yield
    else:
        path = _lock_file(store.folder, job)
        with ExitStack() as stack:
            with store.backends.file_errors():
                subfolder(store.folder, LOCKS)
                stack.callback(_remove, path)
                stack.enter_context(hold_exclusive(path))
            yield


def renew_leases(log: Log, jobs: Collection[str]) -> None:
    """Extend some jobs' leases, and delete the leases that have expired."""
    now = time.time()
    for job in jobs:
        log.change_setting(LEASE + job, lambda _: str(now + LEASE_SECONDS))
    for name, until in log.settings(LEASE).items():
        if float(until) < now:
            log.change_setting(name, lambda latest: latest if latest and float(latest) >= now else None)


def is_running(store: Store, job: str) -> bool:
    """Return whether a job's process still holds its lock or its lease."""
    if store.folder is None or is_held(path := _lock_file(store.folder, job)):
        return True
    _remove(path)  # left by a killed process
    return any(float(until) >= time.time() for until in store.log().settings(LEASE + job).values())


def _lock_file(folder: Path, job: str) -> Path:
    return folder / LOCKS / f"{job.removeprefix(ID)}.lock"


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()

"""Batches what a pipeline records, and sends it to a server, which numbers the versions."""

import json
import os
import time
from contextlib import AbstractContextManager
from threading import Lock
from typing import Any

from provgraph.api.client.connection import Connection
from provgraph.ingest.recorder import BATCH_SECONDS
from provgraph.model.errors import InputError, ProvgraphError, UsageError
from provgraph.model.pipeline_events import Json, Match, Milestone, Removal, RunEvent, Write
from provgraph.model.users import AccessError
from provgraph.storage.background import Alarm
from provgraph.storage.job_liveness import RENEWAL_SECONDS

KINDS = {"write": Write, "removal": Removal, "match": Match, "milestone": Milestone}
_NAMES = {kind: name for name, kind in KINDS.items()}
_REFUSALS = (AccessError, UsageError, InputError)
_BATCH_BYTES = 500_000  # under the least limit that a server can have


def packed(value: Any) -> Any:
    """Tuples become arrays. A value that JSON could not tell from text, or could not hold, is wrapped."""
    if isinstance(value, tuple):
        return [packed(item) for item in value]
    if isinstance(value, Json):
        return {"json": str(value)}
    return {"float": repr(value)} if isinstance(value, float) else value


class RemoteRecorder:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._start()

    def _start(self) -> None:
        self._pid = os.getpid()
        self._lock = Lock()
        self._batches: list[list[Any]] = []  # sealed, so that one that is sent again is the same
        self._waiting: list[Any] = []
        self._size = 0
        self._due = 0.0
        self._in_doubt = False
        self._refusal: ProvgraphError | None = None  # of a batch that the alarm sent, for the next call to raise
        self._alarm = Alarm(self._save)

    def add(self, event: RunEvent) -> None:
        self._after_fork()
        item = [_NAMES[type(event)], packed(event)]
        with self._lock:
            if not self._waiting:
                self._due = time.monotonic() + BATCH_SECONDS
                self._alarm.set(BATCH_SECONDS)
            self._waiting.append(item)
            self._size += len(json.dumps(item))
            if self._size >= _BATCH_BYTES or time.monotonic() >= self._due:
                self._send()
            self._raise_refusal()

    def flush(self) -> None:
        self._after_fork()
        with self._lock:
            self._send()
            self._raise_refusal()

    def present(self, job: str) -> AbstractContextManager[None]:
        """The server gives a job its first lease with its first record."""

        def renew() -> None:
            self._connection.json("POST", "recordings", {"events": [], "running": [job]})

        return Alarm(renew).repeating(RENEWAL_SECONDS)

    def _save(self) -> None:
        with self._lock:
            try:
                self._send()
            except _REFUSALS as error:
                self._refusal = error

    def _raise_refusal(self) -> None:
        refusal, self._refusal = self._refusal, None
        if refusal:
            raise refusal

    def _after_fork(self) -> None:
        """What waited at the fork is the parent's to send."""
        if self._pid != os.getpid():
            self._start()

    def _send(self) -> None:
        """If no answer comes, the events go on waiting, and the server is told that it may have them already."""
        if self._waiting:
            self._batches.append(self._waiting)
            self._waiting, self._size = [], 0
        while self._batches:
            again, self._in_doubt = self._in_doubt, True
            try:
                self._connection.json("POST", "recordings", {"events": self._batches[0], "again": again})
            except _REFUSALS:
                del self._batches[0]  # it would be refused for ever, and every later question with it
                raise
            del self._batches[0]
            self._in_doubt = False
        self._alarm.cancel()

"""The methods of a space that look after its records and graphs."""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from provgraph.api.access import Access
from provgraph.lineage import jobs
from provgraph.model.errors import UsageError
from provgraph.model.job_summaries import Record
from provgraph.model.maintenance import CopiedSpace, Pruning, Verification


class Keeping(Access):
    def records(self, job: str | None = None) -> Iterator[Record]:
        """The stored events, oldest first: all, or one job's."""
        return jobs.records(self._flushed().log(), self._store.space_id(), job)

    def find_record(self, key: int | str) -> Record:
        """One stored event, by its sequence number or its id."""
        return jobs.record(self._flushed().log(), self._store.space_id(), key)

    def rebuild(self, *, accept_loss: bool = False) -> int:
        """Make the graphs again from the records, and give the number of records.

        With `accept_loss`, `verify` no longer reports that the log was cut short or replaced.
        """
        return self._flushed().rebuild(accept_loss)

    def verify(self, head: str | None = None) -> Verification:
        """Check the chain, each record's form, and that the graphs agree. `head` is a hash from an earlier check."""
        from provgraph.admin.verify import verify

        if head is not None and not re.fullmatch(r"[0-9a-f]{64}", head := head.strip().lower()):
            raise UsageError(f"{head!r} is not a head hash, which has 64 hex digits.")
        return verify(self._flushed(), head)

    def prune(
        self,
        *,
        before: str | datetime | None = None,
        job: str | None = None,
        document: str | None = None,
        namespace: str | None = None,
        force: bool = False,
        dry_run: bool = False,
    ) -> Pruning:
        """Erase the records that meet all that is given. Without `force`, those that current lineage rests on stay."""
        from provgraph.admin.prune import Choice, cutoff, prune

        choice = Choice(None if before is None else cutoff(before), job, document, namespace, force)
        return prune(self._flushed(), choice, dry_run)

    def backup(self, path: str | os.PathLike[str]) -> list[CopiedSpace]:
        """Copy the whole store, with all its spaces, to a new file. Others may go on writing."""
        from provgraph.admin.backup import backup

        return backup(self._flushed(), Path(path))

    def restore(self, path: str | os.PathLike[str]) -> list[CopiedSpace]:
        """Make this store, which must not exist yet, from a backup."""
        from provgraph.admin.backup import restore

        return restore(self._store, Path(path))

    def move(
        self, *, log: str | None = None, graphs: str | None = None, graphs_update: str | None = None
    ) -> list[CopiedSpace]:
        """Move the whole store's log to PostgreSQL, its graphs to a SPARQL engine, or both."""
        from provgraph.admin.backup import move
        from provgraph.storage.config import configuration_from

        if graphs is None and (log is None or graphs_update is not None):
            raise UsageError("Say where to move: --log, --graphs or both. --graphs-update goes with --graphs.")
        tables = {} if log is None else {"log": {"url": log}}
        tables |= {} if graphs is None else {"graphs": {"url": graphs, "update_url": graphs_update or graphs}}
        try:
            to = configuration_from(tables)
        except ValueError as error:
            raise UsageError(f"{error}.") from None
        return move(self._flushed(), to)

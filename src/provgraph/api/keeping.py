"""The methods of a space that look after its records and graphs."""

from collections.abc import Iterator

from provgraph.api.access import Access
from provgraph.lineage import jobs
from provgraph.model.answers import Record


class Keeping(Access):
    def records(self, job: str | None = None) -> Iterator[Record]:
        """The stored events, oldest first: all, or one job's."""
        return jobs.records(self._flushed().log(), self._store.space_id(), job)

    def find_record(self, key: int | str) -> Record:
        """One stored event, by its sequence number or its id."""
        return jobs.record(self._flushed().log(), self._store.space_id(), key)

    def rebuild(self) -> int:
        """Make the graphs again from the records, and give the number of records."""
        return self._flushed().rebuild()

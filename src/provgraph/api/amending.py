"""The methods of a space that correct its records."""

from collections.abc import Mapping, Sequence
from typing import Any

from provgraph.api.access import Access
from provgraph.api.frames import Listing
from provgraph.curation import amendments as amending
from provgraph.ingest.document_checks import text
from provgraph.lineage import jobs
from provgraph.model.amendments import Amendment
from provgraph.model.errors import InputError, UsageError


class Amending(Access):
    def amend(
        self,
        record: int | str,
        reason: str,
        *,
        add_sources: Sequence[str] = (),
        remove_sources: Sequence[str] = (),
        replace_sources: Mapping[str, str] | None = None,
        namespace: str | None = None,
        withdraw: bool = False,
        event: dict[str, Any] | None = None,
        undo: bool = False,
    ) -> Amendment:
        """Correct a record, by its number or id. The correction is a new record, and the original stays.

        A document's version takes other sources. An OpenLineage event is withdrawn, or replaced by another `event`.
        A reason alone is a note on any record, and with `undo` the record reads as it did at first.
        """
        from provgraph.ingest.events import prepare

        if namespace is not None and not (add_sources or remove_sources or replace_sources):
            raise UsageError("A namespace goes with a source to add, remove or replace.")
        try:
            replacement = None if event is None else prepare(event)
        except InputError as error:
            raise InputError(f"The event is refused: {error}") from None
        wanted = amending.Wanted(
            text(reason.strip(), "A reason"),
            _uris(add_sources),
            _uris(remove_sources),
            {old: text(new, "A URI") for old, new in (replace_sources or {}).items()},
            None if namespace is None else text(namespace, "A namespace"),
            withdraw,
            replacement,
            undo,
        )
        return amending.amend(self._flushed(), self._record_id(record), wanted)

    def amendments(self, record: int | str | None = None) -> list[Amendment]:
        """All amendments, or those to one record. Oldest first."""
        identifier = None if record is None else self._record_id(record)
        return Listing(Amendment, amending.amendments(self._store.log(), self._store.space_id(), identifier))

    def _record_id(self, key: int | str) -> str:
        return jobs.record(self._flushed().log(), self._store.space_id(), key).id


def _uris(given: Sequence[str]) -> list[str]:
    return [text(uri, "A URI") for uri in ([given] if isinstance(given, str) else given)]

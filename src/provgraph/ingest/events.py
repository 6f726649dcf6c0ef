"""Stores OpenLineage events. An event that is already stored changes nothing."""

from collections.abc import Sequence
from datetime import UTC, datetime

from provgraph.model.current_user import authenticated_user
from provgraph.readers.openlineage.events import read_event
from provgraph.records.events import Encoded, encode_lineage_event
from provgraph.storage.log import Commit, Latest
from provgraph.storage.store import Store

PreparedEvent = Encoded


def prepare(event: object) -> PreparedEvent:
    """Validate one parsed JSON value and return its record, or raise `InputError`. It needs no lock."""
    return encode_lineage_event(
        read_event(event).received_at(datetime.now(UTC))._replace(user=authenticated_user.get())
    )


def commit_events(store: Store, prepared: Sequence[PreparedEvent]) -> tuple[Commit, list[bool]]:
    """Store events in one commit, and return whether each is new. The next reader indexes them."""
    space = store.space_id(create=True)
    new: list[bool] = []

    def unseen(_: Latest) -> list[Encoded]:
        held = store.log().existing_ids(space, [record.header.id for record in prepared])
        new.clear()
        for record in prepared:
            new.append(record.header.id not in held)
            held.add(record.header.id)
        return [record for record, is_new in zip(prepared, new, strict=True) if is_new]

    return store.commit(unseen), new


def store_events(store: Store, prepared: Sequence[PreparedEvent], index: bool = True) -> list[bool]:
    """Commit events, index them unless told not to, and return whether each is new."""
    if not prepared:
        return []
    commit, new = commit_events(store, prepared)
    if index and commit.records:
        store.index(commit)
    return new

"""Takes in OpenLineage events. One that is there already changes nothing."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from provgraph.model.current_user import authenticated_user
from provgraph.model.errors import InputError
from provgraph.readers.openlineage.events import read_event
from provgraph.records.events import Encoded, encode_lineage_event
from provgraph.storage.log import Commit, Latest
from provgraph.storage.store import Store

Prepared = Encoded


class Receipt(NamedTuple):
    id: str | None  # of the record
    status: str  # stored, repeated or refused
    reason: str | None = None


def prepare(event: object) -> Prepared:
    """Check one parsed JSON value, and make its record. It needs no lock, and raises `InputError`."""
    return encode_lineage_event(
        read_event(event).received_at(datetime.now(UTC))._replace(user=authenticated_user.get())
    )


def commit_events(store: Store, prepared: Sequence[Prepared]) -> tuple[Commit, list[bool]]:
    """Make them durable in one commit, and say of each whether it is new. The next reader indexes them."""
    space = store.space_id(create=True)
    new: list[bool] = []

    def unseen(_: Latest) -> list[Encoded]:
        held = store.log().held(space, [record.header.id for record in prepared])
        new.clear()
        for record in prepared:
            new.append(record.header.id not in held)
            held.add(record.header.id)
        return [record for record, is_new in zip(prepared, new, strict=True) if is_new]

    return store.commit(unseen), new


def ingest(store: Store, events: Iterable[object], index: bool = True) -> list[Receipt]:
    """Store the good ones, and give the reason for each that is not."""
    checked: list[Prepared | InputError] = []
    for event in events:
        try:
            checked.append(prepare(event))
        except InputError as error:
            checked.append(error)
    new = iter(store_events(store, [one for one in checked if not isinstance(one, InputError)], index))
    return [
        Receipt(None, "refused", str(one))
        if isinstance(one, InputError)
        else Receipt(one.header.id, "stored" if next(new) else "repeated")
        for one in checked
    ]


def store_events(store: Store, prepared: Sequence[Prepared], index: bool = True) -> list[bool]:
    if not prepared:
        return []
    commit, new = commit_events(store, prepared)
    if index and commit.records:
        store.index(commit)
    return new

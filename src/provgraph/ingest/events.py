"""Stores OpenLineage events. An event that is already stored changes nothing."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple
from weakref import WeakKeyDictionary

from provgraph.index.amended_log import corrections
from provgraph.model.current_user import authenticated_user
from provgraph.readers.openlineage.events import read_event
from provgraph.records.events import Encoded, encode_lineage_event
from provgraph.storage.log import Commit, Head, Latest
from provgraph.storage.store import Store

PreparedEvent = Encoded
_MOST_SHARED = 32_000_000  # characters of shared quads that are remembered for a store


class _Committed(NamedTuple):
    """What this process has committed to a space, up to a head, in one epoch."""

    space: int
    epoch: int
    head: Head
    quads: frozenset[str]  # the shared quads of those records
    corrected: frozenset[str]  # the ids that corrections name


_committed: WeakKeyDictionary[Store, _Committed] = WeakKeyDictionary()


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

    return _for_indexing(store, store.commit(unseen)), new


def _for_indexing(store: Store, commit: Commit) -> Commit:
    """Return a commit without the shared quads of earlier records. Those are loaded before it is indexed."""
    earlier = _earlier(store, commit)
    if any(record.header.id in earlier.corrected for record in commit.records):
        # A withdrawn event has been pruned and has come again. In no epoch, the commit is read from the amended log.
        return commit._replace(epoch=-1)
    known = quads = earlier.quads
    if new := {record.shared_quads for record in commit.records} - known:
        quads = known | new if sum(map(len, known | new)) < _MOST_SHARED else frozenset()
    _committed[store] = earlier._replace(head=commit.after, quads=quads)
    records = [Encoded(*record[:4]) if record.shared_quads in known else record for record in commit.records]
    return commit._replace(records=records)


def _earlier(store: Store, commit: Commit) -> _Committed:
    """Return what is remembered of the records before a commit, if they are still in the log as they were."""
    earlier = _committed.get(store)
    if earlier and (earlier.space, earlier.epoch) == (commit.space, commit.epoch):
        is_before = earlier.head.sequence <= commit.before.sequence  # another thread may have committed since
        if earlier.head == commit.before or (is_before and store.log().holds(commit.space, earlier.head)):
            return earlier
    corrected = (correction.name for correction in corrections(store.log(), commit.space)) if commit.epoch else ()
    return _Committed(commit.space, commit.epoch, commit.before, frozenset(), frozenset(corrected))


def store_events(store: Store, prepared: Sequence[PreparedEvent], index: bool = True) -> list[bool]:
    """Commit events, index them unless told not to, and return whether each is new."""
    if not prepared:
        return []
    commit, new = commit_events(store, prepared)
    if index and commit.records:
        store.index(commit)
    return new

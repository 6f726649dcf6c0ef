"""An event from a wrong clock does not hold its job's lineage for ever."""

from datetime import UTC, datetime, timedelta

import pytest

from provgraph.ingest.events import store_events
from provgraph.readers.openlineage.events import read_event
from provgraph.records.events import encode_lineage_event, timestamp
from tests.events import about, event, schema, shown
from tests.support import quads_of

FAR = "2204-05-01T10:00:00Z"


def dated(time, flow, run, kind="COMPLETE"):
    return event(kind, 0, flow, run=run) | {"eventTime": time}


def ahead(**delta):
    return timestamp(datetime.now(UTC) + timedelta(**delta))


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("later", ["2024-05-01T11:00:00Z", "2100-01-01T00:00:00Z", None])
def test_run_that_is_received_later_wins(space, later, together):
    events = [event("COMPLETE", 0, "old -> t"), dated(FAR, "wrong -> t", "far")]
    if not together:
        space.emit(events)
        assert shown(space.edges()) == shown(space.edges(as_of=timestamp())) == {"wrong -> t"}
    space.emit([*events, dated(later or timestamp(), "new -> t", "next")])
    assert shown(space.edges()) == {"new -> t"}
    quads = quads_of(space)
    space.rebuild()
    assert quads_of(space) == quads
    assert space.verify().ok
    assert any("2204" in finding.message for finding in space.check().findings)


def test_run_that_is_hours_ahead_counts_from_its_receipt(space):
    space.emit(dated(ahead(hours=9), "wrong -> t", "east"))
    space.emit(dated(timestamp(), "new -> t", "next"))
    assert shown(space.edges()) == {"new -> t"}


@pytest.mark.parametrize("kind", ["START", "FAIL"])
def test_run_that_has_not_succeeded_overtakes_nothing(space, kind):
    space.emit([event("COMPLETE", 0, "old -> t"), dated(FAR, "last -> t", "far"), event(kind, 9, "x -> t", run="r3")])
    assert shown(space.edges()) == {"last -> t"}


def test_record_that_does_not_say_when_it_was_received(space):
    events = [dated(FAR, "wrong -> t", "far"), about(0, "t", schema=schema("stale")) | {"eventTime": FAR}]
    store_events(space._store, [encode_lineage_event(read_event(payload)) for payload in events])
    assert shown(space.edges()) == {"wrong -> t"}
    space.emit([event("COMPLETE", 0, "new -> t"), about(1, "t", schema=schema("fresh"))])
    assert shown(space.edges()) == {"new -> t"}
    assert [found.column for found in space.search("t.")] == ["fresh"]
    assert space.verify().ok


def test_declarations_from_the_future_give_way_and_are_reported(space):
    space.emit([dated(FAR, "wrong -> t", None), about(0, "t", schema=schema("stale")) | {"eventTime": FAR}])
    now = timestamp()
    space.emit([dated(now, "new -> t", None), about(0, "t", schema=schema("fresh")) | {"eventTime": now}])
    assert shown(space.edges()) == {"new -> t"}
    assert [found.column for found in space.search("t.")] == ["fresh"]
    assert sum("2204" in finding.message for finding in space.check().findings) == 2

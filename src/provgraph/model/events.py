"""What an OpenLineage event says."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

ENDINGS = ("COMPLETE", "ABORT", "FAIL")  # of two endings of one run, the later in this list counts
EVENT_TYPES = ("OTHER", "START", "RUNNING", *ENDINGS)  # also the order of events that have the same time
EDGES_FACET = "provgraph_edges"
LINEAGE_FACETS = (EDGES_FACET, "lineage", "columnLineage")  # the first that an output has is the one that counts
_CLOCKS_DRIFT = timedelta(minutes=5)
_ZONES_DIFFER = timedelta(days=1)  # as by a time without an offset


class Ref(NamedTuple):
    """A dataset or a job, exactly as an event names it."""

    namespace: str
    name: str


class Flow(NamedTuple):
    """An edge into one output, as a facet states it."""

    source: Ref
    source_field: str | None
    target_field: str | None
    kind: str
    role: str = "expression"
    text: str = ""
    effect: str = ""
    basis: str = ""  # where it is not the event's own
    opaque: bool = False
    assumed: bool = False
    source_path: str = ""  # inside a struct or JSON column, which OpenLineage calls a field
    target_path: str = ""


class Described(NamedTuple):
    """A dataset in one event."""

    ref: Ref
    facts: dict[str, Any]  # by facet, what outlives the run; None where the facet is deleted
    flows: dict[str, tuple[Flow, ...]]  # by facet
    change: str = ""  # of its life cycle
    previous: Ref | None = None  # its name before a RENAME


class Query(NamedTuple):
    text: str
    dialect: str | None


@dataclass(frozen=True, slots=True)
class EventShape:
    """What an event says of datasets and lineage. The runs of a job mostly repeat it, so it is named by its content."""

    id: str
    text: str = field(compare=False)  # the JSON that it is read from
    inputs: tuple[Described, ...] = field(compare=False)
    outputs: tuple[Described, ...] = field(compare=False)
    entries: dict[Ref, tuple[Flow, ...]] | None = field(compare=False)  # the job's facet `lineage`, by target
    query: Query | None = field(compare=False)
    facts: dict[str, Any] = field(compare=False)  # of the job, as a dataset's are
    snapshot: bool = field(compare=False)  # it describes its own time window, and adds to no other event
    lists_datasets: bool = field(compare=False)


class Parent(NamedTuple):
    job: Ref | None
    run: str | None


class LineageEvent(NamedTuple):
    digest: str
    kind: str  # run, job or dataset
    job: Ref  # a dataset event's is its dataset
    run: str | None
    type: str  # one of EVENT_TYPES
    instant: str  # UTC with nine digits of a second, so that text compares as time does
    producer: str
    parent: Parent | None
    root: Parent | None
    error: str
    shape: EventShape
    text: str  # the event as canonical JSON
    user: str | None = None
    received: str | None = None  # as an instant, and only if that was before the time that it states

    @property
    def is_misdated(self) -> bool:
        """Whether no time zone explains how far ahead it was. Older records do not say when they were received."""
        return self.instant > (_day_after(self.received) if self.received else tomorrow())

    def received_at(self, now: datetime) -> "LineageEvent":
        return self._replace(received=instant_at(now)) if self.instant > instant_at(now + _CLOCKS_DRIFT) else self


def instant_at(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds")[:26] + "000"


def tomorrow() -> str:
    return instant_at(datetime.now(UTC) + _ZONES_DIFFER)


def _day_after(instant: str) -> str:
    return instant_at(datetime.fromisoformat(shown_time(instant)) + _ZONES_DIFFER)


def shown_time(instant: str) -> str:
    """In the canonical form of xsd:dateTime, to the microsecond.

    >>> shown_time("2024-05-01T10:00:00.120000789")
    '2024-05-01T10:00:00.12Z'
    """
    return instant[:-3].rstrip("0").rstrip(".") + "Z"

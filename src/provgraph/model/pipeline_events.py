"""The events that a running pipeline records."""

from typing import NamedTuple

STEP_TYPES = ("ingestion", "mapping", "matching", "merging", "mastering", "custom")
GRANULARITIES = ("off", "coarse", "fine")


class Json(str):
    """A value that is neither text, a number nor a boolean, as JSON."""

    __slots__ = ()


Datum = Json | str | bool | int | float


class Execution(NamedTuple):
    """One execution of a flow, which is a job of its own."""

    id: str
    flow: str
    user: str
    started: str


class StepRun(NamedTuple):
    id: str
    position: int  # in its execution, from 1
    name: str
    type: str
    granularity: str
    started: str


class Version(NamedTuple):
    """One state of a document. Number 0 is whatever it held before any write was recorded."""

    namespace: str
    uri: str
    number: int = 0
    file: bool = False  # an ingested file, which has no other version


class Property(NamedTuple):
    name: str
    sources: tuple[tuple[int, str], ...] | None  # each a position in the write's sources and a path; None if not stated
    rule: str | None = None
    value: Datum | None = None
    attributes: tuple[tuple[str, Datum], ...] = ()


class Write(NamedTuple):
    execution: Execution
    step: StepRun | None  # None for a merge at the granularity `off`
    time: str
    version: Version
    sources: tuple[Version, ...]
    merged: bool = False
    properties: tuple[Property, ...] = ()


class Removal(NamedTuple):
    execution: Execution
    step: StepRun
    time: str
    id: str
    version: Version
    archived: bool


class Match(NamedTuple):
    execution: Execution
    step: StepRun
    time: str
    id: str
    versions: tuple[Version, ...]
    score: float | None
    rules: tuple[tuple[str, float | None], ...]
    action: str | None


class Ending(NamedTuple):
    status: str  # finished, finished-with-errors or failed
    errors: tuple[str, ...] = ()
    counts: tuple[tuple[str, int], ...] = ()
    summary: tuple[tuple[str, int], ...] = ()  # the mastering summary


class Milestone(NamedTuple):
    """The start of a step or, with an `ending`, its end. Without a step, the start or end of the execution."""

    execution: Execution
    step: StepRun | None
    time: str
    ending: Ending | None = None


RunEvent = Write | Removal | Match | Milestone

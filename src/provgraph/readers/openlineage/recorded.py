"""The edges that one event gives by itself: those that it states, and those of its SQL. Its record holds them."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from provgraph.model.events import EventShape, Flow, Query, Ref
from provgraph.model.lineage import Process
from provgraph.model.names import Dataset
from provgraph.readers.openlineage.known import Known, Resolver, known_from
from provgraph.readers.openlineage.names import Names
from provgraph.readers.openlineage.processes import Parsed, processes_into
from provgraph.readers.openlineage.work import Work, combined

MAX_LENGTH = 20_000  # of SQL that is parsed before an event is acknowledged
# Dates, times, ids and long numbers differ from run to run, and give no edge.
_VALUE = re.compile(r"'(?:\d[\d :.,/+TZ-]*|[0-9a-f]{8}-[0-9a-f-]{27})'|(?<=[=<>(,\s])\d{5,}(?=[\s),;]|\Z)")


class OwnReading(NamedTuple):
    """A query, read with no other datasets than those of its own events."""

    query: Query  # it may differ in values from the one that was asked for
    parsed: Parsed
    names: Names
    asked: frozenset[str]  # the last names for which other datasets would have been looked up


@dataclass(frozen=True, slots=True)
class _Question:
    """All that the edges of a query depend on."""

    outline: Query
    own: tuple[Known, ...]
    inputs: tuple[Ref, ...]
    outputs: tuple[tuple[Ref, tuple[Flow, ...]], ...]
    work: Work = field(compare=False)


def recorded(shape: EventShape, basis: str) -> tuple[list[Process], list[Dataset]]:
    """Return its processes, and the datasets that they and its schemas name."""
    names, work = Names(), combined([("", shape)])
    made = [process for ref in work.outputs for process in processes_into(ref, work, basis, names, Parsed())]
    if reading := own_reading(work, own_datasets(shape, work)):
        names.update(reading.names)
        parsed = reading.parsed
        added = (process for ref in work.outputs for process in processes_into(ref, work, basis, names, parsed)[1:])
        made += map(_bare, added if work.outputs else parsed.processes)
    processes = [process for process in made if process.links]
    named = [
        names.of(one.ref, column)
        for one in (*shape.inputs, *shape.outputs)
        for column in (None, *(name for name, *_ in (one.facts.get("schema") or {}).get("columns", ())))
    ]
    return processes, list(names.datasets(processes, named))


def own_datasets(shape: EventShape, work: Work) -> list[Known]:
    facts = {one.ref: one.facts for one in (*shape.inputs, *shape.outputs)}
    return [known_from(ref, facts.get(ref, {})) for ref in work.datasets()] if work.query else []


def own_reading(work: Work, own: list[Known]) -> OwnReading | None:
    """Return the reading of its query, unless that is long. Runs that differ only in values share one."""
    if work.query is None or len(work.query.text) > MAX_LENGTH:
        return None
    outline = work.query._replace(text=_VALUE.sub("\0", work.query.text))
    stated = tuple((ref, output.stated) for ref, output in work.outputs.items())
    return _read(_Question(outline, tuple(own), tuple(work.inputs), stated, work))


@lru_cache(maxsize=2048)
def _read(question: _Question) -> OwnReading:
    from provgraph.readers.openlineage.queries import parse_query

    def none_other(name: str) -> list[Known]:
        asked.add(name)
        return []

    query, own, names, asked = question.work.query, list(question.own), Names(), set[str]()
    assert query is not None
    parsed = parse_query(query, question.work, own, Resolver(own, none_other), names)
    return OwnReading(query, parsed, names, frozenset(asked))


def _bare(process: Process) -> Process:
    """The texts of its steps may be another run's. `pg:sql` has the event's own."""
    return process._replace(steps=(), references=(), links=tuple(link._replace(steps=()) for link in process.links))

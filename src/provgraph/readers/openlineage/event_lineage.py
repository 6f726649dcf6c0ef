"""Computes the edges that one event gives on its own, stated or in its SQL. These go into the event's record.

The record has them so that history holds them as PROV. The index reads the SQL of a job's current runs again, because
its names may resolve through events that come later.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from provgraph.model.events import EventShape, FacetEdge, Query, Ref
from provgraph.model.lineage import Process
from provgraph.model.names import Dataset
from provgraph.readers.openlineage.combine import CombinedEvents, combined
from provgraph.readers.openlineage.names import Names
from provgraph.readers.openlineage.processes import ParsedQuery, processes_into
from provgraph.readers.openlineage.resolver import KnownDataset, Resolver, known_dataset

MAX_LENGTH = 20_000  # of SQL that is parsed before an event is acknowledged
# Dates, times, ids and long numbers differ from run to run, and give no edge.
_VALUE = re.compile(r"'(?:\d[\d :.,/+TZ-]*|[0-9a-f]{8}-[0-9a-f-]{27})'|(?<=[=<>(,\s])\d{5,}(?=[\s),;]|\Z)")


class StandaloneReading(NamedTuple):
    """A query that was read with only the datasets of its own run."""

    query: Query  # its literals may differ from those of the query that was passed in
    parsed: ParsedQuery
    names: Names
    asked: frozenset[str]  # the last names for which other datasets would have been looked up


@dataclass(frozen=True, slots=True)
class _CacheKey:
    """The cache key of a query: everything that its edges depend on."""

    outline: Query
    run_datasets: tuple[KnownDataset, ...]
    inputs: tuple[Ref, ...]
    outputs: tuple[tuple[Ref, tuple[FacetEdge, ...]], ...]
    work: CombinedEvents = field(compare=False)


def lineage_of_event(shape: EventShape, basis: str) -> tuple[list[Process], list[Dataset]]:
    """Return an event's processes, and the datasets that they and its schemas name."""
    names, work = Names(), combined([("", shape)])
    candidates = [process for ref in work.outputs for process in processes_into(ref, work, basis, names, ParsedQuery())]
    if reading := standalone_reading(work, datasets_of_event(shape, work)):
        names.update(reading.names)
        parsed = reading.parsed
        added = (process for ref in work.outputs for process in processes_into(ref, work, basis, names, parsed)[1:])
        candidates += map(_without_steps, added if work.outputs else parsed.processes)
    processes = [process for process in candidates if process.edges]
    named = [
        names.of(dataset.ref, column)
        for dataset in (*shape.inputs, *shape.outputs)
        for column in (None, *(name for name, *_ in (dataset.facts.get("schema") or {}).get("columns", ())))
    ]
    return processes, list(names.datasets(processes, named))


def datasets_of_event(shape: EventShape, work: CombinedEvents) -> list[KnownDataset]:
    """Return the datasets of an event that has a query, with their schemas and symlinks."""
    facts = {dataset.ref: dataset.facts for dataset in (*shape.inputs, *shape.outputs)}
    return [known_dataset(ref, facts.get(ref, {})) for ref in work.datasets()] if work.query else []


def standalone_reading(work: CombinedEvents, run_datasets: list[KnownDataset]) -> StandaloneReading | None:
    """Return the reading of a run's query, or None if there is none or it is too long.

    Runs whose queries differ only in dates, ids and such share one cached reading.
    """
    if work.query is None or len(work.query.text) > MAX_LENGTH:
        return None
    outline = work.query._replace(text=_VALUE.sub("\0", work.query.text))
    stated = tuple((ref, output.stated) for ref, output in work.outputs.items())
    return _read(_CacheKey(outline, tuple(run_datasets), tuple(work.inputs), stated, work))


@lru_cache(maxsize=2048)
def _read(key: _CacheKey) -> StandaloneReading:
    from provgraph.readers.openlineage.queries import parse_query

    def record_lookup(name: str) -> list[KnownDataset]:
        asked.add(name)
        return []

    query, run_datasets, names, asked = key.work.query, list(key.run_datasets), Names(), set[str]()
    assert query is not None
    parsed = parse_query(query, key.work, run_datasets, Resolver(run_datasets, record_lookup), names)
    return StandaloneReading(query, parsed, names, frozenset(asked))


def _without_steps(process: Process) -> Process:
    """Return a process without steps and references.

    Their text may come from another run's cached query. The record's `pg:sql` holds this event's.
    """
    return process._replace(steps=(), references=(), edges=tuple(edge._replace(steps=()) for edge in process.edges))

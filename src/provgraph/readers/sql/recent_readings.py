"""Spares a load from tracing a script again if the catalog still gives the same answers.

A file is read again when anything that it looked up changes. Often that was only for its context, such as the table
that its path may name, and its SQL comes out as before. Templates also render to the same SQL many times.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from provgraph.model.lineage import Reading, Settings
from provgraph.model.names import Name
from provgraph.model.schemas import Catalog, Shape
from provgraph.readers.registry import Source
from provgraph.readers.sql.routines.dispatch import REUSED_FROM
from provgraph.readers.sql.tables import EMBEDDED

_MAX_CHARACTERS = 4_000_000  # of all the texts whose readings are kept
_MAX_READINGS = 3  # of one text


class _Kept(NamedTuple):
    settings: Settings
    answers: list[tuple[Name, Shape]]  # in the order in which they were asked for
    reading: Reading


@dataclass(slots=True)
class _Memory:
    readings: dict[tuple[str, str, str], list[_Kept]] = field(default_factory=dict)  # by job, dialect and text
    characters: int = 0


class _NotingCatalog:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.answers: list[tuple[Name, Shape]] = []

    def shape(self, dataset: Name) -> Shape:
        shape = self._catalog.shape(dataset)
        self.answers.append((dataset, shape))
        return shape


_memory: ContextVar[_Memory | None] = ContextVar("recent readings", default=None)


@contextmanager
def keeping_readings() -> Iterator[None]:
    """Let `kept_or_read` keep readings until the block ends."""
    token = _memory.set(_Memory())
    try:
        yield
    finally:
        _memory.reset(token)


def kept_or_read(
    dialect: str, text: str, source: Source, catalog: Catalog, read: Callable[[Catalog], Reading]
) -> Reading:
    """Return a kept reading that still holds, or else call `read`.

    The catalog remembers what it is asked. Up to the first different answer, `read` would ask the same.
    """
    memory, key = _memory.get(), (source.job, dialect, text)
    if memory is None or source.settings.option(EMBEDDED):  # a tool joins the graph of embedded SQL to its own
        return read(catalog)
    earlier = memory.readings.get(key, [])
    for settings, answers, reading in earlier:
        if settings == source.settings and all(catalog.shape(name) == shape for name, shape in answers):
            return reading
    noting = _NotingCatalog(catalog)
    reading = read(noting)
    # A long script must be traced to leave the results of its statements, which it then reuses.
    if len(reading.statements) < REUSED_FROM and memory.characters + len(text) <= _MAX_CHARACTERS:
        memory.characters += len(text)
        memory.readings[key] = [_Kept(source.settings, noting.answers, reading), *earlier[: _MAX_READINGS - 1]]
    return reading

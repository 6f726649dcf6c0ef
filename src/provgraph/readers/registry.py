"""Finds the reader for a file. Other packages add readers under the entry point group `provgraph.readers`."""

from collections.abc import Set
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Protocol, cast

from provgraph.model.revisions import Reading, Settings
from provgraph.model.shapes import Catalog

_BUILT_IN = {"prov": "provgraph.readers.prov.reader", "sql": "provgraph.readers.sql.reader"}


@dataclass(frozen=True, slots=True)
class Source:
    job: str  # the file's path from the store's root
    content: bytes
    settings: Settings


class Reader(Protocol):
    """A module or object that reads one format."""

    EDITION: str  # changes whenever the same file may give another reading

    def check(self, settings: Settings) -> None:
        """Raise `UsageError` for settings that no file could be read with."""

    def recognises(self, source: Source) -> bool: ...

    def survey(self, source: Source) -> tuple[Set[str], Set[str]]:
        """A quick guess at the names that it defines and uses. It orders a load, and cannot change the result."""

    def read(self, source: Source, catalog: Catalog) -> Reading:
        """May raise `InputError`."""


@cache
def readers() -> dict[str, Reader]:
    """By name, in the order that they are tried. SQL is last, as it is the least sure of its files."""
    found = {point.name: cast(Reader, point.load()) for point in entry_points(group="provgraph.readers")}
    return found | {name: cast(Reader, import_module(module)) for name, module in _BUILT_IN.items()}


def reader_for(source: Source) -> str | None:
    return next((name for name, reader in readers().items() if reader.recognises(source)), None)

"""Finds the reader for a file. Other packages add readers under the entry point group `provgraph.readers`."""

import warnings
from collections.abc import Set
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Protocol, cast

from provgraph.model.lineage import Reading, Rewrite, Settings
from provgraph.model.schemas import Catalog
from provgraph.readers.files.companions import Nearby

_FIRST = {"dbt": "provgraph.readers.projects.dbt.reader"}
_LAST = {"prov": "provgraph.readers.prov.reader", "sql": "provgraph.readers.sql.preprocess.reader"}


@dataclass(frozen=True, slots=True)
class Source:
    job: str  # the file's path from the store's root
    content: bytes
    settings: Settings
    rewrites: tuple[Rewrite, ...] = field(default=(), compare=False)  # what a language model has answered before
    nearby: Nearby = field(default=Nearby(), compare=False)  # finds its companions


class Reader(Protocol):
    """A module or object that reads one format.

    It may also have `KIND`, the kind of task that takes its files, and `companion(source)`, which gives a note for
    a file that is only read as part of another.
    """

    EDITION: str  # changes whenever the same file may give another reading

    def check(self, settings: Settings) -> None:
        """Raise `UsageError` for settings that no file could be read with."""

    def recognises(self, source: Source) -> bool: ...

    def survey(self, source: Source) -> tuple[Set[str], Set[str]]:
        """A quick guess at the names that it defines and uses. It orders a load, and cannot change the result."""

    def read(self, source: Source, catalog: Catalog) -> Reading:
        """May raise `InputError`."""


@cache
def _built_in() -> dict[str, str]:
    """Return the module of each built-in reader. A package lists its own as `READERS`."""
    packages = ("database", "etl", "projects", "bi", "sheets")
    lists = (import_module(f"provgraph.readers.{name}").READERS for name in packages)
    return _FIRST | {name: module for listed in lists for name, module in listed.items()} | _LAST


@cache
def readers() -> dict[str, Reader]:
    """By name, in the order that they are tried. SQL is last, as it is the least sure of its files."""
    found = {}
    for point in sorted(entry_points(group="provgraph.readers"), key=lambda point: point.name):
        try:
            found[point.name] = _whole(point.load(), point.name)
        except Exception as error:  # another package's fault must not stop every load
            warnings.warn(f'The reader "{point.name}" ({point.value}) is left out: {error!r}', stacklevel=1)
    return found | {name: cast(Reader, import_module(module)) for name, module in _built_in().items()}


def _whole(reader: object, name: str) -> Reader:
    if name in _built_in():
        raise ValueError("a built-in reader has that name")
    for member in ("EDITION", "check", "recognises", "survey", "read"):
        getattr(reader, member)
    return cast(Reader, reader)


def kind_of(reader: str) -> str:
    return str(getattr(readers()[reader], "KIND", "scripts"))


def edition_of(reader: str) -> str:
    """What stores ready-made readings is no reader, and has no editions. Any reader but PROV's may come upon SQL."""
    if reader not in readers():
        return "1"
    own, sql = readers()[reader].EDITION, readers()["sql"].EDITION
    return own if reader == "prov" or sql in own else f"{own}+sql-{sql}"


def companion_note(source: Source) -> str | None:
    for name, reader in readers().items():
        try:
            if hasattr(reader, "companion") and (note := reader.companion(source)):
                return str(note)
        except Exception as error:
            warnings.warn(f'The reader "{name}" failed on {source.job}: {error!r}', stacklevel=1)
    return None


def reader_for(source: Source) -> str | None:
    for name, reader in readers().items():
        try:
            if reader.recognises(source):
                return name
        except Exception as error:
            warnings.warn(f'The reader "{name}" failed on {source.job}: {error!r}', stacklevel=1)
    return None

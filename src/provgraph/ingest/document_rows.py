"""Splits the lists, or the data frame, of `Step.record_many` into the arguments of one `Step.record` for each row."""

import os
from collections.abc import Iterable, Iterator, Mapping, Set
from itertools import repeat
from math import isnan
from typing import Any, NamedTuple

from provgraph.ingest.document_checks import is_ambiguous_pair
from provgraph.model.errors import UsageError

_SOURCE_COLUMN = "source"
_MISSING_TYPES = ("NAType", "NaTType")  # of pandas


class Row(NamedTuple):
    uri: Any
    sources: Any
    values: dict[str, object]


class Rows:
    """The rows of one call. Any data frame will do that gives a column for its name, so no library is imported."""

    def __init__(self, documents: Any, sources: Any, values: Mapping[str, Any] | None, uri: str) -> None:
        if not isinstance(values, Mapping | None):
            raise UsageError(f"`values` must be a dictionary by property name. It is of type {type(values).__name__}.")
        self._source_columns: list[Any] = []
        names = list(documents) if isinstance(documents, Mapping) else _column_names(documents)
        if names is not None:
            documents, sources, values = self._columns(documents, names, sources, values or {}, uri)
        self._uris = _cells(documents, "The documents")
        is_shared = sources is None or isinstance(sources, str | os.PathLike)
        if sources is None and any(isinstance(address, tuple) for address in self._uris):
            raise UsageError(
                "A pair could be a URI and its source, or a namespace and a URI. "
                "Give the sources in a list of their own, with [] for a document that has none."
            )
        if is_ambiguous_pair(sources):
            raise UsageError(f"{sources!r} could be two URIs, or a namespace and one. Give a list of sources by row.")
        shared = [] if sources is None else sources
        self._sources = [shared] * len(self._uris) if is_shared else self._one_a_row(sources, "The sources")
        self._values = {
            name: self._one_a_row(cells, f'The values of "{name}"') for name, cells in (values or {}).items()
        }

    def __iter__(self) -> Iterator[Row]:
        values = zip(*self._values.values(), strict=True) if self._values else repeat(())
        for uri, sources, cells in zip(self._uris, self._sources, values, strict=False):
            yield Row(uri, sources, dict(zip(self._values, cells, strict=True)))

    def origins(self, properties: Any, row: Row) -> Any:
        """Return `properties` with the row's own sources in place of their positions, or their columns' names."""
        if row.sources is None or isinstance(row.sources, int):  # as after a join that found nothing
            raise UsageError(f"Its source is {row.sources!r}, which is not a URI. Give [] if it has no source.")
        if not isinstance(properties, Mapping) or all(type(paths) is str for paths in properties.values()):
            return properties
        return {
            name: self._by_address(name, paths, row) if isinstance(paths, Mapping) else paths
            for name, paths in properties.items()
        }

    def _by_address(self, name: str, paths: Mapping[Any, Any], row: Row) -> dict[Any, list[Any]]:
        sources = row.sources if isinstance(row.sources, list | tuple) else [row.sources]
        by_address: dict[Any, list[Any]] = {}  # a row may have one source twice
        for key, given in paths.items():
            address = self._source_columns.index(key) if key in self._source_columns else key
            if type(address) is int:
                if not 0 <= address < len(sources):
                    raise UsageError(
                        f'"{name}" is said to come from source {address}, counting from 0, of only {len(sources)}.'
                    )
                address = sources[address]
            if not isinstance(address, str | os.PathLike | tuple):
                raise UsageError(f'"{name}" is said to come from {address!r}, which is not a URI.')
            by_address.setdefault(address, []).extend(given if isinstance(given, list | tuple) else [given])
        return by_address

    def _columns(
        self, frame: Any, names: list[Any], sources: Any, values: Mapping[str, Any], uri: str
    ) -> tuple[Any, Any, dict[str, Any]]:
        """Return a frame's URIs, sources and values, given the names of their columns."""

        def column(name: Any, argument: str) -> list[Any]:
            if not isinstance(name, str | int):
                raise UsageError(
                    f"With a data frame, `{argument}` takes names of columns. It has a {type(name).__name__}."
                )
            if names.count(name) != 1:
                listed = ", ".join(map(str, names))
                raise UsageError(f"`{argument}` needs one column named {name!r}. The columns are: {listed}.")
            try:
                return _cells(frame[name], f"The column {name!r}")
            except TypeError:
                raise UsageError(f"A {type(frame).__name__} does not give its rows. Collect them first.") from None

        uris = column(uri, "uri")
        sources = _SOURCE_COLUMN if sources is None else sources
        if isinstance(sources, list | tuple):
            columns = [column(name, "sources") for name in sources]
            if any(len(cells) != len(uris) for cells in columns):
                raise UsageError("The columns must all have the same length.")
            self._source_columns = list(sources)
            cells = [list(row) for row in zip(*columns, strict=True)] if columns else None
        else:
            cells = column(sources, "sources")
            self._source_columns = [sources] if all(isinstance(cell, str | None) for cell in cells) else []
        return uris, cells, {name: column(given, "values") for name, given in values.items()}

    def _one_a_row(self, given: Any, what: str) -> list[Any]:
        cells = _cells(given, what)
        if len(cells) != len(self._uris):
            raise UsageError(f"{what} have {len(cells):,} rows, and the documents have {len(self._uris):,}.")
        return cells


def _column_names(frame: Any) -> list[Any] | None:
    """Return the names of a data frame's columns, or None for anything else. Arrow's `columns` hold its data."""
    attribute = next((name for name in ("column_names", "columns") if hasattr(type(frame), name)), None)
    return None if attribute is None else list(getattr(frame, attribute))


def _cells(column: Any, what: str) -> list[Any]:
    """Return a column as a list of Python's own values, in its order."""
    if (
        isinstance(column, str | bytes | Mapping | Set)
        or hasattr(type(column), "columns")
        or not isinstance(column, Iterable)
    ):
        raise UsageError(f"{what} must be a list with an item for each row, not a {type(column).__name__}.")
    return [cell if type(cell) is str else _cell(cell) for cell in _plain(column)]


def _cell(value: Any) -> Any:
    """Return a cell as Python's own value. One that is missing is None, however its library marks that."""
    value = _plain(value)
    is_missing = isnan(value) if isinstance(value, float) else type(value).__name__ in _MISSING_TYPES
    return None if is_missing else value


def _plain(value: Any) -> Any:
    """Return an array, a series or a NumPy number as Python's own values."""
    for method in ("to_pylist", "tolist", "to_list"):
        if hasattr(type(value), method):
            return getattr(value, method)()
    return value

"""Writes the model's immutable values as JSON, and reads them back from bytes that anyone may have made.

Results of statements share most of their parts, so each part is written once. The JSON has a list of scalars, and a
row for each tuple: its class, then the positions of its items among the scalars and the earlier rows.
"""

import sys
import zlib
from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import cache, partial
from operator import attrgetter
from typing import Annotated, Any

from msgspec import Meta, MsgspecError
from msgspec.json import Decoder, encode

from provgraph.model.lineage import Problem

_MAX_BYTES = 64_000_000  # of JSON, which is about that of a million edges
_MAX_DEPTH = 30
_MAX_PARTS = 50_000_000  # with the shared ones counted each time, as comparing and hashing visit them so
_SCALARS = (str, int, bool, type(None))
_problem_items = attrgetter(*(field.name for field in fields(Problem)))

_Row = Annotated[tuple[int, ...], Meta(min_length=1)]
_decode = Decoder(tuple[list[str], list[str | int | bool | None], list[_Row]]).decode


def packed_value(value: tuple[Any, ...]) -> bytes:
    """Return a value of scalars, tuples, problems and the model's named tuples. Raise `ValueError` for any other."""
    kinds: dict[type, int] = {}
    scalars: list[object] = []
    rows: list[list[int]] = []
    places: dict[object, int] = {}  # of texts by value, and of all else by identity. Scalars count back from the end

    def place_of(part: Any) -> int:
        kind = type(part)
        if (place := places.get(key := part if kind is str else id(part))) is None:
            if kind in _SCALARS:
                scalars.append(part)
                place = -len(scalars)
            elif isinstance(part, tuple | Problem):
                items = _problem_items(part) if isinstance(part, Problem) else part
                rows.append([kinds.setdefault(kind, len(kinds)), *map(place_of, items)])
                place = len(rows) - 1
            else:
                raise ValueError(f"{kind.__name__} is not a plain value")
            places[key] = place
        return place

    place_of(value)
    text = encode(([f"{kind.__module__}:{kind.__name__}" for kind in kinds], scalars, rows))
    if len(text) > _MAX_BYTES:
        raise ValueError("the value is too large")
    return zlib.compress(text, 1)


def unpacked_value(packed: bytes) -> Any:
    """Return what `packed_value` was given. Raise `ValueError` if the bytes are damaged, or exceed the limits."""
    try:
        stream = zlib.decompressobj()
        text = stream.decompress(packed, _MAX_BYTES + 1)
        if not stream.eof:
            raise ValueError("the value is cut short or too large")
        return _built(*_decode(text))
    except (zlib.error, MsgspecError, LookupError, TypeError) as error:
        raise ValueError(f"the value is damaged: {error}") from None


def _built(names: list[str], scalars: list[Any], rows: list[tuple[int, ...]]) -> Any:
    makers = list(map(_maker, names))
    values = [None] * len(rows) + scalars[::-1]
    sizes, depths = [1] * len(values), [0] * len(values)
    value_at, size_at, depth_at = values.__getitem__, sizes.__getitem__, depths.__getitem__
    for at, row in enumerate(rows):
        places = row[1:]
        sizes[at], depths[at] = sum(map(size_at, places), 1), max(map(depth_at, places), default=0) + 1
        if sizes[at] > _MAX_PARTS or depths[at] > _MAX_DEPTH:
            raise ValueError("the value is too large")
        values[at] = makers[row[0]](map(value_at, places))
    return values[len(rows) - 1]


@cache
def _maker(name: str) -> Callable[[Iterable[Any]], Any]:
    """Return what builds a class of value from its items. Nothing is imported, and no code of a named tuple runs."""
    module, _, class_name = name.partition(":")
    kind = vars(sys.modules[module])[class_name]
    if kind is Problem:
        return lambda items: Problem(*items)
    if kind is tuple:
        return tuple
    if not (module.startswith("provgraph.") and isinstance(kind, type) and hasattr(kind, "_fields")):
        raise ValueError(f"{name} is not a plain value")
    return partial(_named_tuple, kind, len(kind._fields))


def _named_tuple(kind: Any, length: int, items: Iterable[Any]) -> Any:
    if len(value := tuple.__new__(kind, items)) != length:
        raise ValueError(f"{kind.__name__} has other fields")
    return value

"""Arguments and answers as JSON and back, led by the methods' type hints."""

import inspect
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from datetime import date, datetime
from functools import cache, reduce
from operator import or_
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from provgraph.api.frames import Listing

WHOLE = "application/vnd.provgraph+json"  # with the private fields too, which the client needs to draw a trace
ORIGIN = "Provgraph-Origin"  # a header, with the mark for an export of the result
TRUNCATED = "Provgraph-Truncated"  # a header, with the number of rows at which a result was cut
SERVERS_OWN = ("workers", "progress")  # arguments that are left out without a word
WARNING = "Provgraph-Warning"


@cache
def hints(owner: Any) -> dict[str, Any]:
    return get_type_hints(owner)


@cache
def remote_arguments(method: Callable[..., Any], paths: bool = False) -> dict[str, tuple[Any, Any]]:
    """The JSON type and the default of each argument that a remote caller may give. `paths` are the server's."""
    found: dict[str, tuple[Any, Any]] = {}
    for name, parameter in list(inspect.signature(method).parameters.items())[1:]:
        kind = None if name in SERVERS_OWN else _json_type(hints(method)[name], paths)
        if kind is not None and parameter.kind is parameter.VAR_POSITIONAL:
            found[name] = (list[kind], ())  # type: ignore[valid-type]
        elif kind is not None and parameter.kind is not parameter.VAR_KEYWORD:
            found[name] = (kind, ... if parameter.default is parameter.empty else parameter.default)
    return found


def _json_type(hint: Any, paths: bool) -> Any:
    """None if any of its values could be a path or a function."""
    origin, inner = get_origin(hint), get_args(hint)
    if hint in (str, int, float, bool, NoneType, Any) or origin is Literal:
        return hint
    if hint in (object, date, datetime) or (paths and origin is os.PathLike):
        return Any if hint is object else str
    kinds = [_json_type(one, paths) for one in inner if one is not ...]
    if not kinds or None in kinds:
        return None
    if origin in (Union, UnionType):
        return reduce(or_, kinds)
    if isinstance(origin, type) and issubclass(origin, Iterable):
        return dict[str, kinds[1]] if issubclass(origin, Mapping) else list[kinds[0]]  # type: ignore[valid-type]
    return None


def takes_only_lists(kind: Any) -> bool:
    """Python's callers may give one name for a sequence of them."""
    return get_origin(kind) is list or (str not in get_args(kind) and list[str] in get_args(kind))


def flattened(value: Any, whole: bool = True) -> Any:
    """Unless `whole`, without private fields and with only such numbers as standard JSON has."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if whole or math.isfinite(value) else str(value)
    if is_dataclass(value):
        names = (one.name for one in fields(value) if whole or not one.name.startswith("_"))
        return {name: flattened(getattr(value, name), whole) for name in names}
    if isinstance(value, Mapping):
        return {name: flattened(item, whole) for name, item in value.items()}
    if isinstance(value, date | os.PathLike):
        return value.isoformat() if isinstance(value, date) else os.fspath(value)
    return [flattened(item, whole) for item in value] if isinstance(value, Iterable) else str(value)


def revived(hint: Any, value: Any) -> Any:
    """Fields that a newer server has added are left out."""
    if not isinstance(value, list | dict):
        return value
    origin, inner = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return revived(next((one for one in inner if _fits(one, value)), Any), value)
    if isinstance(hint, type) and is_dataclass(hint) and isinstance(value, dict):
        known = hints(hint)
        return hint(**{name: revived(known[name], item) for name, item in value.items() if name in known})
    if isinstance(value, dict):
        return {name: revived(inner[1], item) for name, item in value.items()} if inner else value
    if hasattr(hint, "_fields"):
        return hint(*map(revived, hints(hint).values(), value))
    if origin is tuple and ... not in inner:
        return tuple(map(revived, inner, value))
    items = [revived(inner[0], item) for item in value] if inner else value
    if isinstance(origin, type) and issubclass(origin, list) and is_dataclass(inner[0]):
        return Listing(inner[0], items)  # type: ignore[arg-type]
    return iter(items) if origin is Iterator else origin(items) if origin in (tuple, set, frozenset) else items


def _fits(hint: Any, value: list[Any] | dict[str, Any]) -> bool:
    kind = get_origin(hint) or hint
    if is_dataclass(kind):
        return isinstance(value, dict) and all(one.name in value for one in fields(kind))
    if not isinstance(kind, type) or issubclass(kind, str):
        return False
    return issubclass(kind, Iterable) and issubclass(kind, Mapping) == isinstance(value, dict)

"""Dotted paths inside struct and JSON columns. The empty path is the whole column, and case does not count."""

import re
from collections.abc import Iterable

_PART = re.compile(r'"(?:[^"]|"")*"|[^.]+')


def _keys(path: str) -> list[str]:
    return [part.casefold() for part in _PART.findall(path)]


def overlaps(path: str, other: str) -> bool:
    """Return whether one path is the other, or lies inside it."""
    return all(first == second for first, second in zip(_keys(path), _keys(other), strict=False))


def path_across_edge(path: str, near: str, far: str, copies: bool) -> str | None:
    """Return where `path` lies at the other end of an edge from the field `near` to `far`, or None if nowhere.

    >>> path_across_edge("home.city", "home", "address", copies=True)
    'address.city'
    >>> path_across_edge("home.city", "home", "address", copies=False)
    'address'
    >>> path_across_edge("home.city", "work", "address", copies=True)
    """
    if not path:
        return far
    if not overlaps(path, near):
        return None
    rest = _PART.findall(path)[len(_keys(near)) :] if copies else []
    return ".".join([far, *rest] if far else rest)


def outermost(paths: Iterable[str]) -> tuple[str, ...]:
    """Return the paths that lie inside no other, sorted. There are none if the whole column is among them."""
    kept: dict[tuple[str, ...], str] = {}
    for keys, path in sorted((tuple(_keys(path)), path) for path in paths):
        if not any(keys[:length] in kept for length in range(len(keys) + 1)):
            kept[keys] = path
    return tuple(filter(None, kept.values()))


def with_field(name: str, path: str | None) -> str:
    """Return a column's name, followed by a field's path if there is one."""
    return f"{name}.{path}" if path else name

"""Validates the values that users give for a profile or a task."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

from provgraph.model.errors import UsageError

_MAX_LENGTH = 10_000


def non_empty(values: Mapping[str, Any], names: Collection[str], what: str) -> dict[str, Any]:
    """Return the values that are set, and refuse unknown names. None or an empty value counts as left out."""
    for name in values:
        if name not in names:
            near = get_close_matches(str(name).replace("engine", "dialect"), names, 1)
            advice = f'Did you mean "{near[0]}"?' if near else f"It has: {', '.join(names)}."
            raise UsageError(f'{what} has no setting "{name}". {advice}')
    return {name: value for name, value in values.items() if value not in (None, "", [], (), {})}


def text(name: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise UsageError(f'"{name}" must be text.')
    if len(value) > _MAX_LENGTH:
        raise UsageError(f'"{name}" has more than {_MAX_LENGTH:,} characters, which is the limit.')
    if value.encode(errors="replace").decode() != value or "\0" in value:
        raise UsageError(f'"{name}" holds bytes that are not valid text.')
    return value.strip()


def texts(name: str, value: object) -> list[str]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise UsageError(f'"{name}" must be a list of strings.')
    return list(dict.fromkeys(text(name, item) for item in items if item))


def table(name: str, value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise UsageError(f'"{name}" must be a table of names and values.')
    return value


def dialect(value: object) -> str:
    from provgraph.readers.sql.dialects import rules_for  # listing tasks must not wait for the parser

    return rules_for(text("dialect", value)).name

"""Reads the JSON that tools write, in which any member may be missing or null."""

import json
from typing import Any

from provgraph.model.errors import InputError

Object = dict[str, Any]


def parse_object(text: str) -> Object:
    """Parse a JSON object. Raises `InputError` for anything else."""
    try:
        value = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise InputError(f"the JSON is malformed: {error.msg.removesuffix(' at')}.", error.lineno) from None
    except (RecursionError, ValueError):
        raise InputError("the JSON is nested too deeply, or holds a number that is too long.") from None
    if not isinstance(value, dict):
        raise InputError("the JSON is not an object.")
    return value


def member(container: Any, *path: str) -> Any:
    """Return the value at a path of keys, or None if any key is missing."""
    for key in path:
        container = container.get(key) if isinstance(container, dict) else None
    return container


def object_at(container: Any, *path: str) -> Object:
    """Return the object at a path, or an empty one."""
    value = member(container, *path)
    return value if isinstance(value, dict) else {}


def objects_at(container: Any, *path: str) -> list[Object]:
    """Return the objects in the list at a path, or among the values of the object there."""
    value = member(container, *path)
    values = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [value for value in values if isinstance(value, dict)]


def texts_at(container: Any, *path: str) -> list[str]:
    """Return the strings in the list at a path, or the single string there.

    Lone surrogates are replaced, as they cannot be stored.
    """
    value = member(container, *path)
    texts = (item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str))
    return [text if text.isascii() else text.encode("utf-8", "replace").decode() for text in texts]


def text_at(container: Any, *path: str) -> str:
    """Return the string at a path with LF line ends, or "". A list of strings is joined as lines."""
    value = member(container, *path)
    text = value if type(value) is str and value.isascii() else "\n".join(texts_at(value))
    return text.replace("\r\n", "\n").replace("\r", "\n")

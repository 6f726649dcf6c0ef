"""Reads the JSON that tools write, in which any member may be missing or null."""

import json
from typing import Any

from provgraph.model.errors import InputError

Object = dict[str, Any]


def parse_object(text: str) -> Object:
    try:
        value = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise InputError(f"the JSON is malformed: {error.msg.removesuffix(' at')}.", error.lineno) from None
    except (RecursionError, ValueError):
        raise InputError("the JSON is nested too deeply, or holds a number that is too long.") from None
    if not isinstance(value, dict):
        raise InputError("the JSON is not an object.")
    return value


def member(holder: Any, *path: str) -> Any:
    for key in path:
        holder = holder.get(key) if isinstance(holder, dict) else None
    return holder


def object_at(holder: Any, *path: str) -> Object:
    value = member(holder, *path)
    return value if isinstance(value, dict) else {}


def objects_at(holder: Any, *path: str) -> list[Object]:
    """The objects in a list, or among the values of an object."""
    value = member(holder, *path)
    values = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [one for one in values if isinstance(one, dict)]


def texts_at(holder: Any, *path: str) -> list[str]:
    """A list of texts, or one that stands alone. Half a character could not be stored."""
    value = member(holder, *path)
    texts = (one for one in (value if isinstance(value, list) else [value]) if isinstance(one, str))
    return [one if one.isascii() else one.encode("utf-8", "replace").decode() for one in texts]


def text_at(holder: Any, *path: str) -> str:
    """A text, which may be written as a list of lines."""
    return "\n".join(texts_at(holder, *path)).replace("\r\n", "\n").replace("\r", "\n")

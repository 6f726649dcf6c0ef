"""Typed access to an event's JSON. A value of the wrong type is refused with its path, and null counts as absent."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

from provgraph.model.errors import InputError
from provgraph.model.events import Ref

_WORDS: dict[type, str] = {dict: "an object", list: "an array", str: "text"}


class JsonObject(NamedTuple):
    """A JSON object, with the path that leads to it."""

    value: dict[str, Any]
    path: str = ""

    def refuse(self, key: str, reason: str) -> NoReturn:
        """Raise `InputError` about a member."""
        raise InputError(f"{self.path}{key} {reason}.")

    def _typed(self, key: str, kind: type) -> Any:
        member = self.value.get(key)
        if member is not None and not isinstance(member, kind):
            self.refuse(key, f"must be {_WORDS[kind]}, not {excerpt(member)}")
        return member

    def has(self, key: str) -> bool:
        return self.value.get(key) is not None

    def child(self, key: str) -> "JsonObject":
        return JsonObject(self._typed(key, dict) or {}, f"{self.path}{key}.")

    def children(self, key: str) -> Iterator["JsonObject"]:
        for position, item in enumerate(self._typed(key, list) or ()):
            if not isinstance(item, dict):
                self.refuse(f"{key}[{position}]", f"must be an object, not {excerpt(item)}")
            yield JsonObject(item, f"{self.path}{key}[{position}].")

    def text(self, key: str) -> str:
        return self._typed(key, str) or ""

    def optional_text(self, key: str) -> str:
        """Return a string that no lineage depends on. A value of another type gives "", and does not fail the event."""
        member = self.value.get(key)
        return member if isinstance(member, str) else ""

    def required(self, key: str) -> str:
        """Return a string that must be present and not empty."""
        return self.text(key) or self.refuse(key, "is empty" if self.has(key) else "is missing")

    def ref(self) -> Ref:
        return Ref(self.required("namespace"), self.required("name"))


def excerpt(value: object) -> str:
    """Return a value as JSON, shortened for a message."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else text[:57] + "..."

"""The parts of a JSON value. A part of the wrong type is refused with its path, and null is as good as absent."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

from provgraph.model.errors import InputError
from provgraph.model.events import Ref

_WORDS: dict[type, str] = {dict: "an object", list: "an array", str: "text"}


class At(NamedTuple):
    """An object, and the path that leads to it."""

    value: dict[str, Any]
    path: str = ""

    def refuse(self, key: str, reason: str) -> NoReturn:
        raise InputError(f"{self.path}{key} {reason}.")

    def _typed(self, key: str, kind: type) -> Any:
        found = self.value.get(key)
        if found is not None and not isinstance(found, kind):
            self.refuse(key, f"must be {_WORDS[kind]}, not {excerpt(found)}")
        return found

    def has(self, key: str) -> bool:
        return self.value.get(key) is not None

    def child(self, key: str) -> "At":
        return At(self._typed(key, dict) or {}, f"{self.path}{key}.")

    def children(self, key: str) -> Iterator["At"]:
        for position, item in enumerate(self._typed(key, list) or ()):
            if not isinstance(item, dict):
                self.refuse(f"{key}[{position}]", f"must be an object, not {excerpt(item)}")
            yield At(item, f"{self.path}{key}[{position}].")

    def text(self, key: str) -> str:
        return self._typed(key, str) or ""

    def remark(self, key: str) -> str:
        """Text that no lineage depends on, so that another type is no reason to refuse an event."""
        found = self.value.get(key)
        return found if isinstance(found, str) else ""

    def required(self, key: str) -> str:
        return self.text(key) or self.refuse(key, "is empty" if self.has(key) else "is missing")

    def ref(self) -> Ref:
        return Ref(self.required("namespace"), self.required("name"))


def excerpt(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else text[:57] + "..."

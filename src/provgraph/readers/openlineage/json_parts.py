"""Reads an event's JSON in parts, and remembers them: a job's events repeat most of their datasets and facets.

msgspec only finds where each part ends. Python's `json` reads the parts and writes their canonical form, so that an
event has one digest however it arrives.
"""

import json
from functools import lru_cache
from operator import attrgetter
from typing import Any

from msgspec import MsgspecError, Raw
from msgspec.json import Decoder

from provgraph.model.secrets import may_hold_secrets

_SPLIT_BYTES = 400  # a shorter part is quicker to read whole
_SPLIT_DEPTH = 4  # that of a dataset's facets: the event, its outputs, one output, its facets
_CACHE_BYTES = 4_000_000  # of JSON in each of two generations
_ENTRY_BYTES = 60  # what a part counts for, beyond its JSON
_TEXT, _IS_HINTED, _BRACKETS = attrgetter("text"), attrgetter("is_hinted"), attrgetter("brackets")
_members = Decoder(dict[str, Raw]).decode
_items = Decoder(list[Raw]).decode
_parse = json.JSONDecoder().decode

canonical_json = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, allow_nan=False, sort_keys=True, separators=(",", ":")
).encode


class Part:
    """A JSON value under a name, or under None in an array. Events share parts, so a value must not be changed."""

    __slots__ = ("brackets", "children", "is_hinted", "masks", "name", "text", "value")

    def __init__(
        self, name: str | None, value: Any, children: "list[Part] | None" = None, is_masked: bool = False
    ) -> None:
        self.name = name
        self.value = value
        self.children = children  # in canonical order, if it was split
        self.masks: dict[object, Part] | None = None  # its masked forms, which `secrets.py` keeps here
        self.text: str  # as canonical JSON, after its name if it has one
        self.is_hinted: bool  # whether it may hold secrets
        self.brackets: int  # no less than its depth
        label, is_hinted = _label(name)
        if children is None:
            self.text = text = label + canonical_json(value)
            self.is_hinted = not is_masked and may_hold_secrets(text)
            self.brackets = text.count("{") + text.count("[")
        else:
            inner = ",".join(map(_TEXT, children))
            self.text = f"{label}{{{inner}}}" if isinstance(value, dict) else f"{label}[{inner}]"
            self.is_hinted = is_hinted or any(map(_IS_HINTED, children))
            self.brackets = 1 + max(map(_BRACKETS, children), default=0)

    def with_children(self, children: "list[Part]") -> "Part":
        """Return a part of the same name and type, with other members or items."""
        return _joined(self.name, children, isinstance(self.value, dict))


@lru_cache(maxsize=1024)
def _label(name: str | None) -> tuple[str, bool]:
    """Return the JSON that comes before a member's value, and whether it suggests a secret."""
    label = "" if name is None else f"{canonical_json(name)}:"
    return label, may_hold_secrets(label)


def _joined(name: str | None, children: list[Part], is_object: bool) -> Part:
    value = {child.name: child.value for child in children} if is_object else [child.value for child in children]
    return Part(name, value, children)


def parts_of(source: str | bytes) -> Part | None:
    """Return a JSON object in parts, or None for anything else. Whoever gets None asks `json` what is wrong."""
    try:
        return _joined(None, _read_members(_members(source), 1), True)
    except (MsgspecError, ValueError, RecursionError):
        return None


def parts_of_each(source: bytes) -> list[Part] | None:
    """Return each object of a JSON array in parts, or None for anything else."""
    try:
        return [_joined(None, _read_members(_members(item), 1), True) for item in _items(source)]
    except (MsgspecError, ValueError, RecursionError):
        return None


def _read_members(members: dict[str, Raw], depth: int) -> list[Part]:
    return [_part(name, bytes(members[name]), depth) for name in sorted(members)]


def _read(name: str | None, source: bytes, depth: int) -> Part:
    if len(source) > _SPLIT_BYTES and depth < _SPLIT_DEPTH:
        if source.startswith(b"{"):
            return _joined(name, _read_members(_members(source), depth + 1), True)
        if source.startswith(b"["):
            items = [bytes(item) for item in _items(source)]
            if all(item.startswith(b"{") for item in items):
                return _joined(name, [_part(None, item, depth + 1) for item in items], False)
    return Part(name, _parse(source.decode()))


class _Cache:
    """Parts by their source. Those that are not used again within two generations are dropped."""

    def __init__(self) -> None:
        self._young: dict[tuple[str | None, bytes], Part] = {}
        self._old = self._young.copy()
        self._size = 0

    def part(self, name: str | None, source: bytes, depth: int) -> Part:
        key = name, source
        if (part := self._young.get(key)) is None:
            part = self._old.get(key) or _read(name, source, depth)
            if len(source) < _CACHE_BYTES // 8:
                self._young[key] = part
                self._size += len(source) + _ENTRY_BYTES
                if self._size > _CACHE_BYTES:
                    self._old, self._young, self._size = self._young, {}, 0
        return part


_part = _Cache().part

"""Settings that users declare: a namespace, a task, a tag. Each is a record, so it has a history."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Declaration:
    """The event that something was set. It replaces the previous one of its kind and name."""

    kind: str
    name: str
    number: int
    time: str
    user: str | None
    value: dict[str, Any] | None  # JSON data; None withdraws the setting

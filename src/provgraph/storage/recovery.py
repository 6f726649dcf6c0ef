"""Rebuilds a space in the middle of a read, since damage deep in its files shows only when a query reaches it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

from provgraph.storage.database import Damaged
from provgraph.storage.replay import Snapshot


def self_repairing(snapshot: Snapshot, rebuild: Callable[[], Snapshot]) -> Snapshot:
    """Return a snapshot whose graphs and index, on meeting damage, have both rebuilt and repeat the call."""
    current = snapshot

    def call(part: str, method: str, *arguments: Any, **options: Any) -> Any:
        nonlocal current
        try:
            return getattr(getattr(current, part), method)(*arguments, **options)
        except Damaged:
            current = rebuild()
            view.log, view.head, view.epoch = current.log, current.head, current.epoch
        return getattr(getattr(current, part), method)(*arguments, **options)

    view = replace(snapshot, graphs=cast(Any, _Proxy("graphs", call)), index=cast(Any, _Proxy("index", call)))
    return view


class _Proxy:
    def __init__(self, part: str, call: Callable[..., Any]) -> None:
        self._part, self._call = part, call

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return lambda *arguments, **options: self._call(self._part, method, *arguments, **options)

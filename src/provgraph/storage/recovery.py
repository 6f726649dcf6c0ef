"""Damage deep in the engine's files shows only when a query reaches it."""

from collections.abc import Callable
from typing import Any

from provgraph.storage.oxigraph import Damaged, Graphs


class Mending:
    """Stands for graphs that are being read. On damage it has them made again, and repeats the call."""

    def __init__(self, graphs: Graphs, mended: Callable[[], Graphs]) -> None:
        self._graphs = graphs
        self._mended = mended

    def __getattr__(self, method: str) -> Callable[..., Any]:
        getattr(self._graphs, method)

        def call(*arguments: Any, **options: Any) -> Any:
            try:
                return getattr(self._graphs, method)(*arguments, **options)
            except Damaged:
                self._graphs = self._mended()
            return getattr(self._graphs, method)(*arguments, **options)

        return call

"""Detects an update that takes effect after later ones.

An update that timed out, or whose sender was killed, may still take effect after later ones, and nothing can cancel it.
So each update leaves its writer's token in the engine, and a writer retires that token whenever an update may still be
in flight. A retired token that reappears gives the late update away, and the next read or write then rebuilds the
space's graphs.
"""

import os
from collections.abc import Callable, Sequence

from provgraph.records.provo import term
from provgraph.storage.database import Damaged
from provgraph.storage.oxigraph import in_graphs
from provgraph.storage.remote.endpoint import Endpoint

_BEGUN, _USED = "urn:provgraph:engine#begun", "urn:provgraph:engine#used"


class LateUpdateGuard:
    """Sends updates with a token, and checks that no retired token has reappeared."""

    def __init__(self, endpoint: Endpoint, select: Callable[[str], list[tuple[str, ...]]], graph: str) -> None:
        self._endpoint, self._select, self._graph = endpoint, select, f"<{graph}>"
        self._token = ""
        self._is_ours = False

    def check(self) -> None:
        """Read the current token, and raise `Damaged` if there is a retired one."""
        rows = self._select(f"SELECT ?kind ?token {{ GRAPH {self._graph} {{ {self._graph} ?kind ?token }} }}")
        tokens = {token for _, token in rows}
        if len(tokens) > 1 or (tokens and _BEGUN not in {kind for kind, _ in rows}):
            raise Damaged(f"The graph engine at {self._endpoint.name} applied an update out of order. Try again.")
        self._token = min(tokens, default="")

    def begin(self) -> None:
        """Start a new token, and retire the one that `check` found or that this writer last used."""
        token = os.urandom(8).hex()
        self._endpoint.update(f"{self._retirement()}; INSERT DATA {{{in_graphs([self._quad(_BEGUN, token)])}}}")
        self._token, self._is_ours, self._endpoint.unanswered = token, True, False

    def update(self, text: str, extra_quads: Sequence[str] = ()) -> None:
        """Send an update. The token and `extra_quads` go last, so that the token is never earlier than the change."""
        if not self._is_ours or self._endpoint.unanswered:
            self.begin()
        self._endpoint.update(f"{text}; INSERT DATA {{{in_graphs([*extra_quads, self._quad(_USED, self._token)])}}}")

    def drop_tokens(self) -> None:
        """Drop all tokens. This is for graphs that are about to be dropped, along with any late updates."""
        self.update(f"DROP SILENT GRAPH {self._graph}")

    def end(self) -> None:
        self._endpoint.update(self._retirement())
        self._is_ours = False

    def _retirement(self) -> str:
        return f"DELETE DATA {{{in_graphs([self._quad(kind, self._token) for kind in (_BEGUN, _USED)])}}}"

    def _quad(self, kind: str, token: str) -> str:
        return f"{self._graph} <{kind}> {term(token)} {self._graph} ."

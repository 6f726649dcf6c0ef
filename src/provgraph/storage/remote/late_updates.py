"""Notices an update that takes effect after later ones, as one may that timed out or whose sender was killed.

Nothing can call such an update back. So each leaves the token of its sender's turn in the engine, and a turn ends
whenever an update may still be on its way. A token that shows up after its turn gives the update away.
"""

import os
from collections.abc import Callable, Sequence

from provgraph.records.provo import term
from provgraph.storage.database import Damaged
from provgraph.storage.oxigraph import in_graphs
from provgraph.storage.remote.endpoint import Endpoint

_BEGUN, _USED = "urn:provgraph:engine#begun", "urn:provgraph:engine#used"


class Turns:
    def __init__(self, endpoint: Endpoint, select: Callable[[str], list[tuple[str, ...]]], graph: str) -> None:
        self._endpoint, self._select, self._graph = endpoint, select, f"<{graph}>"
        self._token = ""
        self._is_ours = False

    def check(self) -> None:
        found = self._select(f"SELECT ?kind ?token {{ GRAPH {self._graph} {{ {self._graph} ?kind ?token }} }}")
        tokens = {token for _, token in found}
        if len(tokens) > 1 or (tokens and _BEGUN not in {kind for kind, _ in found}):
            raise Damaged(f"The graph engine at {self._endpoint.name} has made an update too late. Try again.")
        self._token = min(tokens, default="")

    def begin(self) -> None:
        """It ends the turn that `check` found, or this one's last."""
        token = os.urandom(8).hex()
        self._endpoint.update(f"{self._ending()}; INSERT DATA {{{in_graphs([self._quad(_BEGUN, token)])}}}")
        self._token, self._is_ours, self._endpoint.unanswered = token, True, False

    def update(self, text: str, beside: Sequence[str] = ()) -> None:
        """The token goes last, so that it is no earlier than the change. Quads `beside` go in with it."""
        if not self._is_ours or self._endpoint.unanswered:
            self.begin()
        self._endpoint.update(f"{text}; INSERT DATA {{{in_graphs([*beside, self._quad(_USED, self._token)])}}}")

    def forget_others(self) -> None:
        """For graphs that are about to be dropped, with all that came late."""
        self.update(f"DROP SILENT GRAPH {self._graph}")

    def end(self) -> None:
        self._endpoint.update(self._ending())
        self._is_ours = False

    def _ending(self) -> str:
        return f"DELETE DATA {{{in_graphs([self._quad(kind, self._token) for kind in (_BEGUN, _USED)])}}}"

    def _quad(self, kind: str, token: str) -> str:
        return f"{self._graph} <{kind}> {term(token)} {self._graph} ."

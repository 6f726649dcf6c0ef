"""Parses and names a project's models in the sandbox, unless an earlier load has done so for the same inputs.

A template sees only its node and the project's settings and macros, so a digest of those identifies its result.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from provgraph.readers.sandbox import TOO_LARGE, TOO_LONG, Ask, sandboxed
from provgraph.readers.secrets import masked_text

if TYPE_CHECKING:  # a load without a dbt project must not wait for Jinja
    from provgraph.readers.projects.dbt.nodes import DbtNode
    from provgraph.readers.projects.dbt.templates import Shared

Results = dict[str, str]  # as JSON, by the digest of their inputs

_reuse: ContextVar[tuple[Callable[[str], Results], dict[str, Results]] | None] = ContextVar("reuse", default=None)


@contextmanager
def reusing(earlier: Callable[[str], Results]) -> Iterator[dict[str, Results]]:
    """Let the projects that are found in the block use `earlier` results. Yield those to keep, by project name."""
    kept: dict[str, Results] = {}
    token = _reuse.set((earlier, kept))
    try:
        yield kept
    finally:
        _reuse.reset(token)


class TemplateRunner:
    """Runs the templates of one project.

    A result is not kept if it may show a secret or one of the `values`. Nor is a refusal for lack of time or memory,
    which depends on the machine.
    """

    def __init__(self, project: str, answer: Ask, values: Sequence[str]) -> None:
        earlier, kept = _reuse.get() or (lambda _: {}, {})
        self._earlier, self._kept = earlier(project), kept.setdefault(project, {})
        self._answer, self._values = answer, [value.casefold() for value in values if value]

    def run(self, function: Callable[..., Sequence[Any]], shared: "Shared", node: "DbtNode") -> list[Any]:
        """Return the function's result as JSON has it, whether it is new or reused."""
        inputs = repr((function.__name__, shared, node.id, node.fields))
        key = sha256(inputs.encode(errors="backslashreplace")).hexdigest()[:32]
        if text := self._earlier.get(key):
            self._kept[key] = text
        else:
            result = sandboxed(function, shared, node, answer=self._answer)
            text = json.dumps(result, default=str)
            if not any(part in (TOO_LONG, TOO_LARGE) or self._is_private(part) for part in _texts_in(result)):
                self._kept[key] = text
        return list(json.loads(text))

    def _is_private(self, text: str) -> bool:
        return any(value in text.casefold() for value in self._values) or masked_text(text) != text


def _texts_in(value: object) -> Iterator[str]:
    """Yield the keys, texts and numbers in a result. A setting comes with its name, which may mark a secret."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield str(key)
            yield from (f"{key}={text}" for text in _texts_in(item))
    elif isinstance(value, list | tuple):
        yield from (text for item in value for text in _texts_in(item))
    elif value is not None and not isinstance(value, bool):
        yield str(value)

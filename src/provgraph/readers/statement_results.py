"""What a load keeps of a long SQL file's statements, so that the next need not parse those that are unchanged.

`readers/sql/routines/reuse.py` makes and applies the results. They are never the only copy of anything, so whatever
cannot be read back is ignored.
"""

from collections import defaultdict
from functools import cached_property
from typing import Any, NamedTuple

from provgraph.model.lineage import Definition, Problem, Process, Reading, StatementReport
from provgraph.model.names import Column, Name
from provgraph.model.schemas import Shape
from provgraph.readers.plain_values import packed_value, unpacked_value

_MAX_CANDIDATES = 16  # which bounds the work for a script that repeats one statement

Item = tuple[str, Any, Any]  # a part of the script's state, a key in it, and the value


class TableState(NamedTuple):
    """All that a script knows of a permanent table, apart from how it has been spelled."""

    parts: tuple[str, ...]
    shape: Shape | None
    type: str
    keys: tuple[str, ...]
    columns: tuple[Column, ...]
    leaves: tuple[str, ...]  # the keys of the columns that have a node
    structs: tuple[tuple[str, tuple[Column, ...]], ...]  # the fields of those nodes
    global_temporary: bool
    warning: str
    has_base: bool


class StatementResult(NamedTuple):
    """What tracing one statement consulted, in order, and all that it changed."""

    report: StatementReport  # its line is the one that all others go with
    consulted: tuple[Item, ...]
    tables: tuple[tuple[Name, TableState, tuple[str, ...]], ...]  # as it left them, with the spellings that it used
    definitions: tuple[tuple[Name, Shape | None, Definition], ...]  # each with the shape that it was applied to
    added: tuple[Item, ...]


class StatementResults:
    """The results that an earlier reading of a file left, and those of the reading in progress."""

    def __init__(self, packed: bytes = b"") -> None:
        self.earlier = packed
        self._current: defaultdict[str, list[StatementResult]] = defaultdict(list)

    @cached_property
    def _stored(self) -> dict[str, tuple[StatementResult, ...]]:
        try:
            return dict(unpacked_value(self.earlier))
        except (ValueError, TypeError):  # there are none, or they are damaged, or of a version with other classes
            return {}

    def candidates(self, key: str) -> list[StatementResult]:
        """Return the results of statements with this text and these settings."""
        return [*self._current.get(key, ()), *self._stored.get(key, ())][:_MAX_CANDIDATES]

    def add(self, key: str, result: StatementResult) -> None:
        results = self._current[key]
        if len(results) < _MAX_CANDIDATES // 2 and result not in results:
            results.append(result)

    def packed(self, reading: Reading) -> bytes:
        """Return the results to keep, given the reading as it is stored.

        A result is kept only if the reading holds its processes and problems unchanged. So no text that was masked or
        left out of the reading is kept here.
        """
        if not self._current:
            return b""
        by_line: defaultdict[int, list[Process | Problem]] = defaultdict(list)
        parts: tuple[Process | Problem, ...] = (*reading.processes, *reading.problems)
        for part in parts:
            by_line[part.line].append(part)

        def is_shown(result: StatementResult) -> bool:
            return all(key in by_line[key.line] for _, key, _ in result.added if isinstance(key, Process | Problem))

        kept = [(key, shown) for key, results in self._current.items() if (shown := tuple(filter(is_shown, results)))]
        try:
            return packed_value(tuple(kept)) if kept else b""
        except ValueError:  # the file is then parsed again
            return b""

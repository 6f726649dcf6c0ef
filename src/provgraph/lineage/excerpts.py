"""Finds the part of a long expression that an edge shows.

A MERGE that compares and sets 200 columns has 80,000 edges with one condition. The index holds that condition once, and
each edge shows the operands that name its source. Only the text is used, so this works for every reader's language.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

from provgraph.index.rows import JobEdges
from provgraph.model.lineage import DATA

LONG = 500  # characters, up to which an expression is always shown whole
FEW_EDGES = 20  # a long expression is also shown whole if no more edges than these share it
_OPERAND = 160  # characters, above which an operand is split further
_FRAME = 60  # characters of the calls around an operand that are shown, at each end
_MAX_CONTEXT = 12  # ends of calls and separators around one operand
_MAX_DEPTH = 200
_GAP = "…"

_STRING = r"'(?:[^']|'')*+'"
_QUOTED = r'"[^"\n]*+"|`[^`\n]*+`|\[[^\][\n(),]*+\]'
# The separators, from the one that binds least. The brackets come after them.
_SEPARATORS = (r",\s*+", r"(?=\b(?:when|else|elseif)\b)", r"\sor\s", r"\sand\s", r"\s?(?:\|\||&&?)\s*+", r"\s[-+]\s")
_BRACKET = len(_SEPARATORS)
_MARK = re.compile(rf"({')|('.join(_SEPARATORS)})|(\(|\bcase\b)|(\)|\bend\b)|{_STRING}|{_QUOTED}", re.IGNORECASE)
_NAME = re.compile(rf"{_STRING}|({_QUOTED}|[\w$#]+)")
_FIELD = re.compile(rf"(?:(?:{_QUOTED}|[\w$#]+)\.)*({_QUOTED}|[\w$#]+)")

_Span = tuple[int, int]


class EdgeExpressions:
    """The expressions of one job's edges into one dataset, each made once however many edges show it."""

    def __init__(self, group: JobEdges, whole: bool = False) -> None:
        self._group = group
        long = [] if whole else [at for at, text in enumerate(group.texts) if len(text) > LONG]
        self.shared: set[int] = set()  # the positions of the texts that are shown as excerpts
        if long:
            counts = Counter(chain.from_iterable(row[4] for row in group.edges))
            self.shared = {at for at in long if counts[at] > FEW_EDGES}
        self._made: dict[tuple[object, ...], str] = {}

    def of(self, positions: Sequence[int], source: str, column: str | None) -> str:
        """Return the expression of an edge, given the positions of its texts, and its source's IRI and name."""
        texts, shared = self._group.texts, self.shared
        key = (*positions, source if shared else None)
        if key not in self._made:
            parts = (self._excerpt(texts[at], source, column) if at in shared else texts[at] for at in positions)
            self._made[key] = "; ".join(parts)
        return self._made[key]

    def _excerpt(self, text: str, source: str, column: str | None) -> str:
        return excerpt(text, [column.lower(), *self._aliases[source]] if column else [])

    @cached_property
    def _aliases(self) -> defaultdict[str, list[str]]:
        """The names under which each source is copied, which are its names after a subquery has renamed it."""
        names = [_FIELD.fullmatch(text) if len(text) <= _OPERAND else None for text in self._group.texts]
        aliases = defaultdict(list)
        for source, _, kind, _, positions, _ in self._group.edges:
            if kind == DATA and len(positions) == 1 and (name := names[positions[0]]):
                aliases[source].append(_folded(name[1]))
        return aliases


def excerpt(text: str, names: Sequence[str]) -> str:
    """Return the operands with the first of the lower-case names that the text has, or else the text's start.

    >>> excerpt(f"MD5(CONCAT({', '.join(f'c{n}' for n in range(200))}))", ["c7"])
    'MD5(CONCAT(…, c7, …))'
    """
    by_name = _spans_by_name(text)
    spans = next((by_name[name] for name in names if name in by_name), [(0, _OPERAND)])
    parts, copied, size = [], 0, 0
    for start, end in sorted(spans):
        if end > copied and size <= LONG:
            skipped = text[copied : min(start, copied + _FRAME)]
            is_gap = start - copied > _FRAME or skipped.strip()
            parts.append((_GAP if is_gap else skipped) + text[max(start, copied) : min(end, start + LONG + 1)])
            copied, size = end, size + len(parts[-1])
    shown = "".join(parts)
    return shown if size <= LONG and copied >= len(text) else shown[: LONG - 1] + _GAP


@lru_cache(maxsize=16)
def _spans_by_name(text: str) -> dict[str, set[_Span]]:
    """Return for each name the operands that hold it, and the ends of the calls around those."""
    by_name: defaultdict[str, set[_Span]] = defaultdict(set)
    for (start, end), context in _operands(text):
        for name in _NAME.finditer(text, start, end):
            if name[1]:
                near = (max(start, name.start() - _FRAME), min(end, name.end() + _FRAME))
                by_name[_folded(name[1])].update(((start, end) if end - start <= LONG // 2 else near, *context))
    return dict(by_name)


def _folded(name: str) -> str:
    return name.strip('"`[]').lower()


class _Cut(NamedTuple):
    """A separator or a bracket, at which a text may be split."""

    level: tuple[int, int]  # its depth in brackets, and how tightly it binds
    start: int
    end: int


def _cuts(text: str) -> Iterator[_Cut]:
    depth = 0
    for mark in _MARK.finditer(text):
        if mark.lastindex:
            rank = mark.lastindex - 1
            depth -= rank > _BRACKET
            yield _Cut((min(depth, _MAX_DEPTH), min(rank, _BRACKET)), *mark.span())
            depth += rank == _BRACKET


def _operands(text: str) -> Iterator[tuple[_Span, tuple[_Span, ...]]]:
    """Yield the short operands of a text, each with the separators beside it and the ends of the calls around it."""
    pending: list[tuple[int, int, list[_Cut], tuple[_Span, ...]]] = [(0, len(text), list(_cuts(text)), ())]
    while pending:
        start, end, cuts, context = pending.pop()
        if end - start <= _OPERAND or not cuts:
            yield (start, end), context
            continue
        level = min(cut.level for cut in cuts)
        weakest = [at for at, cut in enumerate(cuts) if cut.level == level]
        if level[1] == _BRACKET:
            ends = ((start, cuts[weakest[0]].end), (cuts[weakest[-1]].start, end))
            context += tuple(span for span in ends if span[1] - span[0] <= _FRAME)
        context = context[:_MAX_CONTEXT]  # the outermost calls say most
        bounds = [(start, start), *(cuts[at][1:] for at in weakest), (end, end)]
        for n, (low, high) in enumerate(zip([-1, *weakest], [*weakest, len(cuts)], strict=True)):
            before, after = bounds[n : n + 2]
            pending.append((before[1], after[0], cuts[low + 1 : high], (*context, *_filled(before, after))))


def _filled(*spans: _Span) -> list[_Span]:
    return [span for span in spans if span[0] < span[1]]

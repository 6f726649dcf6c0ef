"""SQL that a step holds, and what the SQL reader finds in it as nodes of the mapping's graph."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

from provgraph.model.lineage import COPY, DATA, ROW_CONTROL, Process, ProcessEdge
from provgraph.model.names import Name
from provgraph.readers.etl.fields import ASSUMED, EXACT, EXPRESSION, OPAQUE, PRESENT, Node, Origin, leaf, rows_of

ROW = "provgraph_row"  # a table that stands for the fields which a step binds into its SQL
_MARK = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?(?:\*/|\Z)|\?""", re.DOTALL)
_BOUND = re.compile(rf"\(SELECT p(\d+) FROM {ROW}\)", re.IGNORECASE)


def placeholder(position: int) -> str:
    """What to write in SQL for the value at this position of `bound`."""
    return f"(SELECT p{position} FROM {ROW})"


def with_placeholders(text: str, count: int) -> str:
    """The first `count` question marks, outside quotes and comments, as placeholders."""
    positions = iter(range(count))

    def replaced(match: re.Match[str]) -> str:
        position = next(positions, None) if match[0] == "?" else None
        return match[0] if position is None else placeholder(position)

    return _MARK.sub(replaced, text)


@dataclass(slots=True)
class Sql:
    text: str  # a variable that has no value is written ${name}
    line: int
    scope: str  # the step that holds it
    bound: Sequence[tuple[str, Node]] = ()  # how each `placeholder` is shown, and its value
    written: Mapping[str, str] = field(default_factory=dict)  # how the tool writes each ${name}
    tables: Mapping[Name, Sequence[str]] = field(default_factory=dict)  # columns that the tool knows, if no DDL does

    def shown(self, text: str) -> str:
        text = _BOUND.sub(lambda match: self.bound[int(match[1])][0], text) if self.bound else text
        return reduce(lambda whole, pair: whole.replace(*pair), self.written.items(), text)


class Graft:
    """The links of a SQL process give the nodes' inputs, and its steps what is shown of them."""

    def __init__(self, process: Process, sql: Sql) -> None:
        self._process = process
        self._sql = sql
        self._links: dict[Name, list[ProcessEdge]] = {}
        self._writers: dict[Name, list[int]] = {}
        self._steps = [
            Node(
                origin=Origin(step.role, sql.shown(step.text), sql.line, self._scope(step.scope), sql.shown(step.name))
            )
            for step in process.steps
        ]
        for link in process.links:
            self._links.setdefault(link.target, []).append(link)
        for position, (step, node) in enumerate(zip(process.steps, self._steps, strict=True)):
            node.shown = [*map(self._source, step.reads), *(self._steps[before] for before in step.after)]
            for target in step.writes:
                self._writers.setdefault(target, []).append(position)

    def _scope(self, inner: str) -> str:
        return f"{self._sql.scope}, {inner}" if inner else self._sql.scope

    def _source(self, name: Name, extent: str = EXACT) -> Node:
        if name.dataset[-1] != ROW:
            return leaf(name, extent)
        return self._sql.bound[int(name.column[1:])][1] if name.column else Node()

    def _input(self, link: ProcessEdge) -> Node:
        gives_rows = link.kind == ROW_CONTROL and link.source.column is None
        source = self._source(link.source, OPAQUE if link.opaque else PRESENT if gives_rows else EXACT)
        effect = "" if link.effect == COPY and (link.source_field or link.target_field) else link.effect
        shown = [self._steps[position] for position in link.steps[:1]]
        return Node([source], effect=effect, extent=ASSUMED if link.assumed else EXACT, shown=shown)

    def _behind(self, positions: Sequence[int]) -> dict[Name, None]:
        """The datasets whose columns these steps read without knowing which."""
        vague = {link.source for link in self._process.links if link.opaque}
        found = list(positions) if vague else []
        for position in found:
            found += (before for before in self._process.steps[position].after if before not in found)
        return {name: None for position in found for name in self._process.steps[position].reads if name in vague}

    def _of_dataset(self, dataset: Name, values: bool) -> list[int]:
        steps = self._process.steps
        return [one for one in self._writers.get(dataset, ()) if (steps[one].role == EXPRESSION) == values]

    def knows(self, column: Name) -> bool:
        return column in self._links

    def columns(self, dataset: Name) -> list[Name]:
        return [name for name in {**self._writers, **self._links} if name.column and name.whole() == dataset]

    def value(self, column: Name) -> Node:
        links, writers = self._links.get(column, ()), self._writers.get(column, [])
        data = [self._input(link) for link in links if link.kind == DATA]
        data += (leaf(name, OPAQUE) for name in self._behind(writers))
        control = [self._input(link) for link in links if link.kind != DATA]
        return Node([Node(data, control)], shown=[self._steps[position] for position in writers])

    def rows(self, dataset: Name) -> Node:
        control = [self._input(link) for link in self._links.get(dataset, ()) if link.kind != DATA]
        links = [link for link in self._process.links if link.source.dataset[-1] != ROW and not link.assumed]
        read = {link.source.whole(): None for link in [link for link in links if link.kind == DATA] or links}
        node = rows_of(*control, *(leaf(name, PRESENT) for name in read))
        shown = [self._steps[position] for position in self._of_dataset(dataset, values=False)]
        return rows_of(node, Node(shown=shown)) if shown else node

    def starred(self, dataset: Name) -> list[Name]:
        opaque = [link.source for link in self._links.get(dataset, ()) if link.opaque and link.kind == DATA]
        return list(self._behind(self._of_dataset(dataset, values=True)) or opaque)

    def unplaced(self, dataset: Name) -> Node:
        writers = self._of_dataset(dataset, values=True)
        sources = [self._source(name, OPAQUE) for name in self.starred(dataset)]
        return Node(sources, shown=[self._steps[position] for position in writers] or None)

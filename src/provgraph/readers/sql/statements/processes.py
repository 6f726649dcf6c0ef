"""Turns a traced statement into a process: collapsed into edges, or left open for the tool that embeds the SQL."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from provgraph.model.lineage import Process, Reference
from provgraph.readers.flow.collapse import DatasetWrite, Describe, collapse, list_steps
from provgraph.readers.flow.nodes import Node, reachable
from provgraph.readers.sql.query.context import Context
from provgraph.readers.sql.query.origins import describer


class StatementGraph(NamedTuple):
    writes: Sequence[DatasetWrite]
    positions: Mapping[Node, int]  # of each node that is a step, among the steps of its process
    describe: Describe
    has_sources: bool


class OpenProcess(Process):
    """A statement of embedded SQL whose graph is not collapsed, so that a mapping can join it to its own.

    It has no edges. Its references list every name in the graph, so that the reading describes them all. Its steps
    are listed as usual, so that preprocessing can put the original text back into them.
    """

    graph: StatementGraph

    def _replace(self, **changes: Any) -> Self:
        process = super()._replace(**changes)
        process.graph = self.graph
        return process


def process_of(context: Context, operation: str, keep_open: bool = False) -> Process:
    """Return the process of a traced statement. With `keep_open` it is an `OpenProcess`, if it writes anything."""
    writes = []
    for write in context.writes:
        dataset, fields = write.table.name, (*write.fields, *write.inferred)
        for column, _ in fields:
            write.table.column(column)
        columns = [(dataset.child(column.key), node) for column, node in fields]
        writes.append(DatasetWrite(dataset, columns, write.rows, write.unplaced))
    line, describe = context.statement.piece.line, describer(context.rules)
    targets = tuple(dict.fromkeys(write.dataset for write in writes))
    named = context.inferred | context.named
    if keep_open and writes:
        roots = [root for write in writes for root in write.roots()]
        sources = [node.source for node in reachable(node for _, node in roots) if node.source]
        names = dict.fromkeys((*named, *sources, *(target for target, _ in roots)))
        steps, positions = list_steps(writes, describe)
        process = OpenProcess(operation, line, targets, steps, (), tuple(Reference(name, line) for name in names))
        process.graph = StatementGraph(writes, positions, describe, bool(sources))
        return process
    lineage = collapse(writes, describe)
    ends = lineage.ends()
    unused = (Reference(name, context.statement.line_of(syntax)) for name, syntax in named.items() if name not in ends)
    return Process(operation, line, targets, lineage.steps, lineage.edges, tuple(unused))


def has_edges(process: Process) -> bool:
    """Return whether a process has edges, or will have once it is collapsed."""
    return process.graph.has_sources if isinstance(process, OpenProcess) else bool(process.edges)


def with_edges(process: Process) -> Process:
    """Return the process, collapsed if it is still open."""
    if not isinstance(process, OpenProcess):
        return process
    lineage = collapse(process.graph.writes, process.graph.describe)
    ends = lineage.ends()
    unused = tuple(reference for reference in process.references if reference.column not in ends)
    return Process(*process)._replace(steps=lineage.steps, edges=lineage.edges, references=unused)

"""What is said below a trace's tree: its size, its references, and where it ends early."""

import shlex
from collections import defaultdict
from collections.abc import Iterator

from provgraph.exports.plain import counted, printable
from provgraph.model.answers import TraceData
from provgraph.model.revisions import COLUMN_CONTROL, SEMANTIC


def notes(trace: TraceData, command: str) -> list[str]:
    return [*_summary(trace), *_scope(trace), *_advice(trace, command), *_references(trace)]


def _summary(trace: TraceData) -> Iterator[str]:
    others = trace.nodes[1:]
    control = sum(edge.kind != trace.flow for edge in trace.edges)
    if not trace.edges:
        yield f"No {f'{trace.flow} ' if trace.control == 'none' else ''}edges lead {trace.direction}."
        return
    if trace.flow == SEMANTIC:
        edges = counted(len(trace.edges), "semantic edge")
        yield f"{trace.direction.title()}: {counted(len(others), 'object')}, over {edges}."
        return
    part, whole = ("column", "dataset") if trace.nodes[0].state is None else ("property", "document")
    columns = sum(node.column is not None for node in others)
    datasets = counted(len({(node.namespace, node.dataset) for node in others}), whole)
    edges = counted(len(trace.edges) - control, "data edge") + (
        f" and {counted(control, 'control edge')}" if control else ""
    )
    yield f"{trace.direction.title()}: {f'{counted(columns, part)} in ' if columns else ''}{datasets}, over {edges}."
    if any(node.dataset_level for node in others):
        yield f"What is marked <{whole} level> lies beyond a job with no {part} lineage: it may or may not be involved."


def _scope(trace: TraceData) -> Iterator[str]:
    if trace.spaces:
        yield printable(f"Across the spaces {', '.join(trace.spaces)}.")
    if trace.as_of:
        yield f"As of {trace.as_of}, under today's namespace mappings."
    if trace.pruned:
        yield "Records have been pruned, so edges may be missing and the trace may end early."


def _references(trace: TraceData) -> Iterator[str]:
    lines: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for reference in trace.references:
        lines[reference.name, reference.file].append(reference.line)
    if lines:
        yield ""
        yield "Named and then discarded. These statements have no edge from the column, but break without it:"
        for (name, file), numbers in lines.items():
            yield printable(f"  {name}  ({file}:{', '.join(map(str, numbers))})")


def _advice(trace: TraceData, command: str) -> Iterator[str]:
    if trace.nodes[0].state == "unrecorded":
        yield "No record names this property, so the trace is that of its document. Check its spelling."
    if trace.truncated:
        yield "The trace is cut by its depth. Raise --depth, or leave it out, to see the rest."
    names = {node.id: node.name for node in trace.nodes}
    stops = [stop for stop in trace.stops if stop.reason != "depth"]
    if stops:
        upstream = trace.direction == "upstream"
        which = printable(names[stops[0].id]) + (f" and {counted(len(stops) - 1, 'other column')}" if stops[1:] else "")
        yield f"The trace ends at {which}, with only control {'inputs' if upstream else 'outputs'}. To go on:"
        column_only = trace.control_kind != "row" and all(stop.reason == COLUMN_CONTROL for stop in stops)
        origin = trace.nodes[0]
        words = [
            "lineage" if upstream else "impact",
            trace.origin if trace.origin.isprintable() and "." not in (origin.column or "") else origin.id,
        ]
        words += ["--namespace", origin.namespace] if origin.namespace != "default" else []
        words += ["--as-of", trace.as_of] if trace.as_of else []
        words += ["--spaces", ",".join(trace.spaces)] if trace.spaces else []
        words += ["--control", "complete", *(["--control-kind", "column"] if column_only else [])]
        yield printable(f"  {command} {shlex.join(words)}")

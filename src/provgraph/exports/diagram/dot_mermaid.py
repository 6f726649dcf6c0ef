"""Writes a trace as DOT or Mermaid: a box for each dataset, with control edges dashed and labelled."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from provgraph.exports.text import unread
from provgraph.exports.text.branches import braced
from provgraph.exports.text.plain import printable
from provgraph.model.field_paths import with_field
from provgraph.model.lineage import DATA
from provgraph.model.results import ASSUMED, Edge, TraceData


class _Box(NamedTuple):
    id: str
    label: str
    origin: bool


class _Diagram(NamedTuple):
    groups: dict[str, list[_Box]]
    arrows: list[tuple[str, str, str, bool]]  # source, target, label, dashed
    note: str


def _diagram(trace: TraceData) -> _Diagram:
    """Return a trace's boxes and arrows. Ids are generated, so that users' names appear only in quoted labels."""
    ids = {node.id: f"n{position}" for position, node in enumerate(trace.nodes)}
    cut = {stop.id for stop in trace.stops if stop.reason == "depth"}
    assumed_stops = {stop.id for stop in trace.stops if stop.reason == ASSUMED}
    proven = {_key(edge) for edge in trace.edges if not edge.assumed}
    namespaces = len({node.namespace for node in trace.nodes}) > 1
    groups: dict[str, list[_Box]] = {}
    for node in trace.nodes:
        label = f"(whole {node.type})" if node.column is None else with_field(node.column, braced(node.fields))
        label += " …" * (node.id in cut) + " ~" * (node.id in assumed_stops)
        group = f"{node.dataset} ({node.namespace})" if namespaces else node.dataset
        group += f" @{node.version}" if node.version else ""
        groups.setdefault(group, []).append(_Box(ids[node.id], label, node is trace.nodes[0]))
    arrows = []
    for edge in trace.edges:
        words = [edge.kind.replace("-", " ")] * (edge.kind != DATA) + ["columns unknown"] * (
            edge.opaque and edge.target_version is None
        )
        words += [ASSUMED] * (_key(edge) not in proven)
        words += edge.paths
        arrows.append((ids[edge.source_id], ids[edge.target_id], ", ".join(words), edge.kind != DATA))
    notes = ["Cut by depth at the objects marked …"] * trace.truncated
    notes += ["Assumed edges are left out at the objects marked ~"] * bool(assumed_stops)
    notes += unread.in_short(trace.unread_files)
    return _Diagram(groups, list(dict.fromkeys(arrows)), "; ".join(notes))


def _key(edge: Edge) -> tuple[str | None, ...]:
    return edge.source_id, edge.target_id, edge.kind, edge.source_field, edge.target_field


def as_dot(trace: TraceData) -> str:
    return "\n".join(_dot(_diagram(trace))) + "\n"


def _dot(diagram: _Diagram) -> Iterator[str]:
    yield "digraph trace {"
    yield f'  graph [rankdir=LR, fontname="Helvetica", label={_dot_text(diagram.note)}];'
    yield '  node [shape=box, style="rounded,filled", fillcolor="white", fontname="Helvetica"];'
    yield '  edge [color="#1f5fa8", fontname="Helvetica", fontsize=10];'
    for position, (group, boxes) in enumerate(diagram.groups.items()):
        yield f"  subgraph cluster_{position} {{"
        yield f'    graph [label={_dot_text(group)}, style=filled, color="#eef1f5"];'
        for box in boxes:
            yield f"    {box.id} [label={_dot_text(box.label)}{', penwidth=3' if box.origin else ''}];"
        yield "  }"
    for source, target, label, dashed in diagram.arrows:
        style = [f"label={_dot_text(label)}"] * bool(label) + ['style=dashed, color="#6b7280"'] * dashed
        yield f"  {source} -> {target}" + (f" [{', '.join(style)}];" if style else ";")
    yield "}"


def _dot_text(text: str) -> str:
    # Graphviz reads entities and backslash sequences even inside quotes.
    return '"' + printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def as_mermaid(trace: TraceData) -> str:
    return "\n".join(_mermaid(_diagram(trace))) + "\n"


def _mermaid(diagram: _Diagram) -> Iterator[str]:
    yield "flowchart LR"
    for position, (group, boxes) in enumerate(diagram.groups.items()):
        yield f"  subgraph g{position}[{_mermaid_text(group)}]"
        yield from (f"    {box.id}[{_mermaid_text(box.label)}]" for box in boxes)
        yield "  end"
    for source, target, label, dashed in diagram.arrows:
        text = label if re.fullmatch("[a-z, ]*", label) else _mermaid_text(label)  # a field's name is the user's
        yield f"  {source} {'-.->' if dashed else '-->'}{f'|{text}|' if label else ''} {target}"
    if diagram.note:
        yield f"  note[{_mermaid_text(diagram.note)}]"
    yield "  style n0 stroke-width:3px"


def _mermaid_text(text: str) -> str:
    """Return a quoted label. Mermaid reads it as Markdown and HTML, so ASCII punctuation becomes entities."""
    special = r"[^\w .\x80-\U0010ffff]|(?<![^\W_])_|_(?![^\W_])|\.(?= |$)|^ "
    return '"' + re.sub(special, lambda match: f"#{ord(match.group())};", printable(text)) + '"'

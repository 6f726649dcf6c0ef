"""A diagram as `viewer.js` takes it, and as one HTML file that holds the viewer too."""

import base64
import json
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from provgraph.exports.diagram import svg
from provgraph.exports.diagram.contents import EDGE_HEADER, Contents
from provgraph.exports.diagram.folding import PAPER, Diagram
from provgraph.exports.diagram.sketch import Sketch
from provgraph.exports.markup import html_table, safe
from provgraph.exports.text.plain import counted
from provgraph.lineage.outlines import outline_of
from provgraph.model.lineage import COLUMN_CONTROL, ROW_CONTROL
from provgraph.model.results import TraceData, edge_name

VIEWER = Path(__file__).parent  # which holds the scripts and style sheets
_WITHOUT_SCRIPTS = 1000  # edges in the table that a mail program's preview shows
_DISCARDED = "Named without an edge: these statements break without the object"
_GROUPED = "Some objects are grouped, with counts. Click a box to list what it holds."


def shading(diagram: Diagram) -> dict[str, list[int]]:
    """The objects and edges behind the boxes, as numbers, so that shading never runs through a closed box by chance.

    `links` has four for each edge: its source, its target, 1 for control plus 2 for unknown columns, and its arrow.
    `covered` has two for each column that an opaque edge does not stand for: that edge's place in `links`, and it.
    """
    sketch = diagram.sketch
    numbers = {iri: number for number, iri in enumerate(diagram.part_of)}
    arrows = {link: arrow.number for arrow in diagram.arrows for link in arrow.links}
    links: list[int] = []
    covered: list[int] = []
    for link in sketch.links:
        for column in sorted(sketch.covered.get(edge_name(*link[:3]), ())) if link.opaque else ():
            covered += (len(links), numbers[column]) if column in numbers else ()
        flags = (link.kind in (COLUMN_CONTROL, ROW_CONTROL)) + 2 * link.opaque
        links += (numbers[link.source], numbers[link.target], flags, arrows.get(link, -1))
    for source, target in sketch.passages:
        links += (numbers[source], numbers[target], 0, -1) if source in numbers and target in numbers else ()
    return {
        "parts": [part.number for part in diagram.part_of.values()],
        "owners": [numbers[sketch.table_of[iri].id if iri in sketch.table_of else iri] for iri in numbers],
        "links": links,
        "covered": covered,
    }


def drawing(diagram: Diagram, shaded: bool = True) -> dict[str, Any]:
    return {"kinds": svg.kinds_drawn(diagram), "shading": shading(diagram) if shaded else None}


def render(trace: TraceData, format: str) -> str:
    diagram = Diagram(Sketch([outline_of(trace)]), PAPER)
    if format == "html":
        return _as_html(diagram, trace)
    return svg.as_svg(diagram, svg.scope(diagram.sketch, trace.control, trace.control_kind), trace.as_of)


def _as_html(diagram: Diagram, trace: TraceData) -> str:
    script, style = _joined("viewer.js", "file.js"), _joined("viewer.css", "file.css")
    policy = f"default-src 'none'; script-src {_allowed(script)}; style-src {_allowed(style)}"
    sketch = diagram.sketch
    heading = safe(svg.title(sketch, trace.as_of))
    notes = [svg.scope(sketch, trace.control, trace.control_kind), *svg.notes(diagram)]
    notes += [_GROUPED] * diagram.folded
    contents = Contents(diagram, trace)
    data = json.dumps(drawing(diagram) | {"contents": contents.packed()}, separators=(",", ":")).replace("<", "\\u003c")
    edges = html_table(EDGE_HEADER, contents.edge_rows(), len(trace.edges), _WITHOUT_SCRIPTS)
    if len(trace.edges) > _WITHOUT_SCRIPTS:
        edges += "<p>Open this file in a browser to see them all.</p>"
    reports = [
        [
            one.report,
            ", ".join(one.fields),
            f"{one.via} flow" + "; may not be involved" * one.dataset_level + "; assumed" * one.assumed,
        ]
        for one in trace.reports
    ]
    references = [[one.name, one.process or "", one.file, one.line] for one in trace.references]
    if reports or references:
        counts = [counted(len(reports), "report") + " that it reaches"] * bool(reports)
        counts += [counted(len(references), "statement") + " that would break, with no edge"] * bool(references)
        notes.append(f"Listed at the end: {'; '.join(counts)}.")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{heading}</title>
<style>{style}</style>
<header><h1>{heading}</h1>{"".join(f"<p>{safe(note)}</p>" for note in notes)}</header>
<main>{svg.as_svg(diagram)}</main>
<div id="tools"><input id="find" type="search" aria-label="Find in these lists" placeholder="Find in these lists">
<button id="all" type="button">List the whole trace</button></div>
<div id="lists"><section id="objects" aria-label="Objects"></section>
<section id="edges" aria-label="Edges"><h2>Edges</h2>{edges}</section></div>
{_section("Reports that it reaches", ("report", "fields", "reached over"), reports)}
{_section(_DISCARDED, ("object", "statement", "file", "line"), references)}
<script type="application/json" id="drawing">{data}</script>
<script type="module">{script}</script>
</html>
"""


def _joined(*names: str) -> str:
    return "".join((VIEWER / name).read_text(encoding="utf-8") for name in names)


def _section(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return f"<section><h2>{title}</h2>{html_table(header, rows, len(rows), len(rows))}</section>" if rows else ""


def _allowed(text: str) -> str:
    return f"'sha256-{base64.b64encode(sha256(text.encode()).digest()).decode()}'"

"""A diagram as `viewer.js` takes it, and as one HTML file that holds the viewer too."""

import base64
import json
from hashlib import sha256
from pathlib import Path
from typing import Any

from provgraph.exports.diagram import svg
from provgraph.exports.diagram.folding import PAPER, Diagram
from provgraph.exports.diagram.sketch import Sketch
from provgraph.exports.markup import html_table, safe
from provgraph.lineage.outlines import outline_of
from provgraph.model.answers import TraceData
from provgraph.model.revisions import COLUMN_CONTROL, ROW_CONTROL

VIEWER = Path(__file__).parent  # which holds viewer.js and viewer.css
_LISTED = 5000
_START = """
const viewer = new Viewer(document.querySelector("main"), { onSelect: (key) => viewer.select(key) });
viewer.show(JSON.parse(document.querySelector("#drawing").textContent), document.querySelector("main svg"));
"""
_STYLE = """
body { margin: 0; font: 14px/1.45 Inter, system-ui, sans-serif; color: #17223b }
header, section { padding: 12px 24px } h1 { font-size: 18px; margin: 0 } h2 { font-size: 15px } p { margin: 4px 0 }
main { height: 76vh; border-block: 1px solid #dde2ec; overflow: auto }
table { border-collapse: collapse } th, td { text-align: left; padding: 4px 16px 4px 0; border-top: 1px solid #dde2ec }
"""


def shading(diagram: Diagram) -> dict[str, list[int]]:
    """The objects and edges behind the boxes, as numbers, so that shading never runs through a closed box by chance.

    `links` has four for each edge: its source, its target, 1 for control plus 2 for unknown columns, and its arrow.
    """
    sketch = diagram.sketch
    numbers = {iri: number for number, iri in enumerate(diagram.part_of)}
    arrows = {link: arrow.number for arrow in diagram.arrows for link in arrow.links}
    links: list[int] = []
    for link in sketch.links.values():
        flags = (link.kind in (COLUMN_CONTROL, ROW_CONTROL)) + 2 * link.opaque
        links += (numbers[link.source], numbers[link.target], flags, arrows.get(link, -1))
    for source, target in sketch.passages:
        links += (numbers[source], numbers[target], 0, -1) if source in numbers and target in numbers else ()
    return {
        "parts": [part.number for part in diagram.part_of.values()],
        "owners": [numbers[sketch.table_of[iri].id if iri in sketch.table_of else iri] for iri in numbers],
        "links": links,
    }


def drawing(diagram: Diagram, shaded: bool = True) -> dict[str, Any]:
    return {"kinds": svg.kinds_drawn(diagram), "shading": shading(diagram) if shaded else None}


def render(trace: TraceData, format: str) -> str:
    diagram = Diagram(Sketch([outline_of(trace)]), PAPER)
    return svg.as_svg(diagram, as_of=trace.as_of) if format == "svg" else _as_html(diagram, trace)


def _as_html(diagram: Diagram, trace: TraceData) -> str:
    script = (VIEWER / "viewer.js").read_text(encoding="utf-8") + _START
    style = (VIEWER / "viewer.css").read_text(encoding="utf-8") + _STYLE
    policy = f"default-src 'none'; script-src {_allowed(script)}; style-src {_allowed(style)}"
    sketch = diagram.sketch
    heading = safe(svg.title(sketch, trace.as_of))
    notes = [f"{svg.size(sketch)}. Control flow: {trace.control}.", *svg.notes(diagram)]
    notes += [svg.GROUPED] * diagram.folded
    names = {node.id: node.name for node in trace.nodes}
    edges = (
        [names[edge.source_id], names[edge.target_id], edge.kind, edge.basis, edge.job, edge.line, edge.expression]
        for edge in trace.edges
    )
    header = ("source", "target", "kind", "basis", "job", "line", "expression")
    lists = f"<h2>Edges</h2>{html_table(header, edges, len(trace.edges), _LISTED)}"
    if trace.references:
        rows = ([f"{one.dataset}.{one.column}", one.file, one.line] for one in trace.references)
        lists += "<h2>Named and then discarded: these statements break without the column</h2>"
        lists += html_table(("column", "file", "line"), rows, len(trace.references), _LISTED)
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{heading}</title>
<style>{style}</style>
<header><h1>{heading}</h1>{"".join(f"<p>{safe(note)}</p>" for note in notes)}</header>
<main>{svg.as_svg(diagram, captioned=False)}</main>
<section>{lists}</section>
<script type="application/json" id="drawing">{json.dumps(drawing(diagram), separators=(",", ":"))}</script>
<script type="module">{script}</script>
</html>
"""


def _allowed(text: str) -> str:
    return f"'sha256-{base64.b64encode(sha256(text.encode()).digest()).decode()}'"

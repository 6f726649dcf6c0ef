"""The plain HTML page that an IRI resolves to, with hyperlinks to its neighbours' pages."""

from collections.abc import Iterable, Sequence

import pyoxigraph as ox

from provgraph.exports.text.markup import safe
from provgraph.model.results import Edge, TraceData, full_name
from provgraph.records.terms import ID, PREFIXES

_MAX_ROWS = 500
_STYLE = (
    "body { font: 15px/1.5 system-ui, sans-serif; margin: 2em } table { border-collapse: collapse } "
    "th, td { text-align: left; vertical-align: top; padding: 4px 16px 4px 0; border-bottom: 1px solid #ddd }"
)


def object_page(traces: Sequence[TraceData], diagram: str) -> str:
    """Return the page of a dataset or column, given its traces and the address of its diagram."""
    origin = traces[0].nodes[0]
    body = f'<p>A {safe(origin.type)} in {safe(origin.namespace)}. <a href="{safe(diagram)}">Show its lineage</a></p>\n'
    for title, direction in (("Comes from", "upstream"), ("Goes to", "downstream")):
        edges = dict.fromkeys(edge for trace in traces if trace.direction == direction for edge in trace.edges)
        body += f"<h2>{title}</h2>\n{_table(('Source', 'Target', 'Kind', 'Job', 'Expression'), list(map(_row, edges)))}"
    return _page(origin.name, origin.id, body)


def resource_page(iri: str, quads: Iterable[ox.Quad]) -> str:
    """Return a page that lists the properties of any other resource."""
    rows = sorted([_term(quad.predicate), _term(quad.object)] for quad in quads)
    return _page(f"id:{iri.removeprefix(ID)}", iri, _table(("Property", "Value"), rows))


def _anchor(iri: str, text: str) -> str:
    return f'<a href="./{safe(iri.removeprefix(ID))}">{safe(text)}</a>'


def _row(edge: Edge) -> list[str]:
    return [
        _anchor(edge.source_id, full_name(edge.source_dataset, edge.source_column, edge.source_version is not None)),
        _anchor(edge.target_id, full_name(edge.target_dataset, edge.target_column, edge.target_version is not None)),
        *(safe(" ".join(text.split())) for text in (edge.kind, edge.job, edge.expression or "")),
    ]


def _term(term: object) -> str:
    if not isinstance(term, ox.NamedNode):
        return safe(term.value if isinstance(term, ox.Literal) else str(term))
    iri = term.value
    short = next((f"{prefix}:{iri[len(start) :]}" for prefix, start in PREFIXES.items() if iri.startswith(start)), iri)
    return _anchor(iri, short) if iri.startswith(ID) else safe(short)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return "<p>Nothing.</p>\n"
    head = "".join(f"<th>{name}</th>" for name in header)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>\n" for row in rows[:_MAX_ROWS])
    cut = f"<p>The first {_MAX_ROWS} of {len(rows):,}. Turtle and JSON-LD have them all.</p>\n"
    cut *= len(rows) > _MAX_ROWS
    return f"<table><thead><tr>{head}</tr></thead><tbody>\n{body}</tbody></table>\n{cut}"


def _page(title: str, iri: str, body: str) -> str:
    name = safe(iri.removeprefix(ID))
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>{safe(title)}</title>\n'
        f"<style>{_STYLE}</style></head>\n"
        f"<body><main><h1>{safe(title)}</h1>\n{body}"
        f'<p>As <a href="./{name}.ttl">Turtle</a> or <a href="./{name}.jsonld">JSON-LD</a></p>\n'
        "</main></body></html>\n"
    )

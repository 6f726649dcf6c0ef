"""An IRI's own address: what an export with the base `/id/` names can be looked up, by people and by programs."""

import io
import re
from itertools import chain
from urllib.parse import urlencode

import pyoxigraph as ox
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from provgraph.api.space import Space
from provgraph.exports.formats import SYNTAXES
from provgraph.exports.rdf import parsed, write_rdf
from provgraph.exports.resources import object_page, resource_page
from provgraph.lineage.excerpts.selecting import of_trace
from provgraph.lineage.excerpts.statements import excerpt_statements
from provgraph.model.errors import UnknownNameError
from provgraph.model.results import TraceData
from provgraph.records.provo import write_quads
from provgraph.records.terms import ID
from provgraph.server.failures import Refusal
from provgraph.server.results import NotAcceptable, negotiated
from provgraph.server.routing import InSpace, Route

_NAME = re.compile(r"([A-Za-z][0-9a-f]{16,80})(\.html|\.ttl|\.jsonld)?")
_TYPES = {".ttl": "text/turtle", ".jsonld": "application/ld+json", ".html": "text/html"}
_OBJECTS = "dcvw"  # the letters of datasets, columns, versions and properties
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'"
_DESCRIPTION = "SELECT DISTINCT ?property ?value { VALUES ?it { <%s> } ?it ?property ?value }"


def resolve(name: str, request: Request, space: InSpace) -> Response:
    """An object with its nearest edges, or any other resource, as Turtle, JSON-LD or HTML: by Accept, or the ending."""
    match = _NAME.fullmatch(name)
    unknown = UnknownNameError(f'Nothing in the space "{space.name}" has this address.')
    if not match:
        raise unknown
    offered = [*_TYPES.values(), "application/json"]
    try:
        media_type = _TYPES.get(match[2]) or negotiated(request.headers.get("accept") or "*/*", offered)
    except NotAcceptable as error:
        raise Refusal(406, error) from None
    iri, traces = ID + match[1], _nearest(space, ID + match[1])
    quads = [] if traces else _described(space, iri)
    if not traces and not quads:
        raise unknown
    headers = {"Vary": "Accept", "Content-Security-Policy": _POLICY}
    if media_type == "text/html":
        diagram = "/#/trace?" + urlencode({"space": space.name, "name": iri})
        return Response(object_page(traces, diagram) if traces else resource_page(iri, quads), 200, headers, media_type)
    lines = (write_quads(excerpt_statements(of_trace(trace)), "") for trace in traces)
    base = str(request.url.replace(query="")).removesuffix(name)
    syntax = SYNTAXES["turtle" if media_type == "text/turtle" else "jsonld"]
    try:
        ox.NamedNode(base)
    except ValueError:
        raise HTTPException(400, "The Host header is no part of an IRI.") from None
    write_rdf(dict.fromkeys(chain(quads, parsed(lines))), file := io.BytesIO(), syntax, base)
    return Response(file.getvalue(), 200, headers, media_type)


def _nearest(space: Space, iri: str) -> list[TraceData]:
    """Nothing, unless it is an object of today's lineage."""
    if iri[len(ID)] not in _OBJECTS:
        return []
    ways = (("complete", "data"), ("none", "semantic"))
    try:
        return [
            follow(iri, control, depth=1, flow=flow)
            for follow in (space.lineage, space.impact)
            for control, flow in ways
        ]
    except UnknownNameError:
        return []


def _described(space: Space, iri: str) -> list[ox.Quad]:
    rows = space.query(_DESCRIPTION % iri)._solutions.rows
    return [ox.Quad(ox.NamedNode(iri), *row) for row in rows]  # type: ignore[arg-type]


ROUTES = [Route("GET", "/id/{name}", "reader", resolve)]

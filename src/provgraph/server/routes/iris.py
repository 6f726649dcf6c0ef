"""The route at which people and programs look up the IRIs of an export that has the base `/id/`."""

import re
from urllib.parse import urlencode

import pyoxigraph as ox
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from provgraph.api.hosting.resources import find_resource
from provgraph.api.hosting.sparql_results import NotAcceptable, negotiate
from provgraph.model.errors import UnknownNameError
from provgraph.server.errors import Refusal
from provgraph.server.routing import InSpace, Route

_NAME = re.compile(r"([A-Za-z][0-9a-f]{16,80})(\.html|\.ttl|\.jsonld)?")
_TYPES = {".ttl": "text/turtle", ".jsonld": "application/ld+json", ".html": "text/html"}
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'"


def resolve(name: str, request: Request, space: InSpace) -> Response:
    """Describe an object with its nearest edges, or any other resource, as Turtle, JSON-LD or HTML.

    The name's extension chooses the format, or else the Accept header does.
    """
    match = _NAME.fullmatch(name)
    unknown = UnknownNameError(f'Nothing in the space "{space.name}" has this address.')
    if not match:
        raise unknown
    offered = [*_TYPES.values(), "application/json"]
    try:
        media_type = _TYPES.get(match[2]) or negotiate(request.headers.get("accept") or "*/*", offered)
    except NotAcceptable as error:
        raise Refusal(406, error) from None
    resource = find_resource(space, match[1])
    if resource is None:
        raise unknown
    headers = {"Vary": "Accept", "Content-Security-Policy": _POLICY}
    if media_type == "text/html":
        diagram = "/#/trace?" + urlencode({"space": space.name, "name": resource.iri})
        return Response(resource.as_html(diagram), 200, headers, media_type)
    base = str(request.url.replace(query="")).removesuffix(name)
    try:
        ox.NamedNode(base)
    except ValueError:
        raise HTTPException(400, "The Host header is not valid in an IRI") from None
    syntax = "turtle" if media_type == "text/turtle" else "jsonld"
    return Response(resource.as_rdf(syntax, base), 200, headers, media_type)


ROUTES = [Route("GET", "/id/{name}", "reader", resolve)]

"""Describes the resource that an IRI of provgraph's names."""

import io
from itertools import chain
from typing import NamedTuple

import pyoxigraph as ox

from provgraph.api.space import Space
from provgraph.exports.formats import SYNTAXES
from provgraph.exports.rdf import parsed, write_rdf
from provgraph.exports.text.resource_pages import object_page, resource_page
from provgraph.lineage.selection.select import of_trace
from provgraph.lineage.selection.statements import selection_statements
from provgraph.model.errors import UnknownNameError
from provgraph.model.results import TraceData
from provgraph.records.provo import write_quads
from provgraph.records.terms import ID

_OBJECT_LETTERS = "dcvw"  # start the ids of datasets, columns, versions and properties
_PROPERTIES = "SELECT DISTINCT ?property ?value { VALUES ?it { <%s> } ?it ?property ?value }"


class Resource(NamedTuple):
    iri: str
    traces: list[TraceData]  # the nearest edges, for an object of the current lineage
    quads: list[ox.Quad]  # the properties, for anything else

    def as_html(self, diagram_url: str) -> str:
        """Return a page about the resource. An object's page links to `diagram_url`."""
        return object_page(self.traces, diagram_url) if self.traces else resource_page(self.iri, self.quads)

    def as_rdf(self, syntax: str, base: str) -> bytes:
        """Return the resource's triples, with `base` as the start of provgraph's IRIs."""
        lines = (write_quads(selection_statements(of_trace(trace)), "") for trace in self.traces)
        write_rdf(dict.fromkeys(chain(self.quads, parsed(lines))), file := io.BytesIO(), SYNTAXES[syntax], base)
        return file.getvalue()


def find_resource(space: Space, local_name: str) -> Resource | None:
    """Return the resource whose IRI ends in `local_name`, or None if the space has none."""
    iri = ID + local_name
    if local_name[0] in _OBJECT_LETTERS and (traces := _nearest_edges(space, iri)):
        return Resource(iri, traces, [])
    rows = space.query(_PROPERTIES % iri)._solutions.rows
    quads = [ox.Quad(ox.NamedNode(iri), *row) for row in rows]  # type: ignore[arg-type]
    return Resource(iri, [], quads) if quads else None


def _nearest_edges(space: Space, iri: str) -> list[TraceData]:
    modes = (("complete", "data"), ("none", "semantic"))
    try:
        return [
            trace(iri, control, depth=1, flow=flow)
            for trace in (space.lineage, space.impact)
            for control, flow in modes
        ]
    except UnknownNameError:
        return []

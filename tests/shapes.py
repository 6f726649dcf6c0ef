"""`check(union(space))` holds all that a space emits to the shapes, and every term of it to the ontology."""

import io

from pyshacl import validate
from rdflib import RDFS, Dataset, Graph, Namespace, URIRef

from tests.support import ROOT

PG = Namespace("urn:provgraph:ns#")
PROV = Namespace("http://www.w3.org/ns/prov#")
FILES = sorted((ROOT / "ontologies").glob("*.ttl"))


def parsed(paths):
    graph = Graph()
    for path in paths:
        graph.parse(path)
    return graph


SHAPES = parsed(path for path in FILES if path.stem.endswith("shapes"))
ONTOLOGY = parsed(path for path in FILES if not path.stem.endswith("shapes"))


def union(space):
    space.export(buffer := io.BytesIO(), "nquads")
    graph = Graph()
    for *triple, _ in Dataset().parse(data=buffer.getvalue(), format="nquads").quads():
        graph.add(tuple(triple))
    return graph


def check(graph):
    conforms, _, text = validate(graph, shacl_graph=SHAPES)
    assert conforms, text
    used = {term for triple in graph for term in triple if isinstance(term, URIRef) and term.startswith(PG)}
    assert used
    assert {term for term in used if (term, RDFS.comment, None) not in ONTOLOGY} == set()

"""Looking up IRIs, and exporting through a server."""

import io
import json

import pytest
from rdflib import PROV, RDFS, Graph, URIRef

from tests.server.serving import event

NAME = "fact_revenue.amount_eur"


def address(space, name):
    return "/id/" + space.iri(name).rpartition(":")[2]


@pytest.mark.parametrize(("accept", "syntax"), [("text/turtle", "turtle"), ("application/ld+json", "json-ld")])
def test_an_iri_resolves_to_its_object_and_so_do_its_neighbours(server, accept, syntax):
    with server.remote("reader") as space:
        response = server.get(address(space, NAME), "reader", {"Accept": accept})
    assert response.headers["content-type"].startswith(accept)
    graph, own = Graph().parse(data=response.text, format=syntax), URIRef(str(response.url))
    assert str(graph.value(own, RDFS.label)).endswith(NAME)
    source = graph.value(own, PROV.wasDerivedFrom)
    further = server.get("/id/" + source.rpartition("/")[2] + ".ttl", "reader")
    assert (own, PROV.wasDerivedFrom, source) in Graph().parse(data=further.text, format="turtle")


def test_a_browser_gets_a_page_in_which_names_are_text(server, fresh):
    with server.remote("admin", fresh) as space:
        space.emit(event("<i>job", source="<script>raw"))
        path, job = f"/spaces/{fresh}" + address(space, "clean.id"), space.jobs()[0].id.rpartition(":")[2]
    page = server.get(path, headers={"Accept": "text/html"}).text
    assert "<h1>clean.id</h1>" in page and "&lt;script&gt;raw.id" in page and "<script" not in page
    assert "&lt;i&gt;job" in server.get(f"/spaces/{fresh}/id/{job}.html").text


def test_resolving_an_iri_needs_a_token_and_a_known_name(server):
    with server.remote("reader") as space:
        path = address(space, NAME)
    assert server.get(path, None).status_code == 401
    assert server.get(path, headers={"Accept": "image/png"}).status_code == 406
    assert [server.get(f"/id/{name}").status_code for name in ("d" + "0" * 32, "a>b")] == [404, 404]


def test_a_reader_exports_a_space_a_trace_and_a_query_remotely(server):
    options = {"platforms": {"*": "oracle,DEV"}}
    with server.remote("reader") as remote, server.local() as local:
        for ask in (lambda space: space, lambda space: space.lineage(NAME)):
            files = [io.BytesIO(), io.BytesIO()]
            for space, file in zip((remote, local), files, strict=True):
                ask(space).export(file, "atlas", **options)
            assert files[0].getvalue() == files[1].getvalue()
            assert b"oracle://" in files[0].getvalue()
        remote.export(file := io.BytesIO(), "jsonld", query="CONSTRUCT WHERE { ?s pg:dataFrom ?o }")
        assert json.loads(file.getvalue())["@graph"]
    assert server.get("/api/v1/export", format="turtle", query="DESCRIBE <urn:a>").status_code == 400

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import rdflib
from rdflib.plugins.stores.sparqlstore import SPARQLStore
from SPARQLWrapper import CSV, GET, JSON, POST, POSTDIRECTLY, RDFXML, TSV, TURTLE, URLENCODED, XML, SPARQLWrapper
from SPARQLWrapper.SPARQLExceptions import QueryBadFormed, Unauthorized

from provgraph.model.errors import QueryError
from provgraph.records.terms import CURRENT_GRAPH, PG
from tests.server.serving import Server, event

LABELS = "SELECT DISTINCT ?label { ?job a pg:Job ; rdfs:label ?label } ORDER BY ?label"
EDGES = "CONSTRUCT WHERE { ?target pg:dataFrom ?source }"
TEN = "0 1 2 3 4 5 6 7 8 9"


def product(factors):
    return " ".join(f"VALUES ?v{number} {{ {TEN} }}" for number in range(factors))


def ask(server, query, accept="*/*", role="reader", path="/sparql", **parameters):
    return server.post(path, role=role, data={"query": query, **parameters}, headers={"Accept": accept})


def values(response):
    assert response.status_code == 200, response.text
    return [term["value"] for row in response.json()["results"]["bindings"] for term in row.values()]


def wrapper(server, query, format, token="reader"):
    client = SPARQLWrapper(server.url + "/sparql", returnFormat=format)
    client.addCustomHttpHeader("Authorization", f"Bearer {server.tokens.get(token)}")
    client.setQuery(query)
    return client


@pytest.fixture(scope="module")
def labels(server):
    return [row["label"] for row in server.local().query(LABELS)]


@pytest.mark.parametrize(("method", "form"), [(GET, URLENCODED), (POST, URLENCODED), (POST, POSTDIRECTLY)])
def test_sparqlwrapper_asks_in_each_way(server, labels, method, form):
    client = wrapper(server, LABELS, JSON)
    client.setMethod(method)
    client.setRequestMethod(form)
    assert labels
    assert [row["label"]["value"] for row in client.queryAndConvert()["results"]["bindings"]] == labels


def test_sparqlwrapper_gets_each_format(server, labels):
    document = wrapper(server, LABELS, XML).queryAndConvert()
    assert [one.firstChild.data for one in document.getElementsByTagName("literal")] == labels
    assert wrapper(server, LABELS, CSV).queryAndConvert().decode().splitlines() == ["label", *labels]
    assert wrapper(server, LABELS, TSV).queryAndConvert().decode().splitlines()[1:] == [f'"{one}"' for one in labels]
    assert wrapper(server, "ASK { ?s ?p ?o }", JSON).queryAndConvert()["boolean"] is True
    graph = wrapper(server, EDGES, RDFXML).queryAndConvert()
    assert len(graph) == len(server.local().query(EDGES)) > 0
    assert set(rdflib.Graph().parse(data=wrapper(server, EDGES, TURTLE).queryAndConvert())) == set(graph)


def test_sparqlwrapper_gets_its_own_errors(server):
    with pytest.raises(QueryBadFormed):
        wrapper(server, "SELECT ?x {", JSON).query()
    with pytest.raises(Unauthorized):
        wrapper(server, LABELS, JSON, token=None).query()


def test_rdflib_reads_it_as_a_store(server, labels):
    store = SPARQLStore(server.url + "/sparql", headers={"Authorization": f"Bearer {server.tokens['reader']}"})
    current = rdflib.Graph(store, identifier=CURRENT_GRAPH)
    assert sorted(str(row.label) for row in current.query(LABELS.replace("pg:Job", f"<{PG}Job>"))) == labels
    edges = set(current.subject_objects(rdflib.URIRef(PG + "dataFrom")))
    assert len(edges) == len(server.local().query(EDGES, scope="current"))
    assert len(rdflib.Graph(store, identifier="urn:example:nothing")) == 0


@pytest.mark.parametrize(
    ("query", "accept", "given"),
    [
        (LABELS, "", "application/sparql-results+json"),
        (LABELS, "text/csv;q=0.5, application/sparql-results+xml;q=0.9", "application/sparql-results+xml"),
        (LABELS, "text/*, text/csv;q=0", "text/tab-separated-values"),
        (LABELS, "Application/JSON, */*", "application/json"),
        (LABELS, "text/turtle", None),
        (EDGES, "*/*", "text/turtle"),
        (EDGES, "application/sparql-results+json, application/ld+json", "application/ld+json"),
        (EDGES, "text/csv", None),
        ('SELECT ("\\u0001" AS ?x) {}', "application/sparql-results+xml", None),
    ],
)
def test_the_format_is_negotiated(server, query, accept, given):
    response = ask(server, query, accept)
    assert response.status_code == (200 if given else 406)
    assert not given or response.headers["content-type"].partition(";")[0] == given


@pytest.mark.parametrize(
    "query",
    [
        r'SELECT * { VALUES (?a ?b) { ("a\tb\n\"é😀\\" UNDEF) ("x"@en-gb 1.5) (UNDEF UNDEF) ("" true) } }',
        "SELECT ?t { BIND(<<( <urn:a> <urn:b> <<( <urn:c> <urn:d> 1 )>> )>> AS ?t) }",
        "SELECT ?a { VALUES ?a { UNDEF UNDEF } }",
        "SELECT * {}",
        "SELECT ?a { FILTER(false) }",
        "ASK { FILTER(false) }",
    ],
)
def test_every_kind_of_term_arrives_as_it_is(server, query):
    expected = json.loads(server.local().query(query).render("json"))
    assert ask(server, query).json() == expected
    assert json.loads(server.remote("reader").query(query).render("json")) == expected


def test_a_result_past_the_limit_is_an_error_in_every_form_and_client(server):
    many, triples = f"SELECT * {{ {product(4)} }}", f"CONSTRUCT {{ [] <urn:p> 1 }} {{ {product(4)} }}"
    for query, accept in ((many, "*/*"), (many, "application/xml"), (many, "text/csv"), (triples, "*/*")):
        response = ask(server, query, accept)
        assert (response.status_code, "more than 5,000 rows" in response.json()["error"]) == (422, True)
    store = SPARQLStore(server.url + "/sparql", headers={"Authorization": f"Bearer {server.tokens['reader']}"})
    with pytest.raises((ValueError, OSError, TypeError)):  # by rdflib's version
        list(store.query(many))
    with pytest.raises(QueryError, match="more than 5,000 rows"):
        server.remote("reader").query(many)


def download(server, query, accept, **options):
    return server.post("/api/v1/query", {"sparql": query, **options}, headers={"Accept": accept})


def test_the_protocols_tables_are_exact_and_downloads_are_safe_in_a_spreadsheet(server):
    query = r'SELECT * { VALUES (?a ?b ?c ?d) { ("=1+1" "-x" -2 "a\tb") } }'
    assert ask(server, query, "text/csv").text == "a,b,c,d\r\n=1+1,-x,-2,a\tb\r\n"
    assert ask(server, query, "text/tab-separated-values").text == '?a\t?b\t?c\t?d\n"=1+1"\t"-x"\t-2\t"a\\tb"\n'
    assert download(server, query, "text/csv").text == "a,b,c,d\r\n'=1+1,'-x,-2,a\tb\r\n"
    assert download(server, query, "text/tab-separated-values").text == "a\tb\tc\td\r\n'=1+1\t'-x\t-2\t\"a\tb\"\r\n"


def test_a_partial_result_is_marked_as_truncated(server):
    many = f"SELECT * {{ {product(4)} }}"
    response = download(server, many, "*/*", partial=True)
    assert (response.json()["truncated"], len(values(response))) == (True, 4 * 5000)
    assert response.headers["provgraph-truncated"] == "5000"
    assert "cut at 5,000 rows" in download(server, many, "application/sparql-results+xml", partial=True).text
    triples = download(server, f"CONSTRUCT {{ [] <urn:p> 1 }} {{ {product(4)} }}", "*/*", partial=True).text
    assert (len(rdflib.Graph().parse(data=triples)), "cut at 5,000 rows" in triples) == (5000, True)
    assert "no place to say so" in download(server, many, "text/csv", partial=True).json()["error"]
    assert server.remote("reader").query(many, partial=True).truncated
    whole = ask(server, many + " LIMIT 5000")
    assert "truncated" not in whole.json()
    assert "provgraph-truncated" not in whole.headers


@pytest.mark.parametrize("update", ["INSERT DATA { <urn:a> <urn:b> <urn:c> }", "CLEAR ALL", "ASK {} ; DROP ALL"])
def test_no_query_writes(server, update):
    count = "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }"
    before = values(ask(server, count))
    assert ask(server, update, role="admin").status_code == 400
    assert "only reads" in server.post("/sparql", data={"update": update}).json()["error"]
    direct = server.post("/sparql", content=update, headers={"Content-Type": "application/sparql-update"})
    assert "only reads" in direct.json()["error"]
    assert values(ask(server, count)) == before


def test_no_query_reaches_the_network_or_a_file(server, tmp_path):
    (tmp_path / "own.nt").write_text('<urn:own> <urn:says> "hidden" .\n')
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for target in (f"http://127.0.0.1:{listener.getsockname()[1]}/", (tmp_path / "own.nt").as_uri()):
            for query in (
                f"SELECT * {{ SERVICE <{target}> {{ ?s ?p ?o }} }}",
                f"ASK {{ sErViCe SILENT<{target}> {{ ?s ?p ?o }} }}",
                f"SELECT * {{ OPTIONAL {{ ?a ?b 1SERVICE<{target}>{{ ?s ?p ?o }} }} }}",
                f"SELECT * {{ \\u0053ERVICE <{target}> {{ ?s ?p ?o }} }}",
                f"PREFIX : <{target}> SELECT * {{ SERVICE:x {{ ?s ?p ?o }} }}",
                f"PREFIX : <{target}> PREFIX trueSERVICzq7xE: <urn:x> ASK {{ ?a ?b trueSERVICE:x {{ ?s ?p ?o }} }}",
                f"SELECT * {{ BIND(<{target}> AS ?u) SERVICE ?u {{ ?s ?p ?o }} }}",
                f"LOAD <{target}>",
            ):
                assert ask(server, query, role="admin").status_code == 400, query
            assert values(ask(server, f"SELECT * FROM <{target}> {{ ?s ?p ?o }}")) == []
            assert values(ask(server, f"SELECT * FROM NAMED <{target}> {{ GRAPH ?g {{ ?s ?p ?o }} }}")) == []
            assert values(ask(server, "SELECT * { ?s ?p ?o }", **{"default-graph-uri": target})) == []
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert values(ask(server, 'SELECT ?service { BIND("SERVICE <urn:x> {}" AS ?service) }')) == ["SERVICE <urn:x> {}"]


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        ({"data": {}, "headers": {"Content-Type": "text/plain"}}, 415, "Send the query as"),
        ({"data": {"query": ["ASK {}", "ASK {}"]}}, 400, "Give one query"),
        ({"data": {"query": "ASK {}", "default-graph-uri": "not one"}}, 400, "not an IRI"),
        ({"data": {"query": "ASK {}", "scope": "today"}}, 400, "not a scope"),
        ({"data": {"query": "ASK " + "{" * 3000 + "}" * 3000}}, 400, "nested more than 100"),
        ({"data": {"query": "ASK {}" + "a" * 1_000_000}}, 413, "longer than 1 MB"),
        ({"content": b"ASK {} #\xff", "headers": {"Content-Type": "application/sparql-query"}}, 400, "not UTF-8"),
    ],
)
def test_a_bad_request_says_what_is_wrong(server, options, status, said):
    response = server.post("/sparql", **options)
    assert (response.status_code, said in response.json()["error"]) == (status, True), response.text


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("strict"), "--query-seconds", 5) as server:
        yield server


def test_a_runaway_query_is_stopped_while_others_read_and_write(strict):
    begun = threading.Event()

    def runaway():
        begun.set()
        return ask(strict, f"SELECT (COUNT(*) AS ?n) {{ {product(12)} }}")

    assert values(ask(strict, "SELECT (1 AS ?one) {}")) == ["1"]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(runaway)
        begun.wait()
        time.sleep(0.2)
        assert strict.post("/api/v1/lineage", event("meanwhile")).status_code == 200
        assert [job["name"] for job in strict.get("/api/v1/jobs").json()] == ["meanwhile"]
        assert not running.done()
        assert "meanwhile" in values(ask(strict, LABELS))
    assert running.result().status_code == 422
    assert "ran for 5 seconds" in running.result().json()["error"]
    assert 'provgraph_queries_total{outcome="stopped"}' in strict.get("/metrics").text


def test_a_query_that_crashes_or_runs_out_of_memory_affects_no_other(server):
    crashed = server.post("/api/v1/query", {"sparql": f"ASK {{ FILTER({'!' * 900_000}true) }}"})
    assert (crashed.status_code, "crashed" in crashed.json()["error"]) == (422, True)
    doubling = " ".join(f"BIND(CONCAT({', '.join([f'?s{n}'] * 30)}) AS ?s{n + 1})" for n in range(7))
    greedy = ask(server, f'SELECT (STRLEN(?s7) AS ?n) {{ BIND(CONCAT(STR(RAND()), "padding") AS ?s0) {doubling} }}')
    assert (greedy.status_code, "more than 600 MB" in greedy.json()["error"]) == (422, True), greedy.text
    assert values(ask(server, "SELECT (1 AS ?one) {}")) == ["1"]


def test_copies_of_the_graphs_do_not_pile_up(strict):
    for number in range(3):
        strict.local().emit(event(f"local{number}"))
        assert f"local{number}" in values(ask(strict, LABELS))
    assert len(list((strict.folder / "checkpoints").iterdir())) == 1
    strict.stop()
    assert list((strict.folder / "checkpoints").iterdir()) == []

"""An engine or a database that is down, slow, or stops part of the way."""

import base64
import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import provgraph
from provgraph.storage.config import Engine
from provgraph.storage.database import Unavailable
from provgraph.storage.oxigraph import EngineDown
from provgraph.storage.remote import graphs
from provgraph.storage.remote.endpoint import Endpoint, TooSlow
from provgraph.storage.remote.naming import Naming
from provgraph.storage.remote.rewriting import user_query
from tests.storage.sample import event
from tests.support import ROOT, arrows, write


def test_while_the_engine_is_down_events_are_accepted_and_reads_say_so(setups, run):
    setup = setups("sqlite+oxigraph")
    space = setup.open()
    space.emit(event(1))
    space.edges()
    with setup.server.down():
        assert space.emit(event(2, source="later")) == 1
        with space.job("flow") as job, job.step("step") as step:
            step.record("/b", sources=["/a"])
        ran = run("edges", "--store", space.folder)
        assert (ran.code, ran.out) == (1, "")
        assert "does not answer" in ran.err
        assert "behind the log, which is at record 7" in ran.err
        assert [fault.check for fault in space.verify().faults] == ["graphs"]
    assert arrows(space.edges()) == {"later.x -> clean.x data", "/a -> /b data opaque"}
    assert space.verify().ok


def test_nothing_is_acknowledged_while_postgresql_is_down_and_connections_come_back(setups):
    setup = setups("postgres+oxigraph")
    space, idle = setup.open(), setup.open()
    space.emit(event(1))
    idle.edges()
    with setup.database.down(), pytest.raises(Unavailable, match="record log postgresql://tester@127"):
        space.emit(event(2, source="later"))
    assert space.emit(event(2, source="later")) == 1
    assert arrows(idle.edges()) == {"later.x -> clean.x data"}


def test_interrupted_remote_update_is_finished_without_a_rebuild(setups, load, monkeypatch):
    space, update = setups("sqlite+virtuoso").open(), Endpoint.update
    load("CREATE TABLE b AS SELECT first FROM a", into=space)
    monkeypatch.setattr(graphs.RemoteGraphs, "clear", None)
    for allowed in range(1, 30):  # the first comes before the commit
        left = iter(range(allowed))

        def failing(self, text, left=left):
            if next(left, None) is None:
                raise EngineDown("Stopped.")
            update(self, text)

        with monkeypatch.context() as patch:
            patch.setattr(Endpoint, "update", failing)
            try:
                load(f"CREATE TABLE b AS SELECT x{allowed} FROM a", into=space)
                break
            except Unavailable:
                pass
        assert arrows(space.edges()) == {f"a.x{allowed} -> b.x{allowed} data"}
    assert 6 < allowed < 29
    assert space.verify().faults == []


def hold_back(patch, chosen, error):
    """The first update that is chosen gets no answer. It takes effect when the function returned is called."""
    held, send = [], Endpoint._send

    def holding(self, kind, text, accept):
        if kind == "INSERT" and not held and chosen(text):
            held.append((self, kind, text, accept))
            raise error
        return send(self, kind, text, accept)

    patch.setattr(Endpoint, "_send", holding)
    return lambda: send(*held[0])


@pytest.mark.parametrize(
    ("engine", "start", "holds", "error"),
    [
        ("oxigraph", "INSERT", "dataFrom", TooSlow("It is sent again.")),
        ("virtuoso", "INSERT", "dataFrom", KeyboardInterrupt()),
        ("virtuoso", "DELETE DATA", "dataFrom", TooSlow("It is sent again.")),
        ("oxigraph", "DROP", "/current>", TooSlow("It is sent again.")),
    ],
)
def test_late_update_causes_a_rebuild(engine, start, holds, error, setups, load, monkeypatch):
    space = setups(f"sqlite+{engine}").open()
    load("CREATE TABLE b AS SELECT x FROM a", into=space)
    arrive = hold_back(monkeypatch, lambda text: text.startswith(start) and holds in text, error)
    with suppress(KeyboardInterrupt):
        load("CREATE TABLE b AS SELECT y FROM a", into=space)
    if start == "DROP":
        space.rebuild()
    load("CREATE TABLE b AS SELECT x FROM a", into=space)
    arrive()
    assert len(space.query("SELECT * { GRAPH pg:current { ?a pg:dataFrom ?b ; a pg:Column } }")) == 1
    assert space.verify().faults == []


def test_a_late_update_does_not_bring_back_what_was_pruned(setups, monkeypatch):
    setup = setups("sqlite+oxigraph")
    space = setup.open()
    arrive = hold_back(monkeypatch, lambda text: "Qx7secretZ" in text, TooSlow("It is sent again."))
    space.emit([event(1, "gone", producer="https://example.org/Qx7secretZ"), event(2)])
    space.prune(job="gone", force=True)
    arrive()
    space.edges()
    anywhere = "ASK { GRAPH ?g { ?s ?p ?o FILTER CONTAINS(STR(?o), 'Qx7secretZ') } }"
    engine = Engine(setup.server.query_url, setup.server.update_url)
    assert json.loads(Endpoint(engine).query(anywhere).body)["boolean"] is False


def test_verify_accepts_values_that_virtuoso_merges_but_reports_a_lost_one(setups, load):
    space = setups("sqlite+virtuoso").open()
    values = 'ex:n=1, ex:n="1" %% xsd:float, ex:n="true" %% xsd:boolean, ex:n=2'
    load({"a.provn": f"document prefix ex <a:> entity(ex:e, [{values}]) endDocument"}, into=space)
    assert space.verify().faults == []
    with space._store.writing() as snapshot:
        (graph,) = snapshot.log.jobs(snapshot.space)
        snapshot.graphs.remove([f'<a:e> <a:n> "2"^^<http://www.w3.org/2001/XMLSchema#integer> <{graph}> .\n'])
    assert ["lacks 1 statement" in fault.message for fault in space.verify().faults] == [True]


def test_verify_reports_a_graph_missing_from_the_graph_list(setups):
    space = setups("sqlite+oxigraph").open()
    space.emit(event(1))
    with space._store.writing() as snapshot:
        private_graph = snapshot.graphs._private
        snapshot.graphs._guard.update(
            f"DELETE WHERE {{ GRAPH {private_graph} {{ {private_graph} <{graphs._HAS_GRAPH}> ?graph }} }}"
        )
    assert {fault.check for fault in space.verify().faults} == {"graphs"}


def test_new_datatype_or_language_is_first_inserted_alone(setups, load, monkeypatch):
    sent, update = [], Endpoint.update
    monkeypatch.setattr(Endpoint, "update", lambda self, text: (sent.append(text), update(self, text)))
    space, values = setups("sqlite+virtuoso").open(), 'ex:n="2002" %% xsd:gYear, ex:n="a \\"b"@de-ch'
    load({"a.provn": f"document prefix ex <a:> entity(ex:e, [{values}]) endDocument"}, into=space)
    for kind in ("#gYear>", '"@de-ch'):
        alone, among_many = (text for text in sent if kind in text)
        assert (" . " in alone, " . " in among_many) == (False, True)


def test_an_engine_that_has_lost_everything_is_filled_again(setups):
    space = setups("sqlite+oxigraph").open()
    space.emit(event(1))
    with space._store.reading() as snapshot:
        snapshot.graphs.clear()
        assert snapshot.graphs.select("SELECT ?g { GRAPH ?g { ?s ?p ?o } }") == []
    assert arrows(space.edges()) == {"raw.x -> clean.x data"}


def test_an_engines_own_extensions_are_refused_and_a_large_copy_is_not_made(setups, monkeypatch):
    space = setups("sqlite+virtuoso").open()
    space.emit(event(1))
    for query in ('SELECT (<bif:length>("a") AS ?n) {}', "DEFINE sql:log-enable 2 ASK {}", "CLEAR ALL"):
        with pytest.raises(provgraph.QueryError):
            space.query(query)
    monkeypatch.setattr(graphs, "COPY_LIMIT", 5)
    assert len(space.query("SELECT DISTINCT ?a { ?a pg:dataFrom ?b . ?a a pg:Column FILTER (-1 < 2 -1) }")) == 1
    with pytest.raises(provgraph.QueryError, match=r"path with.*is not sent.*too large"):
        space.query("SELECT * { ?a pg:dataFrom+ ?b }")
    monkeypatch.setenv("PROVGRAPH_GRAPHS_PASSWORD", "hunter2")
    with pytest.raises(provgraph.StoreError, match="denies access") as error:
        space.rebuild()
    assert "hunter2" not in str(error.value)


def test_templates_used_by_traces_have_no_unbounded_property_path():
    with_paths = {
        path.stem
        for path in (ROOT / "queries").rglob("*.rq")
        if user_query(path.read_text(encoding="utf-8"), Naming("")).has_path
    }
    assert with_paths == {"document-sources", "final-consumers", "original-sources"}  # only ever run as users' queries


@pytest.fixture
def scripted():
    """A stand-in for what no engine here does on demand. It gives the statuses in `script`, and then 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.seen.append(self.headers.get("Authorization"))
            status = server.script.pop(0) if server.script else 200
            if status == "slow":
                time.sleep(1.5)
                return
            self.send_response(status)
            self.send_header("WWW-Authenticate", 'Basic realm="graphs"')
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/sparql"
        server.seen, server.endpoint = [], Endpoint(Engine(url, url, timeout=1, retries=2))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("script", "requests", "said"),
    [
        ([503, "slow"], 3, None),
        ([503, 429, 502], 3, "busy or down"),
        ([400], 1, "refused a request"),
        ([302], 1, "Check the addresses"),
    ],
)
def test_only_transient_errors_are_retried(script, requests, said, scripted):
    scripted.script = list(script)
    if said:
        with pytest.raises(provgraph.StoreError, match=said):
            scripted.endpoint.update("")
    else:
        scripted.endpoint.update("")
    assert len(scripted.seen) == requests


def test_credentials_come_from_the_environment(scripted, monkeypatch):
    scripted.script = [401]
    monkeypatch.setenv("PROVGRAPH_GRAPHS_USER", "ann")
    monkeypatch.setenv("PROVGRAPH_GRAPHS_PASSWORD", "é")
    scripted.endpoint.query("")
    monkeypatch.setenv("PROVGRAPH_GRAPHS_TOKEN", "abc")
    scripted.endpoint.query("")
    assert scripted.seen == [None, "Basic " + base64.b64encode("ann:é".encode()).decode(), "Bearer abc"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[log", "line 1|end of document"),
        ("[logs]", "is not a known table"),
        ("[graphs]", "needs a url"),
        ("[graphs]\nurl = 1", "must be text"),
        ("[graphs]\nurl = 'file:///a'", "must start with http://"),
        ("[graphs]\nurl = 'http://a:hunter2@b'", "holds a password"),
        ("[graphs]\nurl = 'http://b'\ntimeout = 0", "timeout must"),
        ("[graphs]\nurl = 'http://b'\npassword = 'hunter2'", "has no key"),
    ],
)
def test_invalid_configuration_gives_a_clear_error(text, said, tmp_path):
    with pytest.raises(provgraph.StoreError, match=rf"store\.toml: .*({said})") as error:
        provgraph.open(write(tmp_path, {"store.toml": text.encode("utf-16")}))
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("name", ["x" * 5000, "tab\there", "é😀"], ids=["long", "control", "unicode"])
def test_any_name_can_be_found_in_an_index_in_postgresql(name, setups):
    space = setups("postgres+oxigraph").open()
    with space.job("flow") as job, job.step("copy") as step:
        step.record(f"/folder/{name}", sources=["/a"])
    assert [node.dataset for node in space.lineage(name).nodes] == [f"/folder/{name}", "/a"]

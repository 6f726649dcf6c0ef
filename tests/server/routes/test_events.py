import gzip
import json
import signal
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import DatasetEvent, InputDataset, Job, JobEvent, OutputDataset, Run, RunEvent
from openlineage.client.event_v2 import RunState as State
from openlineage.client.event_v2 import StaticDataset as Static
from openlineage.client.facet_v2 import column_lineage_dataset as columns
from requests import HTTPError

from tests.server.serving import Server, event
from tests.support import arrows

NOON = "2025-01-01T12:00:00Z"


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("own"), "--space", "prod") as server:
        yield server


def client(server, space, role="writer", **options):
    auth = {"type": "api_key", "apiKey": server.tokens[role]}
    endpoint = f"spaces/{space}/api/v1/lineage"
    return OpenLineageClient(
        config={"transport": {"type": "http", "url": server.url, "endpoint": endpoint, "auth": auth, **options}}
    )


def run_events():
    def field(name, kind, subtype):
        return columns.InputField("db", "orders", name, [columns.Transformation(kind, subtype)])

    facet = columns.ColumnLineageDatasetFacet(
        {"total": columns.Fields([field("amount", "DIRECT", "AGGREGATION")])}, [field("paid", "INDIRECT", "FILTER")]
    )
    common = {"run": Run(str(uuid.uuid4())), "job": Job("etl", "revenue"), "inputs": [InputDataset("db", "orders")]}
    output = OutputDataset("db", "revenue", facets={"columnLineage": facet})
    return [
        RunEvent(eventType=State.START, eventTime=NOON, **common),
        RunEvent(eventType=State.COMPLETE, eventTime=NOON, outputs=[output], **common),
    ]


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}, {"type": "async_http"}])
def test_the_next_query_sees_an_event_from_the_openlineage_client(server, fresh, options):
    reporter = client(server, fresh, **options)
    for one in run_events():
        reporter.emit(one)
    reporter.emit(JobEvent(eventTime=NOON, job=Job("etl", "planned")))
    reporter.emit(DatasetEvent(eventTime=NOON, dataset=Static("db", "lonely")))
    assert reporter.close(30)
    space = server.remote("reader", fresh)
    assert arrows(space.edges()) == {"orders.amount -> revenue.total data", "orders.paid -> revenue row-control"}
    assert space.query('ASK { ?job rdfs:label "planned" }')
    assert [one.name for one in space.search("lonely")] == ["lonely"]
    assert [">writer<" in record.xml for record in space.records()] == [True] * 4


def test_a_url_and_a_token_are_all_that_the_client_needs(own, monkeypatch):
    monkeypatch.setenv("OPENLINEAGE_URL", own.url)
    monkeypatch.setenv("OPENLINEAGE_API_KEY", own.tokens["writer"])
    OpenLineageClient().emit(run_events()[1])
    assert own.local("prod").lineage("revenue.total").edges[0].basis == "observed"
    assert own.remote().name == "prod"
    with pytest.raises(HTTPError, match="403"):
        client(own, "prod", "reader").emit(run_events()[0])


def test_a_repeat_is_acknowledged_and_stored_once(server, fresh):
    path = f"/spaces/{fresh}/api/v1/lineage"
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: server.post(path, event("same")).json(), range(8)))
    assert sorted(answer["status"] for answer in answers) == ["repeated"] * 7 + ["stored"]
    assert [record.id for record in server.local(fresh).records()] == [answers[0]["id"]]


def test_a_batch_stores_its_good_events_and_lists_the_bad(server, fresh):
    path = f"/spaces/{fresh}/api/v1/lineage/batch"
    body = gzip.compress(json.dumps([event("a"), event("b", eventTime="noon"), 7, event("c"), event("a")]).encode())
    answer = server.post(path, content=body, headers={"Content-Encoding": "gzip"}).json()
    assert answer["status"] == "partial_success"
    assert answer["summary"] == {"received": 5, "successful": 3, "failed": 2, "retriable": 0, "non_retriable": 2}
    assert [(one["index"], "eventTime" in one["reason"]) for one in answer["failed_events"]] == [(1, True), (2, False)]
    assert server.post(path, {"events": [event("d")]}).json()["status"] == "success"
    assert server.post(path, []).json()["status"] == "success"
    assert server.post(path, [{}]).status_code == 400
    assert sorted(job.name for job in server.local(fresh).jobs()) == ["a", "c", "d"]


@pytest.mark.parametrize("route", ["lineage", "lineage/batch", "events"])
@pytest.mark.parametrize(
    ("body", "encoding", "status", "said"),
    [
        (b" " * 2_000_001, "identity", 413, "larger than 2 MB"),
        (gzip.compress(b" " * 50_000_000), "gzip", 413, "larger than 2 MB"),
        (gzip.compress(b"{}")[:-3], "gzip", 400, "not valid gzip"),
        (b"{}", "br", 415, "not supported"),
        (b"[" * 100_000, "identity", 400, "nested"),
        (b'{"a": ', "identity", 400, "JSON"),
        (b'"\xff"', "identity", 400, "UTF-8"),
    ],
    ids=["large", "large when unzipped", "broken gzip", "brotli", "deep", "cut", "not text"],
)
def test_a_bad_body_is_refused_and_makes_no_space(server, fresh, route, body, encoding, status, said):
    headers = {"Content-Encoding": encoding, "Content-Type": "application/json"}
    response = server.post(f"/spaces/{fresh}/api/v1/{route}", content=body, headers=headers)
    assert (response.status_code, said in response.json()["error"]) == (status, True), response.text
    assert fresh not in server.get("/api/v1/me").json()["spaces"]


def test_a_body_without_a_length_is_bounded_too(server, fresh):
    response = server.post(f"/spaces/{fresh}/api/v1/lineage", content=(b" " * 100_000 for _ in range(21)))
    assert response.status_code == 413


def test_killing_the_server_loses_no_acknowledged_event_and_doubles_none(own, fresh):
    acknowledged, stop, server = [], threading.Event(), own
    path = f"{server.url}/spaces/{fresh}/api/v1/lineage"

    def send(sender):
        """As real clients do, it sends an event again until it is acknowledged."""
        headers, number = {"Authorization": f"Bearer {server.tokens['writer']}"}, 0
        with httpx.Client(headers=headers, timeout=60, trust_env=False) as http:
            while not stop.is_set():
                body = event(f"job{sender}", target=f"t{sender}", run={"runId": f"{sender}-{number}"})
                try:
                    acknowledged.append(http.post(path, json=body).json()["id"])
                    number += 1
                except httpx.TransportError:
                    time.sleep(0.1)

    with ThreadPoolExecutor(5) as pool:
        senders = [pool.submit(send, number) for number in range(4)]
        try:
            for indexing in (False, True):
                before = len(acknowledged)
                while len(acknowledged) < before + 20:
                    assert not any(sender.done() for sender in senders)
                    time.sleep(0.01)
                graphs = server.folder / "graphs" / str(server.local(fresh)._store.space_id())
                if indexing:  # a question sets that off, and it begins by making files
                    known = set(graphs.glob("*"))
                    pool.submit(server.get, f"/spaces/{fresh}/api/v1/jobs")
                    while set(graphs.glob("*")) == known:
                        assert not any(sender.done() for sender in senders)
                        time.sleep(0.002)
                server.stop(signal.SIGKILL)
                assert set(acknowledged) <= {record.id for record in server.local(fresh).records()}
                server.start()
        finally:
            stop.set()
        for sender in senders:
            sender.result()
        space = server.remote("admin", fresh)
        stored = [record.id for record in space.records()]
        assert len(stored) == len(set(stored))
        assert set(acknowledged) <= set(stored)
        assert len(stored) <= len(acknowledged) + 4  # each sender may have given up on one
        assert arrows(space.edges()) == {f"raw.id -> t{number}.id data" for number in range(4)}
        assert space.verify().ok


def test_the_command_line_reads_and_writes_beside_a_busy_server(server, fresh, run, tmp_path):
    stop, path = threading.Event(), f"/spaces/{fresh}/api/v1/lineage"

    def send():
        number = 0
        while not stop.wait(0.02):
            assert server.post(path, event("feed", run={"runId": str(number := number + 1)})).status_code == 200

    (tmp_path / "mart.sql").write_text("CREATE TABLE mart AS SELECT id FROM other")
    where = ("--store", server.folder, "--space", fresh)
    assert server.post(path, event("feed")).status_code == 200
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(send)
        try:
            assert "raw.id" in run("lineage", "clean.id", *where).out
            assert run("load", "mart.sql", *where).code == 0
            assert "other.id -> mart.id data" in arrows(server.remote("reader", fresh).edges())
        finally:
            stop.set()
        sending.result()

"""Which requests run under a time limit, and when events are indexed."""

import os
import time
from functools import partial

import pytest
from starlette.testclient import TestClient

import provgraph
from provgraph.api.hosting import intake
from provgraph.server.app import application
from provgraph.server.limits import Limits
from provgraph.server.sandbox import ChildEnded
from provgraph.server.service import Service
from provgraph.storage import lease, replay
from tests.server.serving import event


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    with provgraph.open(folder, "default") as space:
        space.emit(event("feed"))
        headers = {"Authorization": f"Bearer {space.add_user('steward', ['writer']).token}"}
    service = Service(folder, "default", Limits(query_seconds=3))
    with TestClient(application(service), headers=headers) as client:
        yield service, client


@pytest.mark.parametrize(
    ("path", "seconds"),
    [
        ("/api/v1/lineage?name=clean.id", 3),
        ("/api/v1/impact?name=raw.id", 3),
        ("/api/v1/path?source=raw.id&target=clean.id", 3),
        ("/api/v1/explain?name=clean.id", 3),
        ("/api/v1/edges", 30),
        ("/api/v1/check", 30),
        ("/api/v1/diff?before=2020-01-01", 30),
        ("/api/v1/lineage?name=clean.id&as_of=2030-01-01", 30),
        ("/api/v1/search?text=id&as_of=2030-01-01", 30),
        ("/page/diagram?name=clean.id&as_of=2030-01-01", 30),
        ("/page/objects?name=clean.id&as_of=2030-01-01", 30),
        ("/page/processes?name=clean.id&as_of=2030-01-01", 30),
    ],
)
def test_a_slow_kind_of_request_has_a_time_limit(served, monkeypatch, path, seconds):
    def overrun(*_):
        raise ChildEnded("time")

    service, client = served
    monkeypatch.setattr(service.traces if seconds == 3 else service.queries, "run", overrun)
    response = client.get(path)
    assert (response.status_code, f"ran for {seconds} seconds" in response.text) == (422, True), response.text


@pytest.mark.parametrize("route", ["api/v1/lineage", "page/diagram", "page/objects", "page/processes"])
def test_as_of_requests_are_answered_from_a_child_process(server, fresh, route):
    server.remote("writer", fresh).emit([event("old"), event("new", "later", eventTime="2026-01-01T00:00:00Z")])
    said = server.get(f"/spaces/{fresh}/{route}", name="clean.id", as_of="2025-06-01")
    assert (said.status_code, "later" in said.text, '"new"' in said.text) == (200, False, False), said.text
    assert "raw" in said.text or '"old"' in said.text


def test_a_query_indexes_pending_events_without_reading_them_back(served, monkeypatch):
    service, client = served
    assert client.get("/api/v1/jobs").status_code == 200
    monkeypatch.setattr(intake, "_PAUSE_SECONDS", 600)
    monkeypatch.setattr(intake, "_LONGEST_SECONDS", 600)
    monkeypatch.delattr(replay, "decode")
    assert client.post("/api/v1/lineage", json=event("next")).status_code == 200
    assert service.intake.indexer.is_pending(service.space("default"))
    assert [job["name"] for job in client.get("/api/v1/jobs").json()] == ["feed", "next"]


def test_a_trace_that_borrows_the_graphs_sees_new_events_and_keeps_its_time_limit(served, monkeypatch):
    service, client = served
    monkeypatch.setattr(lease, "_IDLE_SECONDS", 600)
    monkeypatch.setattr(service, "limits", Limits(query_seconds=60))

    def trace_after(job):
        assert client.post("/api/v1/lineage", json=event(job, f"{job}_in", f"{job}_out")).status_code == 200
        return client.get(f"/api/v1/lineage?name={job}_out.id")

    assert "first_in" in trace_after("first").text
    assert service.space("default")._store.is_held()  # a child that opened the graphs would have ended the lease
    monkeypatch.setattr(service, "limits", Limits(query_seconds=0.2))
    with monkeypatch.context() as patch:
        patch.setattr(lease.HeldGraphs, "select_iris", lambda *_: time.sleep(0.3))
        assert "ran for 0.2 seconds" in trace_after("second").text
    with provgraph.open(service.folder) as local:
        assert len(local.lineage("second_out.id").edges) == 1


def test_queries_yield_to_the_server_and_traces_do_not(served):
    service, _ = served
    niceness = partial(os.nice, 0)
    assert service.traces.run(niceness, 30) == niceness()
    assert service.queries.run(niceness, 30) == min(niceness() + 5, 19)

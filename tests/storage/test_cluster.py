"""Several servers and consumers, each with a folder of its own, on one database and one engine."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import Producer

from tests.events import QUICK_REBALANCE
from tests.server.serving import Server
from tests.storage.sample import event

EVENTS = 24


def test_two_servers_and_two_consumers_store_each_event_once_through_an_outage_of_the_engine(setups):
    setup, stop = setups("postgres+oxigraph"), threading.Event()
    events = [event(n, f"job{n}", f"t{n}", f"t{n + 1}") for n in range(EVENTS)]
    space = setup.open()
    space.emit(events[0])
    token = space.add_user("ann", ["admin"]).token
    producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = producer.list_topics(timeout=30).brokers.values()
    producer.list_topics("events", timeout=30)
    kafka = {"bootstrap.servers": f"{broker.host}:{broker.port}", "group.id": "both", **QUICK_REBALANCE}

    with ThreadPoolExecutor(6) as pool:
        consumers = [pool.submit(setup.open().consume, "events", kafka, stop=stop) for _ in range(2)]
        try:
            with Server(setup.folder(), users=False) as one, Server(setup.folder(), users=False) as other:

                def post(number):
                    return (one, other)[number % 2].post("/api/v1/lineage", events[number], token).is_success

                for number, sent in enumerate(events[EVENTS // 3 :]):  # a third come both ways
                    producer.produce("events", json.dumps(sent), key=str(number))
                assert all(pool.map(post, range(EVENTS // 2)))
                with setup.server.down():
                    assert all(pool.map(post, range(EVENTS // 2, EVENTS * 2 // 3)))
                    refused = one.get("/sparql", token, query="ASK {}")
                    assert (refused.status_code, "behind the log" in refused.text) == (503, True)
                deadline = time.monotonic() + 120
                while len(list(space.records())) < EVENTS and not any(consumer.done() for consumer in consumers):
                    assert time.monotonic() < deadline
                    time.sleep(0.05)
                count = "SELECT (COUNT(*) AS ?n) { GRAPH pg:current { ?a pg:dataFrom ?b ; a pg:Column } }"
                for server in (one, other):
                    with server.remote(token) as remote:
                        assert len(remote.impact("t0.x").edges) == EVENTS
                        assert [row["n"] for row in remote.query(count)] == [EVENTS]
        finally:
            stop.set()
        for consumer in consumers:
            consumer.result()
    found = space.verify()
    assert found.ok, "\n".join(fault.message for fault in found.faults)
    assert found.records == EVENTS

"""OpenLineage events over HTTP from 16 clients, one event a request, beside loading the same events from a file.

Both are timed until a trace has seen the last event. Target: HTTP takes at most 3 times as long, with no errors.

    python benchmarks/bench_server.py [RUNS]
    python benchmarks/bench_server.py traces [TABLES ...]

The second form times a trace through a server that takes 30 events a second and answers SPARQL, beside the same trace
while it is idle, in stores of so many tables of 200 edges. Target: within 3 times, at the 95th percentile.
Without arguments, both run.
"""

import http.client
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from events import run_events, table
from measuring import verdict
from warehouse import write_warehouse

import provgraph

CLIENTS, JOBS = 16, 50
EVENT_RATE, QUERY_RATE = 30, 2  # a second
IDLE_SECONDS, BUSY_SECONDS = 3, 15
QUERY = "SELECT (COUNT(*) AS ?edges) WHERE { GRAPH pg:current { <%s> pg:dataFrom+ ?source } }"


def from_file(folder, warm, bodies):
    (folder / "warm.jsonl").write_bytes(b"\n".join(warm))
    (folder / "events.jsonl").write_bytes(b"\n".join(bodies))
    with provgraph.open(folder / "file") as space:
        space.load(folder / "warm.jsonl")
        start = time.perf_counter()
        assert space.load(folder / "events.jsonl").ok
        space.lineage(f"{table(JOBS)}.c0")
        return time.perf_counter() - start


def send(port, token, bodies):
    """The seconds that each request took, or None for one that failed."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    times = []
    for body in bodies:
        start = time.perf_counter()
        connection.request("POST", "/api/v1/lineage", body, headers)
        response = connection.getresponse()
        stored = response.status == 200 and json.load(response)["status"] == "stored"
        response.read()
        times.append(time.perf_counter() - start if stored else None)
    connection.close()
    return times


@contextmanager
def served(store):
    """The address, the port and a writer's token of a server on the loopback interface."""
    with provgraph.open(store) as space:
        token = space.add_user(f"benchmark{len(space.users())}", ["writer"]).token
    command = [sys.executable, "-m", "provgraph", "serve", "--store", store, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield *re.search(r" at (\S+:(\d+))$", server.stderr.readline()).groups(), token
        finally:
            server.terminate()


def over_http(folder, warm, bodies):
    with served(folder / "served") as (url, port, token):
        space = provgraph.open(url, token=token)
        send(port, token, warm)
        space.lineage(f"{table(JOBS)}.c0")
        start = time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            sent = list(pool.map(lambda first: send(port, token, bodies[first::CLIENTS]), range(CLIENTS)))
        acknowledged = time.perf_counter() - start
        space.lineage(f"{table(JOBS)}.c0")
        seen = time.perf_counter() - start
    with provgraph.open(folder / "served") as space:
        assert sum(1 for _ in space.records()) == len(warm) + len(bodies)
    return acknowledged, seen, [one for some in sent for one in some]


def bodies_of(runs, first_run=0):
    return [json.dumps(event).encode() for event in run_events(JOBS, runs, first_run)]


def paced(work, rate, seconds):
    """The seconds that each call took. Calls begin at a steady rate, or as soon as the last has ended."""
    start, times = time.perf_counter(), []
    for number in range(rate * seconds):
        time.sleep(max(start + number / rate - time.perf_counter(), 0))
        if (begun := time.perf_counter()) > start + seconds:
            break
        work()
        times.append(time.perf_counter() - begun)
    return times


def percentile(times, percent):
    return sorted(times)[len(times) * percent // 100]


def busy_traces(store):
    with served(store) as (url, port, token):
        tracer, querier = (provgraph.open(url, token=token) for _ in range(2))
        name, bodies = f"{table(JOBS)}.c0", iter(bodies_of(EVENT_RATE * BUSY_SECONDS // JOBS, 1))
        query = QUERY % tracer.iri(name)

        def trace():
            assert len(tracer.lineage(name).edges) == JOBS

        def ask():
            assert querier.query(query)

        def emit():
            assert None not in send(port, token, [next(bodies)])

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda work: paced(work, 50, 1), (trace, ask)))  # so that each has its child process
            idle = paced(trace, 20, IDLE_SECONDS)
            works = (trace, 7), (ask, QUERY_RATE), (emit, EVENT_RATE)
            busy, queries, events = pool.map(lambda pair: paced(*pair, BUSY_SECONDS), works)
    for label, times in (("trace, idle", idle), ("trace, busy", busy), ("SPARQL", queries), ("event", events)):
        median, slow = percentile(times, 50), percentile(times, 95)
        print(f"  {label:12}{len(times):4} calls: median {median:.3f} s, 95th percentile {slow:.3f} s")
    ratio, rate = percentile(busy, 95) / percentile(idle, 95), len(events) / BUSY_SECONDS
    print(f"  {ratio:.1f} times idle, at {rate:.0f} events/s; {verdict(3, ratio <= 3 and rate >= EVENT_RATE - 1)}")


def traces(sizes):
    for tables in sizes:
        with tempfile.TemporaryDirectory() as temporary, provgraph.open(Path(temporary, "store")) as space:
            write_warehouse(Path(temporary, "sql"), 1, tables)
            assert space.load(Path(temporary, "sql")).ok
            space.emit(list(run_events(JOBS, 1)))
            print(f"{tables} tables and {JOBS} jobs")
            busy_traces(space.folder)


def intake(runs=100):
    warm, bodies = bodies_of(1), bodies_of(runs, 1)
    with tempfile.TemporaryDirectory() as folder:
        baseline = from_file(Path(folder), warm, bodies)
        acknowledged, seen, times = over_http(Path(folder), warm, bodies)
    waits = statistics.quantiles(filter(None, times), n=100)
    print(f"{len(bodies):,} events of {JOBS} jobs")
    print(f"From a file:            {len(bodies) / baseline:7,.0f} events/s")
    print(f"HTTP, {CLIENTS} clients:       {len(bodies) / seen:7,.0f} events/s")
    print(f"  beside the file:      {seen / baseline:.2f} times as long (target: at most 3)")
    print(f"  until acknowledged:   {len(bodies) / acknowledged:7,.0f} events/s")
    print(f"  wait for an answer:   median {waits[49] * 1000:.0f} ms, 99th percentile {waits[98] * 1000:.0f} ms")
    print(f"  errors:               {times.count(None)}")


if __name__ == "__main__":
    if sys.argv[1:2] != ["traces"]:
        intake(*map(int, sys.argv[1:]))
    if sys.argv[1:2] in ([], ["traces"]):
        traces([*map(int, sys.argv[2:])] or [50, 500])

"""OpenLineage events over HTTP from 16 clients, one event a request, beside loading the same events from a file.

Both are timed until a trace has seen the last event. Target: HTTP takes at most 3 times as long, with no errors.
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
from pathlib import Path

from events import run_events, table

import provgraph

CLIENTS, JOBS = 16, 50
RUNS = int(sys.argv[1]) if len(sys.argv) > 1 else 100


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


def over_http(folder, warm, bodies):
    with provgraph.open(folder / "served") as space:
        token = space.add_user("benchmark", ["writer"]).token
    command = [sys.executable, "-m", "provgraph", "serve", "--store", folder / "served", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url, port = re.search(r" at (\S+:(\d+))$", server.stderr.readline()).groups()
            space = provgraph.open(url, token=token)
            send(port, token, warm)
            space.lineage(f"{table(JOBS)}.c0")
            start = time.perf_counter()
            with ThreadPoolExecutor(CLIENTS) as pool:
                sent = list(pool.map(lambda first: send(port, token, bodies[first::CLIENTS]), range(CLIENTS)))
            acknowledged = time.perf_counter() - start
            space.lineage(f"{table(JOBS)}.c0")
            seen = time.perf_counter() - start
        finally:
            server.terminate()
    with provgraph.open(folder / "served") as space:
        assert sum(1 for _ in space.records()) == len(warm) + len(bodies)
    return acknowledged, seen, [one for some in sent for one in some]


def main():
    warm, bodies = ([json.dumps(one).encode() for one in run_events(JOBS, *runs)] for runs in ((1,), (RUNS, 1)))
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
    main()

"""Loading a file of OpenLineage events, and tracing after many runs beside tracing after one.

    python benchmarks/bench_events.py [JOBS] [RUNS]

The baseline for loading only parses each line and commits it to SQLite, so it is a ceiling and no rival.
"""

import json
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from events import run_events, table
from measuring import medians, peak_megabytes, size_of

import provgraph


def written(path, jobs, runs):
    with path.open("w") as file:
        file.writelines(json.dumps(event) + "\n" for event in run_events(jobs, runs))
    return path


def only_stored(path, database):
    with closing(sqlite3.connect(database)) as db, db, path.open() as lines:
        db.execute("CREATE TABLE events (run TEXT, event TEXT)")
        db.executemany("INSERT INTO events VALUES (?, ?)", ((json.loads(one)["run"]["runId"], one) for one in lines))


def rate(count, work):
    start = time.perf_counter()
    work()
    return count / (time.perf_counter() - start)


def main(jobs=20, runs=1000):
    with tempfile.TemporaryDirectory() as name:
        folder, count, last = Path(name), 2 * jobs * runs, f"{table(jobs)}.c0"
        once, often = provgraph.open(folder / "once"), provgraph.open(folder / "often")
        once.load(written(folder / "once.jsonl", jobs, 1))
        path = written(folder / "often.jsonl", jobs, runs)
        print(f"{count:,} events of {path.stat().st_size / count:,.0f} bytes: {jobs} jobs, {runs:,} runs of each")
        print(f"JSON into SQLite {rate(count, lambda: only_stored(path, folder / 'plain')):9,.0f} events a second")
        loaded = rate(count, lambda: (often.load(path), often.lineage(last)))
        peak = peak_megabytes()
        size = size_of(folder / "often")
        print(f"load and trace   {loaded:9,.0f} events a second; target 1,000")
        print(f"peak {peak:.0f} MB, {size / count:,.0f} bytes on disk for each")
        assert sum(len(job.runs) for job in often.jobs()) == jobs * runs
        assert once.lineage(last).edges == often.lineage(last).edges != []
        times = medians({"once": lambda: once.lineage(last), "often": lambda: often.lineage(last)}, 41)
        print(f"trace after 1 run {times['once'] * 1000:.1f} ms, after {runs:,} runs {times['often'] * 1000:.1f} ms")
        print(f"{times['often'] / times['once']:.2f} times as long; target 1.25")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

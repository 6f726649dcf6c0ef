"""Loading files of OpenLineage events beside an older checkout, and tracing after many runs beside tracing after one.

    python benchmarks/bench_events.py [BASELINE] [--jobs 200] [--runs 100] [--rounds 150]

BASELINE is a checkout of a579438. Each load is a new process and a new store, and ends with a read of its jobs. The
generated events are loaded with 5 runs of each job, where the jobs' own lineage weighs most, and with `--runs`. The
corpus's real events are repeated `--rounds` times. The engine's files are compressed until later writes make it merge
them, so the size is given for both states.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pyoxigraph
from events import repeated_events, run_events, table
from measuring import corpus, medians, size_of, verdict

import provgraph

_LOAD = """
import json, resource, sys, time, provgraph
start, cpu = time.perf_counter(), time.process_time()
with provgraph.open(sys.argv[1]) as space:
    space.load(sys.argv[2])
    edges = len(space.edges())
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    runs = sum(len(job.runs) for job in space.jobs())
print(json.dumps({"seconds": seconds, "cpu": cpu, "peak": peak, "runs": runs, "edges": edges}))
"""


def written(path, lines):
    with path.open("w") as file:
        file.writelines(line + "\n" for line in lines)
    return path


def generated(path, jobs, runs):
    return written(path, map(json.dumps, run_events(jobs, runs)))


def loaded(name, source, path, count):
    """Load a file with the provgraph in a folder of source, into a store beside the file."""
    store = path.with_suffix(f".{name}")
    command = [sys.executable, "-c", _LOAD, store, path]
    result = json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(source)}))
    result["disk"] = size_of(store) / count
    pyoxigraph.Store(store / "graphs" / "1").optimize()
    result["merged"] = size_of(store) / count
    print(
        f"  {name:8} {count / result['seconds']:7,.0f} a second, {result['cpu'] / count * 1e6:6,.0f} µs of CPU and"
        f" {result['disk'] / 1000:5.1f} kB each ({result['merged'] / 1000:.1f} once merged);"
        f" peak {result['peak']:.0f} MB, {result['edges']:,} edges"
    )
    return result


def compare(title, path, baseline):
    with path.open() as lines:
        count = sum(1 for _ in lines)
    print(f"{title}: {count:,} events of {path.stat().st_size / count:,.0f} bytes")
    now = loaded("now", Path(provgraph.__file__).parents[1], path, count)
    if baseline:
        then = loaded("baseline", baseline.resolve() / "src", path, count)
        shutil.rmtree(path.with_suffix(".baseline"))
        assert now["runs"] == then["runs"]
        rate, cpu, disk = then["seconds"] / now["seconds"], then["cpu"] / now["cpu"], now["disk"] / then["disk"]
        print(f"  {rate:.2f} times the rate ({cpu:.2f} by CPU time); {verdict(3, rate >= 3)}")
        merged = now["merged"] / then["merged"]
        print(f"  {disk:.2f} of the disk ({merged:.2f} once merged); {verdict('a third', disk <= 1 / 3)}")


def main(baseline, jobs, runs, rounds):
    with tempfile.TemporaryDirectory() as name:
        folder, last = Path(name), f"{table(jobs)}.c0"
        compare(f"{jobs} jobs, 5 runs of each", generated(folder / "few.jsonl", jobs, 5), baseline)
        compare(f"{jobs} jobs, {runs:,} runs of each", generated(folder / "often.jsonl", jobs, runs), baseline)
        once, often = provgraph.open(folder / "once"), provgraph.open(folder / "often.now")
        once.load(generated(folder / "once.jsonl", jobs, 1))
        assert sum(len(job.runs) for job in often.jobs()) == jobs * runs
        assert once.lineage(last).edges == often.lineage(last).edges != []
        times = medians({"once": lambda: once.lineage(last), "often": lambda: often.lineage(last)}, 11)
        ratio = times["often"] / times["once"]
        print(f"Trace after 1 run {times['once'] * 1000:.1f} ms, after {runs:,} runs {times['often'] * 1000:.1f} ms")
        print(f"  {ratio:.2f} times as long; {verdict(1.25, ratio <= 1.25)}")
        real = written(folder / "real.jsonl", repeated_events(corpus("openlineage/events"), rounds))
        compare("Spark, Airflow, dbt and Flink", real, baseline)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("baseline", nargs="?", type=Path)
    for option, default in {"--jobs": 200, "--runs": 100, "--rounds": 150}.items():
        parser.add_argument(option, type=int, default=default)
    main(**vars(parser.parse_args()))

"""Loads a large generated folder with one process, and with one for each core.

python benchmarks/bench_folders.py [SCRIPTS]
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import provgraph

COLUMNS = [f"column_{n}" for n in range(12)]


def script(number, chance):
    """A table that is made from two earlier ones through a chain of CTEs."""
    if number < 20:
        return f"CREATE TABLE t{number} (id int, {', '.join(f'{name} numeric' for name in COLUMNS)});\n"
    one, other = chance.sample(range(number), 2)
    steps = [f"step0 AS (SELECT a.* FROM t{one} a JOIN t{other} b ON a.id = b.id WHERE b.column_0 > {number})"]
    for step in range(1, 12):
        items = [f"coalesce({name}, 0) + {step} AS {name}" if chance.random() < 0.1 else name for name in COLUMNS]
        steps.append(f"step{step} AS (\n  SELECT id, {', '.join(items)}\n  FROM step{step - 1})")
    return f"CREATE TABLE t{number} AS\nWITH " + ",\n".join(steps) + "\nSELECT * FROM step11;\n"


def measured(folder, workers):
    """Seconds until all is parsed, seconds in all, and the ids of the records."""
    marks = {}
    with provgraph.open(":memory:") as space:
        start = time.perf_counter()

        def progress(done, total, what):
            marks.setdefault(what, time.perf_counter() - start)

        assert space.load(folder, dialect="postgres", workers=workers, progress=progress).ok
        whole = time.perf_counter() - start
        again = time.perf_counter()
        space.load(folder, dialect="postgres", workers=workers)
        again = time.perf_counter() - again
        return marks["Writing records"], whole, again, [record.id for record in space.records()]


def ceiling():
    """How much more plain Python all cores run than one does. Cores that are shared give less than their number."""
    seconds = []
    for count in (1, os.cpu_count()):
        start = time.perf_counter()
        for loop in [
            subprocess.Popen([sys.executable, "-c", "sum(n * n for n in range(20_000_000))"]) for _ in range(count)
        ]:
            loop.wait()
        seconds.append((time.perf_counter() - start) / count)
    return seconds[0] / seconds[1]


def main(count):
    chance = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        size = sum(Path(folder, f"t{n}.sql").write_text(script(n, chance)) for n in range(count))
        print(f"{count:,} scripts, {size / 1e6:.1f} MB, {os.cpu_count()} cores")
        runs = {"one process": measured(folder, 1), "all cores": measured(folder, None)}
    for name, (parsing, whole, again, _) in runs.items():
        print(f"{name:<12} parsing {parsing:6.2f} s   whole load {whole:6.2f} s   again, unchanged {again:5.2f} s")
    alone, together = runs.values()
    print(f"Parsing is {alone[0] / together[0]:.2f} times as fast, and the whole load {alone[1] / together[1]:.2f}.")
    print(f"A plain loop on every core does {ceiling():.2f} times the work of one.")
    if alone[3] != together[3]:
        sys.exit("The records differ.")


main(int(sys.argv[1]) if sys.argv[1:] else 1500)

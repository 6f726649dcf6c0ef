"""Wide tables, long unions and long chains of CTEs: time and memory at three sizes, beside bare parsing.

    python benchmarks/bench_sql_scale.py [merge]

Last comes a MERGE that compares and sets every column, whose cost for each edge must not grow with its width. With
`merge`, only that is measured.
"""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import sqlglot
from measuring import alone, medians, peak_megabytes, size_of, verdict

import provgraph

MERGE_WIDTHS = (100, 200)
GROWTH_TARGET = 1.25  # of the cost of an edge, at twice the width


def wide(size):
    columns = ", ".join(f"c{n} int" for n in range(size))
    sums = ", ".join(f"c{n} + 1 AS d{n}" for n in range(size))
    return (
        f"CREATE TABLE a ({columns}); CREATE TABLE b AS SELECT DISTINCT * FROM a WHERE c0 > 0;"
        f"CREATE TABLE c AS SELECT {sums} FROM b"
    )


def union(size):
    return "CREATE TABLE o AS " + " UNION ".join(f"SELECT x, y FROM t{n} WHERE z = {n}" for n in range(size))


def chain(size):
    ctes = (f"c{n + 1} AS (SELECT k, x + {n} AS x, y FROM c{n} WHERE x > y)" for n in range(size))
    return f"CREATE TABLE o AS WITH {', '.join(ctes)} SELECT k, x, y FROM c{size}"


def merge(size):
    names = [f"column_{n}" for n in range(size)]
    columns = ", ".join(f"{name} int" for name in names)
    changed = " OR ".join(f"t.{name} <> s.{name}" for name in names)
    return (
        f"CREATE TABLE t (id int, {columns}); CREATE TABLE s (id int, {columns});"
        f"MERGE INTO t USING s ON t.id = s.id WHEN MATCHED AND ({changed})"
        f" THEN UPDATE SET {', '.join(f'{name} = s.{name}' for name in names)}"
    )


def load(path):
    with provgraph.open(":memory:") as space:
        assert space.load(path, dialect="postgres").ok


def measure(title, text, size, path):
    path.write_text(text)
    works = {"parse": lambda: sqlglot.parse(text, "postgres"), "load": lambda: load(path)}
    parsing, loading = medians(works, rounds=1).values()
    tracemalloc.start()
    load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{title:16}{size:6}{parsing:9.2f}{loading:8.2f}{loading / size * 1e3:10.2f}{peak / 1e6:8.1f}")


def stored_merge(size, folder):
    """The edges of a MERGE, and the processor seconds and the megabytes of memory that storing it takes."""
    path = folder / "merge.sql"
    path.write_text(merge(2))
    load(path)  # pays for imports
    path.write_text(merge(size))
    start, memory = time.process_time(), peak_megabytes()
    with provgraph.open(folder / "store") as space:
        assert space.load(path, dialect="postgres", workers=1).ok
        seconds, memory = time.process_time() - start, peak_megabytes() - memory
        return len(space.edges()), seconds, memory


def measure_merge():
    titles = ("load s", "memory MB", "disk MB", "CSV MB")
    print(f"{'MERGE of':16}{'edges':>8}{''.join(f'{title:>11}' for title in titles)}")
    per_edge = []
    for size in MERGE_WIDTHS:
        with tempfile.TemporaryDirectory() as folder:
            (edges, *costs), _ = alone(stored_merge, size, Path(folder))
            command = [sys.executable, "-m", "provgraph", "--store", f"{folder}/store", "edges", "--format", "csv"]
            listed = subprocess.run(command, capture_output=True, check=True).stdout
            costs += (size_of(f"{folder}/store") / 1e6, len(listed) / 1e6)
        print(f"{f'{size} columns':16}{edges:8,}{''.join(f'{cost:11.1f}' for cost in costs)}")
        per_edge.append([cost / edges for cost in costs])
    for title, narrow, wider in zip(titles, *per_edge, strict=True):
        ratio = wider / narrow
        outcome = verdict(GROWTH_TARGET, ratio <= GROWTH_TARGET)
        print(f"{title.split()[0]} for each edge grows {ratio:.2f} times; {outcome}")


def measure_shapes():
    print(f"{'':16}{'size':>6}{'parse s':>9}{'load s':>8}{'ms a unit':>10}{'heap MB':>8}")
    with tempfile.TemporaryDirectory() as folder:
        for title, make, full in (("columns", wide, 3000), ("UNION branches", union, 1000), ("CTEs", chain, 200)):
            for size in (full // 4, full // 2, full):
                measure(title, make(size), size, Path(folder) / "script.sql")


if __name__ == "__main__":
    if sys.argv[1:] != ["merge"]:
        measure_shapes()
    measure_merge()

"""Wide tables, long unions and long chains of CTEs: time and memory at three sizes, beside bare parsing."""

import tempfile
import tracemalloc
from pathlib import Path

import sqlglot
from measuring import medians

import provgraph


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


if __name__ == "__main__":
    print(f"{'':16}{'size':>6}{'parse s':>9}{'load s':>8}{'ms a unit':>10}{'heap MB':>8}")
    with tempfile.TemporaryDirectory() as folder:
        for title, make, full in (("columns", wide, 3000), ("UNION branches", union, 1000), ("CTEs", chain, 200)):
            for size in (full // 4, full // 2, full):
                measure(title, make(size), size, Path(folder) / "script.sql")

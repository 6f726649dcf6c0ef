"""Scripts of INSERT ... VALUES at three sizes: time and memory of a load, beside bare parsing of the smallest."""

import tempfile
import time
from pathlib import Path

import sqlglot
from measuring import alone

import provgraph

TABLE = "CREATE TABLE t (id int, name text, day date, amount numeric, note text);\n"


def rows(megabytes):
    return (f"({n}, 'customer {n}', '2020-01-01', {n}.5, NULL)" for n in range(int(megabytes * 1e6)))


def script(kind, megabytes):
    start, between = "INSERT INTO t VALUES ", ";\nINSERT INTO t VALUES " if kind == "many" else ",\n"
    chosen, size = [], 0
    for row in rows(megabytes):
        chosen.append(row)
        if (size := size + len(row) + len(between)) >= megabytes * 1e6:
            break
    return TABLE + start + between.join(chosen) + ";\n"


def measure(work, path):
    start = time.process_time()
    if work == "parse":
        sqlglot.parse(path.read_text(), "postgres")
    else:
        with provgraph.open(":memory:") as space:
            assert space.load(path, dialect="postgres").ok
    return time.process_time() - start


if __name__ == "__main__":
    print(f"{'statements':12}{'work':7}{'MB':>5}{'CPU s':>9}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.sql")
        for kind in ("many", "one"):
            for work, megabytes in (("parse", 2.5), ("load", 2.5), ("load", 5), ("load", 10)):
                path.write_text(script(kind, megabytes))
                seconds, peak = alone(measure, work, path)
                print(f"{kind:12}{work:7}{megabytes:5}{seconds:9.1f}{peak:9.0f}", flush=True)

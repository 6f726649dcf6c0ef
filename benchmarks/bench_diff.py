"""Times `diff` beside a load of the same files, through the command line, in seconds of CPU.

python benchmarks/bench_diff.py [TABLES] [VIEWS]
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.measuring import arguments, verdict
from benchmarks.warehouse import TABLES, write_warehouse
from tests.support import write


def seconds(folder, *words, status=0):
    """The CPU time of a command and its workers."""
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(
        [sys.executable, "-m", "provgraph", "--store", "store", *words], cwd=folder, capture_output=True
    )
    assert done.returncode == status, done
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def warehouse(folder, tables):
    write_warehouse(folder / "sql", 1, tables)
    load, unedited = seconds(folder, "load", "sql"), seconds(folder, "diff", "sql")
    print(f"{tables} tables of 200 edges: load {load:.1f} s")
    print(f"  diff with no edit {unedited:.2f} s, {unedited / load:.3f} of it; {verdict(0.1, unedited <= load / 10)}")
    for what, number in (("the last table", tables - 1), ("a table that most others come from", 2)):
        path = folder / "sql" / f"m0_t{number}.sql"
        replace_in(path, " AS c7,", " + 1 AS c7,")
        edited = seconds(folder, "diff", "sql")
        print(f"  diff with an edit in {what} {edited:.2f} s, {edited / load:.3f} of it")
        replace_in(path, " + 1 AS c7,", " AS c7,")


def chain(folder, views):
    files = {f"v{n}.sql": f"CREATE VIEW v{n} AS SELECT * FROM v{n - 1};\n" for n in range(1, views + 1)}
    files["v0.sql"] = "CREATE TABLE v0 (id int, price int, quantity int, day date, note text);\n"
    files["total.sql"] = f"CREATE VIEW total AS SELECT sum(price) AS total FROM v{views};\n"
    write(folder / "sql", files)
    load = seconds(folder, "load", "sql")
    replace_in(folder / "sql" / "v0.sql", "price", "cost")
    diff, again = seconds(folder, "diff", "sql", status=1), seconds(folder, "load", "sql", status=3)
    print(f"{views} chained `*` views: load {load:.1f} s, and {again:.1f} s again after a rename above them")
    print(f"  diff of that rename {diff:.1f} s, {diff / load:.2f} times the load; {verdict(2, diff < 2 * load)}")


def main(tables, views):
    for measure, size in ((warehouse, tables), (chain, views)):
        with tempfile.TemporaryDirectory() as folder:
            if size:
                measure(Path(folder), size)


if __name__ == "__main__":
    main(*arguments(TABLES, 500))

"""Imports generated scripts as a task: in full, with nothing changed, and with one file changed.

python benchmarks/bench_tasks.py [SCRIPTS]
"""

import random
import sys
import tempfile
import time
from pathlib import Path

import provgraph

COLUMNS = [f"column_{n}" for n in range(8)]
TABLES = 100


def table(number, columns=COLUMNS):
    return f"CREATE TABLE t{number} (id int, {', '.join(f'{name} numeric' for name in columns)});\n"


def view(number, one, other):
    items = ", ".join(f"coalesce(a.{name}, 0) + b.{name} AS {name}" for name in COLUMNS[:3])
    return (
        f"CREATE VIEW t{number} AS\nWITH recent AS (SELECT * FROM t{one} WHERE column_0 > {number})\n"
        f"SELECT a.id, {items}, {', '.join(f'a.{name}' for name in COLUMNS[3:])}\n"
        f"FROM recent a JOIN t{other} b ON a.id = b.id;\n"
    )


def main(count):
    chance = random.Random(1)
    sources = {n: chance.sample(range(n), 2) for n in range(TABLES, count)}
    with tempfile.TemporaryDirectory() as name, provgraph.open(Path(name, "store")) as space:

        def write(number, text):
            path = Path(name, "sql", f"{number // 100:02}", f"t{number}.sql")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

        def timed(title, expected, mode=None):
            start = time.perf_counter()
            run = space.run_task("nightly", mode)
            seconds = time.perf_counter() - start
            first = times.setdefault("first", seconds)
            print(f"{title:<34} {seconds:6.2f} s  {seconds / first:6.1%}  {run.parsed:5,} parsed")
            if not run.ok or run.parsed != expected:
                sys.exit(f"The run was {run.status}, and {expected} files should have been parsed.")
            return seconds

        for number in range(count):
            write(number, view(number, *sources[number]) if number in sources else table(number))
        space.add_task("nightly", Path(name, "sql"), dialect="postgres")
        print(f"{count:,} scripts, into a store on disk")
        times = {}
        timed("Full import, into an empty space", count)
        unchanged = min(timed("Nothing changed", 0) for _ in range(2))
        write(count - 1, view(count - 1, 0, 1))
        timed("One view changed", 1)
        write(0, table(0, [*COLUMNS, "added"]))
        users = {count - 1, *(number for number, used in sources.items() if 0 in used)}
        timed(f"One table changed, with {len(users)} users", 1 + len(users))
        again = timed("Full import, with nothing to store", count, "full")
    print(f"Nothing changed: {unchanged / times['first']:.1%} of a full import (the target is under 5%),")
    print(f"and {unchanged / again:.1%} of one that has nothing to store.")


main(int(sys.argv[1]) if sys.argv[1:] else 5000)

"""Edits one line of a dump of views, and explains one of them, through the command line, in seconds of CPU.

python benchmarks/bench_edit.py [VIEWS] [COLUMNS]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import arguments, verdict

TABLES = 50
# Runs a command, and reports its time, its peak memory and how many statements it parsed.
COMMAND = """
import atexit, json, resource, runpy, sys
parsed = []
if "load" in sys.argv:
    from provgraph.readers.sql.routines import interpreter
    parse = interpreter.parse
    interpreter.parse = lambda *given: parsed.append(None) or parse(*given)
def report():
    usage = resource.getrusage(resource.RUSAGE_SELF)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(json.dumps([usage.ru_utime + usage.ru_stime, megabytes, len(parsed)]), flush=True)
atexit.register(report)
runpy.run_module("provgraph", run_name="__main__")
"""


def dump(views, columns):
    """Tables, and layers of views that each join a view of the layer below to a table."""
    names = [f"c{n}" for n in range(columns)]
    statements = [f"CREATE TABLE t{n} (id int, {' int, '.join(names)} int);" for n in range(TABLES)]
    items = ",\n".join(
        f"  a.{name} + b.{name} AS {name}" if n % 4 == 0 else f"  a.{name}" for n, name in enumerate(names)
    )
    for n in range(views):
        below = f"t{n}" if n < TABLES else f"v{n - TABLES}"
        statements.append(
            f"CREATE VIEW v{n} AS\nSELECT a.id,\n{items}\n"
            f"FROM {below} a JOIN t{(n * 7 + 1) % TABLES} b ON a.id = b.id\nWHERE b.c1 > {n};"
        )
    return "\n\n".join(statements)


def run(folder, *words):
    command = [sys.executable, "-c", COMMAND, "--store", "store", *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def main(views, columns):
    text, middle = dump(views, columns), views // 2
    with tempfile.TemporaryDirectory() as folder:

        def load(condition):
            Path(folder, "dump.sql").write_text(text.replace(f"> {middle};", f"> {condition};"))
            return run(folder, "load", "dump.sql", "--dialect", "postgres")

        first, memory, parsed = load(middle)
        print(f"{views} views of {columns} columns: load {first:.1f} s, {memory:.0f} MB, {parsed} statements parsed")
        for what, condition in (("changes a line", "-1"), ("adds a line, and so moves half of them", "\n-2")):
            again, memory, parsed = load(condition)
            print(
                f"  an edit that {what}: {again:.1f} s, {again / first:.2f} of the load, {memory:.0f} MB,"
                f" {parsed} parsed; {verdict('only the edited one', parsed == 1)}"
            )
        turns = [[run(folder, command, f"v{middle}.c0") for command in ("explain", "lineage")] for _ in range(5)]
        explain, lineage = (min(runs) for runs in zip(*turns, strict=True))
        ratios = [explain[at] / lineage[at] for at in (0, 1)]
        print(f"  explain {explain[0]:.2f} s, {explain[1]:.0f} MB; lineage {lineage[0]:.2f} s, {lineage[1]:.0f} MB")
        target = verdict("1, within a tenth", max(ratios) <= 1.1)
        print(f"  {ratios[0]:.2f} times the time, and {ratios[1]:.2f} times the memory; {target}")


if __name__ == "__main__":
    main(*arguments(500, 20))

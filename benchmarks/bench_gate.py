"""Lets PostgreSQL judge `diff`, over seeded random changes to generated projects.

python benchmarks/bench_gate.py [CHANGES] [FIRST_SEED]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import psycopg

import provgraph

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.gate_changes import build, change
from tests.servers import PostgreSQL
from tests.support import write

RIGHT = {"missing": 1, "builds": 0}
SAID = {"missing": "fail for a missing object", "builds": "build", "refused": "fail for another cause"}


def judged(connection, seed, folder):
    """Return what building says of a change, the exit status of `diff`, and the details."""
    before, after, kinds = change(seed)
    assert build(connection, before) == ("builds", ""), seed
    outcome, error = build(connection, after)
    diff = provgraph.diff(write(folder / "after", after), write(folder / "before", before), dialect="postgres")
    return outcome, diff.status, f"seed {seed}: {', '.join(kinds)}. {error}"


def main(changes=400, first=0):
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        server = PostgreSQL(Path(folder))
        server.start()
        try:
            with psycopg.connect(server.url()) as connection:
                for seed in range(first, first + changes):
                    with tempfile.TemporaryDirectory() as own:
                        outcome, status, details = judged(connection, seed, Path(own))
                    counts[outcome, status] += 1
                    if status != RIGHT.get(outcome, 1):
                        print(f"{outcome}, and diff exits {status}: {details}", flush=True)
        finally:
            server.stop()
    for outcome, said in SAID.items():
        total = sum(counts[outcome, status] for status in (0, 1, 3))
        shares = (
            f"{status} for {counts[outcome, status]} ({counts[outcome, status] / (total or 1):.1%})"
            for status in (0, 1, 3)
        )
        print(f"{total} changes {said}: diff exits {', '.join(shares)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

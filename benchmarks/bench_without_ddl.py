"""How many column edges are found when a corpus is loaded without its DDL, and how many of them are wrong.

    python benchmarks/bench_without_ddl.py [--list]

The edges of the load with DDL are taken as right. `--list` prints the wrong and the missed ones.
"""

import re
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import provgraph
from provgraph.readers.files.text import decode

# Each folder is one database, and is loaded by itself.
CORPORA = {
    "TPC-DS": {"tpcds": "postgres"},
    "MIMIC-IV": {"mimic": "postgres"},
    "Procedures": {
        **dict.fromkeys(("procedures/tsql/wwi", "procedures/tsql/wwi_dw"), "tsql"),
        **{f"procedures/plsql/{name}": "oracle" for name in ("dms", "examples", "hr", "sakila")},
        **{f"procedures/plpgsql/{name}": "postgres" for name in ("dms", "sakila")},
    },
}
TARGETS = {"TPC-DS": 0.8, "MIMIC-IV": 0.99}
_TABLE_WITH_COLUMNS = re.compile(
    r"""^[ \t]*create\s+table\s+(?:if\s+not\s+exists\s+)?(?:\[[^\]]+\]|[\w."])+\s*\((?:--[^\n]*|'[^']*'|[^;])*?"""
    r"(?:;|^go\b|^/|\Z)",
    re.IGNORECASE | re.MULTILINE,
)


class Score(NamedTuple):
    right: set
    certain: set
    assumed: set
    seconds: tuple[float, float]  # of CPU, with DDL and without

    @property
    def found(self):
        return len((self.certain | self.assumed) & self.right) / len(self.right)

    @property
    def wrong(self):
        return len((self.certain | self.assumed) - self.right) / len(self.certain | self.assumed)


def without_ddl(text):
    """Return the script without its CREATE TABLE statements that list columns. Temporary tables stay."""
    return _TABLE_WITH_COLUMNS.sub(lambda found: "\n" * found[0].count("\n"), text)


def column_edges(files, dialect):
    """Return the certain and the assumed edges that start at a column, and the seconds of CPU that the load took."""
    with tempfile.TemporaryDirectory() as folder, provgraph.open(":memory:") as space:
        for number, text in enumerate(files):
            Path(folder, f"file{number}.sql").write_text(text, encoding="utf-8")
        start = time.process_time()
        space.load(folder, dialect=dialect, workers=1)
        seconds = time.process_time() - start
        edges = {False: set(), True: set()}
        for edge in space.edges():
            if edge.source_column:
                ends = (edge.source_dataset, edge.source_column, edge.target_dataset, edge.target_column or "")
                edges[edge.assumed].add(
                    (*(re.sub(r"(?i)\A(?:dbo|public)\.", "", end).lower() for end in ends), edge.kind)
                )
    return edges[False], edges[True] - edges[False], seconds


def score(root, folders):
    right, certain, assumed, seconds = set(), set(), set(), (0.0, 0.0)
    for folder, dialect in folders.items():
        files = [decode(path.read_bytes(), None) for path in sorted((root / folder).rglob("*.*"))]
        full, bare = column_edges(files, dialect), column_edges(list(map(without_ddl, files)), dialect)
        right |= {(folder, *edge) for edge in full[0] | full[1]}
        certain |= {(folder, *edge) for edge in bare[0]}
        assumed |= {(folder, *edge) for edge in bare[1]}
        seconds = (seconds[0] + full[2], seconds[1] + bare[2])
    return Score(right, certain, assumed, seconds)


def main():
    from measuring import corpus, verdict

    for title, folders in CORPORA.items():
        result = right, certain, assumed, seconds = score(corpus("sql"), folders)
        print(
            f"{title}: {len(right):,} edges with DDL. Without it {result.found:.1%} are found. "
            f"{len(certain):,} are certain, {len(certain - right)} of them wrong; "
            f"{len(assumed):,} are assumed, {len(assumed - right)} of them wrong; {result.wrong:.2%} wrong in all. "
            f"CPU {seconds[0]:.1f} s with DDL, {seconds[1]:.1f} s without."
        )
        if target := TARGETS.get(title):
            met = result.found >= target and certain <= right and result.wrong <= 0.02
            print(f"  {verdict(f'{target:.0%} found, no certain edge wrong, 2% wrong in all', met)}")
        listed = {"wrong": certain - right, "wrongly assumed": assumed - right, "missed": right - certain - assumed}
        for label, edges in listed.items() if "--list" in sys.argv else ():
            for edge in sorted(edges):
                print(f"  {label}: {' '.join(edge)}")


if __name__ == "__main__":
    main()

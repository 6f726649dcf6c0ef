"""Peak memory of each export for a space and for one four times as large, beside holding its edges in a list.

It is Python's own memory that is traced. The engine's cache of its files has a fixed limit, and is left out.
"""

import gc
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import provgraph

TABLES = int(sys.argv[1]) if sys.argv[1:] else 250
FORMATS = ("records", "prov-json", "trig", "openlineage", "datahub")
COLUMNS = ", ".join(f"c{number}" for number in range(8))


def filled(folder, tables):
    (folder / "sql").mkdir(parents=True)
    for table in range(tables):
        script = f"CREATE TABLE t{table} AS SELECT {COLUMNS} FROM s{table} WHERE c0 > 0"
        (folder / "sql" / f"{table}.sql").write_text(script)
    space = provgraph.open(folder / "store")
    space.load(folder / "sql", dialect="postgres")
    return space


def peak(space, format, target):
    gc.collect()
    tracemalloc.start()
    space.export(target, format) if format else space.edges()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most / 2**20


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with filled(folder / "small", TABLES) as small, filled(folder / "large", 4 * TABLES) as large:
            counts = [len(space.edges()) for space in (small, large)]
            print(f"{'':14}{f'{counts[0]:,} edges':>14}{f'{counts[1]:,} edges':>14}{'edges/s':>10}")
            for format in (None, *FORMATS):
                start = time.process_time()  # untraced, and it fills the caches
                large.export(folder / f"timed-{format}", format) if format else large.edges()
                rate = counts[1] / (time.process_time() - start)
                sizes = (peak(space, format, folder / f"{id(space)}-{format}") for space in (small, large))
                print(f"{format or 'edges()':14}{''.join(f'{size:11.1f} MB' for size in sizes)}{rate:10,.0f}")


if __name__ == "__main__":
    main()

"""Peak memory of exports, for a space and for one eight times as large, beside holding its edges in a list.

Each runs in a process of its own, whose peak includes Python, the libraries and the engine's cache of its files.
"""

import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

from measuring import peak_megabytes

SCRIPTS = int(sys.argv[1]) if sys.argv[1:] else 250
FORMATS = ("records", "prov-xml", "trig", "openlineage", "datahub")
COLUMNS = ", ".join(f"c{number}" for number in range(8))


def fill(folder, scripts):
    import provgraph

    (folder / "sql").mkdir(parents=True)
    for number in range(scripts):
        script = f"CREATE TABLE t{number} AS SELECT {COLUMNS} FROM s{number} WHERE c0 > 0"
        (folder / "sql" / f"{number}.sql").write_text(script)
    with provgraph.open(folder / "store") as space:
        space.load(folder / "sql", dialect="postgres", workers=1)
        return len(space.edges())


def measure(folder, format):
    """Megabytes, and seconds of CPU."""
    import provgraph

    with provgraph.open(folder / "store") as space:
        start = time.process_time()
        space.export(folder / format, format) if format else space.edges()
        seconds = time.process_time() - start
    return peak_megabytes(), seconds


def main():
    with (
        tempfile.TemporaryDirectory() as name,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        folders = {Path(name) / "small": SCRIPTS, Path(name) / "large": 8 * SCRIPTS}
        counts = [pool.apply(fill, item) for item in folders.items()]
        print(f"{'':14}{''.join(f'{count:10,} edges' for count in counts)}{'edges/s':>10}")
        for format in (None, *FORMATS):
            found = [pool.apply(measure, (folder, format)) for folder in folders]
            sizes = "".join(f"{size:13.0f} MB" for size, _ in found)
            print(f"{format or 'edges()':14}{sizes}{counts[1] / found[1][1]:10,.0f}", flush=True)


if __name__ == "__main__":
    main()

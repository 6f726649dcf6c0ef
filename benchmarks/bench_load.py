"""A load of 100,000 edges beside Oxigraph's bulk load of the same quads: time, and disk before and after 50 edits.

python benchmarks/bench_load.py [TABLES] [EDITS]
"""

import tempfile
import time
from pathlib import Path

import pyoxigraph as ox
from measuring import alone, arguments, size_of, verdict
from warehouse import TABLES, write_warehouse

import provgraph


def load(folder):
    start = time.perf_counter()
    with provgraph.open(folder / "store") as space:
        assert space.load(folder / "scripts", dialect="postgres").ok
    return time.perf_counter() - start


def bulk_load(folder, name):
    """Return the seconds and the bytes that Oxigraph needs for the store's quads, from a file of N-Quads."""
    quads = folder / "quads.nq"
    ox.Store.read_only(str(folder / "store/graphs/1")).dump(quads, ox.RdfFormat.N_QUADS)
    start = time.perf_counter()
    store = ox.Store(folder / name)
    store.bulk_load(path=quads, lenient=True)
    store.flush()
    del store
    return time.perf_counter() - start, size_of(folder / name)


def edit(folder, tables, edits):
    """Change one expression in each of some files, with a load after each, and return the median seconds."""
    times = []
    for number in range(edits):
        path = folder / f"scripts/m0_t{2 + number * 7 % (tables - 2)}.sql"
        path.write_text(path.read_text().replace(" AS c0", f" + {number} AS c0"))
        times.append(load(folder))
    return sorted(times)[edits // 2]


def show_disk(when, folder, bulk):
    size = size_of(folder / "store")
    ratio = f"{size / bulk:.2f} times; {verdict(1.3, size <= 1.3 * bulk)}"
    print(f"Disk {when}: {size / 1e6:.0f} MB, bulk-loaded {bulk / 1e6:.0f} MB: {ratio}")


def main(folder, tables, edits):
    write_warehouse(folder / "scripts", 1, tables)
    seconds, peak = alone(load, folder)
    (baseline, bulk), baseline_peak = alone(bulk_load, folder, "bulk")
    ratio = f"{seconds / baseline:.2f} times; {verdict(1.5, seconds <= 1.5 * baseline)}"
    print(f"Load: {seconds:.1f} s and {peak:.0f} MB, bulk load {baseline:.1f} s and {baseline_peak:.0f} MB: {ratio}")
    show_disk("after the load", folder, bulk)
    print(f"A load after one edit: {alone(edit, folder, tables, edits)[0]:.2f} s")
    show_disk(f"after {edits} edits", folder, alone(bulk_load, folder, "edited")[0][1])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), *arguments(TABLES, 50))

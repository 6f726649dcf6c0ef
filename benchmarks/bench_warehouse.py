"""A generated warehouse of 100,000 edges, and one of ten times that: the load, an impact, a lookup and exports.

    python benchmarks/bench_warehouse.py [MARTS] [TABLES]

The large one has MARTS marts of TABLES tables, and the small one has one. At the defaults it needs 10 GB of disk.
With KEEP=FOLDER the stores are kept there, and a later run uses them again and measures no load.
"""

import compileall
import gc
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from operator import attrgetter
from pathlib import Path

from measuring import alone, arguments, medians, size_of, verdict
from warehouse import TABLES, write_warehouse

import provgraph

ORIGIN = "m0_t0.seed"
LOOKUPS = ("lineage m0_t3.c7", "impact m0_t9.c7 --depth 1")
CTE = """
WITH RECURSIVE reached (id) AS (
  VALUES (?) UNION SELECT target FROM reached JOIN edges ON source = id AND kind = 'data')
SELECT source, target, kind FROM reached CROSS JOIN edges ON source = id AND kind = 'data'"""


def load(scripts, store):
    start = time.perf_counter()
    with provgraph.open(store) as space:
        assert space.load(scripts, dialect="postgres").ok
    return time.perf_counter() - start


def built(folder, marts, tables):
    """The store, and the seconds and memory that its load took."""
    store, scripts = folder / f"store-{marts}-{tables}", folder / f"scripts-{marts}-{tables}"
    if store.exists():
        return store, None, None
    write_warehouse(scripts, marts, tables)
    seconds, peak = alone(load, scripts, store)
    print(f"{marts * tables:6,} scripts: {seconds:6.1f} s, peak {peak:5,.0f} MB, {size_of(store) / 1e9:.1f} GB on disk")
    return store, seconds, peak


def all_edges(store):
    from provgraph.index.datasets import dataset_iris
    from provgraph.index.uses import edges_into

    with provgraph.open(store) as space, space._reading() as snapshot:
        datasets = dataset_iris(snapshot.index)
        for start in range(0, len(datasets), 500):
            for group in edges_into(snapshot.index, datasets[start : start + 500]):
                yield from (edge[:3] for edge in group.edges)


def with_provgraph(store):
    def impact():
        with provgraph.open(store) as space:
            return space.impact(ORIGIN).edges

    return measured(impact, ends=attrgetter("source_id", "target_id", "kind"))


def with_outline(store, origin):
    """Endpoints and kinds alone, as the web page takes them."""
    from provgraph.lineage.outlines import outline

    def impact():
        with provgraph.open(store) as space, space._view(None, None) as view:
            return outline(view.objects, origin, False, "none", None, "data").edges

    return measured(impact, ends=lambda link: link[:3])


def with_sqlite(store, origin):
    """A file with a covering index, and the same IRIs as text."""
    with tempfile.TemporaryDirectory() as folder:
        with closing(sqlite3.connect(Path(folder, "edges"))) as database, database:
            database.execute("CREATE TABLE edges (source, target, kind)")
            database.executemany("INSERT INTO edges VALUES (?, ?, ?)", all_edges(store))
            database.execute("CREATE INDEX forwards ON edges (source, kind, target)")
            print(f"An impact among {database.execute('SELECT count(*) FROM edges').fetchone()[0]:,} edges", flush=True)

        def impact():
            with closing(sqlite3.connect(Path(folder, "edges"))) as database:
                return database.execute(CTE, [origin]).fetchall()

        return measured(impact)


def with_rdflib(store, origin):
    """A triple for each edge. The path is evaluated by itself too, which saves the SPARQL engine's share."""
    from rdflib import Graph, URIRef

    graph, data, start = Graph(), URIRef("urn:data"), URIRef(origin)
    graph.addN(
        (URIRef(source), URIRef(f"urn:{kind}"), URIRef(target), graph) for source, target, kind in all_edges(store)
    )

    def in_sparql():
        query = f"SELECT ?source ?target {{ <{origin}> <urn:data>* ?source . ?source <urn:data> ?target }}"
        return [(source, target, "data") for source, target in graph.query(query)]

    def by_itself():
        reached = set(graph.objects(start, data * "*"))
        return [(source, target, "data") for source in reached for target in graph.objects(source, data)]

    sys.setrecursionlimit(100_000)
    return measured(in_sparql, 1), measured(by_itself)


def measured(impact, rounds=5, ends=tuple):
    """The seconds, which include freeing the answer, and the edges."""
    edges = {tuple(map(str, ends(edge))) for edge in impact()}
    gc.collect()
    gc.freeze()  # or the collector would scan them, and all that rdflib holds, at the expense of the impact
    return medians({"": impact}, rounds)[""], edges


def impacts(store):
    with provgraph.open(store) as space:
        origin = space.iri(ORIGIN)
    (sqlite, by_sqlite), _ = alone(with_sqlite, store, origin)
    (bare, links), _ = alone(with_outline, store, origin)
    (whole, edges), _ = alone(with_provgraph, store)
    ((sparql, by_sparql), (path, by_path)), _ = alone(with_rdflib, store, origin)
    if not edges == links == by_sqlite == by_sparql == by_path:
        sys.exit("The answers differ.")
    print(f"  {sqlite:5.2f} s  SQLite from disk, a recursive CTE that reaches {len(edges):,} edges")
    print(f"  {sparql:5.2f} s  rdflib in memory, a property path in SPARQL")
    print(f"  {path:5.2f} s  the same path through rdflib's Python calls")
    for name, seconds in (("endpoints and kinds", bare), ("space.impact, with every detail", whole)):
        print(f"  {seconds:5.2f} s  provgraph from disk, {name}")
        print(f"{'':11}{seconds / sqlite:.1f} times SQLite's time; {verdict(5, seconds <= 5 * sqlite)}")
        print(f"{'':11}{seconds / sparql:.2f} times rdflib's in SPARQL; {verdict('below 1', seconds < sparql)}")
        print(f"{'':11}{seconds / path:.2f} times rdflib's in Python; {verdict('below 1', seconds < path)}")


def lookups(small, large):
    compileall.compile_dir(provgraph.__path__[0], quiet=1)  # as pip does when it installs
    commands = {"python": ["-c", "import click, pyoxigraph"]}
    for words in LOOKUPS:
        commands |= {(words, one): ["-m", "provgraph", "--store", one, *words.split()] for one in (small, large)}
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    times = medians({name: partial(run, [sys.executable, *words]) for name, words in commands.items()}, rounds=11)
    print(f'A cold command\n  {times["python"]:.3f} s  python -c "import click, pyoxigraph"')
    for words in LOOKUPS:
        seconds, before = times[words, large], times[words, small]
        more = seconds - times["python"]
        print(f"  {seconds:.3f} s  provgraph {words}: {more:.3f} s more; {verdict('0.2 s', more <= 0.2)}")
        same = verdict("the same, within a tenth", seconds <= 1.1 * before)
        print(f"  {before:.3f} s  in the small store: the large one takes {seconds / before:.2f} times that; {same}")


def export(store, format):
    with tempfile.TemporaryDirectory() as folder, provgraph.open(store) as space:
        space.export(Path(folder, format), format, scope="current")


def exports(small, large):
    print("Peak memory of an export of current lineage, from the small store and from the large one")
    for format in ("trig", "openlineage", "datahub"):
        peaks = (alone(export, store, format)[1] for store in (small, large))
        print(f"  {format:12}{''.join(f'{peak:6,.0f} MB' for peak in peaks)}", flush=True)


def main(folder, marts, tables):
    small, before, _ = built(folder, 1, tables)
    large, seconds, peak = built(folder, marts, tables)
    if before and seconds:
        ratio, allowed = seconds / before, 1.2 * marts
        print(f"{marts} times the data takes {ratio:.1f} times as long; {verdict(f'{allowed:g}', ratio <= allowed)}")
        print(f"Memory, without the parsing workers'; {verdict('2 GB', peak < 2000)}")
    lookups(small, large)
    exports(small, large)
    impacts(large)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(os.environ.get("KEEP", temporary)), *arguments(10, TABLES))

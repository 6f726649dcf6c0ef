"""Bytes and quads per event, and the pace of each log and engine beside the embedded ones."""

import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import tomli_w
from events import run_events
from measuring import size_of

import provgraph

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.servers import OxigraphServer, PostgreSQL, Virtuoso, running

COUNT = 2000


def documents(space, granularity="coarse"):
    properties = {f"field{n}": f"/source/field{n}" for n in range(5)}
    with space.job("bench", granularity) as job, job.step("map", type="mapping") as step:
        for n in range(COUNT):
            step.record(f"/final/{n}.json", sources=[f"/staging/{n}.json"], properties=properties)


def scripts(space):
    folder = space.folder.parent / "scripts"
    folder.mkdir(exist_ok=True)
    columns = ", ".join(f"c{n}" for n in range(10))
    for n in range(COUNT // 10):
        (folder / f"{n}.sql").write_text(f"INSERT INTO t{n + 1} ({columns}) SELECT {columns} FROM t{n} WHERE c0 > 0")
    space.load(folder, dialect="postgres", workers=1)


WORK = {
    "document, coarse": documents,
    "document, 5 properties": lambda space: documents(space, "fine"),
    "OpenLineage, 10 columns": lambda space: space.emit(list(run_events(20, COUNT // 40))),
    "script, 10 columns": scripts,
}


def store(folder, name, postgres=None, engine=None):
    tables = {"log": {"url": postgres.new_database().replace(f":{postgres.password}", "")}} if postgres else {}
    tables |= {"graphs": {"url": engine.query_url, "update_url": engine.update_url}} if engine else {}
    (folder / name).mkdir()
    if tables:
        (folder / name / "store.toml").write_text(tomli_w.dumps(tables))
    return provgraph.open(folder / name)


def sizes(folder, postgres):
    print(f"{'Per event':26}{'XML':>8}{'SQLite':>8}{'PostgreSQL':>12}{'quads':>7}{'Oxigraph':>10}  (bytes)")
    for name, work in WORK.items():
        with store(folder, name) as space:
            work(space)
            quads = int(next(iter(space.query("SELECT (COUNT(*) AS ?n) { GRAPH ?g { ?s ?p ?o } }")))["n"])
            lengths = [len(record.xml.encode()) for record in space.records()]
            space.close()
            row = [sum(lengths), size_of(space.folder, "store.sqlite*"), 0, quads, size_of(space.folder, "graphs/*/*")]
            if postgres:
                space.move(log=postgres.new_database().replace(f":{postgres.password}", ""))
                total = "SELECT pg_total_relation_size('records') + pg_total_relation_size('originals')"
                row[2] = space._store.log().database.rows(total)[0][0]
        print(
            f"{name:26}" + "".join(f"{n / len(lengths):{w},.0f}" for n, w in zip(row, (8, 8, 12, 7, 10), strict=True))
        )


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def pace(folder, name, postgres, engine):
    with store(folder, name, postgres, engine) as space:
        recording = timed(lambda: (documents(space), space.lineage("/final/0.json")))
        lookup = min(timed(lambda: space.lineage("/final/7.json")) for _ in range(5))
        verifying = timed(space.verify)
    print(f"{name:30}{COUNT / recording:12,.0f}{lookup * 1000:12.0f}{COUNT / verifying:12,.0f}")


def main():
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as servers:
        folder, started = Path(temporary), {}
        Virtuoso.max_rows = 10_000  # as Debian ships it
        for kind in (PostgreSQL, OxigraphServer, Virtuoso):
            try:
                started[kind] = servers.enter_context(running(kind))
            except pytest.skip.Exception as missing:
                print(f"Skipped: {missing}.")
        os.environ["PGPASSWORD"] = PostgreSQL.password
        os.environ["PROVGRAPH_GRAPHS_USER"], os.environ["PROVGRAPH_GRAPHS_PASSWORD"] = Virtuoso.credentials
        sizes(folder, postgres := started.get(PostgreSQL))
        print(f"\n{f'{COUNT:,} coarse documents':30}{'recorded/s':>12}{'lookup, ms':>12}{'verified/s':>12}")
        pace(folder, "SQLite, embedded (baseline)", None, None)
        for name, kind in (("embedded", None), ("Oxigraph server", OxigraphServer), ("Virtuoso", Virtuoso)):
            if postgres and (kind is None or kind in started):
                pace(folder, f"PostgreSQL, {name}", postgres, started.get(kind))


if __name__ == "__main__":
    main()

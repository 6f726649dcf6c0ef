"""Recording coarse documents to disk, beside building the same records with `prov` and loading them into Oxigraph.

    python benchmarks/bench_recording.py [DOCUMENTS] [BASELINE_DOCUMENTS]

The baseline's cost for each document does not fall as they grow, so by default it runs on fewer.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

PG = "urn:provgraph:ns#"


def with_provgraph(count, folder, granularity):
    import provgraph

    with provgraph.open(folder) as space:
        with space.job("bench", granularity) as job, job.step("map", type="mapping") as step:
            for n in range(count):
                step.record(f"/final/{n}.json", sources=[f"/staging/{n}.json"])
        assert granularity == "off" or space.lineage(f"/final/{count - 1}.json").edges


def with_prov(count, folder, _):
    import pyoxigraph as ox
    from prov.model import ProvDocument

    store, graph, now, batch = ox.Store(Path(folder, "graphs")), ox.NamedNode("urn:job"), datetime.now(UTC), []
    with Path(folder, "records.xml").open("w") as records:
        for n in range(count):
            record = ProvDocument()
            pg = record.add_namespace("pg", PG)
            record.add_namespace("id", "urn:provgraph:id:")
            user = record.agent("id:user", {"prov:label": "etl", "prov:type": pg["User"]})
            job = record.activity("id:job", now, None, {"prov:label": "bench", "prov:type": pg["Execution"]})
            details = {"pg:ofJob": job.identifier, "pg:number": 1, "pg:stepType": "mapping", "pg:granularity": "coarse"}
            step = record.activity("id:step", now, None, {"prov:label": "map", "prov:type": pg["StepRun"], **details})
            record.association(job, user, identifier="id:q1")
            record.association(step, user, identifier="id:q2")
            version = {"prov:type": pg["DocumentVersion"], "pg:namespace": "default"}
            target = record.entity(f"id:v{n}", {"prov:label": f"/final/{n}.json", "pg:number": 1, **version})
            source = record.entity(f"id:s{n}", {"prov:label": f"/staging/{n}.json", "pg:number": 0, **version})
            record.specialization(target, f"id:o{n}")
            record.generation(target, step, datetime.now(UTC), identifier=f"id:g{n}")
            record.derivation(target, source, step, identifier=f"id:e{n}")
            records.write(record.serialize(format="xml"))
            batch.append(record.serialize(format="rdf", rdf_format="nt"))
            if len(batch) == 5000 or n == count - 1:
                store.bulk_load("".join(batch), ox.RdfFormat.N_TRIPLES, to_graph=graph)
                batch = []
    store.flush()


def measure(work, count, granularity="coarse"):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        work(count, folder, granularity)
        seconds = time.perf_counter() - start
        size = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return count / seconds, peak, size / count


def report(name, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:  # a process each, so that peak memory is its own
        rate, peak, size = pool.apply(measure, arguments)
    print(
        f"{name:<10}{arguments[1]:>8,} documents {rate:>9,.0f} a second, peak {peak:3.0f} MB, {size:6,.0f} bytes each"
    )
    return rate


if __name__ == "__main__":
    documents, sample = (*map(int, sys.argv[1:]), *(100_000, 5_000)[len(sys.argv) - 1 :])
    baseline = report("prov", with_prov, sample)
    report("off", with_provgraph, documents, "off")
    report("coarse", with_provgraph, documents // 5)
    print(f"{report('coarse', with_provgraph, documents) / baseline:.1f} times the baseline; target 5, under 500 MB.")

"""Recording coarse documents to disk, beside `prov` and beside Oxigraph's own load of the same quads.

    python benchmarks/bench_recording.py [DOCUMENTS] [PROV_DOCUMENTS]

With `prov` the cost of each document does not fall as they grow, so by default it runs on fewer.
"""

import tempfile
import time
from datetime import UTC, datetime
from itertools import count as counting
from pathlib import Path

from measuring import alone, arguments, size_of, verdict

PG = "urn:provgraph:ns#"


def with_provgraph(count, folder, granularity, copies=None):
    """It leaves each batch of quads in the folder `copies`, at its own expense."""
    import provgraph
    from provgraph.storage.oxigraph import Oxigraph

    add, numbers = Oxigraph.add, counting()

    def copying(graphs, quads):
        Path(copies, f"{next(numbers):06}.nq").write_text(quads)
        add(graphs, quads)

    if copies:
        Oxigraph.add = copying
    start = time.perf_counter()
    with provgraph.open(folder) as space:
        with space.job("bench", granularity) as job, job.step("map", type="mapping") as step:
            for n in range(count):
                step.record(f"/final/{n}.json", sources=[f"/staging/{n}.json"])
        assert granularity == "off" or space.lineage(f"/final/{count - 1}.json").edges
    return time.perf_counter() - start


def with_oxigraph(_, folder, copies):
    """The same batches by the same call, into a store that stays open. Reading the text is not timed."""
    from provgraph.storage.oxigraph import Oxigraph

    graphs, seconds = Oxigraph(Path(folder)), 0
    for path in sorted(Path(copies).iterdir()):
        quads = path.read_text()
        seconds -= time.perf_counter()
        graphs.add(quads)
        seconds += time.perf_counter()
    seconds -= time.perf_counter()
    graphs.close()
    return seconds + time.perf_counter()


def with_prov(count, folder):
    import pyoxigraph as ox
    from prov.model import ProvDocument

    start = time.perf_counter()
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
    return time.perf_counter() - start


def report(name, work, count, *given):
    """Documents a second, and peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        seconds, peak = alone(work, count, folder, *given)
        size = size_of(folder) / count
    rate = count / seconds
    print(f"{name:<10}{count:>8,} documents {rate:>9,.0f} a second, peak {peak:3.0f} MB, {size:6,.0f} bytes each")
    return rate, peak


def main(documents, sample):
    by_prov, _ = report("prov", with_prov, sample)
    report("off", with_provgraph, documents, "off")
    tenth, _ = report("coarse", with_provgraph, documents // 10, "coarse")
    with tempfile.TemporaryDirectory() as copies:
        rate, peak = report("coarse", with_provgraph, documents, "coarse", copies)
        raw, _ = report("raw quads", with_oxigraph, documents, copies)
    print(f"{rate / by_prov:.1f} times the rate of prov; {verdict(8, rate >= 8 * by_prov)}")
    print(f"{rate / raw:.0%} of the rate of the raw quads; {verdict('60%', rate >= 0.6 * raw)}")
    longer = 10 * tenth / rate
    scaling = verdict("12, in 2 GB", longer <= 12 and peak < 2000)
    print(f"Ten times the documents take {longer:.1f} times as long; {scaling}")


if __name__ == "__main__":
    main(*arguments(100_000, 3_000))

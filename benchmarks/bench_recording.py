"""Recording documents to disk: coarse ones beside `prov` and Oxigraph's own load, and fine ones beside coarse ones.

    python benchmarks/bench_recording.py [DOCUMENTS] [PROV_DOCUMENTS]

With `prov` the cost of each document does not fall as they grow, so by default it runs on fewer.
"""

import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count as counting
from pathlib import Path
from typing import NamedTuple

from measuring import alone, arguments, size_of, verdict

PROPERTIES = {name: f"/customer/{name}" for name in ("id", "name", "email", "city", "updated")}


class Cost(NamedTuple):
    """Of one document."""

    seconds: float
    cpu: float
    size: float
    peak: float


@contextmanager
def timed(spent):
    """Add a block's elapsed time and processor time to a pair."""
    start = time.perf_counter(), time.process_time()
    yield
    spent[:] = spent[0] + time.perf_counter() - start[0], spent[1] + time.process_time() - start[1]


def with_provgraph(count, folder, granularity, many=False, copies=None):
    """It leaves each batch of quads in the folder `copies`, at its own expense."""
    import provgraph
    from provgraph.storage.oxigraph import Oxigraph

    add, numbers = Oxigraph.add, counting()

    def copying(graphs, quads):
        Path(copies, f"{next(numbers):06}.nq").write_text(quads)
        add(graphs, quads)

    if copies:
        Oxigraph.add = copying
    properties = PROPERTIES if granularity == "fine" else None
    uris, sources = ([f"/{stage}/{n}.json" for n in range(count)] for stage in ("final", "staging"))
    open_space = provgraph.open  # imports are timed on neither side
    with (
        timed(spent := [0, 0]),
        open_space(folder) as space,
        space.job("bench", granularity) as job,
        job.step("map", type="mapping") as step,
    ):
        if many:
            step.record_many(uris, sources, properties)
        else:
            for uri, source in zip(uris, sources, strict=True):
                step.record(uri, [source], properties)
    with provgraph.open(folder) as space:
        assert len(space.lineage(uris[-1] + ".city" * bool(properties)).edges) == 1
    return spent


def with_oxigraph(_, folder, copies):
    """The same batches by the same call, into a store that stays open. Reading the text is not timed."""
    from provgraph.storage.oxigraph import Oxigraph

    graphs, spent = Oxigraph(Path(folder)), [0, 0]
    for path in sorted(Path(copies).iterdir()):
        quads = path.read_text()
        with timed(spent):
            graphs.add(quads)
    with timed(spent):
        graphs.close()
    return spent


def with_prov(count, folder):
    """Five statements for each document: its version, its source, the step, the generation and the derivation."""
    import pyoxigraph as ox
    from prov.model import ProvDocument

    def forms(n):
        record = ProvDocument()
        pg = record.add_namespace("pg", "urn:provgraph:ns#")
        record.add_namespace("id", "urn:provgraph:id:")
        step = record.activity("id:step", now, None, {"prov:label": "map", "prov:type": pg["StepRun"]})
        version = {"prov:type": pg["DocumentVersion"], "pg:namespace": "default"}
        target = record.entity(f"id:v{n}", {"prov:label": f"/final/{n}.json", "pg:number": 1, **version})
        source = record.entity(f"id:s{n}", {"prov:label": f"/staging/{n}.json", "pg:number": 0, **version})
        record.generation(target, step, datetime.now(UTC), identifier=f"id:g{n}")
        record.derivation(target, source)
        return record.serialize(format="xml"), record.serialize(format="rdf", rdf_format="nt")

    graph, now, batch = ox.NamedNode("urn:job"), datetime.now(UTC), []
    forms(0)  # which imports the serializers
    with timed(spent := [0, 0]), Path(folder, "records.xml").open("w") as records:
        store = ox.Store(Path(folder, "graphs"))
        for n in range(count):
            xml, triples = forms(n)
            records.write(xml)
            batch.append(triples)
            if len(batch) == 5000 or n == count - 1:
                store.bulk_load("".join(batch), ox.RdfFormat.N_TRIPLES, to_graph=graph)
                batch = []
        store.flush()
    return spent


def report(name, work, count, *given):
    with tempfile.TemporaryDirectory() as folder:
        (seconds, cpu), peak = alone(work, count, folder, *given)
        cost = Cost(seconds / count, cpu / count, size_of(folder) / count, peak)
    print(
        f"{name:<12}{count:>8,} documents {1 / cost.seconds:>7,.0f} a second, {cost.cpu * 1e6:5,.0f} µs of CPU and "
        f"{cost.size:6,.0f} bytes each, peak {peak:3.0f} MB"
    )
    return cost


def main(documents, sample):
    by_prov = report("prov", with_prov, sample)
    coarse = report("coarse", with_provgraph, documents, "coarse")
    fine = report("fine", with_provgraph, documents, "fine")
    report("record_many", with_provgraph, documents, "fine", True)
    tenth = report("coarse", with_provgraph, documents // 10, "coarse")
    with tempfile.TemporaryDirectory() as copies, tempfile.TemporaryDirectory() as folder:
        alone(with_provgraph, documents // 10, folder, "coarse", False, copies)
        raw = report("its quads", with_oxigraph, documents // 10, copies)
    ratio = by_prov.seconds / coarse.seconds
    print(f"Coarse records have {ratio:.1f} times the rate of prov; {verdict(8, ratio >= 8)}")
    print(f"Oxigraph alone loads their quads at {by_prov.seconds / raw.seconds:.1f} times the rate of prov")
    for what, ratio in (("time", fine.seconds / coarse.seconds), ("disk", fine.size / coarse.size)):
        print(f"A fine record takes {ratio:.2f} times the {what} of a coarse one; {verdict(1.5, ratio <= 1.5)}")
    longer = 10 * coarse.seconds / tenth.seconds
    scaling = verdict("12, in 2 GB", longer <= 12 and coarse.peak < 2000)
    print(f"Ten times the documents take {longer:.1f} times as long; {scaling}")


if __name__ == "__main__":
    main(*arguments(50_000, 3_000))

"""Loading one PROV-XML file, beside reading it with `prov`, writing both forms and loading those into Oxigraph."""

import tempfile
from pathlib import Path

import pyoxigraph as ox
from measuring import medians
from prov.model import ProvDocument

import provgraph

STEPS = 1000


def pipeline():
    document = ProvDocument()
    document.add_namespace("ex", "http://example.org/")
    for step in range(STEPS):
        document.entity(f"ex:e{step + 1}", {"prov:label": f"Output {step}", "ex:rows": step})
        document.activity(f"ex:a{step}", "2024-01-01T00:00:00Z")
        document.used(f"ex:a{step}", f"ex:e{step}")
        document.wasGeneratedBy(f"ex:e{step + 1}", f"ex:a{step}", "2024-01-01T00:00:01Z")
        document.wasAssociatedWith(f"ex:a{step}", "ex:scheduler")
    return document.serialize(format="xml")


def with_provgraph(path):
    with provgraph.open(":memory:") as space:
        assert space.load(path).ok


def with_prov(path):
    document = ProvDocument.deserialize(path, format="xml")
    document.serialize(format="xml")
    ox.Store().load(document.serialize(format="rdf"), ox.RdfFormat.TRIG)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pipeline.provx")
        path.write_text(pipeline(), encoding="utf-8")
        works = {"provgraph, with lineage": lambda: with_provgraph(path), "prov, without": lambda: with_prov(path)}
        for name, seconds in medians(works, rounds=3).items():
            print(f"{seconds:6.2f} s  {STEPS * 5 / seconds:7,.0f} statements/s  {name}")

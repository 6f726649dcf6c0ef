"""What many tests need: the public corpus, and edges as short text."""

import json
import runpy
import subprocess
import sys
import textwrap
from functools import cache
from pathlib import Path

import pytest
from lxml import etree

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"


def shared(path):
    """A file or folder of the public test data, which lies beside the checkout. Skips the test where it does not."""
    if not (SHARED / path).exists():
        pytest.skip(f"../shared/{path} is not here")
    return SHARED / path


@cache
def prov_schema():
    return etree.XMLSchema(etree.parse(shared("corpus/prov/w3c-schemas/prov.xsd")))


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def arrow(edge):
    """`a.x -> b.y data`, with `opaque` after an edge that stands for unknown columns."""
    source = ".".join(filter(None, (edge.source_dataset, edge.source_column)))
    target = ".".join(filter(None, (edge.target_dataset, edge.target_column)))
    return f"{source} -> {target} {edge.kind}" + (" opaque" if edge.opaque else "")


def arrows(edges):
    """Leaves out the dataset-level data edges that only stand beside column edges."""
    return {arrow(e) for e in edges if e.source_column or e.target_column or e.opaque or e.kind != "data"}


def names(trace):
    return {node.name for node in trace.nodes}


def quads_of(space):
    """All that the engine holds."""
    rows = space.query("SELECT ?s ?p ?o ?g WHERE { GRAPH ?g { ?s ?p ?o } }").render("json")
    return {
        tuple(tuple(sorted(row[name].items())) for name in "spog") for row in json.loads(rows)["results"]["bindings"]
    }


def in_process(code, *arguments, **options):
    """Start Python code in a process of its own."""
    return subprocess.Popen([sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)], text=True, **options)


def run_pipeline(space, granularity="fine"):
    """The sample pipeline in `data/`."""
    steps = runpy.run_path(ROOT / "data/pipeline/customers.py")
    with space.job("customers", granularity=granularity, namespace="final", user="etl") as job:
        steps["master"](job, steps["map_fields"](job, steps["ingest"](job)))

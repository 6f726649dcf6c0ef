"""Helpers for many tests: the public test data, and edges as short text."""

import json
import os
import runpy
import subprocess
import sys
import textwrap
from functools import cache
from pathlib import Path

import pytest
from lxml import etree

from provgraph.records.schema import record_schema

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
W3C_SCHEMA = "corpus/prov/w3c-schemas/prov.xsd"


def has_shared(path):
    """Return whether a file or folder of the public test data, which lies beside the checkout, is there.

    In CI it must be, and the test fails if it is not.
    """
    if not (SHARED / path).exists() and os.environ.get("CI") == "true":
        pytest.fail(f"../shared/{path} is missing, and CI must run every test.", pytrace=False)
    return (SHARED / path).exists()


def shared(path):
    """Return a file or folder of the public test data. If it is missing, skip the test, or fail it in CI."""
    if not has_shared(path):
        pytest.skip(f"../shared/{path} is missing")
    return SHARED / path


def shared_cases(path):
    """Return the cases in a JSON Lines file of the public test data, for `parametrize`.

    If the file is missing there is one placeholder, so that the test still runs and can call `shared`.
    """
    if not (SHARED / path).exists():
        return [{"id": "missing"}]
    return [json.loads(line) for line in (SHARED / path).read_text(encoding="utf-8").splitlines()]


@cache
def prov_schema():
    """Return the W3C's PROV-XML schema or, in a clone without the public test data, the one that `verify` uses."""
    return etree.XMLSchema(etree.parse(SHARED / W3C_SCHEMA)) if has_shared(W3C_SCHEMA) else record_schema()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def arrow(edge):
    """Return `a.x -> b.y data`, with `opaque` after an edge that stands for unknown columns."""
    source = ".".join(filter(None, (edge.source_dataset, edge.source_column)))
    target = ".".join(filter(None, (edge.target_dataset, edge.target_column)))
    return f"{source} -> {target} {edge.kind}" + (" opaque" if edge.opaque else "")


def arrows(edges):
    """Return the `arrow` of each edge, except dataset-level data edges that only summarise column edges."""
    return {arrow(e) for e in edges if e.source_column or e.target_column or e.opaque or e.kind != "data"}


def names(trace):
    return {node.name for node in trace.nodes}


def quads_of(space):
    """Return every quad in the space's graphs."""
    rows = space.query("SELECT ?s ?p ?o ?g WHERE { GRAPH ?g { ?s ?p ?o } }").render("json")
    return {
        tuple(tuple(sorted(row[name].items())) for name in "spog") for row in json.loads(rows)["results"]["bindings"]
    }


def in_process(code, *arguments, **options):
    """Start Python code in a process of its own."""
    return subprocess.Popen([sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)], text=True, **options)


def run_pipeline(space, granularity="fine"):
    """Run the sample pipeline in `data/`."""
    steps = runpy.run_path(ROOT / "data/pipeline/customers.py")
    with space.job("customers", granularity=granularity, namespace="final", user="etl") as job:
        steps["master"](job, steps["map_fields"](job, steps["ingest"](job)))

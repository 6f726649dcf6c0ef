"""The product as a user gets it: built, installed elsewhere with its own dependencies only, and run."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, has_shared, shared

ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PROVGRAPH_"))}


def call(*words, **options):
    done = subprocess.run(list(map(str, words)), env=ENVIRONMENT, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_the_installed_package_does_the_main_job(how, tmp_path):
    copy = tmp_path / "copy"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist"))
    if how == "wheel":
        call(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", copy)  # by way of the source archive
        (package,) = (tmp_path / "dist").glob("*.whl")
    else:
        for words in ("init -q", "add .", "-c user.name=test -c user.email=test@localhost commit -qm copy"):
            call("git", *words.split(), cwd=copy)
        package = f"git+{copy.as_uri()}"
    call(sys.executable, "-m", "venv", "--without-pip", "venv")
    python, provgraph = (tmp_path / "venv/bin" / name for name in ("python", "provgraph"))
    options = ["-q", "--no-compile", "-c", ROOT / "constraints.txt"]
    call(sys.executable, "-m", "pip", "--python", python, "install", *options, package)
    shutil.rmtree(copy)

    assert "[row control] accounting.invoice.status" in call(provgraph, "demo")
    assert "unit_price" in call(provgraph, "query", "-t", "original-sources", "-p", "node=amount_eur")
    (bundled,) = (tmp_path / "venv").glob("lib/*/site-packages/provgraph/bundled")
    assert (bundled / "ontologies/provgraph.ttl").exists()
    assert "shop.csv" in call(python, bundled / "data/pipeline/customers.py")
    call(provgraph, "export", "--format", "prov-json", "-o", "all.json")
    if has_shared("corpus/sql/mimic"):
        call(provgraph, "load", shared("corpus/sql/mimic"), "--dialect", "postgres")
        tree = call(provgraph, "lineage", "sepsis3.sofa_score", "--control", "complete", "--control-kind", "column")
        assert "chemistry.creatinine" in tree
        assert "complete_blood_count.platelet" in tree
        impact = call(provgraph, "impact", "chartevents.valuenum", "--control", "complete", "--format", "json")
        assert "sofa_score" in {node["column"] for node in json.loads(impact)["nodes"]}

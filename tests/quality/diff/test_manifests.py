"""Real dbt writes the manifests."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import provgraph
from tests.servers import program
from tests.support import ROOT, write

PROJECT = {
    "dbt_project.yml": "name: bikes\nprofile: bikes\nflags: {send_anonymous_usage_stats: false}",
    "profiles.yml": """bikes: {target: dev, outputs: {dev: {type: duckdb, path: bikes.duckdb, schema: prod},
        ci: {type: duckdb, path: scratch.duckdb, schema: pr_17}}}""",
    "seeds/docks.csv": "dock,city\n1,Ghent\n",
    "models/sources.yml": "sources: [{name: raw, tables: [{name: rides}]}]",
    "models/tests.yml": "models:\n- name: stg\n  columns:\n  - {name: fare, data_tests: [not_null]}",
    "models/stg.sql": """select id, dock, cents / 100 as fare, '{{ invocation_id }}' || id as run
        from {{ source('raw', 'rides') }} {% if target.name == 'ci' %} where id < 9 {% endif %}""",
    "models/fct.sql": """{{ config(schema='marts') }} select s.fare, {{ dbt.concat(['s.id', 's.run']) }} as code, d.*
        from {{ ref('stg') }} s join {{ ref('docks') }} d using (dock)""",
}
COMPILE = """import pathlib; from dbt.cli.main import dbtRunner
def compile(folder, *words):
    result = dbtRunner().invoke(["--quiet", "compile", "--target-path", f"../{folder}", *words])
    assert result.success, result.exception
compile("dev"); compile("ci", "-t", "ci"); compile("partial", "-t", "ci", "-s", "stg")
model = pathlib.Path("models/stg.sql"); text = model.read_text()
model.write_text(text.replace("as fare", "as price")); compile("broken", "-t", "ci", "-s", "stg")
model.write_text(text)"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    python = Path(program("dbt", str(ROOT / ".tools/dbt/bin").lstrip("/"))).with_name("python")
    folder = tmp_path_factory.mktemp("dbt")
    environment = {**os.environ, "DO_NOT_TRACK": "1", "PYTHONPATH": ""}
    project = write(folder / "project", PROJECT)
    ran = subprocess.run([python, "-c", COMPILE], cwd=project, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return folder


def is_silent(diff):
    assert (diff.changes, diff.errors, diff.unchecked) == ([], [], [])


def test_real_manifests(built, run, tmp_path):
    """One test, so that only one worker runs dbt."""
    for one, other in [("ci", "dev"), ("partial", "dev"), ("project", "ci")]:
        is_silent(provgraph.diff(built / one, built / other))

    for other, name in (("dev/manifest.json", "bikes.prod.stg"), ("project", "scratch.pr_17.stg")):
        diff = provgraph.diff(built / "broken/manifest.json", built / other)
        found = [(one.dataset, one.column, need.kind) for one in diff.changes for need in one.needs]
        assert found == [(name, "fare", "model"), (name, "fare", "test")]

    # Only one side has the checkout, and so the seed's columns, around it.
    shutil.copytree(built / "project", "checkout")
    shutil.copytree(built / "partial", "checkout/target")
    is_silent(provgraph.diff("checkout/target/manifest.json", built / "dev/manifest.json"))
    is_silent(provgraph.diff("checkout", built / "project"))

    shutil.copytree(built / "dev", "target")
    run("load", "target")
    for name, status in [("partial", 0), ("broken", 1)]:
        shutil.copyfile(built / name / "manifest.json", "target/manifest.json")
        ran = run("diff", *([built / name, "--against", "target"] if status else ["target"]))
        assert (ran.code, "no change" in ran.out) == (status, not status), ran

    run("space", "create", "tasks")
    shutil.copytree(built / "dev", "target", dirs_exist_ok=True)
    assert run("--space", "tasks", "task", "add", "dbt", "target").code == 0
    run("--space", "tasks", "task", "run", "dbt")
    assert "no change" in run("--space", "tasks", "diff", built / "partial", "--against", "dbt").out

    # Without a profile, a stored checkout has the names of its last compile, or of none.
    (tmp_path / "checkout/profiles.yml").unlink()
    for compiled in ("dev", None):
        shutil.rmtree("checkout/target")
        if compiled:
            shutil.copytree(built / compiled, "checkout/target")
        with provgraph.open(":memory:") as space:
            space.load("checkout", dialect="duckdb")
            shutil.copytree(built / "partial", "checkout/target", dirs_exist_ok=True)
            is_silent(space.diff_folder("checkout"))

    manifest = json.loads((built / "ci/manifest.json").read_text())
    manifest["nodes"]["seed.bikes.docks"]["checksum"]["checksum"] = "0"
    (tmp_path / "other.json").write_text(json.dumps(manifest))
    assert [one.file for one in provgraph.diff("other.json", built / "dev").unchecked] == ["seeds/docks.csv"]

    (tmp_path / "other.json").write_text(json.dumps(manifest)[:5000])
    assert run("diff", "other.json", "--against", built / "dev").code == 2

"""Real dbt is the judge: a bare checkout must give what dbt's own manifest gives."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import provgraph
from tests.servers import program
from tests.support import ROOT, arrow

BIKES = Path(__file__).with_name("bikes")
SOURCES = """CREATE SCHEMA raw; CREATE TABLE raw.riders (email text, city text, country text, changed timestamp);
CREATE TABLE raw.ride_events (ride_id int, bike_id int, rider_email text, method text, started timestamp,
ended timestamp, dock text, cents int, tip_cents int)"""
BUILD = """import duckdb, sys; from dbt.cli.main import dbtRunner
with duckdb.connect("bikes.duckdb") as database: database.execute(sys.argv[1])
for command in ("deps", "build", "docs generate"):
    result = dbtRunner().invoke(["--quiet", *command.split()])
    assert result.success, (command, result.exception)"""


def column_edges(space):
    return {(arrow(edge), edge.assumed) for edge in space.edges() if edge.source_column}


def places(space):
    return {(arrow(edge), edge.job) for edge in space.edges() if edge.source_column}


def test_checkout_gives_the_edges_of_the_manifest(tmp_path):
    python = Path(program("dbt", str(ROOT / ".tools/dbt/bin").lstrip("/"))).with_name("python")
    project = shutil.copytree(BIKES, tmp_path / "bikes")
    with provgraph.open(":memory:") as bare, provgraph.open(":memory:") as built:
        bare.load(project)
        environment = {**os.environ, "DO_NOT_TRACK": "1", "PYTHONPATH": ""}
        ran = subprocess.run(
            [python, "-c", BUILD, SOURCES], cwd=project, env=environment, capture_output=True, text=True
        )
        if ran.returncode:
            pytest.fail(ran.stdout + ran.stderr)
        report = built.load(project / "target")
        assert [(file.path, file.problems) for file in report.files if file.problems] == []
        assert column_edges(bare) == column_edges(built)
        assert len(column_edges(built)) > 60
        assert places(bare) <= places(built)
        for question in (
            lambda space: {(one.name, one.tag) for one in space.tags() if not one.inherited_from},
            lambda space: {(one.column, one.job) for one in space.impact("ride_log").references},
        ):
            assert question(bare) == question(built) != set()

        before = places(built), len(built.edges())
        built.load(project)  # and so both
        assert (places(built), len(built.edges())) == before
        assert [job.name for job in built.jobs() if "/compiled/" in job.name or "/dbt_packages/" in job.name] == []

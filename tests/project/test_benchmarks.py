"""The benchmarks that reach inside the package still run, on very little data. No time is judged."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[2] / "benchmarks"


def output(script, *words, given=None):
    done = subprocess.run(
        [sys.executable, FOLDER / script, *words], input=given, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("bench_warehouse.py 2 10", "a recursive CTE that reaches 1,626 edges"),
        ("bench_recording.py 30 3", "times the disk of a coarse one"),
        ("bench_union.py 2", "as a set"),
    ],
)
def test_a_benchmark_runs_to_its_end(command, said):
    assert said in output(*command.split())


@pytest.mark.parametrize(("tool", "edges"), [("provgraph", 3), ("sqlglot-quickest", 1)])
def test_the_sql_benchmark_counts_each_tools_edges(tool, edges):
    corpora = {"small": [{"a": {"x": "int", "y": "int"}}, {"b": "CREATE TABLE b AS SELECT x FROM a WHERE y > 0"}]}
    assert json.loads(output("sql_tools.py", tool, given=json.dumps(corpora)))["small"]["b"][1] == edges


def test_the_repository_benchmark_counts_failures_and_leaves_constants_out(tmp_path):
    (tmp_path / "fares.sql").write_text("SELECT cents FROM rides")
    (tmp_path / "more.sql").write_text(
        "CREATE VIEW v AS SELECT cents FROM fares;\nINSERT INTO t VALUES (1);\n"
        "CREATE VIEW w AS SELECT * FROM u;\nSELECT (;"
    )
    printed = output("bench_repositories.py", f"{tmp_path}:postgres")
    assert all(part in printed for part in ("2 of 4 (50.0%)", "1; left out: 1", "1 of 1 (100.0%); from outside: 2"))

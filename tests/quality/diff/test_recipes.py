"""The recipes for CI in the manual are valid, and their commands work in a clone such as CI makes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.servers import program
from tests.support import ROOT, write

GITHUB, GITLAB = re.findall(
    r"^```yaml\n(.*?)^```", (ROOT / "docs/guides/pull-requests.md").read_text(), re.MULTILINE | re.DOTALL
)


def test_actionlint_accepts_the_workflow(tmp_path):
    actionlint = Path(program("actionlint", str(ROOT / ".tools/actionlint/bin").lstrip("/")))
    environment = {**os.environ, "PATH": f"{actionlint.parent}{os.pathsep}{os.environ['PATH']}"}  # for shellcheck
    write(tmp_path, {"good.yml": GITHUB, "bad.yml": GITHUB.replace("github.token", "github.tokn")})
    good, bad = (
        subprocess.run([actionlint, name], env=environment, capture_output=True, text=True)
        for name in ("good.yml", "bad.yml")
    )
    assert (good.returncode, good.stdout, bad.returncode) == (0, "", 1)


@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_a_recipe_fails_a_breaking_change_and_leaves_its_report(service, commit, git, tmp_path):
    commit({"ddl.sql": "CREATE TABLE t (a int, b int)", "v.sql": "CREATE VIEW v AS SELECT b FROM t"})
    commit({"ddl.sql": "CREATE TABLE t (a int)"})
    git("clone", ".", ".clone")
    steps = yaml.safe_load(GITHUB)["jobs"]["lineage"]["steps"]
    command = steps[-2]["run"] if service == "github" else yaml.safe_load(GITLAB)["lineage"]["script"][0]
    clone = tmp_path / ".clone"
    variables = {"GITHUB_BASE_REF": "main", "RUNNER_TEMP": str(clone)}
    variables |= {"CI_MERGE_REQUEST_DIFF_BASE_SHA": git("rev-parse", "main").strip()}
    script = f'provgraph() {{ "$PYTHON" -m provgraph "$@"; }}\n{command}'
    environment = {**os.environ, **variables, "PYTHON": sys.executable}
    ran = subprocess.run(["bash", "-ec", script], cwd=clone, env=environment, capture_output=True, text=True)
    assert ran.returncode == 1, ran.stderr
    assert ("::error file=v.sql,line=1," if service == "github" else "needed by v.sql:1") in ran.stdout
    assert (clone / "lineage.md").read_text().startswith("## Lineage: breaking changes\n")

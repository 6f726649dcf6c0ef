import subprocess

import pytest

import provgraph
from tests.support import write


@pytest.fixture
def git(tmp_path, monkeypatch):
    """Run git in the test's folder, without the user's configuration."""
    for name in ("GLOBAL", "SYSTEM"):
        monkeypatch.setenv(f"GIT_CONFIG_{name}", "/dev/null")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))

    def git(*words):
        who = ["-c", "user.name=Tester", "-c", "user.email=tester@example.org"]
        return subprocess.run(["git", *who, *map(str, words)], check=True, capture_output=True, text=True).stdout

    return git


@pytest.fixture
def commit(git, tmp_path):
    """Write files and commit them. The first commit is on `main`, and the branch `pr` starts from it."""

    def commit(files):
        is_first = not (tmp_path / ".git").exists()
        if is_first:
            git("init", "-b", "main")
        write(tmp_path, files)
        git("add", "-A")
        git("commit", "-m", "Change")
        if is_first:
            git("switch", "-c", "pr")

    return commit


@pytest.fixture
def compared(tmp_path):
    """Compare two folders. The second is the first with some files replaced, or deleted by None."""

    def compared(files, edits, dialect="postgres", **options):
        write(tmp_path / "base", files)
        write(tmp_path / "pr", {name: text for name, text in (files | edits).items() if text is not None})
        return provgraph.diff("pr", "base", dialect=dialect, **options)

    return compared

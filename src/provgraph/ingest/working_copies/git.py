"""Asks git what a change consists of. Nothing in the checkout is written."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from provgraph.model.errors import ProvgraphError

_DEEPEN = (
    "This is a shallow clone. Fetch the history of both branches: with `fetch-depth: 0` in GitHub Actions, "
    "`GIT_DEPTH: 0` in GitLab CI, or `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`."
)


class GitError(ProvgraphError):
    """Git is not installed, or has refused a command."""


@dataclass(frozen=True, slots=True)
class Repository:
    top: Path

    @classmethod
    def around(cls, path: Path) -> "Repository":
        top = cls(path if path.is_dir() else path.parent)._git("rev-parse", "--show-toplevel")
        return cls(Path(top.removesuffix("\n")).resolve())

    def _git(self, *words: str, given: str = "", variables: Mapping[str, str] | None = None) -> str:
        environment = {**os.environ, "GIT_OPTIONAL_LOCKS": "0", **(variables or {})}
        try:
            done = subprocess.run(
                ["git", *words], cwd=self.top, env=environment, input=os.fsencode(given), capture_output=True
            )
        except FileNotFoundError:
            raise GitError("git is not installed.") from None
        if done.returncode:
            raise GitError(done.stderr.decode(errors="replace").strip() or f"`git {words[0]}` failed.")
        return os.fsdecode(done.stdout)

    def _paths(self, *words: str) -> list[str]:
        return self._git(words[0], "-z", *words[1:]).split("\0")[:-1]

    def commit(self, revision: str) -> str | None:
        """Return the commit that a revision names. A CI checkout often has a branch only as `origin`'s."""
        for name in (revision, f"origin/{revision}") if revision.isprintable() else ():
            try:
                return self._git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}").strip()
            except GitError:
                continue
        return None

    def advice(self) -> str:
        """Return what to do about a revision that is not there."""
        return _DEEPEN if self._git("rev-parse", "--is-shallow-repository").strip() == "true" else "Fetch it first."

    def merge_base(self, commit: str, name: str) -> str:
        """Return the commit at which the checkout left another, which is what a pull request is compared with."""
        heads = ["HEAD", *filter(None, [self.commit("MERGE_HEAD")])]
        try:
            return self._git("merge-base", commit, *heads).strip()
        except GitError:
            raise GitError(f'"{name}" and this checkout have no commit in common here. {self.advice()}') from None

    def tracked(self) -> list[str]:
        return self._paths("ls-files", "--cached")

    def sparse(self) -> list[str]:
        """Return the tracked files that a sparse checkout leaves out."""
        skipped = (entry[2:] for entry in self._paths("ls-files", "-t") if entry[0] == "S")
        return [path for path in skipped if not os.path.lexists(self.top / path)]

    def untracked(self) -> list[str]:
        """Return the new files that git does not ignore. Another repository inside this one is not part of it."""
        return [path for path in self._paths("ls-files", "--others", "--exclude-standard") if not path.endswith("/")]

    def changed(self, commit: str) -> dict[str, bool]:
        """Return the tracked paths that differ from a commit, each with whether the commit has it."""
        fields = self._paths("diff", "--name-status", "--no-renames", "--ignore-submodules=dirty", commit, "--")
        return {path: status != "A" for status, path in zip(fields[::2], fields[1::2], strict=True)}

    def extract(self, commit: str, paths: Iterable[str], folder: Path) -> None:
        """Write files of a commit into a folder as a checkout would, with the same line ends and filters."""
        with TemporaryDirectory() as scratch:
            variables = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
            self._git("-c", "core.splitIndex=false", "read-tree", "--no-sparse-checkout", commit, variables=variables)
            listed = "".join(f"{path}\0" for path in paths)
            self._git("checkout-index", "-f", "-z", "--stdin", f"--prefix={folder}/", given=listed, variables=variables)

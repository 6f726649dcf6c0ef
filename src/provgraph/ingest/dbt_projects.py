"""Finds the dbt projects and manifests among the files of a load, and makes a job of each of their files."""

import posixpath
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from provgraph.model.errors import InputError
from provgraph.model.lineage import Settings
from provgraph.readers.files.companions import CompanionFiles, Tree
from provgraph.readers.projects.dbt.checkout import BUILD_OUTPUT, Checkout
from provgraph.readers.projects.dbt.jobs import project_jobs
from provgraph.readers.projects.dbt.manifest import manifest_project, manifest_root
from provgraph.readers.projects.dbt.nodes import Project, ProjectFile
from provgraph.readers.projects.dbt.packages import PROJECT_FILE, Package, joined_path, with_packages


@dataclass(slots=True)
class DbtFiles:
    """Sorts files into dbt's jobs, skipped files and errors, by their paths in the tree."""

    tree: Tree
    paths: Collection[str]
    job_of: Callable[[str], str]
    settings_of: Callable[[str], Settings]  # by job
    may_add: Callable[[str], bool]  # whether a checkout's file that is not among the paths may be a job
    jobs: dict[str, tuple[bytes, CompanionFiles, Settings]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    errors: dict[str, InputError] = field(default_factory=dict)

    def find(self, manifests: Mapping[str, bytes], top: str | None) -> None:
        """Fill `jobs`, `skipped` and `errors`. A checkout wins over its manifest. No job is named from above `top`."""
        checkouts = []
        for root, settings in self._roots().items():
            with self._guarded(root):
                (checkout := Checkout(self.tree, root, settings)).parse()
                checkouts.append(checkout)
        models = [node for checkout in checkouts for node in checkout.project.of_kind("model")]
        for checkout in checkouts:
            with self._guarded(checkout.project.root):
                self._add(
                    checkout.finish(models),
                    joined_path(checkout.project.root, PROJECT_FILE),
                    checkout.settings,
                    self.may_add,
                )
        names = {package.name for checkout in checkouts for package in checkout.packages}
        for path, content in manifests.items():
            folder, root = posixpath.dirname(path) or ".", manifest_root(self.tree, path)
            root = folder if top is not None and posixpath.relpath(root, top).startswith("..") else root
            try:
                if path not in self.skipped:
                    settings = self.settings_of(self.job_of(path))
                    project = manifest_project(self.tree, path, content, root, settings)
                    project.skipped |= {joined_path(folder, name) + "/": BUILD_OUTPUT for name in ("compiled", "run")}
                    project.files.setdefault(path, ProjectFile()).content = content
                    if project.settings["name"] in names:
                        project.files, project.skipped[path] = {}, BUILD_OUTPUT
                    self._add(project, path, settings, lambda _: True)
            except Exception as error:
                self.errors[path] = _as_input_error(error)

    @contextmanager
    def _guarded(self, root: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the reader's own fault must cost only this project
            self._refuse(root, _as_input_error(error))

    def _add(self, project: Project, head: str, settings: Settings, may_add: Callable[[str], bool]) -> None:
        """Add a project's jobs. If its `head` file is loaded, so are all the others that `may_add` allows."""
        whole = head in self.paths
        wanted = [path for path in project.files if path in self.paths or (whole and may_add(path))]
        for path, content, companions in project_jobs(project, head, self.job_of, wanted):
            self.jobs.setdefault(path, (content, companions, settings))
        folders = [(folder, note) for folder, note in project.skipped.items() if folder.endswith("/")]
        for path in self.paths:
            notes = (note for folder, note in folders if path.startswith(folder))
            if note := project.skipped.get(path) or next(notes, None):
                self.skipped.setdefault(path, note)

    def _roots(self) -> dict[str, Settings]:
        """Return each project to read, with the options that most of its files among the paths have.

        A package that another project of the checkout installs is read as that project builds it. That is how a package
        gets its inputs and variables, usually from a project in a folder just below its own.
        """
        tree = self.tree
        above = {root for folder in set(map(posixpath.dirname, self.paths)) for root in _projects_above(tree, folder)}
        below = (
            joined_path(root, name) for root in above for name, is_folder in tree.listing(root).items() if is_folder
        )
        packages: dict[str, list[Package]] = {}
        for root in sorted(above | {folder for folder in below if PROJECT_FILE in tree.listing(folder)}):
            try:
                packages[root] = with_packages(tree, Package.at(tree, root))
            except InputError as error:
                self._refuse(root, error)
        installed = tuple(members[0].installed + "/" for members in packages.values())
        self.errors = {path: error for path, error in self.errors.items() if not path.startswith(installed)}
        roots: dict[str, Settings] = {}
        for root, members in sorted(packages.items(), key=lambda item: -len(item[1])):
            is_package = root.startswith(installed) or any(
                root == package.root for other in roots for package in packages[other]
            )
            files = (path for package in members for path in package.all_files(tree) if path in self.paths)
            if not is_package and (usual := Counter(self.settings_of(self.job_of(path)) for path in files)):
                roots[root] = usual.most_common(1)[0][0]
        return roots

    def _refuse(self, root: str, error: InputError) -> None:
        """Fail a project and its models, which would get wrong names without its settings."""
        self.errors[joined_path(root, PROJECT_FILE)] = error
        for path, _ in Package(root, {}).files(self.tree, "model"):
            if path.lower().endswith(".sql"):
                self.errors[path] = InputError(f"its {PROJECT_FILE} cannot be read.")


def _as_input_error(error: Exception) -> InputError:
    failed = f"the dbt reader failed on this project ({type(error).__name__}: {error!s:.200})."
    return error if isinstance(error, InputError) else InputError(failed)


def _projects_above(tree: Tree, folder: str) -> Iterator[str]:
    while listing := tree.listing(folder := folder or "."):
        if PROJECT_FILE in listing:
            yield folder
        if folder in (".", "/"):
            return
        folder = posixpath.dirname(folder)

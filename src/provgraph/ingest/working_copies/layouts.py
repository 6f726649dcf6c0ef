"""Lays out the two sides of a change as folders that differ only by that change."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from provgraph.ingest.discover import MAX_FILE_BYTES, NO_FILES, walk
from provgraph.ingest.working_copies import dbt_artifacts
from provgraph.ingest.working_copies.git import Repository
from provgraph.model.errors import InputError, ProvgraphError
from provgraph.model.quality import Remark
from provgraph.readers.files.companions import DiskTree
from provgraph.readers.files.json import Object
from provgraph.readers.projects.dbt.packages import PROJECT_FILE, Package, with_packages
from provgraph.readers.sql.migrations.placement import placement_of

_PACKAGE_LISTS = ("packages.yml", "dependencies.yml", "package-lock.yml")


@dataclass(slots=True)
class Layout:
    """The two folders to load, and how to name and choose their files."""

    before: Path
    after: Path
    home: Path  # the folder that both stand for
    prefix: str  # what the names of their jobs start with
    wanted: tuple[Callable[[str], bool], Callable[[str], bool]]  # the files to read of each, by their paths in it
    unchecked: list[Remark] = field(default_factory=list)
    is_unchanged: bool = False  # the two are known to have the same files

    def shown(self, path: str) -> str:
        return f"{self.prefix}/{path}" if self.prefix else path


def of_revision(path: Path, repository: Repository, commit: str, stage: Path) -> Layout:
    """Lay out a checkout and one of its commits.

    Files that git ignores are left out, as in a fresh clone, except those that dbt needs.
    """
    top, before, after = repository.top, stage / "before", stage / "after"
    changed, tracked = repository.changed(commit), repository.tracked()
    folders = [folder.relative_to(top).as_posix() for folder in scope_of(path, top) if folder.is_relative_to(top)]
    wanted = _within(folders)
    layout = Layout(before, after, top, "", (wanted, wanted))
    files = [*tracked, *(untracked := repository.untracked())]
    layout.is_unchanged = not changed and not untracked
    if not any(map(wanted, (*files, *changed))) and not any(_within([name])(folders[0]) for name in tracked):
        raise ProvgraphError(f"git tracks nothing at {path}, so no revision has it. Compare it with a copy of its own.")
    submodules = [name for name in tracked if (top / name).is_dir() and not (top / name).is_symlink()]
    for name in (name for name in submodules if name in changed and (wanted(name) or _within([name])(folders[0]))):
        layout.unchecked.append(Remark(name, None, "the submodule is at another commit. Its changes are not compared."))
    inner = [file.relative_to(top).as_posix() for name in submodules for file in _files(top / name)]
    _copy(top, after, [*files, *inner])
    _copy(top, before, [*(name for name in tracked if name not in changed), *inner])
    repository.extract(commit, (name for name, was in changed.items() if was and name not in submodules), before)
    if absent := list(filter(wanted, repository.sparse())):
        repository.extract("HEAD", absent, after)
        repository.extract("HEAD", (name for name in absent if name not in changed), before)
    for project in _projects(name for name in (*files, *changed) if wanted(name)):
        _share_dbt_files(layout, project, [top / project])
    return layout


def of_folders(path: Path, other: Path, stage: Path) -> Layout:
    """Lay out two folders. They are read in place, unless they hold dbt projects."""
    scopes = [scope_of(other), scope_of(path)]
    if scopes[0][0] == scopes[1][0]:  # two folders of one project
        scopes = [[other], [path]]
    tops = [Path(os.path.commonpath(scope)) for scope in scopes]
    layouts = [[folder.relative_to(top) for folder in scope] for top, scope in zip(tops, scopes, strict=True)]
    if layouts[0][0] != layouts[1][0]:  # only one has its local packages around it
        scopes, tops = [scopes[0][:1], scopes[1][:1]], [scopes[0][0], scopes[1][0]]
    # One may lie inside the other, as a second work tree often does.
    listed = [
        {
            file.relative_to(top).as_posix()
            for folder in scope
            for file in _files(folder)
            if not (apart.is_relative_to(folder) and apart != folder and file.is_relative_to(apart))
        }
        for top, scope, apart in zip(tops, scopes, (path, other), strict=True)
    ]
    if not (projects := _projects(listed[0] | listed[1])):
        return Layout(tops[0], tops[1], tops[1], prefix_of(tops[1]), (listed[0].__contains__, listed[1].__contains__))
    layout = Layout(stage / "before", stage / "after", tops[1], prefix_of(tops[1]), (bool, bool))
    for top, folder, files in zip(tops, (layout.before, layout.after), listed, strict=True):
        _copy(top, folder, files)
    for project in projects:
        _share_dbt_files(layout, project, [top / project for top in reversed(tops)])
    return layout


def of_files(path: Path, other: Path, stage: Path) -> Layout:
    layout = Layout(stage / "before", stage / "after", path.parent, prefix_of(path.parent), (bool, bool))
    for source, folder in ((other, layout.before), (path, layout.after)):
        shutil.copyfile(source, folder / path.name)
    return layout


def of_manifests(path: Path, other: Path, stage: Path, prefix: str | None = None) -> Layout:
    """Lay out two manifests, or a manifest and a checkout.

    A manifest without a checkout around it takes lines and seeds from the other side's.
    """
    manifests = [dbt_artifacts.manifest_at(side) for side in (other, path)]
    roots = [
        dbt_artifacts.checkout_around(manifest) if manifest else side
        for manifest, side in zip(manifests, (other, path), strict=True)
    ]
    home = roots[1] or roots[0] or Path.cwd()
    old, new = (_is_manifest if manifest else bool for manifest in manifests)
    layout = Layout(stage / "before", stage / "after", home, prefix_of(home) if prefix is None else prefix, (old, new))
    for root, folder in zip(roots, (layout.before, layout.after), strict=True):
        if source := root or roots[0] or roots[1]:
            _copy(source, folder, _project_files(source))
    packages = {package.name for root in roots if root for package in _packages(root)} if None in manifests else None
    pair = dbt_artifacts.comparable(manifests[0], manifests[1], packages)
    for built, folder in zip(pair, (layout.before, layout.after), strict=True):
        built.write(folder / "target")
    if None not in manifests and (None in roots or roots[0] == roots[1]):
        message = "the seed has changed, and a manifest does not hold its columns. Compare the checkouts."
        layout.unchecked += (Remark(layout.shown(seed), None, message) for seed in dbt_artifacts.changed_seeds(*pair))
    return layout


def for_targets(folder: Path, targets: Mapping[str, Object], stage: Path) -> Path:
    """Return the folder, or a copy in which its dbt projects were last compiled for these targets, by their paths.

    Without a profile, a checkout's tables are named after its last compile.
    """
    builds = {}
    for root, target in ((folder / project, target) for project, target in targets.items()):
        for package in _packages(root)[:1] if not (root / "profiles.yml").exists() else ():
            with suppress(OSError, ProvgraphError):
                build = dbt_artifacts.Build.at(
                    (built := Path(package.folder("target-path", "target"))) / "manifest.json"
                )
                if root in built.parents and (not target.get("schema") or dbt_artifacts.moved_to(build, target)):
                    builds[built] = build if target.get("schema") else None
    if not builds:
        return folder
    scope = {folder, *(package for built in builds for package in scope_of(built.parent)[1:])}
    top = Path(os.path.commonpath(scope))
    files = (file for part in scope for file in _files(part) if builds.keys().isdisjoint(file.parents))
    _copy(top, stage, (file.relative_to(top).as_posix() for file in files))
    for built, retargeted in builds.items():
        if retargeted:
            retargeted.write(stage / built.relative_to(top))
    return stage / folder.relative_to(top)


def _is_manifest(path: str) -> bool:
    return path == "target/manifest.json"


def prefix_of(folder: Path) -> str:
    """Return a folder's path from the working folder, or nothing if it is not below that."""
    here = Path.cwd().resolve()
    return folder.relative_to(here).as_posix() if folder.is_relative_to(here) and folder != here else ""


def scope_of(path: Path, top: Path | None = None) -> list[Path]:
    """Return the path, or the dbt project or series of migrations that it is a part of, and then local packages."""
    above = (
        parent
        for parent in path.parents
        if (parent / PROJECT_FILE).is_file() and (not top or parent.is_relative_to(top))
    )
    if (root := next(above, None)) and any((root / name).is_relative_to(path) for name in _project_files(root)):
        path = root
    elif path.is_file() and (migration := placement_of(path.as_posix())) and migration.certain:
        series = Path(migration.place.series)  # a migration means nothing without those before it
        path = series if series in path.parents and (not top or series.is_relative_to(top)) else path.parent
    projects = [path, *(file.parent for file in path.glob(f"*/{PROJECT_FILE}"))] if path.is_dir() else []
    packages = {Path(package.root) for project in projects for package in _packages(project)}
    return [path, *sorted(package for package in packages if not package.is_relative_to(path))]


def _packages(project: Path) -> list[Package]:
    """Return a dbt project and its packages. Reading it will say why, if there are none."""
    tree = DiskTree(Path(project.anchor))
    with suppress(InputError):
        if (project / PROJECT_FILE).is_file():
            return with_packages(tree, Package.at(tree, project.as_posix()))
    return []


def _project_files(project: Path) -> list[str]:
    tree = DiskTree(Path(project.anchor))
    paths = [Path(path) for package in _packages(project) for path in package.all_files(tree)]
    paths += (project / name for name in _PACKAGE_LISTS)
    return [path.relative_to(project).as_posix() for path in paths if path.is_relative_to(project)]


def _projects(files: Iterable[str]) -> list[str]:
    return sorted({Path(file).parent.as_posix() for file in files if Path(file).name == PROJECT_FILE})


def _share_dbt_files(layout: Layout, project: str, sources: list[Path]) -> None:
    """Give both sides the packages that one lacks, one profile, and the same part of what dbt last built."""
    copies = [side / project for side in (layout.before, layout.after) if (side / project / PROJECT_FILE).is_file()]
    has_own_packages = True
    for source in sources:
        for package in _packages(source)[:1]:
            installed = Path(os.path.relpath(package.installed, source))
            has_own_packages &= all((copy / installed).is_dir() for copy in copies)
            for copy in copies if ".." not in installed.parts and (source / installed).is_dir() else ():
                if not (copy / installed).exists():
                    files = (file.relative_to(source).as_posix() for file in _files(source / installed))
                    _copy(source, copy, files, hidden=True)
    profiles = (folder / "profiles.yml" for folder in (*sources, *copies))
    if profile := next((file.read_bytes() for file in profiles if file.is_file()), None):
        for copy in copies:
            (copy / "profiles.yml").unlink(missing_ok=True)  # it may be a link
            (copy / "profiles.yml").write_bytes(profile)
    targets = [
        (source, Path(package.folder("target-path", "target")))
        for source in sources
        for package in _packages(source)[:1]
    ]
    inside = [(target, target.relative_to(source)) for source, target in targets if source in target.parents]
    built = next(filter(None, (dbt_artifacts.last_build(target) for target, _ in inside)), None)
    for copy, part in ((copy, part) for copy in copies for _, part in inside if not (copy / part).is_symlink()):
        shutil.rmtree(copy / part, ignore_errors=True)
        if built:
            built.write(copy / part)
    for name in _PACKAGE_LISTS if copies[1:] and not has_own_packages else ():
        if len({dbt_artifacts.packages_listed(copy / name) for copy in copies}) > 1:
            message = "it names other packages, and what changes in those is not compared."
            layout.unchecked.append(Remark(layout.shown(Path(project, name).as_posix()), None, message))


def _within(folders: list[str]) -> Callable[[str], bool]:
    starts = tuple("" if folder == "." else folder + "/" for folder in folders)
    return lambda path: f"{path}/".startswith(starts)


def _files(folder: Path) -> Iterator[Path]:
    """Yield a folder's files. One that cannot be listed is an error, as it might hide a part of the change."""
    for path, error in walk(folder):
        if error and error != NO_FILES:
            raise ProvgraphError(f"{path}: {error}")
        if not error:
            yield path


def _copy(source: Path, folder: Path, paths: Iterable[str], hidden: bool = False) -> None:
    """Copy some files. A link within the source leads to the copy, and a file too large to read is only linked."""
    for path in paths:
        old, new = source / path, folder / path
        if (not hidden and "/." in f"/{path}") or os.path.lexists(new) or not (old.is_symlink() or old.is_file()):
            continue
        if not Path(os.path.realpath(new.parent)).is_relative_to(folder):  # never write through a link
            continue
        new.parent.mkdir(parents=True, exist_ok=True)
        if old.is_symlink():
            real = Path(os.path.realpath(old))
            new.symlink_to(folder / real.relative_to(source) if real.is_relative_to(source) else real)
        elif old.stat().st_size > MAX_FILE_BYTES or not os.access(old, os.R_OK):
            new.symlink_to(old)
        else:
            shutil.copyfile(old, new)

"""Reads a folder with a dbt_project.yml: its settings, its files, and the packages that it installs."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from provgraph.model.errors import InputError
from provgraph.model.lineage import Settings
from provgraph.readers.files.companions import Tree
from provgraph.readers.files.json import Object, object_at, objects_at, text_at, texts_at
from provgraph.readers.files.yaml import parse_yaml

PROJECT_FILE = "dbt_project.yml"

_MAX_DEPTH = 30
# The settings that list a kind's folders, the older name last, and the default.
_PATHS = {
    "model": (("model-paths", "source-paths"), "models"),
    "seed": (("seed-paths", "data-paths"), "seeds"),
    "snapshot": (("snapshot-paths",), "snapshots"),
    "macro": (("macro-paths",), "macros"),
    "test": (("test-paths",), "tests"),
    "analysis": (("analysis-paths",), "analyses"),
}


def joined_path(folder: str, *names: str) -> str:
    return posixpath.normpath(posixpath.join(folder, *(name.replace("\\", "/") for name in names)))


def file_in(tree: Tree, path: str) -> bytes | None:
    """Return a file's content, or None if there is no such file."""
    folder, name = posixpath.split(path)
    return tree.content(path) if tree.listing(folder or ".").get(name) is False else None


def yaml_in(tree: Tree, path: str, encoding: str | None = None) -> Object:
    """Return the mapping in a YAML file. It is empty if the file is missing, or has only comments."""
    content = file_in(tree, path)
    value = parse_yaml(content, encoding) if content and content.strip() else None
    if value is not None and not isinstance(value, dict):
        raise InputError("the YAML is not a mapping of names to values.")
    return value or {}


@dataclass(frozen=True, slots=True)
class Package:
    """A dbt project or package: its folder, and the fields of its dbt_project.yml."""

    root: str
    fields: Object

    @classmethod
    def at(cls, tree: Tree, root: str) -> "Package":
        return cls(root, yaml_in(tree, joined_path(root, PROJECT_FILE)))

    @property
    def name(self) -> str:
        return text_at(self.fields, "name") or posixpath.basename(self.root)

    @property
    def installed(self) -> str:
        return self.folder("packages-install-path", "dbt_packages")

    def folder(self, setting: str, default: str) -> str:
        """Return the folder that a setting names. One that is missing or a template gives the default."""
        given = text_at(self.fields, setting)
        return joined_path(self.root, default if not given or "{{" in given else given)

    def files(self, tree: Tree, kind: str) -> Iterator[tuple[str, list[str]]]:
        """Yield each file in the folders for a kind of node, with the subfolders that lead to it."""
        settings, default = _PATHS[kind]
        folders = next(filter(None, (texts_at(self.fields, setting) for setting in settings)), [default])
        pending: list[tuple[str, list[str]]] = [(joined_path(self.root, folder), []) for folder in folders]
        excluded = {self.installed, self.folder("target-path", "target")}
        for folder, subfolders in pending:
            for name, is_folder in sorted(tree.listing(folder).items()):
                path = joined_path(folder, name)
                if not is_folder and not name.startswith("."):
                    yield path, subfolders
                elif not name.startswith(".") and len(subfolders) < _MAX_DEPTH and path not in excluded:
                    pending.append((path, [*subfolders, name]))

    def all_files(self, tree: Tree) -> Iterator[str]:
        yield joined_path(self.root, PROJECT_FILE)
        yield from (path for kind in _PATHS for path, _ in self.files(tree, kind))

    def local_packages(self, tree: Tree) -> list[str]:
        """Return the folders of the packages that it installs from the same checkout."""
        listed: list[Object] = []
        for name in ("packages.yml", "dependencies.yml"):
            with suppress(InputError):  # then its packages count as not installed, and their macros are reported
                listed += objects_at(yaml_in(tree, joined_path(self.root, name)), "packages")
        folders = (joined_path(self.root, local) for entry in listed if (local := text_at(entry, "local")))
        return [folder for folder in folders if PROJECT_FILE in tree.listing(folder)]


def with_packages(tree: Tree, root: Package) -> list[Package]:
    """Return the project, then its packages. A local package is read from its source, not its installed copy."""
    packages = {root.name: root}

    def add(folder: str) -> None:
        with suppress(InputError):
            package = Package.at(tree, folder)
            if packages.setdefault(package.name, package) is package:
                for local in package.local_packages(tree):
                    add(local)

    installed = [joined_path(root.installed, name) for name in sorted(tree.listing(root.installed))]
    for folder in (*root.local_packages(tree), *(path for path in installed if PROJECT_FILE in tree.listing(path))):
        add(folder)
    return list(packages.values())


def variables_of(packages: Sequence[Package], settings: Settings) -> Object:
    """Return the variables of each package, and the dispatch order.

    `--var` overrides the root project, which overrides the package itself.
    """
    root, given = packages[0], {name: _typed(value) for name, value in settings.variables}
    scopes = {}
    for package in packages:
        declared = (
            object_at(project.fields, "vars", *path) for project in (package, root) for path in ((), (package.name,))
        )
        scopes[package.name] = {name: value for values in (*declared, given) for name, value in values.items()}
    orders = objects_at(root.fields, "dispatch")
    dispatch = {text_at(order, "macro_namespace"): texts_at(order, "search_order") for order in orders}
    return {"vars": scopes, "given": dict(settings.variables), "dispatch": dispatch}


def _typed(value: str) -> Any:
    """Parse a variable's value as YAML, as dbt does for `--vars`."""
    try:
        return parse_yaml(value.encode())
    except InputError:
        return value

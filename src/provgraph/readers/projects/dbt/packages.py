"""A folder with a dbt_project.yml: its settings, its files, and the packages that it installs."""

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
    folder, name = posixpath.split(path)
    return tree.content(path) if tree.listing(folder or ".").get(name) is False else None


def yaml_in(tree: Tree, path: str, encoding: str | None = None) -> Object:
    """A file that is missing, or has only comments, is empty."""
    content = file_in(tree, path)
    value = parse_yaml(content, encoding) if content and content.strip() else None
    if value is not None and not isinstance(value, dict):
        raise InputError("the YAML is not a mapping of names to values.")
    return value or {}


@dataclass(frozen=True, slots=True)
class Package:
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
        given = text_at(self.fields, setting)
        return joined_path(self.root, default if not given or "{{" in given else given)

    def files(self, tree: Tree, kind: str) -> Iterator[tuple[str, list[str]]]:
        """Each file of a kind's folders, with the folders that lie between."""
        settings, default = _PATHS[kind]
        folders = next(filter(None, (texts_at(self.fields, setting) for setting in settings)), [default])
        pending: list[tuple[str, list[str]]] = [(joined_path(self.root, folder), []) for folder in folders]
        apart = {self.installed, self.folder("target-path", "target")}
        for folder, between in pending:
            for name, is_folder in sorted(tree.listing(folder).items()):
                path = joined_path(folder, name)
                if not is_folder and not name.startswith("."):
                    yield path, between
                elif not name.startswith(".") and len(between) < _MAX_DEPTH and path not in apart:
                    pending.append((path, [*between, name]))

    def all_files(self, tree: Tree) -> Iterator[str]:
        yield joined_path(self.root, PROJECT_FILE)
        yield from (path for kind in _PATHS for path, _ in self.files(tree, kind))

    def local_packages(self, tree: Tree) -> list[str]:
        """The folders that it installs from the same checkout."""
        listed: list[Object] = []
        for name in ("packages.yml", "dependencies.yml"):
            with suppress(InputError):  # then its packages count as not installed, and their macros are reported
                listed += objects_at(yaml_in(tree, joined_path(self.root, name)), "packages")
        folders = (joined_path(self.root, local) for one in listed if (local := text_at(one, "local")))
        return [folder for folder in folders if PROJECT_FILE in tree.listing(folder)]


def with_packages(tree: Tree, root: Package) -> list[Package]:
    """The project first. A local package is read where it is written, and not from its installed copy."""
    found = {root.name: root}

    def add(folder: str) -> None:
        with suppress(InputError):
            package = Package.at(tree, folder)
            if found.setdefault(package.name, package) is package:
                for local in package.local_packages(tree):
                    add(local)

    installed = [joined_path(root.installed, name) for name in sorted(tree.listing(root.installed))]
    for folder in (*root.local_packages(tree), *(one for one in installed if PROJECT_FILE in tree.listing(one))):
        add(folder)
    return list(found.values())


def variables_of(packages: Sequence[Package], settings: Settings) -> Object:
    """What `var` gives in each package: `--var` wins over the root project, and that over the package itself."""
    root, given = packages[0], {name: _typed(value) for name, value in settings.variables}
    scopes = {}
    for package in packages:
        own = (object_at(one.fields, "vars", *path) for one in (package, root) for path in ((), (package.name,)))
        scopes[package.name] = {name: value for values in (*own, given) for name, value in values.items()}
    orders = objects_at(root.fields, "dispatch")
    dispatch = {text_at(one, "macro_namespace"): texts_at(one, "search_order") for one in orders}
    return {"vars": scopes, "given": dict(settings.variables), "dispatch": dispatch}


def _typed(value: str) -> Any:
    """dbt reads the values of `--vars` as YAML."""
    try:
        return parse_yaml(value.encode())
    except InputError:
        return value

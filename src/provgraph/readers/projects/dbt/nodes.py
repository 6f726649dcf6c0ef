"""A project's nodes, in the form that dbt's manifest has, and the lookup behind `ref` and `source`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from provgraph.readers.files.json import Object, text_at, texts_at

BUILT = ("model", "snapshot")
TABLES = (*BUILT, "seed", "source")

_QUOTED = r"""\s*['"]([^'"]+)['"]\s*"""
_CALL = re.compile(
    rf"""\b(ref|source|metric)\s*\((?:{_QUOTED},)?{_QUOTED}(?:,\s*v(?:ersion)?\s*=\s*['"]?([\w.]+)['"]?\s*)?\)"""
)


class Ref(NamedTuple):
    """A call of `ref`, `source` or `metric`."""

    function: str
    within: str  # the package, or the source's name
    name: str
    version: str = ""


def refs_in(text: str) -> list[Ref]:
    """Return the calls of `ref`, `source` and `metric` whose arguments are constants."""
    return [Ref(*call) for call in _CALL.findall(text)]


@dataclass(frozen=True, slots=True)
class DbtNode:
    """A node with dbt's fields.

    It may also have `line`, `catalog` (its entry in catalog.json), `error` and `missing`.
    """

    id: str
    fields: Object

    def text(self, *path: str) -> str:
        return text_at(self.fields, *path)

    @property
    def kind(self) -> str:
        return self.text("resource_type") or self.id.partition(".")[0]

    @property
    def name(self) -> str:
        return self.text("name") or self.id.rpartition(".")[2]

    @property
    def package(self) -> str:
        return self.text("package_name")

    @property
    def identifier(self) -> str:
        return self.text("identifier") or self.text("alias") or self.name

    @property
    def cte_name(self) -> str:
        """The name of an ephemeral model's CTE in the models that use it."""
        return "__dbt__cte__" + re.sub(r"\W", "_", self.identifier)

    @property
    def line(self) -> int:
        return line_of(self.fields)

    @property
    def materialized(self) -> str:
        return self.text("config", "materialized")

    @property
    def is_ephemeral(self) -> bool:
        return self.materialized == "ephemeral"

    @property
    def has_table(self) -> bool:
        return self.kind in TABLES and not self.is_ephemeral

    @property
    def parents(self) -> list[str]:
        return list(dict.fromkeys(texts_at(self.fields, "depends_on", "nodes")))

    @property
    def raw(self) -> str:
        return self.text("raw_code")

    @property
    def compiled(self) -> str:
        return self.text("compiled_code")


def line_of(fields: Object, default: int = 1) -> int:
    return line if isinstance(line := fields.get("line"), int) else default


class Index:
    """Finds nodes by reference."""

    def __init__(self, nodes: Iterable[DbtNode], root: str) -> None:
        self._root = root
        self._named: defaultdict[tuple[str, str], list[DbtNode]] = defaultdict(list)
        for node in nodes:
            function = "ref" if node.kind in (*BUILT, "seed") else node.kind
            self._named[function, node.name].append(node)

    def find(self, ref: Ref, package: str) -> DbtNode | None:
        """Return the node that a reference means. Like dbt, prefer the root project, then the caller's package."""
        owner = "source_name" if ref.function == "source" else "package_name"
        candidates = [
            node
            for node in self._named.get((ref.function, ref.name), ())
            if ref.within in ("", node.text(owner))
            and str(node.fields.get("version") or "") == (ref.version or str(node.fields.get("latest_version") or ""))
        ]
        return min(candidates, key=lambda node: (node.package != self._root, node.package != package), default=None)


@dataclass(slots=True)
class ProjectFile:
    content: bytes | None = None  # None if it is only known from a manifest
    nodes: list[DbtNode] = field(default_factory=list)


@dataclass(slots=True)
class Project:
    """A dbt project and its packages. Paths are those of the tree that it was read from."""

    root: str
    settings: Object  # what all templates see: name, dialect, adapter, target, vars and dispatch
    macros: dict[str, dict[str, str]] = field(default_factory=dict)  # the sources, by package and name
    nodes: dict[str, DbtNode] = field(default_factory=dict)
    files: dict[str, ProjectFile] = field(default_factory=dict)  # each is a job
    skipped: dict[str, str] = field(default_factory=dict)  # why a file, or a folder/, is not a job

    def add(self, path: str, node: DbtNode, content: bytes | None = None) -> None:
        self.nodes[node.id] = node
        self.files.setdefault(path, ProjectFile(content)).nodes.append(node)

    def add_error(self, path: str, message: str, line: int = 1, content: bytes | None = None) -> None:
        """Record an error, which is reported when its file is read."""
        self.files.setdefault(path, ProjectFile(content)).nodes.append(
            DbtNode("error", {"error": message, "line": line})
        )

    def of_kind(self, *kinds: str) -> Iterator[DbtNode]:
        return (node for node in self.nodes.values() if node.kind in kinds)

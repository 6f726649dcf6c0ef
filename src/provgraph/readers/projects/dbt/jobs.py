"""Splits a project into one job for each file, and gives each job only the part of the project that it needs.

That part is stored as the job's companions. So a job can be read again without its checkout, and an edit makes new
revisions only of the files that it can affect.
"""

import json
import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256

from provgraph.model.errors import InputError
from provgraph.readers.files.companions import CompanionFiles
from provgraph.readers.files.json import Object, objects_at, text_at, texts_at
from provgraph.readers.projects.dbt.configs import HOOKS
from provgraph.readers.projects.dbt.macros import MacroUsage
from provgraph.readers.projects.dbt.nodes import TABLES, DbtNode, Project
from provgraph.readers.projects.dbt.templates import Shared
from provgraph.readers.registry import Source

SUFFIX = ".dbt"  # of the companions' names
_NODES = "dbt nodes"
_SETTINGS = "dbt project "  # followed by the project's folder, spelled as in a job's name
_SEMANTIC = ("semantic_model", "metric", "saved_query", "exposure")
_NAME_FIELDS = ["name", "resource_type", "package_name", "database", "schema", "alias", "identifier", "relation_name"]
_NAME_FIELDS += ["source_name", "version", "latest_version", "missing"]


class Blobs:
    """A store of JSON values by digest, so that each is sent to the sandbox only once."""

    def __init__(self) -> None:
        self.contents: dict[str, bytes] = {}

    def add(self, value: object) -> str:
        return self.add_bytes(_packed(value))

    def add_bytes(self, content: bytes) -> str:
        self.contents[digest := sha256(content).hexdigest()] = content
        return digest

    def answer(self, _: str, digest: str) -> bytes:
        return self.contents[digest]


def _packed(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), default=str).encode()


def project_jobs(
    project: Project, head: str, job_of: Callable[[str], str], paths: Iterable[str]
) -> Iterator[tuple[str, bytes, CompanionFiles]]:
    """Yield each file's path, content and companions.

    The file `head` also lists all the project's jobs, so that those which have left it can be retired.
    """
    blobs, uses = Blobs(), MacroUsage(project.macros)
    settings, graph = blobs.add(project.settings), ""
    libraries: dict[object, str] = {}
    variables = [text for scope in project.settings["vars"].values() for text in _texts_in(scope) if "{" in text]
    settings_pattern = _SETTINGS + job_of(project.root)
    for path, file in ((path, project.files[path]) for path in paths):
        related = _related(project, file.nodes)
        keys, uses_graph = uses.reached([*variables, *_templates([*file.nodes, *related.values()])])
        if keys not in libraries:
            library: dict[str, dict[str, str]] = {package: {} for package in project.macros}
            for package, name in keys:
                library[package][name] = project.macros[package][name]
            libraries[keys] = blobs.add(library)
        graph = graph or (blobs.add(_graph(project)) if uses_graph else "")
        shared = {settings_pattern: settings, "dbt macros": libraries[keys]}
        shared |= {"dbt graph": graph} if uses_graph else {}
        listing = {
            "nodes": {f"{position} {node.id}": node.fields for position, node in enumerate(file.nodes)},
            "related": {key: node.fields for key, node in related.items()},
            "shared": shared,
            "members": sorted(map(job_of, project.files)) if path == head else None,
        }
        answers = {pattern: {digest + SUFFIX: blobs.contents[digest]} for pattern, digest in shared.items()}
        answers[_NODES] = {posixpath.basename(job_of(path)) + SUFFIX: _packed(listing)}
        yield path, file.content or b"", answers


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(inner)


def _templates(nodes: Iterable[DbtNode]) -> Iterator[str]:
    for node in nodes:
        yield node.raw
        yield from (text_at(hook, "sql") for when in HOOKS for hook in objects_at(node.fields, "config", when))


def _related(project: Project, nodes: list[DbtNode]) -> dict[str, DbtNode]:
    """Return the nodes that these refer to, also through ephemeral models, and the semantic layer if they use it."""
    pending = list(nodes)
    if any(node.kind in _SEMANTIC for node in nodes):
        pending += project.of_kind("semantic_model", "metric", "saved_query")
    related = {node.id: _outside_view(node) for node in pending[len(nodes) :]}
    for node in pending:
        for key in (*node.parents, *texts_at(node.fields, "may_use")):
            if key not in related and (parent := project.nodes.get(key)):
                related[key] = _outside_view(parent)
                pending += [parent] if parent.is_ephemeral else []
    return related


def _outside_view(node: DbtNode) -> DbtNode:
    """Return the fields of a node that other files need.

    Descriptions and lines are left out, so that editing them changes no other job.
    """
    if node.kind not in TABLES:
        return DbtNode(node.id, _without(node.fields, ("line", "description")))
    fields = {key: node.fields[key] for key in _NAME_FIELDS if node.fields.get(key)}
    fields["config"] = {"materialized": node.materialized}
    if node.is_ephemeral:
        fields |= {key: node.fields.get(key) for key in ("raw_code", "depends_on", "config")}
        fields["compiled_code"] = "" if node.raw else node.compiled
    elif node.kind == "source":
        fields |= _without({key: node.fields.get(key) for key in ("columns", "catalog")}, ("description", "comment"))
    return DbtNode(node.id, fields)


def _without(value: Object, keys: tuple[str, ...]) -> Object:
    """Return a copy without these keys, at any depth. A nested object, such as a column of that name, is kept."""

    def inner(part: object) -> object:
        if isinstance(part, dict):
            return {key: inner(item) for key, item in part.items() if key not in keys or isinstance(item, dict)}
        return [inner(item) for item in part] if isinstance(part, list) else part

    return {key: inner(item) for key, item in value.items() if key not in keys}


def _graph(project: Project) -> Object:
    """Return dbt's `graph` variable, without the fields that lineage cannot depend on."""
    left_out = ("description", "raw_code", "compiled_code", "last_compiled", "catalog", "line", "may_use", "header")
    graph: Object = {"nodes": {}, "sources": {}}
    for node in (node for node in project.of_kind(*TABLES) if not node.fields.get("missing")):
        graph["sources" if node.kind == "source" else "nodes"][node.id] = _without(node.fields, left_out)
    return graph


@dataclass(frozen=True, slots=True)
class Job:
    """One file of a project, as its reader sees it."""

    nodes: list[DbtNode]
    related: dict[str, DbtNode]
    settings: Object
    shared: Shared
    blobs: Blobs


def listing_of(source: Source) -> Object | None:
    """Return the nodes and companions that `project_jobs` listed for a file, or None if it is in no project."""
    listed = next(iter(source.nearby(_NODES).values()), None)
    return json.loads(listed) if listed else None


def job_from(source: Source, listing: Object) -> Job:
    """Rebuild a job from its companions. Raises `InputError` if some are missing."""
    blobs = Blobs()
    for pattern in listing["shared"]:
        for content in source.nearby(pattern).values():
            blobs.add_bytes(content)
    shared = Shared(*listing["shared"].values())
    if not blobs.contents.keys() >= set(listing["shared"].values()):
        raise InputError("the rest of its dbt project did not come with it. Load the project's folder.")
    nodes = [DbtNode(key.partition(" ")[2], fields) for key, fields in listing["nodes"].items()]
    related = {key: DbtNode(key, fields) for key, fields in listing["related"].items()}
    return Job(nodes, related, json.loads(blobs.contents[shared.settings]), shared, blobs)


def sent_companions(job: str, files: Mapping[str, bytes]) -> CompanionFiles | None:
    """Return the companions of a job from the files that a client uploaded with it, or None if any is missing."""
    try:
        shared = json.loads(listed := files[job + SUFFIX])["shared"]
        paths = {pattern: posixpath.join(posixpath.dirname(job), digest + SUFFIX) for pattern, digest in shared.items()}
        answers = {pattern: {posixpath.basename(path): files[path]} for pattern, path in paths.items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return answers | {_NODES: {posixpath.basename(job) + SUFFIX: listed}}


def project_among(patterns: Iterable[str]) -> str | None:
    """Return the folder of the dbt project that a job with these companion patterns belongs to, or None."""
    return next((pattern.removeprefix(_SETTINGS) for pattern in patterns if pattern.startswith(_SETTINGS)), None)

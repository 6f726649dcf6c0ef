"""Cuts a project into one job for each file, and gives each job just the part of the project that it needs.

That part is stored as the job's companions. So a job can be read again without its checkout, and an edit makes new
revisions only of the files that it can reach.
"""

import json
import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256

from provgraph.model.errors import InputError
from provgraph.readers.files.companions import Answers
from provgraph.readers.files.json import Object, objects_at, text_at, texts_at
from provgraph.readers.projects.dbt.configs import HOOKS
from provgraph.readers.projects.dbt.macros import Uses
from provgraph.readers.projects.dbt.nodes import TABLES, DbtNode, Project
from provgraph.readers.projects.dbt.templates import Shared
from provgraph.readers.registry import Source

SUFFIX = ".dbt"  # of the companions' names
_NODES = "dbt nodes"
_SETTINGS = "dbt project "  # and then the project's folder, as a job would name it
_SEMANTIC = ("semantic_model", "metric", "saved_query", "exposure")
_NAMING = ["name", "resource_type", "package_name", "database", "schema", "alias", "identifier", "relation_name"]
_NAMING += ["source_name", "version", "latest_version", "missing"]


class Blobs:
    """JSON that is passed around by its digest."""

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
) -> Iterator[tuple[str, bytes, Answers]]:
    """Each file's path, content and companions. The file `head` lists the project's jobs, so that others retire."""
    blobs, uses = Blobs(), Uses(project.macros)
    settings, graph = blobs.add(project.settings), ""
    libraries: dict[object, str] = {}
    variables = [text for scope in project.settings["vars"].values() for text in _texts_in(scope) if "{" in text]
    own_pattern = _SETTINGS + job_of(project.root)
    for path, file in ((path, project.files[path]) for path in paths):
        related = _related(project, file.nodes)
        keys, uses_graph = uses.reached([*variables, *_templates([*file.nodes, *related.values()])])
        if keys not in libraries:
            library: dict[str, dict[str, str]] = {package: {} for package in project.macros}
            for package, name in keys:
                library[package][name] = project.macros[package][name]
            libraries[keys] = blobs.add(library)
        graph = graph or (blobs.add(_graph(project)) if uses_graph else "")
        shared = {own_pattern: settings, "dbt macros": libraries[keys]}
        shared |= {"dbt graph": graph} if uses_graph else {}
        own = {
            "nodes": {f"{position} {node.id}": node.fields for position, node in enumerate(file.nodes)},
            "related": {key: node.fields for key, node in related.items()},
            "shared": shared,
            "members": sorted(map(job_of, project.files)) if path == head else None,
        }
        answers = {pattern: {digest + SUFFIX: blobs.contents[digest]} for pattern, digest in shared.items()}
        answers[_NODES] = {posixpath.basename(job_of(path)) + SUFFIX: _packed(own)}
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
    """What the nodes refer to, and what the ephemeral models among those refer to."""
    pending = list(nodes)
    if any(node.kind in _SEMANTIC for node in nodes):
        pending += project.of_kind("semantic_model", "metric", "saved_query")
    found = {node.id: _as_seen(node) for node in pending[len(nodes) :]}
    for node in pending:
        for key in (*node.parents, *texts_at(node.fields, "may_use")):
            if key not in found and (parent := project.nodes.get(key)):
                found[key] = _as_seen(parent)
                pending += [parent] if parent.is_ephemeral else []
    return found


def _as_seen(node: DbtNode) -> DbtNode:
    """What other files see of it. Descriptions and lines are left out, so that editing them touches no other job."""
    if node.kind not in TABLES:
        return DbtNode(node.id, _without(node.fields, ("line", "description")))
    fields = {key: node.fields[key] for key in _NAMING if node.fields.get(key)}
    fields["config"] = {"materialized": node.materialized}
    if node.is_ephemeral:
        fields |= {key: node.fields.get(key) for key in ("raw_code", "depends_on", "config")}
        fields["compiled_code"] = "" if node.raw else node.compiled
    elif node.kind == "source":
        fields |= _without({key: node.fields.get(key) for key in ("columns", "catalog")}, ("description", "comment"))
    return DbtNode(node.id, fields)


def _without(value: Object, keys: tuple[str, ...]) -> Object:
    def inner(one: object) -> object:
        if isinstance(one, dict):
            return {key: inner(item) for key, item in one.items() if key not in keys or isinstance(item, dict)}
        return [inner(item) for item in one] if isinstance(one, list) else one

    return {key: inner(item) for key, item in value.items() if key not in keys}


def _graph(project: Project) -> Object:
    """dbt's `graph`, without what no lineage can depend on."""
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
    """What `project_jobs` said of the source, if it is a file of a project."""
    listed = next(iter(source.nearby(_NODES).values()), None)
    return json.loads(listed) if listed else None


def job_from(source: Source, listing: Object) -> Job:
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


def sent_companions(job: str, beside: Mapping[str, bytes]) -> Answers | None:
    """The companions of a job that a client has cut from its project, and has sent as files."""
    try:
        shared = json.loads(listed := beside[job + SUFFIX])["shared"]
        found = {pattern: posixpath.join(posixpath.dirname(job), digest + SUFFIX) for pattern, digest in shared.items()}
        answers = {pattern: {posixpath.basename(path): beside[path]} for pattern, path in found.items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return answers | {_NODES: {posixpath.basename(job) + SUFFIX: listed}}


def project_among(patterns: Iterable[str]) -> str | None:
    """The folder of the project that a job with these companions belongs to."""
    return next((pattern.removeprefix(_SETTINGS) for pattern in patterns if pattern.startswith(_SETTINGS)), None)

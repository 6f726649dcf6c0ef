"""Reads a manifest, of any version, as a project.

A checkout is read into the same kind of project, so both give the same jobs.
"""

import posixpath
import re
from contextlib import suppress

from provgraph.model.errors import InputError
from provgraph.model.lineage import Settings
from provgraph.readers.files.companions import Tree, TreeNearby
from provgraph.readers.files.json import Object, object_at, objects_at, parse_object, text_at
from provgraph.readers.files.text import ascii_head, decode
from provgraph.readers.projects.dbt.nodes import DbtNode, Project
from provgraph.readers.projects.dbt.packages import PROJECT_FILE, Package, file_in, variables_of
from provgraph.readers.projects.dbt.relations import written_name
from provgraph.readers.projects.dbt.targets import dialect_of, manifest_target, template_settings
from provgraph.readers.sql.dialects import GENERIC, rules_for

_SECTIONS = ("sources", "nodes", "semantic_models", "metrics", "saved_queries", "exposures")
_SCHEMA = re.compile(r'"dbt_schema_version"\s*:\s*"[^"]*?/dbt\\?/([\w-]+)\\?/')
# These change with every run of dbt, and would make a revision of every model.
_VOLATILE_FIELDS = {
    "created_at",
    "compiled_path",
    "build_path",
    "root_path",
    "unrendered_config",
    "extra_ctes",
    "checksum",
}
_VOLATILE_FIELDS |= {
    "raw_sql",
    "compiled_sql",
    "injected_sql",
    "compiled",
    "extra_ctes_injected",
    "unrendered_config_call_dict",
}
_FOLDERS = {"model": "models/{}.sql", "snapshot": "snapshots/{}.sql", "seed": "seeds/{}.csv"}


def artifact_kind(content: bytes) -> str | None:
    """Return which dbt artifact a file is, such as "manifest", or None. Before dbt 0.19 they did not say."""
    if not ascii_head(content, 200).startswith("{"):
        return None
    if match := _SCHEMA.search(ascii_head(content)):
        return match[1]
    manifest = ascii_head(content, len(content))
    if match := _SCHEMA.search(manifest):  # its keys have been sorted
        return match[1]
    return "manifest" if all(f'"{key}"' in manifest for key in ("nodes", "parent_map", "child_map", "macros")) else None


def parse_manifest(text: str) -> tuple[Object, list[DbtNode]]:
    """Return a manifest's JSON and its enabled nodes."""
    manifest = parse_object(text)
    if not isinstance(manifest.get("nodes"), dict):
        raise InputError('the manifest has no "nodes". Write it again with `dbt compile`.')
    nodes = []
    for section in _SECTIONS:
        for key, fields in sorted(object_at(manifest, section).items()):
            if not isinstance(fields, dict):
                raise InputError(
                    f'{key[:80]!a} in "{section}" is not an object.', text.count("\n", 0, text.find(key)) + 1
                )
            if object_at(fields, "config").get("enabled") is not False:
                kept = {name: value for name, value in fields.items() if name not in _VOLATILE_FIELDS}
                kept["raw_code"] = text_at(fields, "raw_code") or text_at(fields, "raw_sql")
                # Before dbt 0.19, the text with the ephemeral models in it had a field of its own.
                texts = (text_at(fields, name) for name in ("injected_sql", "compiled_code", "compiled_sql"))
                kept["compiled_code"] = next(filter(None, texts), "")
                nodes.append(DbtNode(key.encode("utf-8", "replace").decode(), kept))
    return manifest, nodes


def manifest_root(tree: Tree, path: str) -> str:
    """Return the folder that a manifest's paths are relative to. Manifests side by side each get their own."""
    folder, name = posixpath.split(path)
    above = posixpath.normpath(posixpath.join(folder, ".."))
    if name.lower() != "manifest.json":
        return posixpath.splitext(path)[0]
    if PROJECT_FILE not in tree.listing(folder or ".") and PROJECT_FILE in tree.listing(above):
        with suppress(InputError):
            if Package.at(tree, above).folder("target-path", "target") == folder:
                return above
    return above if posixpath.basename(folder) == "target" else folder or "."


def manifest_project(tree: Tree, path: str, content: bytes, root: str, settings: Settings) -> Project:
    """Build a project from a manifest. Its adapter overrides `--dialect`, which may be meant for other files."""
    manifest, nodes = parse_manifest(decode(content, settings.encoding))
    adapter = text_at(manifest, "metadata", "adapter_type").lower()
    rules = rules_for(dialect_of(adapter) or settings.dialect or GENERIC)
    packages = [node.package for node in nodes if node.package]
    name = text_at(manifest, "metadata", "project_name") or max(sorted(set(packages)), key=packages.count, default="")
    project = Project(root, template_settings(name, rules, adapter, manifest_target(nodes)))
    if not dialect_of(adapter) and not settings.dialect:
        project.settings["note"] = f'Its adapter "{adapter}" is not known. Name the nearest dialect with --dialect.'
    for macro in objects_at(manifest, "macros"):
        if (package := text_at(macro, "package_name")) not in ("dbt", f"dbt_{adapter}", "dbt_postgres", "dbt_spark"):
            project.macros.setdefault(package, {})[text_at(macro, "name")] = text_at(macro, "macro_sql").strip()
    root_package = Package(root, {"name": name})
    with suppress(InputError):
        root_package = Package.at(tree, root) if PROJECT_FILE in tree.listing(root) else root_package
    project.settings |= variables_of([root_package], settings) | {
        "lacks_variables": PROJECT_FILE not in tree.listing(root)
    }
    owners = {text_at(group, "name"): object_at(group, "owner") for group in objects_at(manifest, "groups")}
    for node in (node for node in nodes if node.kind != "analysis"):
        node.fields["group_owner"] = owners.get(node.text("group") or node.text("config", "group"))
        if node.has_table:
            node.fields["relation_name"] = node.text("relation_name") or written_name(node, rules, {})
        folder = (
            root if node.package in ("", name) else posixpath.join(root_package.installed, _safe_path(node.package))
        )
        file = posixpath.normpath(posixpath.join(folder, _path_of(node)))
        project.add(file, node, _locate(node, file_in(tree, file), settings.encoding))
    add_catalogs(project, tree, path)
    return project


def _safe_path(path: str) -> str:
    """Return a path without the parts that could lead out of the project."""
    return "/".join(part for part in re.split(r"[\\/]", path) if part not in ("", ".", "..") and part.isprintable())


def _path_of(node: DbtNode) -> str:
    usual = _FOLDERS.get(node.kind, "models/schema.yml").format(_safe_path(node.name))
    return _safe_path(node.text("original_file_path")) or usual


def _locate(node: DbtNode, on_disk: bytes | None, encoding: str | None) -> bytes | None:
    """Return the content of a node's file, and set the node's line.

    A manifest has no line numbers, so they come from the checkout if that is present.
    """
    text = ""
    with suppress(InputError):
        text = decode(on_disk, encoding) if on_disk else ""
    if node.kind == "seed":
        node.fields["header"] = header = text.partition("\n")[0]
        return header.encode()
    if not node.text("original_file_path").endswith((".yml", ".yaml")) and (code := node.raw or node.compiled):
        if (start := text.find(node.raw)) < 0 or not node.raw:
            return code.encode()
        node.fields["raw_code"] = "\n" * text.count("\n", 0, start) + node.raw  # dbt strips it
        return on_disk
    names = (
        [node.name]
        if node.kind != "test"
        else [node.text("attached_node").rpartition(".")[2], node.text("column_name")]
    )
    position = 0
    for name in filter(None, names):
        match = re.compile(rf"""name:\s*['"]?{re.escape(name)}['"]?\s*(?:[,}}#]|$)""", re.MULTILINE).search(
            text, position
        )
        position = match.start() if match else position
    node.fields["line"] = text.count("\n", 0, position) + 1
    return on_disk


def add_catalogs(project: Project, tree: Tree, manifest: str) -> None:
    """Attach the entries of the catalogs beside a manifest to its nodes.

    They are matched by table name and not by node, so that another target's catalog is never used.
    """
    entries = {}
    for name, content in TreeNearby(tree, manifest, ".")("*catalog*.json").items():
        try:
            catalog = parse_object(decode(content)) if artifact_kind(content) == "catalog" else {}
        except InputError as error:
            project.add_error(manifest, f"the catalog {name} is left out: line {error.line}: {error}")
            continue
        for entry in (*objects_at(catalog, "sources"), *objects_at(catalog, "nodes")):
            address = _address(*(text_at(entry, "metadata", part) for part in ("database", "schema", "name")))
            entries[address] = {key: entry.get(key) for key in ("metadata", "columns")}
    for node in (node for node in project.nodes.values() if node.has_table and entries):
        addresses = (
            _address(database, node.text("schema"), node.identifier) for database in (node.text("database"), "")
        )
        node.fields["catalog"] = next(filter(None, map(entries.get, addresses)), None)


def _address(*parts: str) -> tuple[str, ...]:
    return tuple(part.strip('"`').lower() for part in parts)

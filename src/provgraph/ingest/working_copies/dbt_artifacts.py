"""Makes two builds of a dbt project comparable, though they were made for other targets or of other selections."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from provgraph.model.errors import InputError, ProvgraphError
from provgraph.readers.files.companions import DiskTree
from provgraph.readers.files.json import Object, member, object_at, objects_at, parse_object, text_at, texts_at
from provgraph.readers.files.text import decode
from provgraph.readers.projects.dbt.manifest import artifact_kind, manifest_root, parse_manifest
from provgraph.readers.projects.dbt.nodes import TABLES, DbtNode
from provgraph.readers.projects.dbt.packages import PROJECT_FILE, yaml_in
from provgraph.readers.projects.dbt.targets import manifest_target

_COMPILED = ("compiled_code", "compiled_sql", "injected_sql")
_SECTIONS = ("nodes", "sources", "semantic_models", "metrics", "saved_queries", "exposures")
# What makes one template compile to other SQL from run to run.
_VOLATILE = re.compile(r"\b(?:target\s*[.\[]|run_started_at|invocation_id|is_incremental|modules\.datetime|flags\.)")
_NAMING = re.compile(r"generate_(?:database|schema|alias)_name")


@dataclass
class Build:
    """A manifest, with the catalog beside it."""

    manifest: Object
    catalog: Object

    @classmethod
    def at(cls, path: Path) -> "Build":
        try:
            manifest = parse_manifest(decode(path.read_bytes()))[0]
        except InputError as error:
            raise ProvgraphError(f"{path}:{error.line}: {error}") from None
        catalog: Object = {}
        for content in (file.read_bytes() for file in sorted(path.parent.glob("*catalog*.json"))):
            with suppress(InputError):  # it only adds the columns of sources
                catalog |= parse_object(decode(content)) if artifact_kind(content) == "catalog" else {}
        return cls(manifest, catalog)

    @cached_property
    def nodes(self) -> dict[str, DbtNode]:
        sections = (object_at(self.manifest, name) for name in ("nodes", "sources"))
        return {key: DbtNode(key, fields) for section in sections for key, fields in section.items()}

    def templates(self, node: DbtNode) -> list[str]:
        """Return a node's code, and that of the project's and packages' macros that it calls."""
        macros, texts = object_at(self.manifest, "macros"), [node.raw or node.text("raw_sql")]
        called = texts_at(node.fields, "depends_on", "macros")
        for key in called:
            is_dbts = text_at(macros, key, "package_name") == "dbt"
            texts += [] if is_dbts else [text_at(macros, key, "macro_sql")]
            called += [macro for macro in texts_at(macros, key, "depends_on", "macros") if macro not in called]
        return texts

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "manifest.json").write_text(json.dumps(self.manifest))
        if self.catalog:
            (folder / "catalog.json").write_text(json.dumps(self.catalog))


def manifest_at(path: Path) -> Path | None:
    """Return the path if it is a manifest, or the manifest of a folder that holds only what dbt built."""
    if path.is_dir():
        if (path / PROJECT_FILE).exists():
            return None
        others = {"compiled", "run", "target", "logs"}
        if any(
            child.suffix.lower() == ".sql" or (child.is_dir() and child.name not in others)
            for child in path.glob("[!.]*")
        ):
            return None
        manifests = (
            manifest_at(file) for file in (path / "manifest.json", path / "target/manifest.json") if file.is_file()
        )
        return next(manifests, None)
    is_json = path.suffix.lower() == ".json" and path.is_file()
    return (
        path if is_json and (path.name == "manifest.json" or artifact_kind(path.read_bytes()) == "manifest") else None
    )


def checkout_around(manifest: Path) -> Path | None:
    root = Path(manifest_root(DiskTree(Path(manifest.anchor)), manifest.as_posix()))
    return root if (root / PROJECT_FILE).is_file() else None


def packages_listed(path: Path) -> str:
    """Return the packages that a file lists, without its comments and layout."""
    with suppress(InputError):
        listed = objects_at(yaml_in(DiskTree(path.parent), path.as_posix()), "packages")
        return repr([{key: value for key, value in package.items() if key != "line"} for package in listed])
    return ""


def last_build(folder: Path) -> Build | None:
    """Return what a checkout's `target` says of the warehouse. What it says of the models may be of either side."""
    try:
        build = Build.at(folder / "manifest.json")
    except (OSError, ProvgraphError):  # a checkout needs none of it
        return None
    build.catalog.pop("nodes", None)
    for node in build.nodes.values():
        _uncompile(node)
    return build


def comparable(old: Path | None, new: Path | None, packages: Collection[str] | None) -> tuple[Build, Build]:
    """Return the builds of two manifests. Where one side is a checkout, with these `packages`, both get the other's."""
    if old is None or new is None:
        build = Build.at(old or new or Path())
        build.catalog.pop("nodes", None)
        for section in (object_at(build.manifest, name) for name in (*_SECTIONS, "macros")):
            for key in [key for key in section if text_at(section, key, "package_name") not in (packages or ())]:
                del section[key]
        for node in build.nodes.values():
            _uncompile(node)
        return build, build
    before, after = Build.at(old), Build.at(new)
    _retarget(before, after, manifest_target(before.nodes.values()))
    for key in before.nodes.keys() & after.nodes.keys():
        pair = before.nodes[key], after.nodes[key]
        texts = [_compiled(node) for node in pair]
        if texts[0] != texts[1] and (templates := before.templates(pair[0])) == after.templates(pair[1]):
            # Both are then rendered from their source, in the same way.
            for node in pair if not all(texts) or any(map(_VOLATILE.search, templates)) else ():
                _uncompile(node)
    _share_catalogs(before, after)
    return before, after


def changed_seeds(before: Build, after: Build) -> Iterator[str]:
    for key, node in after.nodes.items():
        old = before.nodes.get(key)
        if node.kind == "seed" and old and old.text("checksum", "checksum") != node.text("checksum", "checksum"):
            yield node.text("original_file_path")


def _compiled(node: DbtNode) -> str:
    return "".join(node.text(name) for name in _COMPILED)


def _uncompile(node: DbtNode) -> None:
    for name in _COMPILED if node.raw or node.text("raw_sql") else ():
        node.fields.pop(name, None)


def moved_to(build: Build, target: Object) -> bool:
    """Give a build's tables the names that they would have in another target, and return whether any has changed."""
    names = [node.text("relation_name") for node in build.nodes.values()]
    _retarget(Build({}, {}), build, target)
    return names != [node.text("relation_name") for node in build.nodes.values()]


def _retarget(before: Build, after: Build, old_target: Object) -> None:
    """Give the later build's tables the names that they would have in the earlier one's target."""
    naming = [
        {
            key: text_at(macro, "macro_sql")
            for key, macro in object_at(build.manifest, "macros").items()
            if _NAMING.search(key) and not key.startswith("macro.dbt.")
        }
        for build in (before, after)
    ]
    new_target = manifest_target(after.nodes.values())
    tables = [node for node in after.nodes.values() if node.kind in TABLES]
    same = {node.id: before.nodes[node.id] for node in tables if _is_named_alike(before.nodes.get(node.id), node)}
    same = same if naming[0] == naming[1] else {}
    schemas = {_schema(after.nodes[key]): _schema(old) for key, old in same.items() if old.kind != "source"}
    renamed: dict[str, str] = {}
    for node in tables:
        database, schema = _schema(node)
        if node.id in same:
            parts = (*_schema(same[node.id]), same[node.id].identifier)
        elif node.kind != "source" and (database, schema) in schemas:
            parts = (*schemas[database, schema], node.identifier)
        else:
            if database == new_target.get("database"):
                database = old_target.get("database", database)
            if node.kind != "source" and (base := new_target.get("schema")) and f"{schema}_".startswith(f"{base}_"):
                schema = (text_at(old_target, "schema") or base) + schema.removeprefix(base)
            parts = (database, schema, node.identifier)
        if parts != (*_schema(node), node.identifier):
            written = node.text("relation_name")
            _rename(after, node, *parts)
            renamed |= {written: node.text("relation_name")} if written else {}
    if renamed:
        names = re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, sorted(renamed, key=len, reverse=True)))})(?!\w)")
        for node, name in ((node, name) for node in after.nodes.values() for name in _COMPILED if node.text(name)):
            node.fields[name] = names.sub(lambda match: renamed[match[0]], node.text(name))


def _schema(node: DbtNode) -> tuple[str, str]:
    return node.text("database"), node.text("schema")


def _is_named_alike(old: DbtNode | None, new: DbtNode) -> bool:
    """Return whether the project's files name a table as before, so that only the target can have moved it."""

    def naming(node: DbtNode) -> list[object]:
        if node.kind == "source":
            written = (node.fields.get(f"unrendered_{part}", node.text(part)) for part in ("database", "schema"))
            return [node.identifier, *written]
        config = "unrendered_config" if "unrendered_config" in node.fields else "config"
        parts = ("database", "schema", "alias", "target_database", "target_schema", "project", "dataset")
        return [member(node.fields, config, part) for part in parts]

    return old is not None and naming(old) == naming(new)


def _rename(build: Build, node: DbtNode, database: str, schema: str, identifier: str) -> None:
    written, position = node.text("relation_name"), 0
    for old, new in zip((*_schema(node), node.identifier), (database, schema, identifier), strict=True):
        if old and (start := written.find(old, position)) >= 0:
            written, position = written[:start] + new + written[start + len(old) :], start + len(new)
    node.fields.update(database=database or None, schema=schema, relation_name=written or None)
    node.fields["identifier" if node.kind == "source" else "alias"] = identifier
    for section in ("nodes", "sources"):
        object_at(build.catalog, section, node.id, "metadata").update(database=database, schema=schema, name=identifier)


def _share_catalogs(before: Build, after: Build) -> None:
    """Give both sides the columns of every source, but of a model only if both built it.

    Otherwise its columns would look changed.
    """
    if not (before.catalog or after.catalog):
        return
    head = {"metadata": (before.catalog or after.catalog).get("metadata")}
    sources = object_at(after.catalog, "sources") | object_at(before.catalog, "sources")
    built = object_at(before.catalog, "nodes").keys() & object_at(after.catalog, "nodes").keys()
    for build in (before, after):
        nodes = {key: build.catalog["nodes"][key] for key in built}
        build.catalog = head | {"nodes": nodes, "sources": sources | object_at(build.catalog, "sources")}

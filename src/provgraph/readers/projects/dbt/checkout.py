"""Does what `dbt parse` does: finds a checkout's nodes, their configuration, their names and what they refer to."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial

from provgraph.model.errors import InputError
from provgraph.model.lineage import Settings
from provgraph.readers.files.companions import Tree
from provgraph.readers.files.json import Object, object_at, objects_at, text_at, texts_at
from provgraph.readers.files.text import decode
from provgraph.readers.projects.dbt import properties, templates
from provgraph.readers.projects.dbt.configs import is_enabled, levels, merged_config
from provgraph.readers.projects.dbt.jobs import Blobs
from provgraph.readers.projects.dbt.macros import blocks_in, macros_in
from provgraph.readers.projects.dbt.manifest import add_catalogs, parse_manifest
from provgraph.readers.projects.dbt.nodes import BUILT, DbtNode, Index, Project, ProjectFile, Ref, refs_in
from provgraph.readers.projects.dbt.packages import (
    PROJECT_FILE,
    Package,
    file_in,
    joined_path,
    variables_of,
    with_packages,
    yaml_in,
)
from provgraph.readers.projects.dbt.properties import PATCHED, new_node, with_jinja_run
from provgraph.readers.projects.dbt.table_names import link, name_tables
from provgraph.readers.projects.dbt.targets import (
    dialect_of,
    manifest_target,
    profile_target,
    target_of,
    template_settings,
)
from provgraph.readers.projects.jinja.sandbox import sandboxed
from provgraph.readers.sql.dialects import GENERIC, rules_for
from provgraph.readers.sql.parse.detect_dialect import detect_dialect

DISABLED = "It is disabled in its dbt project."
PART = "It is read as part of its dbt project."
BUILD_OUTPUT = "It is what dbt made of a project that is read itself."
ANALYSIS = "It is a dbt analysis, which builds nothing."
UNUSED = "It is a file of a dbt package that the project does not build."
NOT_JOBS = (DISABLED, PART, BUILD_OUTPUT, ANALYSIS, UNUSED)

_DOC = re.compile(r"""\{\{-?\s*doc\(\s*(?:['"]\w+['"]\s*,\s*)?['"]([\w.]+)['"]\s*\)\s*-?\}\}""")
_SAMPLED = 200  # models, to tell their dialect


class Checkout:
    def __init__(self, tree: Tree, root: str, settings: Settings) -> None:
        """Raises `InputError` if the project's own dbt_project.yml cannot be read."""
        self._tree, self.settings = tree, settings
        self.packages = with_packages(tree, Package.at(tree, root))
        self._root = self.packages[0]
        self.project = Project(root, {})
        self.refs: dict[str, list[Ref]] = {}  # by node
        self._blobs = Blobs()
        self._patches: dict[tuple[str, str, str], tuple[str, Object]] = {}  # by package, kind and file name
        self._documents: list[tuple[Package, str, list[str], Object]] = []
        self._docs: dict[str, str] = {}
        self._setting = cache(self._rendered_setting)
        self._manifest = joined_path(self._root.folder("target-path", "target"), "manifest.json")
        self._compiled: dict[str, DbtNode] = {}

    def parse(self) -> None:
        """Find all nodes, and name their tables. `finish` then connects them."""
        self._read_macros()
        self._choose_target()
        for package in self.packages:
            self._read_properties(package)
        for package in self.packages:
            self._read_files(package)
        for package, path, between, document in self._documents:
            self._add_defined(package, path, between, document)
        quoting = with_jinja_run(object_at(self._root.fields, "quoting"), partial(self._setting, self._root.name))
        index = Index(self.project.nodes.values(), self._root.name)
        named = (ref for refs in self.refs.values() for ref in refs if ref.function == "source")
        undefined = [ref for ref in named if not index.find(ref, "")]
        name_tables(self.project, self._blobs, self._shared, quoting, self._compiled, undefined)
        self._describe()

    def finish(self, others: list[DbtNode]) -> Project:
        """`others` are the models of the other projects in the load, which `ref('project', 'model')` may name."""
        link(self.project, self.refs, others)
        add_catalogs(self.project, self._tree, self._manifest)
        if damaged := self.project.files.pop(self._manifest, None):
            self.project.files[joined_path(self._root.root, PROJECT_FILE)].nodes += damaged.nodes
        return self.project

    @contextmanager
    def _reading(self, path: str) -> Iterator[None]:
        """A damaged file costs only itself."""
        try:
            yield
        except InputError as error:
            content = b""
            with suppress(InputError):
                content = self._tree.content(path)
            self.project.add_error(path, str(error), error.line, content)

    def _text(self, path: str) -> str:
        content = self._tree.content(path)
        return decode(content, self.settings.encoding) if content.strip() else ""

    def _read_macros(self) -> None:
        skipped = self.project.skipped
        skipped[self._root.folder("target-path", "target") + "/"] = BUILD_OUTPUT
        skipped[self._root.folder("log-path", "logs") + "/"] = BUILD_OUTPUT
        skipped[self._root.installed + "/"] = UNUSED
        for package in self.packages:
            macros = self.project.macros[package.name] = {}
            for path, _ in package.files(self._tree, "macro"):
                if path.lower().endswith((".sql", ".sql.jinja", ".sql.j2")):
                    skipped[path] = PART
                    with self._reading(path):
                        macros |= macros_in(self._text(path))
            skipped |= {path: ANALYSIS for path, _ in package.files(self._tree, "analysis")}
            for name in ("packages.yml", "dependencies.yml", "package-lock.yml", "profiles.yml", "selectors.yml"):
                skipped[joined_path(package.root, name)] = PART

    def _choose_target(self) -> None:
        """The option says the dialect, or else the profile, the last manifest or the SQL does."""
        dialect, adapter = self.settings.dialect, ""
        self._use(dialect or GENERIC, "", {})
        render = partial(self._setting, self._root.name)
        with self._reading(path := joined_path(self._root.root, "profiles.yml")):
            target: Object = {}
            profile = object_at(yaml_in(self._tree, path), render(text_at(self._root.fields, "profile")))
            target = profile_target(profile, dialect, render)
        with suppress(InputError):  # dbt's output may be stale or cut short, and the checkout needs none of it
            whole, nodes = parse_manifest(decode(file_in(self._tree, self._manifest) or b""))
            built, adapter = manifest_target(nodes), text_at(whole, "metadata", "adapter_type").lower()
            if dialect and dialect_of(adapter) != rules_for(dialect).name:
                adapter = ""
            elif all(target.get(key, value) == value for key, value in built.items()):
                target, self._compiled = built | target, {node.id: node for node in nodes}
        if self.settings.default_schema:
            database, _, schema = self.settings.default_schema.rpartition(".")
            target, self._compiled = target | target_of(database, schema), {}
        adapter = target.get("type") or adapter
        self._use(dialect or dialect_of(adapter) or self._detected_dialect(), adapter, target)

    def _detected_dialect(self) -> str:
        texts = []
        for path, _ in list(self._root.files(self._tree, "model"))[:_SAMPLED]:
            with suppress(InputError):
                texts += [self._text(path)] if path.lower().endswith(".sql") else []
        return detect_dialect(re.sub(r"\{[{%#].*?[}%#]\}", " x ", "\n".join(texts), flags=re.DOTALL))

    def _use(self, dialect: str, adapter: str, target: Object) -> None:
        settings = template_settings(self._root.name, rules_for(dialect), adapter, target)
        self.project.settings = settings | variables_of(self.packages, self.settings)
        self._shared = templates.Shared(self._blobs.add(self.project.settings), self._blobs.add(self.project.macros))
        self._setting.cache_clear()

    def _rendered_setting(self, package: str, text: str) -> str:
        if "{{" not in text and "{%" not in text:
            return text
        try:
            return sandboxed(templates.setting, self._shared, package, text, answer=self._blobs.answer)
        except InputError as error:
            raise InputError(f"in {text.strip()[:80]!r}, {error}") from None

    def _read_properties(self, package: Package) -> None:
        found = {
            path: between
            for kind in ("model", "seed", "snapshot", "test")
            for path, between in package.files(self._tree, kind)
        }
        for path, between in found.items():
            with self._reading(path):
                if path.lower().endswith(".md"):
                    text = self._text(path)
                    for name, start, end in blocks_in(text, "docs"):
                        self._docs.setdefault(name, text[text.index("%}", start) + 2 : text.rindex("{%", start, end)])
                        self.project.skipped[path] = PART
                elif path.lower().endswith((".yml", ".yaml")):
                    self.project.skipped[path] = PART
                    document = yaml_in(self._tree, path, self.settings.encoding)
                    document = with_jinja_run(document, partial(self._setting, package.name))
                    self._documents.append((package, path, between, document))
                    self._note_patches(package, path, document)

    def _note_patches(self, package: Package, path: str, document: Object) -> None:
        for section, kind in PATCHED.items():
            for patch in objects_at(document, section):
                for stems, own in list(properties.versions_of(patch)) or [([text_at(patch, "name")], patch)]:
                    self._patches |= {(package.name, kind, stem): (path, own) for stem in stems}

    def _read_files(self, package: Package) -> None:
        with self._reading(path := joined_path(package.root, PROJECT_FILE)):
            self.project.files.setdefault(path, ProjectFile(self._tree.content(path)))
            for when in ("on-run-start", "on-run-end"):
                for number, hook in enumerate(texts_at(package.fields, when)):
                    line = self._text(path).partition(when)[0].count("\n") + 1
                    node = new_node("operation", package.name, f"{when}-{number}", {"raw_code": hook, "line": line})
                    self.refs[node.id] = refs_in(hook)
                    self.project.add(path, node)
        for kind in ("model", "snapshot", "seed", "test"):
            for path, between in package.files(self._tree, kind):
                with self._reading(path):
                    for name, fields, content in self._nodes_in(path, kind, between):
                        self._add(package, path, new_node(kind, package.name, name, fields), between, content)

    def _nodes_in(self, path: str, kind: str, between: list[str]) -> Iterator[tuple[str, Object, bytes]]:
        stem, suffix = posixpath.splitext(posixpath.basename(path))
        if kind == "seed" and suffix.lower() == ".csv":  # its rows are data, and are not stored
            header = self._text(path).partition("\n")[0]
            yield stem, {"header": header}, header.encode()
        elif kind == "model" and suffix.lower() == ".py":
            yield stem, {"raw_code": self._text(path), "language": "python"}, self._tree.content(path)
        elif kind == "test" and between[:1] == ["generic"]:
            self.project.skipped[path] = PART
        elif kind == "snapshot" and suffix.lower() == ".sql":
            text = self._text(path)
            for name, start, end in blocks_in(text, "snapshot"):
                code = "\n" * text.count("\n", 0, start) + text[start:end]
                yield name, {"raw_code": code, "stem": stem}, self._tree.content(path)
        elif kind in ("model", "test") and suffix.lower() == ".sql":
            text = self._text(path)
            if re.search(r"\{%-?\s*test\s", text):
                self.project.skipped[path] = PART
            else:
                yield stem, {"raw_code": text}, self._tree.content(path)

    def _add(self, package: Package, path: str, node: DbtNode, between: list[str], content: bytes) -> None:
        stem, fields = node.name, node.fields
        patch_path, patch = self._patches.get((package.name, node.kind, stem), ("", {}))
        names = [*filter(None, [fields.pop("stem", "")]), stem]
        if "version" in patch:
            names = [text_at(patch, "name"), f"v{patch['version']}"]
            fields |= {"name": names[0], "version": patch["version"], "latest_version": patch["latest_version"]}
            node = DbtNode(f"model.{package.name}.{'.'.join(names)}", fields)
        fields |= properties.described(patch) | {"fqn": [package.name, *between, *names], "unique_id": node.id}
        fields |= {"original_file_path": posixpath.relpath(path, package.root)}
        fields["path"] = "/".join([*between, posixpath.basename(path)])
        listed: list[Object] = [
            {key: patch[key] for key in ("group", "tags") if key in patch},
            object_at(patch, "config"),
        ]
        fields["config"] = self._config(package, node, listed)
        refs = refs_in(node.raw)
        if node.text("language") == "python":
            listed.append(dict(re.findall(r"""\b(alias|schema|database)\s*=\s*['"](\w+)['"]""", _python_config(node))))
        elif "{{" in node.raw or "{%" in node.raw:
            parsed = sandboxed(templates.parse, self._shared, node, answer=self._blobs.answer)
            listed += parsed.configs
            fields["named"], refs = refs, parsed.refs  # dbt's second pass may reach a `ref` that its first does not
            fields |= {"name_varies": True} if parsed.name_varies else {}
            if parsed.refusal:
                fields["error"], fields["line"] = parsed.refusal
        fields["config"] = {"materialized": "view" if node.kind == "model" else node.kind}
        fields["config"] |= self._config(package, node, listed)
        if not is_enabled(fields["config"]):
            self.project.skipped[path] = DISABLED
        elif node.id in self.project.nodes:
            self.project.add_error(path, f"another {node.kind} of the project is named {node.name} too.", 1, content)
        else:
            self.refs[node.id] = refs
            self.project.add(path, node, content)
            self._add_tests(patch_path, patch, node)

    def _config(self, package: Package, node: DbtNode, own: list[Object]) -> Object:
        """The root project's settings for a package win even over the model's own."""
        names = texts_at(node.fields, "fqn")
        section = {"test": "data_tests", "saved_query": "saved-queries", "semantic_model": "semantic-models"}

        def of(project: Package) -> list[Object]:
            found = list(levels(project.fields.get(section.get(node.kind, f"{node.kind}s")), names))
            rendered: list[Object] = with_jinja_run(found, partial(self._setting, project.name))
            return rendered

        return merged_config([*of(package), *own, *(of(self._root) if package is not self._root else ())])

    def _add_tests(self, path: str, entry: Object, subject: DbtNode) -> None:
        for test, refs in properties.tests_in(entry, subject):
            key = f"{test.id}.{test.line}"
            while key in self.project.nodes:
                key += "+"
            self.refs[key] = refs
            self.project.add(path, DbtNode(key, test.fields), self._tree.content(path))

    def _add_defined(self, package: Package, path: str, between: list[str], document: Object) -> None:
        with self._reading(path):
            content = self._tree.content(path)
            for source, entry, configs in properties.sources_in(document, package.name):
                source.fields["fqn"] = [package.name, *between, source.text("source_name"), source.name]
                source.fields["config"] = self._config(package, source, configs)
                if is_enabled(source.fields["config"]):
                    self.project.add(path, source, content)
                    self._add_tests(path, entry, source)
            for node, refs in properties.definitions_in(document, package.name):
                node.fields["fqn"] = [package.name, *between, node.name]
                node.fields["config"] = self._config(package, node, [object_at(node.fields, "config")])
                if is_enabled(node.fields["config"]):
                    self.refs[node.id] = refs
                    self.project.add(path, node, content)
            for entry in (one for one in objects_at(document, "snapshots") if "relation" in one):
                code = "\n" * (entry["line"] - 1) + f"select * from {{{{ {text_at(entry, 'relation')} }}}}"
                node = new_node("snapshot", package.name, text_at(entry, "name"), {"raw_code": code})
                self._add(package, path, node, between, content)

    def _describe(self) -> None:
        groups = (group for *_, document in self._documents for group in objects_at(document, "groups"))
        owners = {text_at(group, "name"): object_at(group, "owner") for group in groups}
        for node in self.project.nodes.values():
            node.fields["group_owner"] = owners.get(node.text("config", "group"))
            node.fields["tags"] = [*texts_at(node.fields, "tags"), *texts_at(node.fields, "config", "tags")]
            parts = (one for key in ("columns", "measures", "dimensions") for one in objects_at(node.fields, key))
            for holder in (one for one in (node.fields, *parts) if "doc(" in text_at(one, "description")):
                text = text_at(holder, "description")
                holder["description"] = _DOC.sub(lambda call: self._docs.get(call[1], call[0]).strip(), text)
            built = self._compiled.get(node.id)
            same = built and (built.raw.strip(), built.text("relation_name")) == (
                node.raw.strip(),
                node.text("relation_name"),
            )
            if built and same and node.kind in BUILT:
                node.fields["last_compiled"] = built.compiled


def _python_config(node: DbtNode) -> str:
    return " ".join(re.findall(r"dbt\.config\(([^)]*)\)", node.raw))

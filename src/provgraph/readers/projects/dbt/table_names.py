"""Names the tables of a checkout's nodes, and resolves their references to each other."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from provgraph.model.errors import InputError
from provgraph.readers.files.json import Object
from provgraph.readers.projects.dbt import templates
from provgraph.readers.projects.dbt.nodes import BUILT, DbtNode, Index, Project, Ref
from provgraph.readers.projects.dbt.properties import new_node
from provgraph.readers.projects.dbt.relations import written_name
from provgraph.readers.projects.dbt.template_results import TemplateRunner
from provgraph.readers.sql.dialects import rules_for

_PARTS = ("database", "schema", "alias")
_TARGET_SCHEMA = re.compile(r"\{\{ target\.(?:schema|dataset) \}\}_?")
_PLACEHOLDER = re.compile(r"\{\{ (.*?) \}\}")


def name_tables(
    project: Project,
    runner: TemplateRunner,
    shared: templates.Shared,
    quoting: Object,
    compiled: Mapping[str, DbtNode],
    undefined_sources: Iterable[Ref],
) -> None:
    """Set each node's database, schema, alias and relation name.

    Unknown parts of the target are left out: `{{ target.schema }}_marts.orders` becomes `marts.orders`.
    """
    rules, target = rules_for(project.settings["dialect"]), project.settings["target"]
    taken = {(ref.within.lower(), ref.name.lower()) for ref in undefined_sources}
    for source in project.of_kind("source"):
        _set_name(source, source.text("database") or target.get("database", ""), source.text("schema"))
        source.fields["identifier"] = _PLACEHOLDER.sub(r"<\1>", source.identifier)
        source.fields["relation_name"] = written_name(source, rules, {})
        taken.add((source.text("schema").lower(), source.identifier.lower()))
    for node in project.of_kind(*BUILT, "seed"):
        database, schema, alias = _generated_name(node, runner, shared, compiled.get(node.id))
        if node.kind in BUILT and (_TARGET_SCHEMA.sub("", schema).lower(), alias.lower()) in taken:
            schema = schema.replace("{{ target.schema }}", "target")  # or it would have that source's name
        _set_name(node, database, schema)
        node.fields["alias"] = _PLACEHOLDER.sub(r"<\1>", alias) or node.name
        node.fields["relation_name"] = written_name(node, rules, quoting)


def _generated_name(
    node: DbtNode, runner: TemplateRunner, shared: templates.Shared, built: DbtNode | None
) -> tuple[str, ...]:
    """Return a node's database, schema and alias: from the last build if it still applies, or else from macros."""
    if built and all(built.text("config", part) == node.text("config", part) for part in (*_PARTS, "target_schema")):
        return tuple(built.text(part) for part in _PARTS)
    try:
        seen = {key: value for key, value in node.fields.items() if key not in ("raw_code", "columns")}
        seen = json.loads(json.dumps(seen, default=str))
        database, schema, alias = runner.run(templates.table_name, shared, DbtNode(node.id, seen))
    except InputError as error:
        node.fields["note"] = f"Its table is named by its configuration alone, as {error}"
        database, schema, alias = (node.text("config", part) for part in _PARTS)
    return node.text("config", "target_database") or database, node.text("config", "target_schema") or schema, alias


def _set_name(node: DbtNode, database: str, schema: str) -> None:
    schema = _PLACEHOLDER.sub(r"<\1>", _TARGET_SCHEMA.sub("", schema))
    node.fields["schema"] = schema
    node.fields["database"] = database if schema and "{{" not in database and database != "None" else None


def resolve_refs(project: Project, refs: Mapping[str, Sequence[Ref]], others: Sequence[DbtNode]) -> None:
    """Set each node's `depends_on` from its references.

    A model that the project lacks becomes a node without a file, so that all references to it give the same table.
    """
    root, rules = project.settings["name"], rules_for(project.settings["dialect"])
    index, outside = Index(project.nodes.values(), root), Index(others, root)

    def resolve(ref: Ref, package: str) -> DbtNode:
        node = index.find(ref, package) or (outside.find(ref, package) if ref.within else None)
        if node is None and ref.function == "source":
            fields: Object = {"name": ref.name, "source_name": ref.within}
            node = new_node("source", root, f"{ref.within}.{ref.name}", fields)
            _set_name(node, project.settings["target"].get("database", ""), ref.within)
        elif node is None:
            kind = "model" if ref.function == "ref" else "metric"
            fields = {"name": ref.name, "missing": True, "version": ref.version, "schema": ref.within}
            node = new_node(kind, ref.within or root, f"{ref.name}.{ref.version}", fields)
        if node.has_table and "relation_name" not in node.fields:
            node.fields["relation_name"] = written_name(node, rules, {})
        return project.nodes.setdefault(node.id, node)

    for key, node_refs in refs.items():
        node = project.nodes[key]
        parents = [*node.parents, *(resolve(ref, node.package).id for ref in node_refs)]
        named = (index.find(ref, node.package) for ref in node.fields.pop("named", ()))
        node.fields["depends_on"] = {"nodes": list(dict.fromkeys(parents))}
        node.fields["may_use"] = [other.id for other in named if other and other.id not in parents]

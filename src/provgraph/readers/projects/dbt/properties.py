"""Reads a project's YAML files: the properties of models, and the sources, tests, metrics and exposures they define."""

from collections.abc import Callable, Iterator
from typing import Any

from provgraph.readers.files.json import Object, object_at, objects_at, text_at, texts_at
from provgraph.readers.files.yaml import Located
from provgraph.readers.projects.dbt.configs import HOOKS, merged_config
from provgraph.readers.projects.dbt.nodes import DbtNode, Ref, refs_in

PATCHED = {"models": "model", "seeds": "seed", "snapshots": "snapshot"}
_DEFINED = {"semantic_models": "semantic_model", "metrics": "metric", "saved_queries": "saved_query"}
_DEFINED["exposures"] = "exposure"
# dbt does not render the Jinja in these when it parses.
_KEPT_AS_WRITTEN = {"description", "tests", "data_tests", "unit_tests", "filter", "where", "expr", "expression", "vars"}
_KEPT_AS_WRITTEN |= {"query_params", "sql_header", "loaded_at_query", "on-run-start", "on-run-end", "depends_on"}
_KEPT_AS_WRITTEN |= {*HOOKS, "pre_hook", "post_hook"}
_WITH_LINES = ("columns", "entities", "dimensions", "measures", "metrics", "tests", "data_tests", "tables", "versions")


def render_values(value: Any, render: Callable[[str], str], key: str = "") -> Any:
    """Return a copy of YAML values with their templates rendered. Nodes and their parts get a `line`."""
    if isinstance(value, list):
        return [render_values(item, render, key) for item in value]
    if isinstance(value, dict):
        rendered = {
            name: inner if name.lstrip("+") in _KEPT_AS_WRITTEN else render_values(inner, render, name)
            for name, inner in value.items()
        }
        placed = key in _WITH_LINES or key in PATCHED or key in _DEFINED
        return rendered | {"line": value.line} if placed and isinstance(value, Located) else rendered
    return render(value) if isinstance(value, str) else value


def entry_fields(patch: Object) -> Object:
    """Return the fields that a YAML entry gives its model, seed or table, without lines, which are another file's."""
    columns = {name: _column(column) for column in objects_at(patch, "columns") if (name := text_at(column, "name"))}
    return {"description": text_at(patch, "description"), "meta": object_at(patch, "meta"), "columns": columns}


def _column(entry: Object) -> Object:
    """Return a column's fields, with `meta` and `tags` both in it and in its `config`, as macros read either."""
    both = merged_config([{"meta": object_at(entry, "meta"), "tags": entry.get("tags")}, object_at(entry, "config")])
    fields = {key: value for key, value in entry.items() if key not in ("tests", "data_tests", "line")}
    return fields | {"meta": both["meta"], "tags": both["tags"], "config": both}


def versions_of(patch: Object) -> Iterator[tuple[list[str], Object]]:
    """Yield each version of a model: the names that its file may have, and the entry for that version."""
    name, versions = text_at(patch, "name"), [version for version in objects_at(patch, "versions") if "v" in version]
    numbers = [str(version["v"]) for version in versions]
    latest = str(patch.get("latest_version") or max(numbers, key=lambda number: (len(number), number), default=""))
    for number, version in zip(numbers, versions, strict=True):
        listed = objects_at(version, "columns")
        choice = next((item for item in listed if "include" in item or "exclude" in item), {"include": "all"})
        inherited = [
            column
            for column in objects_at(patch, "columns")
            if (choice.get("include", "all") in ("all", "*") or text_at(column, "name") in texts_at(choice, "include"))
            and text_at(column, "name") not in texts_at(choice, "exclude")
        ]
        entry = patch | version | {"columns": [*inherited, *(item for item in listed if "name" in item)]}
        entry |= {"config": object_at(patch, "config") | object_at(version, "config")}
        stems = texts_at(version, "defined_in") or [f"{name}_v{number}", *([name] if number == latest else [])]
        yield stems, entry | {"version": number, "latest_version": latest}


def sources_in(document: Object, package: str) -> Iterator[tuple[DbtNode, Object, list[Object]]]:
    """Yield each source table, with its YAML entry and the configurations that the file gives it."""
    for source in objects_at(document, "sources"):
        name = text_at(source, "name")
        for table in objects_at(source, "tables"):
            fields = entry_fields(table) | {
                "name": text_at(table, "name"),
                "source_name": name,
                "database": text_at(source, "database") or text_at(source, "project") or text_at(source, "catalog"),
                "schema": text_at(source, "schema") or text_at(source, "dataset") or name,
                "identifier": text_at(table, "identifier") or text_at(table, "name"),
                "quoting": object_at(source, "quoting") | object_at(table, "quoting"),
                "loaded_at_field": text_at(table, "loaded_at_field") or text_at(source, "loaded_at_field"),
                "line": table.get("line"),
            }
            configs = [
                config
                for parent_entry in (source, table)
                for config in (
                    {"tags": parent_entry.get("tags"), "meta": object_at(parent_entry, "meta")},
                    object_at(parent_entry, "config"),
                )
            ]
            yield new_node("source", package, f"{name}.{fields['name']}", fields), table, configs


def tests_in(entry: Object, subject: DbtNode) -> Iterator[tuple[DbtNode, list[Ref]]]:
    """Yield the generic tests of a model, seed or source, each with the references in its arguments."""
    for parent_entry in (entry, *objects_at(entry, "columns")):
        column = text_at(parent_entry, "name") if parent_entry is not entry else ""
        listed = parent_entry.get("data_tests") or parent_entry.get("tests")
        for test in listed if isinstance(listed, list) else ():
            kind, given = _test_and_arguments(test)
            if not kind or object_at(given, "config").get("enabled") is False:
                continue
            arguments = {key: value for key, value in given.items() if key != "arguments"} | object_at(
                given, "arguments"
            )
            arguments |= {"column_name": column} if column else {}
            name = text_at(given, "name") or "_".join(filter(None, (kind.rpartition(".")[2], subject.name, column)))
            fields = {
                "name": name,
                "attached_node": subject.id,
                "config": object_at(given, "config"),
                "test_metadata": {"name": kind, "kwargs": arguments},
                "depends_on": {"nodes": [subject.id]},
                "line": test.line if isinstance(test, Located) else parent_entry.get("line"),
            }
            yield new_node("test", subject.package, name, fields), refs_in(" ".join(map(str, arguments.values())))


def _test_and_arguments(test: object) -> tuple[str, Object]:
    if not isinstance(test, dict):
        return test if isinstance(test, str) else "", {}
    if "test_name" in test:
        return text_at(test, "test_name"), test
    kind = next(iter(test), "")
    return kind, object_at(test, kind)


def definitions_in(document: Object, package: str) -> Iterator[tuple[DbtNode, list[Ref]]]:
    """Yield the semantic models, metrics, saved queries and exposures, each with its references."""
    for section, kind in _DEFINED.items():
        for entry in objects_at(document, section):
            refs = refs_in(" ".join([text_at(entry, "model"), *texts_at(entry, "depends_on")]))
            yield new_node(kind, package, text_at(entry, "name"), entry | {"depends_on": {"nodes": []}}), refs
    for model in objects_at(document, "models"):
        yield from _definitions_in_model(model, package)


def _definitions_in_model(model: Object, package: str) -> Iterator[tuple[DbtNode, list[Ref]]]:
    """Yield the semantic model and metrics inside a model's entry, which dbt allows since 1.12."""
    semantic = model.get("semantic_model")
    if not semantic or object_at(model, "semantic_model").get("enabled") is False:
        return
    parts: Object = {"name": text_at(semantic, "name") or text_at(model, "name"), "line": model.get("line")}
    for key, section in (("entity", "entities"), ("dimension", "dimensions")):
        marked = (column for column in objects_at(model, "columns") if column.get(key))
        parts[section] = [
            {"name": text_at(column, "name"), "line": column.get("line")}
            | object_at(column, key)
            | {"expr": text_at(column, "name")}
            for column in marked
        ] + objects_at(model, "derived_semantics", section)
    parts["defaults"] = {"agg_time_dimension": text_at(model, "agg_time_dimension")}
    metrics = objects_at(model, "metrics")
    parts["measures"] = [metric for metric in metrics if "agg" in metric]
    yield new_node("semantic_model", package, parts["name"], parts), [Ref("ref", "", text_at(model, "name"))]
    for metric in metrics:
        measure = {"type_params": {"measure": metric.get("name")}} if "agg" in metric else {}
        yield new_node("metric", package, text_at(metric, "name"), metric | measure), []


def new_node(kind: str, package: str, key: str, fields: Object) -> DbtNode:
    return DbtNode(f"{kind}.{package}.{key}", {"name": key, **fields, "resource_type": kind, "package_name": package})

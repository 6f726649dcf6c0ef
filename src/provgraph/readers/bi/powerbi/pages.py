"""Traces a report's page, with a column for each field that its visuals show."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from provgraph.readers.bi.powerbi.layouts import Page
from provgraph.readers.bi.powerbi.schema import Schema
from provgraph.readers.files.json import Object, member, objects_at, text_at
from provgraph.readers.flow.nodes import (
    EXPRESSION,
    Node,
    Origin,
    chosen,
    computed,
    condition,
    rows_of,
)


class _FieldUse(NamedTuple):
    table: str
    name: str
    form: str  # Column, Measure or Aggregation

    @property
    def text(self) -> str:
        return f"'{self.table}'[{self.name}]"


def write_page(page: Page, schema: Schema) -> None:
    publication = schema.publication
    is_taken = page.report == schema.title and page.name.lower() in schema.tables
    table = publication.dataset("report", (page.report, page.name + " (page)" * is_taken), page.report)

    def value(use: _FieldUse, origin: Origin) -> Node:
        return schema.field(schema.table(use.table, origin), use.name, origin)

    def conditions(role: str, uses: list[_FieldUse], scope: str) -> list[Node]:
        origin = Origin(role, ", ".join(dict.fromkeys(use.text for use in uses)), 1, scope)
        return [condition([value(use, origin) for use in uses], origin)] if uses else []

    def filters(listed: list[Object], scope: str) -> list[Node]:
        """Return the conditions of a filter pane.

        It also lists fields on which nothing is chosen, which are left out.
        """
        chosen = (list(_uses(entry["filter"], schema, {})) for entry in listed if entry.get("filter"))
        return [node for uses in chosen for node in conditions("filter", uses, scope)]

    fields, rows = [], filters(page.filters, page.name)
    for visual in page.visuals:
        scope, uses = f"{page.name}, {visual.kind}", list(_uses(visual.query, schema, {}))
        for use in uses:
            origin = Origin(EXPRESSION, "an aggregate of " * (use.form == "Aggregation") + use.text, 1, scope, use.name)
            make = computed if use.form == "Aggregation" else chosen
            fields.append((use.name, make([value(use, origin)], [], origin)))
        role = "filter" if "slicer" in visual.kind.lower() else "group-by"
        rows += conditions(role, [use for use in uses if use.form == "Column"], scope) + filters(visual.filters, scope)
        named = (value(use, Origin("", "", 1, scope)) for use in _uses(visual.whole, schema, {}))
        publication.add_references(named, 1)
    publication.write(table, fields, rows_of(*rows))


def _uses(item: Any, schema: Schema, aliases: Mapping[str, str], form: str = "Column") -> Iterator[_FieldUse]:
    """Yield the fields that a part of a query names, by their table or by an alias from its `From`."""
    if isinstance(item, list):
        yield from (use for entry in item for use in _uses(entry, schema, aliases, form))
    if not isinstance(item, dict):
        return
    aliases = {**aliases, **{text_at(source, "Name"): text_at(source, "Entity") for source in objects_at(item, "From")}}
    hierarchy = member(item, "Expression", "Hierarchy")
    reference = member(hierarchy or item, "Expression", "SourceRef")
    table = text_at(reference, "Entity") or aliases.get(text_at(reference, "Source"))
    name = text_at(item, "Property") or schema.level(
        table or "", text_at(hierarchy, "Hierarchy"), text_at(item, "Level")
    )
    if table and name:
        yield _FieldUse(table, name, form)
        return
    for key, child in item.items():
        if key != "OrderBy":
            yield from _uses(child, schema, aliases, key if key in ("Measure", "Aggregation") else form)

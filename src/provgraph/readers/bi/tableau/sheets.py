"""Traces worksheets and dashboards, as reports."""

import re
from collections import defaultdict
from collections.abc import Iterator

from provgraph.model.names import Name
from provgraph.readers.bi.publication import Publication, field
from provgraph.readers.bi.tableau.formulas import REFERENCE, parts_of
from provgraph.readers.bi.tableau.sources import PARAMETERS, DataSource, member_of, plain_text
from provgraph.readers.etl.findings import Table
from provgraph.readers.files.safe_xml import Element, line_of
from provgraph.readers.flow.collapse import DatasetWrite
from provgraph.readers.flow.nodes import (
    EXPRESSION,
    Node,
    Origin,
    chosen,
    computed,
    condition,
    leaf,
    rows_of,
)

_MEASURE_NAMES, _MEASURE_VALUES = ":Measure Names", "Multiple Values"
_UNCHANGED = ("None", "User")
_AGGREGATE = re.compile(r"Sum|Avg|Count|CountD|Min|Max|Median|Stdev|StdevP|Var|VarP|Attribute|User|Collect|Percentile")
_NAMED_ONLY = ("sort", "computed-sort", "manual-sort", "natural-sort", "alphabetic-sort", "shelf-sort-v2")


class Sheet:
    def __init__(self, publication: Publication, element: Element, sources: dict[str, DataSource]) -> None:
        self.publication = publication
        self.element = element
        self.sources = sources
        self.name = element.get("name", "")

    def write(self, table: Table) -> None:
        placed: defaultdict[tuple[str, str], dict[str, Element]] = defaultdict(dict)
        for shelf, element, text in self._placements():
            for parts in self._references(text):
                for reference in self._measures() if parts[-1] == _MEASURE_VALUES else [parts]:
                    placed[reference[0], reference[-1]].setdefault(shelf, element)
        fields: list[tuple[Name, Node]] = []
        groups = []
        for (owner, name), shelves in placed.items():
            if shown := self._shown(self.sources[owner], name, shelves):
                fields.append((field(table, shown[0]), shown[1]))
                groups += [shown[1]] if self._groups(self.sources[owner], name, shelves) else []
        rows = [*(source.table.rows() for source in self._used()), *self._filters(), *self._blends()]
        if groups:
            text = ", ".join(group.origin.text for group in groups if group.origin)
            origin = Origin("group-by", text, line_of(self.element), self.name)
            rows.append(condition((value for group in groups for value in group.data), origin))
        self.publication.writes.append(DatasetWrite(table.name, fields, rows_of(*rows)))
        self.publication.describe(table.name, plain_text(self.element.find("layout-options/caption")))
        for element in self.element.iter(*_NAMED_ONLY):
            named = (
                self.sources[parts[0]].value(parts) for parts in self._references(" ".join(map(str, element.values())))
            )
            self.publication.add_references(filter(None, named), line_of(element))

    def _used(self) -> list[DataSource]:
        names = [source.get("name", "") for source in self.element.iterfind("table/view/datasources/datasource")]
        return [self.sources[name] for name in names if name in self.sources and name != PARAMETERS]

    def _placements(self) -> Iterator[tuple[str, Element, str]]:
        for shelf, path in (("rows", "table/rows"), ("columns", "table/cols"), ("pages", "table/pages/column")):
            yield from ((shelf, placed, placed.text or "") for placed in self.element.iterfind(path))
        for element in self.element.iterfind("table/panes/pane/encodings/*"):
            yield "detail" if element.tag == "lod" else str(element.tag), element, element.get("column", "")
        for element in self.element.iter("reference-line"):
            yield "reference line", element, element.get("value-column", "")
        for element in self.element.iter("customized-tooltip", "customized-label", "title"):
            yield str(element.tag).removeprefix("customized-"), element, plain_text(element)

    def _references(self, text: str) -> list[list[str]]:
        references = (parts_of(reference) for reference in REFERENCE.findall(text))
        return [parts for parts in references if len(parts) > 1 and parts[0] in self.sources and parts[0] != PARAMETERS]

    def _measures(self) -> list[list[str]]:
        """Return the fields that Measure Values stands for: its filter's members, or else all that the sheet uses."""
        chosen: list[list[str]] = []
        excluded: list[list[str]] = []
        for element in self.element.iterfind("table/view/filter"):
            if parts_of(element.get("column", ""))[-1] == _MEASURE_NAMES:
                members = self._references(" ".join(map(member_of, element.iter("groupfilter"))))
                is_exclusion = element.find("groupfilter[@function='except']") is not None
                (excluded if is_exclusion else chosen).extend(members)
        used = (
            f"[{holder.get('datasource')}].{instance.get('name')}"
            for holder in self.element.iter("datasource-dependencies")
            for instance in holder.iterfind("column-instance[@type='quantitative']")
        )
        return chosen or [parts for parts in self._references(" ".join(used)) if parts not in excluded]

    def _shown(self, source: DataSource, name: str, shelves: dict[str, Element]) -> tuple[str, Node] | None:
        if name.startswith(":") or "(generated)" in name:
            return None
        element, instance = next(iter(shelves.values())), source.instances.get(name)
        counted = re.fullmatch(r"(?:cnt:)?(.+?)(?:_[0-9A-F]{32})?:qk", name) if self._counts(source, name) else None
        caption = f"{counted[1]} (Count)" if counted else source.caption([name]) or name
        value = leaf(source.table.name) if counted else source.known([name], source.value, element, self.name)
        derivation = _derivation(source, name)
        text = f"[{caption}]" if derivation in _UNCHANGED else f"{derivation.upper()}([{caption}])"
        ordering = source.ordering(instance, source.value) if instance is not None else []
        is_copy = derivation in _UNCHANGED and (instance is None or not len(instance))
        origin = Origin(EXPRESSION, text, line_of(element), f"{self.name}, on {' and '.join(shelves)}", caption)
        return caption, (chosen if is_copy else computed)([value], ordering, origin)

    def _counts(self, source: DataSource, name: str) -> bool:
        """Return whether a field is the count of a table's rows."""
        return name.startswith("cnt:") and source.field_of(name) is None

    def _groups(self, source: DataSource, name: str, shelves: dict[str, Element]) -> bool:
        """Return whether a field is a dimension, and so in the GROUP BY of the sheet's query."""
        is_aggregated = self.element.find("table/view/aggregation[@value='false']") is None
        is_placed = bool(shelves.keys() - {"tooltip", "label", "title", "reference line"})
        return is_aggregated and is_placed and not _AGGREGATE.match(_derivation(source, name))

    def _filters(self) -> Iterator[Node]:
        """Yield the sheet's filters.

        The workbook holds one that several sheets share, and each of them lists it as a slice.
        """
        slices = {column.text for column in self.element.iterfind("table/view/slices/column")}
        shared = self.element.getroottree().getroot().iterfind("shared-views/shared-view/filter")
        for element in (*self.element.iterfind("table/view/filter"), *(f for f in shared if f.get("column") in slices)):
            for parts in self._references(element.get("column", "")):
                if parts[-1] != _MEASURE_NAMES:
                    yield self.sources[parts[0]].filter(element, self.sources[parts[0]].value, self.name)

    def _blends(self) -> Iterator[Node]:
        """Yield a join for the linking fields of each blend, if the sheet uses both of them."""
        used = {
            (holder.get("datasource"), parts_of(column.get("name", ""))[-1])
            for holder in self.element.iter("datasource-dependencies")
            for column in holder.iterfind("column")
        }
        path = "datasource-relationships/datasource-relationship/column-mapping/map"
        for mapping in self.element.getroottree().getroot().iterfind(path):
            ends = [
                (self.sources[parts[0]], parts)
                for parts in self._references(f"{mapping.get('key')} {mapping.get('value')}")
            ]
            if len(ends) == 2 and all((parts[0], source.field_of(parts[-1])) in used for source, parts in ends):
                text = " = ".join(f"[{source.label}].[{source.caption(parts)}]" for source, parts in ends)
                values = filter(None, (source.value(parts) for source, parts in ends))
                yield condition(values, Origin("join", text, line_of(mapping), f"{self.name}, blend"))


def _derivation(source: DataSource, name: str) -> str:
    if name in source.instances:
        return source.instances[name].get("derivation", "None")
    prefix = "none" if name in source.columns or name in source.sets else name.partition(":")[0]
    return {"usr": "User", "cnt": "Count", "ctd": "CountD", "attr": "Attribute"}.get(prefix, prefix.title())


def write_dashboard(publication: Publication, element: Element, table: Table, shown: dict[str, Table]) -> None:
    """Write a dashboard, which has the fields of the sheets on it. A story is a dashboard of sheets and dashboards."""
    names = [zone.get("name") or zone.get("captured-sheet", "") for zone in element.iter("zone", "story-point")]
    parts = [shown[name] for name in dict.fromkeys(names) if name in shown and shown[name] is not table]
    fields = []
    for part in parts:
        for key in part.columns:
            origin = Origin(EXPRESSION, f"[{key}]", line_of(element), part.parts[-1], key)
            fields.append((field(table, key), Node([leaf(part.name.child(key))], origin=origin)))
    # A sheet does not decide the rows of the others. Only one without fields needs an edge of its own.
    rows = rows_of(*(part.rows() for part in parts if not part.columns))
    publication.writes.append(DatasetWrite(table.name, fields, rows))

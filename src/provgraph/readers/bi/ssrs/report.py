"""Traces a report. Its datasets become models, and its text boxes, charts and gauges become its columns."""

import glob
from collections.abc import Iterator
from pathlib import PurePosixPath

from provgraph.readers.bi.publication import Publication
from provgraph.readers.bi.ssrs.formulas import ITEM, formula, is_expression
from provgraph.readers.bi.ssrs.queries import Queries
from provgraph.readers.etl.rows import Rows, unknown_rows
from provgraph.readers.files.safe_xml import Element, line_of
from provgraph.readers.flow.nodes import (
    EXPRESSION,
    OPAQUE,
    Node,
    Origin,
    chosen,
    computed,
    condition,
    has_sources,
    leaf,
    opaque,
    rows_of,
)

_ITEMS = ("Textbox", "Chart", "GaugePanel", "Map", "Image", "Subreport", "CustomReportItem")
_NOT_LAYOUT = {"DataSets", "DataSources", "ReportParameters", "Code", "Variables", "EmbeddedImages", "Filters"}
_LOOKS = {"Style", "ActionInfo", "Action"}
# What is under these is neither shown nor a condition. The report would still break without its fields.
_NAMED_ONLY = {"UserSort", "SortExpressions", "Sorting", "ToggleImage", "Bookmark"}
_NAMED_ONLY |= {"PageBreak", "PageName", "DocumentMapLabel", "CustomProperties"}
_OPERATORS = {"Equal": "=", "NotEqual": "<>", "GreaterThan": ">", "LessThan": "<"}
_OPERATORS |= {"GreaterThanOrEqual": ">=", "LessThanOrEqual": "<="}


def _by_name(elements: Iterator[Element]) -> dict[str, Element]:
    return {element.get("Name", "").lower(): element for element in elements if element.get("Name")}


class Report:
    def __init__(self, root: Element, publication: Publication) -> None:
        self.root = root
        self.publication = publication
        self.title = PurePosixPath(publication.source.job).stem
        self.queries = Queries(publication, root)
        self.datasets = _by_name(root.iterfind("DataSets/DataSet"))
        self.models = {
            key: publication.dataset("model", (self.title, element.get("Name", "")))
            for key, element in self.datasets.items()
        }
        self.shared = {key: self._shared(element) for key, element in self.datasets.items()}
        self.fields = {key: _by_name(self._parts(key, "Fields/Field")) for key in self.datasets}
        self.collections = {
            "parameters": _by_name(root.iterfind("ReportParameters/ReportParameter")),
            "variables": _by_name(root.iter("Variable")),
            "reportitems": _by_name(root.iter("Textbox")),
        }
        scopes = (
            element
            for element in root.iter()
            if element.tag in ("Group", "Grouping") or element.find("DataSetName") is not None
        )
        self.scopes = _by_name(root.iter("Tablix", "Table", "Matrix", "List", *_ITEMS[1:])) | _by_name(scopes)
        self._values: dict[tuple[str, str, str], Node] = {}
        self._stored: dict[str, Node] = {}  # while a dataset's own filters are read, what lies behind its fields

    def trace(self) -> None:
        for key, element in self.datasets.items():
            with self.publication.mapping("SSRS dataset", element.get("Name", ""), line_of(element)):
                self._dataset(key, element)
        with self.publication.mapping("SSRS report", self.title, line_of(self.root)):
            self._layout()

    def _shared(self, dataset: Element) -> Element | None:
        reference = dataset.findtext("SharedDataSet/SharedDataSetReference")
        root = self.queries.shared(reference, ".rsd", line_of(dataset)) if reference else None
        return None if root is None else root.find("DataSet")

    def _parts(self, dataset: str, path: str) -> Iterator[Element]:
        for holder in (self.shared[dataset], self.datasets[dataset]):
            yield from () if holder is None else holder.iterfind(path)

    def _dataset(self, key: str, element: Element) -> None:
        table, scope = self.models[key], element.get("Name", "")
        rows = self._rows(key, element)
        shared = self.shared[key]
        inner = _by_name(shared.iterfind("Fields/Field")) if shared is not None else {}
        fields, stored = [], {}
        for name, field in self.fields[key].items():
            # A report's field names one of the shared dataset, which names a column.
            definition = inner.get((field.findtext("DataField") or "").lower(), field)
            column = definition.findtext("DataField")
            origin = Origin(
                EXPRESSION, column or definition.findtext("Value") or "", line_of(field), scope, field.get("Name", "")
            )
            if not column:
                fields.append((origin.name, self._formula(origin, key)))
                continue
            value = rows.find(column)
            if value is None:
                self.publication.report_missing(origin.line, f'{scope}: its query gives no column "{column}".')
            stored[name] = Node([value or opaque(rows.values())], origin=origin)
            fields.append((origin.name, stored[name]))
        self._stored = stored
        filters = [self._filter(element, key, scope) for element in self._parts(key, "Filters/Filter")]
        self._stored = {}
        self.publication.write(table, fields, rows_of(rows.rows, *filters), [] if fields else rows.values())
        self.publication.describe(table.name, "" if shared is None else shared.findtext("../Description") or "")

    def _rows(self, key: str, element: Element) -> Rows:
        scope, query = element.get("Name", ""), next(self._parts(key, "Query"), None)
        if query is None:
            name = (element.findtext("SharedDataSet/SharedDataSetReference") or "").rpartition("/")[2]
            message = (
                f"its shared dataset is not near the report. Put {name}.rsd beside it." if name else "it has no query."
            )
            self.publication.report_missing(line_of(element), f"{scope}: {message}")
            return unknown_rows(scope, Node())
        bound = {
            parameter.get("Name", ""): (parameter.get("Name", ""), Node())
            for parameter in query.iter("DataSetParameter")
        }
        for position, parameter in enumerate(element.iter("QueryParameter")):
            name = parameter.get("Name", "")
            value = self._formula(
                Origin(EXPRESSION, parameter.findtext("Value") or "", line_of(parameter), scope, name), None
            )
            bound[f"{name}{position}" if name == "?" else name] = (name, value)
        origin = Origin(EXPRESSION, "", line_of(query), scope)
        return self.queries.rows(query, scope, bound, lambda text: self._formula(origin._replace(text=text), None))

    def _layout(self) -> None:
        table = self.publication.dataset("report", (self.title,))
        self.publication.describe(table.name, self.root.findtext("Description") or "")
        values: dict[Element, list[Node]] = {}
        conditions: dict[Element, list[Node]] = {}
        rows = []
        for element in self.root.iter():
            if element.tag != "Filter" and not is_expression(element.text):
                continue
            above = list(element.iterancestors())
            tags = {element.tag, *(ancestor.tag for ancestor in above)}
            item = next((ancestor for ancestor in above if ancestor.tag in _ITEMS and ancestor.get("Name")), None)
            scope = next(
                (
                    ancestor.get("Name", "")
                    for ancestor in above
                    if ancestor.tag != "Parameter" and ancestor.get("Name")
                ),
                self.title,
            )
            origin = Origin(EXPRESSION, element.text or "", line_of(element), scope)
            dataset = self._dataset_at(element)
            if element.tag == "Filter" and "DataSets" not in tags:
                rows.append(self._filter(element, dataset, scope))
            elif tags & _NOT_LAYOUT:
                continue
            elif element.tag in ("GroupExpression", "Hidden", "Parent"):
                node = self._formula(origin._replace(role="hidden" if element.tag == "Hidden" else "group-by"), dataset)
                (rows if item is None else conditions.setdefault(item, [])).append(node)
            elif item is None or tags & _NAMED_ONLY:
                self.publication.add_references(self._named(origin.text, dataset), origin.line)
            elif tags & _LOOKS:  # whatever the functions are, their fields only decide
                text = " ".join(origin.text.lstrip()[1:].split())
                looks = origin._replace(role="style" if "Style" in tags else "link", text=text)
                conditions.setdefault(item, []).append(condition(self._named(text, dataset), looks))
            else:
                values.setdefault(item, []).append(self._formula(origin._replace(name=item.get("Name", "")), dataset))
        fields = [
            (
                item.get("Name", ""),
                (chosen if len(values.get(item, ())) == 1 else computed)(
                    values.get(item, ()), conditions.get(item, ())
                ),
            )
            for item in {**values, **conditions}
        ]
        regions = (name.text or "" for name in self.root.iter("DataSetName") if not _is_in_parameter(name))
        rows += (self.models[name.lower()].rows() for name in regions if name.lower() in self.models)
        # Labels and page numbers are not worth a column.
        self.publication.write(
            table, [field for field in fields if has_sources(field[1])], rows_of(*rows), [*self._inner()]
        )
        for reference in self.root.iter("DataSetReference"):
            named = (self._listed(reference, tag) for tag in ("ValueField", "LabelField"))
            self.publication.add_references(named, line_of(reference))

    def _inner(self) -> Iterator[Node]:
        """Yield the subreports, each of which is shown whole.

        One is named by its path on the server, and looked for beside this report.
        """
        source = self.publication.source
        for element in self.root.iter("Subreport"):
            name = (element.findtext("ReportName") or "").strip().rpartition("/")[2]
            paths = [path for ending in (".rdl", ".rdlc") for path in source.nearby(glob.escape(name) + ending)]
            if paths:
                job = PurePosixPath(source.job).with_name(paths[0])
                inner = self.publication.dataset("report", (job.stem,), job=str(job))
                origin = Origin(EXPRESSION, f"all of {job.stem}", line_of(element), element.get("Name", ""))
                yield opaque([leaf(inner.name)], origin)
            elif name.lower() != self.title.lower():
                self.publication.notes[f"The subreport {name} is not beside it, so the two are not linked."] = None

    def _named(self, text: str, dataset: str | None) -> Iterator[Node]:
        """Yield the fields that an expression names.

        A field of another dataset is recognised by that dataset's name in quotes.
        """
        names = [
            (match[2] or match[3] or match[4] or "").lower()
            for match in ITEM.finditer(text)
            if match[1].lower() == "fields"
        ]
        owners = [
            *(key for key in self.datasets if f'"{key}"' in text.lower()),
            *([dataset] if dataset else self.datasets),
        ]
        for name in names:
            if owner := next((key for key in owners if name in self.fields[key]), None):
                yield self._column(owner, name)

    def _filter(self, element: Element, dataset: str | None, scope: str) -> Node:
        origin = Origin("filter", "", line_of(element), scope)
        texts = [part.text or "" for part in element.iter("FilterExpression", "FilterValue")]
        nodes = [self._formula(origin._replace(text=text), dataset) for text in texts]
        shown = [node.origin.text for node in nodes if node.origin]
        operator = element.findtext("Operator") or ""
        text = f"{''.join(shown[:1])} {_OPERATORS.get(operator, operator)} {', '.join(shown[1:])}"
        return condition((part for node in nodes for part in node.control), origin._replace(text=text))

    def _formula(self, origin: Origin, dataset: str | None) -> Node:
        return formula(origin, dataset, self, self.publication)

    def _dataset_at(self, element: Element) -> str | None:
        """Return the dataset of an element: that of its outermost data region, as an inner one cannot have its own."""
        names = [holder.findtext("DataSetName") for holder in (element, *element.iterancestors())]
        name = next(filter(None, reversed(names)), "").strip().lower()
        return name if name in self.datasets else next(iter(self.datasets)) if len(self.datasets) == 1 else None

    def _column(self, dataset: str, name: str) -> Node:
        return self.models[dataset].value(self.fields[dataset][name].get("Name", ""))

    def _listed(self, reference: Element, tag: str) -> Node:
        dataset, name = (reference.findtext("DataSetName") or "").lower(), (reference.findtext(tag) or "").lower()
        return self._column(dataset, name) if name in self.fields.get(dataset, ()) else Node()

    def dataset_of(self, scope: str) -> str | None:
        key = scope.lower()
        return key if key in self.datasets else self._dataset_at(self.scopes[key]) if key in self.scopes else None

    def field(self, dataset: str | None, name: str, origin: Origin) -> Node:
        owners = [key for key in ([dataset] if dataset else self.datasets) if name.lower() in self.fields[key]]
        if len(owners) == 1:
            return self._stored.get(name.lower()) or self._column(owners[0], name.lower())
        places = " or ".join(self.models[key].parts[-1] for key in owners or ([dataset] if dataset else self.datasets))
        cause = f"could be a field of {places}" if owners else f"is not a field of {places or 'any dataset'}"
        self.publication.report_missing(origin.line, f'{origin.scope}: "{name}" {cause}.', origin.text)
        return opaque([self.whole(key, counted=False) for key in owners] or [self.whole(dataset, counted=False)])

    def whole(self, dataset: str | None, counted: bool) -> Node:
        tables = [self.models[dataset]] if dataset else self.models.values()
        return computed(leaf(table.name) if counted and dataset else leaf(table.name, OPAQUE) for table in tables)

    def item(self, collection: str, name: str, part: str) -> Node | None:
        if collection not in self.collections:
            return Node()
        element, key = self.collections[collection].get(name.lower()), (collection, name.lower(), part)
        if element is not None and key not in self._values:
            node = self._values[key] = Node()
            for reference in element.iter("DataSetReference"):
                has_label = part == "label" and reference.find("LabelField") is not None
                node.data.append(self._listed(reference, "LabelField" if has_label else "ValueField"))
            for path in ("Value", "Paragraphs/Paragraph/TextRuns/TextRun/Value", "DefaultValue/Values/Value"):
                for value in (child for child in element.iterfind(path) if is_expression(child.text)):
                    origin = Origin(EXPRESSION, value.text or "", line_of(value), self.title, element.get("Name", ""))
                    node.data.append(self._formula(origin, self._dataset_at(value)))
            node.effect = node.effect if part == "value" and len(node.data) == 1 else ""
        return self._values.get(key)


def _is_in_parameter(element: Element) -> bool:
    return any(ancestor.tag == "ReportParameters" for ancestor in element.iterancestors())

"""Traces a workbook, or a data source that was saved by itself."""

import re
from pathlib import PurePosixPath

from provgraph.model.lineage import Definition
from provgraph.readers.bi.publication import Publication
from provgraph.readers.bi.tableau.relations import published_table
from provgraph.readers.bi.tableau.sheets import Sheet, write_dashboard
from provgraph.readers.bi.tableau.sources import PARAMETERS, DataSource
from provgraph.readers.files.safe_xml import Element, line_of

_FLAGGED = re.compile(r"_\.fcp\.\w+\.(true|false)\.\.\.(.+)")


def without_feature_flags(root: Element) -> Element:
    """Keep one of each part that is saved twice, for versions with and without a feature: the one with it."""
    for element in list(root.iter()):
        if flagged := _FLAGGED.fullmatch(str(element.tag)):
            element.tag = flagged[2]
            parent = element.getparent()
            if flagged[1] == "false" and parent is not None:
                parent.remove(element)
    return root


def trace(root: Element, publication: Publication) -> None:
    title = PurePosixPath(publication.source.job).stem
    if root.tag == "datasource":
        _trace_published(root, title, publication)
        return
    sources: dict[str, DataSource] = {}
    sheets = {sheet.get("name") for path in ("worksheets/*", "dashboards/*") for sheet in root.iterfind(path)}
    for element in root.iterfind("datasources/datasource"):
        name = element.get("name", "")
        label = element.get("caption") or name
        label += " (data source)" * (label in sheets)
        label = name if any(source.label == label for source in sources.values()) else label
        sources[name] = DataSource(publication, element, publication.dataset("model", (title, label)), sources)
    for holder in root.iterfind("worksheets/worksheet/table/view/datasource-dependencies"):
        if source := sources.get(holder.get("datasource", "")):
            source.declare(holder)
    _trace_sources(sources, publication)
    shown = {}
    for element in root.iterfind("worksheets/worksheet"):
        name = element.get("name", "")
        shown[name] = publication.dataset("report", (title, name))
        with publication.mapping("Tableau sheet", name, line_of(element)):
            Sheet(publication, element, sources).write(shown[name])
    for element in sorted(
        root.iterfind("dashboards/dashboard"), key=lambda dashboard: dashboard.get("type") == "storyboard"
    ):
        name = element.get("name", "")
        shown[name] = publication.dataset("report", (title, name))
        with publication.mapping("Tableau dashboard", name, line_of(element)):
            write_dashboard(publication, element, shown[name], shown)


def _trace_sources(sources: dict[str, DataSource], publication: Publication) -> None:
    for name, source in sources.items():
        if name != PARAMETERS:
            with publication.mapping("Tableau data source", source.label, line_of(source.element)):
                source.write()


def _trace_published(root: Element, title: str, publication: Publication) -> None:
    location = root.find("repository-location")
    address = title if location is None else location.get("id") or title
    table = published_table(publication, address, address)
    _trace_sources({"": DataSource(publication, root, table, {})}, publication)
    publication.define([Definition(table.name, "create", tuple(table.columns.values()))])

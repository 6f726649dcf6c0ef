"""Finds the pages of a model's reports, in a template's layout or a project's report folders."""

import glob
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from provgraph.model.errors import InputError
from provgraph.readers.files.archives import is_archive, unpacked
from provgraph.readers.files.json import Object, member, objects_at, parse_object, text_at
from provgraph.readers.files.text import decode
from provgraph.readers.registry import Source


class Visual(NamedTuple):
    kind: str
    query: Any  # the part that names the fields which it shows
    filters: list[Object]
    whole: Object


class Page(NamedTuple):
    report: str
    name: str
    filters: list[Object]  # its own and its report's
    visuals: list[Visual]


def pages_of(source: Source, title: str) -> Iterator[Page]:
    if is_archive(source.content):
        if layout := unpacked(source.content, lambda name: name == "report/layout"):
            yield from _in_one_file(title, _parsed("Report/Layout", layout))
        return
    folders = PurePosixPath(source.job).parent.parts
    depth = 2 if folders[-1:] == ("definition",) else 1
    for path, content in (
        source.nearby("../" * depth + "*.Report/definition.pbir").items() if folders[depth - 1 :] else ()
    ):
        used = PurePosixPath(text_at(_parsed(path, content), "datasetReference", "byPath", "path"))
        if used.name.lower() == folders[-depth].lower():
            yield from _in_folder(source, PurePosixPath(path).parent)


def _parsed(path: str, content: bytes) -> Object:
    try:
        return parse_object(decode(content))
    except InputError as error:
        raise InputError(f"{path}, line {error.line}: {error}") from None


def _nested(holder: Object, key: str) -> Any:
    """Parse a member that holds JSON as a string."""
    return parse_object(f'{{"value": {text_at(holder, key) or "null"}}}').get("value")


def _in_one_file(report: str, layout: Object) -> Iterator[Page]:
    for section in objects_at(layout, "sections"):
        visuals = []
        for container in objects_at(section, "visualContainers"):
            visual = member(_nested(container, "config"), "singleVisual")
            if isinstance(visual, dict):
                filters = objects_at(_nested(container, "filters"))
                visuals.append(Visual(text_at(visual, "visualType"), visual.get("prototypeQuery"), filters, visual))
        filters = [*objects_at(_nested(layout, "filters")), *objects_at(_nested(section, "filters"))]
        yield Page(report, text_at(section, "displayName") or text_at(section, "name"), filters, visuals)


def _in_folder(source: Source, folder: PurePosixPath) -> Iterator[Page]:
    def found(pattern: str) -> dict[PurePosixPath, Object]:
        files = source.nearby(f"{glob.escape(str(folder))}/{pattern}")
        return {PurePosixPath(path): _parsed(path, content) for path, content in files.items()}

    for layout in found("report.json").values():
        yield from _in_one_file(folder.stem, layout)
    common = [condition for whole in found("definition/report.json").values() for condition in _filters(whole)]
    visuals = found("definition/pages/*/visuals/*/visual.json")
    for path, page in found("definition/pages/*/page.json").items():
        page_visuals = [
            Visual(
                text_at(visual, "visual", "visualType"),
                member(visual, "visual", "query", "queryState"),
                _filters(visual),
                visual,
            )
            for place, visual in visuals.items()
            if place.is_relative_to(path.parent)
        ]
        yield Page(
            folder.stem, text_at(page, "displayName") or path.parent.name, [*common, *_filters(page)], page_visuals
        )


def _filters(holder: Object) -> list[Object]:
    return objects_at(holder, "filterConfig", "filters")

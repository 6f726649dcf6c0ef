"""A trace as the page shows it: a diagram, and a list grouped by model."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import Response

from provgraph.api.space import Space
from provgraph.exports.diagram import sides, svg
from provgraph.exports.diagram.folding import SCREEN, Diagram
from provgraph.exports.diagram.sketch import CONTROL, Model, Sketch
from provgraph.exports.diagram.viewing import drawing
from provgraph.exports.text import plain
from provgraph.exports.text.branches import braced
from provgraph.lineage import lookup
from provgraph.lineage.outlines import Outline, outline
from provgraph.model.field_paths import with_field
from provgraph.model.lineage import DATA, SEMANTIC
from provgraph.model.results import Edge, Node
from provgraph.records.terms import dataset_iri
from provgraph.server.page.memory import Memory
from provgraph.server.page.paging import page_response
from provgraph.server.responses import json_response
from provgraph.server.routing import InSpace

_SHADED_AT_ONCE = 5000  # objects; a larger trace sends what shading needs only once something is selected
_outlines: Memory[Outline] = Memory(lambda outline: len(outline.ids) + len(outline.links), 300_000)


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    namespace: str | None = None
    direction: Literal["lineage", "impact", "both"] = "both"
    control: Literal["none", "limited", "complete"] = "none"
    depth: int | None = None
    as_of: str | None = None
    flow: Literal["data", "semantic"] = "data"
    certain: bool = False
    reveal: list[str] = Field([], max_length=100)  # the objects whose control flow is brought in


class Picture(Question):
    level: Literal["auto", "models", "tables", "columns"] = "auto"
    open: list[Annotated[str, Field(pattern=r"^.+:\d{1,6}$")]] = []  # a key, and how many of its children show
    select: str | None = None
    format: Literal["json", "svg", "csv"] = "json"


class Page(Question):
    model: str | None = None
    text: str = ""
    offset: int = Field(0, ge=0)


class _Trace(NamedTuple):
    upstream: bool
    name: str
    namespace: str | None
    control: str
    depth: int | None


def _sketch(space: Space, question: Question) -> tuple[Sketch, dict[_Trace, Outline], list[_Trace]]:
    """With the traces from the origin, and those that bring in control flow."""

    def traced(one: _Trace) -> Outline:
        with space._view(question.as_of, None) as view:
            origin, field = lookup.find_field(
                view.objects, one.name, one.namespace, terms_first=question.flow == SEMANTIC
            )
            asked = one.upstream, one.control, one.depth, question.flow
            found = outline(view.objects, origin.id, *asked, field, question.certain)
            return replace(found, pruned=view.pruned_for([found.node(origin.id)]))

    def outlined(one: _Trace) -> Outline:
        return _outlines.get(space, (one, question.as_of, question.flow, question.certain), partial(traced, one))

    ways = {"lineage": [True], "impact": [False], "both": [True, False]}[question.direction]
    traces = [_Trace(way, question.name, question.namespace, question.control, question.depth) for way in ways]
    outlines = {one: outlined(one) for one in traces}
    sketch, controls = Sketch(list(outlines.values())), []
    for iri in question.reveal if question.control == "limited" else ():
        if iri in sketch:  # an old address may name what has left the trace, or the space
            controls.append(_Trace(True, iri, None, "limited", 1))
            sketch.add_control(outlined(controls[-1]))
    return sketch, outlines, controls


def _csv(space: Space, question: Question) -> str:
    def edges(one: _Trace) -> list[Edge]:
        options: dict[str, Any] = {"depth": one.depth, "namespace": one.namespace, "as_of": question.as_of}
        return (space.lineage if one.upstream else space.impact)(
            one.name, one.control, flow=question.flow, certain=question.certain, **options
        ).edges

    _, traces, controls = _sketch(space, question)
    found = [edge for one in traces for edge in edges(one)]
    found += (edge for one in controls for edge in edges(one) if edge.kind != DATA)
    names = plain.field_names(Edge)
    return plain.as_csv(names, plain.rows_of(dict.fromkeys(found), names))


def diagram(space: InSpace, picture: Annotated[Picture, Query()]) -> Response:
    """For the web page: a diagram with its counts, or the same as a file."""
    if picture.format == "csv":
        return _download(_csv(space, picture), "csv", "text/csv")
    sketch, outlines, _ = _sketch(space, picture)
    opened = {key: int(count) for key, _, count in (one.rpartition(":") for one in picture.open)}
    drawn = Diagram(sketch, SCREEN, picture.level, opened)
    if picture.format == "svg":
        return _download(svg.as_svg(drawn, svg.scope(sketch, picture.control), picture.as_of), "svg", "image/svg+xml")
    open_models = {box.model for box in drawn.boxes}
    answer = {
        "origin": _described(sketch.origin) | {"name": sketch.name},
        "holder": sketch.table_of[sketch.origin.id].type,
        "place": {"model": sketch.table_of[sketch.origin.id].model, "dataset": dataset_iri(sketch.origin.id)},
        "size": svg.size(sketch),
        "assumed": any(link.assumed for link in sketch.links),
        "notes": svg.notes(drawn, with_unread=False),
        "unread": list({file.job: {"job": file.job, "text": str(file)} for file in sketch.unread}.values()),
        "svg": svg.as_svg(drawn),
        "models": [_summary(model) | {"open": model.id in open_models} for model in sketch.models.values()],
        "grouped": any(box.kind in ("group", "more") for box in drawn.boxes),
        "groups": [_listed(group) for group in sides.groups(sketch) if group.id != sides.ORIGIN],
        "references": sketch.references,
        "reports": [report for one in outlines.values() for report in one.reports],
        "holds_selection": picture.select in sketch or any(part.key == picture.select for part in drawn.parts),
    }
    return json_response(answer | drawing(drawn, picture.select is not None or len(sketch.table_of) <= _SHADED_AT_ONCE))


def objects(space: InSpace, page: Annotated[Page, Query()]) -> Response:
    """For the web page: some of a trace's objects, dataset by dataset."""
    sketch, _, _ = _sketch(space, page)
    words = page.text.casefold().split()
    found: dict[tuple[str, str], Node] = {}  # both sides start from the origin, which is listed once
    for group in sides.groups(sketch):
        for node in group.nodes() if page.model in (None, group.id) else ():
            if all(word in node.name.casefold() for word in words):
                is_origin = group.id == sides.ORIGIN and group.side != CONTROL and node.depth == 0
                found.setdefault((sides.ORIGIN if is_origin else group.side, node.id), node)

    def shown(key: tuple[str, str]) -> dict[str, object]:
        return _described(found[key]) | {"side": key[0], "stop": sketch.stops.get(key[1])}

    return page_response(sorted(found, key=lambda key: key[1] != sketch.origin.id), page.offset, shown)


def _described(node: Node) -> dict[str, object]:
    return {**plain.as_plain(node), "name": with_field(node.name, braced(node.fields))}


def _summary(model: Model) -> dict[str, object]:
    return {
        "id": model.id,
        "label": model.label,
        "direction": model.direction,
        "datasets": len(model.tables),
        "columns": model.columns,
    }


def _listed(group: sides.Group) -> dict[str, object]:
    counts = {"datasets": len(group.tables), "columns": group.columns, "depth": group.depth}
    return {"id": group.id, "label": group.label, "direction": group.side, **counts}


def _download(text: str, suffix: str, media_type: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="trace.{suffix}"'}
    return Response(text.encode(errors="backslashreplace"), headers=headers, media_type=media_type)

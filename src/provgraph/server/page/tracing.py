"""A trace as the page shows it: a diagram, and a list grouped by model."""

from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import Response

from provgraph.api.space import Space
from provgraph.exports import plain
from provgraph.exports.diagram import svg
from provgraph.exports.diagram.folding import SCREEN, Diagram
from provgraph.exports.diagram.sketch import Model, Sketch
from provgraph.exports.diagram.viewing import drawing
from provgraph.lineage import lookup
from provgraph.lineage.outlines import Outline, outline
from provgraph.model.answers import Edge, Node
from provgraph.model.revisions import DATA, SEMANTIC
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


def _asked(question: Question) -> tuple[list[_Trace], list[_Trace]]:
    """The traces from the origin, and those that bring in control flow."""
    ways = {"lineage": [True], "impact": [False], "both": [True, False]}[question.direction]
    revealed = question.reveal if question.control == "limited" else []
    return (
        [_Trace(way, question.name, question.namespace, question.control, question.depth) for way in ways],
        [_Trace(True, name, None, "limited", 1) for name in revealed],
    )


def _sketch(space: Space, question: Question) -> tuple[Sketch, list[Outline]]:
    def outlined(one: _Trace) -> Outline:
        with space._view(question.as_of, None) as view:
            origin = lookup.find(view.objects, one.name, one.namespace, terms_first=question.flow == SEMANTIC)
            return outline(view.objects, origin.id, one.upstream, one.control, one.depth, question.flow)

    outlines, controls = (
        [_outlines.get(space, (one, question.as_of, question.flow), partial(outlined, one)) for one in some]
        for some in _asked(question)
    )
    sketch = Sketch(outlines)
    for control in controls:
        sketch.add_control(control)
    return sketch, outlines


def _csv(space: Space, question: Question) -> str:
    def edges(one: _Trace) -> list[Edge]:
        options: dict[str, Any] = {"depth": one.depth, "namespace": one.namespace, "as_of": question.as_of}
        return (space.lineage if one.upstream else space.impact)(
            one.name, one.control, flow=question.flow, **options
        ).edges

    traces, controls = _asked(question)
    found = [edge for one in traces for edge in edges(one)]
    found += (edge for one in controls for edge in edges(one) if edge.kind != DATA)
    names = plain.field_names(Edge)
    return plain.as_csv(names, plain.rows_of(dict.fromkeys(found), names))


def diagram(space: InSpace, picture: Annotated[Picture, Query()]) -> Response:
    """For the web page: a diagram with its counts, or the same as a file."""
    if picture.format == "csv":
        return _download(_csv(space, picture), "csv", "text/csv")
    sketch, outlines = _sketch(space, picture)
    opened = {key: int(count) for key, _, count in (one.rpartition(":") for one in picture.open)}
    drawn = Diagram(sketch, SCREEN, picture.level, opened)
    if picture.format == "svg":
        return _download(svg.as_svg(drawn, as_of=picture.as_of), "svg", "image/svg+xml")
    open_models = {box.model for box in drawn.boxes}
    answer = {
        "origin": _described(sketch.origin),
        "holder": sketch.table_of[sketch.origin.id].type,
        "place": {"model": sketch.table_of[sketch.origin.id].model, "dataset": dataset_iri(sketch.origin.id)},
        "size": svg.size(sketch),
        "notes": svg.notes(drawn),
        "svg": svg.as_svg(drawn, captioned=False),
        "models": [_summary(model) | {"open": model.id in open_models} for model in sketch.models.values()],
        "grouped": any(box.kind in ("group", "more") for box in drawn.boxes),
        "references": outlines[-1].references,
        "reports": outlines[-1].reports,
    }
    return json_response(answer | drawing(drawn, picture.select is not None or len(sketch.table_of) <= _SHADED_AT_ONCE))


def objects(space: InSpace, page: Annotated[Page, Query()]) -> Response:
    """For the web page: some of a trace's objects, dataset by dataset."""
    sketch, _ = _sketch(space, page)
    words = page.text.casefold().split()
    origin = sketch.table_of[sketch.origin.id]
    groups = {"origin": [origin], **{model.id: model.tables for model in sketch.models.values()}}
    found = [
        node
        for key, tables in groups.items()
        if page.model in (None, key)
        for table in tables
        for node in (*filter(None, [table.whole]), *sketch.columns(table))
        if all(word in node.name.casefold() for word in words)
    ]
    return page_response(found, page.offset, lambda node: _described(node) | {"stop": sketch.stops.get(node.id)})


def _described(node: Node) -> dict[str, object]:
    return {**plain.as_plain(node), "name": node.name}


def _summary(model: Model) -> dict[str, object]:
    return {
        "id": model.id,
        "label": model.label,
        "direction": model.direction,
        "datasets": len(model.tables),
        "columns": model.columns,
        "depth": min(table.first.depth for table in model.tables),
    }


def _download(text: str, suffix: str, media_type: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="trace.{suffix}"'}
    return Response(text.encode(errors="backslashreplace"), headers=headers, media_type=media_type)

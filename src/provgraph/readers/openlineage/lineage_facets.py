"""Reads the edges in the facets `columnLineage`, `lineage` and `provgraph_edges`."""

from collections import defaultdict
from collections.abc import Iterator

from provgraph.model.events import FacetEdge, Ref
from provgraph.model.lineage import COLUMN_CONTROL, COPY, DATA, MASKED, ROW_CONTROL, SEMANTIC, UNMASKED
from provgraph.readers.openlineage.values import JsonObject

_COLUMN_CONTROL_SUBTYPES = ("CONDITIONAL", "WINDOW")
_ROLES = {"FILTER": "where", "GROUP_BY": "group-by", "SORT": "order-by", "": "condition"}
_LEGACY_EFFECTS = {"IDENTITY": COPY, "MASKED": MASKED}
_CHOICES = {
    "kind": (DATA, COLUMN_CONTROL, ROW_CONTROL, SEMANTIC),
    "basis": ("observed", "parsed", "manual", "imported"),
    "effect": (COPY, MASKED, UNMASKED),
}


def column_lineage(facet: JsonObject) -> tuple[FacetEdge, ...]:
    """Return the edges in a `columnLineage` facet."""
    flows: list[FacetEdge] = []
    fields = facet.child("fields")
    for name in fields.value:
        column = fields.child(name)
        effect = _LEGACY_EFFECTS.get(column.optional_text("transformationType").upper(), "")
        for source in column.children("inputFields"):
            flows += _flows(source, name, column.optional_text("transformationDescription"), effect)
    for source in facet.children("dataset"):
        flows += _flows(source, None)
    return tuple(dict.fromkeys(flows))


def _flows(
    source: JsonObject, target: str | None, legacy_text: str = "", legacy_effect: str = ""
) -> Iterator[FacetEdge]:
    """Yield the edges from one input into a target column, or into the whole output if `target` is None."""
    ref, field = source.ref(), source.text("field") or None
    transformations = list(source.children("transformations"))
    if not transformations and target is not None:
        yield FacetEdge(ref, field, target, DATA, text=legacy_text, effect=legacy_effect if field else "")
    elif not transformations:
        yield FacetEdge(ref, field, None, ROW_CONTROL, "condition") if field else FacetEdge(ref, None, None, DATA)
    for transformation in transformations:
        kind, subtype, text = (
            transformation.text("type").upper(),
            transformation.text("subtype").upper(),
            transformation.optional_text("description"),
        )
        if kind == "INDIRECT":
            role = _ROLES.get(subtype, subtype.lower().replace("_", "-"))
            if subtype in _COLUMN_CONTROL_SUBTYPES and target is not None:
                yield FacetEdge(ref, field, target, COLUMN_CONTROL, role, text)
            else:
                yield FacetEdge(ref, field, None, ROW_CONTROL, role, text)
        elif target is None:  # it lands in some column, and the facet does not say in which
            yield FacetEdge(ref, None, None, DATA, text=text, opaque=field is not None)
        else:
            is_masked = transformation.value.get("masking") is True or legacy_effect == MASKED
            effect = MASKED if is_masked else COPY if (kind, subtype) == ("DIRECT", "IDENTITY") else ""
            yield FacetEdge(ref, field, target, DATA, text=text or legacy_text, effect=effect if field else "")


def explicit_lineage(entries: list[JsonObject], event_job: Ref) -> dict[Ref, tuple[FacetEdge, ...]]:
    """Return the edges in a job's `lineage` facet, by target. A job between two datasets is passed through."""
    into_jobs: defaultdict[Ref, list[JsonObject]] = defaultdict(list)
    for entry in filter(_is_job, entries):
        into_jobs[_job(entry, event_job)] += entry.children("inputs")
    by_target: defaultdict[Ref, list[FacetEdge]] = defaultdict(list)
    for entry in entries:
        if not _is_job(entry):
            by_target[entry.ref()] += dataset_lineage(entry, event_job, into_jobs)
    return {ref: tuple(dict.fromkeys(flows)) for ref, flows in by_target.items()}


def dataset_lineage(entry: JsonObject, event_job: Ref, into_jobs: dict[Ref, list[JsonObject]]) -> tuple[FacetEdge, ...]:
    """Return the edges into one dataset of a `lineage` facet. `into_jobs` has the inputs of each job entry."""
    fields = entry.child("fields")
    sources: list[tuple[JsonObject, str | None]] = [(source, None) for source in entry.children("inputs")]
    sources += [(source, name) for name in fields.value for source in fields.child(name).children("inputs")]
    flows: list[FacetEdge] = []
    visited_jobs = set()
    for source, target in sources:  # the loop appends to this list
        if not _is_job(source):
            flows += _flows(source, target)
        elif (job := _job(source, event_job)) not in visited_jobs:
            visited_jobs.add(job)
            sources += ((earlier, None) for earlier in into_jobs.get(job, ()))
    return tuple(dict.fromkeys(flows))


def _is_job(entity: JsonObject) -> bool:
    return entity.text("type").upper() == "JOB"


def _job(entity: JsonObject, event_job: Ref) -> Ref:
    return Ref(entity.text("namespace") or event_job.namespace, entity.text("name") or event_job.name)


def exact_edges(facet: JsonObject) -> tuple[FacetEdge, ...]:
    """Return the edges in a `provgraph_edges` facet, just as they are stated. Invalid ones are refused."""
    flows = []
    for edge in facet.children("edges"):
        for key, choices in _CHOICES.items():
            if edge.has(key) and edge.text(key) not in choices:
                edge.refuse(key, f"must be one of {', '.join(choices)}")
        kind, field, target = edge.text("kind") or DATA, edge.text("field") or None, edge.text("targetField") or None
        opaque = edge.value.get("opaque") is True
        if target is None and (kind == COLUMN_CONTROL or (kind == DATA and field)):
            edge.refuse("targetField", f"is missing, which {kind} from {field or 'a dataset'} needs")
        if target is not None and kind == ROW_CONTROL:
            edge.refuse("targetField", "must be left out, as row-control holds for the whole dataset")
        if opaque and (field or target or kind == SEMANTIC):
            edge.refuse("opaque", "is only for data or row-control between two datasets")
        for key, column in (("sourcePath", field), ("targetPath", target)):
            if edge.text(key) and column is None:
                edge.refuse(key, "is a path inside a column, and this end of the edge is a whole dataset")
        marks = edge.value.get("assumed") is True and kind != SEMANTIC, edge.text("sourcePath"), edge.text("targetPath")
        role = "expression" if kind in (DATA, SEMANTIC) else "condition"
        details = (edge.text("expression"), edge.text("effect"), edge.text("basis"))
        flows.append(FacetEdge(edge.ref(), field, target, kind, role, *details, opaque, *marks))
    return tuple(dict.fromkeys(flows))

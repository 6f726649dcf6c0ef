"""The edges that the facets `columnLineage`, `lineage` and `provgraph_edges` state."""

from collections import defaultdict
from collections.abc import Iterator

from provgraph.model.events import Flow, Ref
from provgraph.model.lineage import COLUMN_CONTROL, COPY, DATA, MASKED, ROW_CONTROL, SEMANTIC, UNMASKED
from provgraph.readers.openlineage.values import At

_OF_ONE_COLUMN = ("CONDITIONAL", "WINDOW")
_ROLES = {"FILTER": "where", "GROUP_BY": "group-by", "SORT": "order-by", "": "condition"}
_LEGACY_EFFECTS = {"IDENTITY": COPY, "MASKED": MASKED}
_CHOICES = {
    "kind": (DATA, COLUMN_CONTROL, ROW_CONTROL, SEMANTIC),
    "basis": ("observed", "parsed", "manual", "imported"),
    "effect": (COPY, MASKED, UNMASKED),
}


def column_lineage(facet: At) -> tuple[Flow, ...]:
    flows: list[Flow] = []
    fields = facet.child("fields")
    for name in fields.value:
        column = fields.child(name)
        effect = _LEGACY_EFFECTS.get(column.remark("transformationType").upper(), "")
        for source in column.children("inputFields"):
            flows += _flows(source, name, column.remark("transformationDescription"), effect)
    for source in facet.children("dataset"):
        flows += _flows(source, None)
    return tuple(dict.fromkeys(flows))


def _flows(source: At, target: str | None, legacy_text: str = "", legacy_effect: str = "") -> Iterator[Flow]:
    """One input's edges into a column, or without one into the whole output."""
    ref, field = source.ref(), source.text("field") or None
    transformations = list(source.children("transformations"))
    if not transformations and target is not None:
        yield Flow(ref, field, target, DATA, text=legacy_text, effect=legacy_effect if field else "")
    elif not transformations:
        yield Flow(ref, field, None, ROW_CONTROL, "condition") if field else Flow(ref, None, None, DATA)
    for one in transformations:
        kind, subtype, text = one.text("type").upper(), one.text("subtype").upper(), one.remark("description")
        if kind == "INDIRECT":
            role = _ROLES.get(subtype, subtype.lower().replace("_", "-"))
            if subtype in _OF_ONE_COLUMN and target is not None:
                yield Flow(ref, field, target, COLUMN_CONTROL, role, text)
            else:
                yield Flow(ref, field, None, ROW_CONTROL, role, text)
        elif target is None:  # it lands in some column, and the facet does not say in which
            yield Flow(ref, None, None, DATA, text=text, opaque=field is not None)
        else:
            hidden = one.value.get("masking") is True or legacy_effect == MASKED
            effect = MASKED if hidden else COPY if (kind, subtype) == ("DIRECT", "IDENTITY") else ""
            yield Flow(ref, field, target, DATA, text=text or legacy_text, effect=effect if field else "")


def explicit_lineage(entries: list[At], own: Ref) -> dict[Ref, tuple[Flow, ...]]:
    """By target. Edges run between datasets, so a job that stands between two is passed through."""
    into_jobs: defaultdict[Ref, list[At]] = defaultdict(list)
    for entry in filter(_is_job, entries):
        into_jobs[_job(entry, own)] += entry.children("inputs")
    found: defaultdict[Ref, list[Flow]] = defaultdict(list)
    for entry in entries:
        if not _is_job(entry):
            found[entry.ref()] += dataset_lineage(entry, own, into_jobs)
    return {ref: tuple(dict.fromkeys(flows)) for ref, flows in found.items()}


def dataset_lineage(entry: At, own: Ref, into_jobs: dict[Ref, list[At]]) -> tuple[Flow, ...]:
    fields = entry.child("fields")
    sources: list[tuple[At, str | None]] = [(source, None) for source in entry.children("inputs")]
    sources += [(source, name) for name in fields.value for source in fields.child(name).children("inputs")]
    flows: list[Flow] = []
    passed = set()
    for source, target in sources:  # which grows
        if not _is_job(source):
            flows += _flows(source, target)
        elif (job := _job(source, own)) not in passed:
            passed.add(job)
            sources += ((earlier, None) for earlier in into_jobs.get(job, ()))
    return tuple(dict.fromkeys(flows))


def _is_job(entity: At) -> bool:
    return entity.text("type").upper() == "JOB"


def _job(entity: At, own: Ref) -> Ref:
    return Ref(entity.text("namespace") or own.namespace, entity.text("name") or own.name)


def exact_edges(facet: At) -> tuple[Flow, ...]:
    """provgraph's own facet, from which nothing is inferred."""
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
        flows.append(Flow(edge.ref(), field, target, kind, role, *details, opaque, *marks))
    return tuple(dict.fromkeys(flows))

"""OpenLineage run events as JSON Lines: a START and an ending for each job and dataset that it writes."""

import json
import uuid
from collections.abc import Iterator
from typing import Any

from provgraph.exports.catalogs.places import Places
from provgraph.exports.catalogs.wording import is_identity, remarked
from provgraph.exports.formats import Form
from provgraph.lineage.excerpts.portions import Excerpt, JobName, Listed, Portion
from provgraph.model.events import EDGES_FACET
from provgraph.model.lineage import COLUMN_CONTROL, DATA, MASKED, ROW_CONTROL, SEMANTIC
from provgraph.model.results import Edge
from provgraph.model.version import VERSION
from provgraph.records import export_marks
from provgraph.records.terms import digest

_PRODUCER = f"urn:provgraph:{VERSION}"
_SPEC = "https://openlineage.io/spec/"
_RUN_FACET = f"{_SPEC}2-0-2/OpenLineage.json#/$defs/RunFacet"
_SCHEMAS = {"schema": "1-2-0", "columnLineage": "1-2-0", "documentation": "1-1-0", "symlinks": "1-0-1"}
_SCHEMAS |= {"tags": "1-0-0", "ownership": "1-0-1"}
_ENDINGS = {None: "COMPLETE", "failed": "FAIL", "aborted": "ABORT"}
_Json = dict[str, Any]


def pieces(excerpt: Excerpt, places: Places, form: Form) -> Iterator[str]:
    for portion in excerpt.portions():
        for job, edges in portion.by_job().items():
            for event in _events(portion._replace(edges=edges), job, places, excerpt.time, form.origin):
                yield json.dumps(event, ensure_ascii=False) + "\n"


def _events(portion: Portion, job: JobName, places: Places, time: str, origin: str) -> Iterator[_Json]:
    """Runs, as some catalogs take nothing else. The facet says which edges no run has shown."""
    identity = {"runId": str(uuid.UUID(digest(*job, portion.dataset.id, time), version=5))}
    event = {
        "eventTime": time,
        "producer": _PRODUCER,
        "schemaURL": f"{_SPEC}2-0-2/OpenLineage.json#/$defs/RunEvent",
        "job": {"namespace": places.job_namespace(job), "name": places.process(job, portion.dataset)},
    }
    inputs = {one.id: one for edge in portion.edges if edge.kind != SEMANTIC for one in [portion.source(edge)]}
    output = _dataset(portion.dataset, places)
    if columns := _column_lineage(portion, places):
        output["facets"] |= _facet("columnLineage", columns)
    output["facets"] |= _facet(EDGES_FACET, {"edges": [_exact(edge, portion, places) for edge in portion.edges]})
    states = {edge.run_state for edge in portion.edges}
    mark = {"facets": {export_marks.NAME: {"origin": origin, "_producer": _PRODUCER, "_schemaURL": _RUN_FACET}}}
    yield {"eventType": "START", "run": (mark if origin else {}) | identity, **event}
    yield {
        "eventType": _ENDINGS.get(states.pop(), "RUNNING") if len(states) == 1 else "COMPLETE",
        "run": identity,
        **event,
        "inputs": [_dataset(one, places) for one in inputs.values()],
        "outputs": [output],
    }


def _facet(key: str, body: _Json) -> _Json:
    name = f"{key[0].upper()}{key[1:]}DatasetFacet"
    schema = f"facets/{_SCHEMAS[key]}/{name}.json#/$defs/{name}" if key in _SCHEMAS else None
    url = _SPEC + (schema or "2-0-2/OpenLineage.json#/$defs/DatasetFacet")
    return {key: {"_producer": _PRODUCER, "_schemaURL": url, **body}}


def _ref(dataset: Listed, places: Places) -> _Json:
    place = places.of(dataset)
    return {"namespace": place.platform, "name": place.name}


def _said(**values: object) -> _Json:
    return {name: value for name, value in values.items() if value}


def _dataset(dataset: Listed, places: Places) -> _Json:
    facets: _Json = {}
    texts = dataset.descriptions
    if fields := [_said(name=one.name, description=texts.get(iri)) for iri, one in dataset.columns.items() if one.name]:
        facets |= _facet("schema", {"fields": fields})
    if dataset.id in texts:
        facets |= _facet("documentation", {"description": texts[dataset.id]})
    names = {dataset.id: None} | {iri: column.name for iri, column in dataset.columns.items()}
    tags = [
        _said(key=tag, value="true", field=name) for iri, name in names.items() for tag in dataset.tags.get(iri, ())
    ]
    if tags:
        facets |= _facet("tags", {"tags": tags})
    if dataset.id in dataset.owners:
        facets |= _facet("ownership", {"owners": [{"name": owner} for owner in dataset.owners[dataset.id]]})
    if paths := [{"namespace": namespace, "name": name, "type": "LOCATION"} for namespace, name in dataset.paths]:
        facets |= _facet("symlinks", {"identifiers": paths})
    return {**_ref(dataset, places), "facets": facets}


def _column_lineage(portion: Portion, places: Places) -> _Json:
    """Each input column once for a target, with a transformation for each kind of edge."""
    inputs: dict[str | None, dict[str, _Json]] = {}
    for edge in portion.edges:
        of_column = edge.kind in (DATA, COLUMN_CONTROL) and edge.target_column is not None
        if edge.source_column is not None and (of_column or edge.kind == ROW_CONTROL):
            field = {**_ref(portion.source(edge), places), "field": edge.source_column, "transformations": []}
            own = inputs.setdefault(edge.target_column, {}).setdefault(edge.source_id, field)
            own["transformations"].append(_transformation(edge))
    whole = list(inputs.pop(None, {}).values())
    fields = {column: {"inputFields": list(own.values())} for column, own in inputs.items()}
    return {"fields": fields, **_said(dataset=whole)} if fields or whole else {}


def _transformation(edge: Edge) -> _Json:
    if edge.kind == DATA:
        kind, subtype = "DIRECT", "IDENTITY" if is_identity(edge) else "TRANSFORMATION"
    else:
        kind, subtype = "INDIRECT", "CONDITIONAL" if edge.kind == COLUMN_CONTROL else "FILTER"
    return _said(
        type=kind, subtype=subtype, description=remarked(edge, edge.expression or ""), masking=edge.effect == MASKED
    )


def _exact(edge: Edge, portion: Portion, places: Places) -> _Json:
    ends = _said(field=edge.source_column, targetField=edge.target_column)
    details = _said(
        kind=edge.kind, basis=edge.basis, expression=edge.expression, effect=edge.effect, opaque=edge.opaque
    )
    details |= _said(assumed=edge.assumed, sourcePath=edge.source_field, targetPath=edge.target_field)
    return {**_ref(portion.source(edge), places), **ends, **details}

"""Exports entities of the built-in types DataSet and Process, for the bulk route of Apache Atlas and Purview."""

import json
import re
from collections.abc import Iterator
from typing import Any

from provgraph.exports.catalogs.edge_text import describe_edges, edge_facts, json_array
from provgraph.exports.catalogs.locations import Locations
from provgraph.exports.formats import Form
from provgraph.lineage.excerpts.portions import Excerpt, JobName, Listed, Portion
from provgraph.model.lineage import COLUMN_CONTROL, DATA, ROW_CONTROL
from provgraph.records.terms import digest

_NOT_IN_LABELS = re.compile("[^A-Za-z0-9_-]")
_MAX_LABEL_LENGTH = 50
_Json = dict[str, Any]


def chunks(excerpt: Excerpt, locations: Locations, options: Form) -> Iterator[str]:
    """Yield the body of the request, a piece at a time."""
    yield '{"entities": '
    yield from json_array(entity for portion in excerpt.portions() for entity in _entities(portion, locations))
    yield "}\n"


def _guid(*parts: str) -> str:
    """Return a negative number, which Atlas reads as a reference to an entity of the same request."""
    return str(-1 - int(digest(*parts)[:15], 16))


def _qualified_name(dataset: Listed, locations: Locations) -> str:
    location = locations.of(dataset)
    return f"{location.platform}://{location.name}@{location.environment}"


def _reference(dataset: Listed, locations: Locations) -> _Json:
    unique = {"qualifiedName": _qualified_name(dataset, locations)}
    return {"typeName": "DataSet", "guid": _guid(dataset.id), "uniqueAttributes": unique}


def _entities(portion: Portion, locations: Locations) -> Iterator[_Json]:
    dataset = portion.dataset
    if dataset.type == "term":
        return
    attributes = {"qualifiedName": _qualified_name(dataset, locations), "name": dataset.name}
    attributes |= {"description": text} if (text := dataset.descriptions.get(dataset.id)) else {}
    attributes |= {"owner": ", ".join(owners)} if (owners := dataset.owners.get(dataset.id)) else {}
    labels = sorted({_NOT_IN_LABELS.sub("_", tag)[:_MAX_LABEL_LENGTH] for tag in dataset.tags.get(dataset.id, ())})
    entity = {"typeName": "DataSet", "guid": _guid(dataset.id), "attributes": attributes}
    yield entity | {"labels": labels} if labels else entity
    flows = portion._replace(edges=[edge for edge in portion.edges if portion.source(edge).type != "term"])
    for job, edges in flows.by_job().items():
        process = _process(portion._replace(edges=edges), job, locations)
        yield {"typeName": "Process", "guid": _guid(locations.job(job), dataset.id), "attributes": process}


def _process(portion: Portion, job: JobName, locations: Locations) -> _Json:
    output = _qualified_name(portion.dataset, locations)
    inputs = {source.id: source for source in map(portion.source, portion.edges)}
    columns: dict[str, list[_Json]] = {}
    for edge in portion.edges:
        if edge.kind == DATA and edge.source_column is not None and edge.target_column is not None:
            pairs = columns.setdefault(_qualified_name(portion.source(edge), locations), [])
            pair = {"Source": edge.source_column, "Sink": edge.target_column}
            pairs += [pair] * (not edge.paths or pair not in pairs)  # several fields may join two columns
    mapping = [
        {"DatasetMapping": {"Source": name, "Sink": output}, "ColumnMapping": pairs} for name, pairs in columns.items()
    ]
    control = (
        f"{kind}:\n{text}" for kind in (COLUMN_CONTROL, ROW_CONTROL) if (text := describe_edges(portion.edges, kind))
    )
    facts = (f"{name}: {text}" for name, text in edge_facts(portion.edges).items())
    return {
        "qualifiedName": f"provgraph://{locations.job(job)}:{output}",
        "name": locations.process(job, portion.dataset),
        "description": "\n".join((*facts, *control)),
        "inputs": [_reference(source, locations) for source in inputs.values()],
        "outputs": [_reference(portion.dataset, locations)],
        "columnMapping": json.dumps(mapping, ensure_ascii=False),
    }

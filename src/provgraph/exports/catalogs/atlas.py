"""Entities for the bulk route of Apache Atlas and Purview, of the built-in types DataSet and Process."""

import json
import re
from collections.abc import Iterator
from typing import Any

from provgraph.exports.catalogs.places import Places
from provgraph.exports.catalogs.wording import conditions, json_array, standing
from provgraph.exports.formats import Form
from provgraph.lineage.excerpts.portions import Excerpt, JobName, Listed, Portion
from provgraph.model.lineage import COLUMN_CONTROL, DATA, ROW_CONTROL
from provgraph.records.terms import digest

_NOT_IN_LABELS = re.compile("[^A-Za-z0-9_-]")
_LONGEST_LABEL = 50
_Json = dict[str, Any]


def pieces(excerpt: Excerpt, places: Places, form: Form) -> Iterator[str]:
    yield '{"entities": '
    yield from json_array(one for portion in excerpt.portions() for one in _entities(portion, places))
    yield "}\n"


def _guid(*parts: str) -> str:
    """A negative number stands for an entity of the same request."""
    return str(-1 - int(digest(*parts)[:15], 16))


def _qualified(dataset: Listed, places: Places) -> str:
    place = places.of(dataset)
    return f"{place.platform}://{place.name}@{place.environment}"


def _reference(dataset: Listed, places: Places) -> _Json:
    unique = {"qualifiedName": _qualified(dataset, places)}
    return {"typeName": "DataSet", "guid": _guid(dataset.id), "uniqueAttributes": unique}


def _entities(portion: Portion, places: Places) -> Iterator[_Json]:
    dataset = portion.dataset
    if dataset.type == "term":
        return
    attributes = {"qualifiedName": _qualified(dataset, places), "name": dataset.name}
    attributes |= {"description": text} if (text := dataset.descriptions.get(dataset.id)) else {}
    attributes |= {"owner": ", ".join(owners)} if (owners := dataset.owners.get(dataset.id)) else {}
    labels = sorted({_NOT_IN_LABELS.sub("_", tag)[:_LONGEST_LABEL] for tag in dataset.tags.get(dataset.id, ())})
    entity = {"typeName": "DataSet", "guid": _guid(dataset.id), "attributes": attributes}
    yield entity | {"labels": labels} if labels else entity
    flows = portion._replace(edges=[edge for edge in portion.edges if portion.source(edge).type != "term"])
    for job, edges in flows.by_job().items():
        process = _process(portion._replace(edges=edges), job, places)
        yield {"typeName": "Process", "guid": _guid(places.job(job), dataset.id), "attributes": process}


def _process(portion: Portion, job: JobName, places: Places) -> _Json:
    output = _qualified(portion.dataset, places)
    inputs = {one.id: one for one in map(portion.source, portion.edges)}
    columns: dict[str, list[_Json]] = {}
    for edge in portion.edges:
        if edge.kind == DATA and edge.source_column is not None and edge.target_column is not None:
            own = columns.setdefault(_qualified(portion.source(edge), places), [])
            pair = {"Source": edge.source_column, "Sink": edge.target_column}
            own += [pair] * (not edge.paths or pair not in own)  # several fields may join two columns
    mapping = [
        {"DatasetMapping": {"Source": name, "Sink": output}, "ColumnMapping": own} for name, own in columns.items()
    ]
    control = (
        f"{kind}:\n{text}" for kind in (COLUMN_CONTROL, ROW_CONTROL) if (text := conditions(portion.edges, kind))
    )
    facts = (f"{name}: {text}" for name, text in standing(portion.edges).items())
    return {
        "qualifiedName": f"provgraph://{places.job(job)}:{output}",
        "name": places.process(job, portion.dataset),
        "description": "\n".join((*facts, *control)),
        "inputs": [_reference(one, places) for one in inputs.values()],
        "outputs": [_reference(portion.dataset, places)],
        "columnMapping": json.dumps(mapping, ensure_ascii=False),
    }

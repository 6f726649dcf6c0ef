"""DataHub's metadata change proposals, as the JSON array that its file source reads."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from provgraph.exports.catalogs.places import Places
from provgraph.exports.catalogs.wording import conditions, is_identity, json_array, listing, remarked, standing
from provgraph.exports.formats import Form
from provgraph.lineage.excerpts.portions import TABLES, Excerpt, JobName, Listed, Portion
from provgraph.model.errors import UsageError
from provgraph.model.lineage import COLUMN_CONTROL, DATA, ROW_CONTROL, SEMANTIC
from provgraph.model.results import Edge
from provgraph.records.terms import digest

_ENVIRONMENTS = ("PROD", "DEV", "TEST", "QA", "UAT", "STG", "PRE", "NON_PROD", "EI", "CORP", "RVW", "SANDBOX")
_ENVIRONMENTS_SINCE = ("PRD", "TST", "SIT", "SBX", "CERT")  # which older versions lack
_RESERVED = re.compile("[(),%\u241f\x00-\x1f]")
_LONGEST_ID = 190
_ASSUMED_CONFIDENCE = 0.5  # only to tell it from a certain edge
_SOURCE = "attribution\u241fsource"
# By aspect: its list, and what DataHub's own patches know an item by.
_LISTS = {
    "globalTags": ("tags", [_SOURCE, "tag"]),
    "ownership": ("owners", ["owner", "type", "typeUrn", _SOURCE]),
    "glossaryTerms": ("terms", ["urn", _SOURCE]),
}
_Json = dict[str, Any]


def pieces(excerpt: Excerpt, places: Places, form: Form) -> Iterator[str]:
    stamp = {"time": int(datetime.fromisoformat(excerpt.time).timestamp() * 1000), "actor": "urn:li:corpuser:provgraph"}
    proposals = (one for portion in excerpt.portions() for one in _proposals(portion, places, stamp))
    yield from json_array(map(_additive, proposals) if excerpt.partial else proposals)
    yield "\n"


def _proposal(urn: str, name: str, aspect: _Json) -> _Json:
    kind = urn.split(":")[2]
    return {
        "entityType": kind,
        "entityUrn": urn,
        "changeType": "UPSERT",
        "aspectName": name,
        "aspect": {"json": aspect},
    }


def _additive(proposal: _Json) -> _Json:
    """An aspect replaces its like. So what knows only a part patches the lineage, and leaves other aspects be."""
    if proposal["changeType"] == "PATCH":
        return proposal
    if proposal["aspectName"] != "upstreamLineage":
        return proposal | {"changeType": "CREATE", "headers": {"If-None-Match": "*"}}
    aspect = proposal["aspect"]["json"]
    patch = [_addition(one, "upstreams", one["dataset"]) for one in aspect["upstreams"]]
    for one in aspect["fineGrainedLineages"]:
        path = ("fineGrainedLineages", one.get("transformOperation", "NONE"), *one["downstreams"], "NONE")
        patch += (_addition({"confidenceScore": one["confidenceScore"]}, *path, source) for source in one["upstreams"])
    return proposal | {"changeType": "PATCH", "aspect": {"json": patch}}


def _adding(urn: str, name: str, items: list[_Json], **rest: object) -> _Json:
    """People edit a dataset's tags, owners and terms in DataHub, so ours are added to theirs."""
    field, keys = _LISTS[name]
    if not urn.startswith("urn:li:dataset:"):  # their edits of a column are kept in another aspect
        return _proposal(urn, name, {field: items, **rest})
    patch = [_addition(item, field, *(item.get(key, "") for key in keys)) for item in items]
    return _proposal(urn, name, {"arrayPrimaryKeys": {field: keys}, "patch": patch}) | {"changeType": "PATCH"}


def _addition(value: _Json, *path: str) -> _Json:
    pointer = "".join("/" + part.replace("~", "~0").replace("/", "~1") for part in path)
    return {"op": "add", "path": pointer, "value": value}


def _escaped(text: str) -> str:
    return _RESERVED.sub(lambda match: "".join(f"%{byte:02X}" for byte in match.group().encode()), text)


def _identifier(text: str) -> str:
    text = _escaped(text)
    return text if len(text) <= _LONGEST_ID else f"{text[: _LONGEST_ID - 9]}~{digest(text)[:8]}"


def _urn(dataset: Listed, places: Places) -> str:
    if dataset.type == "term":
        return f"urn:li:glossaryTerm:{_escaped(dataset.name)}"
    platform, environment, name, *_ = places.of(dataset)
    if environment not in (*_ENVIRONMENTS, *_ENVIRONMENTS_SINCE):
        raise UsageError(
            f'DataHub has no environment "{environment}". Give one as {dataset.namespace}={platform},PROD. '
            f"It knows {', '.join(_ENVIRONMENTS)}."
        )
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{_escaped(name)},{environment})"


def _field_path(dataset: Listed, iri: str, places: Places) -> str:
    name = dataset.columns[iri].name
    if name == name.lower() or not (place := places.of(dataset)).folded or iri in place.cased:
        return name
    return name.lower() if sum(one.name.lower() == name.lower() for one in dataset.columns.values()) == 1 else name


def _end(dataset: Listed, iri: str, places: Places) -> str:
    urn = _urn(dataset, places)
    return urn if iri == dataset.id else f"urn:li:schemaField:({urn},{_escaped(_field_path(dataset, iri, places))})"


def _proposals(portion: Portion, places: Places, stamp: _Json) -> Iterator[_Json]:
    dataset, urn = portion.dataset, _urn(portion.dataset, places)
    text = dataset.descriptions.get(dataset.id, "")
    edges = [*portion.edges, *portion.left_out]  # an aspect replaces its like, so it must hold every job's
    if dataset.type == "term":
        yield _proposal(urn, "glossaryTermInfo", {"name": dataset.name, "definition": text, "termSource": "INTERNAL"})
        if broader := sorted({_urn(portion.source(edge), places) for edge in edges if edge.kind == SEMANTIC}):
            yield _proposal(urn, "glossaryRelatedTerms", {"isRelatedTerms": broader})
        return
    yield _proposal(urn, "status", {"removed": False})
    if dataset.type not in TABLES and dataset.type != "file":  # a connector knows those better, and an aspect replaces
        yield _proposal(urn, "datasetProperties", {"name": dataset.name, "description": text})
        yield _proposal(urn, "subTypes", {"typeNames": [dataset.type.title()]})
        yield _proposal(urn, "schemaMetadata", _schema(dataset, places))
    for iri in (dataset.id, *dataset.columns):
        if tags := [{"tag": f"urn:li:tag:{_escaped(tag)}"} for tag in dataset.tags.get(iri, ())]:
            yield _adding(_end(dataset, iri, places), "globalTags", tags)
    if names := dataset.owners.get(dataset.id):
        owners = [{"owner": f"urn:li:corpuser:{_escaped(name)}", "type": "TECHNICAL_OWNER"} for name in names]
        yield _adding(urn, "ownership", owners)
    flows, terms = [], dict[str, set[str]]()
    for edge in edges:
        if portion.source(edge).type == "term":
            terms.setdefault(_end(dataset, edge.target_id, places), set()).add(_urn(portion.source(edge), places))
        else:
            flows.append(edge)
    for end, own in terms.items():
        yield _adding(end, "glossaryTerms", [{"urn": term} for term in sorted(own)], auditStamp=stamp)
    if flows:
        yield _proposal(urn, "upstreamLineage", _upstreams(portion._replace(edges=flows), places, stamp))
        exported = portion.by_job()
        for job, edges in portion._replace(edges=flows).by_job().items():
            if job in exported:
                yield from _job(portion._replace(edges=edges), job, places)


def _schema(dataset: Listed, places: Places) -> _Json:
    unknown = {"type": {"type": {"com.linkedin.schema.NullType": {}}}, "nativeDataType": ""}
    return {
        "schemaName": dataset.name,
        "platform": f"urn:li:dataPlatform:{places.of(dataset).platform}",
        "version": 0,
        "hash": "",
        "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
        "fields": [{"fieldPath": _field_path(dataset, iri, places), **unknown} for iri in dataset.columns],
    }


def _upstreams(portion: Portion, places: Places, stamp: _Json) -> _Json:
    by_source: dict[str, list[Edge]] = {}
    for edge in portion.edges:
        by_source.setdefault(_urn(portion.source(edge), places), []).append(edge)
    upstreams = [
        {
            "dataset": source,
            "type": "VIEW" if portion.dataset.type == "view" else "TRANSFORMED",
            "auditStamp": stamp,
            "properties": _properties(edges),
        }
        for source, edges in by_source.items()
    ]
    return {"upstreams": upstreams, "fineGrainedLineages": _fine_grained(portion, places)}


def _properties(edges: list[Edge]) -> dict[str, str]:
    found = {"kinds": listing(edge.kind for edge in edges), **standing(edges)}
    return found | {kind: text for kind in (COLUMN_CONTROL, ROW_CONTROL) if (text := conditions(edges, kind))}


def _fine_grained(portion: Portion, places: Places) -> list[_Json]:
    grouped: dict[tuple[str, str, bool], set[str]] = {}
    for edge in portion.edges:
        if edge.source_column is not None and edge.target_column is not None:
            text = edge.expression or ("IDENTITY" if is_identity(edge) else "")
            operation = text if edge.kind == DATA else f"{edge.kind}: {text}".removesuffix(": ")
            grouped.setdefault((edge.target_id, remarked(edge, operation), edge.assumed), set()).add(
                _end(portion.source(edge), edge.source_id, places)
            )
    return [
        {
            "upstreamType": "FIELD_SET",
            "upstreams": sorted(sources),
            "downstreamType": "FIELD",
            "downstreams": [_end(portion.dataset, target, places)],
            "confidenceScore": _ASSUMED_CONFIDENCE if assumed else 1.0,
            **({"transformOperation": operation} if operation else {}),
        }
        for (target, operation, assumed), sources in grouped.items()
    ]


def _job(portion: Portion, job: JobName, places: Places) -> Iterator[_Json]:
    """The job is a flow, with a task for each dataset that it writes."""
    place = places.of(portion.dataset)
    flow = f"urn:li:dataFlow:(provgraph,{_identifier(places.job(job))},{place.environment})"
    task = f"urn:li:dataJob:({flow},{_identifier(f'{place.platform}.{place.name}')})"
    info = {"name": places.process(job, portion.dataset), "type": {"string": "COMMAND"}}
    inputs = sorted({_urn(portion.source(edge), places) for edge in portion.edges})
    yield _proposal(flow, "dataFlowInfo", {"name": places.job(job)})
    yield _proposal(task, "dataJobInfo", {**info, "customProperties": _properties(portion.edges)})
    yield _proposal(
        task, "dataJobInputOutput", {"inputDatasets": inputs, "outputDatasets": [_urn(portion.dataset, places)]}
    )

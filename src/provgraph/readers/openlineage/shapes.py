"""The part of an event that bears on datasets and lineage."""

import json
import marshal
from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from typing import Any

from provgraph.model.errors import InputError
from provgraph.model.events import EDGES_FACET, LINEAGE_FACETS, Described, EventShape, Flow, Query, Ref
from provgraph.readers.openlineage.lineage_facets import column_lineage, dataset_lineage, exact_edges, explicit_lineage
from provgraph.readers.openlineage.values import At

MAX_PAIRS = 100_000  # of an input and an output in one event
_DATASET_FACETS = ("schema", "symlinks", "documentation", "datasetType", "lifecycleStateChange", *LINEAGE_FACETS)
_JOB_FACETS = ("sql", "lineage", "jobType")
_ENDLESS = ("STREAMING", "SERVICE")
_CACHED_LENGTH = 100_000

canonical_json = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, allow_nan=False, sort_keys=True, separators=(",", ":")
).encode


def shape_of(event: At, job: Ref, kind: str) -> EventShape:
    """Only cuts the shape out, as one that has been seen need not be read again."""
    cut: dict[str, Any] = {"kind": kind, "job": {**job._asdict(), "facets": _kept(event.child("job"), _JOB_FACETS)}}
    if kind == "dataset":
        cut["dataset"] = _dataset(event.child("dataset"))
    for side in ("inputs", "outputs"):
        if kind != "dataset" and event.has(side):
            cut[side] = [_dataset(one) for one in event.children(side)]
    if "dbt" in event.remark("producer").lower():
        cut["partialSchemas"] = True  # dbt lists only the columns that someone has documented
    try:
        packed = marshal.dumps(cut, 2)  # several times quicker than JSON, and as exact a key
    except ValueError:
        packed = b""
    return _seen(packed) if 0 < len(packed) < _CACHED_LENGTH else read_shape(canonical_json(cut))


@lru_cache(maxsize=1024)
def _seen(packed: bytes) -> EventShape:
    return read_shape(canonical_json(marshal.loads(packed)))


def _dataset(dataset: At) -> dict[str, Any]:
    value = dataset.value
    return {"namespace": value.get("namespace"), "name": value.get("name"), "facets": _kept(dataset, _DATASET_FACETS)}


def _kept(owner: At, keys: tuple[str, ...]) -> dict[str, Any]:
    facets = owner.child("facets").value
    return {key: facets[key] for key in keys if facets.get(key) is not None}


def read_shape(text: str) -> EventShape:
    return _remembered(text) if len(text) < _CACHED_LENGTH else _read(text)


def _read(text: str) -> EventShape:
    cut = At(json.loads(text))
    job, facets = cut.child("job").ref(), cut.child("job").child("facets")
    live = {key: facets.child(key) for key in facets.value if not _deleted(facets.child(key))}
    facts: dict[str, Any] = {key: None for key in facets.value if key not in live}
    job_type, sql = live.get("jobType", At({})), live.get("sql", At({}))
    if "jobType" in live:
        facts["jobType"] = job_type.remark("processingType").upper() in _ENDLESS
    partial = cut.has("partialSchemas") or job_type.remark("integration").upper() == "DBT"
    written = [cut.child("dataset")] if cut.has("dataset") else cut.children("outputs")
    inputs = tuple(_described(one, job, partial, False) for one in cut.children("inputs"))
    outputs = tuple(_described(one, job, partial, True) for one in written)
    if len(inputs) * len(outputs) > MAX_PAIRS:
        raise InputError(f"{len(inputs):,} inputs and {len(outputs):,} outputs make more than {MAX_PAIRS:,} pairs.")
    return EventShape(
        id=sha256(text.encode()).hexdigest()[:32],
        text=text,
        inputs=inputs,
        outputs=outputs,
        entries=explicit_lineage(list(live["lineage"].children("entries")), job) if "lineage" in live else None,
        query=Query(sql.text("query"), sql.remark("dialect") or None) if sql.text("query").strip() else None,
        facts=facts,
        snapshot=job_type.child("emissionPattern").remark("eventContentMode").upper() == "COMPLETE_SNAPSHOT",
        lists_datasets=cut.has("inputs") or cut.has("outputs") or "lineage" in live,
    )


_remembered = lru_cache(maxsize=1024)(_read)


def _deleted(facet: At) -> bool:
    return facet.value.get("_deleted") is True


def _described(dataset: At, job: Ref, partial: bool, written: bool) -> Described:
    ref, facets = dataset.ref(), dataset.child("facets")
    facts: dict[str, Any] = {}
    flows: dict[str, tuple[Flow, ...]] = {}
    change, previous = "", None
    for key in facets.value:
        facet = facets.child(key)
        if _deleted(facet):
            facts[key] = None
        elif key == "schema":
            facts[key] = {"columns": list(_columns(facet)), "partial": partial}
        elif key == "symlinks":
            links = ([*one.ref(), one.remark("type").upper() == "TABLE"] for one in facet.children("identifiers"))
            facts[key] = sorted(links)
        elif key in ("documentation", "datasetType"):
            facts[key] = facet.remark("description" if key == "documentation" else key)
        elif not written:
            continue  # lineage on an input tells how another job made it
        elif key == "lifecycleStateChange":
            change = facet.text(key).upper()
            if change == "RENAME" and facet.has("previousIdentifier"):
                previous = facet.child("previousIdentifier").ref()
        elif key == "lineage":
            flows[key] = dataset_lineage(facet, job, {})
        else:
            flows[key] = exact_edges(facet) if key == EDGES_FACET else column_lineage(facet)
    return Described(ref, facts, flows, change, previous)


def _columns(owner: At, prefix: str = "") -> Iterator[list[Any]]:
    """Each as its name, type, description and whether it is nested. A nested field is named by its path."""
    for field in owner.children("fields"):
        name = prefix + field.required("name")
        yield [name, field.remark("type"), field.remark("description"), bool(prefix)]
        yield from _columns(field, name + ".")

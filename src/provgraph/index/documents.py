"""Indexes what recorded pipelines do: the tables `document` and `execution`, and documents in the current graph.

An old version of a document keeps its edges, because newer ones are derived from it.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from provgraph.index.current_graph import current_quad, job_quads
from provgraph.index.rows import lookup_key, search_key
from provgraph.index.schema import insert, select, to_json
from provgraph.model.pipeline_events import Match, Milestone, Removal, Version, Write
from provgraph.records.documents.names import document_iri, numbered, property_iri, version_iri
from provgraph.records.events import Encoded
from provgraph.records.provo import term
from provgraph.records.terms import PG, RDFS
from provgraph.storage.database import Database
from provgraph.storage.replay import Batch, GraphChange, Snapshot


def documents_named(index: Database, uris: Iterable[str]) -> set[str]:
    """Return the documents whose URI ends in the same segment as one of these, in any case."""
    return {iri for (iri,) in select(index, "SELECT iri FROM document WHERE 1 = 1", "key", set(map(_key, uris)))}


def executions(index: Database, jobs: Iterable[str] | None = None) -> dict[str, dict[str, Any]]:
    """Return some runs of pipelines, or all, each with its steps."""
    rows = select(index, "SELECT job, state FROM execution WHERE 1 = 1", "job", jobs)
    return {job: json.loads(state) for job, state in sorted(rows)}


def named_versions(event: object) -> tuple[Version, ...]:
    if isinstance(event, Write):
        return (event.version, *event.sources)
    if isinstance(event, Removal):
        return (event.version,)
    return event.versions if isinstance(event, Match) else ()


def facts(records: Sequence[Encoded]) -> set[str]:
    """Return the current graph's quads that follow from the records alone. They need no queue."""
    quads = {quad for version in _first_named(records) for quad in _name_quads(version)}
    for record in records:
        if isinstance(event := record.event, Write):
            quads.update(_write_quads(event))
        elif isinstance(event, Removal):
            how = term("archived" if event.archived else "deleted")
            quads.add(current_quad(version_iri(event.version), PG + "removedAs", how))
    return quads


def update(snapshot: Snapshot, batch: Batch) -> GraphChange:
    """Add the batch to the tables, and return what changes in the graph once its `facts` are in."""
    headers = [*(record.header for record in batch.records if record.header.type == "write"), *batch.gaps]
    removed = {
        _latest_quad(header.document, header.version - 1)
        for header in headers
        if header.document and header.version and header.version > 1
    }
    added = set(_update_executions(snapshot.index, batch.records))
    if snapshot.epoch:
        # After a pruning, any record may be the first to name a document. A pruned version still counts as a version,
        # or the lineage of the one before it would pass for today's.
        versions = {version for record in batch.records for version in named_versions(record.event)}
        added.update(quad for version in versions for quad in _name_quads(version))
        added.update(_latest_quad(gap.document, gap.version) for gap in batch.gaps if gap.document and gap.version)
    else:
        versions = set(_first_named(batch.records))
    keys = {
        (_key(version.uri), str(document_iri(version.namespace, version.uri, version.file))) for version in versions
    }
    insert(snapshot.index, "document", sorted(keys), "ON CONFLICT DO NOTHING")
    return GraphChange(removed, added)


def _key(uri: str) -> str:
    return lookup_key(search_key(uri.replace("\\", "/").rstrip("/").rpartition("/")[2]))


def _first_named(records: Iterable[Encoded]) -> Iterator[Version]:
    """Yield the versions whose document may not have been named before: a first write, or one that is never written."""
    for record in records:
        written = record.event.version if isinstance(record.event, Write) else None
        yield from (version for version in named_versions(record.event) if version.number == (version is written))


def _latest_quad(document: str, number: int) -> str:
    return current_quad(document, PG + "latestVersion", f"<{numbered(document, number)}>")


def _name_quads(version: Version) -> Iterator[str]:
    document = document_iri(version.namespace, version.uri, version.file)
    yield current_quad(document, RDFS + "label", term(version.uri))
    yield current_quad(document, PG + "namespace", term(version.namespace))
    if version.file:
        yield current_quad(document, PG + "latestVersion", f"<{version_iri(version)}>")


def _write_quads(write: Write) -> Iterator[str]:
    iri = version_iri(write.version)
    yield current_quad(document_iri(write.version.namespace, write.version.uri), PG + "latestVersion", f"<{iri}>")
    sources = [version_iri(source) for source in write.sources]
    mapped = {position for prop in write.properties for position, _ in prop.sources or ()}
    for position, source in enumerate(sources):
        yield current_quad(iri, PG + "dataFrom", f"<{source}>")
        # Where a merge names its winners, a source that won nothing is known to feed no property.
        if position not in mapped and not (write.merged and mapped):
            yield current_quad(iri, PG + "opaqueDataFrom", f"<{source}>")
    for prop in write.properties:
        target = property_iri(iri, prop.name)
        yield current_quad(target, PG + "propertyOf", f"<{iri}>")
        yield current_quad(target, PG + "path" if prop.sources is None else RDFS + "label", term(prop.name))
        for position, path in prop.sources or ():
            source = property_iri(sources[position], path)
            yield current_quad(target, PG + "dataFrom", f"<{source}>")
            yield current_quad(source, PG + "propertyOf", f"<{sources[position]}>")
            yield current_quad(source, PG + "path", term(path))


def _update_executions(index: Database, records: Iterable[Encoded]) -> list[str]:
    """Apply the starts and ends of runs and steps, and return the runs' quads."""
    milestones = [record.event for record in records if isinstance(record.event, Milestone)]
    states = executions(index, {milestone.execution.id for milestone in milestones})
    for execution, step, time, ending in milestones:
        state = states.setdefault(str(execution.id), {**execution._asdict(), "steps": {}})
        part = state["steps"].setdefault(step.id, step._asdict()) if step else state
        state["updated"] = time
        if ending:
            part.update(ending._asdict(), ended=time)
    rows = ((job, to_json(state)) for job, state in states.items())
    insert(index, "execution", rows, "ON CONFLICT (job) DO UPDATE SET state = excluded.state")
    return [quad for job, state in states.items() for quad in job_quads(job, state["flow"])]

"""What a pipeline's events add to the current graph. An old version keeps its edges, as newer ones rest on it."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from provgraph.index import rows
from provgraph.index.rows import current_quad, index_quad, search_key
from provgraph.model.pipeline_events import Match, Milestone, Removal, Version, Write
from provgraph.records.documents.names import document_iri, numbered, property_iri, version_iri
from provgraph.records.events import Encoded
from provgraph.records.provo import term
from provgraph.records.terms import PG, RDF, RDFS
from provgraph.storage.oxigraph import Graphs


def document_key(uri: str) -> str:
    return search_key(uri.replace("\\", "/").rstrip("/").rpartition("/")[2])


def facts(records: Sequence[Encoded]) -> set[str]:
    """The quads that follow from the records alone."""
    quads: set[str] = set()
    for record in records:
        event = record.event
        if isinstance(event, Write):
            quads.update(_write_quads(event))
        elif isinstance(event, Removal):
            quads.update(naming_quads(event.version) if event.version.number == 0 else ())
            how = term("archived" if event.archived else "deleted")
            quads.add(current_quad(version_iri(event.version), PG + "removedAs", how))
        elif isinstance(event, Match):
            quads.update(quad for version in event.versions if version.number == 0 for quad in naming_quads(version))
    return quads


def changes(graphs: Graphs, records: Sequence[Encoded]) -> tuple[set[str], set[str]]:
    """The quads to remove and to add, once the facts are in."""
    superseded = {
        current_quad(header.document, PG + "latestVersion", f"<{numbered(header.document, header.version - 1)}>")
        for header, *_ in records
        if header.type == "write" and header.document and header.version and header.version > 1
    }
    before, after = _executions(graphs, [record.event for record in records if isinstance(record.event, Milestone)])
    return superseded | (before - after), after - before


def naming_quads(version: Version) -> Iterator[str]:
    document = document_iri(version.namespace, version.uri, version.file)
    yield current_quad(document, RDFS + "label", term(version.uri))
    yield current_quad(document, PG + "namespace", term(version.namespace))
    yield index_quad(document, "document", document_key(version.uri))
    if version.file:
        yield current_quad(document, PG + "latestVersion", f"<{version_iri(version)}>")


def _write_quads(write: Write) -> Iterator[str]:
    iri = version_iri(write.version)
    for version in (write.version, *write.sources):
        if version.number == (version is write.version):  # it may not have been named before
            yield from naming_quads(version)
    yield current_quad(document_iri(write.version.namespace, write.version.uri), PG + "latestVersion", f"<{iri}>")
    sources = [version_iri(source) for source in write.sources]
    mapped = {position for one in write.properties for position, _ in one.sources or ()}
    for position, source in enumerate(sources):
        yield current_quad(iri, PG + "dataFrom", f"<{source}>")
        # Where a merge names its winners, a source that won nothing is known to feed no property.
        if position not in mapped and not (write.merged and mapped):
            yield current_quad(iri, PG + "opaqueDataFrom", f"<{source}>")
    for one in write.properties:
        target = property_iri(iri, one.name)
        yield current_quad(target, PG + "propertyOf", f"<{iri}>")
        yield current_quad(target, PG + "path" if one.sources is None else RDFS + "label", term(one.name))
        for position, path in one.sources or ():
            source = property_iri(sources[position], path)
            yield current_quad(target, PG + "dataFrom", f"<{source}>")
            yield current_quad(source, PG + "propertyOf", f"<{sources[position]}>")
            yield current_quad(source, PG + "path", term(path))


def _executions(graphs: Graphs, milestones: list[Milestone]) -> tuple[set[str], set[str]]:
    stored = dict(rows.entries(graphs, "execution", {one.execution.id for one in milestones}))
    jobs: dict[str, dict[str, Any]] = {job: json.loads(packed) for job, packed in stored.items()}
    for execution, step, time, ending in milestones:
        job = jobs.setdefault(execution.id, {**execution._asdict(), "steps": {}})
        own = job["steps"].setdefault(step.id, step._asdict()) if step else job
        job["updated"] = time
        if ending:
            own.update(ending._asdict(), ended=time)
    after = {index_quad(job, "execution", rows.pack(state)) for job, state in jobs.items()}
    after.update(current_quad(job, RDF + "type", f"<{PG}Job>") for job in jobs)
    after.update(current_quad(job, RDFS + "label", term(state["flow"])) for job, state in jobs.items())
    return {index_quad(job, "execution", packed) for job, packed in stored.items()}, after

"""The versions of a document, and the step behind each, from their records."""

import json
from collections.abc import Iterator

from provgraph.lineage.objects import Objects
from provgraph.lineage.templates import run
from provgraph.model.pipeline_events import Json, Match, Property, Removal, Version, Write
from provgraph.model.property_paths import overlap
from provgraph.model.results import Change, ExplainedStep, Explanation, Process
from provgraph.records.documents.names import document_of, version_iri
from provgraph.records.events import decode
from provgraph.records.terms import dataset_iri
from provgraph.storage.store import Snapshot


def _shown(version: Version, beside: Version) -> str:
    namespace = f" ({version.namespace})" if version.namespace != beside.namespace else ""
    return (version.uri if version.file else f"{version.uri}@{version.number}") + namespace


def _properties(write: Write, name: str | None) -> list[Property]:
    return [one for one in write.properties if name is None or overlap(one.name, name)]


def _paths(write: Write, one: Property) -> list[str]:
    return [f"{_shown(write.sources[position], write.version)} {path}" for position, path in one.sources or ()]


def document_history(snapshot: Snapshot, objects: Objects, iri: str) -> Iterator[Change]:
    """For a property, the sources are its own wherever its step recorded them."""
    for entry in snapshot.log.about(snapshot.space, document_of(iri)):
        event = decode(entry.header, entry.xml).event
        if isinstance(event, Write):
            action = "merged" if event.merged else "written"
            own = _properties(event, name) if (name := objects[iri].column) else []
            sources = [path for one in own for path in _paths(event, one)]
            sources = (
                sources
                if any(one.sources is not None for one in own)
                else [_shown(source, event.version) for source in event.sources]
            )
        elif isinstance(event, Removal):
            action, sources = "archived" if event.archived else "deleted", []
        else:
            continue
        yield Change(
            version=event.version.number,
            time=event.time,
            action=action,
            job=event.execution.flow,
            step=event.step.name if event.step else None,
            step_type=event.step.type if event.step else None,
            user=event.execution.user,
            sources=sources,
            id=version_iri(event.version),
            job_id=event.execution.id,
            record=entry.sequence,
        )


def explain_document(snapshot: Snapshot, objects: Objects, iri: str) -> Explanation:
    one = objects[iri]
    entry = snapshot.log.entry(snapshot.space, dataset_iri(iri))
    write = decode(entry.header, entry.xml).event if entry else None
    if not isinstance(write, Write):
        return Explanation(one.name, [])
    sources = [_shown(source, write.version) for source in write.sources]
    steps = [ExplainedStep("source", "value", source, None, None, None, []) for source in sources]
    for own in _properties(write, one.column):
        details: dict[str, object] = {"rule": own.rule} if own.rule is not None else {}
        if own.value is not None:
            details["value"] = json.loads(own.value) if isinstance(own.value, Json) else own.value
        details |= {"attributes": dict(own.attributes)} if own.attributes else {}
        steps.append(
            ExplainedStep("property", "value", "; ".join(_paths(write, own)), own.name, None, None, [], details)
        )
    steps += _matches(snapshot, write) if write.merged else ()
    operation = write.step.type if write.step else "merging"
    step = write.step.name if write.step else None
    process = Process(
        write.execution.flow, None, None, operation, "observed", steps, step, write.execution.user, write.time
    )
    return Explanation(one.name, [process])


def _matches(snapshot: Snapshot, merge: Write) -> Iterator[ExplainedStep]:
    """Why the sources were taken for one."""
    found = {match for _, match in run(snapshot.graphs, "internal/matches", "version", map(version_iri, merge.sources))}
    entries = filter(None, (snapshot.log.entry(snapshot.space, match) for match in found))
    for entry in sorted(entries, key=lambda entry: entry.sequence):
        match = decode(entry.header, entry.xml).event
        if isinstance(match, Match) and set(match.versions) <= set(merge.sources):
            pair = " and ".join(_shown(version, merge.version) for version in match.versions)
            details = {"score": match.score, "rules": dict(match.rules) or None, "action": match.action}
            yield ExplainedStep(
                "match",
                "rows",
                pair,
                None,
                match.step.name,
                None,
                [],
                {k: v for k, v in details.items() if v is not None},
            )

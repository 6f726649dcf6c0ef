"""A pipeline's events as statements."""

import re
from collections.abc import Iterator

from provgraph.model.pipeline_events import Datum, Execution, Json, Match, Milestone, Removal, StepRun, Version, Write
from provgraph.records.attributes import described
from provgraph.records.documents.names import document_iri, property_iri, version_iri
from provgraph.records.statements import LABEL, TYPE, VALUE, Attributes, Statement, Typed, Value, relation
from provgraph.records.terms import ATTRIBUTE, ID, PG, Iri, mint

_VERSION, _FILE, _MERGE, _PROPERTY = (
    Iri(PG + name) for name in ("DocumentVersion", "IngestedFile", "Merge", "Property")
)
_NOT_IN_NAME = re.compile(r"^[^A-Za-z_]|[^A-Za-z0-9_-]|_(?=u[0-9A-F]+_)")


def context_statements(execution: Execution, step: StepRun | None) -> list[Statement]:
    """Every record repeats them, so that it is whole by itself. In the graph they are there once."""
    user = mint("a", "user", execution.user)
    attributes = described("Execution", execution.flow)
    statements = [
        Statement("activity", execution.id, (execution.started,), [*attributes, (TYPE, Iri(PG + "Job"))]),
        Statement("agent", user, (), described("User", execution.user)),
        relation("wasAssociatedWith", execution.id, user),
    ]
    if step:
        attributes = described(
            "StepRun",
            step.name,
            ofJob=Iri(execution.id),
            number=step.position,
            stepType=step.type,
            granularity=step.granularity,
        )
        statements += (
            Statement("activity", step.id, (step.started,), attributes),
            relation("wasAssociatedWith", step.id, user),
        )
    return statements


def _version(version: Version, iri: str, *classes: Iri) -> list[Statement]:
    attributes: Attributes = [(LABEL, version.uri), (TYPE, _FILE if version.file else _VERSION)]
    attributes += [(TYPE, rdf_class) for rdf_class in classes]
    attributes.append((PG + "namespace", version.namespace))
    if version.file:
        return [Statement("entity", iri, (), attributes)]
    return [Statement("entity", iri, (), [*attributes, (PG + "number", version.number)])]


def write_statements(write: Write) -> list[Statement]:
    iri = version_iri(write.version)
    stem = iri[len(ID) + 1 :]
    step = write.step.id if write.step else None
    sources = [version_iri(source) for source in write.sources]
    statements = _version(write.version, iri, *([_MERGE] if write.merged else []))
    statements += (
        Statement("specializationOf", "", (iri, document_iri(write.version.namespace, write.version.uri)), []),
        Statement("wasGeneratedBy", f"{ID}g{stem}", (iri, step, write.time), []),
    )
    for position, (source, source_iri) in enumerate(zip(write.sources, sources, strict=True)):
        statements += _version(source, source_iri)
        statements.append(Statement("wasDerivedFrom", f"{ID}e{stem}{position:x}", (iri, source_iri, step), []))
    for one in write.properties:
        target = property_iri(iri, one.name)
        attributes: Attributes = [(LABEL, one.name), (TYPE, _PROPERTY)]
        if one.sources == ():
            attributes.append((TYPE, Iri(PG + "Constant")))
        if one.value is not None:
            attributes.append((PG + "jsonValue" if isinstance(one.value, Json) else VALUE, _value(one.value)))
        attributes.append((PG + "propertyOf", iri))
        if one.rule is not None:
            attributes.append((PG + "rule", one.rule))
        attributes += [(ATTRIBUTE + _NOT_IN_NAME.sub(_escaped, name), _value(value)) for name, value in one.attributes]
        statements.append(Statement("entity", target, (), attributes))
        for count, (position, path) in enumerate(one.sources or ()):
            read = property_iri(sources[position], path)
            identifier = f"{ID}e{target[len(ID) + 1 :]}{count:x}"
            statements += (
                Statement("entity", read, (), [(TYPE, _PROPERTY), (PG + "propertyOf", sources[position])]),
                Statement("wasDerivedFrom", identifier, (target, read, step), [(PG + "path", path)]),
            )
    return statements


def _escaped(match: re.Match[str]) -> str:
    """An attribute's name becomes an XML element's."""
    return f"_u{ord(match.group()):X}_"


def _value(datum: Datum) -> Value:
    if isinstance(datum, bool):
        return Typed(str(datum).lower(), "boolean")
    if isinstance(datum, float):
        return Typed({"nan": "NaN", "inf": "INF", "-inf": "-INF"}.get(repr(datum), repr(datum)), "double")
    return datum


def removal_statements(removal: Removal) -> list[Statement]:
    iri = version_iri(removal.version)
    attributes = described("Archiving" if removal.archived else "Deletion")
    invalidation = Statement("wasInvalidatedBy", removal.id, (iri, removal.step.id, removal.time), attributes)
    return [*_version(removal.version, iri), invalidation]


def match_statements(match: Match) -> Iterator[Statement]:
    score = None if match.score is None else _value(match.score)
    attributes = described("Match", score=score, action=match.action)
    attributes += [(PG + "matched", version_iri(version)) for version in match.versions]
    yield Statement("entity", match.id, (), attributes)
    yield relation("wasGeneratedBy", match.id, match.step.id, match.time)
    for version in match.versions:
        yield from _version(version, version_iri(version))
    for name, points in match.rules:
        attributes = described(
            "MatchRule", name, ofMatch=Iri(match.id), score=None if points is None else _value(points)
        )
        yield Statement("entity", mint("l", match.id, name), (), attributes)


def milestone_statements(milestone: Milestone) -> Iterator[Statement]:
    """A start says no more than its context does."""
    ending, own = milestone.ending, milestone.step or milestone.execution
    if ending is None:
        return
    attributes: Attributes = [(PG + "status", ending.status), *((PG + name + "Count", n) for name, n in ending.counts)]
    attributes += [(PG + "error", error) for error in ending.errors]
    yield Statement("activity", own.id, (own.started, milestone.time), attributes)
    if ending.summary:
        summary = mint("y", own.id)
        counts: Attributes = [(PG + name + "Count", number) for name, number in ending.summary]
        yield Statement("entity", summary, (), described("MasteringSummary") + counts)
        yield relation("wasGeneratedBy", summary, own.id, milestone.time)

"""Reads Data Hub's job and batch documents as the activities that its records refer to."""

import json
from collections.abc import Iterator
from typing import Any

from provgraph.model.errors import InputError
from provgraph.model.prov import (
    LABEL,
    RDF,
    ROLE,
    TYPE,
    XSD,
    Attribute,
    Document,
    Literal,
    Statement,
    date_time,
    make_relation,
)
from provgraph.readers.files.json_text import Member, Members, Number
from provgraph.readers.marklogic.terms import ML, PREFIXES, iri
from provgraph.readers.prov.provjson import number


def is_job_document(root: Any) -> bool:
    bodies = (root.get("job"), root.get("batch")) if isinstance(root, Members) else ()
    return any(isinstance(body, Members) and body.get("jobId") is not None for body in bodies)


def read_job_document(root: Members) -> Document:
    statements: list[Statement] = []
    for member in root:
        if member.key not in ("job", "batch") or not isinstance(member.value, Members):
            raise InputError(f'a job or batch document cannot hold this "{member.key}".', member.line)
        statements += _job(member) if member.key == "job" else _batch(member)
    return Document(tuple(statements), (), PREFIXES)


def _job(job: Member) -> Iterator[Statement]:
    name = _required(job, "jobId")
    steps = job.value.get("stepResponses")
    readable = isinstance(steps, Members) and all(isinstance(step.value, Members) for step in steps)
    without_steps = job._replace(
        value=Members(member for member in job.value if not (readable and member.key == "stepResponses"))
    )
    yield _activity(without_steps, iri("job", name), name, "Job", ("timeStarted", "timeEnded"))
    yield from _agents(job, iri("job", name), flow="flow", user="user")
    for step in steps if readable else ():
        step_name = _text(step.value.get("stepName")) or step.key
        run = iri("run", name, step_name)
        activity = _activity(step, run, step_name, "StepRun", ("stepStartTime", "stepEndTime"))
        yield activity._replace(attributes=(*activity.attributes, (ML + "stepNumber", Literal(step.key))))
        yield make_relation("wasStartedBy", run, None, iri("job", name), line=step.line)
        yield from _agents(step, run, flow="flowName", step="stepName", definition="stepDefinitionName")


def _batch(batch: Member) -> Iterator[Statement]:
    """Yield a batch's statements.

    Its URIs stay attributes: it does not say what was done to them, and early versions put error messages there.
    """
    job, name = _required(batch, "jobId"), _required(batch, "batchId")
    yield _activity(batch, iri("batch", name), name, "Batch", ("timeStarted", "timeEnded"))
    yield make_relation("wasStartedBy", iri("batch", name), None, iri("job", job), line=batch.line)


def _text(value: Any) -> str:
    return value.text if isinstance(value, Number) else value if isinstance(value, str) else ""


def _required(member: Member, key: str) -> str:
    if not (text := _text(member.value.get(key))):
        raise InputError(f'the {member.key} has no "{key}".', member.line)
    return text


def _activity(member: Member, name: str, label: str, kind: str, keys: tuple[str, str]) -> Statement:
    times = {key: date_time(_text(member.value.get(key))) for key in keys}  # an unfinished one ends at "N/A"
    attributes: list[Attribute] = [(LABEL, Literal(label)), (TYPE, ML + kind)]
    for key, value, _ in member.value:
        if value is not None and not times.get(key):
            attributes += ((ML + key, _literal(element)) for element in (value if type(value) is list else [value]))
    return Statement("activity", name, tuple(times.values()), tuple(dict.fromkeys(attributes)), (), member.line)


def _agents(member: Member, activity: str, **keys: str) -> Iterator[Statement]:
    for role, key in keys.items():
        if name := _text(member.value.get(key)):
            attributes = ((LABEL, Literal(name)), (TYPE, ML + role.title()))
            yield Statement("agent", iri(role, name), (), attributes, (), member.line)
            roles = ((ROLE, Literal(role)),)
            yield make_relation("wasAssociatedWith", activity, iri(role, name), attributes=roles, line=member.line)


def _literal(value: Any) -> Literal:
    if isinstance(value, str):
        return Literal(value)
    if isinstance(value, Number):
        return number(value.text)
    return Literal(_json(value), XSD + "boolean" if isinstance(value, bool) else RDF + "JSON")


def _json(value: Any) -> str:
    if isinstance(value, Members):
        return "{" + ",".join(f"{_json(key)}:{_json(inner)}" for key, inner, _ in value) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_json, value)) + "]"
    return value.text if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)

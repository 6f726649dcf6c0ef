"""A declaration of a setting as PROV statements, and back. `ontologies/declarations.ttl` explains the terms."""

import json
from collections.abc import Sequence

from provgraph.model.prov import Statement
from provgraph.model.settings import Declaration
from provgraph.records.attributes import (
    Values,
    attributes_for,
    compact_json,
    entity,
)
from provgraph.records.terms import Iri, mint


def declaration_job(kind: str) -> tuple[Iri, str]:
    """Return the IRI and the name of the reserved job that holds all declarations of a kind."""
    return mint("j", "declarations", kind), f"provgraph:{kind}"


def declaration_iri(declaration: Declaration) -> Iri:
    return mint("x", declaration.kind, declaration.name, declaration.number, declaration.value)


def declaration_statements(declaration: Declaration) -> list[Statement]:
    job, job_name = declaration_job(declaration.kind)
    attributes = attributes_for(
        "Declaration",
        declaration.name,
        ofJob=job,
        declares=declaration.kind,
        number=declaration.number,
        declaredBy=declaration.user,
        declaredValue=None if declaration.value is None else compact_json(declaration.value),
    )
    return [
        Statement("activity", declaration_iri(declaration), (declaration.time, declaration.time), tuple(attributes)),
        entity(job, attributes_for("Job", job_name)),
    ]


def declaration_from(statements: Sequence[Statement]) -> Declaration:
    values = Values(next(statement for statement in statements if statement.kind == "activity"))
    return Declaration(
        kind=values.first("declares"),
        name=values.first("label"),
        number=values.first("number"),
        time=values.argument(0),
        user=values.first("declaredBy", None),
        value=json.loads(values.first("declaredValue", "null")),
    )

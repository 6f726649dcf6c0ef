"""A declaration as PROV statements, and back."""

import json
from collections.abc import Sequence

from provgraph.model.settings import Declaration
from provgraph.records.attributes import Values, compact_json, described
from provgraph.records.statements import Statement
from provgraph.records.terms import Iri, mint


def declaration_job(kind: str) -> tuple[Iri, str]:
    """The IRI and the name of the reserved job that holds all declarations of a kind."""
    return mint("j", "declarations", kind), f"provgraph:{kind}"


def declaration_iri(declaration: Declaration) -> Iri:
    return mint("x", declaration.kind, declaration.name, declaration.number, declaration.value)


def declaration_statements(declaration: Declaration) -> list[Statement]:
    job, job_name = declaration_job(declaration.kind)
    attributes = described(
        "Declaration",
        declaration.name,
        ofJob=job,
        declares=declaration.kind,
        number=declaration.number,
        declaredBy=declaration.user,
        declaredValue=None if declaration.value is None else compact_json(declaration.value),
    )
    return [
        Statement("activity", declaration_iri(declaration), (declaration.time, declaration.time), attributes),
        Statement("entity", job, (), described("Job", job_name)),
    ]


def declaration_from(statements: Sequence[Statement]) -> Declaration:
    values = Values(next(one for one in statements if one.kind == "activity"))
    return Declaration(
        kind=values.one("declares"),
        name=values.one("label"),
        number=values.one("number"),
        time=str(values.statement.arguments[0]),
        user=values.one("declaredBy", None),
        value=json.loads(values.one("declaredValue", "null")),
    )

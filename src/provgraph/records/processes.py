"""A process, with its steps and edges, as PROV statements, and back."""

import json
from collections.abc import Iterable, Iterator

from provgraph.model.lineage import (
    COLUMN_CONTROL,
    DATA,
    ROW_CONTROL,
    SEMANTIC,
    Process,
    ProcessEdge,
    ProcessStep,
    Reference,
    frozen,
)
from provgraph.model.names import Name
from provgraph.model.prov import ID, LABEL, PG, TYPE, Attribute, Literal, Statement
from provgraph.records.attributes import Values, attributes_for, compact_json, entity, integer
from provgraph.records.terms import Iri, long_digest, object_iri

EDGE_CLASSES = {COLUMN_CONTROL: PG + "ColumnControl", ROW_CONTROL: PG + "RowControl", SEMANTIC: PG + "SemanticFlow"}
_EDGE_KINDS = {iri: kind for kind, iri in EDGE_CLASSES.items()}
_OPAQUE, _ASSUMED, _STEP = PG + "OpaqueFlow", PG + "AssumedFlow", PG + "Step"
_READS, _TAKES, _WRITES, _VIA = (PG + name for name in ("reads", "takes", "writes", "viaStep"))
_ROLE, _TEXT, _LINE, _SCOPE = (PG + name for name in ("role", "text", "line", "scope"))
# An edge's later fields are part of a process's id only when set, so that the ids in existing stores stay valid.
_FIRST_FIELDS = 6
_UNSET = tuple(ProcessEdge._field_defaults[name] for name in ProcessEdge._fields[_FIRST_FIELDS:])


def digest_form(process: Process) -> tuple[object, ...]:
    """Return the form of a process that its id is made from."""
    edges = [edge[:_FIRST_FIELDS] if edge[_FIRST_FIELDS:] == _UNSET else edge for edge in process.edges]
    return process._replace(edges=edges)  # type: ignore[arg-type]


def process_iri(job: str, process: Process) -> Iri:
    return Iri(f"{ID}p{long_digest(job, digest_form(process))}")


def edge_statement(kind: str, iri: str, source: str, target: str, attributes: Iterable[Attribute]) -> Statement:
    """Return a data edge as a derivation, and an edge of any other kind as an influence."""
    if kind == DATA:
        return Statement("wasDerivedFrom", iri, (target, source, None, None, None), tuple(attributes))
    return Statement("wasInfluencedBy", iri, (target, source), tuple(attributes))


def process_statements(process: Process, iri: Iri) -> Iterator[Statement]:
    """Yield the statements of a process, and of its steps, edges and references.

    Their ids are numbered under the process's digest, so a process that a later revision repeats adds no quads.
    """
    stem = iri[len(ID) + 1 :]
    step_iris = [f"{ID}s{stem}{position:x}" for position in range(len(process.steps))]
    in_process = (PG + "inProcess", iri)
    attributes = attributes_for(
        "Process", operation=process.operation, line=process.line, basis=process.basis, routine=process.routine
    )
    if process.model_derived:
        attributes.insert(1, (TYPE, PG + "ModelDerived"))
    yield entity(iri, attributes + [(_WRITES, object_iri(name)) for name in process.targets])
    for step_iri, step in zip(step_iris, process.steps, strict=True):
        attributes = [(LABEL, Literal(step.name))] if step.name else []
        attributes += (
            (TYPE, _STEP),
            in_process,
            (_ROLE, Literal(step.role)),
            (_TEXT, Literal(step.text)),
            (_LINE, integer(step.line)),
        )
        if step.scope:
            attributes.append((_SCOPE, Literal(step.scope)))
        attributes += [(_READS, object_iri(name)) for name in step.reads]
        attributes += [(_TAKES, step_iris[position]) for position in step.after]
        attributes += [(_WRITES, object_iri(name)) for name in step.writes]
        yield entity(step_iri, attributes)
    for position, edge in enumerate(process.edges):
        attributes = [] if edge.kind == DATA else [(TYPE, EDGE_CLASSES[edge.kind])]
        if edge.opaque:
            attributes.append((TYPE, _OPAQUE))
        if edge.assumed:
            attributes.append((TYPE, _ASSUMED))
        attributes.append(in_process)
        if edge.effect:
            attributes.append((PG + "effect", Literal(edge.effect)))
        if edge.source_field:
            attributes.append((PG + "sourceField", Literal(edge.source_field)))
        if edge.target_field:
            attributes.append((PG + "targetField", Literal(edge.target_field)))
        if edge.flows is not None:
            attributes.append((PG + "flows", Literal(compact_json(edge.flows))))
        attributes += [(_VIA, step_iris[step]) for step in edge.steps]
        source, target = object_iri(edge.source), object_iri(edge.target)
        yield edge_statement(edge.kind, f"{ID}e{stem}{position:x}", source, target, attributes)
    for position, (column, line) in enumerate(process.references):
        attributes = attributes_for("Reference", inProcess=iri, column=object_iri(column), line=line)
        yield entity(f"{ID}m{stem}{position:x}", attributes)


def process_from(process: Values, parts: list[Values], names: dict[str, Name]) -> Process:
    """Rebuild a process from its entity, the statements that are `pg:inProcess` of it, and names by IRI."""
    steps = [part for part in parts if _STEP in part["type"]]
    positions = {step.id: position for position, step in enumerate(steps)}
    return Process(
        process.first("operation"),
        process.first("line"),
        tuple(names[iri] for iri in process["writes"]),
        tuple(
            ProcessStep(
                step.first("role"),
                step.first("text"),
                step.first("line"),
                step.first("scope"),
                step.first("label"),
                tuple(names[iri] for iri in step["reads"]),
                tuple(positions[iri] for iri in step["takes"]),
                tuple(names[iri] for iri in step["writes"]),
            )
            for step in steps
        ),
        tuple(
            ProcessEdge(
                names[edge.argument(1)],
                names[edge.argument(0)],
                next((_EDGE_KINDS[iri] for iri in edge["type"] if iri in _EDGE_KINDS), DATA),
                tuple(positions[iri] for iri in edge["viaStep"]),
                _OPAQUE in edge["type"],
                edge.first("effect"),
                _ASSUMED in edge["type"],
                edge.first("sourceField"),
                edge.first("targetField"),
                frozen(json.loads(edge.first("flows"))) if "flows" in edge else None,
            )
            for edge in parts
            if edge.statement.kind != "entity"
        ),
        tuple(Reference(names[part.first("column")], part.first("line")) for part in parts if "column" in part),
        process.first("routine"),
        process.first("basis"),
        PG + "ModelDerived" in process["type"],
    )

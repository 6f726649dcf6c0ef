"""A process, with its steps and edges, as PROV statements, and back."""

import json
from collections.abc import Iterator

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
from provgraph.records.attributes import Values, compact_json, described
from provgraph.records.statements import LABEL, TYPE, Statement
from provgraph.records.terms import ID, PG, Iri, mint, object_iri

_CLASSES = {
    COLUMN_CONTROL: Iri(PG + "ColumnControl"),
    ROW_CONTROL: Iri(PG + "RowControl"),
    SEMANTIC: Iri(PG + "SemanticFlow"),
}
_KINDS = {str(iri): kind for kind, iri in _CLASSES.items()}
_OPAQUE, _ASSUMED, _STEP = Iri(PG + "OpaqueFlow"), Iri(PG + "AssumedFlow"), Iri(PG + "ProcessStep")
_FIRST_FIELDS = 6  # of a link; those after them count only when set, so that ids stay as stores have them
_UNSET = tuple(ProcessEdge._field_defaults[name] for name in ProcessEdge._fields[_FIRST_FIELDS:])
_READS, _TAKES, _WRITES, _VIA = (PG + name for name in ("reads", "takes", "writes", "viaStep"))


def digested(process: Process) -> tuple[object, ...]:
    """Return the form of a process that its id is made from."""
    links = [link[:_FIRST_FIELDS] if link[_FIRST_FIELDS:] == _UNSET else link for link in process.links]
    return process._replace(links=links)  # type: ignore[arg-type]


def process_iri(job: str, process: Process) -> Iri:
    return mint("p", job, digested(process))


def process_statements(process: Process, iri: Iri) -> Iterator[Statement]:
    """Its parts are numbered under its digest, so a process that a later revision repeats adds no quads."""
    stem = iri[len(ID) + 1 :]
    steps = [Iri(f"{ID}s{stem}{position:x}") for position in range(len(process.steps))]
    attributes = described(
        "Process", operation=process.operation, line=process.line, basis=process.basis, routine=process.routine
    )
    if process.model_derived:
        attributes.insert(1, (TYPE, Iri(PG + "ModelDerived")))
    yield Statement("entity", iri, (), attributes + [(_WRITES, object_iri(name)) for name in process.targets])
    for identifier, step in zip(steps, process.steps, strict=True):
        attributes = [(LABEL, step.name)] if step.name else []
        attributes += (
            (TYPE, _STEP),
            (PG + "inProcess", iri),
            (PG + "role", step.role),
            (PG + "text", step.text),
            (PG + "line", step.line),
        )
        if step.scope:
            attributes.append((PG + "scope", step.scope))
        attributes += [(_READS, object_iri(name)) for name in step.reads]
        attributes += [(_TAKES, steps[position]) for position in step.after]
        attributes += [(_WRITES, object_iri(name)) for name in step.writes]
        yield Statement("entity", identifier, (), attributes)
    for position, link in enumerate(process.links):
        attributes = [] if link.kind == DATA else [(TYPE, _CLASSES[link.kind])]
        if link.opaque:
            attributes.append((TYPE, _OPAQUE))
        if link.assumed:
            attributes.append((TYPE, _ASSUMED))
        attributes.append((PG + "inProcess", iri))
        if link.effect:
            attributes.append((PG + "effect", link.effect))
        if link.source_field:
            attributes.append((PG + "sourceField", link.source_field))
        if link.target_field:
            attributes.append((PG + "targetField", link.target_field))
        if link.flows is not None:
            attributes.append((PG + "flows", compact_json(link.flows)))
        attributes += [(_VIA, steps[step]) for step in link.steps]
        kind = "wasDerivedFrom" if link.kind == DATA else "wasInfluencedBy"
        yield Statement(
            kind, f"{ID}e{stem}{position:x}", (object_iri(link.target), object_iri(link.source)), attributes
        )
    for position, (column, line) in enumerate(process.references):
        attributes = described("Reference", inProcess=iri, column=object_iri(column), line=line)
        yield Statement("entity", f"{ID}m{stem}{position:x}", (), attributes)


def process_from(process: Values, parts: list[Values], names: dict[str, Name]) -> Process:
    steps = [part for part in parts if _STEP in part["type"]]
    positions = {step.statement.id: position for position, step in enumerate(steps)}
    return Process(
        process.one("operation"),
        process.one("line"),
        tuple(names[iri] for iri in process["writes"]),
        tuple(
            ProcessStep(
                step.one("role"),
                step.one("text"),
                step.one("line"),
                step.one("scope"),
                step.one("label"),
                tuple(names[iri] for iri in step["reads"]),
                tuple(positions[iri] for iri in step["takes"]),
                tuple(names[iri] for iri in step["writes"]),
            )
            for step in steps
        ),
        tuple(
            ProcessEdge(
                names[str(part.statement.arguments[1])],
                names[str(part.statement.arguments[0])],
                next((_KINDS[iri] for iri in part["type"] if iri in _KINDS), DATA),
                tuple(positions[iri] for iri in part["viaStep"]),
                _OPAQUE in part["type"],
                part.one("effect"),
                _ASSUMED in part["type"],
                part.one("sourceField"),
                part.one("targetField"),
                frozen(json.loads(part.one("flows"))) if "flows" in part else None,
            )
            for part in parts
            if part.statement.kind != "entity"
        ),
        tuple(Reference(names[part.one("column")], part.one("line")) for part in parts if part["column"]),
        process.one("routine"),
        process.one("basis"),
        PG + "ModelDerived" in process["type"],
    )

"""A revision as PROV statements, and back. `ontologies/provgraph.ttl` explains the terms."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple
from typing import Any

from provgraph.model.names import DATASET_TYPES, Column, Dataset, Name
from provgraph.model.revisions import (
    COLUMN_CONTROL,
    DATA,
    ROW_CONTROL,
    Definition,
    Link,
    Problem,
    Process,
    Reading,
    Reference,
    Revision,
    Settings,
    Step,
)
from provgraph.records.statements import LABEL, TYPE, Attributes, Statement, Value
from provgraph.records.terms import ID, PG, PROV, Iri, digest, mint, object_iri, script_iri

_AGENT = mint("a", "provgraph")
_CONTROL_CLASSES = {COLUMN_CONTROL: Iri(PG + "ColumnControl"), ROW_CONTROL: Iri(PG + "RowControl")}
_CONTROL_KINDS = {str(iri): kind for kind, iri in _CONTROL_CLASSES.items()}
_DATASET_CLASSES = {kind: Iri(PG + kind.title()) for kind in DATASET_TYPES}
_OPAQUE, _COLUMN, _STEP = (Iri(PG + name) for name in ("OpaqueFlow", "Column", "Step"))
_READS, _TAKES, _WRITES, _VIA = (PG + name for name in ("reads", "takes", "writes", "viaStep"))


def fingerprint(reading: Reading, consulted: Sequence[Name]) -> str:
    """Equal for two readings exactly when they say the same."""
    datasets = [(one.name, one.parts, one.type, one.written, one.columns) for one in reading.datasets]
    problems = [astuple(problem) for problem in reading.problems]
    return digest(
        reading.status, reading.dialect, datasets, reading.definitions, reading.processes, problems, consulted
    )


def revision_iri(revision: Revision) -> Iri:
    said = fingerprint(revision.reading, revision.consulted)
    return mint(
        "r", revision.job, revision.previous, revision.content, astuple(revision.settings), revision.edition, said
    )


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _described(rdf_class: str, label: str = "", /, **values: Value | None) -> Attributes:
    attributes: Attributes = [(LABEL, label)] if label else []
    attributes.append((TYPE, Iri(PG + rdf_class)))
    return attributes + [(PG + name, value) for name, value in values.items() if value is not None and value != ""]


def _relation(kind: str, *arguments: str) -> Statement:
    return Statement(kind, mint("q", kind, arguments), arguments, [])


def revision_statements(revision: Revision, iri: str) -> list[Statement]:
    reading, job, source = revision.reading, script_iri(revision.job), mint("f", revision.content)
    processes = [mint("p", job, process) for process in reading.processes]
    problems = [mint("x", job, astuple(problem)) for problem in reading.problems]
    definitions = [mint("n", job, definition) for definition in reading.definitions]
    attributes = _described(
        "Revision",
        ofJob=job,
        number=revision.number,
        status=reading.status,
        reader=revision.reader,
        edition=revision.edition,
        dialect=reading.dialect,
        settings=_json({name: value for name, value in asdict(revision.settings).items() if value}),
        consulted=_json([(name.namespace, name.dataset) for name in revision.consulted]),
    )
    for name, parts in (("hasProcess", processes), ("hasDefinition", definitions), ("hasProblem", problems)):
        attributes += [(PG + name, part) for part in parts]
    statements = [
        Statement("activity", iri, (revision.time, revision.time), attributes),
        Statement("entity", job, (), [(LABEL, revision.job), (TYPE, Iri(PROV + "Plan")), *_described("Job")]),
        Statement("entity", source, (), _described("SourceFile", sha256=revision.content)),
        Statement("agent", _AGENT, (), [(LABEL, "provgraph"), (TYPE, Iri(PROV + "SoftwareAgent"))]),
        _relation("wasAssociatedWith", iri, _AGENT, job),
        _relation("used", iri, source),
    ]
    if revision.previous:
        statements.append(_relation("wasInformedBy", iri, revision.previous))
    statements += (_relation("used", iri, object_iri(read)) for read in reading.inputs())
    statements += (_relation("wasGeneratedBy", object_iri(written), iri) for written in reading.outputs())
    for dataset in reading.datasets:
        statements += _dataset(dataset)
    for identifier, (dataset_name, action, columns, complete) in zip(definitions, reading.definitions, strict=True):
        details = _described("Definition", dataset=object_iri(dataset_name), action=action, columnList=_json(columns))
        partial: Attributes = [] if complete else _described("PartialDefinition")
        statements.append(Statement("entity", identifier, (), partial + details))
    for identifier, problem in zip(problems, reading.problems, strict=True):
        details = _described(
            "Problem", line=problem.line, message=problem.message, fragment=problem.fragment, status=problem.status
        )
        statements.append(Statement("entity", identifier, (), details))
    for identifier, process in zip(processes, reading.processes, strict=True):
        statements += _process(process, identifier)
    return statements


def _dataset(dataset: Dataset) -> Iterator[Statement]:
    name, iri, label = dataset.name, object_iri(dataset.name), dataset.label
    attributes = _described(
        "Dataset", label, namespace=name.namespace, key=_json(name.dataset), parts=_json(dataset.parts)
    )
    if dataset.type in _DATASET_CLASSES:
        attributes.insert(2, (TYPE, _DATASET_CLASSES[dataset.type]))
    yield Statement("entity", iri, (), attributes + [(PG + "writtenAs", text) for text in dataset.written])
    for key, spelling, _ in dataset.columns:
        attributes = [(LABEL, f"{label}.{spelling}"), (TYPE, _COLUMN), (PG + "columnOf", iri)]
        if key != spelling:
            attributes.append((PG + "key", key))
        yield Statement("entity", object_iri(name.child(key)), (), attributes)


def _process(process: Process, iri: Iri) -> Iterator[Statement]:
    """Its parts are numbered under its digest, so a process that a later revision repeats adds no quads."""
    stem = iri[len(ID) + 1 :]
    steps = [Iri(f"{ID}s{stem}{position:x}") for position in range(len(process.steps))]
    attributes = _described(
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
        attributes = [] if link.kind == DATA else [(TYPE, _CONTROL_CLASSES[link.kind])]
        if link.opaque:
            attributes.append((TYPE, _OPAQUE))
        attributes.append((PG + "inProcess", iri))
        attributes += [(_VIA, steps[step]) for step in link.steps]
        kind = "wasDerivedFrom" if link.kind == DATA else "wasInfluencedBy"
        yield Statement(
            kind, f"{ID}e{stem}{position:x}", (object_iri(link.target), object_iri(link.source)), attributes
        )
    for position, (column, line) in enumerate(process.references):
        attributes = _described("Reference", inProcess=iri, column=object_iri(column), line=line)
        yield Statement("entity", f"{ID}m{stem}{position:x}", (), attributes)


class _Values(defaultdict[str, list[Any]]):
    """One statement's attributes, by their local names."""

    def __init__(self, statement: Statement) -> None:
        super().__init__(list)
        self.statement = statement
        for name, value in statement.attributes:
            self[name.rpartition("#")[2]].append(value)

    def one(self, name: str, default: str | None = "") -> Any:
        return self[name][0] if self[name] else default


def revision_from(statements: Sequence[Statement]) -> Revision:
    by_class: defaultdict[str, list[_Values]] = defaultdict(list)
    parts: defaultdict[str, list[_Values]] = defaultdict(list)
    for values in map(_Values, statements):
        for rdf_class in (values.statement.kind, *values["type"]):
            by_class[rdf_class.removeprefix(PG)].append(values)
        parts[values.one("inProcess")].append(values)
    datasets, names = _datasets_from(by_class["Dataset"], by_class["Column"])
    (revision,) = by_class["Revision"]
    reading = Reading(
        status=revision.one("status"),
        dialect=revision.one("dialect", None),
        datasets=datasets,
        definitions=tuple(
            Definition(
                names[one.one("dataset")],
                one.one("action"),
                tuple(Column(*column) for column in json.loads(one.one("columnList"))),
                PG + "PartialDefinition" not in one["type"],
            )
            for one in by_class["Definition"]
        ),
        processes=tuple(_process_from(one, parts[one.statement.id], names) for one in by_class["Process"]),
        problems=tuple(
            Problem(one.one("line"), one.one("message"), one.one("fragment"), one.one("status"))
            for one in by_class["Problem"]
        ),
    )
    return Revision(
        job=by_class["Job"][0].one("label"),
        number=revision.one("number"),
        previous=next((one.statement.arguments[1] for one in by_class["wasInformedBy"]), None),
        time=str(revision.statement.arguments[0]),
        content=by_class["SourceFile"][0].one("sha256"),
        reader=revision.one("reader"),
        edition=revision.one("edition"),
        settings=Settings.from_mapping(json.loads(revision.one("settings"))),
        reading=reading,
        consulted=tuple(Name(namespace, tuple(key)) for namespace, key in json.loads(revision.one("consulted"))),
    )


def _datasets_from(datasets: list[_Values], columns: list[_Values]) -> tuple[tuple[Dataset, ...], dict[str, Name]]:
    owned: defaultdict[str, list[_Values]] = defaultdict(list)
    for column in columns:
        owned[column.one("columnOf")].append(column)
    found = []
    names: dict[str, Name] = {}
    for one in datasets:
        name = names[one.statement.id] = Name(one.one("namespace"), tuple(json.loads(one.one("key"))))
        own = []
        for column in owned[one.statement.id]:
            spelling = column.one("label")[len(one.one("label")) + 1 :]
            own.append(Column(column.one("key", spelling), spelling))
            names[column.statement.id] = name.child(own[-1].key)
        kind = next((kind for kind, iri in _DATASET_CLASSES.items() if iri in one["type"]), "dataset")
        found.append(Dataset(name, tuple(json.loads(one.one("parts"))), kind, tuple(one["writtenAs"]), tuple(own)))
    return tuple(found), names


def _process_from(process: _Values, parts: list[_Values], names: dict[str, Name]) -> Process:
    steps = [part for part in parts if _STEP in part["type"]]
    positions = {step.statement.id: position for position, step in enumerate(steps)}
    return Process(
        process.one("operation"),
        process.one("line"),
        tuple(names[iri] for iri in process["writes"]),
        tuple(
            Step(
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
            Link(
                names[str(part.statement.arguments[1])],
                names[str(part.statement.arguments[0])],
                next((_CONTROL_KINDS[iri] for iri in part["type"] if iri in _CONTROL_KINDS), DATA),
                tuple(positions[iri] for iri in part["viaStep"]),
                _OPAQUE in part["type"],
            )
            for part in parts
            if part.statement.kind != "entity"
        ),
        tuple(Reference(names[part.one("column")], part.one("line")) for part in parts if part["column"]),
        process.one("routine"),
        process.one("basis"),
        PG + "ModelDerived" in process["type"],
    )

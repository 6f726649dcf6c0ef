"""A revision as PROV statements, and back. `ontologies/provgraph.ttl` explains the terms."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, astuple

from provgraph.model.lineage import Definition, Reading, Revision, Settings, frozen
from provgraph.model.names import Column, Dataset, Name, is_fact
from provgraph.records.attributes import Values, compact_json, described
from provgraph.records.datasets import dataset_statements, datasets_from
from provgraph.records.load_report import pack_statements, report_fields, report_parts
from provgraph.records.processes import digested, process_from, process_iri, process_statements
from provgraph.records.statements import LABEL, TYPE, Attributes, Statement
from provgraph.records.terms import PG, PROV, Iri, digest, mint, object_iri, script_iri

_AGENT = mint("a", "provgraph")
# The settings after each of these counts are part of an id only when set, so that ids stay as stores have them.
_SETTINGS_COUNTS = (6, 9, 10)


def fingerprint(reading: Reading, consulted: Sequence[Name]) -> str:
    """Equal for two readings exactly when they say the same. An imported document is a record of its own."""
    lineage = _lineage_digest(reading, consulted)
    remarks = [
        (one.name, [one.by_key(pairs) for pairs in (one.descriptions, one.tags, one.owners)])
        for one in reading.datasets
        if one.descriptions or one.tags or one.owners
    ]
    remarks = [(name, texts) for name, texts in remarks if any(texts)]
    return digest(lineage, remarks) if remarks else lineage


def _lineage_digest(reading: Reading, consulted: Sequence[Name]) -> str:
    datasets = [(one.name, one.parts, one.type, one.written, one.columns) for one in _objects(reading)]
    problems = [astuple(problem) for problem in reading.problems]
    report = (reading.status, problems, reading.statements, reading.notes, reading.rewrites)
    processes = list(map(digested, reading.processes))
    return digest(reading.dialect, datasets, reading.definitions, processes, reading.calls, report, consulted)


def _objects(reading: Reading) -> list[Dataset]:
    return [dataset for dataset in reading.datasets if not is_fact(dataset.name)]


def revision_iri(revision: Revision) -> Iri:
    """Revisions that differ only in descriptions, tags or owners are told apart by the ones before them."""
    said = _lineage_digest(revision.reading, revision.consulted)
    settings = astuple(revision.settings)
    settings = next((settings[:count] for count in _SETTINGS_COUNTS if not any(settings[count:])), settings)
    return mint("r", revision.job, revision.previous, revision.content, settings, revision.edition, said)


def _relation(kind: str, *arguments: str) -> Statement:
    return Statement(kind, mint("q", kind, arguments), arguments, [])


def revision_statements(revision: Revision, iri: str) -> list[Statement]:
    reading, job, source = revision.reading, script_iri(revision.job), mint("f", revision.content)
    processes = [process_iri(job, process) for process in reading.processes]
    report = list(report_parts(reading, job))
    definitions = [mint("n", job, definition) for definition in reading.definitions]
    attributes = described(
        "Revision",
        ofJob=job,
        number=revision.number,
        status=reading.status,
        reader=revision.reader,
        edition=revision.edition,
        dialect=reading.dialect,
        settings=compact_json({name: value for name, value in asdict(revision.settings).items() if value}),
        consulted=compact_json([(name.namespace, name.dataset) for name in revision.consulted]),
        companions=compact_json(revision.companions) if revision.companions else None,
        task=revision.task,
        taskRun=revision.task_run,
        loadedBy=revision.user,
        statementReports=pack_statements(reading.statements),
    )
    for name, parts in (("hasProcess", processes), ("hasDefinition", definitions)):
        attributes += [(PG + name, part) for part in parts]
    attributes += [(name, Iri(part.id)) for name, part in report]
    attributes += [(PG + "note", note) for note in reading.notes]
    statements = [
        Statement("activity", iri, (revision.time, revision.time), attributes),
        Statement("entity", job, (), [(LABEL, revision.job), (TYPE, Iri(PROV + "Plan")), *described("Job")]),
        Statement("entity", source, (), described("SourceFile", sha256=revision.content)),
        Statement("agent", _AGENT, (), [(LABEL, "provgraph"), (TYPE, Iri(PROV + "SoftwareAgent"))]),
        _relation("wasAssociatedWith", iri, _AGENT, job),
        _relation("used", iri, source),
    ]
    if revision.previous:
        statements.append(_relation("wasInformedBy", iri, revision.previous))
    statements += (_relation("used", iri, object_iri(read)) for read in reading.inputs())
    statements += (_relation("wasGeneratedBy", object_iri(written), iri) for written in reading.outputs())
    for dataset in _objects(reading):
        statements += dataset_statements(dataset)
    listed = {dataset.name for dataset in _objects(reading)}
    statements += (
        _definition_statement(iri, one, one.dataset in listed)
        for iri, one in zip(definitions, reading.definitions, strict=True)
    )
    statements += (part for _, part in report)
    for identifier, process in zip(processes, reading.processes, strict=True):
        statements += process_statements(process, identifier)
    return statements


def _definition_statement(iri: str, definition: Definition, is_object: bool) -> Statement:
    """A pooled fact, or a table that a later migration removes, is no object. It has a topic in place of a dataset."""
    name, action, columns, complete = definition
    subject = {"dataset": object_iri(name)} if is_object else {"topic": compact_json(name[:2])}
    details = described("Definition", **subject, action=action, columnList=compact_json(columns))
    partial: Attributes = [] if complete else described("PartialDefinition")
    return Statement("entity", iri, (), partial + details)


def _dataset_name(namespace: str, key: list[str]) -> Name:
    return Name(namespace, tuple(key))


def revision_from(statements: Sequence[Statement]) -> Revision:
    by_class: defaultdict[str, list[Values]] = defaultdict(list)
    parts: defaultdict[str, list[Values]] = defaultdict(list)
    for values in map(Values, statements):
        for rdf_class in (values.statement.kind, *values["type"]):
            by_class[rdf_class.removeprefix(PG)].append(values)
        parts[values.one("inProcess")].append(values)
    datasets, names = datasets_from(by_class["Dataset"], by_class["Column"])
    (revision,) = by_class["Revision"]
    reading = Reading(
        status=revision.one("status"),
        dialect=revision.one("dialect", None),
        datasets=datasets,
        definitions=tuple(
            Definition(
                _dataset_name(*json.loads(one.one("topic"))) if one["topic"] else names[one.one("dataset")],
                one.one("action"),
                tuple(Column(*column) for column in json.loads(one.one("columnList"))),
                PG + "PartialDefinition" not in one["type"],
            )
            for one in by_class["Definition"]
        ),
        processes=tuple(process_from(one, parts[one.statement.id], names) for one in by_class["Process"]),
        **report_fields(revision, by_class),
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
        consulted=tuple(_dataset_name(*packed) for packed in json.loads(revision.one("consulted"))),
        companions=frozen(json.loads(revision.one("companions", "[]"))),
        task=revision.one("task", None),
        task_run=revision.one("taskRun", None),
        user=revision.one("loadedBy", None),
    )

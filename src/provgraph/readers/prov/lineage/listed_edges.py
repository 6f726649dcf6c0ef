"""Reads the edges that a provgraph export lists as current, and their objects as they were shown."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from provgraph.model.errors import InputError
from provgraph.model.lineage import (
    COLUMN_CONTROL,
    COPY,
    DATA,
    MASKED,
    ROW_CONTROL,
    SEMANTIC,
    UNMASKED,
    Process,
    ProcessEdge,
    ProcessStep,
)
from provgraph.model.names import DATASET_TYPES, DEFAULT_NAMESPACE, Column, Dataset, Name
from provgraph.model.prov import LABEL, PG, TYPE, Document, Statement
from provgraph.readers.prov.lineage.processes import BASIS

_SHOWN_AS = PG + "shownAs"
_KINDS = (DATA, COLUMN_CONTROL, ROW_CONTROL, SEMANTIC, f"opaque {DATA}", f"opaque {ROW_CONTROL}")


def is_listed(statement: Statement) -> bool:
    """Return whether a statement is a listed edge or object."""
    return any(name == _SHOWN_AS or (name, value) == (TYPE, PG + "Edge") for name, value in statement.attributes)


def lists_all(statements: Iterable[Statement]) -> bool:
    """Return whether a file lists all its current edges, so that everything else in it is history."""
    return any((TYPE, PG + "CurrentLineage") in statement.attributes for statement in statements)


def without_listed(document: Document) -> Document:
    """Return the part of a document that is left to trace by PROV's own rules."""
    if lists_all(document.everything()):
        return Document()
    return replace(
        document, statements=tuple(statement for statement in document.statements if not is_listed(statement))
    )


class ListedEdges:
    def __init__(self, statements: Iterable[Statement], namespace: str) -> None:
        self._namespace = namespace
        self._by_id: dict[str | None, Statement] = {}
        for statement in filter(is_listed, statements):
            first = self._by_id.setdefault(statement.id, statement)
            self._by_id[statement.id] = first._replace(
                attributes=tuple(dict.fromkeys(first.attributes + statement.attributes))
            )
        self._names: dict[str | None, Name] = {}
        self._datasets: dict[Name, Dataset] = {}
        self._columns: defaultdict[Name, dict[str, tuple[str, str]]] = defaultdict(dict)  # spelling and description
        self._marks: defaultdict[tuple[Name, str], list[tuple[str, str]]] = defaultdict(list)  # tags and owners
        objects = [statement for statement in self._by_id.values() if statement.values(_SHOWN_AS)]
        for statement in sorted(objects, key=lambda statement: bool(_owner(statement))):
            try:
                self._add(statement, shown := json.loads(statement.text(_SHOWN_AS)))
                name = self._names[statement.id]
                for marks in shown.keys() & {"tags", "owners"}:
                    self._marks[name.whole(), marks] += ((name.column or "", text) for text in _strings(shown[marks]))
            except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
                raise InputError("pg:shownAs does not name a dataset, or a column of one.", statement.line) from None

    def _add(self, statement: Statement, shown: dict[str, Any]) -> None:
        (description,) = _strings([shown.get("description", "")])
        if owner := _owner(statement):
            key, spelling = _strings([shown["key"], shown["name"]])
            self._names[statement.id] = self._names[owner].child(key)
            self._columns[self._names[owner]][key] = spelling, description
            return
        namespace, kind = _strings([shown["namespace"], shown["type"]])
        name = Name(self._namespace if namespace == DEFAULT_NAMESPACE else namespace, _strings(shown["key"]))
        kind = kind if kind in DATASET_TYPES else "entity" if kind == "document" else "dataset"
        self._names[statement.id] = name
        self._datasets[name] = Dataset(name, _strings(shown["parts"]), kind, descriptions=(("", description),))

    def datasets(self) -> list[Dataset]:
        datasets = []
        for name, dataset in self._datasets.items():
            columns = self._columns[name].items()
            texts = (*dataset.descriptions, *((key, text) for key, (_, text) in columns))
            listed_columns = tuple(Column(key, spelling) for key, (spelling, _) in columns)
            descriptions = tuple(pair for pair in texts if pair[1])
            tags, owners = (tuple(self._marks[name, marks]) for marks in ("tags", "owners"))
            datasets.append(
                replace(dataset, columns=listed_columns, descriptions=descriptions, tags=tags, owners=owners)
            )
        return datasets

    def processes(self) -> list[Process]:
        """Return one process for each job and dataset that it wrote."""
        by_job: defaultdict[tuple[str, Name], list[tuple[Statement, Name, Name]]] = defaultdict(list)
        for relation in (statement for statement in self._by_id.values() if not statement.values(_SHOWN_AS)):
            ends = relation.arguments[:2] or (relation.text(PG + "target"), relation.text(PG + "source"))
            if not all(end in self._names for end in ends) or relation.text(PG + "kind") not in _KINDS:
                raise InputError("this edge has no kind, or an end that the file does not describe.", relation.line)
            target, source = (self._names[end] for end in ends)
            by_job[relation.text(PG + "jobName") or relation.text(LABEL), target.whole()].append(
                (relation, source, target)
            )
        return [_process(job, dataset, edges) for (job, dataset), edges in by_job.items()]


def _process(job: str, dataset: Name, relations: list[tuple[Statement, Name, Name]]) -> Process:
    steps: dict[ProcessStep, int] = {}
    edges = []
    line = relations[0][0].line
    for relation, source, target in relations:
        opaque, _, kind = relation.text(PG + "kind").rpartition(" ")
        role = "expression" if kind in (DATA, SEMANTIC) else "condition"
        text, effect = relation.text(PG + "text"), relation.text(PG + "effect")
        positions = (steps.setdefault(ProcessStep(role, text, line, writes=(target,)), len(steps)),) if text else ()
        edge = ProcessEdge(
            source, target, kind, positions, bool(opaque), effect if effect in (COPY, MASKED, UNMASKED) else ""
        )
        edges.append(with_marks(edge, relation))
    return Process("write", line, (dataset,), tuple(steps), tuple(edges), routine=job, basis=BASIS)


def with_marks(edge: ProcessEdge, relation: Statement) -> ProcessEdge:
    """Return an edge with the fields and the assumption that its exported relation states."""
    return edge._replace(
        assumed=PG + "AssumedFlow" in relation.values(TYPE) and edge.kind != SEMANTIC,
        source_field=relation.text(PG + "sourceField") if edge.source.column is not None else "",
        target_field=relation.text(PG + "targetField") if edge.target.column is not None else "",
    )


def _owner(statement: Statement) -> str:
    return statement.text(PG + "columnOf") or statement.text(PG + "propertyOf")


def _strings(values: list[str]) -> tuple[str, ...]:
    """Return a JSON list of strings as a tuple. Raise `TypeError` or `ValueError` for anything else."""
    if not isinstance(values, list) or not values:
        raise TypeError
    "".join(values).encode()
    return tuple(values)

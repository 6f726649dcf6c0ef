"""The edges that one of provgraph's exports lists as standing, with their objects as they were shown."""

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


def is_listed(one: Statement) -> bool:
    return any(name == _SHOWN_AS or (name, value) == (TYPE, PG + "Edge") for name, value in one.attributes)


def lists_all(statements: Iterable[Statement]) -> bool:
    """Whether all else in the file is history."""
    return any((TYPE, PG + "CurrentLineage") in one.attributes for one in statements)


def unlisted(document: Document) -> Document:
    """What is left to trace by PROV's own rules."""
    if lists_all(document.everything()):
        return Document()
    return replace(document, statements=tuple(one for one in document.statements if not is_listed(one)))


class Standing:
    def __init__(self, statements: Iterable[Statement], namespace: str) -> None:
        self._namespace = namespace
        self._said: dict[str | None, Statement] = {}
        for one in filter(is_listed, statements):
            first = self._said.setdefault(one.id, one)
            self._said[one.id] = first._replace(attributes=tuple(dict.fromkeys(first.attributes + one.attributes)))
        self._names: dict[str | None, Name] = {}
        self._datasets: dict[Name, Dataset] = {}
        self._columns: defaultdict[Name, dict[str, tuple[str, str]]] = defaultdict(dict)  # spelling and description
        self._marks: defaultdict[tuple[Name, str], list[tuple[str, str]]] = defaultdict(list)  # tags and owners
        objects = [one for one in self._said.values() if one.values(_SHOWN_AS)]
        for one in sorted(objects, key=lambda one: bool(_owner(one))):
            try:
                self._add(one, shown := json.loads(one.text(_SHOWN_AS)))
                name = self._names[one.id]
                for marks in shown.keys() & {"tags", "owners"}:
                    self._marks[name.whole(), marks] += ((name.column or "", text) for text in _strings(shown[marks]))
            except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
                raise InputError("pg:shownAs does not name a dataset, or a column of one.", one.line) from None

    def _add(self, one: Statement, shown: dict[str, Any]) -> None:
        (description,) = _strings([shown.get("description", "")])
        if owner := _owner(one):
            key, spelling = _strings([shown["key"], shown["name"]])
            self._names[one.id] = self._names[owner].child(key)
            self._columns[self._names[owner]][key] = spelling, description
            return
        namespace, kind = _strings([shown["namespace"], shown["type"]])
        name = Name(self._namespace if namespace == DEFAULT_NAMESPACE else namespace, _strings(shown["key"]))
        kind = kind if kind in DATASET_TYPES else "entity" if kind == "document" else "dataset"
        self._names[one.id] = name
        self._datasets[name] = Dataset(name, _strings(shown["parts"]), kind, descriptions=(("", description),))

    def datasets(self) -> list[Dataset]:
        found = []
        for name, dataset in self._datasets.items():
            columns = self._columns[name].items()
            texts = (*dataset.descriptions, *((key, text) for key, (_, text) in columns))
            own = tuple(Column(key, spelling) for key, (spelling, _) in columns)
            descriptions = tuple(pair for pair in texts if pair[1])
            tags, owners = (tuple(self._marks[name, marks]) for marks in ("tags", "owners"))
            found.append(replace(dataset, columns=own, descriptions=descriptions, tags=tags, owners=owners))
        return found

    def processes(self) -> list[Process]:
        """One for each job and dataset that it wrote."""
        found: defaultdict[tuple[str, Name], list[tuple[Statement, Name, Name]]] = defaultdict(list)
        for edge in (one for one in self._said.values() if not one.values(_SHOWN_AS)):
            ends = edge.arguments[:2] or (edge.text(PG + "target"), edge.text(PG + "source"))
            if not all(end in self._names for end in ends) or edge.text(PG + "kind") not in _KINDS:
                raise InputError("this edge has no kind, or an end that the file does not describe.", edge.line)
            target, source = (self._names[end] for end in ends)
            found[edge.text(PG + "jobName") or edge.text(LABEL), target.whole()].append((edge, source, target))
        return [_process(job, dataset, edges) for (job, dataset), edges in found.items()]


def _process(job: str, dataset: Name, edges: list[tuple[Statement, Name, Name]]) -> Process:
    steps: dict[ProcessStep, int] = {}
    links = []
    line = edges[0][0].line
    for edge, source, target in edges:
        opaque, _, kind = edge.text(PG + "kind").rpartition(" ")
        role = "expression" if kind in (DATA, SEMANTIC) else "condition"
        text, effect = edge.text(PG + "text"), edge.text(PG + "effect")
        places = (steps.setdefault(ProcessStep(role, text, line, writes=(target,)), len(steps)),) if text else ()
        link = ProcessEdge(
            source, target, kind, places, bool(opaque), effect if effect in (COPY, MASKED, UNMASKED) else ""
        )
        links.append(marked(link, edge))
    return Process("write", line, (dataset,), tuple(steps), tuple(links), routine=job, basis=BASIS)


def marked(link: ProcessEdge, edge: Statement) -> ProcessEdge:
    """Return a link with the fields and the assumption that its exported edge states."""
    return link._replace(
        assumed=PG + "AssumedFlow" in edge.values(TYPE) and link.kind != SEMANTIC,
        source_field=edge.text(PG + "sourceField") if link.source.column is not None else "",
        target_field=edge.text(PG + "targetField") if link.target.column is not None else "",
    )


def _owner(one: Statement) -> str:
    return one.text(PG + "columnOf") or one.text(PG + "propertyOf")


def _strings(values: list[str]) -> tuple[str, ...]:
    if not isinstance(values, list) or not values:
        raise TypeError
    "".join(values).encode()
    return tuple(values)

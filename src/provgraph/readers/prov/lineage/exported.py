"""Reads the lineage in records that provgraph itself exported. Their bookkeeping entities are not traced."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from provgraph.model.errors import InputError
from provgraph.model.lineage import COLUMN_CONTROL, DATA, ROW_CONTROL, SEMANTIC, Process, ProcessEdge, ProcessStep
from provgraph.model.names import DATASET_TYPES, DEFAULT_NAMESPACE, Column, Dataset, Name, entity_name
from provgraph.model.prov import ID, LABEL, PG, QUOTED, TYPE, Document, Statement, parties, text_of
from provgraph.readers.prov.lineage.entities import Entities
from provgraph.readers.prov.lineage.listed_edges import with_marks
from provgraph.readers.prov.lineage.mapped_properties import spelled_out
from provgraph.readers.prov.lineage.processes import BASIS

_QUOTED_TERMS = QUOTED + "ns#"
_KINDS = {PG + "ColumnControl": COLUMN_CONTROL, PG + "RowControl": ROW_CONTROL, PG + "SemanticFlow": SEMANTIC}


def _is_provgraphs(iri: str | None) -> bool:
    """Return whether provgraph minted an IRI. One that replaces a foreign file's blank node does not count."""
    return iri is not None and iri.startswith(ID) and not iri.startswith(ID + "u")


def split_exported(document: Document) -> tuple[list[Statement], list[Statement]]:
    """Split a document into provgraph's own statements and all others.

    A job's graph holds every version of an imported file. Its revisions say which edges are current, so nothing else in
    it is traced.
    """
    types = (
        text_of(value)
        for statement in document.everything()
        if _is_provgraphs(statement.id)
        for value in statement.values(TYPE)
    )
    if not any(name.startswith((PG, _QUOTED_TERMS)) for name in types):
        return [], list(document.everything())
    provgraphs: list[Statement] = []
    foreign: list[Statement] = []
    for name, statements in ((None, document.statements), *document.bundles):
        for statement in statements:
            if _is_provgraphs(name) or _is_provgraphs(next((iri for iri, _ in parties(statement)), statement.id)):
                provgraphs.append(_unquoted(statement))
            else:
                foreign.append(statement)
    return provgraphs, foreign


def _unquoted(statement: Statement) -> Statement:
    """Restore provgraph's terms, which an import had moved to the `QUOTED` namespace."""

    def term(iri: str) -> str:
        return PG + iri.removeprefix(_QUOTED_TERMS) if iri.startswith(_QUOTED_TERMS) else iri

    pairs = ((term(name), term(value) if isinstance(value, str) else value) for name, value in statement.attributes)
    return statement._replace(attributes=tuple(pairs))


class ExportedRecords:
    """The current processes and datasets in provgraph's own statements."""

    def __init__(self, statements: Sequence[Statement], namespace: str, entities: Entities) -> None:
        self._namespace = namespace
        self._entities = entities
        self._by_id: dict[str, Statement] = {}
        self._add(statements)
        self._add(list(spelled_out(statements, self._by_id)))
        self._edges = [
            statement for statement in self._by_id.values() if statement.kind in ("wasDerivedFrom", "wasInfluencedBy")
        ]
        self._datasets: dict[str, Dataset] = {}
        self._columns: defaultdict[str, dict[str, str]] = defaultdict(dict)  # spellings, by dataset and key

    def _add(self, statements: Sequence[Statement]) -> None:
        """Merge the statements that have one id."""
        for statement in statements:
            if statement.id is not None:
                first = self._by_id.setdefault(statement.id, statement)
                self._by_id[statement.id] = first._replace(
                    attributes=tuple(dict.fromkeys(first.attributes + statement.attributes))
                )

    def processes(self) -> list[Process]:
        by_process: defaultdict[str, list[Statement]] = defaultdict(list)
        by_version: defaultdict[str, list[Statement]] = defaultdict(list)
        for edge in self._edges:
            target = self._by_id.get(edge.arguments[0] or "")
            if edge.values(PG + "inProcess"):
                by_process[edge.text(PG + "inProcess")].append(edge)
            elif target and {PG + "DocumentVersion", PG + "Property"} & {*target.values(TYPE)}:
                by_version[target.text(PG + "propertyOf") or str(target.id)].append(edge)
        current = [process for process in self._current_processes() if process in by_process]
        processes = [self._process(self._get(iri).text(PG + "operation"), by_process[iri]) for iri in current]
        return processes + [self._process("write", edges) for edges in by_version.values()]

    def datasets(self) -> list[Dataset]:
        """Return the datasets that `processes` has named. Call that first."""
        return [
            replace(dataset, columns=tuple(Column(*column) for column in self._columns[iri].items()))
            for iri, dataset in self._datasets.items()
        ]

    def _get(self, iri: str | None) -> Statement:
        return self._by_id.get(iri or "") or Statement("entity", iri)

    def _current_processes(self) -> Iterator[str]:
        """Yield the processes of each job's latest revision, unless another file of the folder holds a later one."""
        latest: dict[str, tuple[int, Statement]] = {}
        for statement in self._by_id.values():
            if PG + "Revision" in statement.values(TYPE) and (text := statement.text(PG + "number")).isdecimal():
                job = statement.text(PG + "ofJob")
                latest[job] = max(
                    latest.get(job, (0, statement)), (int(text[:18]), statement), key=lambda pair: pair[0]
                )
        for job, (number, revision) in latest.items():
            if number > 1:
                self._entities.set_label(job, f"{self._get(job).text(LABEL)} (job)")
                self._entities.publish(job, [Column(str(number), "revision")])
            if all(int(later.key) <= number for later in self._entities.look_up(job) if later.key.isdecimal()):
                yield from sorted(map(text_of, revision.values(PG + "hasProcess")))

    def _process(self, operation: str, relations: list[Statement]) -> Process:
        steps: dict[ProcessStep, int] = {}
        edges = []
        for relation in relations:
            path, types = relation.text(PG + "path"), relation.values(TYPE)
            target, source = (
                self._name(relation.arguments[0], relation),
                self._name(relation.arguments[1], relation, path),
            )
            vias = [self._get(text_of(step)) for step in relation.values(PG + "viaStep")]
            via_steps = [
                ProcessStep(via.text(PG + "role"), via.text(PG + "text"), via.line, writes=(target,)) for via in vias
            ]
            via_steps += [ProcessStep("expression", path, relation.line, writes=(target,))] if path else []
            kind = next((_KINDS[text_of(iri)] for iri in types if iri in _KINDS), DATA)
            positions = tuple(steps.setdefault(step, len(steps)) for step in via_steps)
            edges.append(
                with_marks(
                    ProcessEdge(
                        source, target, kind, positions, PG + "OpaqueFlow" in types, relation.text(PG + "effect")
                    ),
                    relation,
                )
            )
        if not relations[0].values(PG + "inProcess"):  # a document's edge is opaque if no property has one
            detailed = {edge.source.whole() for edge in edges if edge.source.column is not None}
            edges = [edge._replace(opaque=edge.source.column is None and edge.source not in detailed) for edge in edges]
        targets = tuple(dict.fromkeys(edge.target.whole() for edge in edges))
        return Process(operation or "process", relations[0].line, targets, tuple(steps), tuple(edges), basis=BASIS)

    def _name(self, iri: str | None, edge: Statement, path: str = "") -> Name:
        statement = self._get(iri)
        owner = statement.text(PG + "columnOf") or statement.text(PG + "propertyOf")
        dataset = self._dataset(self._get(owner or iri), edge)
        if not owner:
            return dataset.name
        if statement.values(PG + "propertyOf"):
            key, spelling = str(iri), statement.text(LABEL) or path
        else:
            # Where jobs spell a name in several ways, it has several labels.
            starts = [text_of(label) + "." for label in self._get(owner).values(LABEL)]
            labels = [text_of(label) for label in statement.values(LABEL)]
            endings = [label[len(start) :] for label in labels for start in starts if label.startswith(start)]
            spelling = min(endings, key=len, default=statement.text(LABEL))
            key = statement.text(PG + "key") or spelling
        self._columns[owner].setdefault(key, spelling)
        return dataset.name.child(key)

    def _dataset(self, statement: Statement, edge: Statement) -> Dataset:
        iri = str(statement.id)
        if iri not in self._datasets:
            namespace, types = statement.text(PG + "namespace"), statement.values(TYPE)
            namespace = self._namespace if namespace in ("", DEFAULT_NAMESPACE) else namespace
            if PG + "DocumentVersion" in types or PG + "IngestedFile" in types:
                uri, number = statement.text(LABEL), statement.text(PG + "number")
                label = f"{uri}@{number}" if number else uri
                self._datasets[iri] = Dataset(entity_name(namespace, iri), (label,), "entity", (uri,))
            else:
                kind = next((kind for kind in DATASET_TYPES if PG + kind.title() in types), "dataset")
                written = tuple(map(text_of, statement.values(PG + "writtenAs")))
                name = Name(namespace, _strings(statement.text(PG + "key"), edge))
                self._datasets[iri] = Dataset(name, _strings(statement.text(PG + "parts"), edge), kind, written)
        return self._datasets[iri]


def _strings(text: str, edge: Statement) -> tuple[str, ...]:
    try:
        parts = json.loads(text)
        if isinstance(parts, list) and "".join(parts).encode():
            return tuple(parts)
    except (ValueError, TypeError, RecursionError):
        pass
    raise InputError("this edge of a provgraph record leads to a dataset that the file does not describe.", edge.line)

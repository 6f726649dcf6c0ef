"""The lineage in records that provgraph itself exported. Their bookkeeping is not traced as entities."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from provgraph.model.errors import InputError
from provgraph.model.lineage import COLUMN_CONTROL, DATA, ROW_CONTROL, SEMANTIC, Process, ProcessEdge, ProcessStep
from provgraph.model.names import DATASET_TYPES, DEFAULT_NAMESPACE, Column, Dataset, Name
from provgraph.model.prov import ID, LABEL, PG, QUOTED, TYPE, Document, Statement, parties, text_of
from provgraph.readers.prov.lineage.entities import Entities
from provgraph.readers.prov.lineage.listed_edges import marked
from provgraph.readers.prov.lineage.processes import BASIS

_QUOTED_TERMS = QUOTED + "ns#"
_KINDS = {PG + "ColumnControl": COLUMN_CONTROL, PG + "RowControl": ROW_CONTROL, PG + "SemanticFlow": SEMANTIC}


def _is_own(iri: str | None) -> bool:
    """The names that stand for a foreign file's blank nodes are that file's."""
    return iri is not None and iri.startswith(ID) and not iri.startswith(ID + "u")


def divide(document: Document) -> tuple[list[Statement], list[Statement]]:
    """provgraph's own statements, and all others.

    A job's graph holds every version of an imported file. Its revisions say which edges still stand, so nothing
    else in it is traced.
    """
    types = (text_of(value) for one in document.everything() if _is_own(one.id) for value in one.values(TYPE))
    if not any(name.startswith((PG, _QUOTED_TERMS)) for name in types):
        return [], list(document.everything())
    own: list[Statement] = []
    foreign: list[Statement] = []
    for name, statements in ((None, document.statements), *document.bundles):
        for one in statements:
            if _is_own(name) or _is_own(next((iri for iri, _ in parties(one)), one.id)):
                own.append(_unquoted(one))
            else:
                foreign.append(one)
    return own, foreign


def _unquoted(one: Statement) -> Statement:
    def term(iri: str) -> str:
        return PG + iri.removeprefix(_QUOTED_TERMS) if iri.startswith(_QUOTED_TERMS) else iri

    pairs = ((term(name), term(value) if isinstance(value, str) else value) for name, value in one.attributes)
    return one._replace(attributes=tuple(pairs))


class Exported:
    def __init__(self, statements: Sequence[Statement], namespace: str, entities: Entities) -> None:
        self._namespace = namespace
        self._entities = entities
        self._said: dict[str, Statement] = {}
        for one in statements:
            if one.id is not None:
                first = self._said.setdefault(one.id, one)
                self._said[one.id] = first._replace(attributes=tuple(dict.fromkeys(first.attributes + one.attributes)))
        self._edges = [one for one in self._said.values() if one.kind in ("wasDerivedFrom", "wasInfluencedBy")]
        self._datasets: dict[str, Dataset] = {}
        self._columns: defaultdict[str, dict[str, str]] = defaultdict(dict)  # spellings, by dataset and key

    def processes(self) -> list[Process]:
        by_process: defaultdict[str, list[Statement]] = defaultdict(list)
        by_version: defaultdict[str, list[Statement]] = defaultdict(list)
        for edge in self._edges:
            target = self._said.get(edge.arguments[0] or "")
            if edge.values(PG + "inProcess"):
                by_process[edge.text(PG + "inProcess")].append(edge)
            elif target and {PG + "DocumentVersion", PG + "Property"} & {*target.values(TYPE)}:
                by_version[target.text(PG + "propertyOf") or str(target.id)].append(edge)
        standing = [process for process in self._standing() if process in by_process]
        found = [self._process(self._get(one).text(PG + "operation"), by_process[one]) for one in standing]
        return found + [self._process("write", edges) for edges in by_version.values()]

    def datasets(self) -> list[Dataset]:
        """Those that the processes name."""
        return [
            replace(one, columns=tuple(Column(*column) for column in self._columns[iri].items()))
            for iri, one in self._datasets.items()
        ]

    def _get(self, iri: str | None) -> Statement:
        return self._said.get(iri or "") or Statement("entity", iri)

    def _standing(self) -> Iterator[str]:
        """The processes of each job's latest revision, which may be in another file of a folder of records."""
        latest: dict[str, tuple[int, Statement]] = {}
        for one in self._said.values():
            if PG + "Revision" in one.values(TYPE) and (text := one.text(PG + "number")).isdecimal():
                job = one.text(PG + "ofJob")
                latest[job] = max(latest.get(job, (0, one)), (int(text[:18]), one), key=lambda pair: pair[0])
        for job, (number, revision) in latest.items():
            if number > 1:
                self._entities.call(job, f"{self._get(job).text(LABEL)} (job)")
                self._entities.tell(job, [Column(str(number), "revision")])
            if all(int(later.key) <= number for later in self._entities.ask(job) if later.key.isdecimal()):
                yield from sorted(map(text_of, revision.values(PG + "hasProcess")))

    def _process(self, operation: str, edges: list[Statement]) -> Process:
        steps: dict[ProcessStep, int] = {}
        links = []
        for edge in edges:
            path, types = edge.text(PG + "path"), edge.values(TYPE)
            target, source = self._name(edge.arguments[0], edge), self._name(edge.arguments[1], edge, path)
            vias = [self._get(text_of(step)) for step in edge.values(PG + "viaStep")]
            own = [
                ProcessStep(via.text(PG + "role"), via.text(PG + "text"), via.line, writes=(target,)) for via in vias
            ]
            own += [ProcessStep("expression", path, edge.line, writes=(target,))] if path else []
            kind = next((_KINDS[text_of(one)] for one in types if one in _KINDS), DATA)
            places = tuple(steps.setdefault(step, len(steps)) for step in own)
            links.append(
                marked(
                    ProcessEdge(source, target, kind, places, PG + "OpaqueFlow" in types, edge.text(PG + "effect")),
                    edge,
                )
            )
        if not edges[0].values(PG + "inProcess"):  # a document's edge stands alone where no property has one
            detailed = {link.source.whole() for link in links if link.source.column is not None}
            links = [link._replace(opaque=link.source.column is None and link.source not in detailed) for link in links]
        targets = tuple(dict.fromkeys(link.target.whole() for link in links))
        return Process(operation or "process", edges[0].line, targets, tuple(steps), tuple(links), basis=BASIS)

    def _name(self, iri: str | None, edge: Statement, path: str = "") -> Name:
        one = self._get(iri)
        owner = one.text(PG + "columnOf") or one.text(PG + "propertyOf")
        dataset = self._dataset(self._get(owner or iri), edge)
        if not owner:
            return dataset.name
        if one.values(PG + "propertyOf"):
            key, spelling = str(iri), one.text(LABEL) or path
        else:
            # Where jobs spell a name in several ways, it has several labels.
            starts = [text_of(label) + "." for label in self._get(owner).values(LABEL)]
            labels = [text_of(label) for label in one.values(LABEL)]
            endings = [label[len(start) :] for label in labels for start in starts if label.startswith(start)]
            spelling = min(endings, key=len, default=one.text(LABEL))
            key = one.text(PG + "key") or spelling
        self._columns[owner].setdefault(key, spelling)
        return dataset.name.child(key)

    def _dataset(self, one: Statement, edge: Statement) -> Dataset:
        iri = str(one.id)
        if iri not in self._datasets:
            namespace, types = one.text(PG + "namespace"), one.values(TYPE)
            namespace = self._namespace if namespace in ("", DEFAULT_NAMESPACE) else namespace
            if PG + "DocumentVersion" in types or PG + "IngestedFile" in types:
                uri, number = one.text(LABEL), one.text(PG + "number")
                label = f"{uri}@{number}" if number else uri
                self._datasets[iri] = Dataset(Name(namespace, ("", "entity", iri)), (label,), "entity", (uri,))
            else:
                kind = next((kind for kind in DATASET_TYPES if PG + kind.title() in types), "dataset")
                written = tuple(map(text_of, one.values(PG + "writtenAs")))
                name = Name(namespace, _strings(one.text(PG + "key"), edge))
                self._datasets[iri] = Dataset(name, _strings(one.text(PG + "parts"), edge), kind, written)
        return self._datasets[iri]


def _strings(text: str, edge: Statement) -> tuple[str, ...]:
    try:
        parts = json.loads(text)
        if isinstance(parts, list) and "".join(parts).encode():
            return tuple(parts)
    except (ValueError, TypeError, RecursionError):
        pass
    raise InputError("this edge of a provgraph record leads to a dataset that the file does not describe.", edge.line)

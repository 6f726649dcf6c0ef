"""The datasets and columns that a revision names, as PROV statements, and back."""

import json
from collections import defaultdict
from collections.abc import Iterator

from provgraph.model.names import DATASET_TYPES, Column, Dataset, Name
from provgraph.records.attributes import Values, compact_json, described
from provgraph.records.statements import LABEL, TYPE, Attributes, Statement
from provgraph.records.terms import PG, Iri, object_iri

_DATASET_CLASSES = {kind: Iri(PG + kind.title()) for kind in DATASET_TYPES}
_COLUMN = Iri(PG + "Column")


def dataset_statements(dataset: Dataset) -> Iterator[Statement]:
    name, iri, label = dataset.name, object_iri(dataset.name), dataset.label
    attributes = described(
        "Dataset", label, namespace=name.namespace, key=compact_json(name.dataset), parts=compact_json(dataset.parts)
    )
    if dataset.type in _DATASET_CLASSES:
        attributes.insert(2, (TYPE, _DATASET_CLASSES[dataset.type]))
    descriptions = dict(dataset.descriptions)
    if "" in descriptions:
        attributes.append((PG + "description", descriptions[""]))
    marks: defaultdict[str, Attributes] = defaultdict(list)
    for term, pairs in (("tag", dataset.tags), ("owner", dataset.owners)):
        for key, texts in dataset.by_key(pairs).items():
            marks[key] += ((PG + term, text) for text in texts)
    attributes += marks.pop("", ())
    yield Statement("entity", iri, (), attributes + [(PG + "writtenAs", text) for text in dataset.written])
    for key, spelling, _ in dataset.columns:
        attributes = [(LABEL, f"{label}.{spelling}"), (TYPE, _COLUMN), (PG + "columnOf", iri)]
        if key != spelling:
            attributes.append((PG + "key", key))
        if key and key in descriptions:
            attributes.append((PG + "description", descriptions[key]))
        attributes += marks.get(key, ())
        yield Statement("entity", object_iri(name.child(key)), (), attributes)


def datasets_from(datasets: list[Values], columns: list[Values]) -> tuple[tuple[Dataset, ...], dict[str, Name]]:
    owned: defaultdict[str, list[Values]] = defaultdict(list)
    for column in columns:
        owned[column.one("columnOf")].append(column)
    found = []
    names: dict[str, Name] = {}
    for one in datasets:
        name = names[one.statement.id] = Name(one.one("namespace"), tuple(json.loads(one.one("key"))))
        own = []
        keyed = [("", one)]
        for column in owned[one.statement.id]:
            spelling = column.one("label")[len(one.one("label")) + 1 :]
            own.append(Column(column.one("key", spelling), spelling))
            names[column.statement.id] = name.child(own[-1].key)
            keyed.append((own[-1].key, column))
        descriptions, tags, owners = (
            tuple((key, text) for key, values in keyed for text in values.get(term, ()))
            for term in ("description", "tag", "owner")
        )
        kind = next((kind for kind, iri in _DATASET_CLASSES.items() if iri in one["type"]), "dataset")
        parts = tuple(json.loads(one.one("parts")))
        found.append(Dataset(name, parts, kind, tuple(one["writtenAs"]), tuple(own), descriptions, tags, owners))
    return tuple(found), names

"""Finding an object: by namespace, model and dataset, or by its name."""

from collections import Counter
from itertools import islice
from typing import NamedTuple

from starlette.responses import Response

from provgraph.api.space import Space
from provgraph.exports.diagram.sketch import split_name
from provgraph.lineage.documents.cards import latest_versions
from provgraph.lineage.objects import Objects
from provgraph.lineage.templates import pairs
from provgraph.server.page.memory import Memory
from provgraph.server.page.paging import Offset, page_response
from provgraph.server.responses import json_response
from provgraph.server.routing import InSpace

_FOUND = 30
_BUSIEST = 12


class _Entry(NamedTuple):
    namespace: str
    model: str
    name: str
    full_name: str
    id: str
    type: str


_entries: Memory[list[_Entry]] = Memory(len, 500_000)


def _entry(namespace: str, name: str, iri: str, kind: str) -> _Entry:
    return _Entry(namespace, *split_name(name, kind), name, iri, kind)


def _everything(space: Space) -> list[_Entry]:
    with space._reading() as snapshot:
        objects = Objects(snapshot.graphs)
        objects.fetch()
        found = [
            _entry(card["namespace"], objects[iri].dataset, iri, card["type"]) for iri, card in objects.cards.items()
        ]
        found += (
            _entry(namespace, uri, latest, "document")
            for namespace, uri, latest in latest_versions(snapshot.graphs).values()
        )
    return sorted(found, key=lambda one: (one.namespace.casefold(), one.model.casefold(), one.name.casefold()))


def browse(
    space: InSpace,
    namespace: str | None = None,
    model: str | None = None,
    dataset: str | None = None,
    offset: Offset = 0,
) -> Response:
    """For the web page: the namespaces, a namespace's models, a model's datasets, or a dataset's columns."""
    items: list[dict[str, object]]
    if dataset is not None:
        with space._reading() as snapshot:
            objects = Objects(snapshot.graphs)
            objects.fetch([dataset])
            columns = objects.cards[dataset]["columns"] if dataset in objects.cards else {}
        items = [{"id": iri, "name": name, "type": "column"} for iri, name in columns.items()]
    else:
        entries = _entries.get(space, None, lambda: _everything(space))
        inside = [one for one in entries if namespace in (None, one.namespace) and model in (None, one.model)]
        if namespace is None or model is None:
            kind = "namespace" if namespace is None else "model"
            counts = Counter(getattr(one, kind) for one in inside)
            items = [{"name": name, "type": kind, "count": count} for name, count in counts.items()]
        else:
            items = [{"id": one.id, "name": one.name, "type": one.type} for one in inside]
    return page_response(items, offset)


def overview(space: InSpace) -> Response:
    """For the web page: how much the space holds, its most connected datasets, and its first documents."""
    entries = _entries.get(space, None, lambda: _everything(space))
    with space._reading() as snapshot:
        joined = pairs(snapshot.graphs, "index/dataset-pairs")
    feeds, reads = Counter(source for source, _ in joined), Counter(target for _, target in joined)
    connected = sorted(entries, key=lambda one: -feeds[one.id] - reads[one.id])[:_BUSIEST]
    kinds = Counter(one.type if one.type in ("report", "document", "term") else "dataset" for one in entries)
    counts = {f"{kind}s": kinds[kind] for kind in ("dataset", "report", "document", "term")}
    busiest = [
        {
            "id": one.id,
            "name": one.full_name,
            "namespace": one.namespace,
            "reads": reads[one.id],
            "feeds": feeds[one.id],
        }
        for one in connected
        if feeds[one.id] or reads[one.id]
    ]
    first = islice((one for one in entries if one.type == "document"), _BUSIEST)
    documents = [{"id": one.id, "name": one.full_name, "namespace": one.namespace} for one in first]
    namespaces = len({one.namespace for one in entries})
    return json_response({"counts": {"namespaces": namespaces, **counts}, "busiest": busiest, "documents": documents})


def search(space: InSpace, text: str, offset: Offset = 0) -> Response:
    """For the web page: a page of what `search` finds."""
    fields = ("id", "name", "type", "namespace", "tags", "owners")
    return page_response(space.search(text), offset, lambda one: {own: getattr(one, own) for own in fields}, _FOUND)

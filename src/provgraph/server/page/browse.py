"""The web page's lists: the overview, browsing by namespace, search, and a job's datasets and records."""

from collections import Counter
from itertools import islice
from typing import NamedTuple

from starlette.responses import Response

from provgraph.api.hosting.browse import Browser
from provgraph.api.space import Space
from provgraph.exports.diagram.sketch import split_name
from provgraph.server.page.cache import ResultCache
from provgraph.server.page.paging import Offset, page_response
from provgraph.server.responses import json_response
from provgraph.server.routing import InSpace

_SEARCH_PAGE = 30
_BUSIEST = 12


class _Entry(NamedTuple):
    namespace: str
    model: str
    name: str
    full_name: str
    id: str
    type: str


_entries: ResultCache[list[_Entry]] = ResultCache(len, 500_000)


def _all_entries(space: Space) -> list[_Entry]:
    def sorted_entries() -> list[_Entry]:
        entries = (
            _Entry(namespace, *split_name(name, kind), name, iri, kind)
            for iri, name, namespace, kind in Browser(space).datasets()
        )
        return sorted(entries, key=lambda e: (e.namespace.casefold(), e.model.casefold(), e.name.casefold()))

    return _entries.get(space, None, sorted_entries)


def browse(
    space: InSpace,
    namespace: str | None = None,
    model: str | None = None,
    dataset: str | None = None,
    offset: Offset = 0,
) -> Response:
    """For the web page: list the namespaces, a namespace's models, a model's datasets, or a dataset's columns."""
    items: list[dict[str, object]]
    if dataset is not None:
        columns = Browser(space).columns(dataset)
        items = [{"id": iri, "name": name, "type": "column"} for iri, name in columns.items()]
    else:
        entries = _all_entries(space)
        inside = [entry for entry in entries if namespace in (None, entry.namespace) and model in (None, entry.model)]
        if namespace is None or model is None:
            kind = "namespace" if namespace is None else "model"
            counts = Counter(getattr(entry, kind) for entry in inside)
            items = [{"name": name, "type": kind, "count": count} for name, count in counts.items()]
        else:
            items = [{"id": entry.id, "name": entry.name, "type": entry.type} for entry in inside]
    return page_response(items, offset)


def overview(space: InSpace) -> Response:
    """For the web page: return the space's counts, its most connected datasets, and its first documents."""
    entries = _all_entries(space)
    edges = Browser(space).dataset_edges()
    feeds, reads = Counter(source for source, _ in edges), Counter(target for _, target in edges)
    connected = sorted(entries, key=lambda entry: -feeds[entry.id] - reads[entry.id])[:_BUSIEST]
    kinds = Counter(entry.type if entry.type in ("report", "document", "term") else "dataset" for entry in entries)
    counts = {f"{kind}s": kinds[kind] for kind in ("dataset", "report", "document", "term")}
    busiest = [
        {
            "id": entry.id,
            "name": entry.full_name,
            "namespace": entry.namespace,
            "reads": reads[entry.id],
            "feeds": feeds[entry.id],
        }
        for entry in connected
        if feeds[entry.id] or reads[entry.id]
    ]
    first = islice((entry for entry in entries if entry.type == "document"), _BUSIEST)
    documents = [{"id": entry.id, "name": entry.full_name, "namespace": entry.namespace} for entry in first]
    namespaces = len({entry.namespace for entry in entries})
    return json_response({"counts": {"namespaces": namespaces, **counts}, "busiest": busiest, "documents": documents})


def search(space: InSpace, text: str, offset: Offset = 0) -> Response:
    """For the web page: return one page of search results."""
    fields = ("id", "name", "type", "namespace", "tags", "owners")
    matches = space.search(text)
    return page_response(matches, offset, lambda match: {name: getattr(match, name) for name in fields}, _SEARCH_PAGE)


def datasets(space: InSpace, job: str = "", task: str | None = None, offset: Offset = 0) -> Response:
    """For the web page: list the datasets that a job, or the jobs of a task, write and read."""
    accessed = Browser(space).accessed_datasets(job, task)
    accessed.sort(key=lambda dataset: (dataset.access != "writes", dataset.name, dataset.id))
    return page_response(accessed, offset, lambda dataset: dataset._asdict())


def records(space: InSpace, job: str, offset: Offset = 0) -> Response:
    """For the web page: list a job's records without their XML, newest first."""
    return page_response(Browser(space).record_headers(job)[::-1], offset)

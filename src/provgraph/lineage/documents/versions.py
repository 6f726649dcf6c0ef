"""Describes versions of documents as dataset rows, with their properties as columns."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from provgraph.index.rows import DatasetRow
from provgraph.lineage.templates import pairs, run
from provgraph.records.documents.names import document_of, number_of, numbered, property_stem
from provgraph.records.terms import PG, RDFS
from provgraph.storage.oxigraph import Graphs


def latest_versions(graphs: Graphs, documents: Iterable[str] | None = None) -> dict[str, tuple[str, str, str]]:
    """Return each document's namespace, URI and latest version. That is version 0 if no write is recorded."""
    rows = run(graphs, "internal/documents", *(() if documents is None else ("document", documents)))
    return {document: (namespace, uri, latest or numbered(document, 0)) for document, namespace, uri, latest in rows}


def version_rows(graphs: Graphs, versions: Collection[str]) -> dict[str, DatasetRow]:
    """Return a row for each of the versions that exists."""
    documents = latest_versions(graphs, set(map(document_of, versions)))
    written: defaultdict[str, dict[str, str]] = defaultdict(dict)
    read: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for version, key, predicate, name in sorted(run(graphs, "internal/properties", "version", versions)):
        if predicate in (RDFS + "label", PG + "path"):
            (read if predicate == PG + "path" else written)[version].setdefault(property_stem(version) + key, name)
    removed = dict(sorted(pairs(graphs, "internal/removals", "version", versions)))
    rows = {}
    for version in versions:
        if document_of(version) not in documents:
            continue
        namespace, uri, latest = documents[document_of(version)]
        number = number_of(version)
        if (number or 0) > (number_of(latest) or 0):
            continue
        rows[version] = DatasetRow(
            namespace=namespace,
            parts=[uri],
            spellings=[[uri]],
            type="file" if number is None else "document",
            columns=read[version] | written[version],  # the name that its writer gave a property wins
            written=list(written[version]),
            version=number,
            latest=number_of(latest),
            removed=removed.get(version),
        )
    return rows

"""Finds the records that decide what pruning one document erases, without reading the rest of the log."""

from collections.abc import Iterable

from provgraph.index.amended_log import corrections
from provgraph.index.documents import named_versions
from provgraph.lineage.documents.readers import readers_of, records_naming
from provgraph.lineage.templates import run
from provgraph.records.documents.names import document_of, number_of, numbered, version_iri
from provgraph.records.events import decode
from provgraph.storage.log import PRUNED, Entry, Log
from provgraph.storage.store import Snapshot


def related_records(log: Log, snapshot: Snapshot, uri: str) -> set[int]:
    """Return the positions of the records that name a document, and of those that say whether they are still needed.

    A version is needed if an existing document derives from it. So each is followed downstream, until it is the latest
    version of a document that has not been removed. Amended records are included, as they may once have named it.
    """
    documents = {document for _, document in run(snapshot.graphs, "internal/documents-at", "uri", [uri], text=True)}
    entries = [entry for document in documents for entry in records_naming(snapshot, document)]
    amended = log.sequences(snapshot.space, {correction.name for correction in corrections(log, snapshot.space)})
    entries += snapshot.log.entries_at(snapshot.space, amended.values())
    sequences, seen = {entry.sequence for entry in entries}, set[str]()
    while versions := _products(entries) - seen:
        seen |= versions
        own, superseded = _histories(snapshot, versions)
        readers = {sequence for _, sequence in readers_of(snapshot, superseded)}
        entries = snapshot.log.entries_at(snapshot.space, readers)
        sequences |= own | {entry.sequence for entry in entries}
    return sequences


def _products(entries: Iterable[Entry]) -> set[str]:
    """Return the versions that records write, remove or match."""
    versions = set[str]()
    for entry in entries:
        if entry.header.document:
            versions.add(numbered(entry.header.document, entry.header.version))
        elif entry.header.type == "match":
            versions.update(map(version_iri, named_versions(decode(entry.header, entry.xml).event)))
    return versions


def _histories(snapshot: Snapshot, versions: set[str]) -> tuple[set[int], set[str]]:
    """Return the positions of some versions' documents' writes and removals, and the versions whose readers count.

    Those are the given ones that are not current, and any whose write is pruned, as only its readers still name it.
    """
    positions = snapshot.log.document_positions(snapshot.space, set(map(document_of, versions)))
    latest: dict[str | None, int] = {}
    removed, pruned = set(), set()
    for _, header in positions:
        latest[header.document] = max(header.version or 0, latest.get(header.document, 0))
        if header.type == "removal":
            removed.add(numbered(str(header.document), header.version))
        elif header.type == PRUNED:
            pruned.add(numbered(str(header.document), header.version))
    earlier = {version for version in versions if (number_of(version) or 0) < latest.get(document_of(version), 0)}
    own = {sequence for sequence, header in positions if header.type != PRUNED}
    return own, earlier | (versions & removed) | pruned

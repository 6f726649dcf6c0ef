"""Finds the documents that a search may match, by their URIs or by the names of their properties."""

from collections import defaultdict
from collections.abc import Sequence

from provgraph.index.document_names import documents_containing
from provgraph.index.rows import search_key
from provgraph.lineage.templates import run
from provgraph.model.results import full_name
from provgraph.records.documents.names import document_of
from provgraph.storage.replay import Snapshot

_FEW = 100  # documents, which are read sooner than narrowed by their properties


def candidates(snapshot: Snapshot, words: Sequence[str]) -> set[str]:
    """Return the documents that may have every word in their URI, or in the full name of a property of any version."""
    found = set(documents_containing(snapshot.index, words))
    names: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)  # by what is left for the URI to contain
    for (name,) in run(snapshot.graphs, "internal/property-names"):
        ending = search_key(full_name("", name, document=True))
        names[tuple(filter(None, (_part_in_uri(word, ending) for word in words)))].append(name)
    names.pop(tuple(words), None)
    for rest, alike in names.items():
        by_uri = documents_containing(snapshot.index, rest, _FEW + 1) if rest else None
        found.update(by_uri if by_uri is not None and len(by_uri) <= _FEW else _with_properties(snapshot, alike))
    return found


def _with_properties(snapshot: Snapshot, names: Sequence[str]) -> set[str]:
    lists = {iri for (iri,) in run(snapshot.graphs, "internal/property-lists", "name", names, text=True)}
    return {document_of(version) for (version,) in run(snapshot.graphs, "internal/listed-versions", "list", lists)}


def _part_in_uri(word: str, ending: str) -> str:
    """Return the start of a word that a URI must contain, if the word is in that URI followed by an ending."""
    if word in ending:
        return ""
    cut = word.find(ending[0])
    while cut >= 0 and not ending.startswith(word[cut:]):
        cut = word.find(ending[0], cut + 1)
    return word if cut < 0 else word[:cut]

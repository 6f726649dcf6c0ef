"""The IRIs of documents, their versions and their properties.

A version's IRI starts with its document's digest, and a property's with its version's.
"""

from functools import lru_cache

from provgraph.model.pipeline_events import Version
from provgraph.model.property_paths import segments
from provgraph.records.terms import ID, Iri, digest, mint

_START = len(ID) + 1
_DOCUMENT_END = _START + 32
_VERSIONED = (ID + "v", ID + "w")
_NO_VERSION = "f" * 8  # in place of a number, for an ingested file


def document_iri(namespace: str, uri: str, file: bool = False) -> Iri:
    return _document_iri(namespace, uri, file)  # always positional, or the cache would hold it twice


@lru_cache(maxsize=32768)  # enough for one batch
def _document_iri(namespace: str, uri: str, file: bool) -> Iri:
    return mint("o", namespace, uri, file)


def numbered(document: str, number: int | None) -> Iri:
    """Return the IRI of a document's version. An ingested file has no number."""
    return Iri(f"{ID}v{document[_START:_DOCUMENT_END]}{_NO_VERSION if number is None else format(number, '08x')}")


@lru_cache(maxsize=32768)
def version_iri(version: Version) -> Iri:
    namespace, uri, number, file = version
    return numbered(_document_iri(namespace, uri, file), None if file else number)


def property_iri(version: str, path: str) -> Iri:
    return Iri(property_stem(version) + property_key(path))


def property_stem(version: str) -> str:
    """Return the start of the IRIs of a version's properties. Each goes on with its `property_key`."""
    return f"{ID}w{version[_START:]}"


@lru_cache(maxsize=4096)
def property_key(path: str) -> str:
    """Return what identifies a property within its version, however its path is spelled."""
    return digest(segments(path))[:16]


def is_versioned(iri: str) -> bool:
    """Return whether an IRI names a version, or a property of one."""
    return iri.startswith(_VERSIONED)


def document_of(iri: str) -> str:
    """Return the IRI of the document that a version or a property belongs to."""
    return f"{ID}o{iri[_START:_DOCUMENT_END]}"


def number_of(iri: str) -> int | None:
    """Return the version number in the IRI of a version or a property, or None for an ingested file."""
    digits = iri[_DOCUMENT_END : _DOCUMENT_END + 8]
    return None if digits == _NO_VERSION else int(digits, 16)


def in_version(iri: str, number: int) -> str:
    """Return the IRI of the same document or property in another version."""
    return f"{iri[:_DOCUMENT_END]}{number:08x}{iri[_DOCUMENT_END + 8 :]}"

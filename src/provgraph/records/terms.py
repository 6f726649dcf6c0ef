"""Namespaces, and the deterministic IRIs of everything that provgraph names."""

import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256

from provgraph.model import prov
from provgraph.model.names import Name

ID, PG, PROV, RDF, RDFS, XSD = prov.ID, prov.PG, prov.PROV, prov.RDF, prov.RDFS, prov.XSD
ATTRIBUTE = "urn:provgraph:attribute:"  # of the attributes that custom steps name themselves
PREFIXES = {"pg": PG, "id": ID, "attr": ATTRIBUTE, "prov": PROV, "rdf": RDF, "rdfs": RDFS, "xsd": XSD}

CURRENT_GRAPH = PG + "current"

_DIGEST_LENGTH = 32
_as_json = json.JSONEncoder(check_circular=False).encode
_STEM = len(ID) + 1  # where the digest starts
_OWNERS = {ID + "c": ID + "d", ID + "w": ID + "v"}
COLUMN_STEMS = tuple(_OWNERS)


class Iri(str):
    """A string that is an IRI, where a plain string would be taken for text."""

    __slots__ = ()


def digest(*parts: object) -> str:
    return sha256(_as_json(parts).encode()).hexdigest()[:_DIGEST_LENGTH]


def long_digest(*parts: object) -> str:
    """Return the same as `digest` for texts, integers and tuples of them, several times as quickly if they are many."""
    from msgspec import json as quick_json  # a lookup need not wait for this import

    with suppress(TypeError, UnicodeError):  # a subclass of str, or half a surrogate pair
        text = quick_json.encode(parts)
        if text.isascii() and b"\x7f" not in text:  # msgspec does not escape the other characters
            return sha256(quick_json.format(text, indent=0)).hexdigest()[:_DIGEST_LENGTH]
    return digest(*parts)


def mint(letter: str, *parts: object) -> Iri:
    """Return the IRI for some values: a letter and their digest, which is always a valid QName for PROV-XML."""
    return Iri(ID + letter + digest(*parts))


def script_iri(path: str) -> Iri:
    """Return the IRI of the job that a file is loaded as."""
    return mint("j", "script", "", path)  # the empty part is the task, which a plain load does not have


@lru_cache(maxsize=65536)
def object_iri(name: Name) -> Iri:
    """Return the IRI of a dataset or a column.

    A column's digest starts with its dataset's, so a trace finds the dataset without a query.
    """
    if name.column is None:
        return mint("d", name.namespace, name.dataset)
    return Iri(f"{ID}c{object_iri(name.whole())[_STEM:]}{digest(name.column)[:16]}")


def is_column(iri: str) -> bool:
    """Return whether an IRI names a column, or a property of a document."""
    return iri[:_STEM] in _OWNERS


def dataset_iri(iri: str) -> str:
    """Return the dataset, or the version of a document, that an object is or belongs to."""
    owner = _OWNERS.get(iri[:_STEM])
    return owner + iri[_STEM:-16] if owner else iri


def by_dataset(iris: Iterable[str]) -> dict[str, list[str]]:
    """Group IRIs by their `dataset_iri`."""
    groups = defaultdict(list)
    for iri in iris:
        groups[dataset_iri(iri)].append(iri)
    return groups

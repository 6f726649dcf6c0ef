"""Namespaces, and the deterministic IRIs of everything that provgraph names."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256

from provgraph.model.names import Name

PG = "urn:provgraph:ns#"
ID = "urn:provgraph:id:"
PROV = "http://www.w3.org/ns/prov#"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
XSD = "http://www.w3.org/2001/XMLSchema#"
ATTRIBUTE = "urn:provgraph:attribute:"  # of the attributes that custom steps name themselves
PREFIXES = {"pg": PG, "id": ID, "attr": ATTRIBUTE, "prov": PROV, "rdf": RDF, "rdfs": RDFS, "xsd": XSD}

CURRENT_GRAPH = PG + "current"
INDEX = "urn:provgraph:index#"  # private, and rebuilt whenever its layout changes
INDEX_GRAPH = INDEX + "graph"

_DIGEST_LENGTH = 32
_as_json = json.JSONEncoder(check_circular=False).encode
_STEM = len(ID) + 1  # where the digest starts
_OWNERS = {ID + "c": ID + "d", ID + "w": ID + "v"}
COLUMN_STEMS = tuple(_OWNERS)


class Iri(str):
    """An attribute value that is a name, not text."""

    __slots__ = ()


def digest(*parts: object) -> str:
    return sha256(_as_json(parts).encode()).hexdigest()[:_DIGEST_LENGTH]


def mint(letter: str, *parts: object) -> Iri:
    """A letter and a hex digest make a QName, as PROV-XML needs, whatever the name behind it."""
    return Iri(ID + letter + digest(*parts))


def script_iri(path: str) -> Iri:
    return mint("j", "script", "", path)  # the empty part is the task, which a plain load does not have


@lru_cache(maxsize=65536)
def object_iri(name: Name) -> Iri:
    """A column's digest starts with its dataset's, so a trace finds the one from the other without a query."""
    if name.column is None:
        return mint("d", name.namespace, name.dataset)
    return Iri(f"{ID}c{object_iri(name.whole())[_STEM:]}{digest(name.column)[:16]}")


def is_column(iri: str) -> bool:
    """Whether it is a column, or a property of a document."""
    return iri[:_STEM] in _OWNERS


def dataset_iri(iri: str) -> str:
    """The dataset, or the version of a document, that an object is or belongs to."""
    owner = _OWNERS.get(iri[:_STEM])
    return owner + iri[_STEM:-16] if owner else iri


def by_dataset(iris: Iterable[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for iri in iris:
        found[dataset_iri(iri)].append(iri)
    return found

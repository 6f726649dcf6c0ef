"""IRIs for Data Hub's ids, which are opaque text."""

import re

ML = "urn:provgraph:marklogic:"
DHF = "http://marklogic.com/dhf#"
PREFIXES = (("ml", ML),)
_ENCODED = re.compile(r"[^A-Za-z0-9.-]+")


def iri(kind: str, *ids: str) -> str:
    """Return the IRI for ids of a kind. It is always a valid QName, and differs for different ids.

    >>> iri("document", "/a b.json")
    'urn:provgraph:marklogic:document-_2Fa_20b.json'
    """
    encoded = (_ENCODED.sub(lambda run: "".join(f"_{byte:02X}" for byte in run.group().encode()), text) for text in ids)
    return f"{ML}{kind}-{'__'.join(encoded)}"


def id_of(name: str, kind: str) -> str | None:
    """Return the id that an IRI was made from, or None if the IRI is of another kind."""
    if not name.startswith(f"{ML}{kind}-"):
        return None
    encoded = name[len(ML) + len(kind) + 1 :].encode()
    return re.sub(rb"_([0-9A-F]{2})", lambda byte: bytes([int(byte.group(1), 16)]), encoded).decode(errors="replace")

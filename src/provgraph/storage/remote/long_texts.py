"""Texts too long for an engine. Virtuoso takes seconds over a megabyte, and refuses ten.

The quad gets a digest in place of the text, and the text goes in pieces into the graph that users never see.
"""

import base64
from collections.abc import Iterable
from hashlib import sha256

import pyoxigraph as ox

from provgraph.storage.remote.naming import Naming

LONG = 250_000  # characters of a quad
_PIECE = 50_000
_HAS_PIECE = "<urn:provgraph:engine#piece>"


def pieces(content: bytes) -> list[str]:
    """Literals, each with its place."""
    text = base64.b64encode(content).decode()
    return [f'"{start} {text[start : start + _PIECE]}"' for start in range(0, len(text), _PIECE)]


def joined(values: Iterable[str]) -> bytes:
    """Raises ValueError if they do not fit together."""
    numbered = sorted((int(start), text) for start, text in (value.split(" ") for value in values))
    return base64.b64decode("".join(text for _, text in numbered))


def shortened(line: str, naming: Naming) -> list[str]:
    """The quads that stand for one."""
    if len(line) <= LONG:
        return [line]
    subject, predicate, rest = line.split(" ", 2)
    value, graph, _ = rest.rsplit(" ", 2)
    digest = sha256(line.encode()).hexdigest()
    lines = [f"<{naming.long}{digest}> {_HAS_PIECE} {one} <{naming.own_graph}> ." for one in pieces(value.encode())]
    return [*lines, f'{subject} {predicate} "{digest}"^^<{naming.long}> {graph} .']


def pieces_query(digest: str, naming: Naming) -> str:
    subject = ox.NamedNode(naming.long + digest)
    return f"SELECT ?piece {{ GRAPH <{naming.own_graph}> {{ {subject} {_HAS_PIECE} ?piece }} }}"


def restored(values: Iterable[str]) -> ox.Quad:
    """One whose object is the text."""
    quad: ox.Quad = next(ox.parse(b"<a:a> <a:a> %b ." % joined(values), ox.RdfFormat.N_TRIPLES))
    return quad

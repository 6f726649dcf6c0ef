"""Splits users' texts that are too long for an engine. Virtuoso takes seconds over a megabyte, and refuses ten.

The quad gets a digest in place of the text, and the text goes into the private graph in numbered pieces.
"""

import base64
from collections.abc import Iterable
from hashlib import sha256

import pyoxigraph as ox

from provgraph.storage.remote.naming import Naming

LONG = 250_000  # characters of a quad
_PIECE = 50_000
_HAS_PIECE = "<urn:provgraph:engine#piece>"


def shortened(line: str, naming: Naming) -> list[str]:
    """Return the quads to store for a quad: itself if it is short, or else its pieces and a quad with their digest."""
    if len(line) <= LONG:
        return [line]
    subject, predicate, rest = line.split(" ", 2)
    value, graph, _ = rest.rsplit(" ", 2)
    digest = sha256(line.encode()).hexdigest()
    text = base64.b64encode(value.encode()).decode()
    pieces = (f'"{start} {text[start : start + _PIECE]}"' for start in range(0, len(text), _PIECE))
    lines = [f"<{naming.long}{digest}> {_HAS_PIECE} {piece} <{naming.private_graph}> ." for piece in pieces]
    return [*lines, f'{subject} {predicate} "{digest}"^^<{naming.long}> {graph} .']


def pieces_query(digest: str, naming: Naming) -> str:
    subject = ox.NamedNode(naming.long + digest)
    return f"SELECT ?piece {{ GRAPH <{naming.private_graph}> {{ {subject} {_HAS_PIECE} ?piece }} }}"


def restored(pieces: Iterable[str]) -> ox.Quad:
    """Return a quad whose object is the text of some pieces. Raise ValueError if they do not fit together."""
    numbered = sorted((int(start), text) for start, text in (piece.split(" ") for piece in pieces))
    literal = base64.b64decode("".join(text for _, text in numbered))
    quad: ox.Quad = next(ox.parse(b"<a:a> <a:a> %b ." % literal, ox.RdfFormat.N_TRIPLES))
    return quad

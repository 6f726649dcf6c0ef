"""The mark at the start of an export, which says what it was made from: the head of each space's log."""

import json
import re
from collections.abc import Iterable

NAME = "provgraph_export"
SCHEME = "urn:provgraph:export:"
MARKED_BYTES = 4096  # the mark lies within so many
_MOST_HEADS = 40  # which fit there
_HEAD = r"(\d{1,18})-([0-9a-f]{64})"
# Only where an export has its own. One that it quotes, from a file that its space had loaded, comes later.
_PLACES = (
    r"(?:#|document\s+//) provgraph_export ",  # Turtle, TriG, N-Quads and PROV-N
    r"<\?xml[^>]*>\s*<\?provgraph_export ",  # the library `prov` fails on a comment there
    r'<\?xml[^>]*>\s*<rdf:RDF[^>]*\sxmlns:provgraph_export="',
    r'\{\s*"(?:prefix|@context)":\s*\{\s*"provgraph_export":\s*"',
    r'\{\s*"eventType":\s*"START",\s*"run":\s*\{\s*"facets":\s*\{\s*"provgraph_export":\s*\{\s*"origin":\s*"',
)
_MARK = re.compile(rf"\s*(?:{'|'.join(_PLACES)}){SCHEME}(?P<heads>(?:{_HEAD},?)+)")


def origin_of(heads: Iterable[tuple[int, str]]) -> str:
    """Return the IRI that stands for some logs as they are now, or nothing if they are empty."""
    named = [f"{sequence}-{chain}" for sequence, chain in heads if sequence]
    return SCHEME + ",".join(named[:_MOST_HEADS]) if named else ""


def comment(origin: str, opener: str = "# ", closer: str = "") -> str:
    return f"{opener}{NAME} {origin}{closer}\n" if origin else ""


def text_of(start: bytes) -> str:
    """A shell may have saved an export as UTF-16."""
    return start[:MARKED_BYTES].decode(json.detect_encoding(start), "ignore")


def heads_in(start: bytes) -> list[tuple[int, str]]:
    """Return the heads that a file's first bytes name."""
    mark = _MARK.match(text_of(start))
    return [(int(sequence), chain) for sequence, chain in re.findall(_HEAD, mark["heads"])] if mark else []

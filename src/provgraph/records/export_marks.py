"""The mark at the start of an export, which says what it was made from: the head of each space's log.

The head hash serves in place of an id for the store, so older stores, copies and restored backups all recognise their
exports.
"""

import json
import re
from collections.abc import Iterable

NAME = "provgraph_export"
SCHEME = "urn:provgraph:export:"
MARKED_BYTES = 4096  # the mark lies within this many bytes of the start
_MAX_HEADS = 40  # more would not fit in MARKED_BYTES
_HEAD = r"(\d{1,18})-([0-9a-f]{64})"
# Where each format has its mark. A mark anywhere else is only quoted, from a file that the space had loaded.
_MARK_POSITIONS = (
    r"(?:#|document\s+//) provgraph_export ",  # Turtle, TriG, N-Quads and PROV-N
    r"<\?xml[^>]*>\s*<\?provgraph_export ",  # not a comment, as the `prov` library fails on one there
    r'<\?xml[^>]*>\s*<rdf:RDF[^>]*\sxmlns:provgraph_export="',
    r'\{\s*"(?:prefix|@context)":\s*\{\s*"provgraph_export":\s*"',
    r'\{\s*"eventType":\s*"START",\s*"run":\s*\{\s*"facets":\s*\{\s*"provgraph_export":\s*\{\s*"origin":\s*"',
)
_MARK = re.compile(rf"\s*(?:{'|'.join(_MARK_POSITIONS)}){SCHEME}(?P<heads>(?:{_HEAD},?)+)")


def origin_of(heads: Iterable[tuple[int, str]]) -> str:
    """Return the IRI that identifies the logs with these heads, or an empty string if all are empty."""
    named = [f"{sequence}-{chain}" for sequence, chain in heads if sequence]
    return SCHEME + ",".join(named[:_MAX_HEADS]) if named else ""


def comment(origin: str, opener: str = "# ", closer: str = "") -> str:
    """Return the mark as a comment line, or an empty string if there is no origin."""
    return f"{opener}{NAME} {origin}{closer}\n" if origin else ""


def text_of(start: bytes) -> str:
    """Decode a file's first bytes. A shell may have saved an export as UTF-16."""
    return start[:MARKED_BYTES].decode(json.detect_encoding(start), "ignore")


def heads_in(start: bytes) -> list[tuple[int, str]]:
    """Return the heads that a file's first bytes name."""
    mark = _MARK.match(text_of(start))
    return [(int(sequence), chain) for sequence, chain in re.findall(_HEAD, mark["heads"])] if mark else []

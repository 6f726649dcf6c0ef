"""Tells a space's own exports from other files, as loading one would bring back edges that have since been replaced."""

import re
import zlib
from hashlib import file_digest, sha256
from pathlib import Path

from provgraph.records.origins import MARKED_BYTES, heads_in
from provgraph.storage.log import Head
from provgraph.storage.store import Store

_RECORD_FILE = re.compile(r"(?:^|[/\\])(\d{8,18})-\w+\.xml$")
_GZIP = b"\x1f\x8b"
_LARGEST = 2**28  # bytes of a record


def is_own_export(store: Store, name: str, content: Path | bytes) -> bool:
    """Return whether a file was exported from this space, as it is or as it once was.

    The first bytes are enough, but for the files of a `records` folder: those have no mark, and go by their digests.
    """
    try:
        start = _start(content)
        if numbered := _RECORD_FILE.search(name):
            return _is_own_record(store, int(numbered[1]), content, start)
    except (OSError, zlib.error):  # loading it will say why
        return False
    heads = heads_in(start)
    return bool(heads) and store.exists() and any(store.log().holds(store.space_id(), Head(*one)) for one in heads)


def _start(content: Path | bytes) -> bytes:
    if isinstance(content, Path):
        if not content.is_file():  # a pipe can be read only once
            return b""
        with content.open("rb") as file:
            content = file.read(MARKED_BYTES)
    return zlib.decompressobj(31).decompress(content, MARKED_BYTES) if content.startswith(_GZIP) else content


def _is_own_record(store: Store, sequence: int, content: Path | bytes, start: bytes) -> bool:
    """A pruned record has left its digest, so what was erased does not come back either."""
    if not start or not store.exists():
        return False
    entry = next(store.log().entries(store.space_id(), sequence - 1, sequence, pruned=True), None)
    if entry is None:
        return False
    if isinstance(content, bytes):  # a client packs the files that hold events
        whole = zlib.decompressobj(31).decompress(content, _LARGEST) if content.startswith(_GZIP) else content
        return sha256(whole).hexdigest() == entry.digest
    with content.open("rb") as file:
        return file_digest(file, "sha256").hexdigest() == entry.digest

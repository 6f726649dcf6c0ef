"""Recognises a space's own exports. Loading one would bring back edges that have since been replaced."""

import csv
import io
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields
from hashlib import file_digest, sha256
from pathlib import Path

from provgraph.model.results import Edge
from provgraph.records.export_marks import MARKED_BYTES, heads_in, text_of
from provgraph.records.terms import ID
from provgraph.storage.log import Head
from provgraph.storage.store import Store

_RECORD_FILE = re.compile(r"(?:^|[/\\])(\d{8,18})-\w+\.xml$")
_RECORD = re.compile(rb"<\?xml[^>]*>\s*<prov:document ")
_IDS = re.compile(rb' prov:id="id:(\w+)"')
_EDGE_HEADER = ",".join(field.name for field in fields(Edge)[:10])
_REVISION = re.compile(r"\bid:(r[0-9a-f]{32})\b")
_GZIP = b"\x1f\x8b"
_LARGEST = 2**28  # bytes of a record


def is_own_export(store: Store, name: str, content: Path | bytes) -> bool:
    """Return whether a file was exported from this space, as it is or as it once was.

    The first bytes are enough, but for records: those have no mark, and go by their digests.
    """
    try:
        start = _start(content)
        if numbered := _RECORD_FILE.search(name):
            return _is_own_record(store, int(numbered[1]), content, start)
        if _RECORD.match(start) and store.exists():  # as `provgraph records N` prints it
            entries = (store.log().entry(store.space_id(), ID + name.decode()) for name in _IDS.findall(start))
            return any(_is_own_record(store, entry.sequence, content, start) for entry in entries if entry)
    except (OSError, zlib.error):  # loading it will say why
        return False
    if job := _job_of_first_edge(start):
        return store.exists() and job in store.log().jobs(store.space_id()).values()
    if heads := heads_in(start):
        return store.exists() and any(store.log().holds(store.space_id(), Head(*head)) for head in heads)
    first = _first_revision(start)
    entry = store.log().entry(store.space_id(), ID + first) if first and store.exists() else None
    # Another space that has read the same file has the same id, but not the same time.
    return entry is not None and entry.header.time.rstrip("Z0").rstrip(".") in text_of(start)


def is_export_of(content: bytes, jobs: Iterable[str]) -> bool:
    """Return whether a file is an export that names one of these jobs. It needs no store."""
    start = content[:MARKED_BYTES]
    is_export = heads_in(start) or _first_revision(start) or _job_of_first_edge(start)
    return bool(is_export) and any(job.encode() in content for job in jobs)


def _first_revision(start: bytes) -> str:
    """Return the id of the first revision in an exported history, which has no mark of its own."""
    text = text_of(start)
    return match[1] if ID in text and (match := _REVISION.search(text)) else ""


def _job_of_first_edge(start: bytes) -> str | None:
    """Return the first job in edges exported as CSV, which have no mark and would load as links."""
    text = text_of(start)
    if not text.startswith(_EDGE_HEADER):
        return None
    with suppress(csv.Error):
        return next(csv.DictReader(io.StringIO(text, newline="")), {}).get("job")
    return None


def _start(content: Path | bytes) -> bytes:
    if isinstance(content, Path):
        if not content.is_file():  # a pipe can be read only once
            return b""
        with content.open("rb") as file:
            content = file.read(MARKED_BYTES)
    return zlib.decompressobj(31).decompress(content, MARKED_BYTES) if content.startswith(_GZIP) else content


def _is_own_record(store: Store, sequence: int, content: Path | bytes, start: bytes) -> bool:
    """Return whether a file is the record at a position. A pruned one has left its digest, so it counts too."""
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

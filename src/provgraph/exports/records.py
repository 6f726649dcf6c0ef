"""A space's records and graphs, as files. Job graphs come from the records, as the engine normalises literals."""

import os
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

import pyoxigraph as ox

from provgraph.model.errors import ProvgraphError, UsageError, require_choice
from provgraph.records.events import decode
from provgraph.records.terms import CURRENT_GRAPH, ID, PREFIXES
from provgraph.storage.log import Entry
from provgraph.storage.store import Store

FORMATS = ("records", "nquads", "trig")
_SYNTAXES = {"nquads": ox.RdfFormat.N_QUADS, "trig": ox.RdfFormat.TRIG}
_SUFFIXES = {".nq": "nquads", ".nquads": "nquads", ".trig": "trig"}
_RECORD_FILE = re.compile(r"\d{8,}-\w+\.xml")


def export(store: Store, target: Path | BinaryIO, format: str | None) -> None:
    format = format or (_SUFFIXES.get(target.suffix.lower()) if isinstance(target, Path) else None)
    if format is None:
        raise UsageError(f"Name a format: {', '.join(FORMATS)}.")
    require_choice("format of export", format, FORMATS)
    with store.reading() as snapshot:
        log, space, until = snapshot.log, snapshot.space, snapshot.head.sequence
        current = snapshot.graphs.dump(CURRENT_GRAPH) if format in _SYNTAXES else b""
    jobs = [None] if format == "records" else list(log.jobs(space))
    entries = (entry for job in jobs for entry in log.entries(space, until=until, job=job))
    if not isinstance(target, Path):
        if format == "records":
            raise UsageError("Records are written to a folder. Name one with -o.")
        ox.serialize(_quads(entries, current), target, _SYNTAXES[format], prefixes=PREFIXES)
        return
    try:
        if format == "records":
            _write_folder(entries, target)
        else:
            _write_file(_quads(entries, current), target, _SYNTAXES[format])
    except OSError as error:
        raise ProvgraphError(f"{target} cannot be written: {error.strerror or error}.") from None


def _quads(entries: Iterator[Entry], current: bytes) -> Iterator[ox.Quad]:
    """The entries come job by job, so what a job's revisions repeat can be written once."""
    for _, own in groupby(entries, lambda entry: entry.header.job):
        seen: set[str] = set()
        for entry in own:
            fresh = [
                line for line in dict.fromkeys(decode(entry.header, entry.xml).quads.split("\n")) if line not in seen
            ]
            seen.update(fresh)
            yield from ox.parse("\n".join(fresh), ox.RdfFormat.N_QUADS)
    graph = ox.NamedNode(CURRENT_GRAPH)
    for triple in ox.parse(b"\n".join(sorted(current.split(b"\n"))), ox.RdfFormat.N_TRIPLES):
        yield ox.Quad(triple.subject, triple.predicate, triple.object, graph)


def _write_file(quads: Iterator[ox.Quad], path: Path, syntax: ox.RdfFormat) -> None:
    """Beside the target first, so that a failure leaves an earlier export whole."""
    direct = path.is_symlink() or (path.exists() and not path.is_file())
    draft = path if direct else path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            ox.serialize(quads, file, syntax, prefixes=PREFIXES)
        if not direct:
            draft.replace(path)
    finally:
        if not direct:
            draft.unlink(missing_ok=True)


def _write_folder(entries: Iterator[Entry], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    earlier = {
        path.name[: path.name.index("-")]: path for path in folder.iterdir() if _RECORD_FILE.fullmatch(path.name)
    }
    for entry in entries:
        path = folder / f"{entry.sequence:08}-{entry.header.id.removeprefix(ID)}.xml"
        if earlier.get(f"{entry.sequence:08}", path) != path:
            raise ProvgraphError(f"{folder} holds the records of another space. Export to an empty folder.")
        path.write_bytes(entry.xml)

"""A space's records and graphs, as files. Job graphs come from the records, as the engine normalises literals."""

import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

import pyoxigraph as ox

from provgraph.lineage.jobs import find_jobs
from provgraph.model.errors import ProvgraphError, UsageError, require_choice
from provgraph.records.events import decode
from provgraph.records.terms import CURRENT_GRAPH, ID, PREFIXES
from provgraph.storage.log import Entry
from provgraph.storage.store import Store

FORMATS = ("records", "prov-xml", "prov-json", "prov-n", "nquads", "trig")
_SYNTAXES = {"nquads": ox.RdfFormat.N_QUADS, "trig": ox.RdfFormat.TRIG}
_SUFFIXES = {
    **{".nq": "nquads", ".nquads": "nquads", ".trig": "trig"},
    **{".provx": "prov-xml", ".xml": "prov-xml", ".json": "prov-json", ".provn": "prov-n"},
}
_RECORD_FILE = re.compile(r"\d{8,}-\w+\.xml")


def export(store: Store, target: Path | BinaryIO, format: str | None, job: str | None = None) -> None:
    """The whole space, or the records of one job. A flow's name means all its executions."""
    format = format or (_SUFFIXES.get(target.suffix.lower()) if isinstance(target, Path) else None)
    if format is None:
        raise UsageError(f"Name a format: {', '.join(FORMATS)}.")
    require_choice("format of export", format, FORMATS)
    with store.reading() as snapshot:
        log, space, until = snapshot.log, snapshot.space, snapshot.head.sequence
        current = snapshot.graphs.dump(CURRENT_GRAPH) if format in _SYNTAXES and job is None else b""
    if format == "records":
        log = store.log()  # as they were stored, and not as amendments have corrected them
    jobs: Sequence[str | None] = list(log.jobs(space)) if format in _SYNTAXES else [None]
    if job is not None:
        jobs = find_jobs(log, space, job)
    entries = (entry for one in jobs for entry in log.entries(space, until=until, job=one))

    def write(file: BinaryIO) -> None:
        if format in _SYNTAXES:
            ox.serialize(_quads(entries, current), file, _SYNTAXES[format], prefixes=PREFIXES)
        else:
            file.write(_as_prov(entries, format))

    if not isinstance(target, Path):
        if format == "records":
            raise UsageError("Records are written to a folder. Name one with -o.")
        write(target)
        return
    try:
        if format == "records":
            _write_folder(entries, target)
        else:
            _write_file(write, target)
    except OSError as error:
        raise ProvgraphError(f"{target} cannot be written: {error.strerror or error}.") from None


def _as_prov(entries: Iterator[Entry], format: str) -> bytes:
    # The command line imports this module for its formats, and a lookup must not wait for lxml.
    from provgraph.exports.provdocument import one_document
    from provgraph.exports.provjson import write_json
    from provgraph.exports.provn import write_provn
    from provgraph.records.imported.provxml import write_xml

    document = one_document(entries)
    if format == "prov-xml":
        return write_xml(document, valid=False)
    if format == "prov-n":
        return write_provn(document)
    if left_out := sum(one.kind in ("description", "other") for one in document.everything()):
        message = f"PROV-JSON has no place for what is not PROV. Left out: {left_out}. prov-xml and trig keep it all."
        warnings.warn(message, stacklevel=4)
    return write_json(document)


def _quads(entries: Iterator[Entry], current: bytes) -> Iterator[ox.Quad]:
    """The entries come job by job, so what a job's revisions repeat can be written once."""
    for _, own in groupby(entries, lambda entry: entry.header.job):
        seen: set[str] = set()
        for entry in own:
            record = decode(entry.header, entry.xml)
            lines = dict.fromkeys((record.quads + record.shared_quads).split("\n"))
            fresh = [line for line in lines if line not in seen]
            seen.update(fresh)
            yield from ox.parse("\n".join(fresh), ox.RdfFormat.N_QUADS)
    graph = ox.NamedNode(CURRENT_GRAPH)
    for triple in ox.parse(b"\n".join(sorted(current.split(b"\n"))), ox.RdfFormat.N_TRIPLES):
        yield ox.Quad(triple.subject, triple.predicate, triple.object, graph)


def _write_file(write: Callable[[BinaryIO], None], path: Path) -> None:
    """Beside the target first, so that a failure leaves an earlier export whole."""
    direct = path.is_symlink() or (path.exists() and not path.is_file())
    draft = path if direct else path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            write(file)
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

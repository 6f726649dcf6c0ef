"""Writes quads in any RDF syntax, under provgraph's own IRIs or a user's base."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import BinaryIO, TypeVar

import pyoxigraph as ox

from provgraph.records import export_marks
from provgraph.records.events import decode
from provgraph.records.terms import ID, PREFIXES
from provgraph.storage.log import Entry

_REMEMBERED_LINES = 20_000
_T = TypeVar("_T")


def parsed(pieces: Iterable[str]) -> Iterator[ox.Quad]:
    """Parse pieces of N-Quads in which `<>` is the default graph."""
    for piece in pieces:
        yield from ox.parse(piece.replace(" <> .\n", " .\n"), ox.RdfFormat.N_QUADS, lenient=True)


def record_lines(entries: Iterable[Entry]) -> Iterator[str]:
    """Yield the N-Quads of records, which must come job by job.

    Lines that a job's recent records had are left out. Other repeats stay, and RDF ignores them.
    """
    for _, job_entries in groupby(entries, lambda entry: entry.header.job):
        older: set[str] = set()
        seen: set[str] = set()
        for entry in job_entries:
            record = decode(entry.header, entry.xml)
            lines = dict.fromkeys((record.quads + record.shared_quads).split("\n"))
            yield "".join(line + "\n" for line in lines if line not in seen and line not in older)
            older, seen = (seen, set()) if len(seen) > _REMEMBERED_LINES else (older, seen)
            seen.update(lines)


def write_rdf(
    quads: Iterable[ox.Quad],
    file: BinaryIO,
    syntax: ox.RdfFormat,
    base: str,
    prefixes: Mapping[str, str] | None = None,
    origin: str = "",
) -> None:
    """Write quads to a file.

    JSON-LD includes its context and, like Turtle, has one graph, as many readers would skip named ones.
    """
    if base != ID:
        quads = (ox.Quad(*(_rebased(term, base) for term in quad)) for quad in quads)
    graphs = syntax in (ox.RdfFormat.TRIG, ox.RdfFormat.N_QUADS)
    statements = quads if graphs else (quad.triple for quad in quads)
    prefixes = {**PREFIXES, "id": base, **(prefixes or {})}
    if origin and syntax in (ox.RdfFormat.JSON_LD, ox.RdfFormat.RDF_XML):  # neither can start with a comment
        prefixes = {export_marks.NAME: origin, **prefixes}
    else:
        file.write(export_marks.comment(origin).encode())
    if syntax == ox.RdfFormat.JSON_LD:
        file.write(f'{{"@context": {json.dumps(prefixes)},\n"@graph": '.encode())
        ox.serialize(statements, file, syntax)
        file.write(b"}\n")
    else:
        ox.serialize(statements, file, syntax, prefixes=prefixes)


def _rebased(term: _T, base: str) -> _T | ox.NamedNode:
    if isinstance(term, ox.NamedNode) and term.value.startswith(ID):
        return ox.NamedNode(base + term.value[len(ID) :])
    return term

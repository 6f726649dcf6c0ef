"""Many documents as one, in PROV-XML, PROV-JSON or PROV-N.

Prefixes come first in a file and are known last, PROV-JSON groups by kind, and what records repeat is written once.
So statements wait in a temporary database on disk.
"""

import json
import sqlite3
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from hashlib import sha256
from itertools import groupby
from typing import BinaryIO
from xml.sax.saxutils import quoteattr

from provgraph.exports.prov import provn
from provgraph.exports.prov.provjson import JsonWriter
from provgraph.model.prov import PROV, XSD, Document, Statement
from provgraph.readers.prov.documents import read_document
from provgraph.readers.prov.lineage.listed_edges import is_listed, lists_all
from provgraph.readers.prov.names import Scope
from provgraph.records import export_marks
from provgraph.records.imported import provxml
from provgraph.records.imported.qnames import Names
from provgraph.records.imported.record import document_from
from provgraph.storage.log import Entry

_Row = tuple[str, str, str, str]  # a statement's bundle, kind, name and text; a bundle has a row with no kind
_NOT_PROV = ("description", "other")


def documents_of(entries: Callable[[], Iterable[Entry]]) -> Iterator[Document]:
    """An imported file is there as it stands today, without the records of its loading."""
    imports: dict[str, int] = {}
    alone, first = True, None
    for entry in entries():
        first = first or entry.header.job
        alone &= entry.header.job == first
        if entry.header.type == "import":
            imports[entry.header.job] = entry.sequence
        elif entry.header.type == "revision":  # a file may have been PROV once, and be something else now
            imports.pop(entry.header.job, None)
    for entry in entries():
        if entry.sequence == imports.get(entry.header.job):
            document = document_from(entry.xml)
            if not alone and lists_all(document.everything()):  # it would speak for the other jobs too
                document = Document(tuple(filter(is_listed, document.everything())), (), document.prefixes)
            yield document
        elif entry.header.job not in imports and entry.header.type != "import":
            yield read_document(entry.xml, Scope(""))


def write_documents(documents: Iterable[Document], format: str, file: BinaryIO, origin: str = "") -> None:
    names = Names(())
    with closing(sqlite3.connect("")) as spool:
        spool.execute("CREATE TABLE said (digest BLOB UNIQUE, bundle TEXT, kind TEXT, name TEXT, text TEXT)")
        for document in documents:
            names.declare(one for one in document.prefixes if not one[1].startswith(export_marks.SCHEME))
            spool.executemany("INSERT OR IGNORE INTO said VALUES (?, ?, ?, ?, ?)", _rows(document, names, format))
        order = "bundle, kind, name, rowid" if format == "prov-json" else "bundle, rowid"
        rows = spool.execute(f"SELECT bundle, kind, name, text FROM said ORDER BY {order}")
        pieces = {"prov-xml": _as_xml, "prov-json": _as_json, "prov-n": _as_provn}[format](rows, names, origin)
        file.writelines(piece.encode() for piece in pieces)


def _rows(document: Document, names: Names, format: str) -> Iterator[tuple[bytes, str, str, str, str]]:
    xml, as_json, as_provn = provxml.XmlWriter(names, valid=False), JsonWriter(names), provn.ProvnWriter(names)
    named = {"prov-xml": xml.name, "prov-json": as_json.name, "prov-n": as_provn.name}[format]

    def written(one: Statement, indent: str) -> tuple[str, str]:
        if format == "prov-xml":
            return "", "".join(xml.statements([one], indent))
        if format == "prov-n":
            return "", "".join(line + "\n" for line in as_provn.statements([one], indent))
        return ("", "") if one.kind in _NOT_PROV else (named(one.id) if one.id else "", _json(as_json.body(one)))

    for iri, statements in ((None, document.statements), *document.bundles):
        bundle = named(iri) if iri else ""
        if bundle:
            yield _digest(iri), bundle, "", "", ""
        yield from (
            (_digest((iri, one[:5])), bundle, one.kind, *written(one, "    " if iri else "  ")) for one in statements
        )


def _digest(value: object) -> bytes:
    return sha256(ascii(value).encode()).digest()[:16]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _as_xml(rows: Iterable[_Row], names: Names, origin: str) -> Iterator[str]:
    yield provxml.opening(names).replace("\n", "\n" + export_marks.comment(origin, "<?", "?>"), 1)
    for bundle, own in groupby(rows, lambda row: row[0]):
        yield f"  <prov:bundleContent prov:id={quoteattr(bundle)}>\n" if bundle else ""
        yield from (row[3] for row in own)
        yield "  </prov:bundleContent>\n" if bundle else ""
    yield "</prov:document>\n"


def _as_provn(rows: Iterable[_Row], names: Names, origin: str) -> Iterator[str]:
    yield provn.opening(names).replace("\n", "\n" + export_marks.comment(origin, "  // "), 1)
    for bundle, own in groupby(rows, lambda row: row[0]):
        yield f"  bundle {bundle}\n" if bundle else ""
        yield from (row[3] for row in own)
        yield "  endBundle\n" if bundle else ""
    yield "endDocument\n"


def _as_json(rows: Iterable[_Row], names: Names, origin: str) -> Iterator[str]:
    left_out = anonymous = bundles = 0
    mark = {export_marks.NAME: origin} if origin else {}
    yield f'{{\n"prefix": {_json(mark | names.used | {"prov": PROV, "xsd": XSD})}'
    for bundle, own in groupby(rows, lambda row: row[0]):
        if bundle:
            yield (",\n" if bundles else ',\n"bundle": {\n') + f"{_json(bundle)}: {{"
            bundles += 1
        separator = "" if bundle else ","
        for kind, alike in groupby(own, lambda row: row[1]):
            entries = _by_name(alike)
            if kind in (*_NOT_PROV, ""):
                left_out += sum(bool(kind) for _ in entries)
                continue
            yield f"{separator}\n{_json(kind)}: {{"
            separator = ""
            for name, texts in entries:
                anonymous += not name
                body = texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"
                yield f"{separator}\n  {_json(name or f'_:n{anonymous}')}: {body}"
                separator = ","
            yield "\n}"
        yield "}" * bool(bundle)
    yield "}" * bool(bundles) + "\n}\n"
    if left_out:
        message = f"PROV-JSON has no place for what is not PROV. Left out: {left_out}. prov-xml and trig keep it all."
        warnings.warn(message, stacklevel=2)


def _by_name(rows: Iterable[_Row]) -> Iterator[tuple[str, list[str]]]:
    """Statements without a name each stand alone."""
    for _, own in groupby(enumerate(rows), lambda pair: pair[1][2] or pair[0]):
        alike = [row for _, row in own]
        yield alike[0][2], [row[3] for row in alike]

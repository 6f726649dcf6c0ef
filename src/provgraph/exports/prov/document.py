"""Merges many PROV documents into one file of PROV-XML, PROV-JSON or PROV-N.

Prefixes come first in a file and are known last, PROV-JSON groups by kind, and what records repeat is written once.
So statements are collected in a temporary database on disk first.
"""

import json
import sqlite3
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from hashlib import sha256
from itertools import groupby
from typing import Any, BinaryIO
from xml.sax.saxutils import quoteattr

from provgraph.exports.prov import provn
from provgraph.model.prov import KINDS, PROV, TIMES, XSD, Document, Statement, Value
from provgraph.readers.prov.documents import read_document
from provgraph.readers.prov.lineage.listed_edges import is_listed, lists_all
from provgraph.readers.prov.names import Scope
from provgraph.readers.prov.provjson import JSON_ARGUMENTS
from provgraph.records import export_marks
from provgraph.records.imported import provxml
from provgraph.records.imported.qnames import Names
from provgraph.records.imported.record import document_from
from provgraph.storage.log import Entry

_Row = tuple[str, str, str, str]  # a statement's bundle, kind, name and text; a bundle has a row with no kind
_NOT_PROV = ("description", "other")


def documents_of(entries: Callable[[], Iterable[Entry]]) -> Iterator[Document]:
    """Yield a document for each record. An imported file gives only its latest version, without its revisions."""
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
            if not alone and lists_all(document.everything()):  # its list would hide the other jobs' edges
                document = Document(tuple(filter(is_listed, document.everything())), (), document.prefixes)
            yield document
        elif entry.header.job not in imports and entry.header.type != "import":
            yield read_document(entry.xml, Scope(""))


def write_documents(documents: Iterable[Document], format: str, file: BinaryIO, origin: str = "") -> None:
    """Write documents as one file. A statement that several of them repeat is written once."""
    names = Names(())
    with closing(sqlite3.connect("")) as spool:
        spool.execute("CREATE TABLE statement (digest BLOB UNIQUE, bundle TEXT, kind TEXT, name TEXT, text TEXT)")
        for document in documents:
            names.declare(prefix for prefix in document.prefixes if not prefix[1].startswith(export_marks.SCHEME))
            spool.executemany("INSERT OR IGNORE INTO statement VALUES (?, ?, ?, ?, ?)", _rows(document, names, format))
        order = "bundle, kind, name, rowid" if format == "prov-json" else "bundle, rowid"
        rows = spool.execute(f"SELECT bundle, kind, name, text FROM statement ORDER BY {order}")
        pieces = {"prov-xml": _as_xml, "prov-json": _as_json, "prov-n": _as_provn}[format](rows, names, origin)
        file.writelines(piece.encode() for piece in pieces)


def _rows(document: Document, names: Names, format: str) -> Iterator[tuple[bytes, str, str, str, str]]:
    xml, as_json, as_provn = provxml.XmlWriter(names, valid=False), _JsonWriter(names), provn.ProvnWriter(names)
    named = {"prov-xml": xml.name, "prov-json": as_json.name, "prov-n": as_provn.name}[format]

    def written(statement: Statement, indent: str) -> tuple[str, str]:
        if format == "prov-xml":
            return "", "".join(xml.statements([statement], indent))
        if format == "prov-n":
            return "", "".join(line + "\n" for line in as_provn.statements([statement], indent))
        return (
            ("", "")
            if statement.kind in _NOT_PROV
            else (named(statement.id) if statement.id else "", _json(as_json.body(statement)))
        )

    for iri, statements in ((None, document.statements), *document.bundles):
        bundle = named(iri) if iri else ""
        if bundle:
            yield _digest(iri), bundle, "", "", ""
        yield from (
            (_digest((iri, statement[:5])), bundle, statement.kind, *written(statement, "    " if iri else "  "))
            for statement in statements
        )


def _digest(value: object) -> bytes:
    return sha256(ascii(value).encode()).digest()[:16]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _as_xml(rows: Iterable[_Row], names: Names, origin: str) -> Iterator[str]:
    yield provxml.opening(names).replace("\n", "\n" + export_marks.comment(origin, "<?", "?>"), 1)
    for bundle, group in groupby(rows, lambda row: row[0]):
        yield f"  <prov:bundleContent prov:id={quoteattr(bundle)}>\n" if bundle else ""
        yield from (row[3] for row in group)
        yield "  </prov:bundleContent>\n" if bundle else ""
    yield "</prov:document>\n"


def _as_provn(rows: Iterable[_Row], names: Names, origin: str) -> Iterator[str]:
    yield provn.opening(names).replace("\n", "\n" + export_marks.comment(origin, "  // "), 1)
    for bundle, group in groupby(rows, lambda row: row[0]):
        yield f"  bundle {bundle}\n" if bundle else ""
        yield from (row[3] for row in group)
        yield "  endBundle\n" if bundle else ""
    yield "endDocument\n"


def _as_json(rows: Iterable[_Row], names: Names, origin: str) -> Iterator[str]:
    left_out = anonymous = bundles = 0
    mark = {export_marks.NAME: origin} if origin else {}
    yield f'{{\n"prefix": {_json(mark | names.used | {"prov": PROV, "xsd": XSD})}'
    for bundle, group in groupby(rows, lambda row: row[0]):
        if bundle:
            yield (",\n" if bundles else ',\n"bundle": {\n') + f"{_json(bundle)}: {{"
            bundles += 1
        separator = "" if bundle else ","
        for kind, alike in groupby(group, lambda row: row[1]):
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
    """Group the texts of statements by name. Each statement without a name is a group of its own."""
    for _, group in groupby(enumerate(rows), lambda pair: pair[1][2] or pair[0]):
        alike = [row for _, row in group]
        yield alike[0][2], [row[3] for row in alike]


class _JsonWriter:
    """Writes a statement as PROV-JSON. The `prov` library cannot, as it has no dictionaries."""

    def __init__(self, names: Names) -> None:
        self.names = names

    def name(self, iri: str) -> str:
        return self.names.qualified(*(self.names.as_written(iri) or (iri, "")))

    def body(self, statement: Statement) -> dict[str, Any]:
        values: dict[str, list[Any]] = {}
        for name, argument in zip(KINDS[statement.kind].arguments, statement.arguments, strict=True):
            if argument is not None:
                values[f"prov:{JSON_ARGUMENTS.get(name, name)}"] = [argument if name in TIMES else self.name(argument)]
        for name, value in statement.attributes:
            values.setdefault(self.name(name), []).append(self._value(value))
        body = _unwrapped(values)
        for key, entity in statement.entries:
            if entity is None:
                body.setdefault("prov:key-set", []).append(self._value(key))
            else:
                body.setdefault("prov:key-entity-set", []).append({"key": self._value(key), "$": self.name(entity)})
        return body

    def _value(self, value: Value) -> str | dict[str, str]:
        if isinstance(value, str):
            return {"$": self.name(value), "type": "prov:QUALIFIED_NAME"}
        if value.language:
            return {"$": value.text, "lang": value.language}
        return {"$": value.text, "type": self.name(value.datatype)} if value.datatype else value.text


def _unwrapped(values: dict[str, list[Any]]) -> dict[str, Any]:
    return {key: listed[0] if len(listed) == 1 else listed for key, listed in values.items()}

"""A file in any syntax of PROV as a document."""

from dataclasses import replace

from provgraph.model.errors import InputError
from provgraph.model.prov import ID, PG, Document, Literal, Statement
from provgraph.readers.files.text import decode
from provgraph.readers.marklogic.jobs import is_job_document, read_job_document
from provgraph.readers.marklogic.records import is_marklogic, read_record
from provgraph.readers.prov import json_text, safe_xml, triples
from provgraph.readers.prov.detection import PROV_JSONLD, encoding_of, syntax_of
from provgraph.readers.prov.json_text import Members
from provgraph.readers.prov.library import read_with_prov
from provgraph.readers.prov.names import Scope, unescaped
from provgraph.readers.prov.own_xml import MARK, OwnXmlReader
from provgraph.readers.prov.provjson import read_json
from provgraph.readers.prov.provo import read_graphs
from provgraph.readers.prov.provxml import XmlReader


def read_document(content: bytes, scope: Scope, encoding: str | None = None) -> Document:
    """Raises `InputError` for a file that is malformed anywhere."""
    syntax = syntax_of(content)
    text = decode(content, encoding_of(content, encoding))
    if syntax == "xml":
        return _from_xml(text, scope)
    if syntax == "rdf-xml":
        return read_graphs(triples.from_rdf_xml(safe_xml.parse(text), scope), scope)
    if syntax == "turtle":
        return read_graphs(triples.from_turtle(text, scope), scope)
    if syntax == "prov-n":
        return read_with_prov(text, "provn", scope)
    if syntax is None:
        raise InputError("the file is in no syntax of PROV.")
    root = json_text.parse(text)
    if syntax == "json-ld" and PROV_JSONLD in text and isinstance(root, Members) and root.get("@graph"):
        return read_with_prov(text, "jsonld", scope)
    if syntax == "json-ld":
        return read_graphs(triples.from_json_ld(text, root, scope), scope)
    return read_job_document(root) if is_job_document(root) else read_json(root, scope)


def _from_xml(text: str, scope: Scope) -> Document:
    root = safe_xml.parse(text)
    if MARK in text[: text.find("<prov:document")]:
        return OwnXmlReader(scope).document(root)
    if is_marklogic(root):
        return read_record(root, scope)
    document = XmlReader(scope).document(root)
    if (root.nsmap.get("id"), root.nsmap.get("pg")) == (ID, PG):  # one of provgraph's own records
        return replace(document, statements=tuple(map(_with_true_text, document.statements)))
    return document


def _with_true_text(one: Statement) -> Statement:
    return one._replace(
        attributes=tuple(
            (name, value._replace(text=unescaped(value.text)) if isinstance(value, Literal) else value)
            for name, value in one.attributes
        )
    )

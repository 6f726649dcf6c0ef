"""Encodes an imported document as PROV-XML and N-Quads, and decodes it again."""

from provgraph.model.errors import InputError, StoreError
from provgraph.model.prov import Document
from provgraph.readers.files import safe_xml
from provgraph.readers.prov.names import Scope
from provgraph.readers.prov.own_xml import OwnXmlReader
from provgraph.records.imported.provxml import write_xml
from provgraph.records.imported.quads import write_quads


def encode_document(document: Document, job: str) -> tuple[bytes, str]:
    """Return schema-valid PROV-XML, and the same statements as N-Quads in the graph whose IRI is `job`."""
    return write_xml(document, valid=True), write_quads(document, job)


def decode_document(xml: bytes, job: str) -> tuple[Document, str]:
    """Return a record's document, and exactly the N-Quads that `encode_document` gave."""
    document = document_from(xml)
    return document, write_quads(document, job)


def document_from(xml: bytes) -> Document:
    try:
        return OwnXmlReader(Scope("")).document(safe_xml.parse(xml.decode()))
    except InputError as error:
        raise StoreError(f"A record cannot be read at its line {error.line}: {error}") from None

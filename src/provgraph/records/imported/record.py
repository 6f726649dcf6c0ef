"""A document to PROV-XML and N-Quads, and back."""

from provgraph.model.prov import Document


def encode_document(document: Document, job: str) -> tuple[bytes, str]:
    """Schema-valid PROV-XML, and the same statements as N-Quads in the graph whose IRI is `job`."""
    raise NotImplementedError


def decode_document(xml: bytes, job: str) -> tuple[Document, str]:
    """The document of a record, and exactly the N-Quads that `encode_document` gave."""
    raise NotImplementedError

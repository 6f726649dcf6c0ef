"""An event in all its forms. Nothing else makes one, so no path can store one form without the other."""

from datetime import UTC, datetime
from typing import NamedTuple

from provgraph.model.errors import StoreError
from provgraph.model.prov import Document
from provgraph.model.revisions import Revision
from provgraph.records.provxml import read_xml, write_xml
from provgraph.records.quads import write_quads
from provgraph.records.revisions import revision_from, revision_iri, revision_statements
from provgraph.records.terms import mint, script_iri

Event = Revision | Document


class Header(NamedTuple):
    """What the log keeps beside a record's XML, to find it by."""

    id: str
    type: str
    job: str  # the IRI of the job, and so of its graph
    job_name: str
    time: str


class Encoded(NamedTuple):
    header: Header
    event: Event
    xml: bytes
    quads: str


def encode_revision(revision: Revision) -> list[Encoded]:
    """Its record, and after that the record of the PROV document that the file holds, if it is one."""
    header = Header(revision_iri(revision), "revision", script_iri(revision.job), revision.job, revision.time)
    statements = revision_statements(revision, header.id)
    records = [Encoded(header, revision, write_xml(statements), write_quads(statements, header.job))]
    if (document := revision.reading.document) is not None:
        from provgraph.records.imported.record import encode_document

        imported = header._replace(id=mint("i", header.id), type="import")
        records.append(Encoded(imported, document, *encode_document(document, header.job)))
    return records


def decode(header: Header, xml: bytes) -> Encoded:
    if header.type == "import":
        from provgraph.records.imported.record import decode_document

        document, quads = decode_document(xml, header.job)
        return Encoded(header, document, xml, quads)
    if header.type != "revision":
        raise StoreError(f'Record {header.id} is of type "{header.type}", which needs a newer provgraph.')
    statements = read_xml(xml)
    return Encoded(header, revision_from(statements), xml, write_quads(statements, header.job))


def timestamp(moment: datetime | None = None) -> str:
    """UTC, in the canonical form of xsd:dateTime, which the graph engine leaves as it is."""
    text = (moment or datetime.now(UTC)).astimezone(UTC).replace(tzinfo=None).isoformat(timespec="microseconds")
    return text.rstrip("0").rstrip(".") + "Z"

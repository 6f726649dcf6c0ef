"""A space's records as one PROV document."""

from collections.abc import Iterable, Iterator

from provgraph.model.prov import Document, Statement
from provgraph.readers.prov.documents import read_document
from provgraph.readers.prov.names import Scope, bundles_of
from provgraph.records.imported.record import document_from
from provgraph.storage.log import Entry


def one_document(entries: Iterable[Entry]) -> Document:
    """What several records repeat is there once."""
    documents = list(_documents(entries))
    bundles = bundles_of(bundle for document in documents for bundle in document.bundles)
    return Document(
        _distinct(one for document in documents for one in document.statements),
        tuple(bundle._replace(statements=_distinct(bundle.statements)) for bundle in bundles),
        tuple(dict.fromkeys(prefix for document in documents for prefix in document.prefixes)),
    )


def _documents(entries: Iterable[Entry]) -> Iterator[Document]:
    """An imported file is there as it stands today, without the records of its loading."""
    entries = list(entries)
    imports = {entry.header.job: entry for entry in entries if entry.header.type == "import"}
    revisions = {entry.header.job: entry for entry in entries if entry.header.type == "revision"}
    # A file may have been PROV once, and be something else now.
    imports = {
        job: one for job, one in imports.items() if job not in revisions or one.sequence > revisions[job].sequence
    }
    for entry in entries:
        if entry is imports.get(entry.header.job):
            yield document_from(entry.xml)
        elif entry.header.job not in imports and entry.header.type != "import":
            yield read_document(entry.xml, Scope(""))


def _distinct(statements: Iterable[Statement]) -> tuple[Statement, ...]:
    return tuple({one[:5]: one for one in statements}.values())

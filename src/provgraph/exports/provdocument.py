"""A space's records as one PROV document."""

from collections.abc import Iterable, Iterator

from provgraph.model.prov import Bundle, Document, Statement
from provgraph.readers.prov.documents import read_document
from provgraph.readers.prov.names import Scope
from provgraph.records.imported.record import document_from
from provgraph.storage.log import Entry


def one_document(entries: Iterable[Entry]) -> Document:
    """What several records repeat is there once."""
    parts: dict[str | None, dict[tuple[object, ...], Statement]] = {None: {}}  # by bundle
    prefixes: dict[tuple[str, str], None] = {}
    for document in _documents(entries):
        prefixes |= dict.fromkeys(document.prefixes)
        for bundle, statements in ((None, document.statements), *document.bundles):
            parts.setdefault(bundle, {}).update((one[:5], one) for one in statements)
    bundles = tuple(Bundle(name, tuple(own.values())) for name, own in parts.items() if name is not None)
    return Document(tuple(parts[None].values()), bundles, tuple(prefixes))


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

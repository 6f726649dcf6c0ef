"""Turns a folder of exported records into one document of the lineage that they give together.

No record can be traced alone: a later one may replace it, and mappings and symlinks rename what it says. So they are
replayed in a store in memory, and only the resulting edges and objects are taken.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from provgraph.index.update import INDEXER
from provgraph.ingest.discover import Entry, SourceFile
from provgraph.model.errors import InputError, ProvgraphError
from provgraph.model.lineage import Problem
from provgraph.model.load_report import FileReport
from provgraph.records.events import Encoded
from provgraph.storage.store import Store

_RECORD_FILE = re.compile(r"(\d{8,})-([A-Za-z][0-9a-f]{32,})\.xml")
_BATCH = 500


class _Record(NamedTuple):
    sequence: int
    id: str  # its local name
    entry: Entry


def merge_record_folders(entries: Sequence[Entry]) -> list[Entry]:
    """Replace the records of each folder by one entry, unless all of them hold OpenLineage events."""
    folders: defaultdict[str, list[_Record]] = defaultdict(list)
    for entry in entries:
        folder, name = posixpath.split(entry.path.replace("\\", "/"))
        if match := _RECORD_FILE.fullmatch(name):
            folders[folder or "."].append(_Record(int(match[1]), match[2], entry))
    mixed = {
        folder: records
        for folder, records in folders.items()
        if any(isinstance(record.entry, SourceFile) for record in records)
    }
    taken = {id(record.entry) for records in mixed.values() for record in records}
    wholes = (
        _as_document(folder, sorted(records, key=lambda record: record.sequence)) for folder, records in mixed.items()
    )
    return [*(entry for entry in entries if id(entry) not in taken), *wholes]


def _as_document(folder: str, records: list[_Record]) -> Entry:
    from provgraph.lineage.selection.select import of_space
    from provgraph.lineage.selection.statements import selection_statements
    from provgraph.records.provxml import write_xml

    first = next(record.entry for record in records if isinstance(record.entry, SourceFile))
    path, job = first.path, first.source.job
    if len(records) > 1:
        path, job = folder, posixpath.join(posixpath.dirname(job), "records.provx")
    try:
        with closing(Store(None, "default", INDEXER)) as store:
            decoded = _decoded(records)
            while store.commit(lambda _: list(islice(decoded, _BATCH))).records:
                pass
            with store.reading() as snapshot:
                content = write_xml(selection_statements(of_space(snapshot)))
    except ProvgraphError as error:
        return FileReport(path, "other-error", [Problem(1, f"{error} Nothing is loaded from these records.")], job=job)
    return SourceFile(path, "prov", replace(first.source, job=job, content=content))


def _decoded(records: list[_Record]) -> Iterator[Encoded]:
    from provgraph.records.exported_records import record_from

    previous = None
    for _, identifier, entry in records:
        name = posixpath.basename(entry.path)
        if isinstance(entry, FileReport):
            raise InputError(f"{name} cannot be read as a record.")
        content = entry.source.content if isinstance(entry, SourceFile) else entry.content
        try:
            previous = record_from(
                identifier, content if isinstance(content, bytes) else content.read_bytes(), previous
            )
        except (InputError, OSError) as error:
            raise InputError(f"{name}: {error}") from None
        yield previous

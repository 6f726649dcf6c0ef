"""A folder of exported records, as the one document of the lineage that they give together.

No record can be traced alone: a later one may replace it, and mappings and symlinks rename what it says. So they are
replayed in a store of their own, in memory, and nothing but the edges and objects that result is taken from that.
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
from provgraph.ingest.discover import Entry, Found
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


def gathered(entries: Sequence[Entry]) -> list[Entry]:
    """The records of each folder become one entry. Where all hold OpenLineage events, those are loaded as they are."""
    folders: defaultdict[str, list[_Record]] = defaultdict(list)
    for entry in entries:
        folder, name = posixpath.split(entry.path.replace("\\", "/"))
        if match := _RECORD_FILE.fullmatch(name):
            folders[folder or "."].append(_Record(int(match[1]), match[2], entry))
    mixed = {folder: own for folder, own in folders.items() if any(isinstance(one.entry, Found) for one in own)}
    taken = {id(one.entry) for own in mixed.values() for one in own}
    wholes = (_whole(folder, sorted(own, key=lambda one: one.sequence)) for folder, own in mixed.items())
    return [*(entry for entry in entries if id(entry) not in taken), *wholes]


def _whole(folder: str, records: list[_Record]) -> Entry:
    from provgraph.lineage.excerpts.selecting import of_space
    from provgraph.lineage.excerpts.statements import excerpt_statements
    from provgraph.records.provxml import write_xml

    first = next(one.entry for one in records if isinstance(one.entry, Found))
    path, job = first.path, first.source.job
    if len(records) > 1:
        path, job = folder, posixpath.join(posixpath.dirname(job), "records.provx")
    try:
        with closing(Store(None, "default", INDEXER)) as store:
            decoded = _decoded(records)
            while store.commit(lambda _: list(islice(decoded, _BATCH))).records:
                pass
            with store.reading() as snapshot:
                content = write_xml(excerpt_statements(of_space(snapshot)))
    except ProvgraphError as error:
        return FileReport(path, "other-error", [Problem(1, f"{error} Nothing is loaded from these records.")], job=job)
    return Found(path, "prov", replace(first.source, job=job, content=content))


def _decoded(records: list[_Record]) -> Iterator[Encoded]:
    from provgraph.records.exported_records import record_from

    previous = None
    for _, identifier, entry in records:
        name = posixpath.basename(entry.path)
        if isinstance(entry, FileReport):
            raise InputError(f"{name} cannot be read as a record.")
        content = entry.source.content if isinstance(entry, Found) else entry.content
        try:
            previous = record_from(
                identifier, content if isinstance(content, bytes) else content.read_bytes(), previous
            )
        except (InputError, OSError) as error:
            raise InputError(f"{name}: {error}") from None
        yield previous

"""The space as it was: the records that held at a time, indexed in memory under today's mappings."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime

from provgraph.index.past import rewind
from provgraph.index.settings import declaration_history
from provgraph.index.update import INDEXER
from provgraph.model.errors import StoreError
from provgraph.model.lineage import Revision
from provgraph.model.pipeline_events import Match, Removal, Version, Write
from provgraph.model.prov import instant
from provgraph.records.documents.names import document_iri
from provgraph.records.events import Encoded, Header, decode
from provgraph.records.provxml import read_xml
from provgraph.records.revisions import revision_from
from provgraph.storage.log import PRUNE, Entry
from provgraph.storage.replay import apply_change, copied, replayed
from provgraph.storage.store import Snapshot

DOCUMENT_RECORDS = ("write", "removal", "match")


def as_of(snapshot: Snapshot, when: datetime | int) -> Snapshot:
    """Return a space as it was at a time, or just after a log position. Its declarations are today's.

    If only files have changed since, the index's spans give their rows, and the result has no job graphs. Events and
    documents are replayed, because their times need not follow the order of the log.
    """
    if isinstance(when, datetime):
        _require_unpruned(snapshot, when)

    def held(sequence: int, header: Header) -> bool:
        if header.type == "declaration":
            return True
        return sequence <= when if isinstance(when, int) else instant(header.time) <= when

    positions: defaultdict[str, int] = defaultdict(int)  # of each file's last revision that held
    changed: set[str] = set()
    only_files = True
    for sequence, header in snapshot.log.positions(snapshot.space, snapshot.head.sequence):
        only_files &= header.type not in DOCUMENT_RECORDS
        if header.type != "import" and not held(sequence, header):
            only_files &= header.type == "revision"
            changed.add(header.job)
        elif header.type == "revision":
            positions[header.job] = sequence
    if not changed:
        return snapshot
    if not only_files:
        return replayed(snapshot, INDEXER, _records(snapshot, lambda entry: held(entry.sequence, entry.header)))
    past = copied(snapshot, INDEXER)
    apply_change(past.graphs, rewind(past.index, {job: positions[job] for job in changed}))
    return past


def _records(snapshot: Snapshot, held: Callable[[Entry], bool]) -> Iterator[Encoded]:
    revisions: defaultdict[str, list[Entry]] = defaultdict(list)
    documents: list[tuple[Entry, bool]] = []
    for entry in snapshot.log.entries(snapshot.space, until=snapshot.head.sequence):
        if entry.header.type in DOCUMENT_RECORDS:
            documents.append((entry, held(entry)))
        elif entry.header.type == "revision" and held(entry):
            revisions[entry.header.job].append(entry)
        elif entry.header.type != "import" and held(entry):
            yield decode(entry.header, entry.xml)
    for entries in revisions.values():
        yield from (Encoded(entry.header, revision, b"", "") for entry, revision in revisions_in_force(entries))
    yield from _with_their_sources(documents)


def _require_unpruned(snapshot: Snapshot, when: datetime) -> None:
    for pruning in declaration_history(snapshot, PRUNE):
        value = pruning.value or {}
        if value.get("before") and not value.get("job") and not value.get("document"):
            cut = min(value["before"], pruning.time, key=instant)  # a pruning cannot have erased later records
            if when < instant(cut):
                raise StoreError(f"Records before {cut} have been pruned, so no earlier time can be traced.")


def pruned_since(snapshot: Snapshot, when: datetime) -> bool:
    """Return whether records that held at a time may have been erased since."""
    return any(instant(pruning.time) > when for pruning in declaration_history(snapshot, PRUNE))


def revisions_in_force(entries: Sequence[Entry]) -> list[tuple[Entry, Revision]]:
    """Return a job's last usable revision, and its last attempt if that came later."""
    failed: list[tuple[Entry, Revision]] = []
    for entry in reversed(entries):
        revision = revision_from(read_xml(entry.xml))
        if revision.reading.usable:
            return [(entry, revision), *failed]
        failed = failed or [(entry, revision)]
    return failed


def _with_their_sources(entries: Sequence[tuple[Entry, bool]]) -> Iterable[Encoded]:
    """Return the document records that held, with the versions that they derive from.

    Versions are numbered at commit, so a source is included whatever its writer's clock said.
    """
    needed: defaultdict[str | None, int] = defaultdict(int)
    chosen = []
    for entry, held in reversed(entries):
        header = entry.header
        if held or (header.type == "write" and (header.version or 0) <= needed[header.document]):
            chosen.append(decode(header, entry.xml))
            for version in _versions(chosen[-1]):
                document = document_iri(version.namespace, version.uri)
                needed[document] = max(needed[document], version.number)
    return reversed(chosen)


def _versions(record: Encoded) -> Sequence[Version]:
    match record.event:
        case Write() as write:
            return (write.version, *write.sources)
        case Removal() as removal:
            return (removal.version,)
        case Match() as matched:
            return matched.versions
    return ()

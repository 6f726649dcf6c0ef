"""The space as it was: the records that held at a time, indexed in memory under today's mappings."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime

from provgraph.admin.verify_log import originals_of
from provgraph.index import current_graph, rows, unread
from provgraph.index.settings import declaration_history
from provgraph.index.update import INDEXER
from provgraph.model.errors import StoreError
from provgraph.model.lineage import RETIRED, Reading, Revision, Settings
from provgraph.model.pipeline_events import Match, Removal, Version, Write
from provgraph.model.prov import instant
from provgraph.records.documents.names import document_iri
from provgraph.records.events import Encoded, decode
from provgraph.records.provxml import read_xml
from provgraph.records.revisions import revision_from
from provgraph.records.settings import declaration_job
from provgraph.records.terms import CURRENT_GRAPH, INDEX_GRAPH
from provgraph.storage.log import CORRECTION, PRUNE, Entry
from provgraph.storage.oxigraph import Graphs, Oxigraph
from provgraph.storage.replay import replayed
from provgraph.storage.store import Snapshot, Store

_OF_LOG = {declaration_job(kind)[0] for kind in (PRUNE, CORRECTION)}  # a snapshot's log shows their effect
_OF_DOCUMENTS = ("write", "removal", "match")


@contextmanager
def as_of(snapshot: Snapshot, when: datetime | int) -> Iterator[Snapshot]:
    """At a time, or just after a place in the log. Declarations are today's, and files' history may be absent."""
    if isinstance(when, datetime):
        _require_unpruned(snapshot, when)

    def held(entry: Entry) -> bool:
        if entry.header.type == "declaration":
            return True
        return entry.sequence <= when if isinstance(when, int) else instant(entry.header.time) <= when

    files: set[str] = set()
    later: dict[str, Entry] = {}  # by job
    only_files = True
    for entry in snapshot.log.entries(snapshot.space, until=snapshot.head.sequence):
        kind = entry.header.type
        only_files &= kind not in _OF_DOCUMENTS
        if kind == "revision":
            files.add(entry.header.job)
        if kind != "import" and not held(entry):
            only_files &= kind == "revision"
            later[entry.header.job] = entry
    if not later:
        yield snapshot
    elif only_files and len(later) <= len(files) / 2:
        yield _wound_back(snapshot, later, held)
    else:
        yield replayed(snapshot, INDEXER, _records(snapshot, held))


def _records(snapshot: Snapshot, held: Callable[[Entry], bool]) -> Iterator[Encoded]:
    revisions: defaultdict[str, list[Entry]] = defaultdict(list)
    documents: list[tuple[Entry, bool]] = []
    for entry in snapshot.log.entries(snapshot.space, until=snapshot.head.sequence):
        if entry.header.type in _OF_DOCUMENTS:
            documents.append((entry, held(entry)))
        elif entry.header.type == "revision" and held(entry):
            revisions[entry.header.job].append(entry)
        elif entry.header.type != "import" and held(entry):
            yield decode(entry.header, entry.xml)
    for entries in revisions.values():
        yield from (Encoded(entry.header, revision, b"", "") for entry, revision in _in_force(entries))
    yield from _with_their_sources(documents)


def _wound_back(snapshot: Snapshot, later: Mapping[str, Entry], held: Callable[[Entry], bool]) -> Snapshot:
    """Where few files have changed, undoing them in a copy is far quicker than reading all the others' records."""
    records, made_up = list[Encoded](), list[str]()
    for job, last in later.items():
        entries = snapshot.log.entries(snapshot.space, until=snapshot.head.sequence, job=job)
        then = _in_force([entry for entry in entries if entry.header.type == "revision" and held(entry)])
        if not then or not then[0][1].reading.usable:  # it had no lineage yet
            nothing = Revision(
                last.header.job_name, 0, None, last.header.time, "", "", "", Settings(), Reading(RETIRED)
            )
            then.insert(0, (last, nothing))
            made_up.append(job)
        records += (Encoded(entry.header, revision, b"", "") for entry, revision in then)
    graphs = copied(snapshot.graphs)
    graphs.change(*current_graph.changes(graphs, records))
    graphs.change(*unread.changes(replace(snapshot, graphs=graphs), records))
    graphs.change([rows.index_quad(job, "state", one) for job, one in rows.entries(graphs, "state", made_up)], [])
    return replace(snapshot, graphs=graphs)


def copied(graphs: Graphs) -> Graphs:
    """The current graph and the index, in memory."""
    copy = Oxigraph(None)
    for graph in (CURRENT_GRAPH, INDEX_GRAPH):
        copy.add(graphs.dump(graph).decode().replace(" .\n", f" <{graph}> .\n"))
    return copy


def _require_unpruned(snapshot: Snapshot, when: datetime) -> None:
    for pruning in declaration_history(snapshot, PRUNE):
        said = pruning.value or {}
        if said.get("before") and not said.get("job") and not said.get("document"):
            cut = min(said["before"], pruning.time, key=instant)  # it cannot have taken what came after it
            if when < instant(cut):
                raise StoreError(f"Records before {cut} have been pruned, so no earlier time can be traced.")


def pruned_since(snapshot: Snapshot, when: datetime) -> bool:
    """Whether records that held at the time may have been erased."""
    return any(instant(pruning.time) > when for pruning in declaration_history(snapshot, PRUNE))


@contextmanager
def scratch_store(store: Store) -> Iterator[Store]:
    """A store in memory with the space's present lineage, to load files into and throw away.

    Its `root()` is not the store's, so give `load` that. It holds no documents or earlier revisions.
    """
    revisions: defaultdict[str, list[Entry]] = defaultdict(list)
    records, originals = [], dict[str, bytes]()
    with store.reading() as source:
        for entry in source.log.entries(source.space, until=source.head.sequence):
            if entry.header.type == "revision":
                revisions[entry.header.job].append(entry)
            elif entry.header.type not in ("import", "job", "step", *_OF_DOCUMENTS) and entry.header.job not in _OF_LOG:
                records.append(decode(entry.header, entry.xml))
        for entry, revision in (pair for some in revisions.values() for pair in _in_force(some)):
            records.append(decode(entry.header, entry.xml))
            originals |= {digest: source.log.original(source.space, digest) for digest in originals_of(revision)}
    with closing(Store(None, store.space, INDEXER)) as scratch:
        with scratch.writing() as snapshot:
            scratch.append(snapshot, records, originals)
        yield scratch


def _in_force(entries: Sequence[Entry]) -> list[tuple[Entry, Revision]]:
    """A job's last good revision, and its last attempt if that came later."""
    found: list[tuple[Entry, Revision]] = []
    for entry in reversed(entries):
        revision = revision_from(read_xml(entry.xml))
        if revision.reading.usable:
            return [(entry, revision), *found]
        found = found or [(entry, revision)]
    return found


def _with_their_sources(entries: Sequence[tuple[Entry, bool]]) -> Iterable[Encoded]:
    """Versions are numbered at commit. One that a chosen record rests on is taken too, whatever its writer's clock."""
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
        case Match() as found:
            return found.versions
    return ()

"""Applies a correction or a pruning to the index and the graphs, at the cost of the records that it changes.

Both start a new epoch of the log. Only their writer has the records as they were, so only it can take this short way.
Anyone else who finds an earlier epoch, on another machine or after a crash, rebuilds.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from provgraph.index import documents, event_history, periods, settings
from provgraph.index.current_graph import current_quad
from provgraph.lineage.documents.mappings import other_users
from provgraph.lineage.documents.readers import records_naming
from provgraph.model.events import LineageEvent
from provgraph.model.pipeline_events import Match, Milestone, Removal, Write
from provgraph.model.settings import Declaration
from provgraph.records.documents.names import document_iri, document_of, is_versioned
from provgraph.records.events import Encoded, decode, encode_run
from provgraph.records.terms import CURRENT_GRAPH, ID, PG, RDFS, dataset_iri
from provgraph.storage.log import PRUNED, Commit, Entry
from provgraph.storage.replay import Batch, GraphChange, Snapshot, apply_change, clear_queue, enter_epoch, replay
from provgraph.storage.store import Store

_Records = Mapping[int, Encoded]  # by position


def restate(store: Store, snapshot: Snapshot, commit: Commit, before: Sequence[Entry], erase: bool = False) -> None:
    """Index a commit whose last record changes or erases others, which are given as they read `before` it.

    Those are events, the records of documents, or corrections of these. With `erase`, what they gave is also
    removed from the disk, before the new epoch is marked, so that a crash cannot leave it there.
    """
    replay(snapshot, store.indexer, commit.after.sequence - 1)  # pipelines may have recorded meanwhile
    log = store.indexer.amended_log(store.log(), snapshot.space)
    amended = replace(snapshot, log=log, epoch=commit.epoch)
    old = {entry.sequence: _decoded(entry) for entry in before if entry.header.type != PRUNED}
    new = {entry.sequence: _decoded(entry) for entry in log.entries_at(snapshot.space, (e.sequence for e in before))}
    with snapshot.index.transaction():
        clear_queue(snapshot.index)  # before the scrubbing, or it would stay in a free page
        periods.measure_again(amended, old.keys() ^ new.keys())
        changes = [
            apply(amended, _only(old, kinds), _only(new, kinds))
            for apply, kinds in ((_events, LineageEvent), (_documents, (Write, Removal, Match)), (_notes, Declaration))
        ]
    for change in changes:
        apply_change(snapshot.graphs, change)
    if erase:
        store.scrub_derived(snapshot)
    enter_epoch(snapshot, store.indexer, log, commit.epoch)
    replay(snapshot, store.indexer, commit.after.sequence)


def _decoded(entry: Entry) -> Encoded:
    return decode(entry.header, entry.xml)


def _only(records: _Records, kinds: type | tuple[type, ...]) -> _Records:
    return {sequence: record for sequence, record in records.items() if isinstance(record.event, kinds)}


def _lines(quads: str) -> set[str]:
    return {f"{line}\n" for line in quads.split("\n") if line}


def _job_lines(records: Iterable[Encoded]) -> set[str]:
    return _lines("".join(record.quads + record.shared_quads for record in records))


def _events(snapshot: Snapshot, old: _Records, new: _Records) -> GraphChange:
    """Withdraw and restore OpenLineage events."""
    if not (changed := [*old.values(), *new.values()]):
        return GraphChange(set(), set())
    from provgraph.index.restate_events import restate_events

    for sequence, record in old.items():
        event_history.remove(snapshot.index, record.header.job, sequence)
    event_history.add(snapshot.index, new.items())
    jobs = {str(record.header.job) for record in changed}
    runs = {event.run for _, event, *_ in changed if isinstance(event, LineageEvent) and event.run}
    change = restate_events(snapshot, jobs, runs=runs)
    # The deciding events have every form that the job's events have, and so every quad that they share.
    others = snapshot.log.entries_at(snapshot.space, event_history.deciding(snapshot.index, jobs, runs=runs))
    removed = _job_lines(old.values()) - _job_lines(map(_decoded, others))
    return GraphChange(change.removed | removed, change.added | _job_lines(new.values()))


def _notes(snapshot: Snapshot, old: _Records, new: _Records) -> GraphChange:
    """Erase the corrections of erased records. All those of one record go together."""
    declarations = [record.event for record in old.values() if isinstance(record.event, Declaration)]
    settings.forget(snapshot.index, declarations)
    removed = _job_lines(old.values())
    for job in {record.header.job for record in old.values()}:
        removed -= _job_lines(
            map(_decoded, snapshot.log.entries(snapshot.space, until=snapshot.head.sequence, job=job))
        )
    return GraphChange(removed, set())


def _documents(snapshot: Snapshot, old: _Records, new: _Records) -> GraphChange:
    """Replace writes with their corrected forms, or erase records of documents."""
    before, after = _given(old.values()), _given(new.values())
    removed = before - after
    for record in old.values():  # a pruned version still counts as a version
        if record.header.type == "write":
            removed.discard(current_quad(str(record.header.document), PG + "latestVersion", f"<{record.header.id}>"))
    for (document, job), lines in _by_document(removed).items():
        removed -= _given_by(snapshot, records_naming(snapshot, document, job), lines)
    writes = [record.event for record in old.values() if isinstance(record.event, Write)]
    users = snapshot.log.sequences(snapshot.space, other_users(snapshot.graphs, writes))
    removed -= _given(map(_decoded, snapshot.log.entries_at(snapshot.space, users.values())))
    for job in {record.header.job for sequence, record in old.items() if sequence not in new}:
        removed -= _context(snapshot, job, [record for record in old.values() if record.header.job == job], removed)
    labelled = {line[1 : line.index(">")] for line in removed if f"> <{RDFS}label> " in line and _is_current(line)}
    versions = (version for record in old.values() for version in documents.named_versions(record.event))
    documents.forget(snapshot.index, [v for v in versions if document_iri(v.namespace, v.uri, v.file) in labelled])
    documents.update(snapshot, Batch(list(new.values()), list(new), snapshot.head))
    return GraphChange(removed, after - before)


def _context(snapshot: Snapshot, job: str, erased: Iterable[Encoded], lines: set[str]) -> set[str]:
    """Return those of some quads that describe erased records' execution and steps, and that other records repeat."""
    kept = set[str]()
    events = {event.step: event for _, event, *_ in erased if isinstance(event, Write | Removal | Match)}
    for step, event in events.items():
        start = encode_run(Milestone(event.execution, step, event.time))
        starts = filter(None, [snapshot.log.entry(snapshot.space, start.header.id)])
        entries = chain(starts, snapshot.log.entries(snapshot.space, job=job))
        kept |= _given_by(snapshot, entries, _job_lines([start]) & lines)
    return kept


def _given(records: Iterable[Encoded]) -> set[str]:
    """Return all that records of documents put in the graphs, whichever of them is the first to say it."""
    records = list(records)
    return _job_lines(records) | _lines("".join(documents.facts(records) | documents.name_facts(records)))


def _given_by(snapshot: Snapshot, entries: Iterable[Entry], lines: set[str]) -> set[str]:
    """Return those of some quads that indexed records give. No more are read once all are found."""
    missing = set(lines)
    for entry in entries:
        if entry.sequence <= snapshot.head.sequence:
            missing -= _given([_decoded(entry)])
            if not missing:
                break
    return lines - missing


def _by_document(lines: Iterable[str]) -> dict[tuple[str, str | None], set[str]]:
    """Group the quads that other records may repeat by their document, and by their job or None for the current graph.

    A quad that leads from a version to another is given only by the write of the first.
    """
    groups: defaultdict[tuple[str, str | None], set[str]] = defaultdict(set)
    for line in lines:
        subject, _, value = (term.strip("<>") for term in line.split(" ", 3)[:3])
        is_edge = is_versioned(value) and is_versioned(subject) and dataset_iri(value) != dataset_iri(subject)
        if (is_versioned(subject) or subject.startswith(ID + "o")) and not is_edge:
            groups[document_of(subject), None if _is_current(line) else line.rsplit(" ", 2)[1][1:-1]].add(line)
    return groups


def _is_current(line: str) -> bool:
    return line.endswith(f" <{CURRENT_GRAPH}> .\n")

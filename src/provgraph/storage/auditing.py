"""Checks a space's log against itself: digests, the chain, the form of records, and that every gap was declared."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import sha256

from provgraph.model.declarations import Declaration
from provgraph.model.errors import StoreError
from provgraph.model.events import LineageEvent
from provgraph.model.keeping import Fault
from provgraph.model.revisions import Revision
from provgraph.model.runs import RunEvent
from provgraph.records import events
from provgraph.records.events import Event, Header
from provgraph.records.terms import mint, script_iri
from provgraph.storage.log import PRUNE, PRUNED, Entry, Head, Log, chained


@dataclass(slots=True)
class Audit:
    head: Head = field(default_factory=Head)
    records: int = 0
    size: int = 0  # compressed
    gaps: set[int] = field(default_factory=set)
    faults: list[Fault] = field(default_factory=list)


def originals_of(revision: Revision) -> set[str]:
    return {revision.content, *(digest for _, files in revision.companions for _, digest in files)}


def audit(log: Log, space: int, known_head: str | None = None, deep: bool = True) -> Audit:
    """Without `deep`, records are held to their digests but not read."""
    found, declared, needed = Audit(), set[int](), dict[str, int]()
    previous: Header | None = None
    for entry in log.entries(space, pruned=True):
        found.faults += _link_faults(found.head, entry)
        found.head = Head(entry.sequence, entry.chain)
        known_head = None if known_head == entry.chain else known_head
        if entry.header.type == PRUNED:
            found.gaps.add(entry.sequence)
            continue
        found.records += 1
        found.size += len(entry.packed or b"")
        event = _read(entry, previous, deep, found.faults)
        previous = entry.header
        if isinstance(event, Revision):
            needed |= dict.fromkeys(originals_of(event), entry.sequence)
        elif isinstance(event, Declaration) and event.kind == PRUNE and event.value:
            declared.update(number for first, last in event.value["records"] for number in range(first, last + 1))
    if deep:
        said = "has been removed, but no pruning says so"
        found.faults += (Fault("chain", one, f"Record {one} {said}.") for one in sorted(found.gaps - declared))
    if known_head:
        said = f"No record has the hash {known_head}: the log has been rewritten or cut short, or is another's."
        found.faults.append(Fault("head", None, said))
    found.faults += _original_faults(log, space, needed)
    return found


def _link_faults(before: Head, entry: Entry) -> Iterator[Fault]:
    if entry.sequence != before.sequence + 1:
        first, last = before.sequence + 1, entry.sequence - 1
        missing = f"Record {first} is" if first == last else f"Records {first} to {last} are"
        yield Fault("chain", first, f"{missing} missing.")
    elif entry.chain != chained(str(before.chain), str(entry.digest)):
        yield Fault("chain", entry.sequence, f"The chain breaks at record {entry.sequence}.")


def _read(entry: Entry, previous: Header | None, deep: bool, faults: list[Fault]) -> Event | None:
    from provgraph.records.schema import schema_fault

    def fault(check: str, message: str) -> None:
        faults.append(Fault(check, entry.sequence, f"Record {entry.sequence} {message.rstrip('.')}."))

    try:
        xml = entry.xml
    except StoreError:
        fault("record", "does not match its digest")
        return None
    if not deep:
        return None
    if reason := schema_fault(xml):
        fault("schema", f"is not valid PROV-XML: {reason}")
        return None
    try:
        event = events.decode(entry.header, xml).event
        expected = _header(event, entry.header, previous)
    except Exception as error:  # whatever was done to it, the rest must still be checked
        fault("record", f'cannot be read as of type "{entry.header.type}": {error}')
        return None
    if wrong := [name for name, one, other in zip(Header._fields, entry.header, expected, strict=True) if one != other]:
        fault("record", f"is filed under another {' and '.join(wrong).replace('_', ' ')} than its XML gives")
    return event


def _header(event: Event, filed: Header, previous: Header | None) -> Header:
    """The chain covers the XML alone, so what the log keeps beside it is checked against that."""
    if isinstance(event, Revision):  # its id depends on the version that wrote it
        return Header(filed.id, "revision", script_iri(event.job), event.job, event.time)
    if isinstance(event, Declaration):
        return events.encode_declaration(event).header
    if isinstance(event, LineageEvent):
        return events.encode_lineage_event(event).header
    if isinstance(event, RunEvent):
        return events.encode_run(event).header
    if filed.type == "import" and previous:
        return previous._replace(id=mint("i", previous.id), type="import")
    return filed


def _original_faults(log: Log, space: int, needed: dict[str, int]) -> Iterator[Fault]:
    for digest in sorted(log.originals(space) | needed.keys()):
        try:
            whole = sha256(log.original(space, digest)).hexdigest() == digest
        except StoreError:
            whole = False
        if not whole:
            of = f" of record {needed[digest]}" if digest in needed else ""
            yield Fault("original", needed.get(digest), f"The original file{of} ({digest[:12]}) is lost or changed.")

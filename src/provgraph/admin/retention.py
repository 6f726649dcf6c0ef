"""Which records today's lineage rests on."""

from collections import defaultdict
from collections.abc import Collection

from provgraph.admin.event_retention import resting as resting_events
from provgraph.index.documents import named_versions
from provgraph.model.lineage import Revision
from provgraph.model.pipeline_events import Match, Removal, Version, Write
from provgraph.model.settings import Declaration
from provgraph.records.events import decode
from provgraph.storage.log import Entry
from provgraph.storage.store import Snapshot

DOCUMENT_TYPES = ("write", "removal", "match")
MILESTONE_TYPES = ("job", "step")
_Document = tuple[str, str, bool]


def resting_in_job(snapshot: Snapshot, job: str) -> set[int]:
    """Of a file's, an OpenLineage job's or a reserved job's records. Those of a type that is not known here stay."""
    last: dict[object, set[int]] = {}
    events: dict[str, int] = {}
    revision: set[int] = set()
    for entry in snapshot.log.entries(snapshot.space, job=job):
        kind, sequence = entry.header.type, entry.sequence
        if kind == "openlineage":
            events[entry.header.id] = sequence
        elif kind == "import":
            revision.add(sequence)
        elif isinstance(event := decode(entry.header, entry.xml).event, Revision):
            last["attempt"] = revision = {sequence}
            if event.reading.usable:
                last["usable"] = revision
        else:
            last[("declared", event.name) if isinstance(event, Declaration) else sequence] = {sequence}
    kept = set[int]().union(*last.values())
    if events:
        records = (decode(entry.header, entry.xml) for entry in snapshot.log.entries(snapshot.space, job=job))
        kept.update(events[identifier] for identifier in resting_events(records))
    return kept


def _document(version: Version) -> _Document:
    return version.namespace, version.uri, version.file


class Documents:
    """How the records of pipelines hang together."""

    def __init__(self) -> None:
        self.named: dict[int, tuple[Version, ...]] = {}  # by each record
        self._writes: dict[Version, int] = {}
        self._removals: defaultdict[Version, list[int]] = defaultdict(list)
        self._matches: list[int] = []
        self._latest: dict[_Document, Version] = {}

    def add(self, entry: Entry) -> None:
        event = decode(entry.header, entry.xml).event
        self.named[entry.sequence] = named_versions(event)
        if isinstance(event, Write):
            self._writes[event.version] = entry.sequence
        elif isinstance(event, Removal):
            self._removals[event.version].append(entry.sequence)
        elif isinstance(event, Match):
            self._matches.append(entry.sequence)
        for version in self.named[entry.sequence]:
            self._latest[_document(version)] = max(version, self._latest.get(_document(version), version))

    def resting(self, chosen: Collection[int]) -> set[int]:
        """What leads to each document that still exists, with the matches and removals along the way."""
        versions = {latest for latest in self._latest.values() if latest not in self._removals}
        waiting = list(versions)
        while waiting:
            if (write := self._writes.get(waiting.pop())) is not None:
                waiting += (sources := set(self.named[write]) - versions)
                versions |= sources
        kept = {self._writes[version] for version in versions if version in self._writes}
        kept.update(match for match in self._matches if versions.issuperset(self.named[match]))
        # Without its removal, a document that other records still name would come back.
        staying = (named for sequence, named in self.named.items() if sequence in kept or sequence not in chosen)
        known = {_document(version) for named in staying for version in named}
        for version, removals in self._removals.items():
            if version in versions or (_document(version) in known and self._latest[_document(version)] == version):
                kept.update(removals)
        return kept

    def losing(self, removed: Collection[int]) -> set[Version]:
        """The versions that today's documents rest on, and whose records would go."""
        resting = self.resting(removed)
        return {version for version, write in self._writes.items() if write in removed and write in resting}

"""Makes and lists amendments."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from provgraph.index.amended_log import KIND, Source, corrections, gap_at, sources_in
from provgraph.index.settings import declaration_records, declared
from provgraph.lineage.restate import restate
from provgraph.model.amendments import Amendment
from provgraph.model.errors import UnknownNameError, UsageError
from provgraph.model.pipeline_events import Version, Write
from provgraph.model.settings import Declaration
from provgraph.records.documents.names import document_iri
from provgraph.records.events import Encoded, decode
from provgraph.storage.log import Entry, Log
from provgraph.storage.store import Store

_ADVICE = {
    "revision": "Load the corrected file, which makes a new revision.",
    "import": "Load the corrected file, which makes a new revision.",
    "write": "Correct its sources instead.",
    "openlineage": "Withdraw it, or give the corrected event.",
    "declaration": "Change what it set with the command that set it.",
}


class AmendmentRequest(NamedTuple):
    """The change that an amendment asks for."""

    reason: str
    add: Sequence[str]
    remove: Sequence[str]
    replace: Mapping[str, str]
    namespace: str | None
    withdraw: bool
    event: Encoded | None
    undo: bool


def amend(store: Store, identifier: str, request: AmendmentRequest) -> Amendment:
    """Correct a record, by a declaration that leaves the original in the log."""
    of_sources, of_event = (
        bool(request.add or request.remove or request.replace),
        bool(request.withdraw or request.event),
    )
    if request.undo and (of_sources or of_event):
        raise UsageError("To undo an amendment, give only a reason.")
    log = store.log()
    with store.writing() as snapshot:
        entry = log.entry(snapshot.space, identifier)
        if entry is None:
            raise UnknownNameError(f"The record {identifier} has just been pruned.")
        kind, in_force = entry.header.type, declared(snapshot.index, KIND)
        if (of_sources and kind != "write") or (of_event and kind != "openlineage"):
            advice = _ADVICE.get(kind, "It can be given a reason alone, as a note.")
            raise UsageError(
                f'Record {entry.sequence} is of type "{kind}", which cannot be amended in this way. {advice}'
            )
        if request.undo and identifier not in in_force:
            raise UsageError(f"Record {entry.sequence} has not been amended.")
        value: dict[str, Any] = {} if request.undo else dict(in_force.get(identifier, {}))
        value |= {"record": entry.sequence, "reason": request.reason}
        records = []
        if of_sources:
            value["sources"] = _sources(log, snapshot.space, entry, sources_in(value), request)
        if of_event:
            value["withdrawn"] = True
        if request.event:
            replacement = value["replacement"] = request.event.header.id
            if replacement == identifier:
                raise UsageError(f"The event is the same as that of record {entry.sequence}.")
            if in_force.get(replacement, {}).get("withdrawn"):
                raise UsageError(
                    f"That event is record {in_force[replacement]['record']}, which is withdrawn. Undo that."
                )
            records += [] if log.existing_ids(snapshot.space, [replacement]) else [request.event]
        if declarations := declaration_records(snapshot.index, KIND, {identifier: value}):
            changes = any(value.get(key) != in_force.get(identifier, {}).get(key) for key in ("sources", "withdrawn"))
            # A withdrawn event is absent from the amended log, and only its position matters.
            before = snapshot.log.entry(snapshot.space, identifier) or entry._replace(header=gap_at(entry.sequence))
            commit = log.append(snapshot.space, lambda _: [*records, *declarations], {})
            restate(store, snapshot, commit, [before] if changes else [])
        else:
            store.append(snapshot, records, {})
        return amendments(log, snapshot.space, identifier)[-1]


def _sources(
    log: Log, space: int, entry: Entry, corrected: list[Source] | None, request: AmendmentRequest
) -> list[Source]:
    """Return a write's sources after the change, each with its position among the original ones."""
    write = decode(entry.header, entry.xml).event
    assert isinstance(write, Write)
    original: list[Source] = [(version, position) for position, version in enumerate(write.sources)]
    sources = original if corrected is None else corrected

    def position_of(uri: str) -> int:
        named = [number for number, (version, _) in enumerate(sources) if version.uri == uri]
        matches = named if len(named) == 1 else [n for n in named if sources[n][0].namespace == request.namespace]
        if not matches:
            listed = [version.uri for version, _ in sources]
            cause = "is in several namespaces, so name one" if named else f"is not among: {', '.join(listed) or 'none'}"
            raise UnknownNameError(f"The source {uri} of record {entry.sequence} {cause}.", listed)
        return matches[0]

    def version_at_the_time(uri: str, beside: Version) -> Version:
        """Return the version of a document that the step would have read."""
        namespace = request.namespace or beside.namespace
        earlier = (
            record
            for record in log.document_entries(space, document_iri(namespace, uri))
            if record.sequence < entry.sequence
        )
        number = max((record.header.version or 0 for record in earlier), default=0)
        return Version(namespace, uri, number, not number and bool(write.step and write.step.type == "ingestion"))

    beside = (*write.sources, write.version)[0]
    for uri in request.remove:
        del sources[position_of(uri)]
    for number, uri in [(position_of(old), new) for old, new in request.replace.items()]:
        sources[number] = (version_at_the_time(uri, sources[number][0]), sources[number][1])
    sources += [(version_at_the_time(uri, beside), None) for uri in request.add]
    if len({version[:2] for version, _ in sources}) < len(sources):
        raise UsageError(f"Record {entry.sequence} would have the same source twice.")
    return sources


def amendments(log: Log, space: int, identifier: str | None) -> list[Amendment]:
    """List the amendments of one record or of all, oldest first."""
    return [
        _amendment(declaration) for declaration in corrections(log, space) if identifier in (None, declaration.name)
    ]


def _amendment(declaration: Declaration) -> Amendment:
    value = declaration.value or {}
    sources = sources_in(value)
    return Amendment(
        record=value["record"],
        record_id=declaration.name,
        number=declaration.number,
        time=declaration.time,
        user=declaration.user,
        reason=value["reason"],
        sources=None
        if sources is None
        else [version.uri if version.file else f"{version.uri}@{version.number}" for version, _ in sources],
        withdrawn=value.get("withdrawn", False),
        replacement=value.get("replacement"),
    )

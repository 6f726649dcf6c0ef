"""Makes and lists amendments."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from provgraph.index.amended_log import KIND, Source, corrections, sources_in
from provgraph.index.settings import declaration_records, declared
from provgraph.model.amendments import Amendment
from provgraph.model.errors import UnknownNameError, UsageError
from provgraph.model.pipeline_events import Version, Write
from provgraph.model.settings import Declaration
from provgraph.records.documents.names import document_iri
from provgraph.records.events import Encoded, decode
from provgraph.storage.log import Entry, Log
from provgraph.storage.store import Store

_INSTEAD = {
    "revision": "Load the corrected file, which makes a new revision.",
    "import": "Load the corrected file, which makes a new revision.",
    "write": "Correct its sources instead.",
    "openlineage": "Withdraw it, or give the corrected event.",
    "declaration": "Change what it set with the command that set it.",
}


class Wanted(NamedTuple):
    reason: str
    add: Sequence[str]
    remove: Sequence[str]
    replace: Mapping[str, str]
    namespace: str | None
    withdraw: bool
    event: Encoded | None
    undo: bool


def amend(store: Store, identifier: str, wanted: Wanted) -> Amendment:
    of_sources, of_event = bool(wanted.add or wanted.remove or wanted.replace), bool(wanted.withdraw or wanted.event)
    if wanted.undo and (of_sources or of_event):
        raise UsageError("An undoing takes only a reason.")
    log = store.log()
    with store.writing() as snapshot:
        entry = log.entry(snapshot.space, identifier)
        if entry is None:
            raise UnknownNameError(f"The record {identifier} has just been pruned.")
        kind, in_force = entry.header.type, declared(snapshot.index, KIND)
        if (of_sources and kind != "write") or (of_event and kind != "openlineage"):
            advice = _INSTEAD.get(kind, "It can be given a reason alone, as a note.")
            raise UsageError(f'Record {entry.sequence} is of type "{kind}", which cannot be amended so. {advice}')
        if wanted.undo and identifier not in in_force:
            raise UsageError(f"Record {entry.sequence} has not been amended.")
        value: dict[str, Any] = {} if wanted.undo else dict(in_force.get(identifier, {}))
        value |= {"record": entry.sequence, "reason": wanted.reason}
        records = []
        if of_sources:
            value["sources"] = _sources(log, snapshot.space, entry, sources_in(value), wanted)
        if of_event:
            value["withdrawn"] = True
        if wanted.event:
            replacement = value["replacement"] = wanted.event.header.id
            if replacement == identifier:
                raise UsageError(f"The event is the same as that of record {entry.sequence}.")
            if in_force.get(replacement, {}).get("withdrawn"):
                raise UsageError(
                    f"That event is record {in_force[replacement]['record']}, which is withdrawn. Undo that."
                )
            records += [] if log.held(snapshot.space, [replacement]) else [wanted.event]
        store.append(snapshot, [*records, *declaration_records(snapshot.index, KIND, {identifier: value})], {})
    with store.reading():  # the graphs are made afresh now, and not by whoever asks next
        return amendments(log, snapshot.space, identifier)[-1]


def _sources(log: Log, space: int, entry: Entry, corrected: list[Source] | None, wanted: Wanted) -> list[Source]:
    write = decode(entry.header, entry.xml).event
    assert isinstance(write, Write)
    original: list[Source] = [(one, position) for position, one in enumerate(write.sources)]
    sources = original if corrected is None else corrected

    def place(uri: str) -> int:
        named = [number for number, (one, _) in enumerate(sources) if one.uri == uri]
        found = named if len(named) == 1 else [n for n in named if sources[n][0].namespace == wanted.namespace]
        if not found:
            listed = [one.uri for one, _ in sources]
            cause = "is in several namespaces, so name one" if named else f"is not among: {', '.join(listed) or 'none'}"
            raise UnknownNameError(f"The source {uri} of record {entry.sequence} {cause}.", listed)
        return found[0]

    def as_it_was(uri: str, beside: Version) -> Version:
        """The version that the step would have read."""
        namespace = wanted.namespace or beside.namespace
        earlier = (one for one in log.about(space, document_iri(namespace, uri)) if one.sequence < entry.sequence)
        number = max((one.header.version or 0 for one in earlier), default=0)
        return Version(namespace, uri, number, not number and bool(write.step and write.step.type == "ingestion"))

    beside = (*write.sources, write.version)[0]
    for uri in wanted.remove:
        del sources[place(uri)]
    for number, uri in [(place(old), new) for old, new in wanted.replace.items()]:
        sources[number] = (as_it_was(uri, sources[number][0]), sources[number][1])
    sources += [(as_it_was(uri, beside), None) for uri in wanted.add]
    if len({one[:2] for one, _ in sources}) < len(sources):
        raise UsageError(f"Record {entry.sequence} would have the same source twice.")
    return sources


def amendments(log: Log, space: int, identifier: str | None) -> list[Amendment]:
    return [_amendment(one) for one in corrections(log, space) if identifier in (None, one.name)]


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
        sources=None if sources is None else [one.uri if one.file else f"{one.uri}@{one.number}" for one, _ in sources],
        withdrawn=value.get("withdrawn", False),
        replacement=value.get("replacement"),
    )

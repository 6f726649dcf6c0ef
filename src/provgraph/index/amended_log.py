"""The log as it reads once its amendments are applied. Graphs and answers come from this, and the originals stay."""

import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from hashlib import sha256
from typing import Any

from provgraph.model.pipeline_events import Property, Version, Write
from provgraph.model.settings import Declaration
from provgraph.records.events import Header, decode, encode_run
from provgraph.records.settings import declaration_job
from provgraph.storage.log import PRUNED, Entry, Log

KIND = "correction"
# A source, and the position in the original record of the one whose paths it has.
Source = tuple[Version, int | None]


def corrections(log: Log, space: int) -> Iterator[Declaration]:
    """Oldest first. Each is named by the id of the record that it corrects."""
    for entry in Log.entries(log, space, job=declaration_job(KIND)[0]):
        if isinstance(event := decode(entry.header, entry.xml).event, Declaration):
            yield event


def sources_in(value: dict[str, Any]) -> list[Source] | None:
    stored = value.get("sources")
    return None if stored is None else [(Version(*version), position) for version, position in stored]


class AmendedLog(Log):
    """A withdrawn event looks like one that was pruned."""

    def __init__(self, log: Log, space: int) -> None:
        vars(self).update(vars(log))
        self._space = space

    @cached_property
    def _in_force(self) -> dict[str, dict[str, Any]]:
        return {one.name: one.value or {} for one in corrections(self, self._space)}

    def entries(
        self, space: int, after: int = 0, until: int | None = None, job: str | None = None, pruned: bool = False
    ) -> Iterator[Entry]:
        found = map(self._corrected, super().entries(space, after, until, job, pruned))
        return (entry for entry in found if entry.header.type != PRUNED or (pruned and not job))

    def entry(self, space: int, identifier: str) -> Entry | None:
        original = super().entry(space, identifier)
        entry = original and self._corrected(original)
        return entry if entry and entry.header.type != PRUNED else None

    def about(self, space: int, document: str) -> list[Entry]:
        return [self._corrected(entry) for entry in super().about(space, document)]

    def _corrected(self, entry: Entry) -> Entry:
        value = self._in_force.get(entry.header.id, {})
        if value.get("withdrawn"):
            return entry._replace(header=Header(f"{PRUNED}:{entry.sequence}", PRUNED, "", "", ""))
        if (sources := sources_in(value)) is None:
            return entry
        write = decode(entry.header, entry.xml).event
        assert isinstance(write, Write)
        xml = encode_run(_with_sources(write, sources)).xml
        return entry._replace(packed=zlib.compress(xml, 1), digest=sha256(xml).hexdigest())


def _with_sources(write: Write, sources: Sequence[Source]) -> Write:
    moved = {old: new for new, (_, old) in enumerate(sources)}

    def corrected(one: Property) -> Property:
        """One that has lost all its sources comes from nobody knows where, and is no constant."""
        kept = tuple((moved[position], path) for position, path in one.sources or () if position in moved)
        return one._replace(sources=kept or None) if one.sources else one

    return write._replace(
        sources=tuple(version for version, _ in sources),
        properties=tuple(map(corrected, write.properties)),
        merged=write.merged and len(sources) > 1,
    )

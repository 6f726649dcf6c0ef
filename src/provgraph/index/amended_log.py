"""The log with its amendments applied. Graphs and answers are built from this, and the original records stay."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from hashlib import sha256
from typing import Any

from provgraph.model.pipeline_events import Property, Version, Write
from provgraph.model.settings import Declaration
from provgraph.records.events import Header, decode, encode_run
from provgraph.records.settings import declaration_job
from provgraph.storage.log import PRUNED, Entry, Log

KIND = "correction"
# A corrected source, and the position of the original source whose paths it takes over.
Source = tuple[Version, int | None]


def corrections(log: Log, space: int) -> Iterator[Declaration]:
    """Yield a space's corrections, oldest first. Each is named by the id of the record that it corrects."""
    for entry in Log.entries(log, space, job=declaration_job(KIND)[0]):
        if isinstance(event := decode(entry.header, entry.xml).event, Declaration):
            yield event


def sources_in(value: dict[str, Any]) -> list[Source] | None:
    """Return the sources that a correction gives a write, or None if it leaves them alone."""
    stored = value.get("sources")
    return None if stored is None else [(Version(*version), position) for version, position in stored]


def gap_at(sequence: int) -> Header:
    """Return the header that stands for a withdrawn event."""
    return Header(f"{PRUNED}:{sequence}", PRUNED, "", "", "")


class AmendedLog(Log):
    """A view of a log that returns corrected records. A withdrawn event looks like a pruned one."""

    def __init__(self, log: Log, space: int) -> None:
        vars(self).update(vars(log))
        self._space = space

    @cached_property
    def _latest_corrections(self) -> dict[str, dict[str, Any]]:
        return {correction.name: correction.value or {} for correction in corrections(self, self._space)}

    def entries(
        self, space: int, after: int = 0, until: int | None = None, job: str | None = None, pruned: bool = False
    ) -> Iterator[Entry]:
        corrected = map(self._corrected, super().entries(space, after, until, job, pruned))
        return (entry for entry in corrected if entry.header.type != PRUNED or (pruned and not job))

    def entry(self, space: int, identifier: str) -> Entry | None:
        original = super().entry(space, identifier)
        entry = original and self._corrected(original)
        return entry if entry and entry.header.type != PRUNED else None

    def entries_at(self, space: int, sequences: Iterable[int]) -> list[Entry]:
        corrected = map(self._corrected, super().entries_at(space, sequences))
        return [entry for entry in corrected if entry.header.type != PRUNED]

    def document_entries(self, space: int, document: str) -> list[Entry]:
        return [self._corrected(entry) for entry in super().document_entries(space, document)]

    def _corrected(self, entry: Entry) -> Entry:
        value = self._latest_corrections.get(entry.header.id, {})
        if value.get("withdrawn"):
            return entry._replace(header=gap_at(entry.sequence))
        if (sources := sources_in(value)) is None:
            return entry
        write = decode(entry.header, entry.xml).event
        assert isinstance(write, Write)
        xml = encode_run(_with_sources(write, sources)).xml
        return entry._replace(packed=zlib.compress(xml, 1), digest=sha256(xml).hexdigest())


def _with_sources(write: Write, sources: Sequence[Source]) -> Write:
    moved = {old: new for new, (_, old) in enumerate(sources)}

    def corrected(prop: Property) -> Property:
        """A property that has lost all its sources has unknown ones: it does not become a constant."""
        kept = tuple((moved[position], path) for position, path in prop.sources or () if position in moved)
        return prop._replace(sources=kept or None) if prop.sources else prop

    return write._replace(
        sources=tuple(version for version, _ in sources),
        properties=tuple(map(corrected, write.properties)),
        merged=write.merged and len(sources) > 1,
    )

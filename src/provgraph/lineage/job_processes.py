"""Reads the processes of one job, and of a large file only those that are asked for."""

from collections.abc import Set

from provgraph.index.processes import ProcessList, entry_of, missing_metadata, process_list, processes_at
from provgraph.lineage.manual_links import recorded_revision
from provgraph.model.lineage import Process, Reading
from provgraph.storage.store import Snapshot


class JobProcesses:
    """The processes of a revision, which is given by its IRI. Without one, those of an OpenLineage job."""

    def __init__(self, snapshot: Snapshot, job: str, revision: str | None) -> None:
        self._index, self._job = snapshot.index, job
        self._read: dict[str, Process] | None = None
        indexed = process_list(snapshot.index, job, revision) if revision else None
        if indexed is None:
            reading = recorded_revision(snapshot, revision).reading if revision else _from_events(snapshot, job)
            self._read = {str(position): process for position, process in enumerate(reading.processes)}
            indexed = ProcessList([entry_of(*pair) for pair in self._read.items()], missing_metadata(reading.problems))
        self._list = indexed

    def writing(self, datasets: Set[str] | None = None) -> list[Process]:
        """Return the processes that write any of some datasets, as the job names them, or else all processes."""
        entries = [entry for entry in self._list.entries if datasets is None or not datasets.isdisjoint(entry.targets)]
        if self._read is None:
            return processes_at(self._index, self._job, entries)
        return [self._read[entry.key] for entry in entries]

    def missing_for(self, process: Process) -> list[str]:
        """Return what the file's report says is missing for this statement, or else for any."""
        end = min((entry.line for entry in self._list.entries if entry.line > process.line), default=float("inf"))
        in_statement = [(line, message) for line, message in self._list.missing if process.line <= line < end]
        return list(dict.fromkeys(message for _, message in in_statement or self._list.missing))


def _from_events(snapshot: Snapshot, job: str) -> Reading:
    from provgraph.index.openlineage.lineage import processes_of

    return Reading("success", processes=tuple(processes_of(snapshot.index, job)))

"""Loads files of OpenLineage events, of any size."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from provgraph.ingest.events import PreparedEvent, commit_events, prepare
from provgraph.model.errors import InputError
from provgraph.model.garbage_collection import rarer_collections
from provgraph.model.lineage import Problem
from provgraph.model.load_report import FileReport
from provgraph.readers.files.text import guess_note
from provgraph.readers.openlineage.files import events_in
from provgraph.storage.background_indexer import BackgroundIndexer
from provgraph.storage.log import Commit
from provgraph.storage.replay import prepared
from provgraph.storage.store import Store

_BATCH_BYTES = 32_000_000  # of PROV-XML in one commit
# Of N-Quads that are indexed together. Smaller loads make the engine merge more, and larger ones take more memory.
_INDEXED_BYTES = 60_000_000
_LISTED = 20  # problems of one file


@dataclass(slots=True)
class _Tally:
    path: str
    stored: int = 0
    new: int = 0
    refused: int = 0
    guess: str | None = None  # of its encoding
    problems: list[Problem] = field(default_factory=list)

    def refuse(self, problem: Problem) -> None:
        self.refused += 1
        self.problems += [problem] if self.refused <= _LISTED else []

    def report(self) -> FileReport:
        notes = [guess_note(self.guess)] if self.guess else []
        if not self.problems:
            return FileReport(self.path, "success" if self.new else "unchanged", notes=notes)
        total = self.refused + self.stored
        notes += (
            [f"Of its {total:,} events, {self.stored:,} were stored and {self.refused:,} refused."] if total > 1 else []
        )
        return FileReport(self.path, "partial" if self.stored else self.problems[0].status, self.problems, notes)


class _Unindexed:
    """Consecutive commits that wait to be indexed as one. Until then, any reader would index them from the log."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._commits: list[Commit] = []
        self.indexer = BackgroundIndexer(store)

    def add(self, commit: Commit) -> None:
        if self._commits and (self._commits[-1].after, self._commits[-1].epoch) != (commit.before, commit.epoch):
            self.hand_over()  # somebody else has written in between
        self._commits.append(prepared(commit, self._store.indexer))
        if sum(len(waiting.quads) for waiting in self._commits) > _INDEXED_BYTES:
            self.hand_over()

    def hand_over(self) -> None:
        """Start to index what is waiting."""
        if self._commits:
            records = [record for commit in self._commits for record in commit.records]
            quads = "".join(commit.quads for commit in self._commits)
            joined = self._commits[0]._replace(after=self._commits[-1].after, records=records, quads=quads)
            self._commits = []
            self.indexer.index(joined)


@rarer_collections()
def load_event_files(
    store: Store, files: Sequence[tuple[Path | bytes, str]], progress: Callable[[int, int, str], None] | None = None
) -> list[FileReport]:
    """Store the events of some files, each given with its path for the report.

    A bad event is reported with its line, and the rest are stored.
    """
    tallies = [_Tally(shown) for _, shown in files]
    unindexed = _Unindexed(store)
    try:
        for batch in _batches([content for content, _ in files], tallies):
            commit, new = commit_events(store, [record for _, record in batch])
            for (tally, _), is_new in zip(batch, new, strict=True):
                tally.stored, tally.new = tally.stored + 1, tally.new + is_new
            if progress:
                progress(0, 0, f"Stored {sum(tally.stored for tally in tallies):,} events")
            if commit.records:
                unindexed.add(commit)
            del batch, commit  # or their XML would be held while the next batch is made
        unindexed.hand_over()
    finally:
        unindexed.indexer.finish()
    return [tally.report() for tally in tallies]


def _batches(files: list[Path | bytes], tallies: list[_Tally]) -> Iterator[list[tuple[_Tally, PreparedEvent]]]:
    batch, size = [], 0
    for content, tally in zip(files, tallies, strict=True):
        for record in _records(content, tally):
            batch.append((tally, record))
            if (size := size + len(record.xml)) > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def _records(content: Path | bytes, tally: _Tally) -> Iterator[PreparedEvent]:
    try:
        with BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
            for line, value, error, guess in events_in(file, in_parts=True):
                tally.guess = tally.guess or guess
                if error:
                    tally.refuse(Problem(line, str(error), status="syntax-error"))
                    continue
                try:
                    yield prepare(value)
                except InputError as reason:
                    tally.refuse(Problem(line, str(reason)))
    except OSError as error:
        tally.refuse(Problem(1, f"the file cannot be read: {error.strerror}."))

"""A store in memory that continues a space, so that files can be loaded into it and thrown away."""

from collections.abc import Mapping, Set
from dataclasses import replace

from provgraph.index.scratch import scratch_index, scratch_indexer
from provgraph.ingest.stored_files import CONFIRMED, FOLDERS, recall, remember
from provgraph.model.lineage import Revision
from provgraph.records.events import Encoded
from provgraph.storage.graph_backends import MemoryBackend
from provgraph.storage.log import Log
from provgraph.storage.oxigraph import Oxigraph
from provgraph.storage.store import Snapshot, Store


class ScratchStore(Store):
    """Starts with the present lineage of a `base` snapshot, whose lock must be held while this is used, or empty.

    It has an index, original files and parse reports. It has no current graph and no record of processes, so it can
    be loaded into and compared, but not traced. Its `root()` is not the base's.
    """

    def __init__(self, base: Snapshot | None = None) -> None:
        super().__init__(None, "default", scratch_indexer(base.head.sequence if base else 0))
        self.backends.derived = _Backend(base)
        self._log = _Log(base)
        if base:
            for kind in (CONFIRMED, FOLDERS):
                remember(self._log, self.space_id(), kind, recall(base.log, base.space, kind))

    def close(self) -> None:
        self._log.close()
        super().close()

    def log(self, create: bool = False) -> Log:
        return self._log

    def encode_revision(self, revision: Revision, held: Set[str] = frozenset()) -> list[Encoded]:
        """Return a record that gives the index the whole revision, and whose two forms hold only its parse report."""
        report = replace(revision.reading, datasets=(), definitions=(), processes=(), calls=(), document=None)
        (record,) = super().encode_revision(replace(revision, reading=report, consulted=(), companions=()))
        return [record._replace(event=revision)]


class _Log(Log):
    """Finds the base's original files too, as a file is read again when a definition that it uses changes."""

    def __init__(self, base: Snapshot | None) -> None:
        super().__init__(None)
        self._base = base
        self._results: dict[str, bytes] = {}

    def original(self, space: int, digest: str) -> bytes:
        if self._base and not self._rows("SELECT 1 FROM originals WHERE space = ? AND digest = ?", space, digest):
            return self._base.log.original(self._base.space, digest)
        return super().original(space, digest)

    def statement_results(self, space: int, job: str) -> bytes:
        if self._base and job not in self._results:
            return self._base.log.statement_results(self._base.space, job)
        return self._results.get(job, b"")

    def keep_statement_results(self, space: int, results: Mapping[str, bytes]) -> None:
        """Keep them for the other side of the change."""
        self._results |= results


class _Graphs(Oxigraph):
    """Finds the parse reports of the base's revisions too."""

    def __init__(self, base: Snapshot | None) -> None:
        super().__init__(None)
        self._base = base

    def select(self, query: str) -> list[tuple[str, ...]]:
        return [*(self._base.graphs.select(query) if self._base else ()), *super().select(query)]


class _Backend(MemoryBackend):
    """A store discards what has no watermark when it is first opened, and this then starts from the base."""

    def __init__(self, base: Snapshot | None) -> None:
        self._base = base
        self._graphs, self._index = Oxigraph(None), scratch_index(None)

    def discard(self, space: int) -> None:
        self._graphs, self._index = _Graphs(self._base), scratch_index(self._base.index if self._base else None)

"""Copies a space into memory, and loads a working folder there in place of the one that it was read from."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from provgraph.index.update import INDEXER
from provgraph.ingest.discover import EventFile, SourceFile, discover_under, job_of
from provgraph.ingest.kept_options import KeptOptions, LoadOptions
from provgraph.ingest.load import check_settings, is_empty_folder, read_and_store, select_changed, with_default_dialect
from provgraph.ingest.load_report import report_of
from provgraph.ingest.own_exports import is_export_of
from provgraph.ingest.plan import Selection, no_progress
from provgraph.ingest.projects import is_under
from provgraph.ingest.retire import NOT_IN_FOLDER, missing_jobs, reclassify
from provgraph.ingest.stored_files import StoredFiles, is_demo
from provgraph.ingest.tasks.run import run_task
from provgraph.ingest.tasks.variables import withheld_files
from provgraph.lineage.as_of import DOCUMENT_RECORDS, revisions_in_force
from provgraph.lineage.originals import originals_of
from provgraph.model.errors import ProvgraphError
from provgraph.model.lineage import Settings
from provgraph.model.load_report import LoadReport
from provgraph.readers.registry import readers
from provgraph.records.events import decode
from provgraph.records.settings import declaration_job
from provgraph.storage.log import CORRECTION, PRUNE, Entry
from provgraph.storage.store import Store

# A snapshot's log already shows the effect of these.
_LOG_EDITS = {declaration_job(kind)[0] for kind in (PRUNE, CORRECTION)}
_NOT_COPIED = ("import", "job", "step", *DOCUMENT_RECORDS)


@contextmanager
def scratch_store(store: Store) -> Iterator[Store]:
    """Yield a store in memory that has the space's present lineage, to load files into and throw away.

    It has the original files too, as a file is read again when a definition that it uses changes. It holds no
    documents or earlier revisions, and its `root()` is not the store's.
    """
    revisions: defaultdict[str, list[Entry]] = defaultdict(list)
    records = []
    with store.reading() as source:
        originals = withheld_files(source)
        for entry in source.log.entries(source.space, until=source.head.sequence):
            if entry.header.type == "revision":
                revisions[entry.header.job].append(entry)
            elif entry.header.type not in _NOT_COPIED and entry.header.job not in _LOG_EDITS:
                records.append(decode(entry.header, entry.xml))
        for entry, revision in (pair for entries in revisions.values() for pair in revisions_in_force(entries)):
            records.append(decode(entry.header, entry.xml))
            originals |= {digest: source.log.original(source.space, digest) for digest in originals_of(revision)}
    with closing(Store(None, store.space, INDEXER)) as scratch:
        with scratch.writing() as snapshot:
            scratch.append(snapshot, records, originals)
        yield scratch


def run_task_on(store: Store, folder: Path, task: str) -> LoadReport:
    """Run a task with the folder as its source."""
    run = run_task(store, task, no_progress, "incremental", source=folder.absolute())
    if run.error:
        raise ProvgraphError(run.error)
    return LoadReport(run.files)


def load_as(
    store: Store,
    folder: Path,
    name: str,
    asked: LoadOptions,
    workers: int | None,
    wanted: Callable[[str], bool] = bool,
    kept: Mapping[str, Settings] | None = None,
    only: str | None = None,
) -> LoadReport:
    """Load the `wanted` files of a folder as if it had this name, and retire the stored files that it lacks.

    Options that are not `asked` for are the `kept` ones, or else the stored ones. With `only`, the folder replaces
    just that reader's jobs, be they a task's. Files of events are left out.
    """
    check_settings(asked.settings, workers)
    top = name or "."

    def select(stored: StoredFiles) -> Selection:
        states = (state for state in stored.live_states() if is_under(state.name, top))
        states = (state for state in states if top != "." or not is_demo(state.name, state.settings))
        replaced = [
            state
            for state in states
            if (state.reader == only if only else not state.task and state.reader in readers())
        ]
        options = KeptOptions(
            {state.name: state.settings for state in replaced} if kept is None else kept,
            {top: stored.folders.get(top, False)},
        )

        def settings_of(job: str) -> Settings:
            return asked.over(options.settings(job))

        discovered = discover_under(folder, "" if top == "." else top, settings_of, wanted)
        sources = [entry.source for entry in discovered if isinstance(entry, SourceFile)]
        files = [posixpath.relpath(source.job, top) for source in sources]
        exports = {
            source.job for source in sources if not stored.live(source.job) and is_export_of(source.content, files)
        }
        entries = [
            reclassify(with_default_dialect(entry, stored), stored)
            for entry in discovered
            if not (isinstance(entry, EventFile) or is_empty_folder(entry) or job_of(entry) in exports)
        ]
        return select_changed(
            entries,
            dict.fromkeys(missing_jobs([state.name for state in replaced], entries), NOT_IN_FOLDER),
            stored,
            asked.settings,
        )

    return report_of(read_and_store(store, select, no_progress, workers), {})

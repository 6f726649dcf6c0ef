"""Loads a working folder into a scratch store, in place of the one that it was read from."""

import posixpath
from collections.abc import Callable, Mapping
from pathlib import Path

from provgraph.ingest.dbt_results import reusing_dbt_results
from provgraph.ingest.discover import EventFile, SourceFile, discover_under, job_of
from provgraph.ingest.kept_options import KeptOptions, LoadOptions
from provgraph.ingest.load import check_settings, is_empty_folder, read_and_store, select_changed, with_default_dialect
from provgraph.ingest.load_report import report_of
from provgraph.ingest.own_exports import is_export_of
from provgraph.ingest.plan import IN_A_CYCLE, Selection, no_progress
from provgraph.ingest.projects import is_under
from provgraph.ingest.read_file import Input
from provgraph.ingest.retire import NOT_IN_FOLDER, missing_jobs, reclassify
from provgraph.ingest.stored_files import StoredFiles, is_demo
from provgraph.ingest.tasks.run import run_task
from provgraph.ingest.tasks.select_files import reason_to_read
from provgraph.model.errors import ProvgraphError
from provgraph.model.lineage import Settings
from provgraph.model.load_report import LoadReport
from provgraph.readers.registry import readers
from provgraph.storage.store import Store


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
        selection = select_changed(
            entries,
            dict.fromkeys(missing_jobs([state.name for state in replaced], entries), NOT_IN_FOLDER),
            stored,
            asked.settings,
        )
        inputs = {job: given for job, given in selection.inputs.items() if _may_read_differently(given, stored)}
        return selection._replace(inputs=inputs)

    with reusing_dbt_results(store):
        return report_of(read_and_store(store, select, no_progress, workers), {})


def _may_read_differently(given: Input, stored: StoredFiles) -> bool:
    """Return whether a file must be read. A load also reads each one that has problems, only to report them again."""
    problems = stored.problems.get(given.source.job, ())
    return bool(reason_to_read(stored, given)) or IN_A_CYCLE in problems or given.source.job in stored.failed

"""Imports a working folder in place of the one that a space was read from. It is meant for a throw-away copy."""

import posixpath
from collections.abc import Callable, Mapping
from pathlib import Path

from provgraph.ingest.discover import EventFile, Found, discover_under, job_of
from provgraph.ingest.kept_options import Asked, Kept
from provgraph.ingest.load import (
    Selection,
    check,
    defaulted,
    is_empty_folder,
    reported,
    selection,
    settle,
)
from provgraph.ingest.own_exports import is_export_of
from provgraph.ingest.plan import quietly
from provgraph.ingest.projects import is_under
from provgraph.ingest.retire import LEFT, gone, vetted
from provgraph.ingest.stored_files import Stored
from provgraph.ingest.tasks.run import run_task
from provgraph.model.errors import ProvgraphError
from provgraph.model.lineage import Settings
from provgraph.model.load_report import LoadReport
from provgraph.readers.registry import readers
from provgraph.storage.store import Store


def as_task(store: Store, folder: Path, task: str) -> LoadReport:
    """Run a task with the folder as its source."""
    run = run_task(store, task, quietly, "incremental", source=folder.absolute())
    if run.error:
        raise ProvgraphError(run.error)
    return LoadReport(run.files)


def as_loaded(
    store: Store,
    folder: Path,
    name: str,
    asked: Asked,
    workers: int | None,
    wanted: Callable[[str], bool] = bool,
    kept: Mapping[str, Settings] | None = None,
    only: str | None = None,
) -> LoadReport:
    """Load the `wanted` files of a folder as if it had this name, and retire the stored files that it lacks.

    Options that are not `asked` for are the `kept` ones, or else the stored ones. With `only`, the folder replaces
    just that reader's jobs, be they a task's. Files of events are left out.
    """
    check(asked.settings, workers)
    top = name or "."

    def select(stored: Stored) -> Selection:
        states = (stored.live(job) for job in sorted(stored.jobs()) if is_under(job, top))
        own = [
            one for one in states if one and (one.reader == only if only else not one.task and one.reader in readers())
        ]
        options = Kept(
            {one.name: one.settings for one in own} if kept is None else kept, {top: stored.folders.get(top, False)}
        )

        def settings_of(job: str) -> Settings:
            return asked.over(options.settings(job))

        found = discover_under(folder, "" if top == "." else top, settings_of, wanted)
        sources = [one.source for one in found if isinstance(one, Found)]
        files = [posixpath.relpath(one.job, top) for one in sources]
        exports = {one.job for one in sources if not stored.live(one.job) and is_export_of(one.content, files)}
        entries = [
            vetted(defaulted(one, stored), stored)
            for one in found
            if not (isinstance(one, EventFile) or is_empty_folder(one) or job_of(one) in exports)
        ]
        return selection(entries, dict.fromkeys(gone([one.name for one in own], entries), LEFT), stored, asked.settings)

    return reported(settle(store, select, quietly, workers), {})

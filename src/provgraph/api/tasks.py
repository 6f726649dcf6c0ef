"""The methods of a space that set it up and run its tasks.

They import what they need when they are called, as a lookup must not wait for the parsers.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from provgraph.api.access import Access
from provgraph.api.frames import Listing
from provgraph.api.tracing import Tracing
from provgraph.index.update import INDEXER
from provgraph.model.load_report import LoadReport
from provgraph.model.tasks import TASK_KINDS, Profile, RevisionSummary, SetupChange, Task, TaskReport, TaskRun, Trial
from provgraph.storage.store import Store

_Path = str | os.PathLike[str]
_Progress = Callable[[int, int, str], None]


def _quietly(done: int, total: int, what: str) -> None:
    pass


class Tasks(Access):
    def profile(self) -> Profile:
        """The space's scope, source systems, environment, owner and default dialect."""
        from provgraph.ingest.tasks.profiles import stored_profile

        with self._reading() as snapshot:
            return Profile(self._store.space, **stored_profile(snapshot.graphs))

    def set_profile(self, *, new: bool = False, **changes: Any) -> Profile:
        """Change some fields of the profile, and make the space if need be. With `new`, it must not be there yet."""
        from provgraph.ingest.tasks.profiles import set_profile

        return set_profile(self._store, changes, new)

    def space_names(self) -> list[str]:
        """The spaces of this one's store."""
        return list(self._store.log().spaces())

    def delete_space(self) -> None:
        """Erase this space's records, original files and graphs for good."""
        self._flushed().delete_space()

    def setup(self, folder: _Path = ".") -> str:
        """The whole set-up as TOML, for a file in `folder`."""
        from provgraph.ingest.tasks.setup import setup_text

        return setup_text(self._store, Path(folder).absolute())

    def apply_setup(self, path: _Path, *, prune: bool = False, dry_run: bool = False) -> list[SetupChange]:
        """Make the set-up what a TOML file says. With `prune`, what the file does not have is removed."""
        from provgraph.ingest.tasks.setup import apply_setup

        return Listing(SetupChange, apply_setup(self._store, Path(path), prune, dry_run))

    def tasks(self, folder: str | None = None) -> list[Task]:
        """All, or those in a folder and below it, in the order in which they are best run."""
        from provgraph.ingest.tasks.listing import in_folder, tasks_in
        from provgraph.ingest.tasks.variables import shown_tasks

        with self._reading() as snapshot:
            found = shown_tasks(snapshot, in_folder(tasks_in(snapshot.graphs).values(), folder))
        return Listing(Task, sorted(found, key=lambda task: TASK_KINDS.index(task.kind)))

    def task(self, name: str) -> Task:
        from provgraph.ingest.tasks.listing import find_task, tasks_in
        from provgraph.ingest.tasks.variables import shown_tasks

        with self._reading() as snapshot:
            return shown_tasks(snapshot, [find_task(tasks_in(snapshot.graphs), name)])[0]

    def add_task(self, name: str, source: _Path, **settings: Any) -> Task:
        """`settings` are the fields of a task. `rules` may also be the path of a rules file."""
        from provgraph.ingest.tasks.definitions import set_task

        return set_task(self._store, name, {"source": source, **settings}, exists=False)

    def set_task(self, name: str, **changes: Any) -> Task:
        """Change some fields of a task. None gives a field its default again."""
        from provgraph.ingest.tasks.definitions import set_task

        return set_task(self._store, name, changes, exists=True)

    def remove_task(self, name: str) -> LoadReport:
        """Remove a task, and retire the lineage of its files. Their history stays."""
        from provgraph.ingest.tasks.run import remove_task

        return remove_task(self._store, name)

    def run_task(
        self, name: str, mode: str | None = None, *, workers: int | None = None, progress: _Progress | None = None
    ) -> TaskReport:
        """Import a task's source: in its own mode, or as `full`, `incremental`, or only the files that `failed`.

        A source that is missing or empty raises nothing. The run fails with an `error`, and changes no lineage.
        """
        from provgraph.ingest.tasks.run import run_task

        return run_task(self._flushed(), name, progress or _quietly, mode, workers=workers)

    def try_task(self, name: str, sample: int = 10, **changes: Any) -> Trial:
        """Read a few of a task's files, with some settings changed, and store nothing. A new task needs a `source`."""
        from provgraph.ingest.tasks.sample import try_task

        scratch = Store(None, self._store.space, INDEXER)
        files, total = try_task(self._store, scratch, name, changes, sample, _quietly)
        return Trial(name, total, files, Tracing(scratch).edges())

    def harvest(self, name: str, source: _Path, *, progress: _Progress | None = None, **settings: Any) -> TaskReport:
        """Create or update the database task for an address or for DDL files, and run it."""
        from provgraph.ingest.tasks.definitions import set_task

        set_task(self._store, name, {**settings, "source": source}, kind="database")
        return self.run_task(name, progress=progress)

    def task_runs(self, name: str | None = None) -> list[TaskRun]:
        """The runs of one task or of all, oldest first."""
        from provgraph.ingest.tasks.listing import find_task, tasks_in
        from provgraph.ingest.tasks.run_history import all_runs

        with self._reading() as snapshot:
            runs = all_runs(snapshot, name)
            if name is not None and not runs:
                find_task(tasks_in(snapshot.graphs), name)
        return Listing(TaskRun, runs)

    def revisions(self, job: str) -> list[RevisionSummary]:
        """Each parse of a file, oldest first, with its time, task run and user."""
        from provgraph.ingest.originals import revisions

        return Listing(RevisionSummary, revisions(self._store.log(), self._store.space_id(), job))

    def original(self, job: str, revision: int | None = None, *, companion: str | None = None) -> bytes:
        """The file that a revision was read from, or one that was read with it, byte for byte."""
        from provgraph.ingest.originals import original

        return original(self._store.log(), self._store.space_id(), job, revision, companion)
